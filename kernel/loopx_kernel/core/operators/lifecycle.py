"""Blocking, deferring, dropping, superseding and reopening todos."""

from typing import TypedDict, Unpack

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs, times
from loopx_kernel.core.model.records import OWNER, Todo, TodoRef, TodoStatus
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.operators.base import NO_LEASE, Operators
from loopx_kernel.core.rules import authority, readiness
from loopx_kernel.core.store import gates, goals, todos

NOT_STOPPED = {"reason": "", "stopped_by": None, "resume_when": None, "wake_at": None}
_CONDITIONS = (
    "todo_done:ID, resume_at:TIME, capacity_available:NAME, monitor_changed:ID or pr_merged:#N"
)
_INHERITED = (
    *("description", "priority", "rank", "assignee", "excluded", "capabilities", "write_scope"),
    *("check_command", "risk", "label", "step", "judged_after", "waived_verdict"),
)


class Placement(TypedDict, total=False):
    """What a replacement may have of its own."""

    priority: int | str
    assignee: str | None


class Lifecycle(Operators):
    def _open_todo(self, ref: TodoRef | None, action: str) -> Todo:
        todo = self._todo_or_own(ref)
        readiness.require_not_gate(todo)
        readiness.require_open(todo)
        self._require_stake(todo, action)
        return todo

    def _require_own_stop(self, todo: Todo) -> None:
        if todo.status != "open" and todo.stopped_by != self.actor.id:
            authority.require_owner(self.actor, f"change {todo.id}, which someone else stopped")

    def _stop(self, todo: Todo, status: TodoStatus, reason: str, **fields: object) -> Todo:
        self._require_own_stop(todo)
        reason = inputs.body(reason, "reason")
        if reason and not self.actor.is_owner:
            self.session.evidence._append(todo, "blocker", reason)
        stopped = NOT_STOPPED | {"reason": reason, "stopped_by": self.actor.id} | fields
        todo = self._write_back(todo)
        return self._change(f"todo_{status}", todo, reason, status=status, **NO_LEASE, **stopped)

    @operator
    def block(self, ref: TodoRef | None = None, reason: str = "") -> Todo:
        """Set a todo aside until someone unblocks it. Its lease ends."""
        return self._stop(self._open_todo(ref, "block"), "blocked", reason)

    @operator
    def defer(self, ref: TodoRef | None = None, until: str | None = None, reason: str = "") -> Todo:
        """Set a todo aside until a condition holds, when it wakes by itself."""
        todo = self._open_todo(ref, "defer")
        if until is None:
            return self._stop(todo, "deferred", reason)
        condition, wake_at, holds = self._condition(todo, inputs.name(until, "condition"))
        self._stop(todo, "deferred", reason, resume_when=condition, wake_at=wake_at)
        if holds:
            self.session.housekeeping.wake(condition, todo.goal_id)
        return todos.get(self.db, todo.number)

    def _condition(self, todo: Todo, text: str) -> tuple[str, float | None, bool]:
        """The condition in its one spelling, its time if it has one, and whether it holds now."""
        from loopx_kernel.capabilities.monitors.github_targets import parse_target

        kind, _, subject = (part.strip() for part in text.partition(":"))
        if kind == "resume_at":
            wake_at = times.parse_time(subject, self.now)
            return f"{kind}:{times.iso(wake_at)}", wake_at, wake_at <= self.now
        if kind in ("todo_done", "monitor_changed") and subject:
            other = self.session.as_kernel(todo.goal_id).views.todo(subject)
            if todos.depends_on(self.db, other.number, todo.number):
                message = f"{todo.id} cannot wait for {other.id}: that would make a cycle."
                raise InvalidInput("dependency_cycle", message)
            if kind == "monitor_changed" and other.kind != "monitor":
                raise InvalidInput("invalid_condition", f"{other.id} is not a monitor.")
            if kind == "monitor_changed":
                readiness.require_open(other)
            else:
                readiness.require_not_gate(other)
            return f"{kind}:{other.id}", None, kind == "todo_done" and other.is_closed
        if kind == "capacity_available" and subject:
            agents = goals.agents(self.db, todo.goal_id)
            return f"{kind}:{subject}", None, any(subject in a.capabilities for a in agents)
        if kind == "pr_merged" and parse_target(subject):
            return f"{kind}:{subject}", None, False
        raise InvalidInput("invalid_condition", f"{text!r} is no condition.", f"Use {_CONDITIONS}.")

    @operator
    def unblock(self, ref: TodoRef, reason: str = "") -> Todo:
        """Open a blocked or deferred todo again. An agent may undo only its own stop."""
        todo = self._todo(ref)
        readiness.require_not_gate(todo)
        readiness.require_open(todo)
        if todo.status == "open":
            self._require_unhindered(todo)  # Says what it is really waiting for.
            return todo
        self._require_own_stop(todo)
        fields = NOT_STOPPED | (self._fresh_start(overrule=False) if self.actor.is_owner else {})
        if reason := inputs.body(reason, "reason"):
            self.session.evidence._append(todo, "note", f"Unblocked: {reason}")
        return self._change("todo_unblocked", todo, reason, status="open", **fields)

    @operator
    def drop(self, ref: TodoRef, reason: str = "") -> Todo:
        """Close a todo without doing it. What depended on it goes ahead."""
        todo = self._open_todo(ref, "drop")
        if todo.created_by != self.actor.id:
            authority.require_owner(self.actor, "drop a todo that someone else added")
        if not self.actor.is_owner:
            # Otherwise dropping would free whatever waits behind a gated or rejected todo.
            self._require_own_stop(todo)
            self._require_unhindered(todo._replace(status="open"))
            if todo.follows is not None:
                authority.require_owner(self.actor, "drop a todo that another handed on to")
        return self._close("todo_dropped", todo, "dropped", inputs.body(reason, "reason"))

    def _close(
        self, kind: str, todo: Todo, status: TodoStatus, text: str, **fields: object
    ) -> Todo:
        todo = self._write_back(todo, **({"progressed": True} if status == "done" else {}))
        closed = {"closed_at": self.now, "closed_by": self.actor.id, "stuck": False} | fields
        stopped = NOT_STOPPED | {"reason": "" if status == "done" else text}
        todo = self._change(kind, todo, text, status=status, **closed, **stopped, **NO_LEASE)
        self.session.housekeeping.wake(f"todo_done:{todo.id}", todo.goal_id)
        if todo.kind == "monitor":
            from loopx_kernel.capabilities.monitors.polls import Polls

            Polls(self.session)._ask_about_sleepers(todo)
        return todo

    @operator
    def supersede(
        self, ref: TodoRef | None, title: str, reason: str = "", **fields: Unpack[Placement]
    ) -> Todo:
        """Replace a todo. The replacement, which is returned, inherits all that bound it."""
        old, title = self._todo_or_own(ref), inputs.title(title)
        if old.superseded_by and (new := todos.get(self.db, old.superseded_by)).title == title:
            return new
        self._open_todo(old.number, "supersede")
        if old.kind == "monitor":
            raise Conflict("is_monitor", f"{old.id} is a monitor.", "Drop it and add another.")
        inherited = {name: getattr(old, name) for name in (*_INHERITED, "status", *NOT_STOPPED)}
        inherited |= self.session.todos._validated(self._goal(old.goal_id), fields)
        if inherited["assignee"] != old.assignee:
            authority.require_may_reassign(self.actor, old)
        if self.actor.is_owner:
            inherited |= self._fresh_start()
        # The author stays the same, or an agent could replace a todo in order to drop it.
        inherited["created_by"] = OWNER.id if self.actor.is_owner else old.created_by
        adding = self.session.todos
        new = adding._insert(
            self._goal(old.goal_id), old.kind, title, follows=old.number, **inherited
        )
        self._hand_over(old, new)
        if not old.open_gates:
            adding._gate_risk(new)  # An approval was for the old wording.
        reason = inputs.body(reason, "reason") or f"superseded by {new.id}"
        self._close("todo_superseded", old, "dropped", reason, superseded_by=new.number)
        return self._reassess(new)

    def _hand_over(self, old: Todo, new: Todo) -> None:
        for gate in gates.on_todo(self.db, old.number):
            gates.hold(self.db, gate.number, new.number)
        for earlier in todos.dependencies(self.db, old.number):
            todos.link(self.db, new.number, earlier.number)
        for later in todos.dependants(self.db, old.number):
            todos.link(self.db, later.number, new.number)
        for sleeper in todos.deferred_until(self.db, f"todo_done:{old.id}"):
            if sleeper.goal_id == old.goal_id:
                todos.update(self.db, sleeper.number, resume_when=f"todo_done:{new.id}")

    @operator
    def reopen(self, ref: TodoRef, reason: str = "") -> Todo:
        """Open a done or dropped todo again. What depends on it waits again."""
        authority.require_owner(self.actor, "reopen a todo")
        todo = self._todo(ref)
        if todo.kind == "gate" and todo.is_closed:
            raise Conflict("gate_answered", f"{todo.id} has been answered.", "Ask a new gate.")
        readiness.require_goal_open(self._goal(todo.goal_id))
        if not todo.is_closed:
            return todo
        reopened = {"closed_at": None, "closed_by": None, "superseded_by": None, "last_turn": None}
        fields = {**reopened, **self._fresh_start(), **NOT_STOPPED}
        return self._change(
            "todo_reopened", todo, inputs.body(reason, "reason"), status="open", **fields
        )
