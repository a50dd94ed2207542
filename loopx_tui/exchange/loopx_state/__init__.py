"""Takes over the state of the original LoopX, 0.4.1 or 2.1.1. Its files are only read."""

import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from loopx_kernel import Conflict, Project
from loopx_kernel.capabilities.transfer.past import PastGoal
from loopx_kernel.core.model.text import plural, summary
from loopx_tui import opening
from loopx_tui.exchange.loopx_state.goals import read_goal
from loopx_tui.exchange.reading import Fields

NOT_IMPORTED = (
    "the audit log, acknowledged schedules, Lark links, execution profiles and guards, "
    "and the goal file's other sections"
)
_REMARKS_SHOWN = 20


class Report(NamedTuple):
    data: dict[str, Any]
    lines: list[str]


def connect_project(
    directory: str,
    *,
    runtime_root: str | None = None,
    agent_id: str | None = None,
    clock: Callable[[], float] = time.time,
) -> tuple[Project, Report | None]:
    """Like `Project.connect`, but first imports any state that LoopX has left: all of
    it, or none.
    """
    imported: list[dict[str, Any]] = []

    def fill(project: Project) -> None:
        registry = Fields.of_file(os.path.join(project.state_folder, "registry.json"))
        if "goals" not in registry:
            raise registry.fault("this is not a LoopX registry: it lists no goals")
        for entry in registry.children("goals"):
            recorded_root = registry.text("common_runtime_root")
            goal = read_goal(project.root, entry, recorded_root, runtime_root)
            session = project.as_agent(agent_id, goal.id) if agent_id else project.as_owner(goal.id)
            remarks = session.goal_import.bring(goal)
            imported.append({"goal_id": goal.id, **_counts(goal), "remarks": remarks})

    try:
        return opening.connect_project(directory, clock, is_agent=agent_id is not None), None
    except Conflict as refusal:
        if refusal.code != "loopx_state":
            raise
    project = opening.connect_project(directory, clock, fill)
    data = {"imported": {"goals": imported, "not_imported": NOT_IMPORTED}}
    return project, Report(data, _lines(imported))


def _counts(goal: PastGoal) -> dict[str, int]:
    gates = sum(todo.gate is not None for todo in goal.todos)
    return {
        "todos": len(goal.todos) - gates,
        "gates": gates,
        "claims": sum(bool(t.lease) and t.status not in ("done", "dropped") for t in goal.todos),
        "evidence": sum(len(todo.evidence) for todo in goal.todos),
        "runs": len(goal.events),
        "spends": len(goal.spends),
        "voids": sum(e.data.get("classification") == "quota_slot_voided" for e in goal.events),
    }


def _lines(imported: list[dict[str, Any]]) -> list[str]:
    lines = []
    for goal in imported:
        nouns = ("todo", "gate", "claim", "run", "spend", "void")
        counts = ", ".join(plural(goal[f"{noun}s"], noun) for noun in nouns)
        pieces = plural(goal["evidence"], "piece")
        lines.append(f"Imported LoopX goal {goal['goal_id']}: {counts}, {pieces} of evidence.")
        lines += [f"  {summary(remark, 400)}" for remark in goal["remarks"][:_REMARKS_SHOWN]]
        if more := len(goal["remarks"][_REMARKS_SHOWN:]):
            lines.append(f"  and {more:,} more, in `loopx history --json`")
    return [
        *lines,
        f"Not imported: {NOT_IMPORTED}.",
        "LoopX's files are as they were; its registry is now .loopx/registry.loopx.json.",
    ]
