"""A change as rows of the screen. They are laid out a block at a time, as they come into sight."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from loopx_kernel.capabilities.looks.records import Comment
from loopx_tui.board.dialogs.diff import rows
from loopx_tui.board.dialogs.diff.code import Palette
from loopx_tui.board.dialogs.diff.rows import GAP, Cell, ScreenRow
from loopx_tui.services.diffs import syntax
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.finding import Query
from loopx_tui.services.diffs.pieces import Piece, Row
from loopx_tui.services.diffs.review import Review
from loopx_tui.services.drawing.lines import Line, fit, on, wrap

SUMMARY = TITLE = -1
_SPLIT_FROM = 124
_BLOCKS_KEPT = 128
_LINES_KEPT = 512


class Place(NamedTuple):
    """A position in the diff. The summary comes before file 0, and a title before piece 0."""

    file: int
    piece: int = TITLE
    row: int = 0


class Layout:
    def __init__(
        self, review: Review, summary: Callable[[int], list[ScreenRow]], open_key: str, width: int
    ) -> None:
        self.review, self._summary, self._open_key = review, summary, open_key
        self.width = width
        self.palette = Palette(True)
        self.query = Query()
        self.wants_split: bool | None = None
        """None lets the width decide."""
        self.unfolded: dict[Piece, set[int]] = {}
        """The long lines that are shown whole."""
        self.block = lru_cache(_BLOCKS_KEPT)(self._block)
        self.painted = lru_cache(_LINES_KEPT)(self._painted)
        self._colours: dict[Piece, list[syntax.Runs]] = {}

    def forget(self) -> None:
        self.block.cache_clear()
        self.painted.cache_clear()

    @property
    def is_split(self) -> bool:
        return self.width >= _SPLIT_FROM if self.wants_split is None else self.wants_split

    def _sides(self, file: File) -> int:
        return 2 if self.is_split and file.status not in ("added", "deleted") else 1

    # Walking

    def pieces(self, file: int) -> Sequence[Piece]:
        """The file's pieces that are shown: none if it is folded."""
        if file == SUMMARY or self.review.is_folded(self.review.files[file]):
            return ()
        return self.review.files[file].pieces or ()

    def row(self, place: Place) -> ScreenRow:
        return self.block(place.file, place.piece)[place.row]

    def nearest(self, place: Place) -> Place:
        """The place, or the last one before it if it no longer exists."""
        file = min(place.file, len(self.review.files) - 1)
        piece = min(place.piece, len(self.pieces(file)) - 1)
        return Place(file, piece, min(place.row, len(self.block(file, piece)) - 1))

    def walk(self, start: Place, step: int) -> Iterator[Place]:
        """The rows after this one, or with a step of -1 those before it."""
        file, piece, row = start
        while True:
            size = len(self.block(file, piece))
            for at in range(row + step, size if step > 0 else -1, step):
                yield Place(file, piece, at)
            piece += step
            if not TITLE <= piece < len(self.pieces(file)):
                file += step
                if not SUMMARY <= file < len(self.review.files):
                    return
                piece = TITLE if step > 0 else len(self.pieces(file)) - 1
            row = -1 if step > 0 else len(self.block(file, piece))

    # Laying out

    def title(self, file: File) -> Line:
        is_folded, is_reviewed = self.review.is_folded(file), self.review.is_reviewed(file)
        return rows.title(file, self.width - 1, is_folded=is_folded, is_reviewed=is_reviewed)

    def _block(self, number: int, piece: int) -> list[ScreenRow]:
        if number == SUMMARY:
            return self._summary(self.width - 1)
        file, pieces = self.review.files[number], self.pieces(number)
        block = self._head(file) if piece == TITLE else self._code(file, pieces, piece)
        return [*block, GAP] if piece == len(pieces) - 1 else block

    def _head(self, file: File) -> list[ScreenRow]:
        head, width = [ScreenRow("title", self.title(file))], self.width - 1
        for alert in self.review.alerts.get(file.name, ()):
            for index, line in enumerate(wrap(alert, width - 4, "bold gate", most=3)):
                sign = ("    " if index else "  ▲ ", "gate")
                head.append(ScreenRow("alert", (sign, *line), is_stop=not index))
        is_folded = self.review.is_folded(file)
        for comment in self.review.comments_on(file):
            if is_folded or (file.pieces is not None and file.piece_with(comment.spot) is None):
                head += rows.comment_rows(comment, width, quoting=True)
        if file.pieces is None and not is_folded:
            head.append(ScreenRow("gap", (("  Reading…", "muted"),), is_stop=False))
        return head

    def _numbers(self, file: File, row: Row | None, side: int = 0) -> str:
        """The gutter's line numbers: old, new or both."""
        both = (row.old, row.new) if row else (None, None)
        if self._sides(file) == 2:
            shown: Sequence[int | None] = [both[side]]
        else:
            shown = {"added": both[1:], "deleted": both[:1]}.get(file.status, both)
        return "".join(f"{number or '':>{file.digits}} " for number in shown)

    def _room(self, file: File) -> int:
        """The width left for code, on each side."""
        return max(2, self.width // self._sides(file) - len(self._numbers(file, None)) - 3)

    def _code(self, file: File, pieces: Sequence[Piece], number: int) -> list[ScreenRow]:
        piece, block = pieces[number], []
        if piece.starts_hunk and piece.header.new.start > 1:
            block.append(rows.hunk(piece, pieces[number - 1] if number else None, self.width - 1))
        here = [c for c in self.review.comments_on(file) if file.piece_with(c.spot) == number]
        sides = piece.pairs if self._sides(file) == 2 else [(n,) for n in range(len(piece.rows))]
        room, unfolded = self._room(file), self.unfolded.get(piece, ())
        margin = len(self._numbers(file, None)) + 2
        half = self.width // 2 if self._sides(file) == 2 else 0
        for places, code, under in rows.code_rows(piece, sides, room, unfolded, self._open_key):
            code += _indented(under, margin)
            for comment in here:
                if any(_is_under(comment, piece.rows[place]) for place in places):
                    start = margin + (half if comment.spot.side == "new" else 0)
                    end = self.width if comment.spot.side == "new" or not half else half
                    code += _indented(rows.comment_rows(comment, end - start - 1), start)
            block += code
        return block

    # Painting

    def colour(self, place: Place) -> None:
        """Work out the colours of a row's piece, if they can be and have not been."""
        if not self.lacks_colours(place):
            return
        file = self.review.files[place.file]
        if len(self._colours) >= _BLOCKS_KEPT:
            del self._colours[next(iter(self._colours))]
        piece = self.pieces(place.file)[place.piece]
        self._colours[piece] = syntax.colours(piece.rows, file.name)

    def lacks_colours(self, place: Place) -> bool:
        is_plain = place.piece != TITLE and self._runs(place) is None
        return is_plain and syntax.is_prepared(self.review.files[place.file].name)

    def _runs(self, place: Place) -> list[syntax.Runs] | None:
        return self._colours.get(self.pieces(place.file)[place.piece])

    def line(self, place: Place, cursor_side: int | None = None, mark: str = "▌") -> Line:
        has_colours = place.piece != TITLE and self._runs(place) is not None
        return self.painted(place, cursor_side, mark, has_colours)

    def _painted(
        self, place: Place, cursor_side: int | None, mark: str, _has_colours: bool
    ) -> Line:
        """A row, with the cursor's or the selection's `mark` on one of its sides if it has it."""
        row = self.row(place)
        if row.kind != "code":
            line = row.line
            if row.kind == "title" and cursor_side is not None:
                line = tuple((text, tone.replace("on card", "on cursor")) for text, tone in line)
            return ((" " if cursor_side is None else mark, "ready"), *fit(line, self.width - 1))
        file = self.review.files[place.file]
        piece, line = self.pieces(place.file)[place.piece], ()
        for side, cell in enumerate(row.cells):
            has_cursor = cursor_side is not None and side == min(cursor_side, len(row.cells) - 1)
            edge = (mark, "ready") if has_cursor else ("│", "rule") if side else (" ", "")
            line += (edge, *self._cell(file, piece, cell, side, has_cursor))
        return (*line, (" " * (self.width % len(row.cells)), ""))

    def _cell(
        self, file: File, piece: Piece, cell: Cell | None, side: int, has_cursor: bool
    ) -> Line:
        room = self._room(file)
        if cell is None:
            return ((" " * (len(self._numbers(file, None)) + 2 + room), ""),)
        row, colours = piece.rows[cell.place], self._colours.get(piece)
        numbers = self._numbers(file, row if cell.is_first else None, side)
        line = self.palette.gutter(row.kind, numbers, cell.is_first, has_cursor)
        line += self.palette.text(
            row,
            cell.stretch,
            room,
            colours[cell.place] if colours else [],
            () if row.kind == "context" else piece.changed_words(cell.place),
            self.query.places(row.text, *cell.stretch) if self.query.text else (),
        )
        return on("cursor", line) if has_cursor else line


def _indented(some: Sequence[ScreenRow], by: int) -> list[ScreenRow]:
    return [row._replace(line=((" " * by, ""), *row.line)) for row in some]


def _is_under(comment: Comment, row: Row) -> bool:
    return comment.spot.last == (row.new if comment.spot.side == "new" else row.old)
