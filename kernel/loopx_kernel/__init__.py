"""The LoopX kernel: goals, todos, gates, leases, turns, evidence and budget on one SQLite file.

with Project.open(".") as project:
    alice = project.as_agent("alice")
    started = alice.turns.start()
    if started.should_run:
        alice.turns.finish("41 tests pass", done=True)
"""

from loopx_kernel.api import Project, Session
from loopx_kernel.core.model import events, remedies
from loopx_kernel.core.model.decision import Decision, Hint, Quota, Settled
from loopx_kernel.core.model.records import (
    OWNER,
    SHARED_BUDGET,
    STAGES,
    Agent,
    Budget,
    Event,
    Evidence,
    Fence,
    Gate,
    GateDecision,
    Goal,
    Risk,
    Stage,
    Successor,
    Todo,
    TodoKind,
    TodoRef,
    TodoStatus,
    Turn,
)
from loopx_kernel.core.model.refusals import (
    CheckFailed,
    Conflict,
    Gated,
    InvalidInput,
    NotAllowed,
    NotFound,
    OverBudget,
    Refusal,
    Steered,
    Stopped,
    StoreUnavailable,
    Unproven,
)
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.project import Clock

__all__ = [
    "OWNER", "SHARED_BUDGET", "STAGES", "Agent", "Budget", "CheckFailed", "Clock", "Conflict",
    "Decision", "Event", "Evidence", "Fence", "Gate", "GateDecision", "Gated", "Goal", "Hint",
    "InvalidInput", "NotAllowed", "NotFound", "OverBudget", "Project", "Quota", "Refusal", "Remedy",
    "Risk", "Session", "Settled", "Stage", "Steered", "Stopped", "StoreUnavailable", "Successor",
    "Todo", "TodoKind", "TodoRef", "TodoStatus", "Turn", "Unproven", "events", "remedies",
]  # fmt: skip
