"""Spend over the window, the caps, and the turns that were taken."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.app import ComposeResult

from loopx_kernel import Decision, NotFound, Session, Turn
from loopx_kernel.capabilities.board.views import Plot, Spending
from loopx_kernel.core.model.text import money, token_count
from loopx_kernel.core.model.times import span
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.chrome import turns_used
from loopx_tui.board.dialogs.base import Confirm
from loopx_tui.board.live import Hint
from loopx_tui.board.remedies import why_stopped
from loopx_tui.board.views.table import NAMES, Cell, TableView, cost_of, symbol, tokens_of
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.cards import brief_span
from loopx_tui.services.drawing.figures import meter, stacked_bars
from loopx_tui.services.drawing.lines import BLANK, Line, fit, joined, spread, wrap
from loopx_tui.services.drawing.states import turn_state
from loopx_tui.services.event_phrases import clock_time
from loopx_tui.services.spending import window_text

_TURNS_LISTED = 200
_AXIS_WIDTH = 7
_LABEL_WIDTH = 11
_WIDEST_BAR = 12
_TALLEST_TURN = 3


def _figures(decision: Decision, reason: str, now: float, width: int) -> list[Line]:
    quota, budget = decision.quota, decision.quota.budget
    meter_width = min(30, width // 4)
    window = f" in any {window_text(budget.window_seconds)}"
    if budget.compute != 1:
        window += f" ({budget.compute:.0%} of {budget.slots:,})"
    in_window = turns_used(quota.spent_slots, budget.allowed_slots, meter_width)
    facts = {"Turns": (*in_window, (window, "muted"))}
    uncapped: list[Line] = []
    cost, tokens = money(budget.cost, quota.has_cost), token_count(budget.tokens, quota.has_tokens)
    for label, used, said, cap, say in (
        ("Cost", budget.cost, cost, budget.max_cost, money),
        ("Tokens", budget.tokens, tokens, budget.max_tokens, "{:,}".format),
        ("All turns", budget.turns, f"{budget.turns:,}", budget.max_turns, "{:,}".format),
    ):
        if cap is None:
            uncapped.append(((f"{label.lower()} ", "muted"), (said, "")))
        else:
            bar = meter(used, cap, meter_width, "bad" if used >= cap else "ready")
            facts[label] = (*bar, (f" {said}/{say(cap)}", ""))
    facts["Uncapped"] = joined(uncapped)
    if budget.deadline is not None:
        left = f"in {span(budget.deadline - now)}" if budget.deadline > now else "passed"
        facts["Deadline"] = ((f"{clock_time(budget.deadline, now)}, {left}", ""),)
    if quota.returns_at:
        what = "enough to run" if decision.state == "throttled" else "one turn"
        when = f"in {span(quota.returns_at - now)}, at {clock_time(quota.returns_at, now)}"
        facts["Returns"] = ((f"{what} {when}", ""),)
    lines = [(*fit([(name, "muted")], _LABEL_WIDTH), *line) for name, line in facts.items() if line]
    if decision.should_run:
        return [(("● The loop may run.", "bold good"),), *lines]
    is_fine = decision.state in ("held", "idle", "waiting")
    why = f"■ No new turn starts. {reason}"
    return [*wrap(why, width, "bold" if is_fine else "bold bad", most=2), *lines]


def _plot(plot: Plot, now: float, width: int, height: int) -> list[Line]:
    bars = plot.bars
    across = min(width - _AXIS_WIDTH, len(bars) * _WIDEST_BAR)
    gap = [BLANK] if height > 8 else []
    peak = max(map(sum, bars))
    rows = stacked_bars(bars, across, max(1, min(height - 3 - len(gap), peak * _TALLEST_TURN)))
    ended, going = map(sum, zip(*bars, strict=True))
    legend = (("█ ", "ready"), (f"{ended:,} ended  ", ""), ("▒ ", "gate"), (f"{going:,} open", ""))
    first, last = (clock_time(plot.start + n * plot.bar_seconds, now) for n in (0, len(bars)))
    return [
        spread([(f"TURNS PER {span(plot.bar_seconds)}", "bold muted")], legend, width),
        *gap,
        *(
            (*fit([("│" if y else f"{peak:,} ┤", "muted")], _AXIS_WIDTH, right=True), *row)
            for y, row in enumerate(rows)
        ),
        (*fit([("0 └", "muted")], _AXIS_WIDTH, right=True), ("─" * across, "muted")),
        (
            (" " * _AXIS_WIDTH, ""),
            *spread([(first, "muted")], [(last, "muted")], max(across, len(first + last) + 1)),
        ),
    ]


def _spending(bars: int, session: Session) -> Spending:
    spending = session.board.spending(bars, _TURNS_LISTED)
    return spending._replace(decision=for_owner(session, spending.decision))


class BudgetView(TableView[Turn]):
    def __init__(self) -> None:
        cells: list[Cell[Turn]] = [
            Cell("TURN", 6, lambda turn: ((str(turn.id), "muted"),), right=True, shown_from=130),
            Cell("AGENT", NAMES, lambda turn: ((turn.agent, ""),)),
            Cell("CARD", 0, self._card),
            Cell("STATE", 13, turn_state, shown_from=60),
            Cell("", 1, lambda turn: symbol(turn_state(turn)[0]), shown_below=60),
            Cell("BEGAN", 12, self._began, right=True, shown_from=90),
            Cell("TOKENS", 10, tokens_of, right=True, shown_from=100),
            Cell("COST", 7, cost_of, right=True, shown_from=62),
            Cell("BACK IN", 7, self._back_in, right=True),
        ]
        super().__init__(cells, lambda turn: turn.id, "No turn has been taken in this window.")
        self._picture = Canvas(lambda width, _: self._paint(width, self._room()[1]), id="spend")
        self._spending: Spending | None = None

    def compose(self) -> ComposeResult:
        yield from (self._picture, self.rows)

    def _card(self, turn: Turn) -> Line:
        title = self._spending.titles.get(turn.todo) if self._spending else None
        return ((f"#{turn.todo} ", "ready"), *titles.title(title)) if title else BLANK

    def _began(self, turn: Turn) -> Line:
        return ((clock_time(turn.started_at, self.app.now()), "muted"),)

    def _back_in(self, turn: Turn) -> Line:
        if self._spending is None or turn.voided_at is not None:
            return BLANK
        returns_at = turn.started_at + self._spending.decision.quota.budget.window_seconds
        return ((brief_span(returns_at - self.app.now()), "muted"),)

    def _paint(self, width: int, height: int) -> list[Line]:
        if self._spending is None:
            return []
        decision = self._spending.decision
        figures = _figures(decision, why_stopped(decision, self.app.keymap), self.app.now(), width)
        plot, room = self._spending.plot, height - len(figures) - 2
        if room < 5 or not plot.bars:
            return figures
        return [*figures, BLANK, *_plot(plot, self.app.now(), width, room)]

    def _fit_picture(self) -> None:
        """The list of turns gets the rows that the plot does not need."""
        self._picture.styles.height = 1 + len(self._paint(*self._room()))

    def _room(self) -> tuple[int, int]:
        return max(self.size.width - 4, 20), min(self.size.height * 13 // 20, 24)

    on_resize = _fit_picture

    def reader(self) -> Callable[[Session], Spending]:
        return partial(_spending, max(12, min(60, (self.app.size.width - 16) // 3)))

    def show(self, spending: Spending) -> None:
        self._spending = spending
        self.rows.show(spending.turns, follow_top=True)
        self._fit_picture()
        self._picture.redraw()

    def tick(self) -> None:
        self._picture.redraw()
        super().tick()

    def chosen(self) -> list[int]:
        turn = self.rows.selected
        return [turn.todo] if turn and turn.todo and turn.goal_id == self.app.link.goal_id else []

    def hints(self) -> Sequence[Hint]:
        return [Hint("edit_budget"), Hint("void_slot"), Hint("open", "open its card")]

    async def do_void_slot(self) -> None:
        if (turn := self.rows.selected) is None:
            raise NotFound("no_turn", "There is no turn in this window to give back.")

        async def void() -> None:
            await self.app.write(lambda s: s.turns.void(turn.id), f"Gave back turn {turn.id}")

        question = f"{turn.agent}'s turn goes back to the budget. Its tokens and cost stay counted."
        await self.app.push_screen(
            Confirm(f"Give back turn {turn.id}?", question, "give it back", void)
        )
