"""How a tool is declared, and the replies that tools share."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

from mcp.types import ToolAnnotations
from pydantic import Field

from loopx_kernel import Decision
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import Json, present

# Models write ids as numbers as often as not.
Id = Annotated[str, Field(coerce_numbers_to_str=True)]


class Tool(NamedTuple):
    """The function's name, docstring and signature are what the caller sees."""

    function: Callable[..., Json]
    annotations: ToolAnnotations


def _hints(
    read_only: bool = False, destructive: bool = False, open_world: bool = False
) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=read_only, destructive_hint=destructive, open_world_hint=open_world
    )


READS = _hints(read_only=True)
APPENDS = _hints()
ENDS_WORK = _hints(destructive=True)
# A run edits the project's files, and pays a model's provider.
STARTS_A_RUN = _hints(destructive=True, open_world=True)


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
