"""What operators and views share: finding the goal, todo and turn that a call is about."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Gate, Goal, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import InvalidInput, NotFound
from loopx_kernel.core.store import goals, todos, turns
from loopx_kernel.session import Session

_GOAL_PREFERENCE = ("active", "paused", "finished", "archived")


class Area:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.project = session.project
        self.db = session.project.db
        self.actor = session.actor

    @property
    def now(self) -> float:
        return self.project.now

    def _goal(self, goal_id: str | None = None) -> Goal:
        """The named goal, or the session's, or the only one that could be meant."""
        if (named := goal_id or self.session.goal_id) is not None:
            if goal := goals.get(self.db, inputs.name(named, "goal id")):
                return goal
            raise NotFound("unknown_goal", f"There is no goal {named!r}.", "See `loopx goal list`.")
        every = goals.every(self.db)
        for status in _GOAL_PREFERENCE:
            candidates = [goal for goal in every if goal.status == status]
            if len(candidates) == 1:
                return candidates[0]
            if candidates:
                ids = ", ".join(goal.id for goal in candidates[:8]) + ", …" * (len(candidates) > 8)
                message = f"There are {len(candidates)} {status} goals: {ids}."
                raise InvalidInput("ambiguous_goal", message, "Name one with --goal-id.")
        hint = "Start one with `loopx start-goal --goal-text '...'`."
        raise NotFound("no_goal", "This project has no goal.", hint)

    def _todo(self, ref: TodoRef) -> Todo:
        goal_id = self.session.goal_id
        ref = ref.number if isinstance(ref, Todo | Gate) else ref
        matches = self._todos_named(ref)
        in_goal = [todo for todo in matches if goal_id in (None, todo.goal_id)]
        if len(in_goal) == 1:
            return in_goal[0]
        if in_goal:
            message = f"{ref} names a todo in {len(in_goal)} goals."
            raise InvalidInput("ambiguous_goal", message, "Name one with --goal-id.")
        where = f" in goal {self._goal().id}" if goal_id else ""
        raise NotFound("unknown_todo", f"There is no todo {ref}{where}.", "See `loopx todo list`.")

    def _todos(self, refs: TodoRef | Iterable[TodoRef]) -> list[Todo]:
        return [self._todo(ref) for ref in ([refs] if isinstance(refs, TodoRef) else refs)]

    def _todos_named(self, ref: int | str) -> list[Todo]:
        spelling = inputs.name(str(ref), "todo id").lower()
        if spelling.startswith("todo_") and (imported := todos.with_alias(self.db, spelling)):
            return imported
        digits = spelling.removeprefix("todo_").removeprefix("#")
        if digits.isascii() and digits.isdigit() and int(digits) <= inputs.MAX_NUMBER:
            todo = todos.find(self.db, int(digits))
            return [todo] if todo else []
        return []

    def _own_turn(self, todo: Todo | None = None) -> Turn | None:
        """The turn that the session names, or else the caller's latest (on this todo)."""
        goal_id = todo.goal_id if todo else self.session.goal_id
        if instance_id := self.session.turn_instance_id:
            named = turns.with_instance_id(self.db, goal_id, self.actor.id, instance_id)
            if named and (todo is None or named.todo == todo.number):
                return named
        if todo:
            return turns.latest_on(self.db, todo.number, self.actor.id)
        return turns.latest_by(self.db, goal_id, self.actor.id)

    def _own_todo(self) -> Todo | None:
        """What the caller is working on: its latest turn's todo, or one handed to it since.

        Another todo that it merely holds is never meant, or a retry could complete that one.
        """
        turn = self._own_turn()
        todo = todos.get(self.db, turn.todo) if turn and turn.todo else None
        if turn and todo and (turn.settled_at is None or todo.holder == self.actor.id):
            return todo
        held = todos.best_held_by(self.db, todo.goal_id if todo else self._goal().id, self.actor.id)
        if held and not (todo and turns.latest_on(self.db, held.number, self.actor.id)):
            return held
        return todo

    def _todo_or_own(self, ref: TodoRef | None) -> Todo:
        todo = self._own_todo() if ref is None else self._todo(ref)
        if todo is None:
            hint = "Name a todo with --todo-id" + (
                "." if self.actor.is_owner else ", or claim one."
            )
            raise NotFound("no_claim", f"{self.actor.id} holds no todo.", hint)
        return todo


_Area = TypeVar("_Area", bound=Area)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def view(
    method: Callable[Concatenate[_Area, _Arguments], _Result],
) -> Callable[Concatenate[_Area, _Arguments], _Result]:
    """Run the method on one consistent reading of the store."""

    @wraps(method)
    def run(self: _Area, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with self.project.reading():
            return method(self, *args, **kwargs)

    return run


def operator(
    method: Callable[Concatenate[_Area, _Arguments], _Result],
) -> Callable[Concatenate[_Area, _Arguments], _Result]:
    """Run the method as one transaction, so that a refusal changes nothing."""

    @wraps(method)
    def run(self: _Area, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with self.project.writing():
            return method(self, *args, **kwargs)

    return run
