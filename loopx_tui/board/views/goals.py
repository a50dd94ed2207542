"""Every goal of every connected project, those that need the owner first."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from textual.app import ComposeResult

from loopx_kernel import Refusal, Session, Stage
from loopx_kernel.project import Clock
from loopx_kernel.views.board import Standing
from loopx_tui import projects
from loopx_tui.board.canvas import Document
from loopx_tui.board.cards import LOOKS
from loopx_tui.board.chrome import slots
from loopx_tui.board.figures import meter
from loopx_tui.board.hints import Hint
from loopx_tui.board.link import in_background
from loopx_tui.board.text import BLANK, Line, wrap
from loopx_tui.board.views.base import View
from loopx_tui.board.views.table import NAMES, Cell, figure, symbol, table
from loopx_tui.board.wording import loop_state
from loopx_tui.opening import open_project

# Other projects are not watched, so they are read again at this interval while in sight.
_POLL_TICKS = 3
_PATIENCE_SECONDS = 2
_STATUS_ORDER = ("active", "paused", "finished", "archived")


class Row(NamedTuple):
    root: str
    standing: Standing | None
    problem: str = ""
    """Why the project could not be read."""

    @property
    def goal_id(self) -> str:
        return self.standing.decision.goal.id if self.standing else ""

    def count_in(self, stage: Stage) -> int:
        return self.standing.counts[stage] if self.standing else 0

    @property
    def needs(self) -> int:
        is_open = self.standing and self.standing.decision.state != "closed"
        return self.count_in("needs_you") if is_open else 0

    @property
    def order(self) -> tuple[object, ...]:
        status = _STATUS_ORDER.index(self.standing.decision.goal.status) if self.standing else -1
        return (not self.needs, status, self.root, self.goal_id)


def _elsewhere(own_root: str, clock: Clock) -> list[Row]:
    rows: list[Row] = []
    for root in projects.connected():
        try:
            if root != own_root:
                with open_project(root, clock) as project:
                    project.db.timeout = _PATIENCE_SECONDS
                    rows += [Row(root, s) for s in project.as_owner().board.standings()]
        except Refusal as refusal:
            rows.append(Row(root, None, refusal.message))
    return rows


def _from_home(path: str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{path[len(home) :]}" if path.startswith(home + os.sep) else path


def _objective(row: Row) -> Line:
    return (
        ((row.standing.decision.goal.objective, ""),) if row.standing else ((row.problem, "bad"),)
    )


def _state(row: Row) -> Line:
    words, tone = loop_state(*row.standing) if row.standing else ("✗ UNREADABLE", "bad")
    return ((words.lower(), tone),)


def _progress(row: Row) -> Line:
    done, total = row.count_in("done"), sum(map(row.count_in, LOOKS))
    return (*meter(done, total, 8, "good"), (f" {done:,}/{total:,}", "muted")) if total else BLANK


class GoalsView(View):
    def __init__(self) -> None:
        super().__init__()
        cells: list[Cell[Row]] = [
            Cell("YOU", 5, lambda row: ((f"◆ {row.needs:,}" * bool(row.needs), "bold gate"),)),
            Cell("PROJECT", NAMES, self._project),
            Cell("GOAL", NAMES, lambda row: ((row.goal_id, "muted"),), shown_from=130),
            Cell("OBJECTIVE", 0, _objective),
            Cell("STATE", 12, _state, shown_from=60),
            Cell("", 1, lambda row: symbol(_state(row)[0]), shown_below=60),
            Cell("READY", 5, lambda row: figure(row.count_in("ready")), True, 140),
            Cell("RUNNING", 7, lambda row: figure(row.count_in("running")), True, 104),
            Cell("DONE", 18, _progress, shown_from=92),
            Cell("SLOTS", 9, self._slots, True, 110),
        ]
        self.rows = table(cells, lambda row: (row.root, row.goal_id), "")
        self._preview = Document(self._write_preview).add_class("preview")
        self._own: list[Row] = []
        self._others: list[Row] = []
        self._ticks = 0
        self._is_polling = False

    def compose(self) -> ComposeResult:
        yield from (self.rows.add_class("previewed"), self._preview)

    def _write_preview(self, width: int) -> list[Line]:
        if (row := self.rows.selected) is None or row.standing is None:
            return wrap(row.problem if row else "", width, "bad")
        decision = row.standing.decision
        gate = decision.gate if row.needs else None
        return [
            *wrap(decision.goal.objective, width, "bold", most=3),
            ((f"{row.goal_id} in {_from_home(row.root)}", "muted"),),
            BLANK,
            *(wrap(f"◆ #{gate.number} {gate.question}", width, "gate", most=2) if gate else []),
            *wrap("" if decision.should_run else self.app.reword(decision.reason), width, most=2),
        ]

    def on_row_list_moved(self) -> None:
        self._preview.rewrite()

    def _project(self, row: Row) -> Line:
        is_open = (row.root, row.goal_id) == (self.app.link.root, self.app.link.goal_id)
        return ((os.path.basename(row.root) + " ‹" * is_open, "bold ready" if is_open else ""),)

    def _slots(self, row: Row) -> Line:
        return slots(row.standing.decision.quota, 0) if row.standing else BLANK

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

    def read(self, session: Session) -> list[Row]:
        return [Row(session.project.root, s) for s in session.board.standings()]

    def show(self, rows: list[Row]) -> None:
        self._own = rows
        self._list()

    def _list(self) -> None:
        self.rows.show(sorted(self._own + self._others, key=lambda row: row.order), follow_top=True)
        self._preview.rewrite()

    def performers(self) -> Sequence[object]:
        return (self, self.rows)

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "switch to it"), Hint("new_goal")]

    async def do_open(self) -> None:
        if (row := self.rows.selected) and row.standing:
            await self.app.open_goal(row.root, row.goal_id)
        elif row:
            self.app.complain(row.problem)
