"""The kernel's records as JSON. Programs rely on these keys, many of which are LoopX's."""

import time
from typing import TYPE_CHECKING, Any

from loopx_kernel import CheckFailed, Decision, Event, Evidence, Gate, Quota, Refusal, Todo
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.model.text import clip, clip_start, summary
from loopx_kernel.core.model.times import iso
from loopx_tui.services import shell_remedies
from loopx_tui.services.spending import spend_keys

if TYPE_CHECKING:
    from loopx_kernel.capabilities.changes.records import Change
    from loopx_kernel.capabilities.runs.records import Cycle, Run
    from loopx_kernel.core.model.summaries import Outcome

Json = dict[str, Any]

_SENTENCE_BYTES = 600
TASK_CLASSES = {
    "agent": "advancement_task",
    "monitor": "continuous_monitor",
    "owner": "user_action",
    "gate": "user_gate",
}


def present(data: Json) -> Json:
    """Without the keys that are unset, since output is paid for by the token."""
    return {key: value for key, value in data.items() if value not in (None, "", (), [])}


def when(time: float | None) -> str | None:
    return None if time is None else iso(time)


def ending(output: str | None, max_bytes: int = 2_000) -> str | None:
    """The end of a program's output, where it says what went wrong."""
    return output and clip_start(output, max_bytes)


def refusal_keys(refusal: Refusal, hint: str, output_bytes: int) -> Json:
    """`hint` is the remedy in the front end's own words."""
    output = ending(refusal.output, output_bytes) if isinstance(refusal, CheckFailed) else None
    return {
        "error_code": refusal.code,
        "error": summary(refusal.message, _SENTENCE_BYTES),
        "hint": summary(hint, _SENTENCE_BYTES),
        "subject": refusal.subject,
        "remedy": (refusal.remedy and refusal.remedy.code) or None,
    } | present({"check_output": output})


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


def change_keys(change: "Change") -> Json:
    names = ("state", "workdir", "branch", "commit", "files", "added", "removed")
    more = {"may_hold_other_edits": change.is_shared or None, "reason": summary(change.reason, 600)}
    warned = {"warnings": list(change.warnings)} if change.warnings else {}
    return {name: getattr(change, name) for name in names} | present(more) | warned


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
            "task_class": TASK_CLASSES[todo.kind],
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
            "unmet_dependencies": todo.unmet_dependencies or None,
            "parent": todo.parent,
            "optional": todo.is_optional or None,
            "children": todo.children or None,
            "children_finished": todo.closed_children if todo.children else None,
            "open_gates": todo.open_gates or None,
            "completed_at": when(todo.closed_at),
            "archive_state": "active",
            "version": todo.version,
        }
    )


def short_todo_keys(todo: Todo, now: float, title_bytes: int = 200) -> Json:
    """A few keys of a todo, for a list that a model reads."""
    keys = {"todo_id": todo.id, "text": summary(todo.title, title_bytes)}
    keys |= {"priority": f"P{todo.priority}", "status": todo.status}
    kind = None if todo.kind == "agent" else todo.kind
    return keys | present({"kind": kind, "holder": todo.live_holder(now)})


def short_decision_keys(decision: Decision) -> Json:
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


def gate_keys(gate: Gate) -> Json:
    return {
        "todo_id": gate.id,
        "question": gate.question,
        "kind": gate.kind,
        "context": gate.context,
        "output": gate.output,
        "options": gate.options,
        "covers": gate.covers,
        "blocks_agent": gate.agent,
        "asked_by": gate.asked_by,
        "asked_at": iso(gate.asked_at),
        "status": "open" if gate.decision is None else "answered",
        "decision_outcome": gate.decision,
        "choice": gate.choice,
        "answer": gate.answer or None,
    }


def answer_keys(gate: Gate) -> Json:
    keys = {"gate_id": gate.id, "answered": gate.decision is not None, "question": gate.question}
    answer = {"decision": gate.decision, "choice": gate.choice, "note": gate.note}
    return keys | present(answer | {"output": ending(gate.output)})


def evidence_keys(evidence: Evidence) -> Json:
    keys = {"kind": evidence.kind, "text": evidence.text, "author": evidence.author}
    judged = {"passed": evidence.passed} if evidence.kind in ("check", "verdict") else {}
    printed = {"output": evidence.output} if evidence.output else {}
    return keys | {"at": iso(evidence.at)} | judged | printed


def short_evidence_keys(evidence: Evidence) -> Json:
    keys = {"kind": evidence.kind, "author": evidence.author, "text": clip(evidence.gist, 1_000)}
    return keys | present({"output": ending(evidence.output)})


def event_keys(event: Event) -> Json:
    return {
        "event_id": event.id,
        "at": iso(event.at),
        "goal_id": event.goal_id,
        "kind": event.kind,
        "actor": event.actor,
        "todo_id": event.todo_id,
        "text": event.text,
        "data": event.data,
    }


def run_keys(run: "Run", state: str) -> Json:
    return {
        "run_id": run.name,
        "goal_id": run.goal_id,
        "title": run.title,
        "state": state,
        "reason": run.reason,
        "output": run.output,
        "jobs": run.jobs or None,
        "queued_by": run.created_by,
        "queued_at": iso(run.created_at),
        "elapsed_seconds": round(run.elapsed(time.time()), 1),
        **spend_keys(run),
        **run.settings._asdict(),
    }


def short_run_keys(run: "Run", state: str) -> Json:
    keys = {"run_id": run.name, "title": run.title, "state": state}
    return present(keys | {"reason": summary(run.reason)})


def short_cycle_keys(cycle: "Cycle") -> Json:
    keys = {"todo_id": cycle.todo_id, "result": cycle.result, "notes": clip(cycle.notes, 500)}
    return present(keys | {"output": ending(cycle.output, 500)})


def cycle_keys(cycle: "Cycle") -> Json:
    names = ("todo_id", "number", "result", "notes", "baseline", "checkpoint", "output")
    worker = {"agent_id": cycle.agent, "workdir": cycle.workdir}
    return {name: getattr(cycle, name) for name in names} | worker | spend_keys(cycle)
