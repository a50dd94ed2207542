"""What needs the owner in every connected project, then what has happened since they looked."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from loopx_kernel import Decision, Refusal, Todo
from loopx_kernel.capabilities.inbox.records import Need, News
from loopx_kernel.core.model.text import plural
from loopx_tui.board.actions import BY_NAME, CARD, GOAL, MOVING
from loopx_tui.board.canvas import Document, RowList
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Handler, Hint, applicable
from loopx_tui.board.remedies import why_stopped
from loopx_tui.board.views.base import View
from loopx_tui.services import inbox_phrases as phrases
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.cards import ago, brief_span
from loopx_tui.services.drawing.evidence_lines import printed
from loopx_tui.services.drawing.lines import BLANK, Line, Span, abridged, fit, heading, spread, wrap
from loopx_tui.services.inbox import Inbox, Place, Reader, mark_as_seen

_POLL_TICKS = 2
_MOST_ROWS = 200
_WIDE = 70
_BADGES: dict[str, Span] = {
    "gate": ("◆ gate", "bold gate"),
    "review": ("◆ review", "bold gate"),
    "todo": ("○ yours", "gate"),
    "blocked": ("■ blocked", "bad"),
    "unlanded": ("■ unlanded", "bad"),
    "stopped": ("■ stopped", "bad"),
    "message": ("✉ message", "gate"),
    "idle": ("▶ start", "bold ready"),
    "trouble": ("✗ trouble", "bad"),
    "landed": ("✓ landed", "good"),
    "done": ("✓ done", "good"),
    "failed": ("✗ failed", "bad"),
    "lapsed": ("! lapsed", "gate"),
    "dropped": ("✗ dropped", "gate"),
}


class Row(NamedTuple):
    kind: str
    """A badge's name, or `since` for the line that sums up the news."""
    title: str
    place: Place = Place("", "")
    goal_id: str = ""
    todo: Todo | None = None
    at: float | None = None
    about: Need | News | Decision | Refusal | None = None

    @property
    def key(self) -> object:
        return (self.kind, self.place.root, self.goal_id, self.todo.number if self.todo else None)

    @property
    def is_gate(self) -> bool:
        return self.kind in ("gate", "review")


def _rows(inbox: Inbox) -> Iterator[Row]:
    for place, need in inbox.needs:
        title = phrases.need_title(need)
        yield Row(need.kind, title, place, need.goal_id, need.todo, need.since, need)
    for place, decision in inbox.idle:
        yield Row("idle", phrases.idle_title(decision), place, decision.goal.id, about=decision)
    for place, refusal in inbox.troubles:
        yield Row("trouble", refusal.message, place, about=refusal)
    yield Row("since", phrases.since_words(inbox))
    for place, news in phrases.news_in_order(inbox):
        yield Row(
            news.kind, phrases.news_title(news), place, news.goal_id, news.todo, news.at, news
        )


class InboxView(View):
    GROUPS = (MOVING, CARD)

    def __init__(self) -> None:
        super().__init__()
        self.rows = RowList[Row](self._paint, lambda row: row.key, head=self._head)
        self.preview = Document(self._describe).add_class("preview")
        self._reader: Reader | None = None
        self._inbox: Inbox | None = None
        self._name_width = self._ticks = 0
        self._is_polling = self._is_stale = False

    def compose(self) -> ComposeResult:
        yield from (self.rows.add_class("previewed"), self.preview)

    # Following the projects

    def show(self, _: None) -> None:
        self._is_stale = True
        if not self._is_polling:
            self._is_polling = True
            self.app.start(self._poll)

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % _POLL_TICKS == 0:  # Other projects are not watched.
            self.show(None)

    def on_hide(self) -> None:
        """Keep the news while the view is in sight. Coming back later starts a new look."""
        if not self.display:
            self._reader = None

    async def _poll(self) -> None:
        try:
            while self._is_stale:
                self._is_stale = False
                is_new_look = self._reader is None
                reader = self._reader = self._reader or Reader(self.app.now, limit=_MOST_ROWS)
                inbox = await in_background(partial(self._look, reader))
                if reader is self._reader:
                    self._list(inbox, from_the_top=is_new_look)
        finally:
            self._is_polling = False

    def _look(self, reader: Reader) -> Inbox:
        inbox = reader.read([self.app.link.root])
        if self._inbox is None or inbox.looks != self._inbox.looks:
            mark_as_seen(inbox)
        return inbox

    def _list(self, inbox: Inbox, *, from_the_top: bool = False) -> None:
        rows = list(_rows(inbox))
        self._inbox, self._name_width = inbox, max(len(row.place.name) for row in rows)
        if from_the_top:
            self.rows.cursor = 0
        self.rows.show(rows, follow_top=from_the_top)
        self.on_row_list_moved()

    def carry_on(self, reader: Reader | None, inbox: Inbox, cursor: int) -> None:
        """Take over the inbox and the cursor from the board of another goal."""
        self._reader = reader
        self._list(inbox, from_the_top=True)
        self.rows.move(cursor)
        self.show(None)

    def on_row_list_moved(self) -> None:
        self.preview.rewrite()
        self.redraw_hints()

    def on_row_list_chosen(self) -> None:
        self.app.perform("open")

    # Painting

    def _head(self, width: int) -> Line:
        count, shown = (self._inbox.need_count, len(self._inbox.needs)) if self._inbox else (0, 0)
        first = f", the first {shown:,} shown" if count > shown else ""
        return heading(f"NEEDS YOU {count:,}{first}" if count else "NOTHING NEEDS YOU", width)

    def _paint(self, row: Row, width: int) -> Line:
        if row.kind == "since":
            return heading(row.title, width)
        (words, tone), about, is_wide = _BADGES[row.kind], row.about, width >= _WIDE
        name_width = min(self._name_width, max(8, width // 6))
        name = fit([(abridged(row.place.name, name_width), "muted")], name_width + 2)
        right: list[Span] = []
        if isinstance(about, Need) and about.unblocks:
            right.append((f"{'unblocks ' * is_wide}{phrases.unblocks(about)}", "bold"))
        elif isinstance(about, News) and phrases.warnings(about):
            right.append(("! look" if is_wide else "!", "gate"))
        if is_wide:
            age = "" if row.at is None else _age(self.app.now() - row.at)
            right.append((age.rjust(5), "muted"))
        badge = fit([(words, tone)], 12) if is_wide else ((f"{words[0]} ", tone),)
        return spread((*badge, *name, *titles.title(row.title)), right, width)

    def _describe(self, width: int) -> list[Line]:
        row, inbox = self.rows.selected, self._inbox
        if row is None or inbox is None:
            return []
        if row.kind == "since":
            spent = (f"{place.name}: {phrases.spend_words(each)}" for place, each in inbox.spends)
            return [*wrap(row.title, width, "bold"), *wrap("\n".join(spent), width)]
        when = "" if row.at is None else ago(row.at, self.app.now())
        where = " · ".join(filter(None, [row.place.name, row.goal_id, when]))
        head = [
            *titles.wrapped(row.title, width, "bold", most=3),
            *wrap(where, width, "muted", most=1),
        ]
        return [*head, BLANK, *self._particulars(row, width)]

    def _particulars(self, row: Row, width: int) -> list[Line]:
        keymap = self.app.keymap
        match row.about:
            case Need(decision=Decision() as decision):
                return wrap(why_stopped(decision, keymap), width)
            case Need() as need:
                waiting = plural(need.unblocks, "todo") + " or more" * need.unblocks_more
                held = f"It holds back {waiting}." if need.unblocks else ""
                context = need.todo.description if need.todo else ""
                return [
                    *wrap("\n".join(phrases.warnings(need)), width, "gate"),
                    *wrap("" if need.kind == "review" else phrases.need_detail(need), width),
                    *wrap(held, width),
                    *wrap(context, width, "muted", most=6),
                ]
            case News() as news:
                return [
                    *wrap("\n".join(phrases.warnings(news)), width, "gate"),
                    *wrap(phrases.news_detail(news), width, most=4),
                    *printed(news.output, width, most=6),
                ]
            case Decision(todo=Todo() as todo):
                offer = f"Press {keymap.label('start_run')} to start a run."
                return [
                    *wrap(f"Next is {todo.name} {todo.title}", width, most=2),
                    *wrap(offer, width, "ready"),
                ]
        return wrap(f"Press {keymap.label('doctor')} to see what can be done.", width)

    # Keys

    def hints(self) -> Sequence[Hint]:
        row, overview = self.rows.selected, self.app.board and self.app.board.overview
        # The screen shows that hint itself.
        has_own_gate = overview and any(overview.open_gates.values())
        return applicable(
            (Hint("answer"), self._target("answer") and not has_own_gate),
            (Hint("start_run", "start a run"), self._inbox and self._inbox.idle),
            (Hint("open"), row and row.goal_id),
            (Hint("doctor"), row and row.kind == "trouble"),
        )

    def performers(self) -> Sequence[object]:
        return (self, self.rows, self.card_actions)

    def redirects_keys(self, action: str) -> bool:
        return BY_NAME[action].group != MOVING or action == "open"

    def chosen(self) -> list[int]:
        row = self.rows.selected
        return [row.todo.number] if row and row.todo and self._is_open(row) else []

    def _is_open(self, row: Row) -> bool:
        return (row.place.root, row.goal_id) == (self.app.link.root, self.app.link.goal_id)

    def _target(self, action: str) -> Row | None:
        """The highlighted row, or else the first that the action is for."""
        rows = [self.rows.selected, *self.rows.items] if self.rows.selected else []
        if action == "answer":
            return next((row for row in rows if row.is_gate), None)
        if action == "start_run" and (idle := [row for row in rows if row.kind == "idle"]):
            return idle[0]
        is_about_row = BY_NAME[action].group in (GOAL, CARD) or action in ("open", "start_run")
        return rows[0] if is_about_row and rows and rows[0].place.root else None

    def directed(self, action: str, handler: Handler | None) -> Handler | None:
        row = self._target(action) if handler else None
        return partial(self._act_on, row, action, handler) if row and handler else handler

    async def _act_on(self, row: Row, action: str, handler: Handler) -> None:
        """Open the row's goal, then act, so that the header shows the outcome and undo
        reaches it.
        """
        app, reader, inbox = self.app, self._reader, self._inbox
        if isinstance(row.about, Refusal):
            from loopx_tui.board.dialogs.reports import examine

            if action not in ("doctor", "open"):
                raise row.about
            return await examine(app, row.place.root)
        cursor = [each.key for each in self.rows.items].index(row.key)
        if self._is_open(row):
            self.rows.move(cursor - self.rows.cursor)
            return await app.start(handler)
        with app.batch_update():
            await app.open_goal(row.place.root, row.goal_id)
            view = await app.board.show_view("inbox") if app.board else None
            if isinstance(view, InboxView) and inbox:
                view.carry_on(reader, inbox, cursor)
        if app.board and (again := app.board.handler(action)):
            await app.start(again)
        return None

    async def do_open(self) -> None:
        row, board = self.rows.selected, self.app.board
        if row is None or board is None or not row.goal_id:
            return
        if row.is_gate or row.kind == "idle":
            if handler := board.handler("answer" if row.is_gate else "start_run"):
                await self.app.start(handler)
        elif row.todo:
            await self.open(row.todo.number)
        else:
            await board.show_view("board")


def _age(seconds: float) -> str:
    return "<1m" if seconds < 60 else brief_span(seconds)
