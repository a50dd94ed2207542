"""The answer to "may another turn run?"."""

from typing import Literal, NamedTuple

from loopx_kernel.model.records import Budget, Gate, Goal, Stage, Todo

LoopState = Literal[
    "ready",  # A todo can be claimed.
    "gated",  # The owner's answer is needed first.
    "throttled",  # The window's slots are spent; they come back with time.
    "capped",  # A limit that time does not lift.
    "held",  # What is left is with, or for, other agents.
    "waiting",  # What is left is blocked, deferred, a monitor or the owner's.
    "idle",  # Nothing is open.
    "paused",
    "closed",
]


class Quota(NamedTuple):
    budget: Budget
    spent_slots: int
    """Settled and unsettled slots inside the rolling window."""
    unsettled_slots: int
    returns_at: float | None
    """When a slot next comes back; if throttled, when enough have come back to run."""


class Hint(NamedTuple):
    """When to ask again. It grants nothing."""

    wait_seconds: int | None
    """None means: not until the owner changes something."""
    rrule: str | None
    apply_needed: bool
    """Whether the rule differs from the one that this agent last acknowledged."""
    step: int
    reset_token: str


class Decision(NamedTuple):
    state: LoopState
    reason: str
    goal: Goal
    todo: Todo | None
    gate: Gate | None
    """The open gate that stops this caller, or else the oldest one that concerns it."""
    due_monitor: Todo | None
    quota: Quota
    hint: Hint
    counts: dict[Stage, int]
    at: float

    @property
    def should_run(self) -> bool:
        return self.state == "ready"
