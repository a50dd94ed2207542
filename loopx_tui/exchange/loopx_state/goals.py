"""One entry of LoopX's registry, with all that it points to, as a goal in our words."""

import os
from typing import Any, NamedTuple

from loopx_kernel.capabilities.transfer.past import PastEvent, PastGoal, PastSpend, PastTodo
from loopx_kernel.capabilities.transfer.records import Place
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import GoalStatus
from loopx_tui.exchange.loopx_state.goal_file import read_goal_file
from loopx_tui.exchange.loopx_state.runtime import Runtime
from loopx_tui.exchange.loopx_state.todos import PastTodos, names
from loopx_tui.exchange.reading import Fields

_CLOSED: dict[str, GoalStatus] = {
    **dict.fromkeys(("done", "complete", "completed", "finished", "closed"), "finished"),
    **dict.fromkeys(("archived", "retired"), "archived"),
}
_RUN_DETAILS = ("classification", "delivery_outcome", "delivery_batch_scale", "turn_instance_id")


class _History(NamedTuple):
    events: list[PastEvent]
    spends: list[PastSpend]
    halted: str
    """The reason, if the latest answer to LoopX's older kind of gate was not yes."""


def read_goal(root: str, entry: Fields, recorded_root: str, chosen_root: str | None) -> PastGoal:
    with Place(entry.path) as place:
        goal_id = inputs.goal_id(entry.required("id"))
    runtime = Runtime.find(recorded_root, chosen_root, goal_id)
    coordination = entry.child("coordination")
    authority = runtime.authority(expected="storage_target" in coordination)
    goal_file = read_goal_file(_state_file(root, entry), with_todos=authority is None)
    remarks = goal_file.remarks
    if authority is None:
        todos = list(PastTodos(goal_file.todos, runtime.leases(), runtime))
    elif "todos" in authority:
        todos = list(PastTodos(authority.children("todos"), authority.children("leases"), runtime))
    else:
        raise authority.fault("it holds no list of todos")
    if runtime.is_empty():
        remarks.append("No runs, spends or leases came over: the runtime root is empty")
    history = _history(runtime)
    status, reason = _status(entry, goal_file.status, history, todos)
    settings = _budget(entry, runtime.global_entry(), remarks)
    if status == "active" and not settings["compute"]:
        status, reason = "paused", "Its compute share was 0 in LoopX"
    if status == "paused":
        remarks.append(f"The goal is paused: {reason}")
    # An agent may have written these, and from now on they run as the owner's.
    checked = [todo for todo in todos if todo.fields["check_command"] and todo.status != "done"]
    remarks += [f"{todo.alias} has the check: {todo.fields['check_command']}" for todo in checked]
    restrictions = ("agent_work_modes", "todo_lifecycle_authority")
    remarks += [f"{key} has no counterpart here" for key in restrictions if coordination.raw(key)]
    return PastGoal(
        place=place,
        id=goal_id,
        objective=goal_file.objective or entry.text("display_name") or goal_id,
        status=status,
        reason=reason,
        next_action=goal_file.next_action,
        settings=settings | {"write_scope": names(coordination, "write_scope")},
        roster=_roster(coordination),
        todos=todos,
        events=history.events,
        spends=history.spends,
        remarks=remarks,
    )


def _state_file(root: str, entry: Fields) -> str:
    """The goal file's path in this folder, even if the project has moved since LoopX
    recorded it.
    """
    recorded = entry.required("state_file").replace("\\", "/")
    return os.path.join(root, recorded.removeprefix(f"{entry.text('repo') or root}/"))


def _roster(coordination: Fields) -> tuple[str, ...]:
    return tuple(agent.required("id") for agent in coordination.children("registered_agents", "id"))


def _budget(entry: Fields, global_entry: Fields | None, remarks: list[str]) -> dict[str, Any]:
    """The goal's budget: the tighter of the project's and the global copy, which can differ in
    0.4.1.
    """
    copies = [_quota(entry.child("quota"))]
    if global_entry and "quota" in global_entry:
        copies.append(_quota(global_entry.child("quota")))
    if copies[0] != copies[-1]:
        remarks.append("The project's and the global registry's quotas differ; it has the lower")
    return min(copies, key=lambda q: q["slots"] * q["compute"] / q["window_seconds"])


def _quota(quota: Fields) -> dict[str, Any]:
    compute = round(min(quota.number("compute", 1), 1), 2)
    hours, minutes = quota.number("window_hours", 24) or 24, quota.number("slot_minutes", 1) or 1
    slots = round(hours * 60 / minutes)
    if quota.raw("allowed_slots") is not None:
        slots, compute = int(quota.number("allowed_slots", 0)), 1 if compute else 0
    return {"slots": slots, "compute": compute, "window_seconds": max(round(hours * 3600), 1)}


def _status(
    entry: Fields, in_goal_file: str, history: _History, todos: list[PastTodo]
) -> tuple[GoalStatus, str]:
    """The goal's status and the reason. Whatever had stopped it in LoopX still stops it."""
    activation = entry.text("activation_state") or entry.child("activation").text("state")
    for word in (entry.text("status").lower(), in_goal_file, activation):
        if word in _CLOSED:
            return _CLOSED[word], f"It was {word} in LoopX"
        if word and not word.startswith("active"):
            return "paused", f"It was {word} in LoopX"
    if entry.text("waiting_on") not in ("", "codex"):
        return "paused", f"It was waiting on {entry.text('waiting_on')} in LoopX"
    if history.halted:
        return "paused", history.halted
    # LoopX let work go on after a "no" to the whole goal. If no work followed, the "no" stands.
    answers = [
        (todo.closed_at, todo.gate.decision, todo.alias)
        for todo in todos
        if todo.closed_at and todo.gate and todo.gate.decision
        if not todo.gate.holds and not todo.gate.agent
    ]
    answered_at, decision, alias = max(answers, default=(0, "approve", ""))
    if decision == "reject" and not any(spend.at > answered_at for spend in history.spends):
        return "paused", f"The owner said no to {alias}"
    return "active", ""


def _history(runtime: Runtime) -> _History:
    events: list[PastEvent] = []
    spends: list[PastSpend] = []
    latest_at: dict[float | None, int] = {}
    voided: set[int] = set()
    halted = ""
    for row, detail in runtime.runs():
        at = row.time("generated_at")
        if at is None:
            raise row.fault("generated_at is missing")
        kind, agent = row.text("classification"), row.text("agent_id") or None
        todo, text = row.text("todo_id").lower() or None, row.text("recommended_action")
        data: dict[str, Any] = {key: row.text(key) for key in _RUN_DETAILS if row.text(key)}
        quota = detail.child("quota_event")
        if kind in ("quota_slot_spent", "quota_slot_voided"):
            quota.required("slots")
            data |= {"slots": int(quota.number("slots", 0)), "source": quota.text("source")}
        if kind == "quota_slot_spent":
            latest_at[at] = len(spends)
            spends.append(PastSpend(at, agent or "local", todo, data["slots"]))
        elif kind == "quota_slot_voided":
            index = latest_at.get(quota.time("voided_run_generated_at"))
            if index is not None and index not in voided:  # A repeat refunded nothing more.
                voided.add(index)
                left = spends[index].slots - data["slots"]
                change = {"slots": left} if left > 0 else {"voided_at": at}
                spends[index] = spends[index]._replace(**change)
        elif kind.startswith("operator_gate_"):
            text = detail.child("operator_gate").text("reason_summary")
            answer = kind.removeprefix("operator_gate_")
            halted = "" if answer == "approved" else f"Its operator gate was {answer}: {text}"
        events.append(PastEvent(at, agent, todo, f"{kind}: {text}" if text else kind, data))
    return _History(events, spends, halted)
