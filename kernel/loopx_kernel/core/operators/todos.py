"""Adding todos, and editing what they say and the order in which they come."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, get_args

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Goal, Risk, Todo, TodoKind, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority, readiness, scope
from loopx_kernel.core.store import gates, todos


class Fields(TypedDict, total=False):
    """What a todo can be given when it is added, or later."""

    description: str
    priority: int | str
    assignee: str | None
    excluded: Sequence[str]
    capabilities: Sequence[str]
    write_scope: Sequence[str]
    check_command: str | None
    """None leaves it to the goal's check; an empty string waives that."""
    label: str | None


class Added(NamedTuple):
    todo: Todo
    is_new: bool


_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "description": lambda value: inputs.body(value, "description"),
    "priority": inputs.priority,
    "assignee": lambda value: None if value is None else inputs.agent_id(value),
    "excluded": lambda value: tuple(map(inputs.agent_id, inputs.names(value, "excluded agent"))),
    "capabilities": lambda value: inputs.names(value, "capability"),
    "write_scope": scope.validate,
    "check_command": lambda value: value and inputs.short_text(value, "check"),
    "label": lambda value: None if value is None else mask_prose(inputs.name(value, "label")),
}
# Each of these restricts who does the work, or where, so only the owner changes it later.
_RESTRICTIONS = {"excluded", "capabilities", "write_scope", "check_command"}


class Todos(Operators):
    def add(
        self,
        title: str,
        *,
        kind: Literal["agent", "owner"] = "agent",
        after: TodoRef | Iterable[TodoRef] = (),
        risk: Risk | None = None,
        topic: str | None = None,
        **fields: Unpack[Fields],
    ) -> Todo:
        """Add a todo that comes `after` others. A risky one starts behind a gate.

        Its `topic` names the decision that it requires, which another gate can then ask for.
        """
        return self.add_once(title, kind=kind, after=after, risk=risk, topic=topic, **fields).todo

    @operator
    def add_once(
        self,
        title: str,
        *,
        kind: Literal["agent", "owner"] = "agent",
        after: TodoRef | Iterable[TodoRef] = (),
        risk: Risk | None = None,
        topic: str | None = None,
        **fields: Unpack[Fields],
    ) -> Added:
        """As `add`, and says whether it is new: a retry returns the open todo that it made."""
        goal, title = self._goal(), inputs.title(title)
        inputs.one_of(kind, "kind", ("agent", "owner"))
        if risk is not None:
            inputs.one_of(risk, "risk", get_args(Risk))
        values = self._validated(goal, fields)
        values["risk"] = risk = risk or (None if topic is None else "dangerous")
        needs = self._todos(after)
        for twin in todos.open_with_title(self.db, goal.id, title, kind):
            if self._is_repeat(twin, values, needs):
                return Added(twin, False)
        todo = self._insert(goal, kind, title, **values)
        for other in needs:
            self._link(todo, other)
        self._gate_risk(todo, topic)
        return Added(todos.get(self.db, todo.number), True)

    def _is_repeat(self, twin: Todo, values: dict[str, Any], needs: list[Todo]) -> bool:
        """A twin that lacks something asked for is another todo; dropping that would lose it."""
        linked = {todo.number for todo in todos.dependencies(self.db, twin.number)}
        linked |= {gate.number for gate in gates.on_todo(self.db, twin.number)}
        return all(todo.number in linked for todo in needs) and all(
            value in (None, (), getattr(twin, name)) for name, value in values.items()
        )

    def _validated(self, goal: Goal, fields: Mapping[str, object]) -> dict[str, Any]:
        for name in fields:
            inputs.one_of(name, "field", _VALIDATORS)
        values: dict[str, Any] = {name: _VALIDATORS[name](value) for name, value in fields.items()}
        if values.get("check_command") is not None:
            authority.require_owner(self.actor, "set a check")
        scope.require_within(values.get("write_scope", ()), goal.write_scope)
        self._require_on_roster(goal, values.get("assignee"))
        return values

    def _insert(
        self, goal: Goal, kind: TodoKind, title: str, number: int | None = None, **values: Any
    ) -> Todo:
        """The one way in for a card of any kind. The values are trusted."""
        readiness.require_goal_open(goal)
        number = number or todos.next_number(self.db)
        inputs.require_room_for(number)
        row = {"number": number, "goal_id": goal.id, "kind": kind, "title": title, "rank": number}
        row |= {"created_by": self.actor.id, "created_at": self.now}
        self.db.insert("todos", row | values)
        todo = todos.get(self.db, number)
        if todo.assignee in todo.excluded:
            raise InvalidInput(
                "invalid_assignee", f"{todo.assignee} is both assigned and excluded."
            )
        if kind != "gate":
            self._log("todo_added", todo, title)
        return todo

    def _gate_risk(self, todo: Todo, topic: str | None = None) -> None:
        if todo.risk:
            question = f"May this {todo.risk} work go ahead: {todo.title}"
            self.session.as_kernel(todo.goal_id).gates.ask(
                question[: inputs.MAX_TITLE_CHARS - 1] + "?", todos=todo, topic=topic, kind="risk"
            )

    @operator
    def edit(
        self,
        ref: TodoRef | None = None,
        *,
        title: str | None = None,
        expected_version: int | None = None,
        **fields: Unpack[Fields],
    ) -> Todo:
        """Change a todo. With `expected_version`, an edit of a stale copy is a conflict."""
        todo = self._todo_or_own(ref)
        readiness.require_not_gate(todo)
        self._require_stake(todo, "edit")
        authority.require_version(todo.id, todo.version, expected_version)
        values = self._validated(self._goal(todo.goal_id), fields)
        if title is not None:
            values["title"] = inputs.title(title)
        values = {name: value for name, value in values.items() if value != getattr(todo, name)}
        if not values:
            return todo
        self._require_may_change(todo, values.keys())
        if todo.holder and "write_scope" in values:
            self.session.leases._clear_the_way(todo, values["write_scope"])
            values["lease_scope"] = values["write_scope"]
        todo = self._change("todo_edited", todo, **values)
        if todo.assignee in todo.excluded:
            raise InvalidInput(
                "invalid_assignee", f"{todo.assignee} is both assigned and excluded."
            )
        return self._write_back(todo)

    def _require_may_change(self, todo: Todo, names: Set[str]) -> None:
        if names & _RESTRICTIONS:
            authority.require_owner(self.actor, "change a todo's scope, check or who may take it")
        if "assignee" in names:
            authority.require_may_reassign(self.actor, todo)
        if "description" in names and todo.created_by != self.actor.id:
            authority.require_owner(self.actor, "change the description of someone else's todo")
        # The owner's answer is about the todo as it was when they were asked.
        was_asked_about = todo.risk or gates.on_todo(self.db, todo.number)
        if todo.is_closed or (names & {"title", "description"} and was_asked_about):
            authority.require_owner(self.actor, "reword a todo that is closed or has had a gate")

    @operator
    def reorder(self, ref: TodoRef, direction: Literal[-1, 1]) -> Todo:
        """Move a todo one place up (-1) or down (1). Passing another priority adopts it."""
        authority.require_owner(self.actor, "reorder todos")
        todo = self._todo(ref)
        readiness.require_open(todo)
        neighbours = todos.neighbours(self.db, todo, direction)
        if not neighbours:
            return todo
        passed = neighbours[0]
        if passed.priority == todo.priority and passed.rank != todo.rank:
            self._change("todo_reordered", passed, rank=todo.rank)
            return self._change("todo_reordered", todo, rank=passed.rank)
        beyond = [other.rank for other in neighbours[1:] if other.priority == passed.priority]
        rank = (passed.rank + beyond[0]) / 2 if beyond else passed.rank + direction / 2
        return self._change("todo_reordered", todo, priority=passed.priority, rank=rank)

    @operator
    def link(self, ref: TodoRef, after: TodoRef) -> Todo:
        """Make a todo wait for another."""
        todo, other = self._todo(ref), self._todo(after)
        readiness.require_not_gate(todo)
        readiness.require_open(todo)
        self._require_stake(todo, "add a dependency to")
        if self._link(todo, other):
            self._log("todo_linked", todo, f"after {other.id}", needs=other.number)
        return todos.get(self.db, todo.number)

    def _link(self, todo: Todo, other: Todo) -> bool:
        if other.goal_id != todo.goal_id:
            raise InvalidInput("other_goal", f"{other.id} belongs to goal {other.goal_id}.")
        if other.kind == "gate":
            # A mere dependency would be met by a rejection too.
            if gates.get(self.db, other.number).decision == "reject":
                raise Conflict("gated", f"The owner said no to {other.id}.")
            return gates.hold(self.db, other.number, todo.number)
        if todos.depends_on(self.db, other.number, todo.number):
            message = f"{todo.id} cannot come after {other.id}: that would make a cycle."
            raise InvalidInput("dependency_cycle", message)
        return todos.link(self.db, todo.number, other.number)

    @operator
    def unlink(self, ref: TodoRef, after: TodoRef) -> Todo:
        authority.require_owner(self.actor, "remove a dependency")
        todo, other = self._todo(ref), self._todo(after)
        readiness.require_not_gate(other)
        if todos.unlink(self.db, todo.number, other.number):
            self._log("todo_unlinked", todo, f"no longer after {other.id}", needs=other.number)
        return todos.get(self.db, todo.number)
