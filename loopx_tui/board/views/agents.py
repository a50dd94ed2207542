"""Who holds what, for how long, and what they have spent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from loopx_kernel import Agent, Evidence, Session, Todo
from loopx_kernel.capabilities.board.views import Holding
from loopx_tui.board.actions import CARD, MOVING
from loopx_tui.board.cards import ago, lease
from loopx_tui.board.chrome import agent_mark
from loopx_tui.board.evidence_lines import evidence_entry
from loopx_tui.board.lines import BLANK, Line, wrap
from loopx_tui.board.live import Hint
from loopx_tui.board.views.table import NAMES, Cell, TableView, cost_of, figure, tokens_of

_EVIDENCE_SHOWN = 12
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


class AgentsView(TableView[Row]):
    GROUPS = (MOVING, CARD)

    def __init__(self) -> None:
        cells: list[Cell[Row]] = [
            Cell("AGENT", NAMES, self._name_of),
            Cell("HOLDS", 0, _holds),
            Cell("LEASE", 17, partial(self._lease, 17), shown_from=90),
            Cell("LEASE", 8, partial(self._lease, 8), shown_below=90),
            Cell("SEEN", 8, self._seen, right=True, shown_from=68),
            Cell("TURNS", 5, lambda row: figure(row.agent.turns), right=True, shown_from=56),
            Cell("SLOTS", 5, lambda row: figure(row.agent.slots), right=True, shown_from=124),
            Cell("TOKENS", 11, lambda row: tokens_of(row.agent), right=True, shown_from=110),
            Cell("COST", 8, lambda row: cost_of(row.agent), right=True, shown_from=72),
            Cell(
                "CAN", 20, lambda row: ((", ".join(row.agent.capabilities), "muted"),), False, 140
            ),
        ]
        super().__init__(cells, lambda row: (row.agent.id, row.todo and row.todo.number), _EMPTY)
        self._evidence: dict[int, list[Evidence]] = {}

    def describe(self, row: Row, width: int) -> list[Line]:
        """What the selected agent's card says and shows."""
        if row.todo is None:
            return []
        evidence = self._evidence.get(row.todo.number, [])
        entries = [evidence_entry(piece, self.app.now(), width, most=3) for piece in evidence]
        nothing = wrap("Nothing has been reported on it yet.", width, "muted")
        head = ((f"#{row.todo.number} ", "running"), (row.todo.title, "bold"))
        return [head, *([line for entry in entries for line in entry] or nothing)]

    def _name_of(self, row: Row) -> Line:
        held = [row.todo] if row.todo else []
        return (agent_mark(held, self.app.now()), (row.agent.id, "bold" if held else ""))

    def _lease(self, width: int, row: Row) -> Line:
        return lease(row.todo, self.app.now())[0] if row.todo else BLANK

    def _seen(self, row: Row) -> Line:
        seen = row.agent.last_seen
        return ((ago(seen, self.app.now()) if seen else "never", "muted"),)

    def reader(self) -> Callable[[Session], object]:
        chosen = self.chosen()
        return lambda session: (
            session.board.holdings(),
            {number: session.views.detail(number, _EVIDENCE_SHOWN).evidence for number in chosen},
        )

    def show(self, data: tuple[list[Holding], dict[int, list[Evidence]]]) -> None:
        holdings, self._evidence = data
        holdings.sort(key=lambda holding: holding.agent.id)
        working = [Row(agent, todo) for agent, held in holdings for todo in held]
        self.rows.show(working + [Row(agent, None) for agent, held in holdings if not held])
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        self.preview.display = bool(self.chosen())
        self.redraw_hints()
        if list(self._evidence) == self.chosen():
            self.preview.rewrite()
        else:
            self.app.reload()

    def chosen(self) -> list[int]:
        row = self.rows.selected
        return [row.todo.number] if row and row.todo else []

    async def do_answer(self) -> None:
        from loopx_tui.board.dialogs.gate import open_gate

        row = self.rows.selected
        await open_gate(self.app, self.chosen(), row.agent.id if row else None)

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "open its card"), Hint("take_back")] if self.chosen() else []
