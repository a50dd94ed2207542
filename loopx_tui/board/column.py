"""One column of the board: a single widget over a page of cards, however many the column has."""

from collections.abc import Callable, Collection

from textual.message import Message

from loopx_kernel import Stage
from loopx_kernel.capabilities.board.records import Card, Page, Window
from loopx_tui.board.canvas import Scrolling
from loopx_tui.services.drawing.cards import LOOKS, Frame, compact_card, folded_card, full_card
from loopx_tui.services.drawing.lines import BLANK, Line, first_fitting, spread, width_of, wrap
from loopx_tui.services.drawing.states import column_note

_UNREAD = Page()
_HEAD_LINES = 2
_NARROWEST_WITH_MARGIN = 22
_SHORTEST_FULL_CARD = 2


class Column(Scrolling):
    """The cursor and the scroll are indexes into the whole column.

    `cards` holds only one page of it.
    """

    class Scrolled(Message):
        """Scrolling has gone past the fetched page."""

    def __init__(self, stage: Stage, marked: Collection[int], moved: Callable[[], None]) -> None:
        super().__init__(id=stage)
        self.stage = stage
        self.cards = _UNREAD
        self.cursor = self.top = 0
        self.active = False
        self.is_drop_target = self.is_folded = False
        self._marked, self._moved = marked, moved
        self._place_on_line: list[int] = []
        self._last_whole = self._margin = 0

    @property
    def selected(self) -> Card | None:
        return self._card(self.cursor)

    @property
    def page(self) -> int:
        return max(1, self._last_whole - self.top)

    @property
    def _compact(self) -> bool:
        return self.is_folded or self.app.settings.density == "compact"

    @property
    def _most_in_sight(self) -> int:
        return self.app.size.height // (1 if self._compact else _SHORTEST_FULL_CARD)

    def window(self, follow: int | None) -> Window:
        """What to fetch: the cards in sight and a screenful either side."""
        reach = self._most_in_sight
        start = max(0, min(self.top, self.cursor) - reach)
        if follow is None and self.selected and (self.active or self.top):
            follow = self.selected.todo.number
        return Window(start, self.top - start + 2 * reach, follow)

    def show(self, page: Page, follow: int | None = None) -> None:
        """Take a new page. The cursor goes to `follow`, or else stays with its card."""
        held = self.selected.todo.number if self.selected else None
        self.cards = page
        if (place := page.place_of(follow)) is not None:
            self.cursor = place
        elif (self.active or self.top) and (place := page.place_of(held)) is not None:
            self.top += place - self.cursor if self.top else 0
            self.cursor = place
        self.move(0)

    def move(self, steps: int) -> None:
        self.cursor = max(0, min(self.cursor + steps, self.cards.total - 1))
        self.top = max(0, min(self.top, self.cursor), self.cursor - self._most_in_sight)
        self.redraw()
        if self.active:
            self._moved()
        ahead = self._most_in_sight
        last = min(self.top + ahead, self.cards.total - 1)
        if self.cards.total and not (
            self._card(max(0, self.top - ahead // 2)) and self._card(last)
        ):
            self.post_message(self.Scrolled())

    def place_at(self, y: int) -> int | None:
        """The place of the card that is drawn on a line."""
        line = y - _HEAD_LINES
        return self._place_on_line[line] if 0 <= line < len(self._place_on_line) else None

    @property
    def cursor_line(self) -> int:
        """The line of the body that has the title of the cursor's card."""
        lines = self._place_on_line
        return lines.index(self.cursor) + (not self._compact) if self.cursor in lines else 0

    def place_near(self, line: int) -> int:
        """The place of the card that stands level with a line of the body."""
        places = self._place_on_line or [self.cursor]
        return min(places[min(line, len(places) - 1)], max(self._last_whole, self.top))

    def _card(self, place: int) -> Card | None:
        index = place - self.cards.offset
        return self.cards.cards[index] if 0 <= index < len(self.cards.cards) else None

    def _lines_of(self, place: int, width: int) -> list[Line]:
        if (card := self._card(place)) is None:
            return [BLANK] * (1 if self._compact else _SHORTEST_FULL_CARD)
        draw = folded_card if self.is_folded else compact_card if self._compact else full_card
        here = self.active and place == self.cursor
        frame = Frame(width, self._margin, here, card.todo.number in self._marked)
        return draw(card, self.app.now(), frame)

    def _highest_top(self, last: int, width: int, room: int) -> int:
        """The topmost card that can be shown while all of card `last` is still in sight."""
        room -= len(self._lines_of(last, width)) - (not self._compact)
        while last > 0 and (room := room - len(self._lines_of(last - 1, width))) >= 0:
            last -= 1
        return last

    def paint(self, width: int, height: int) -> list[Line]:
        if self.cards is _UNREAD:
            return []  # A store that cannot be read must not look like an empty one.
        width -= self.stage != "done"  # The gap to the next column.
        # Use the columns' average width, so that they look alike though they differ by a cell or
        # two.
        shown = [other for other in (self, *self.siblings) if isinstance(other, Column)]
        widths = [column.size.width for column in shown if not column.is_folded]
        is_roomy = sum(widths) > _NARROWEST_WITH_MARGIN * len(widths)
        self._margin = int(is_roomy and not self.is_folded)
        room, total = height - _HEAD_LINES - 1, self.cards.total
        if self.top and self._card(total - 1):
            self.top = min(self.top, self._highest_top(total - 1, width, room))
        self.top = max(self.top, self._highest_top(self.cursor, width, room))
        body: list[Line] = []
        self._place_on_line, self._last_whole = [], self.top
        for place in range(self.top, total):
            lines = self._lines_of(place, width)
            if len(body) + len(lines) - (not self._compact) <= room:
                self._last_whole = place
            body += lines
            self._place_on_line += [place] * len(lines)
            if len(body) >= room:
                break
        del self._place_on_line[max(room, 0) :]
        body = (body or self._nothing(width))[: max(room, 0)]
        padding = [BLANK] * (room - len(body))
        return [*self._head(width), *body, *padding, self._foot(width)]

    def _head(self, width: int) -> list[Line]:
        look = LOOKS[self.stage]
        loud = self.stage == "needs_you" and self.cards.total
        quiet = (self.stage == "needs_you" or self.is_folded) and not self.cards.total
        tone = "muted" if quiet else look.tone
        names = (f"{look.symbol} {look.title}", look.title, look.short.upper(), look.symbol)
        tally = (f" {self.cards.tally}", "bold" if loud else "muted")
        ways: list[Line] = [((name, f"bold {tone}"), tally) for name in names[self.is_folded :]]
        ways.insert(len(ways) if self.cards.total else -1, ((names[2], f"bold {tone}"),))
        title = first_fitting(ways, width)
        if self.is_drop_target:
            return [
                title,
                (
                    (
                        ("▼ drop " if self.is_folded else "▼ drop here ").ljust(width, "━"),
                        f"bold {look.tone}",
                    ),
                ),
            ]
        stroke, rule_tone = ("━", look.tone) if self.active else ("─", "rule")
        note = self._note(width)
        return [title, (*note, (stroke * (width - width_of(note)), rule_tone))]

    def _note(self, width: int) -> Line:
        if not (overview := self.app.board and self.app.board.overview):
            return BLANK
        words, tone = column_note(self.stage, self.cards, overview.decision)
        return ((f"{words} "[:width], tone),) if 0 < len(words) <= width else BLANK

    def _nothing(self, width: int) -> list[Line]:
        if self.is_folded:
            return []
        message = LOOKS[self.stage].when_empty.format(new_card=self.app.keymap.label("new_card"))
        return wrap("No match." if self.app.filter else message, width - 2, "italic muted")

    def _foot(self, width: int) -> Line:
        below = max(0, self.cards.total - self._last_whole - 1)
        if self.is_folded:
            return ((f"↓ {below:,}" if below else "", "muted"),)
        return spread(
            [(f"↓ {below:,} more" if below else "", "muted")],
            [(f"↑ {self.top:,}" if self.top else "", "muted")],
            width,
        )

    def wheel(self, direction: int) -> None:
        steps = direction * (3 if self._compact else 1)
        if steps < 0 or self._last_whole < self.cards.total - 1:
            in_sight = self._last_whole - self.top
            self.top = max(0, self.top + steps)
            self.cursor = max(self.top, min(self.cursor, self.top + in_sight - (steps < 0)))
            self.move(0)
