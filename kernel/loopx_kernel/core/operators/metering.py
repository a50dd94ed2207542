"""Tokens and cost: recording figures that arrive late, and asking the owner if none arrive."""

from collections.abc import Iterator
from functools import partial

from loopx_kernel.core.model import events
from loopx_kernel.core.model.decision import Quota
from loopx_kernel.core.model.records import Gate, Goal, Turn
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority, budget
from loopx_kernel.core.store import goals, turns
from loopx_kernel.core.transaction import Operators, Step, Transaction, operator


class Metering(Operators):
    @operator
    def record(self, turn_id: int, *, tokens: int | None = None, cost: float | None = None) -> Turn:
        """Set a turn's figures so far, whether it is open or settled.

        They never fall, so retry freely.
        """
        tx, turn = self.tx, self.tx.turn(turn_id)
        if turn.agent != tx.actor.id:
            tx.require(authority.METER_PEER)
        goal = tx.goal(turn.goal_id)
        before = tx.quota(goal)
        metered = turns.update(self.db, turn, **budget.with_figures(turn, tokens, cost))
        if metered != turn:
            figures = {"turn": turn.id, "tokens": tokens, "cost": cost}
            tx.log(events.TURN_METERED, goal, f"turn {turn.id}", **figures)
            after_spending(tx, goal, before)
        return metered

    @operator
    def require(self, *, tokens: bool, cost: bool) -> Gate | None:
        """Declare which figures the coming turns will report.

        If a cap needs another, ask the owner.
        """
        goal = self.tx.goal()
        limits = goals.budget(self.db, goal.budget_id)
        missing = budget.unmetered_caps(limits, has_tokens=tokens, has_cost=cost)
        return _ask(self.tx, goal, missing) if missing else None


def after_spending(tx: Transaction, goal: Goal, before: Quota) -> Quota:
    """Return the new quota, and log that the loop has stopped if this spending stopped it."""
    quota = tx.quota(goal)
    if not budget.exhaustion(before, tx.now) and (refusal := budget.exhaustion(quota, tx.now)):
        tx.log_stop(goal, refusal.message)
    return quota


def chores(read: Reading, goal: Goal) -> Iterator[Step[object]]:
    """Ask the owner about overdue figures.

    The caller wants another turn, so its last one is over.
    """
    from loopx_kernel.core.views.decision import decide

    limits, missing = goals.budget(read.db, goal.budget_id), []
    for figure in budget.unmetered_caps(limits, has_tokens=False, has_cost=False):
        lacking = turns.ended_without(read.db, limits, figure, read.now)
        asker = None if figure in read.caller.awaited_figures else read.actor.id
        if budget.is_overdue(lacking, asker, read.now):
            missing.append(figure)
    # If no turn could run anyway, wait: a late figure may make the question needless.
    if missing and decide(read, goal=goal).should_run:
        yield partial(_ask, goal=goal, missing=missing)


def _ask(tx: Transaction, goal: Goal, missing: list[str]) -> Gate:
    goals.update_budget(tx.db, goal.budget_id, metered_after=None)
    question = (
        f"Turns in {goal.id} do not report their {' or '.join(missing)}, so your cap cannot be "
        "enforced. How many more turns may run?"
    )
    return tx.as_kernel(goal.id).open_gate("unmetered", question, options=budget.TURN_BOUNDS)
