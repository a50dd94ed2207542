"""Who holds what, for how long, and what they have spent."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.app import ComposeResult

from loopx_kernel import Agent, Session, Todo
from loopx_kernel.views.board import BoardViews, Holding
from loopx_tui.board.actions import CARD, MOVING
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.cards import ago, lease
from loopx_tui.board.hints import Hint
from loopx_tui.board.text import BLANK, Line
from loopx_tui.board.views.base import View
from loopx_tui.board.views.table import Cell, figure, table
from loopx_tui.board.wording import money

_LEASE_WIDTH = 17
_EMPTY = (
    "No agent has worked on this goal yet.\n\n"
    "An agent shows here from its first claim. To govern the one that you use, run: "
    "loopx install claude-code (or codex, opencode, cursor)"
)


class Row(NamedTuple):
    agent: Agent
    todo: Todo | None


def _holds(row: Row) -> Line:
    if row.todo is None:
        return (("nothing", "muted"),)
    return ((f"#{row.todo.number} ", "running"), (row.todo.title, ""))


class AgentsView(View):
    GROUPS = (MOVING, CARD)

    def __init__(self) -> None:
        super().__init__()
        cells: list[Cell[Row]] = [
            Cell("AGENT", 16, self._name_of),
            Cell("HOLDS", 0, _holds),
            Cell("LEASE", _LEASE_WIDTH, self._lease, shown_from=56),
            Cell("SEEN", 8, self._seen, right=True, shown_from=68),
            Cell("TURNS", 5, lambda row: figure(row.agent.turns), right=True),
            Cell("SLOTS", 5, lambda row: figure(row.agent.slots), right=True, shown_from=100),
            Cell("TOKENS", 10, lambda row: figure(row.agent.tokens), right=True, shown_from=110),
            Cell("COST", 7, lambda row: figure(row.agent.cost, money(row.agent.cost)), True, 72),
            Cell(
                "CAN", 20, lambda row: ((", ".join(row.agent.capabilities), "muted"),), False, 140
            ),
        ]
        self.rows = table(cells, lambda row: (row.agent.id, row.todo and row.todo.number), _EMPTY)

    def compose(self) -> ComposeResult:
        yield self.rows

    def _name_of(self, row: Row) -> Line:
        if row.todo is None:
            return (("○ ", "muted"), (row.agent.id, ""))
        mark = ("● ", "running") if row.todo.live_holder(self.app.now()) else ("! ", "bold bad")
        return (mark, (row.agent.id, "bold"))

    def _lease(self, row: Row) -> Line:
        return lease(row.todo, self.app.now(), _LEASE_WIDTH) if row.todo else BLANK

    def _seen(self, row: Row) -> Line:
        seen = row.agent.last_seen
        return ((ago(seen, self.app.now()) if seen else "never", "muted"),)

    def read(self, session: Session) -> list[Holding]:
        return BoardViews(session).holdings()

    def show(self, holdings: list[Holding]) -> None:
        holdings.sort(key=lambda holding: holding.agent.id)
        working = [Row(agent, todo) for agent, held in holdings for todo in held]
        self.rows.show(working + [Row(agent, None) for agent, held in holdings if not held])

    def tick(self) -> None:
        self.rows.redraw()

    def chosen(self) -> list[int]:
        row = self.rows.selected
        return [row.todo.number] if row and row.todo else []

    def performers(self) -> Sequence[object]:
        return (self.rows, CardActions(self.app, self.chosen))

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "open its card"), Hint("take_back")]
