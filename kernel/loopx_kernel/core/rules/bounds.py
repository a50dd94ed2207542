"""The owner's limits on a goal, which an agent must not escape by starting another goal."""

from collections.abc import Sequence

from loopx_kernel.core.model.records import OWNER, Budget, Goal

INHERITED = (
    *("write_scope", "check_command", "check_seconds", "notify_command"),
    *("stuck_limit", "lease_seconds", "branch", "setup_command", "review"),
)
LIMITS = ("slots", "window_seconds", "compute", "max_tokens", "max_cost", "max_turns", "deadline")
_DEFAULT_LIMITS = (100, 86_400, 1, None, None, None, None)


def is_bounded(goal: Goal, budget: Budget) -> bool:
    is_owners = goal.created_by == OWNER.id or goal.version > 1
    has_limits = tuple(getattr(budget, name) for name in LIMITS) != _DEFAULT_LIMITS
    return bool(
        has_limits
        or goal.check_command
        or goal.branch
        or goal.review
        or (goal.write_scope and is_owners)
    )


def model_among(bounded: Sequence[Goal]) -> Goal | None:
    """The goal whose limits a new goal inherits: the oldest, if all are open and their limits
    agree."""
    agree = all(
        goal.is_open
        and (goal.budget_id, goal.check_command) == (bounded[0].budget_id, bounded[0].check_command)
        and (goal.write_scope == bounded[0].write_scope or goal.version == 1)
        for goal in bounded
    )
    return bounded[0] if bounded and agree else None
