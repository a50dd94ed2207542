"""How a tool is declared, and the replies that tools share."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

from loopx_kernel import Decision
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import Json, present

# Models write ids as numbers as often as not.
Id = Annotated[str, Field(coerce_numbers_to_str=True)]
Tools = dict[Callable[..., Json], ToolAnnotations]
"""A function's name, docstring and signature are what the caller sees."""

_hints = partial(
    ToolAnnotations, read_only_hint=False, destructive_hint=False, open_world_hint=False
)
READS = _hints(read_only_hint=True)
APPENDS = _hints()
ENDS_WORK = _hints(destructive_hint=True)
# A run edits the project's files, and pays a model's provider.
STARTS_A_RUN = _hints(destructive_hint=True, open_world_hint=True)


def decision_keys(decision: Decision) -> Json:
    gate, quota = decision.gate, decision.quota
    return present(
        {
            "should_run": decision.should_run,
            "state": decision.state,
            "reason": shell_remedies.reason(decision),
            "goal_id": decision.goal.id,
            "todo_id": decision.todo and decision.todo.id,
            "gate_id": gate and gate.id,
            "slots_left": max(quota.budget.allowed_slots - quota.spent_slots, 0),
            "wait_seconds": decision.hint.wait_seconds or None,
        }
    )
