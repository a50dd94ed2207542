"""The five columns, the cursor among them, and the cards that are selected."""

from collections.abc import Callable, Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult

from loopx_kernel import STAGES, Conflict, Session, Stage, Todo
from loopx_kernel.capabilities.board.records import Card, Page
from loopx_kernel.core.model.text import plural
from loopx_tui.board.actions import BOARD, CARD, MOVING
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.column import Column
from loopx_tui.board.diff_ahead import DiffAhead
from loopx_tui.board.live import Hint
from loopx_tui.board.preview import Preview
from loopx_tui.board.views.base import View
from loopx_tui.board.widths import arrange
from loopx_tui.services import cards
from loopx_tui.services.drawing.cards import LOOKS
from loopx_tui.services.drawing.lines import Line, first_fitting, joined

MOST_SELECTED = 1_000
_HEIGHT_FOR_PREVIEW = 42
_LINGER_SECONDS = 20
_MOST_USEFUL_FIRST: tuple[Stage, ...] = ("ready", "needs_you", "running", "waiting", "done")
_MOVED_TO = {"waiting": "Blocked", "running": "Claimed"}
_MOVED_FROM = {"waiting": "Unblocked", "running": "Released", "done": "Reopened"}
_HINTS: dict[Stage, tuple[Hint, ...]] = {
    "needs_you": (),
    "waiting": (Hint("edit"), Hint("link")),
    "ready": (Hint("start_run"), Hint("edit"), Hint("complete")),
    "running": (Hint("note"), Hint("take_back"), Hint("complete")),
    "done": (Hint("reopen"),),
}


def _card_hints(card: Card) -> list[Hint]:
    """A card's hints, most likely action first, since a narrow footer shows only that."""
    todo, own = card.todo, _HINTS[card.todo.stage]
    if todo.is_handed_on:
        own = (Hint("reopen", "send back"),)
        own = own if todo.open_gates else (Hint("move_right", "land"), *own)
    diff = [Hint("diff")] if card.change or todo.last_turn else []
    return [*own[:1], *diff, Hint("open"), Hint("new_card"), Hint("move_left move_right"), *own[1:]]


class Kanban(View):
    GROUPS = (MOVING, BOARD, CARD)
    FILTERS = True
    BLANK = True  # The columns cover it.

    def __init__(self) -> None:
        super().__init__()
        self.marked: dict[int, None] = {}
        self._diff_ahead = DiffAhead(self.app)
        self._preview = Preview(self._selected)
        self.columns = {stage: Column(stage, self.marked, self._cursor_moved) for stage in STAGES}
        self.column = self.columns["ready"]
        self.column.active = True
        self._index = Canvas(self._paint_index, id="index")
        self._follow: int | None = None
        self._visited = list(_MOST_USEFUL_FIRST)
        self._filled_at: dict[Stage, float] = {}
        self._arranged: object = None
        self._dragged: Column | None = None
        self._held: list[int] = []
        """The cards being dragged, fixed when they were picked up, since agents may move others."""

    def compose(self) -> ComposeResult:
        yield from (self._index, *self.columns.values(), self._preview)

    # Following the store

    def reader(self) -> Callable[[Session], tuple[object, dict[Stage, Page]]]:
        search, follow = self.app.search, self._follow
        windows = {stage: column.window(follow) for stage, column in self.columns.items()}
        return lambda session: ((search, follow), session.board.pages(search, windows))

    def show(self, data: tuple[object, dict[Stage, Page]]) -> None:
        query, pages = data
        is_current = query == (self.app.search, self._follow)
        follow = self._follow if is_current else None
        for stage, column in self.columns.items():
            column.show(pages[stage], follow)
            if pages[stage].place_of(follow) is not None:
                self._activate(column)
        if is_current:
            self._follow = None
            if not self.column.cards.total:  # Move the cursor off an empty column.
                filled = (stage for stage in _MOST_USEFUL_FIRST if pages[stage].total)
                self._activate(self.columns[next(filled, "ready")])
        self._lay_out()
        self._index.redraw()
        self.redraw_hints()

    def tick(self) -> None:
        self._diff_ahead.notice(self.column.selected)
        if any(card.activity for card in self.columns["running"].cards.cards):
            self.app.reload()  # A worker's activity changes with no store write.
        self._lay_out()
        for part in (*self.columns.values(), self._preview):
            part.redraw()

    def start_afresh(self) -> None:
        """Reset for a new filter.

        The cursor keeps its card if that still shows, or takes the first.
        """
        self._follow = self._selected()
        for column in self.columns.values():
            column.cursor = column.top = 0

    async def go_to(self, number: int) -> None:
        """Put the cursor on a card, wherever it is now."""
        self._follow = number
        await self.app.refresh_from_store()

    def on_column_scrolled(self) -> None:
        self.app.reload()

    # Layout

    def on_resize(self) -> None:
        self._lay_out()
        for column in self.columns.values():
            column.move(0)  # It fetches more cards if more now fit.

    def _lay_out(self) -> None:
        """Empty columns shrink. If the rest do not fit, those visited longest ago fold up.

        The cursor's column and Needs you are the last to fold.
        """
        if self._dragged:  # The drop targets must not move during a drag.
            return
        now, (width, height) = self.app.now(), self.app.size
        if self.app.filter:  # A filter's results need the room at once.
            self._filled_at.clear()
        self._filled_at |= {stage: now for stage in STAGES if self.columns[stage].cards.total}
        # A column stays wide for a while after it empties, or Running would make the others jump.
        wanted = [s for s in self._visited if now - self._filled_at.get(s, 0) < _LINGER_SECONDS]
        wanted.sort(key=lambda stage: (stage != self.column.stage, stage != "needs_you"))
        # The screen's own size is known before the first frame, and the view's is not.
        plan = arrange(width - (4 if self.app.is_tall else 2), wanted or self._visited)
        is_under = not plan.preview and height >= _HEIGHT_FOR_PREVIEW and bool(wanted)
        if (plan, is_under) == self._arranged:
            return
        self._arranged = (plan, is_under)
        for stage, column in self.columns.items():
            column.is_folded = stage in plan.folded
            column.display = not (column.is_folded and plan.has_index)
            column.styles.width = plan.folded.get(stage, "1fr")
            column.move(0)
        self._index.display = plan.has_index
        self._preview.display = is_under or bool(plan.preview)
        self._preview.set_class(is_under, "-under")
        self._preview.styles.width = plan.preview or "100%"

    def _paint_index(self, width: int, height: int) -> list[Line]:
        def entry(column: Column, is_named: bool) -> Line:
            look = LOOKS[column.stage]
            words = f"{look.short if is_named else look.symbol} {column.cards.tally}"
            return ((words, f"bold underline {look.tone}" if column.active else look.tone),)

        ways = [
            joined(entry(c, is_named) for c in self.columns.values()) for is_named in (True, False)
        ]
        is_read = self.app.board and self.app.board.overview
        return [first_fitting(ways, width)] if is_read else []

    # The cursor and the selection

    def _selected(self) -> int | None:
        return self.column.selected.todo.number if self.column.selected else None

    def chosen(self) -> list[int]:
        card = self.column.selected
        return list(self.marked) or ([card.todo.number] if card else [])

    def performers(self) -> Sequence[object]:
        return (self, self.column, self.card_actions)

    @property
    def card_actions(self) -> CardActions:
        return CardActions(self.app, self.chosen, self._acted)

    async def _acted(self, number: int, keep_selection: bool) -> None:
        if not keep_selection:
            self.unmark()
        if not self.marked:
            await self.go_to(number)

    def hints(self) -> Sequence[Hint]:
        if self.marked:
            return [
                Hint("clear", f"unselect {plural(len(self.marked), 'card')}"),
                Hint("move_left move_right"),
                Hint("raise_priority lower_priority"),
                *map(Hint, ("assign", "block", "complete")),
            ]
        card = self.column.selected
        return _card_hints(card) if card else [Hint("new_card"), Hint("import_plan")]

    def _cursor_moved(self) -> None:
        self._preview.follow()
        self._diff_ahead.notice(self.column.selected)
        self.redraw_hints()

    def _activate(self, column: Column) -> None:
        if column is self.column:
            return
        self.column.active, column.active = False, True
        self.column.redraw()
        self.column = column
        self._visited.sort(key=lambda stage: stage != column.stage)
        column.move(0)
        self._lay_out()
        self._index.redraw()
        self.redraw_hints()

    def _step(self, direction: int) -> None:
        onward = list(self.columns.values())[::direction]
        filled = (c for c in onward[onward.index(self.column) + 1 :] if c.cards.total)
        if column := next(filled, None):
            column.cursor = column.place_near(self.column.cursor_line)
            self._activate(column)

    def do_left(self) -> None:
        self._step(-1)

    def do_right(self) -> None:
        self._step(1)

    def do_select(self) -> None:
        if card := self.column.selected:
            if card.todo.number in self.marked:
                del self.marked[card.todo.number]
            else:
                self.marked[card.todo.number] = None
            self.column.move(1)
            self.redraw_hints()

    async def do_select_all(self) -> None:
        search, stage, total = self.app.search, self.column.stage, self.column.cards.total
        if total > MOST_SELECTED:
            problem = f"A selection takes at most {MOST_SELECTED:,} cards; filter the column first."
            return self.app.complain(problem)
        numbers = await self.app.link.read(
            lambda session: session.board.numbers(search, stage, MOST_SELECTED)
        )
        self.marked.update(dict.fromkeys(numbers))
        self.column.redraw()
        return self.redraw_hints()

    def unmark(self) -> None:
        self.marked.clear()
        self.tick()
        self.redraw_hints()

    async def do_open(self) -> None:
        card = self.column.selected
        if card and card.todo.kind == "gate" and not card.todo.is_closed:
            from loopx_tui.board.dialogs.gate import open_gate

            await open_gate(self.app, [card.todo.number])
        elif card:
            await self.open(card.todo.number)

    # Moves

    async def do_move_left(self, direction: int = -1) -> None:
        todos = await self.card_actions.todos()
        targets = {cards.neighbour(todo, direction) for todo in todos}
        if len(targets) > 1:
            raise Conflict("mixed_columns", "The selected cards are in different columns.")
        await self._move_to([todo.number for todo in todos], targets.pop())

    async def do_move_right(self) -> None:
        await self.do_move_left(1)

    async def _move_to(self, numbers: Sequence[int], target: Stage) -> None:
        actions = self.card_actions
        if target == "done":
            from loopx_tui.board.dialogs.check import complete

            return await complete(actions, numbers)
        todos, move = await actions.todos(numbers), partial(cards.move, target=target)
        verb = _MOVED_TO.get(target) or _MOVED_FROM.get(todos[0].stage, "Moved")
        if target == "running":
            # A claim runs housekeeping and may consult a lane. Both can read files.
            await self.app.link.write(lambda session: session.housekeeping.catch_up())
            if any(todo.step for todo in todos):
                return await actions.apply_in_turn(numbers, verb, move)
        return await actions.apply(numbers, verb, move)

    async def do_move_down(self, direction: int = 1) -> None:
        # The card in front goes first, so that selected neighbours do not swap with each other.
        in_order = [card.todo.number for card in self.column.cards.cards][::-direction]

        def reorder(session: Session, todo: Todo) -> None:
            session.todos.reorder(todo.number, 1 if direction > 0 else -1)

        if numbers := [number for number in in_order if number in self.chosen()]:
            await self.card_actions.apply(numbers, "Reordered", reorder, keep_selection=True)

    async def do_move_up(self) -> None:
        await self.do_move_down(-1)

    # The mouse

    def _column_at(self, event: events.MouseEvent) -> Column | None:
        under = (c for c in self.columns.values() if c.region.contains_point(event.screen_offset))
        return next((column for column in under if column.display), None)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button != 1 or (column := self._column_at(event)) is None:
            return
        self.screen.set_focus(None)
        place = column.place_at(event.screen_y - column.region.y)
        if place is not None:
            column.move(place - column.cursor)
        if column.cards.total:
            self._activate(column)
        if place is not None:
            grabbed = [column.selected.todo.number] if column.selected else []
            self._held = list(self.marked) if self.marked.keys() & grabbed else grabbed
            self._dragged = column if grabbed else None
            if event.ctrl:
                self.do_select()

    def _aim_at(self, target: Column | None) -> None:
        for column in self.columns.values():
            if column.is_drop_target != (column is target):
                column.is_drop_target = column is target
                column.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if not event.button:  # It was let go somewhere else.
            self._dragged = None
        target = self._column_at(event)
        self._aim_at(target if self._dragged and target is not self._dragged else None)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        source, target, self._dragged = self._dragged, self._column_at(event), None
        self._aim_at(None)
        if source and target and target is not source:
            self.app.start(partial(self._move_to, self._held, target.stage))

    def on_click(self, event: events.Click) -> None:
        column = self._column_at(event)
        if (
            event.chain == 2
            and column
            and column.place_at(event.screen_y - column.region.y) is not None
        ):
            self.app.perform("open")
