"""A decision under the keys and enum values that LoopX's runners branch on."""

from typing import TYPE_CHECKING

from loopx_kernel import Decision, Refusal, Todo
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import TASK_CLASSES, Json, present, quota_keys

if TYPE_CHECKING:
    from loopx_kernel.core.model.summaries import Status

# For each of our states: state, effective_action, interaction mode, scheduler action.
_STATES = {
    "ready": ("eligible", "normal_run", "bounded_delivery", "run_now"),
    "gated": ("operator_gate", "operator_gate_notify", "user_gate", "backoff_waiting_for_user"),
    "throttled": ("throttled", "throttled_skip", "quota_throttled", "backoff_until_state_change"),
    "capped": ("throttled", "throttled_skip", "quota_throttled", "stop_until_explicit_resume"),
    "held": ("waiting", "blocked_wait", "skip", "backoff_until_reassigned"),
    "waiting": ("waiting", "monitor_quiet_skip", "skip", "backoff_until_material_transition"),
    "idle": ("terminal_no_followup",) * 3 + ("backoff_until_fresh_evidence",),
    "paused": ("paused", "quota_skip", "skip", "stop_until_explicit_resume"),
    "closed": ("terminal_no_followup",) * 3 + ("stop_until_explicit_resume",),
}


def refusal_keys(command: str, refusal: Refusal) -> Json:
    """Extra keys for a refusal: LoopX's runners read `should_run` and `reason` even from errors."""
    keys: Json = {"should_run": False} if command in ("quota should-run", "turn start") else {}
    if command.startswith("task-lease") and refusal.code == "assigned_to_peer":
        keys["error_code"] = "owner_conflicts_with_claim"
    return keys | ({"reason": refusal.message[:200]} if command.startswith("quota") else {})


def state_of(decision: Decision) -> str:
    if decision.state == "idle" and not (decision.tally.done or decision.tally.dropped):
        return "waiting"
    if decision.state == "capped" and decision.quota.budget.compute < 0.005:
        return "paused"
    return _STATES[decision.state][0]


def hint_keys(decision: Decision) -> Json:
    hint = decision.hint
    action = _STATES[decision.state][3]
    return {"action": action, "wait_seconds": hint.wait_seconds, "recommended_rrule": hint.rrule}


def _timer_keys(decision: Decision, agent_id: str) -> Json:
    hint = decision.hint
    if hint.rrule is None:
        return {}
    ack = ["quota", "scheduler-ack-current", "--goal-id", decision.goal.id, "--agent-id", agent_id]
    timer = {
        "recommended_interval_minutes": int(hint.rrule.rpartition("=")[2]),
        "recommended_rrule": hint.rrule,
        "stateful_backoff": {
            "apply_needed": hint.apply_needed,
            "ack_needed": hint.apply_needed,
            "progression_index": hint.step,
            "reset_token": hint.reset_token,
        },
        "ack_hint": {"cli_args": [*ack, "--applied-rrule", hint.rrule, "--execute"]},
    }
    return {"codex_app": timer}


def decision_keys(decision: Decision, agent_id: str) -> Json:
    """The reply to `quota should-run`, the decision first."""
    runs, gate, todo = decision.should_run, decision.gate, decision.todo
    question = gate.question if gate and gate.decision is None else None
    is_fallback = runs and question is not None
    verdict = "run" if runs else "skip"
    _, effective_action, mode, _ = _STATES[decision.state]
    return present(
        {
            "should_run": runs,
            "decision": "safe_bypass_user_gate_fallback" if is_fallback else verdict,
            "state": "operator_gate" if is_fallback else state_of(decision),
            "effective_action": effective_action,
            "reason": shell_remedies.reason(decision),
            "goal_id": decision.goal.id,
            "selected_todo": todo and _selected_keys(todo, agent_id),
            "recommended_action": _next_step(decision),
            "work_lane_contract": _monitor_keys(decision),
            "normal_delivery_allowed": runs,
            "requires_user_action": question is not None,
            "safe_bypass_allowed": is_fallback,
            "gate_id": gate and gate.id,
            "gate_prompt": question,
            "quota": {"state": state_of(decision)} | quota_keys(decision.quota),
            "scheduler_hint": hint_keys(decision) | _timer_keys(decision, agent_id),
            "user_todo_summary": {"open_count": decision.tally.needs_you},
            "agent_todo_summary": {"open_count": _open_for_agents(decision)},
            "interaction_contract": {
                "mode": "scoped_user_gate_fallback" if is_fallback else mode,
                "user_channel": {
                    "action_required": question is not None,
                    "notify": "DONT_NOTIFY" if question is None else "NOTIFY",
                },
                "agent_channel": {
                    "must_attempt": runs,
                    "delivery_allowed": runs,
                    "quiet_noop_allowed": not runs,
                },
                "cli_channel": {"spend_allowed_now": False, "spend_after_validation": runs},
            },
            "execution_obligation": {"must_attempt_work": runs},
        }
    )


def _next_step(decision: Decision) -> str:
    if decision.should_run:
        return "Claim the selected todo."
    return "Stop." if decision.hint.wait_seconds is None else "Ask again after wait_seconds."


def _monitor_keys(decision: Decision) -> Json | None:
    if decision.due_monitor and decision.state not in ("paused", "closed"):
        return {"obligation": "attempt_due_monitor", "todo_id": decision.due_monitor.id}
    is_quiet = decision.state == "waiting"
    return {"obligation": "quiet_until_material_monitor_transition"} if is_quiet else None


def _selected_keys(todo: Todo, agent_id: str) -> Json:
    is_own = todo.holder == agent_id
    return present(
        {
            "todo_id": todo.id,
            "text": todo.title,
            "priority": f"P{todo.priority}",
            "task_class": TASK_CLASSES[todo.kind],
            "claimed_by": agent_id if is_own else None,
            "selected_by": "current_agent_claimed_todo" if is_own else "unclaimed_todo",
            "claim_required_before_work": True,
        }
    )


def attention_keys(statuses: "list[Status]") -> Json:
    """LoopX's attention queue. It never has a contract error, since a broken store is refused."""
    items = [
        {
            "goal_id": status.decision.goal.id,
            "status": state_of(status.decision),
            "waiting_on": "user_or_controller" if status.needs_owner else "codex",
            "recommended_action": shell_remedies.reason(status.decision),
            "user_todos": {"open_count": status.decision.tally.needs_you},
            "agent_todos": {"open_count": _open_for_agents(status.decision)},
            "quota": quota_keys(status.decision.quota),
        }
        for status in statuses
    ]
    return {"contract": {"errors": []}, "attention_queue": {"items": items}}


def _open_for_agents(decision: Decision) -> int:
    tally = decision.tally
    return tally.ready + tally.running + tally.lapsed + tally.waiting
