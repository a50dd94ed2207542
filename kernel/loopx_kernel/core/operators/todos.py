"""Adding todos, and editing what they say and the order in which they come."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Literal, TypedDict, Unpack, get_args

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import Goal, Risk, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.operators import parents
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority, moves, scope
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.model.record import Record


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


class WorkFields(Fields, total=False):
    """`Fields`, plus the fields that a monitor cannot have."""

    kind: Literal["agent", "owner"]
    risk: Risk | None
    """A risky todo waits behind a gate."""
    parent: TodoRef | None
    """The todo that groups it, which is then done when its children are."""
    is_optional: bool
    """Its parent can be done without it."""


class Addition(WorkFields, total=False):
    """What a todo can be given only when it is added."""

    after: TodoRef | Iterable[TodoRef]
    topic: str | None
    """Names the decision that it requires, so that a gate with the same topic can cover it."""


class Added(Record):
    todo: Todo
    is_new: bool


def _choice(value: str, what: str, choices: Iterable[str]) -> str:
    inputs.one_of(value, what, choices)
    return value


_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "description": lambda value: inputs.body(value, "description"),
    "priority": inputs.priority,
    "assignee": lambda value: None if value is None else inputs.agent_id(value),
    "excluded": lambda value: tuple(map(inputs.agent_id, inputs.names(value, "excluded agent"))),
    "capabilities": lambda value: inputs.names(value, "capability"),
    "write_scope": inputs.write_scope,
    "check_command": lambda value: value and inputs.short_text(value, "check"),
    "label": lambda value: None if value is None else mask_prose(inputs.name(value, "label")),
}
_WORK_VALIDATORS = _VALIDATORS | {
    "kind": lambda value: _choice(value, "kind", ("agent", "owner")),
    "risk": lambda value: None if value is None else _choice(value, "risk", get_args(Risk)),
    "parent": lambda value: value,
    "is_optional": bool,
}
# Who may change each of these once the todo has been added.
_GUARDED = {
    **dict.fromkeys(
        ("excluded", "capabilities", "write_scope", "check_command"), authority.RESTRICT
    ),
    "assignee": authority.REASSIGN,
    "description": authority.DESCRIBE,
    "is_optional": authority.REGROUP,
}


def validated(
    read: Reading,
    goal: Goal,
    fields: Mapping[str, object],
    validators: Mapping[str, Callable[[Any], object]] = _VALIDATORS,
) -> dict[str, Any]:
    for name in fields:
        inputs.one_of(name, "field", validators)
    values: dict[str, Any] = {name: validators[name](value) for name, value in fields.items()}
    if values.get("parent") is not None:
        values["parent"] = read.todo(values["parent"]).number
    if values.get("check_command") is not None:
        read.require(authority.SET_CHECK)
    scope.require_within(values.get("write_scope", ()), goal.write_scope)
    read.require_on_roster(goal, values.get("assignee"))
    return values


def is_repeat(read: Reading, twin: Todo, values: dict[str, Any], needs: list[Todo]) -> bool:
    """Whether `twin`, an open todo with the same title, already has all that is asked for."""
    linked = {todo.number for todo in todos.dependencies(read.db, twin.number)}
    linked |= {gate.number for gate in gates.on_todo(read.db, twin.number)}
    return all(todo.number in linked for todo in needs) and all(
        value in (None, (), getattr(twin, name)) for name, value in values.items()
    )


def add_dependency(tx: Transaction, todo: Todo, other: Todo) -> bool:
    """Make `todo` wait for `other`. Returns False if it already did."""
    if other.goal_id != todo.goal_id:
        message = (
            f"{todo.name} cannot come after {other.name}, which is in another goal "
            f"({other.goal_id})."
        )
        raise InvalidInput("other_goal", message, subject=other.id)
    if other.kind == "gate":
        # A mere dependency would be met by a rejection too.
        if gates.get(tx.db, other.number).decision == "reject":
            raise Conflict(
                "gated",
                f"{todo.name} cannot come after gate {other.name}, which the owner has rejected.",
                subject=other.id,
            )
        return gates.hold(tx.db, other.number, todo.number)
    if todos.depends_on(tx.db, other.number, todo.number):
        message = f"{todo.name} cannot come after {other.name}: that would make a cycle."
        raise InvalidInput("dependency_cycle", message, subject=todo.id)
    return todos.link(tx.db, todo.number, other.number)


def gate_risk(tx: Transaction, todo: Todo, topic: str | None = None) -> None:
    if todo.risk:
        question = f"May this {todo.risk} work go ahead: {todo.title}"[: inputs.MAX_TITLE_CHARS - 1]
        topic = None if topic is None else mask_prose(inputs.name(topic, "topic"))
        tx.as_kernel(todo.goal_id).open_gate("risk", f"{question}?", holds=[todo], topic=topic)


class Todos(Operators):
    def add(self, title: str, **fields: Unpack[Addition]) -> Todo:
        """Add a todo, by default for agents. `after` names the todos that it must wait for."""
        return self.add_once(title, **fields).todo

    @operator
    def add_once(self, title: str, **fields: Unpack[Addition]) -> Added:
        """Like `add`, but also says whether the todo is new.

        A retry returns the existing open todo.
        """
        tx, goal, title = self.tx, self.tx.goal(), inputs.title(title)
        after, topic = fields.pop("after", ()), fields.pop("topic", None)
        values, needs = validated(tx, goal, fields, _WORK_VALIDATORS), tx.todos(after)
        kind = values.pop("kind", "agent")
        values["risk"] = values.get("risk") or (None if topic is None else "dangerous")
        for twin in todos.open_with_title(self.db, goal.id, title, kind):
            if is_repeat(tx, twin, values, needs):
                return Added(twin, False)
        if values.get("parent"):
            parents.require_may_group(tx, tx.todo(values["parent"]), goal.id)
        todo = tx.insert_todo(goal, kind, title, **values)
        for other in needs:
            add_dependency(tx, todo, other)
        gate_risk(tx, todo, topic)
        return Added(todos.get(self.db, todo.number), True)

    @operator
    def edit(
        self,
        ref: TodoRef | None = None,
        *,
        title: str | None = None,
        expected_version: int | None = None,
        **fields: Unpack[WorkFields],
    ) -> Todo:
        """Change a todo. With `expected_version`, an edit of a stale copy is a conflict.

        If the owner changes its title or description, its agent is told in a note.
        """
        from loopx_kernel.core.operators.steering import follow_rewording

        todo = self.tx.todo_or_own(ref)
        self.edit_quietly(todo, title=title, expected_version=expected_version, **fields)
        follow_rewording(self.tx, todo)
        return todos.get(self.db, todo.number)

    @operator
    def edit_quietly(
        self,
        ref: TodoRef,
        *,
        title: str | None = None,
        expected_version: int | None = None,
        **fields: Unpack[WorkFields],
    ) -> None:
        """Like `edit`, for a caller that judges for itself whether the agent must be told."""
        tx, todo = self.tx, self.tx.todo(ref)
        moves.require_not_gate(todo)
        tx.require(authority.EDIT, todo)
        authority.require_version(todo, expected_version)
        values = validated(tx, tx.goal(todo.goal_id), fields, _WORK_VALIDATORS)
        if title is not None:
            values["title"] = inputs.title(title)
        values = {name: value for name, value in values.items() if value != getattr(todo, name)}
        if not values:
            return
        self._require_may_change(todo, values.keys())
        self._require_sound(todo, values)
        if "kind" in values:
            todo = tx.release(tx.write_back(todo), "handed over")
        if todo.holder and "write_scope" in values:
            tx.clear_the_way(todo, values["write_scope"])
            values["lease_scope"] = values["write_scope"]
        former_parent, todo = todo.parent, tx.change(events.TODO_EDITED, todo, **values)
        inputs.require_assignable(todo.assignee, todo.excluded)
        tx.follow_children(todo.parent)
        tx.follow_children(former_parent)
        todo = tx.write_back(todo)
        if "risk" in values:
            gate_risk(tx, todo)
            tx.release(todo, "It waits for the owner.")

    def _require_sound(self, todo: Todo, values: dict[str, Any]) -> None:
        if todo.children:
            parents.require_no_terms_of_work(todo, values)
        if values.get("parent"):
            parents.require_may_move(self.tx, todo, self.tx.todo(values["parent"]))
        if values.keys() & {"kind", "risk"}:
            moves.require_open(todo)
        if "kind" in values and (todo.kind == "monitor" or todo.step):
            what = "a step of a lane" if todo.step else "a monitor"
            message = (
                f"{todo.name} is {what}, so it cannot be moved between the owner and the agents."
            )
            raise Conflict("cannot_hand_over", message, subject=todo.id)
        if "risk" in values and values["risk"] is None:
            message = f"{todo.name} is marked as {todo.risk} work, and that mark cannot be removed."
            raise Conflict("risk_stays", message, "To let it run, approve its gate.", todo.id)

    def _require_may_change(self, todo: Todo, names: Set[str]) -> None:
        for name, act in _GUARDED.items():
            if name in names:
                self.tx.require(act, todo)
        # Otherwise an agent could escape a stopped parent, or take the owner's work.
        if "parent" in names and todo.parent is not None:
            self.tx.require(authority.REGROUP, todo)
        if ("kind" in names and todo.kind == "owner") or ("risk" in names and todo.risk):
            self.tx.require(authority.RESTRICT, todo)
        # The owner's answer is about the todo as it was when they were asked.
        was_asked_about = todo.risk or gates.on_todo(self.db, todo.number)
        if todo.is_closed or (names & {"title", "description"} and was_asked_about):
            self.tx.require(authority.REWORD_DECIDED, todo)

    @operator
    def reorder(self, ref: TodoRef, direction: Literal[-1, 1]) -> Todo:
        """Move a todo one place up (-1) or down (1).

        It takes the priority of the todo that it passes.
        """
        self.tx.require(authority.REORDER)
        todo = self.tx.todo(ref)
        moves.require_open(todo)
        neighbours = todos.neighbours(self.db, todo, direction)
        if not neighbours:
            return todo
        passed = neighbours[0]
        if passed.priority == todo.priority and passed.rank != todo.rank:
            self.tx.change(events.TODO_REORDERED, passed, rank=todo.rank)
            return self.tx.change(events.TODO_REORDERED, todo, rank=passed.rank)
        beyond = [other.rank for other in neighbours[1:] if other.priority == passed.priority]
        rank = (passed.rank + beyond[0]) / 2 if beyond else passed.rank + direction / 2
        return self.tx.change(events.TODO_REORDERED, todo, priority=passed.priority, rank=rank)

    @operator
    def link(self, ref: TodoRef, after: TodoRef) -> Todo:
        """Make a todo wait for another."""
        todo, other = self.tx.todo(ref), self.tx.todo(after)
        moves.require_not_gate(todo)
        moves.require_open(todo)
        self.tx.require(authority.LINK, todo)
        if add_dependency(self.tx, todo, other):
            self.tx.log(events.TODO_LINKED, todo, f"after {other.name}", needs=other.number)
        return todos.get(self.db, todo.number)

    @operator
    def unlink(self, ref: TodoRef, after: TodoRef) -> Todo:
        self.tx.require(authority.UNLINK)
        todo, other = self.tx.todo(ref), self.tx.todo(after)
        moves.require_not_gate(other)
        if todos.unlink(self.db, todo.number, other.number):
            text = f"no longer after {other.name}"
            self.tx.log(events.TODO_UNLINKED, todo, text, needs=other.number)
        return todos.get(self.db, todo.number)
