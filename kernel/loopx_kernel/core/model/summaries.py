"""What the views gather from several records."""

from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import Evidence, Gate, Todo
from loopx_kernel.model.record import Record


class Status(Record):
    """A goal at a glance: its objective, next todo, open questions, changes and loop state."""

    decision: Decision
    next: Todo | None
    """What would run next, even if the loop is stopped."""
    needs_owner: list[Todo]
    leases: list[Todo]
    evidence: list[tuple[Todo, Evidence]]


class Detail(Record):
    todo: Todo
    check_command: str | None
    gate: Gate | None
    """Set if the card is itself a gate."""
    holds: list[Todo]
    gates: list[Gate]
    dependencies: list[Todo]
    successors: list[Todo]
    evidence: list[Evidence]
    """Latest first."""
    ancestors: list[Todo]
    """Its parent first."""
    children: list[Todo]
    """The first 200."""


class Outcome(Record):
    """What a listing says of a todo beyond its own record."""

    observation: str | None
    superseded_by: str | None
    successors: tuple[str, ...]
    gate: Gate | None


class Lesson(Record):
    """Something learnt on one todo that every later turn of the goal should know."""

    id: int
    goal_id: str
    todo: int | None
    author: str
    at: float
    is_owners: bool
    """Whether the owner wrote it, or has edited it."""
    dropped_at: float | None
    text: str
