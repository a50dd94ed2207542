"""Tokens and cost: figures that come late, and the one question when they do not come at all."""

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Budget, Gate, Goal, Turn
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority, budget
from loopx_kernel.core.store import goals, turns
from loopx_kernel.core.views.decision import Decider


class Metering(Operators):
    @operator
    def record(self, turn_id: int, *, tokens: int | None = None, cost: float | None = None) -> Turn:
        """Set a turn's figures so far, open or settled. They only ever rise, so a retry is safe."""
        turn = turns.find(self.db, inputs.count(turn_id, "turn id"))
        if turn is None:
            raise NotFound("no_turn", f"There is no turn {turn_id}.", "See `loopx history`.")
        if turn.agent != self.actor.id:
            authority.require_owner(self.actor, "meter another agent's turn")
        goal = self._goal(turn.goal_id)
        had_room = not budget.exhaustion(Decider(self.session).quota(goal), self.now)
        metered = turns.update(self.db, turn, **budget.with_figures(turn, tokens, cost))
        if metered != turn:
            text = f"turn {turn.id}"
            self._log(
                "turn_metered", goal, text, quiet=True, turn=turn.id, tokens=tokens, cost=cost
            )
            if had_room:
                self.session.turns._notice_exhaustion(goal)
        return metered

    @operator
    def require(self, *, tokens: bool, cost: bool) -> Gate | None:
        """Say which figures the coming turns will have. If a cap needs another, ask the owner."""
        goal = self._goal()
        limits = goals.budget(self.db, goal.budget_id)
        missing = budget.unmetered_caps(limits, has_tokens=tokens, has_cost=cost)
        return self._ask(goal, limits, missing) if missing else None

    def _ask(self, goal: Goal, limits: Budget, missing: list[str]) -> Gate:
        self.db.update("budgets", {"id": limits.id}, {"metered_after": None})
        question = (
            f"Turns in {goal.id} do not report their {' or '.join(missing)}, so they cannot be "
            "held to your cap. How many more turns may run?"
        )
        return self.session.as_kernel(goal.id).gates.ask(
            question, options=budget.TURN_BOUNDS, whole_goal=True, kind="unmetered"
        )
