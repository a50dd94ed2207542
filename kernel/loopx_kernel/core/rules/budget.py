"""Whether the budget lets another turn in. A limit of zero allows nothing."""

from collections.abc import Sequence

from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.decision import Quota
from loopx_kernel.core.model.records import Budget, Gate, Turn
from loopx_kernel.core.model.refusals import InvalidInput, OverBudget
from loopx_kernel.core.model.text import money
from loopx_kernel.core.model.times import iso, span

TURN_BOUNDS = ("10 more turns", "25 more turns", "100 more turns")
"""The choices offered to the owner when a cap cannot be metered."""
# A host gives its figures when its reply ends, a moment after the turn is settled.
_GRACE_SECONDS = 300
_MOST_AWAITED = 4


def _cap_reached(quota: Quota, now: float) -> str | None:
    budget = quota.budget
    if budget.allowed_slots == 0:
        return "The budget allows 0 turns."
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
        return OverBudget("capped", cap, "Only the owner can raise the limit.")
    allowed = quota.budget.allowed_slots
    if quota.spent_slots < allowed:
        return None
    return OverBudget(
        "throttled",
        f"{quota.spent_slots:,} of {allowed:,} turns are spent; "
        f"budget returns in {span((quota.returns_at or now) - now)}.",
    )


def with_figures(turn: Turn, tokens: int | None, cost: float | None) -> dict[str, object]:
    """The turn's fields that these figures change. None means unknown, and a figure never falls."""
    fields: dict[str, object] = {}
    if tokens is not None:
        tokens = inputs.count(tokens, "number of tokens")
        fields |= {"tokens": max(turn.tokens, tokens), "has_tokens": True}
    if cost is not None:
        fields |= {"cost": max(turn.cost, inputs.amount(cost, "cost")), "has_cost": True}
    return fields


def unmetered_caps(budget: Budget, *, has_tokens: bool, has_cost: bool) -> list[str]:
    """The figures that a cap needs but will not get. Empty once the owner has been asked."""
    lacks = {
        "tokens": budget.max_tokens is not None and not has_tokens,
        "cost": budget.max_cost is not None and not has_cost,
    }
    return [] if budget.metered_after is None else [figure for figure in lacks if lacks[figure]]


def is_overdue(unmetered: Sequence[Turn], asker: str | None, now: float) -> bool:
    """Whether to stop waiting for ended turns' figures.

    The asker's own turns get no grace period.
    """
    return len(unmetered) > _MOST_AWAITED or any(
        turn.agent == asker or now - (turn.settled_at or turn.started_at) > _GRACE_SECONDS
        for turn in unmetered
    )


def turn_bound(budget: Budget, gate: Gate) -> int:
    """The turn cap that an approval sets. If the answer gives no number, an existing cap stays."""
    number = (gate.choice or gate.note).lower().rstrip(".s").removesuffix("turn").strip()
    number = number.removesuffix("more").strip()
    if number.isdecimal() and len(number) < 10:
        return budget.turns + int(number)
    if budget.max_turns is not None:
        return budget.max_turns
    message = f"{gate.name} asks for a number of turns."
    advice = 'Choose one of its options, or answer in the form "3 more turns".'
    raise InvalidInput("choice_required", message, advice, gate.id)
