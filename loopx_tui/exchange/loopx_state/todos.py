"""LoopX's todos in our words."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from loopx_kernel.capabilities.transfer.past import PastGate, PastLease, PastMonitor, PastTodo
from loopx_kernel.capabilities.transfer.records import Place
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import EvidenceKind, GateDecision, Risk, TodoKind, TodoStatus
from loopx_kernel.core.model.times import parse_duration
from loopx_tui.exchange.loopx_state.runtime import Runtime
from loopx_tui.exchange.markdown_lines import split_priority
from loopx_tui.exchange.reading import Fields

Scope = tuple[str, str, str]
"""A decision's kind, granularity and key."""

_STATUSES: dict[str, TodoStatus] = {s: s for s in ("open", "blocked", "deferred", "done")}
_ROLES: dict[str, TodoKind] = {"agent": "agent", "user": "owner"}
_CLASSES: dict[str, TodoKind | None] = {
    "advancement_task": None,
    "blocker": None,
    "user_action": "owner",
    "user_gate": "gate",
    "continuous_monitor": "monitor",
}
_OUTCOMES = {outcome: outcome for outcome in ("approve", "reject", "cancel")}
_RISKS: dict[str, Risk] = {"production": "production", "public_claim": "publishing"}
_GRANULARITIES = ("action", "lane", "goal", "project", "global")
# These have no field of ours, so they are kept as text in the description.
_DESCRIBED = (
    *("bound_agent", "blocks_agent", "unblocks_todo_id", "continuation_policy", "task_domain"),
    *("task_repository", "handoff_note"),
)


def risk_of(decision_kind: str) -> Risk:
    return _RISKS.get(decision_kind, "dangerous")


def names(record: Fields, key: str) -> tuple[str, ...]:
    """A list, which the Markdown joins with commas."""
    if isinstance(record.raw(key), str):
        return tuple(filter(None, map(str.strip, record.text(key).split(","))))
    return tuple(entry.required("name") for entry in record.children(key))


def _scopes(todo: Fields, key: str) -> list[Scope]:
    value = todo.raw(key)
    if isinstance(value, str):
        spelled = [(*name.split(":", 2), "", "") for name in names(todo, key)]
        return [(parts[0], parts[1], parts[2]) for parts in spelled]
    entries = [todo.child(key)] if isinstance(value, dict) else todo.children(key)
    return [(s.text("kind"), s.text("granularity"), s.text("scope_key")) for s in entries]


def _covers(offered: Scope, required: Scope) -> bool:
    (kind, width, key), (required_kind, required_width, required_key) = offered, required
    if kind != required_kind or key not in ("*", required_key) or width not in _GRANULARITIES:
        return False
    return required_width in _GRANULARITIES[: _GRANULARITIES.index(width) + 1]


def _id(todo: Fields) -> str:
    return todo.required("todo_id").lower()


def _status(todo: Fields) -> TodoStatus:
    return todo.choice("status", _STATUSES, "open")


def _kind(todo: Fields) -> TodoKind:
    kind = todo.choice("task_class", _CLASSES, None) or todo.choice("role", _ROLES, "agent")
    covers = todo.flag("global_gate") or todo.text("blocks_agent") or todo.raw("decision_scope")
    if kind == "owner" and "task_class" not in todo and covers:
        return "gate"
    # A withdrawn question becomes the owner's todo, since our gates can end only with an answer.
    return "owner" if kind == "gate" and _outcome(todo) == "cancel" else kind


def _outcome(todo: Fields) -> str | None:
    """In LoopX, a gate that was closed with no outcome let the work go on."""
    return (
        todo.choice("decision_outcome", _OUTCOMES, "approve") if _status(todo) == "done" else None
    )


class PastTodos:
    """One goal's todos, which must be read together to tell what each gate holds."""

    def __init__(self, todos: list[Fields], leases: list[Fields], runtime: Runtime) -> None:
        self._todos, self._runtime = {_id(todo): todo for todo in todos}, runtime
        self._listed = todos
        self._leases = {_id(lease): lease for lease in leases if lease.text("status") == "active"}
        self._gates = [todo for todo in todos if _kind(todo) == "gate"]
        self._required = {
            _id(todo): scopes
            for todo in todos
            if (scopes := _scopes(todo, "required_decision_scopes")) and self._can_wait(todo)
        }

    def __iter__(self) -> Iterator[PastTodo]:
        for todo in self._listed:
            with Place(todo.path, todo.line) as place:
                yield self._translate(todo, place)

    def _translate(self, todo: Fields, place: Place) -> PastTodo:
        kind, status = _kind(todo), _status(todo)
        priority, title = split_priority(todo.required("text"))
        description = [title] if len(title) > inputs.MAX_TITLE_CHARS else []
        description += [f"LoopX {key}: {todo.text(key)}" for key in _DESCRIBED if todo.text(key)]
        description += [f"Decision: {':'.join(scope)}" for scope in _scopes(todo, "decision_scope")]
        description += ["LoopX no_followup: true"] if todo.flag("no_followup") else []
        stated_priority = todo.text("priority") or (0 if kind == "gate" else 2)
        fields: dict[str, Any] = {
            "priority": stated_priority if priority is None else priority,
            "description": "\n\n".join(description),
            "label": todo.text("action_kind") or None,
            "excluded": names(todo, "excluded_agents"),
            "capabilities": names(todo, "required_capabilities"),
            "write_scope": names(todo, "required_write_scopes"),
            "check_command": self._check(todo),
        }
        replacement = todo.text("superseded_by").lower() if status == "done" else ""
        if replacement or (kind == "owner" and _outcome(todo) == "cancel"):
            status = "dropped"
        elif kind == "gate" and status != "done":
            status = "open"
        elif status == "open" and todo.text("task_class") == "blocker":
            status = "blocked"
        said: list[tuple[EvidenceKind, str]] = [("note", todo.text("note"))]
        if kind != "gate" or status == "open":
            said.append(("observation", todo.text("evidence")))
        return PastTodo(
            place=place,
            alias=_id(todo),
            kind=kind,
            title=title[: inputs.MAX_TITLE_CHARS],
            status=status,
            fields=fields,
            reason=todo.text("reason") or self._rejection(todo),
            resume_when=self._condition(todo),
            unapproved_risk=self._unapproved_risk(todo),
            worker=todo.text("claimed_by") or None,
            changed_at=todo.time("updated_at"),
            closed_at=todo.time("completed_at"),
            evidence=tuple((sort, text) for sort, text in said if text),
            successors=tuple(name.lower() for name in names(todo, "successor_todo_ids")),
            superseded_by=replacement or None,
            lease=self._lease(todo) if kind in ("agent", "monitor") else None,
            gate=self._gate(todo) if kind == "gate" else None,
            monitor=_monitor(todo) if kind == "monitor" else None,
        )

    def _can_wait(self, todo: Fields | None) -> bool:
        return todo is not None and _status(todo) != "done" and _kind(todo) != "gate"

    def _holds(self, gate: Fields) -> tuple[str, ...]:
        if gate.flag("global_gate"):
            return ()
        offered = _scopes(gate, "decision_scope")
        held = [
            alias
            for alias, required in self._required.items()
            if any(_covers(offer, scope) for offer in offered for scope in required)
        ]
        linked = gate.text("unblocks_todo_id").lower()
        if linked not in held and self._can_wait(self._todos.get(linked)):
            held.append(linked)
        return tuple(held)

    def _gate(self, gate: Fields) -> PastGate:
        outcome = _outcome(gate)
        decision: GateDecision | None = "reject" if outcome == "reject" else "approve"
        agent = "" if gate.flag("global_gate") else gate.text("blocks_agent")
        if outcome is None:
            return PastGate(self._holds(gate), agent or None, None, "")
        return PastGate(self._holds(gate), agent or None, decision, gate.text("evidence"))

    def _rejection(self, todo: Fields) -> str:
        for gate in self._gates if _status(todo) == "blocked" else ():
            if _outcome(gate) == "reject" and gate.text("unblocks_todo_id").lower() == _id(todo):
                return f"The owner said no to {_id(gate)}"
        return ""

    def _unapproved_risk(self, todo: Fields) -> Risk | None:
        """The risk of a decision that the todo needs, if it was neither given nor is being asked
        for.
        """
        for required in self._required.get(_id(todo), ()):
            if not any(
                (_outcome(gate) != "reject" or _status(todo) == "blocked")
                and any(_covers(offer, required) for offer in _scopes(gate, "decision_scope"))
                for gate in self._gates
            ):
                return risk_of(required[0])
        return None

    def _condition(self, todo: Fields) -> str | None:
        """The todo's resume condition.

        A wait for a replaced todo becomes a wait for its replacement.
        """
        kind, _, subject = todo.text("resume_when").partition(":")
        for _ in self._todos if kind == "todo_done" else ():
            if not (awaited := self._todos.get(subject)) or not awaited.text("superseded_by"):
                break
            subject = awaited.text("superseded_by")
        return f"{kind}:{subject}" if kind else None

    def _lease(self, todo: Fields) -> PastLease | None:
        claimant, lease = todo.text("claimed_by"), self._leases.get(_id(todo))
        if lease is None or claimant not in ("", lease.required("owner")):
            return PastLease(claimant) if claimant else None
        return PastLease(
            lease.required("owner"),
            lease.time("acquired_at"),
            lease.time("expires_at"),
            int(lease.number("version", 1)),
            lease.text("idempotency_key") or None,
            names(lease, "write_scopes"),
        )

    def _check(self, todo: Fields) -> str | None:
        if todo.flag("completion_validation_required") and _status(todo) != "done":
            todo = self._runtime.declared_check(_id(todo))
        argv = todo.raw("validation_command_argv")
        if not argv:
            return todo.text("validation_command") or None
        try:
            return shlex.join(json.loads(argv) if isinstance(argv, str) else argv)
        except (ValueError, TypeError):
            raise todo.wrong("validation_command_argv", "a JSON list of words") from None


def _monitor(todo: Fields) -> PastMonitor:
    return PastMonitor(
        target=todo.text("target_key"),
        cadence_seconds=parse_duration(todo.text("cadence")) if todo.text("cadence") else None,
        due_at=todo.time("next_due_at"),
        expires_at=todo.time("expires_at"),
        polled_at=todo.time("last_checked_at"),
        digest=todo.text("result_hash") or None,
        unchanged_polls=int(todo.number("consecutive_no_change", 0)),
    )
