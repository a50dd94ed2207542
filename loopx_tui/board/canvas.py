"""Line API widgets. Their cost follows the screen's size, never the size of what they show."""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Generic, TypeVar

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from loopx_tui.board.actions import BY_NAME
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.live import Hint
from loopx_tui.services.drawing.lines import BLANK, Line, centred, fit, heading, on, width_of, wrap

Item = TypeVar("Item")

_WHEEL_LINES = 3


class Canvas(Widget):
    """Shows the lines that `paint` returns, and sends the terminal only those that changed."""

    ALLOW_SELECT = False
    app: BaseApp

    def __init__(
        self, paint: Callable[[int, int], Sequence[Line]] | None = None, *, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.lines: Sequence[Line] = ()
        self._paint = paint
        self._painted_size = (0, 0)

    def paint(self, width: int, height: int) -> Sequence[Line]:
        return self._paint(width, height) if self._paint else ()

    def redraw(self) -> None:
        width, height = self._painted_size
        if not width:
            return
        old, self.lines = self.lines, self.paint(width, height)
        changed = [
            Region(0, y, width, 1)
            for y in range(min(height, max(len(old), len(self.lines))))
            if old[y : y + 1] != self.lines[y : y + 1]
        ]
        if changed:
            self.refresh(*changed)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._painted_size != self.size:
            self._painted_size = self.size
            self.lines = self.paint(*self.size)
        if self.gutter.width or self.gutter.height:
            return super().render_lines(crop)
        # With no border or padding to add, Textual's pass over the lines would only copy them.
        strips = [self.render_line(y) for y in crop.line_range]
        for line_filter in self.get_line_filters():
            background = self.background_colors[1]
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return [strip.crop(crop.x, crop.right) for strip in strips]

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else BLANK
        ground = "card" if self.screen.is_modal else "ground"
        return self.app.ink.strip(line, self._painted_size[0], ground)


class Buttons(Canvas):
    """A line of named buttons.

    A click picks one, which by default performs the action of that name.
    """

    _ends: Sequence[tuple[int, str]] = ()

    def side_by_side(self, pieces: Iterable[tuple[str, Line]]) -> Line:
        line, self._ends = BLANK, []
        for name, piece in pieces:
            line += piece
            self._ends.append((width_of(line), name))
        return line

    def pick(self, name: str) -> None:
        self.app.perform(name)

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset_capture(self).x
        if name := next((name for end, name in self._ends if place < end), None):
            self.pick(name)


class Hints(Buttons):
    """Shows as many hints as fit, and always the last. A click on one performs it."""

    def __init__(self, hints: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self._hints = hints

    def paint(self, width: int, height: int) -> list[Line]:
        shown: list[tuple[str, Line]] = []
        for hint in self._hints():
            names = hint.actions.split()
            if keys := hint.keys or "/".join(filter(None, map(self.app.keymap.label, names))):
                word = hint.word or BY_NAME[names[0]].word
                shown.append((names[-1], ((keys, "bold ready"), (f" {word}  ", "muted"))))
        while len(shown) > 1 and sum(width_of(line) for _, line in shown) > width + 2:
            del shown[-2]
        whole = self.side_by_side(shown)
        return [(*whole[:-1], (whole[-1][0].rstrip(), "muted"))] if whole else []


def scroll_track(first: int, shown: int, total: int, height: int) -> list[Line]:
    """A scroll bar one cell wide, which is blank when everything is in sight."""
    if shown >= total:
        return [((" ", ""),)] * height
    size = max(1, height * shown // total)
    start = min(height - size, round((height - size) * first / (total - shown)))
    return [(("▐", "rule") if start <= y < start + size else (" ", ""),) for y in range(height)]


def empty_state(message: str, width: int, height: int) -> list[Line]:
    lines = [centred(line, width) for line in wrap(message, min(width - 2, 56), "muted")]
    spare = height - len(lines)
    return [BLANK] * max(1, spare // 3) + lines if spare > 0 else lines


class Scrolling(Canvas):
    """A canvas that the keys and the wheel move through."""

    def move(self, steps: int) -> None:
        raise NotImplementedError

    @property
    def page(self) -> int:
        """The steps that one page key takes."""
        return max(1, self.size.height - 2)

    def do_down(self) -> None:
        self.move(1)

    def do_up(self) -> None:
        self.move(-1)

    def do_page_down(self) -> None:
        self.move(self.page)

    def do_page_up(self) -> None:
        self.move(-self.page)

    def do_first(self) -> None:
        self.move(-sys.maxsize)

    def do_last(self) -> None:
        self.move(sys.maxsize)

    def wheel(self, direction: int) -> None:
        self.move(direction * _WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.wheel(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.wheel(-1)


class Document(Scrolling):
    """Scrolls through the lines that `write(width)` returns. With `follow` it keeps to the end."""

    def __init__(
        self, write: Callable[[int], Sequence[Line]], *, follow: bool = False, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self._write = write
        self._written: tuple[int, Sequence[Line]] = (0, ())
        self._follows = self._at_end = follow
        self._top = 0

    def _text(self, width: int) -> Sequence[Line]:
        if self._written[0] != width:
            self._written = (width, self._write(max(width - 2, 2)))
        return self._written[1]

    def line_at(self, y: int) -> int:
        """The index of the line that is drawn on screen row `y`."""
        return self._top + y

    def rewrite(self) -> None:
        """Ask for the lines again, keeping the place."""
        width, old = self._written
        self._written = (0, ())
        if width and len(self._text(width)) != len(old):
            self.refresh(layout=True)
        self.redraw()

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._text(width))

    def move(self, steps: int) -> None:
        last = max(0, len(self._written[1]) - self.size.height)
        self._top = max(0, min(self._top + steps, last))
        self._at_end = self._follows and self._top == last
        self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        text = self._text(width)
        last = max(0, len(text) - height)
        self._top = last if self._at_end else min(self._top, last)
        track = scroll_track(self._top, height, len(text), height)
        shown = text[self._top : self._top + height]
        return [(*fit(line, width - 1), *bar) for line, bar in zip(shown, track, strict=False)]


class RowList(Scrolling, Generic[Item]):
    """One line per item under an optional heading, and a cursor that stays with its item."""

    class Moved(Message):
        """The cursor went to another item."""

    class Chosen(Message):
        """The item under the cursor was clicked."""

    def __init__(
        self,
        row: Callable[[Item, int], Line],
        key: Callable[[Item], object],
        *,
        head: Callable[[int], Line] | None = None,
        measure: Callable[[Sequence[Item]], object] = len,
        empty: str = "",
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.items: Sequence[Item] = ()
        self.empty = empty
        self.cursor = 0
        self.section: Callable[[Item], str] = lambda item: ""
        """The heading that an item stands under, if any."""
        self._lines_hold: list[int | str] = []
        """What each line shows: an item's index, a heading, or "" for a blank line."""
        self._row, self._key, self._head, self._measure = row, key, head, measure
        self._top = 0

    @property
    def selected(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    def show(self, items: Sequence[Item], *, follow_top: bool = False) -> None:
        """Replace the items. With `follow_top`, a cursor on the first row stays on the first."""
        held = None if self.selected is None else self._key(self.selected)
        place = min(self.cursor, max(0, len(items) - 1))
        if self.cursor or not follow_top:
            place = next((n for n, item in enumerate(items) if self._key(item) == held), place)
        if self._top:
            self._top = max(0, self._top + place - self.cursor)
        lines: list[int | str] = []
        for title, places in groupby(range(len(items)), lambda n: self.section(items[n])):
            if title:
                lines += ["", title] if lines and self.app.is_tall else [title]
            lines += places
        if len(lines) != len(self._lines_hold):
            self.refresh(layout=True)
        self.items, self.cursor, self._lines_hold = items, place, lines
        self._measure(items)
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        """The height, with one spare line under the last item."""
        return bool(self._head) + len(self._lines_hold) + 1 if self.items else container.height

    def move(self, steps: int) -> None:
        self.cursor = max(0, min(self.cursor + steps, len(self.items) - 1))
        self.redraw()
        self.post_message(self.Moved())

    def paint(self, width: int, height: int) -> list[Line]:
        if not self.items:
            return empty_state(self.empty, width, height)
        lines: list[Line] = [(("  ", ""), *self._head(width - 4))] if self._head else []
        height = max(1, height - len(lines))
        held = self._lines_hold
        at = held.index(self.cursor, self.cursor)
        above = at - (at > 0 and isinstance(held[at - 1], str))  # Its heading comes into sight too.
        self._top = max(min(self._top, above, len(held) - height), at - height + 1, 0)
        track = scroll_track(self._top, height, len(held), height)
        for index, bar in zip(held[self._top : self._top + height], track, strict=False):
            here = index == self.cursor
            body = (
                (heading(index, width - 4) if index else BLANK)
                if isinstance(index, str)
                else self._row(self.items[index], width - 4)
            )
            row = (("▌ " if here else "  ", "ready"), *fit(body, width - 3))
            lines.append((*(on("cursor", row) if here else row), *bar))
        return lines

    def on_click(self, event: events.Click) -> None:
        line = self._top + event.y - bool(self._head)
        index = self._lines_hold[line] if self._top <= line < len(self._lines_hold) else ""
        if index == self.cursor:
            self.post_message(self.Chosen())
        elif isinstance(index, int):
            self.move(index - self.cursor)
