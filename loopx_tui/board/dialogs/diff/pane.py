"""All the files in one scroll, and the cursor among their rows."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile

from textual import events
from textual.timer import Timer

from loopx_kernel.capabilities.looks.records import Spot
from loopx_tui.board.canvas import Scrolling
from loopx_tui.board.dialogs.diff.code import LONG_LINE, Palette
from loopx_tui.board.dialogs.diff.layout import SUMMARY, TITLE, Layout, Place
from loopx_tui.board.dialogs.diff.rows import ScreenRow
from loopx_tui.services.diffs import comments
from loopx_tui.services.diffs.files import WHOLE_FILE, File
from loopx_tui.services.diffs.finding import Hit
from loopx_tui.services.drawing.lines import Line

_MARGIN = 3
_WHEEL_LINES = 3
_IDLE_SECONDS = 0.04
_COLOURING_SECONDS = 0.004


class Pane(Scrolling):
    """It stores only the cursor's place and screen row, so it never has to count all the rows."""

    def __init__(self, layout: Layout, painted: Callable[[], None], start: Place) -> None:
        super().__init__(id="pane")
        self.rows, self._tell_painted = layout, painted
        self.cursor, self.side = start, 1
        self.selected_from: Place | None = None
        self.in_sight: list[Place] = []
        self._y = sys.maxsize  # Show as much as fits above the cursor.
        self._ahead: Timer | None = None

    @property
    def file(self) -> File | None:
        return None if self.cursor.file == SUMMARY else self.rows.review.files[self.cursor.file]

    @property
    def row(self) -> ScreenRow:
        return self.rows.row(self.cursor)

    # Painting

    def lay_out(self, change: Callable[[], object] = lambda: None) -> None:
        """Make a change that alters the rows. The cursor stays on its line."""
        line = self._line_at(self.cursor)
        change()
        self.rows.forget()
        if self.in_sight[:1] == [Place(SUMMARY)]:
            self._y = sys.maxsize  # The top stays in sight, even if the summary has grown.
        self.cursor = self.rows.nearest(self.cursor)
        if line is not None and self._line_at(self.cursor) != line:
            self.cursor = self._place_of(self.cursor.file, self.cursor.piece, line)
        if self.selected_from:
            self.selected_from = self.rows.nearest(self.selected_from)

    def _line_at(self, place: Place) -> int | None:
        """The index of a place's line within its piece. In the split view, on the cursor's side."""
        places = self.rows.row(place).places
        return places[-1 if self.side else 0] if places else None

    def _place_of(self, file: int, piece: int, line: int) -> Place:
        block = enumerate(self.rows.block(file, piece))
        return Place(file, piece, next((at for at, row in block if line in row.places), 0))

    def paint(self, width: int, height: int) -> list[Line]:
        rows = self.rows
        has_shades = self.app.ink.style("on added") != self.app.ink.style("on removed")
        if (width - 1, has_shades) != (rows.width, rows.palette.has_shades):
            rows.palette = Palette(has_shades)
            self.lay_out(lambda: setattr(rows, "width", width - 1))
        below = list(islice(rows.walk(self.cursor, 1), height - 1))
        margin = min(_MARGIN, (height - 1) // 2)
        tail = len(list(takewhile(lambda place: not rows.row(place).is_stop, below)))
        self._y = min(max(margin, self._y), height - 1 - max(margin, tail))
        above = list(islice(rows.walk(self.cursor, -1), max(self._y, height - 1 - len(below))))
        self._y = len(above)
        self.in_sight = [*reversed(above), self.cursor, *below][:height]
        is_rough = not self._colour(self.in_sight)
        lines = [self._line(place) for place in self.in_sight]
        if (top := self.in_sight[0]).piece != TITLE and top != self.cursor:
            lines[0] = ((" ", ""), *rows.title(rows.review.files[top.file]))
        self._note_read()
        self._tell_painted()
        if self._ahead:
            self._ahead.stop()
        self._ahead = self.set_timer(
            *((0.001, self.redraw) if is_rough else (_IDLE_SECONDS, self._paint_ahead))
        )
        return [(*line, *bar) for line, bar in zip(lines, self._track(height), strict=False)]

    def _colour(self, places: Iterable[Place]) -> bool:
        """Colour these rows until time runs out, so that no key waits.

        Returns whether all are done.
        """
        deadline = time.perf_counter() + _COLOURING_SECONDS
        for block in dict.fromkeys(Place(*place[:2]) for place in places):
            if time.perf_counter() > deadline and self.rows.lacks_colours(block):
                return False
            self.rows.colour(block)
        return True

    def _line(self, place: Place) -> Line:
        cursor, start = self.cursor, self.selected_from
        if start and min(start, cursor) <= place <= max(start, cursor):
            return self.rows.line(place, self.side, "█")
        if place[:2] == cursor[:2]:
            row, own = self.rows.row(place), self.row
            is_same = row.places and (row.kind, row.places) == (own.kind, own.places)
            if place == cursor or (
                not row.is_stop and (is_same or row.comment == (own.comment or 0))
            ):
                return self.rows.line(place, self.side)
        return self.rows.line(place)

    def _paint_ahead(self) -> None:
        """Paint the next page while the owner reads, so that it appears at once."""
        ahead = list(islice(self.rows.walk(self.rows.nearest(self.in_sight[-1]), 1), self.page))
        if not self._colour(ahead):
            self._ahead = self.set_timer(0.001, self._paint_ahead)
            return
        for place in ahead:
            self.rows.line(place)

    def _share(self, place: Place) -> float:
        """Roughly how far down the whole a place is."""
        size = len(self.rows.block(place.file, place.piece))
        within = (place.piece + 1 + place.row / size) / (len(self.rows.pieces(place.file)) + 1)
        return (place.file + 1 + within) / (len(self.rows.review.files) + 1)

    def _track(self, height: int) -> list[Line]:
        first, last = self.in_sight[0], self.in_sight[-1]
        has_more = [next(self.rows.walk(*way), None) for way in ((first, -1), (last, 1))]
        start = min(int(self._share(first) * height), height - 1) if has_more[0] else 0
        end = max(start + 1, round(self._share(last) * height)) if has_more[1] else height
        bar = range(start, end) if any(has_more) else ()
        return [(("▐", "rule"),) if y in bar else ((" ", ""),) for y in range(height)]

    def _note_read(self) -> None:
        rows, review = self.rows, self.rows.review
        for number, piece, row in self.in_sight:
            if number != SUMMARY and piece == len(rows.pieces(number)) - 1:
                file = review.files[number]
                is_shown = file.pieces is not None if piece != TITLE else review.is_dull(file)
                if is_shown and row >= len(rows.block(number, piece)) - 5:
                    review.note_read(file)

    # Moving

    def _stops(self, step: int) -> Iterator[tuple[int, Place]]:
        """The places where the cursor can rest, each with its distance in rows."""
        for distance, place in enumerate(self.rows.walk(self.cursor, step), 1):
            if self.selected_from and place.file != self.cursor.file:
                return
            if self.rows.row(place).is_stop:
                yield distance, place

    def move(self, steps: int, *, scrolling: bool = False) -> None:
        step, moved = 1 if steps > 0 else -1, 0
        for distance, place in self._stops(step):
            if scrolling and moved and distance > abs(steps):  # Never scroll past unseen rows.
                break
            moved, self.cursor = distance, place
            if moved >= abs(steps):
                break
        self._y += step * (moved - abs(steps) * scrolling)
        self.redraw()

    def go(self, place: Place, y: int | None = None) -> None:
        """Put the cursor there. Unless `y` says where, the text moves only if it has to."""
        if self.selected_from and place.file != self.selected_from.file:
            self.selected_from = None
        if y is None:
            near = self.in_sight[: self.size.height * 2 // 3]
            y = near.index(place) if place in near else self.size.height // 4
        self.cursor, self._y = place, y
        self.redraw()

    def go_to_file(self, number: int) -> None:
        self.go(Place(number), 0)

    def go_to_hit(self, hit: Hit) -> None:
        number, at, line = hit
        rows, file = self.rows, self.rows.review.files[number]
        if at == TITLE or not file.pieces:
            return self.go(Place(number))
        row = file.pieces[at].rows[line]
        if rows.review.is_folded(file) or len(row.text) > LONG_LINE:
            rows.review.fold(file, False)
            rows.unfolded.setdefault(file.pieces[at], set()).add(line)
            rows.forget()
        self.side = int(row.kind != "removed")
        start = next(iter(rows.query.places(row.text)), (0, 0))[0]
        showing = (
            index
            for index, shown in enumerate(rows.block(number, at))
            for cell in shown.cells
            if cell and cell.place == line and shown.is_stop and cell.stretch[0] <= start
        )
        return self.go(Place(number, at, max(showing, default=0)))

    @property
    def as_hit(self) -> Hit:
        """The cursor's position, in the form that search hits have."""
        file, piece, row = self.cursor
        lines = (self._line_at(Place(file, piece, at)) for at in range(row, -1, -1))
        return (file, piece, next((line for line in lines if line is not None), 0))

    def do_page_down(self) -> None:
        self.move(self.page, scrolling=True)

    def do_page_up(self) -> None:
        self.move(-self.page, scrolling=True)

    def wheel(self, direction: int) -> None:
        self.move(direction * _WHEEL_LINES, scrolling=True)

    def do_first(self) -> None:
        self.go(Place(SUMMARY), 0)

    def do_last(self) -> None:
        last = len(self.rows.review.files) - 1
        piece = len(self.rows.pieces(last)) - 1
        block = enumerate(self.rows.block(last, piece))
        self.go(Place(last, piece, max((at for at, row in block if row.is_stop), default=0)))

    def do_left(self) -> None:
        self.side = 0
        self.redraw()

    def do_right(self) -> None:
        self.side = 1
        self.redraw()

    def do_next_file(self) -> None:
        self.go_to_file(min(self.cursor.file + 1, len(self.rows.review.files) - 1))

    def do_previous_file(self) -> None:
        self.go_to_file(max(SUMMARY, self.cursor.file - (self.cursor[1:] == (TITLE, 0))))

    def _hunks(self, step: int) -> Iterator[Place]:
        """Each hunk's first change, from the cursor's on. A file that shows none counts as one."""
        for number in range(
            self.cursor.file, len(self.rows.review.files) if step > 0 else -1, step
        ):
            pieces = self.rows.pieces(number)
            ends = (0, len(pieces)) if step > 0 else (len(pieces) - 1, -1)
            start = max(0, self.cursor.piece) if number == self.cursor.file else ends[0]
            if not pieces:
                yield Place(number)
            for at in range(start, ends[1], step) if pieces else ():
                if self.rows.review.files[number].context == WHOLE_FILE:
                    starts = pieces[at].change_starts()[::step]
                    yield from (self._place_of(number, at, line) for line in starts)
                elif pieces[at].starts_hunk:
                    yield self._first_change(number, at)

    def _first_change(self, number: int, at: int) -> Place:
        pieces = self.rows.pieces(number)
        changes = (
            (piece, line)
            for piece in range(at, len(pieces))
            for line, row in enumerate(pieces[piece].rows)
            if row.kind != "context"
        )
        return self._place_of(number, *next(changes, (at, 0)))

    def _jump(self, places: Iterable[Place], step: int) -> bool:
        beyond = (p for p in places if p != self.cursor and (p > self.cursor) == (step > 0))
        if place := next(beyond, None):
            self.go(place)
        return place is not None

    def do_next_hunk(self) -> None:
        self._jump(self._hunks(1), 1)

    def do_previous_hunk(self) -> None:
        self._jump(self._hunks(-1), -1)

    def _flags(self) -> Iterator[Place]:
        review = self.rows.review
        for number, file in enumerate(review.files):
            spots = [comment.spot for comment in review.comments_on(file)]
            if spots or file.name in review.alerts:
                pieces = {file.piece_with(spot) for spot in spots if self.rows.pieces(number)}
                for at in sorted({TITLE, *(at for at in pieces if at is not None)}):
                    block = self.rows.block(number, at)
                    for index, row in enumerate(block):
                        is_start = not (
                            row.comment and index and block[index - 1].comment == row.comment
                        )
                        if row.kind in ("alert", "comment") and row.is_stop and is_start:
                            yield Place(number, at, index)

    def go_to_next_flag(self) -> bool:
        """Go to the next comment or warning, wrapping from the last to the first."""
        flags = list(self._flags())
        if flags and not self._jump(flags, 1):
            self.go(flags[0])
        return bool(flags)

    def go_to_line(self, number: int, line: int | None) -> None:
        """Go to a line of the file's new version, or to the nearest that is shown."""
        pieces = self.rows.pieces(number)
        if line is None or not pieces:
            return self.go(Place(number), self._y)
        at = self.rows.review.files[number].piece_near("new", line)
        rows = pieces[at].rows
        nearest = min(range(len(rows)), key=lambda n: abs((rows[n].new or -line) - line))
        return self.go(self._place_of(number, at, nearest), self._y)

    @property
    def line_number(self) -> int | None:
        """The number of the cursor's line in the new file, or of the next line if it
        was removed.
        """
        if self.cursor.piece == TITLE:
            return None
        piece = self.rows.pieces(self.cursor.file)[self.cursor.piece]
        later = (row.new for row in piece.rows[self.as_hit[2] :] if row.new)
        return next(later, piece.header.new.stop)

    # What a comment is about

    def spot(self) -> Spot:
        """The selected lines or the cursor's; else its file; else the whole change."""
        if (file := self.file) is None:
            return Spot()
        first, last = sorted((self.selected_from or self.cursor, self.cursor))
        lines: dict[tuple[int, int], None] = {}
        for at in range(max(first.piece, 0), last.piece + 1):
            block = self.rows.block(first.file, at)
            start = first.row if at == first.piece else 0
            for row in block[start : last.row + 1 if at == last.piece else None]:
                lines |= {(at, row.places[-1 if self.side else 0]): None} if row.places else {}
        pieces = self.rows.pieces(first.file)
        chosen = sorted(lines)
        above = pieces[chosen[0][0]].rows[: chosen[0][1]] if chosen else []
        return comments.spot_of(file, [pieces[at].rows[line] for at, line in chosen], above)

    def on_click(self, event: events.Click) -> None:
        if not 0 <= event.y < len(self.in_sight):
            return
        place, was = self.in_sight[event.y], self.cursor
        self.side = int(event.x >= self.rows.width // 2 or not self.rows.is_split)
        if event.shift and was.file == place.file:
            self.selected_from = self.selected_from or was
        self.go(place, event.y)
        if event.chain == 2:
            self.app.perform("open")
