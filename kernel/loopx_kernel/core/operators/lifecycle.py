"""Blocking, deferring, dropping, superseding and reopening todos."""

from typing import TypedDict, Unpack

from loopx_kernel.core.model import inputs, times
from loopx_kernel.core.model.records import OWNER, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.operators.todos import gate_risk, validated
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.store import family, gates, goals, todos
from loopx_kernel.core.transaction import Operators, operator

_CONDITIONS = (
    "todo_done:ID, resume_at:TIME, capacity_available:NAME, monitor_changed:ID or pr_merged:#N"
)
_INHERITED = (
    *("description", "priority", "rank", "assignee", "excluded", "capabilities", "write_scope"),
    *("check_command", "risk", "label", "step", "judged_after", "waived_verdict", "status"),
    *("parent", "is_optional", "steered", *moves.NOT_STOPPED),
)


class Placement(TypedDict, total=False):
    """The fields in which a replacement may differ from the todo that it replaces."""

    priority: int | str
    assignee: str | None


def awaited(read: Reading, todo: Todo, ref: str) -> Todo:
    """The todo that a deferral waits for. Refuses a cycle."""
    other = read.as_kernel(todo.goal_id).todo(ref)
    if todos.depends_on(read.db, other.number, todo.number):
        message = f"{todo.name} cannot wait for {other.name}: that would make a cycle."
        raise InvalidInput("dependency_cycle", message, subject=todo.id)
    return other


class Lifecycle(Operators):
    def _movable(self, ref: TodoRef | None, move: moves.Move, act: authority.Act) -> Todo:
        todo = self.tx.todo_or_own(ref)
        moves.require(move, todo)
        self.tx.require(act, todo)
        return todo

    def _stop(self, move: moves.Move, todo: Todo, reason: str, **fields: object) -> Todo:
        self.tx.require(authority.CHANGE_STOP, todo)
        reason = inputs.body(reason, "reason")
        if reason and not self.tx.actor.is_owner:
            self.tx.add_evidence(todo, "blocker", reason)
        return self.tx.move(move, todo, reason, **fields)

    @operator
    def block(self, ref: TodoRef | None = None, reason: str = "") -> Todo:
        """Set a todo aside until someone unblocks it. Its lease ends."""
        return self._stop(moves.BLOCK, self._movable(ref, moves.BLOCK, authority.BLOCK), reason)

    @operator
    def defer(self, ref: TodoRef | None = None, until: str | None = None, reason: str = "") -> Todo:
        """Set a todo aside until a condition holds, when it wakes by itself."""
        todo = self._movable(ref, moves.DEFER, authority.DEFER)
        if until is None:
            return self._stop(moves.DEFER, todo, reason)
        condition, wake_at, holds = self._condition(todo, inputs.name(until, "condition"))
        self._stop(moves.DEFER, todo, reason, resume_when=condition, wake_at=wake_at)
        if holds:
            self.tx.wake(condition, todo.goal_id)
        return todos.get(self.db, todo.number)

    def _condition(self, todo: Todo, text: str) -> tuple[str, float | None, bool]:
        """Parse a condition into its canonical text, its wake time if any, and whether it holds
        now."""
        kind, _, subject = (part.strip() for part in text.partition(":"))
        if kind == "resume_at":
            wake_at = times.parse_time(subject, self.tx.now)
            return f"{kind}:{times.iso(wake_at)}", wake_at, wake_at <= self.tx.now
        if kind == "todo_done" and subject:
            other = awaited(self.tx, todo, subject)
            moves.require_not_gate(other)
            return f"{kind}:{other.id}", None, other.is_closed
        if kind == "capacity_available" and subject:
            agents = goals.agents(self.db, todo.goal_id)
            return f"{kind}:{subject}", None, any(subject in a.capabilities for a in agents)
        for may_defer in self.tx.joins.may_defer if subject else ():
            if condition := may_defer(self.tx, todo, kind, subject):
                return condition, None, False
        raise InvalidInput(
            "invalid_condition",
            f"{text!r} is not a condition that a todo can wait for.",
            f"Use {_CONDITIONS}.",
        )

    @operator
    def unblock(self, ref: TodoRef, reason: str = "") -> Todo:
        """Open a blocked or deferred todo again. An agent may undo only its own stop."""
        tx, todo = self.tx, self.tx.todo(ref)
        if todo.status == "open":
            tx.require_unhindered(todo)  # Refuses with what the todo is really waiting for.
            return todo
        self._movable(todo, moves.UNBLOCK, authority.CHANGE_STOP)
        fields = tx.fresh_start(overrule=False) if tx.actor.is_owner else {}
        if reason := inputs.body(reason, "reason"):
            tx.add_evidence(todo, "note", f"Unblocked: {reason}")
        return tx.move(moves.UNBLOCK, todo, reason, **fields)

    @operator
    def drop(self, ref: TodoRef, reason: str = "") -> Todo:
        """Close a todo, and any under it, without doing it. What depended on it goes ahead."""
        tx, reason = self.tx, inputs.body(reason, "reason")
        todo = self._droppable(ref)
        for number in family.descendants(self.db, todo.number) if todo.children else ():
            if not todos.get(self.db, number).is_closed:
                tx.move_alone(moves.DROP, self._droppable(number), reason)
        return tx.move(moves.DROP, todos.get(self.db, todo.number), reason)

    def _droppable(self, ref: TodoRef) -> Todo:
        tx, todo = self.tx, self._movable(ref, moves.DROP, authority.DROP)
        tx.require(authority.GIVE_UP_ON, todo)
        if not tx.actor.is_owner:
            # Otherwise dropping would free whatever waits behind a gated or rejected todo.
            tx.require(authority.CHANGE_STOP, todo)
            tx.require_unhindered(todo._replace(status="open"))
        if todo.follows is not None:
            tx.require(authority.DROP_HANDED_ON, todo)
        return todo

    @operator
    def supersede(
        self, ref: TodoRef | None, title: str, reason: str = "", **fields: Unpack[Placement]
    ) -> Todo:
        """Replace a todo, and return the replacement, which inherits every restriction on it."""
        tx, old, title = self.tx, self.tx.todo_or_own(ref), inputs.title(title)
        if old.superseded_by and (new := todos.get(self.db, old.superseded_by)).title == title:
            return new
        self._movable(old, moves.SUPERSEDE, authority.SUPERSEDE)
        moves.require_not_parent(old)
        if old.kind == "monitor":
            advice = "Drop it and add a new monitor instead."
            raise Conflict(
                "is_monitor",
                f"{old.name} is a monitor, and a monitor cannot be superseded.",
                advice,
                old.id,
            )
        goal = tx.goal(old.goal_id)
        inherited = {name: getattr(old, name) for name in _INHERITED} | validated(tx, goal, fields)
        if inherited["assignee"] != old.assignee:
            tx.require(authority.REASSIGN, old)
        # The author stays the same, or an agent could replace a todo in order to drop it.
        inherited["created_by"] = old.created_by
        if tx.actor.is_owner:
            inherited |= tx.fresh_start(overrule=True) | {"created_by": OWNER.id}
        new = tx.insert_todo(goal, old.kind, title, follows=old.number, **inherited)
        self._hand_over(old, new)
        if not old.open_gates:
            gate_risk(tx, new)  # An approval was for the old wording.
        reason = inputs.body(reason, "reason") or f"superseded by {new.name}"
        tx.move(moves.SUPERSEDE, old, reason, superseded_by=new.number)
        return tx.reassess(new.number)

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
        tx = self.tx
        tx.require(authority.REOPEN)
        todo = tx.todo(ref)
        if todo.kind == "gate" and todo.is_closed:
            message = f"{todo.name} is a gate that has been answered, so it cannot be reopened."
            raise Conflict(
                "gate_answered", message, "To ask the question again, add a new gate.", todo.id
            )
        moves.require_goal_open(tx.goal(todo.goal_id))
        if not todo.is_closed:
            return todo
        reason = inputs.body(reason, "reason")
        if todo.children:
            return self._reopen_parent(todo, reason)
        if reason:  # So that the next agent reads it in its brief.
            tx.add_evidence(todo, "note", f"Reopened: {reason}")
        return tx.move(moves.REOPEN, todo, reason, **tx.fresh_start(overrule=True))

    def _reopen_parent(self, parent: Todo, reason: str) -> Todo:
        """Reopen a parent by reopening the todos that were dropped with it."""
        for number in family.descendants(self.db, parent.number):
            todo = todos.get(self.db, number)
            was_dropped_with_it = (todo.status, todo.closed_at) == ("dropped", parent.closed_at)
            if was_dropped_with_it and not (todo.children or todo.superseded_by):
                self.reopen(number, reason)
        if (parent := todos.get(self.db, parent.number)).is_closed:
            moves.require_not_parent(parent)
        return parent
