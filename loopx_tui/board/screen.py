"""The main screen: one goal's header, tabs and footer round the view in sight."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Label, Static

from loopx_kernel import Decision, Event, Refusal, Session, events
from loopx_kernel.capabilities.board.views import Overview
from loopx_kernel.core.model.text import summary
from loopx_tui.board import chrome, last_look
from loopx_tui.board.actions import ANYWHERE, GOAL, VIEWS
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.canvas import Canvas, Hints
from loopx_tui.board.content import content
from loopx_tui.board.line_input import LineInput
from loopx_tui.board.link import Link
from loopx_tui.board.live import Handler, Hint, Live, applicable
from loopx_tui.board.remedies import why_stopped
from loopx_tui.board.views.base import View
from loopx_tui.board.views.kanban import Kanban
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.lines import BLANK, Line
from loopx_tui.services.event_phrases import clock_time, news, who

# Apart from the first, the view `name` is the class NameView in views/name.py.
TABS = ("board", "workers", "evidence", "budget", "goals", "inbox", "plan")
_REMARK_SECONDS = 6
_NEWS_SECONDS = 30
_LONGEST_FILTER = 500


class BoardScreen(Live, Screen[None]):
    AUTO_FOCUS = ""
    app: BaseApp

    def __init__(self, link: Link) -> None:
        super().__init__()
        self.overview: Overview | None = None
        self.kanban = Kanban()
        self.view: View = self.kanban
        self.go_to = self.kanban.go_to
        self._link = link
        self._views: dict[str, View] = {"board": self.kanban}
        self._project = os.path.basename(link.root)
        self._last_event: int | None = None
        self._remark: tuple[Line, float] = (BLANK, 0)
        self._trouble = Static(id="trouble")
        self._problem = self._backup_problem = ""
        self._has_changed = False
        self._filter = LineInput(
            placeholder="words, agent:NAME, priority:P0, parent:12, is:gated",
            max_length=_LONGEST_FILTER,
            compact=True,
        )
        self._search = Horizontal(Label("/"), self._filter, id="search")
        self._tabs = chrome.Tabs(TABS, self._paint_filter)
        self._header = Canvas(self._paint_header, id="header")
        self._activity = Canvas(self._paint_activity, id="activity")
        self._hints = Hints(self.hints)

    def compose(self) -> ComposeResult:
        self.set_class(self.app.is_tall, "-tall")
        yield from (self._trouble, self._header, self._tabs, self.kanban)
        yield from (self._activity, self._hints)

    async def on_mount(self) -> None:
        await self.app.refresh_from_store()  # So that the first frame is the whole board.

    def on_unmount(self) -> None:
        if self._last_event is not None and self._link.goal_id:
            last_look.record(self._link.root, self._link.goal_id, self._last_event, self.app.now())

    # Following the store and the clock

    def parts(self) -> Sequence[Live]:
        return (self, self.view)

    def read(self, session: Session) -> Overview:
        overview = session.board.overview(self._last_event)
        return overview._replace(decision=for_owner(session, overview.decision))

    def show(self, overview: Overview) -> None:
        known = self._last_event or 0
        self._has_changed |= self._last_event not in (None, overview.last_event)
        self.overview, self._last_event = overview, overview.last_event
        own = self._link.moves.events
        self._announce([e for e in overview.arrivals if e.id > known and e.id not in own])
        asking = sum(overview.open_gates.values())
        self.app.set_window_title(f"{f'({asking}) ' if asking else ''}{self._project} · LoopX")
        self.redraw()

    def tick(self) -> None:
        if self._has_changed:
            self._has_changed = False
            self.app.start(self._back_up)
        if self.overview and (wake := self.overview.next_wake) and wake <= self.app.now():
            self.overview = self.overview._replace(next_wake=None)
            self.app.start(self._catch_up)
        self._header.redraw()
        self._activity.redraw()

    def redraw(self) -> None:
        for canvas in (self._header, self._tabs, self._activity, self._hints):
            canvas.redraw()

    def redraw_hints(self) -> None:
        self._hints.redraw()

    def settle_in(self) -> None:
        """Start the chores of opening a goal that the first frame need not wait for."""
        for chore in (self._tell_news, self._catch_up, self._back_up):
            self.app.start(chore)

    async def _back_up(self) -> None:
        from loopx_tui.backups import back_up_if_due

        try:
            await self._link.apart(lambda session: back_up_if_due(session.project))
        except Refusal as refusal:
            if refusal.message != self._backup_problem and not self._problem:
                self._backup_problem = refusal.message
                self.app.complain(refusal, "No backup")

    async def _catch_up(self) -> None:
        """Have the kernel apply what time has brought about, such as a deferred todo's waking."""
        with suppress(Refusal):  # The read says what is wrong with the store.
            await self._link.write(lambda session: session.housekeeping.catch_up())
        self.app.reload()

    async def _tell_news(self) -> None:
        if look := last_look.recall(self._link.root, self._link.goal_id or ""):
            event, left_at = look
            counts = await self._link.read(lambda session: session.board.changes_since(event))
            lead = f"Since you last looked, at {clock_time(left_at, self.app.now())}: "
            self._set_remark(((lead, "muted"), (news(counts), "bold")), _NEWS_SECONDS)

    def _announce(self, arrivals: list[Event]) -> None:
        """Notify the owner of new gates and messages. No dialog opens by itself."""
        if not arrivals:
            return
        gates = [event for event in arrivals if event.kind == events.GATE_ASKED]
        event = (gates or arrivals)[0]
        where = "" if event.goal_id == self._link.goal_id else f" in {event.goal_id}"
        waiting = sum(self.overview.open_gates.values()) if gates and self.overview else 0
        others = max(len(arrivals), waiting) - 1
        more = f" (and {others:,} more)" if others else ""
        title = f"{'◆ Gate' if gates else '✉ Message'} #{event.todo} from {who(event.actor)}"
        key = self.app.keymap.label("answer")
        how = f"\nPress {key} to answer." if gates and key else ""
        self.app.toast(summary(titles.plain(event.text)) + how, title + where + more, "warning", 8)
        if gates:
            self.app.ring(f"{self._project}: {event.text}")

    def say(self, message: str) -> None:
        self._set_remark((("› ", "bold ready"), (message, "")), _REMARK_SECONDS if message else 0)

    def _set_remark(self, line: Line, seconds: float) -> None:
        self._remark = (line, self.app.now() + seconds)
        self._activity.redraw()

    def show_trouble(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            self._trouble.update(content(f"✗ {problem}"))
            self._trouble.display = bool(problem)
            self.redraw_hints()

    # Painting

    def _paint_header(self, width: int, height: int) -> list[Line]:
        overview = self.overview
        if overview is None:
            return []
        reason = why_stopped(overview.decision, self.app.keymap)
        return chrome.header(overview, self._project, reason, width)

    def _paint_activity(self, width: int, height: int) -> list[Line]:
        line, until = self._remark
        if self.app.now() >= until and self.overview:
            line = chrome.activity(self.overview, self.app.now(), width)
        rule: Line = (("─" * width, "rule"),)
        return [rule, line][-height:]

    def _paint_filter(self) -> Line:
        in_force = self.app.filter and self.view.FILTERS
        return ((f" / {self.app.filter[:40]} ", "bold reverse ready"),) if in_force else BLANK

    def hints(self) -> Sequence[Hint]:
        if self._filter.has_focus:
            return [Hint("open", "keep the filter", "enter"), Hint("clear", keys="esc")]
        overview, own = self.overview, self.view.hints()
        is_paused = (seen := self.seen()) is not None and seen.state == "paused"
        return [
            *applicable(
                (Hint("doctor"), self._problem),
                (Hint("answer"), overview and any(overview.open_gates.values())),
                (Hint("pause", "resume"), is_paused),
                (Hint("clear", "clear the filter"), self.app.filter and self.view.FILTERS),
            ),
            *own[:4],
            *applicable(
                (Hint("search"), self.view.FILTERS),
                (Hint("undo"), True),
                (Hint("pause"), not is_paused),
            ),
            *own[4:],
            Hint("quit"),
            Hint("palette"),
            Hint("help"),
        ]

    # Keys

    def seen(self) -> Decision | None:
        """The state, as shown on screen, of the goal that the keys act on."""
        return self.view.highlighted_goal() or (self.overview.decision if self.overview else None)

    def groups(self) -> Sequence[str]:
        return () if self._filter.has_focus else (ANYWHERE, VIEWS, GOAL, *self.view.groups())

    def performers(self) -> Iterator[object]:
        yield from (*self.view.performers(), self)
        # Imported late, so that neither the first frame nor a movement key waits for the forms.
        from loopx_tui.board.dialogs.card_forms import CardForms
        from loopx_tui.board.goal_actions import GoalActions

        yield CardForms(self.view.card_actions)
        yield GoalActions(self.app, self.view.chosen, self.seen())

    def handler(self, action: str) -> Handler | None:
        if action.startswith("show_"):
            return partial(self.show_view, action.removeprefix("show_"))
        return self.view.directed(action, super().handler(action))

    def redirects_keys(self, action: str) -> bool:
        # With the cursor on a goal, an action may put that goal's board in this one's place.
        return self.view.highlighted_goal() is not None or self.view.redirects_keys(action)

    def special_key(self, key: str) -> Handler | None:
        if self.focused is not self._filter:
            return None
        leave = self._leave_filter
        return {"enter": leave, "down": leave, "tab": leave, "escape": self.do_clear}.get(key)

    async def show_view(self, name: str) -> View:
        if name not in self._views:
            module = import_module(f"loopx_tui.board.views.{name}")
            self._views[name] = getattr(module, f"{name.title()}View")()
            self._views[name].display = False
            await self.mount(self._views[name], before=self._activity)
        self.view, self._tabs.current = self._views[name], name
        await self.app.refresh_from_store()
        for view in self._views.values():
            view.display = view is self.view
        self.redraw()
        return self.view

    async def do_next_view(self, step: int = 1) -> None:
        await self.show_view(TABS[(TABS.index(self._tabs.current) + step) % len(TABS)])

    async def do_previous_view(self) -> None:
        await self.do_next_view(-1)

    async def do_search(self) -> None:
        if not self.view.FILTERS:
            await self.show_view("board")
        if not self._search.is_attached:  # The first frame does not wait for it.
            await self.mount(self._search, after=self._tabs)
        self._search.display, self._tabs.display = True, False
        self.set_focus(self._filter)

    async def do_only_family(self) -> None:
        todo = await self.view.card_actions.one()
        if not (todo.children or todo.parent):
            self.say(f"{todo.name} has no parent.")
            return
        await self.do_search()
        self._filter.value = f"parent:{todo.number if todo.children else todo.parent}"
        await self._leave_filter()
        await self.go_to(todo.number)

    def on_descendant_focus(self) -> None:
        self.redraw_hints()

    def on_descendant_blur(self) -> None:
        if self.focused is None:
            self._search.display, self._tabs.display = False, True
            self.redraw()

    async def _leave_filter(self) -> None:
        self.set_focus(None)
        self._apply_filter()
        await self.app.refresh_from_store()

    def on_input_changed(self) -> None:
        self._apply_filter()

    def _apply_filter(self) -> None:
        if (typed := self._filter.value.strip()) == self.app.filter:
            return
        self.app.filter = typed
        mistake = self.app.search.mistake
        self._set_remark(((mistake, "gate"),), 60 if mistake else 0)
        self.kanban.start_afresh()
        self.app.reload()
        self.redraw()

    async def do_clear(self) -> None:
        self.app.clear_notifications()
        if self.kanban.marked and self.focused is None:
            self.kanban.unmark()
        elif self._filter.value or self.focused:
            self._filter.value = ""
            await self._leave_filter()

    def do_density(self) -> None:
        is_full = self.app.settings.density == "full"
        self.app.change_setting("density", "compact" if is_full else "full")
        self.app.reload()

    async def do_theme(self) -> None:
        from loopx_tui.board.dialogs.palette import theme_picker

        await self.app.push_screen(theme_picker())

    async def do_help(self) -> None:
        from loopx_tui.board.dialogs.help import help_dialog

        await self.app.push_screen(help_dialog(self.app.keymap))

    async def do_palette(self) -> None:
        from loopx_tui.board.dialogs.palette import palette

        await self.app.push_screen(palette(self.app, self))

    def do_quit(self) -> None:
        self.app.exit()
