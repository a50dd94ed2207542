"""How a tool is declared, and what each can remedy."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

from loopx_tui.services.json_shapes import Json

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

# The kernel's remedies that a tool carries out, for each set of tools.
HINTS = {
    "worker": {
        "ask_owner": "Ask the owner with `ask_gate`.",
        "name_goal": "Name one with goal_id.",
        "list_todos": "See `list_todos`.",
        "name_or_claim": "Claim a todo with `start_turn`.",
        "add_todo": "Add it with `add_todo`.",
        "list_gates": "`list_todos` has the open gates, in needs_you.",
        "answer_gate": "It closes when the owner answers; call `read_answer` for the answer.",
        "give_evidence": "Say what was done and how it was verified, in evidence.",
        "try_check": (
            "Fix the work, then call `finish_turn` again. `try_check` does not count as a try."
        ),
        "correct": "Correct it with `add_correction`, or call `start_turn` for another todo.",
        "write_back": "Report with `finish_turn`.",
        "end_turn": "Leave this todo; `start_turn` says what may run now.",
    },
    "planner": {
        "name_goal": "Name one with goal_id.",
        "list_goals": "`status` lists the goals.",
        "list_runs": "`status` lists the latest runs.",
        "start_run": "Queue one with `dispatch_task` or `start_loop`.",
        "list_gates": "`status` lists what needs the owner.",
        "answer_gate": "It closes when the owner answers; call `read_answer` for the answer.",
        "ask_owner": "Ask the owner with `send_message`, as a question.",
    },
}
