"""The kernel's records under the keys and enum values that LoopX's runners branch on."""

from typing import TYPE_CHECKING

from loopx_kernel import Decision, Quota, Refusal, Todo
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.model.times import iso
from loopx_tui.cli.command import Json
from loopx_tui.services import shell_remedies

if TYPE_CHECKING:
    from loopx_kernel.core.model.summaries import Outcome, Status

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
_TASK_CLASSES = {
    "agent": "advancement_task",
    "monitor": "continuous_monitor",
    "owner": "user_action",
    "gate": "user_gate",
}


def refusal_keys(command: str, refusal: Refusal) -> Json:
    """Any error means "do not run", and runners read a quota command's error from `reason`."""
    keys: Json = {"should_run": False} if command in ("quota should-run", "turn start") else {}
    is_claimed = command.startswith("task-lease") and refusal.code == "assigned_to_peer"
    keys["error_code"] = "owner_conflicts_with_claim" if is_claimed else refusal.code
    return keys | ({"reason": refusal.message[:200]} if command.startswith("quota") else {})


def when(time: float | None) -> str | None:
    return None if time is None else iso(time)


def present(data: Json) -> Json:
    """Without the keys that are unset, since output is paid for by the token."""
    return {key: value for key, value in data.items() if value not in (None, "", ())}


def state_of(decision: Decision) -> str:
    if decision.state == "idle" and not (decision.tally.done or decision.tally.dropped):
        return "waiting"
    if decision.state == "capped" and decision.quota.budget.compute < 0.005:
        return "paused"
    return _STATES[decision.state][0]


def quota_keys(quota: Quota) -> Json:
    budget = quota.budget
    return present(
        {
            "allowed_slots": budget.allowed_slots,
            "spent_slots": quota.spent_slots,
            "unsettled_slots": quota.unsettled_slots,
            "window_hours": budget.window_seconds / 3600,
            "compute": budget.compute,
            "returns_at": when(quota.returns_at),
            "tokens": budget.tokens or None,
            "tokens_are_partial": bool(budget.tokens and not quota.has_tokens) or None,
            "max_tokens": budget.max_tokens,
            "cost_usd": round(budget.cost, 6) or None,
            "cost_is_partial": bool(budget.cost and not quota.has_cost) or None,
            "max_cost_usd": budget.max_cost,
            "turns": None if budget.max_turns is None else budget.turns,
            "max_turns": budget.max_turns,
            "deadline": when(budget.deadline),
        }
    )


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
    _, effective_action, mode, _ = _STATES[decision.state]
    return present(
        {
            "should_run": runs,
            "decision": "safe_bypass_user_gate_fallback"
            if is_fallback
            else "run"
            if runs
            else "skip",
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
            "task_class": _TASK_CLASSES[todo.kind],
            "claimed_by": agent_id if is_own else None,
            "selected_by": "current_agent_claimed_todo" if is_own else "unclaimed_todo",
            "claim_required_before_work": True,
        }
    )


def attention_keys(statuses: "list[Status]") -> Json:
    """A store that breaks a rule is refused outright, so there is never a contract error."""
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


def lease_keys(todo: Todo, now: float) -> Json:
    status = "active" if todo.live_holder(now) else "lapsed" if todo.holder else "released"
    return present(
        {
            "owner": todo.holder,
            "version": todo.lease_version,
            "status": status,
            "acquired_at": when(todo.leased_at),
            "expires_at": when(todo.lease_expires),
            "idempotency_key": todo.lease_key,
        }
    ) | {"write_scopes": todo.lease_scope}


def outcome_keys(outcome: "Outcome") -> Json:
    gate = outcome.gate
    return present(
        {
            "evidence": outcome.observation or (gate and gate.answer),
            "superseded_by": outcome.superseded_by,
            "note": outcome.superseded_by and "superseded",
            "successor_todo_ids": outcome.successors,
            "decision_outcome": gate and gate.decision,
            "global_gate": (gate and gate.covers == "goal") or None,
            "blocks_agent": gate and gate.agent,
        }
    )


def todo_keys(todo: Todo, now: float) -> Json:
    finisher = todo.closed_by if todo.status == "done" and todo.closed_by != OWNER.id else None
    # LoopX's programs know a superseded todo as a done one.
    status = "done" if todo.superseded_by else todo.status
    return present(
        {
            "todo_id": todo.id,
            "text": todo.title,
            "title": todo.title,
            "status": status,
            "done": status == "done",
            "dropped": todo.status == "dropped" or None,
            "stage": todo.stage,
            "priority": f"P{todo.priority}",
            "role": "user" if todo.kind in ("owner", "gate") else "agent",
            "task_class": _TASK_CLASSES[todo.kind],
            "action_kind": todo.label,
            "claimed_by": todo.live_holder(now) or finisher or todo.assignee,
            "lease": lease_keys(todo, now) if todo.holder else None,
            "assignee": todo.assignee,
            "excluded_agents": todo.excluded,
            "required_capabilities": todo.capabilities,
            "required_write_scopes": todo.write_scope,
            "check": todo.check_command,
            "risk": todo.risk,
            "reason": todo.reason,
            "resume_when": todo.resume_when,
            "unmet_dependencies": todo.unmet or None,
            "open_gates": todo.open_gates or None,
            "completed_at": when(todo.closed_at),
            "archive_state": "active",
            "version": todo.version,
        }
    )
