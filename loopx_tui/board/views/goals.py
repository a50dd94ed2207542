"""Every goal of every connected project, those that need the owner first."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from loopx_kernel import Clock, Decision, Refusal, Session, Stage
from loopx_kernel.capabilities.board.records import Progress
from loopx_tui import projects
from loopx_tui.board.actions import BY_NAME, GOAL
from loopx_tui.board.chrome import progress, turns_used
from loopx_tui.board.goal_actions import GoalActions
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Handler, Hint
from loopx_tui.board.remedies import why_stopped
from loopx_tui.board.views.table import NAMES, Cell, TableView, figure, symbol
from loopx_tui.opening import open_project
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.lines import BLANK, Line, from_home, wrap
from loopx_tui.services.drawing.states import loop_state

# Other projects are not watched, so they are read again at this interval while in sight.
_POLL_TICKS = 3
_PATIENCE_SECONDS = 2
_STATUS_ORDER = ("active", "paused", "finished", "archived")


class Row(NamedTuple):
    root: str
    decision: Decision | None
    problem: str = ""
    """Why the project could not be read."""
    progress: Progress = Progress()

    @property
    def goal_id(self) -> str:
        return self.decision.goal.id if self.decision else ""

    def count_in(self, stage: Stage) -> int:
        return self.decision.counts[stage] if self.decision else 0

    @property
    def needs(self) -> int:
        is_open = self.decision and self.decision.state != "closed"
        return self.count_in("needs_you") if is_open else 0

    @property
    def order(self) -> tuple[object, ...]:
        status = _STATUS_ORDER.index(self.decision.goal.status) if self.decision else -1
        return (not self.needs, status, self.root, self.goal_id)


def _rows(session: Session) -> list[Row]:
    project, work = session.project, session.board.progress()
    return [
        Row(project.root, for_owner(project.as_owner(d.goal.id), d), "", work[d.goal.id])
        for d in session.board.decisions()
    ]


def _elsewhere(own_root: str, clock: Clock) -> list[Row]:
    rows: list[Row] = []
    for root in projects.connected():
        try:
            if root != own_root:
                with open_project(root, clock) as project:
                    project.db.timeout = _PATIENCE_SECONDS
                    rows += _rows(project.as_owner())
        except Refusal as refusal:
            rows.append(Row(root, None, refusal.message))
    return rows


def _objective(row: Row) -> Line:
    return titles.title(row.decision.goal.objective) if row.decision else ((row.problem, "bad"),)


def _state(row: Row) -> Line:
    words, tone = loop_state(row.decision) if row.decision else ("✗ UNREADABLE", "bad")
    return ((words.lower(), tone),)


class GoalsView(TableView[Row]):
    def __init__(self) -> None:
        cells: list[Cell[Row]] = [
            Cell("YOU", 5, lambda row: ((f"◆ {row.needs:,}" if row.needs else "", "bold gate"),)),
            Cell("PROJECT", NAMES, self._project),
            Cell("GOAL", NAMES, lambda row: ((row.goal_id, "muted"),), shown_from=130),
            Cell("OBJECTIVE", 0, _objective),
            Cell("STATE", 12, _state, shown_from=60),
            Cell("", 1, lambda row: symbol(_state(row)[0]), shown_below=60),
            Cell("READY", 5, lambda row: figure(row.count_in("ready")), True, 140),
            Cell("RUNNING", 7, lambda row: figure(row.count_in("running")), True, 104),
            Cell("DONE", 18, lambda row: progress(row.progress, 8), shown_from=92),
            Cell("TURNS", 9, self._turns, True, 110),
        ]
        super().__init__(cells, lambda row: (row.root, row.goal_id))
        self._own: list[Row] = []
        self._others: list[Row] = []
        self._ticks = 0
        self._is_polling = False
        self._holds_cursor = False
        """Set once the list is loaded, so that reordering never puts another goal under the cursor.
        """

    def describe(self, row: Row, width: int) -> list[Line]:
        if (decision := row.decision) is None:
            return wrap(row.problem, width, "bad")
        gate = decision.gate if row.needs else None
        return [
            *wrap(decision.goal.objective, width, "bold", most=3),
            ((f"{row.goal_id} in {from_home(row.root)}", "muted"),),
            BLANK,
            *(wrap(f"◆ #{gate.number} {gate.question}", width, "gate", most=2) if gate else []),
            *wrap(
                "" if decision.should_run else why_stopped(decision, self.app.keymap), width, most=2
            ),
        ]

    def on_row_list_moved(self) -> None:
        self.preview.rewrite()
        self.redraw_hints()

    def _project(self, row: Row) -> Line:
        name = os.path.basename(row.root)
        return ((f"{name} ‹", "bold ready") if self._is_open(row) else (name, ""),)

    def _turns(self, row: Row) -> Line:
        return turns_used(*row.decision.quota.nearest_limit) if row.decision else BLANK

    def on_show(self) -> None:
        self.app.start(self._poll)

    def tick(self) -> None:
        self._ticks += 1
        if self._ticks % _POLL_TICKS == 0:
            self.app.start(self._poll)

    async def _poll(self) -> None:
        if self._is_polling:
            return
        self._is_polling = True
        root, clock = self.app.link.root, self.app.now
        self._others = await in_background(lambda: _elsewhere(root, clock))
        self._is_polling = False
        self._list()
        self._holds_cursor = True

    def read(self, session: Session) -> list[Row]:
        return _rows(session)

    def show(self, rows: list[Row]) -> None:
        self._own = rows
        self._list()
        if not self._holds_cursor:
            self.app.start(self._poll)

    def _list(self) -> None:
        rows = sorted(self._own + self._others, key=lambda row: row.order)
        self.rows.show(rows, follow_top=not self._holds_cursor)
        self.on_row_list_moved()

    def carry_on(self, rows: Sequence[Row], cursor: int) -> None:
        """Take over the list and the cursor from the board of another goal."""
        self._others = [row for row in rows if row.root != self.app.link.root]
        self._holds_cursor = True
        self.rows.items, self.rows.cursor = rows, cursor
        self._list()

    def highlighted_goal(self) -> Decision | None:
        row = self.rows.selected
        return row.decision if row else None

    def directed(self, action: str, handler: Handler | None) -> Handler | None:
        is_about_goal = BY_NAME[action].group == GOAL or action in (
            "answer",
            "new_card",
            "start_run",
        )
        if is_about_goal and (row := self.rows.selected):
            return partial(self._act_on, row, action)
        return handler

    async def _act_on(self, row: Row, action: str) -> None:
        """Open the row's goal, then act, so that the header shows the outcome and undo
        reaches it.
        """
        from loopx_tui.board.dialogs.reports import examine

        app, rows, cursor = self.app, self.rows.items, self.rows.cursor
        self._holds_cursor = True
        if action == "doctor":  # It alone works on a project that cannot be read.
            return await examine(app, row.root)
        if row.decision is None:
            return app.complain(row.problem)
        if not self._is_open(row):
            with app.batch_update():
                await app.open_goal(row.root, row.goal_id)
                if app.board and isinstance(view := await app.board.show_view("goals"), GoalsView):
                    view.carry_on(rows, cursor)
        overview = app.board.overview if app.board else None
        if action == "answer" and not (overview and overview.open_gates.get(row.goal_id)):
            return app.say(f"No gate is open in {row.goal_id}.")
        await getattr(GoalActions(app, list, row.decision), f"do_{action}")()
        return None

    def _is_open(self, row: Row) -> bool:
        return (row.root, row.goal_id) == (self.app.link.root, self.app.link.goal_id)

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "switch to it"), Hint("new_goal")]

    async def do_open(self) -> None:
        if (row := self.rows.selected) and row.decision:
            await self.app.open_goal(row.root, row.goal_id)
        elif row:
            self.app.complain(row.problem)
