"""The LoopX kernel: goals, todos, gates, leases, turns, evidence and budget on one SQLite file.

with Project.open(".") as project:
    alice = project.as_agent("alice")
    started = alice.turns.start()
    if started.should_run:
        alice.turns.finish("41 tests pass", done=True)
"""

from loopx_kernel.api import Project, Session
from loopx_kernel.core.model.decision import Decision, Hint, Quota
from loopx_kernel.core.model.records import (
    STAGES,
    Agent,
    Budget,
    Event,
    Evidence,
    Fence,
    Gate,
    Goal,
    Stage,
    Successor,
    Todo,
    TodoRef,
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
    Stopped,
    StoreUnavailable,
    Unproven,
)
from loopx_kernel.core.model.remedies import Remedy

__all__ = [
    "STAGES", "Agent", "Budget", "CheckFailed", "Conflict", "Decision", "Event", "Evidence",
    "Fence", "Gate", "Gated", "Goal", "Hint", "InvalidInput", "NotAllowed", "NotFound",
    "OverBudget", "Project", "Quota", "Refusal", "Remedy", "Session", "Stage", "Stopped",
    "StoreUnavailable", "Successor", "Todo", "TodoRef", "Turn", "Unproven",
]  # fmt: skip
