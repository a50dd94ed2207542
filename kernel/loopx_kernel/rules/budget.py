"""Whether the budget lets another turn in. A limit of zero allows nothing."""

from loopx_kernel.model.decision import Quota
from loopx_kernel.model.refusals import OverBudget
from loopx_kernel.model.text import money
from loopx_kernel.model.times import iso, span


def _cap_reached(quota: Quota, now: float) -> str | None:
    budget = quota.budget
    if budget.allowed_slots == 0:
        return "The budget allows 0 slots."
    if budget.deadline is not None and now >= budget.deadline:
        return f"The deadline passed at {iso(budget.deadline)}."
    if budget.max_turns is not None and budget.turns >= budget.max_turns:
        return f"The turn cap is reached ({budget.turns:,} of {budget.max_turns:,})."
    if budget.max_tokens is not None and budget.tokens >= budget.max_tokens:
        return f"The token cap is reached ({budget.tokens:,} of {budget.max_tokens:,})."
    # Rounded, or ten turns at $0.10 would fall just short of a $1 cap.
    if budget.max_cost is not None and round(budget.cost, 8) >= budget.max_cost:
        return f"The cost cap is reached ({money(budget.cost)} of {money(budget.max_cost)})."
    return None


def exhaustion(quota: Quota, now: float) -> OverBudget | None:
    """The refusal that a new turn would meet. Its code is `capped` or `throttled`."""
    if cap := _cap_reached(quota, now):
        return OverBudget("capped", cap, "Only the owner raises it.")
    allowed = quota.budget.allowed_slots
    if quota.spent_slots < allowed:
        return None
    return OverBudget(
        "throttled",
        f"{quota.spent_slots:,} of {allowed:,} slots are spent; "
        f"budget returns in {span((quota.returns_at or now) - now)}.",
    )
