"""A goal with its past, as another tool kept it. Todos name each other by `alias`, their old id."""

from typing import Any, NamedTuple

from loopx_kernel.capabilities.transfer.records import Place
from loopx_kernel.core.model.records import (
    EvidenceKind,
    GateDecision,
    GoalStatus,
    Risk,
    TodoKind,
    TodoStatus,
)


class PastLease(NamedTuple):
    holder: str
    # A claim that had no lease has none of these, and is given one that starts now.
    started_at: float | None = None
    expires_at: float | None = None
    version: int = 1
    key: str | None = None
    write_scope: tuple[str, ...] = ()


class PastGate(NamedTuple):
    """A gate that covers the todos in `holds`, or else its agent, or else the whole goal."""

    holds: tuple[str, ...]
    agent: str | None
    decision: GateDecision | None
    answer: str


class PastMonitor(NamedTuple):
    target: str
    cadence_seconds: float | None
    due_at: float | None
    expires_at: float | None
    polled_at: float | None
    digest: str | None
    unchanged_polls: int


class PastTodo(NamedTuple):
    place: Place
    alias: str
    kind: TodoKind
    title: str
    status: TodoStatus
    fields: dict[str, Any]
    """As `Todos.add` takes them."""
    reason: str
    resume_when: str | None
    unapproved_risk: Risk | None
    worker: str | None
    changed_at: float | None
    closed_at: float | None
    evidence: tuple[tuple[EvidenceKind, str], ...]
    successors: tuple[str, ...]
    superseded_by: str | None
    lease: PastLease | None
    gate: PastGate | None
    monitor: PastMonitor | None


class PastEvent(NamedTuple):
    at: float
    agent: str | None
    todo: str | None
    text: str
    data: dict[str, Any]


class PastSpend(NamedTuple):
    at: float
    agent: str
    todo: str | None
    slots: int
    voided_at: float | None = None


class PastGoal(NamedTuple):
    place: Place
    id: str
    objective: str
    status: GoalStatus
    reason: str
    next_action: str
    settings: dict[str, Any]
    """As `Goals.start` takes them."""
    roster: tuple[str, ...]
    todos: list[PastTodo]
    events: list[PastEvent]
    spends: list[PastSpend]
    remarks: list[str]
    """What could not be imported as it was."""
