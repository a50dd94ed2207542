"""One caller's reading of the store: the lookups that views and operators share."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Self, TypeVar, cast

from loopx_kernel.core.model import inputs, remedies
from loopx_kernel.core.model.decision import Quota
from loopx_kernel.core.model.records import KERNEL, Actor, Fence, Gate, Goal, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import InvalidInput, NotFound, Refusal
from loopx_kernel.core.project import CoreProject
from loopx_kernel.core.rules import authority, claims
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.rules.claims import Candidate, Claimant
from loopx_kernel.core.store import family, gates, goals, todos, turns
from loopx_kernel.model.record import Record

Confine = Callable[[list[str], str], list[str]]
"""Wraps a command in a sandbox for the folder that it runs in."""
FolderHold = Callable[["Reading", str, bool], Refusal | None]
Briefing = Callable[["Reading", Todo], Iterable[str]]
_GOAL_PREFERENCE = ("active", "paused", "finished", "archived")


class Caller(Record):
    actor: Actor
    goal_id: str | None = None
    turn_instance_id: str | None = None
    fence: Fence | None = None
    stuck_limit: int | None = None
    confine: Confine | None = None
    confine_is_sandbox: bool = True
    awaited_figures: tuple[str, ...] = ()
    is_go_between: bool = False
    """The caller holds claims on behalf of agents that it starts, and they see none of its replies.
    """
    may_be_subagent: bool = False
    """The caller may be a subagent using its agent's name, so the agent may never see the reply."""

    def confined_to(self, workdir: str) -> Callable[[list[str]], list[str]] | None:
        confine = self.confine
        return confine and (lambda argv: confine(argv, workdir))


class Reading:
    """Lookups on behalf of one caller. Call them inside `project.reading()` or a write."""

    def __init__(
        self,
        project: CoreProject,
        caller: Caller,
        holds: Sequence[FolderHold],
        briefings: Sequence[Briefing],
    ) -> None:
        self.project, self.db = project, project.db
        self.caller, self.actor = caller, caller.actor
        self._holds, self.briefings = holds, briefings

    def acting_as(self, caller: Caller) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), caller=caller, actor=caller.actor)
        return other

    def as_kernel(self, goal_id: str) -> Self:
        """For what the kernel does by its own rules, such as gating a stuck todo."""
        return self.acting_as(Caller(KERNEL, goal_id))

    @property
    def now(self) -> float:
        return self.project.now

    def goal(self, goal_id: str | None = None) -> Goal:
        """The named goal, or the caller's, or the only one that could be meant."""
        if (named := goal_id or self.caller.goal_id) is not None:
            if goal := goals.get(self.db, inputs.name(named, "goal id")):
                return goal
            message = f"There is no goal {named!r}."
            raise NotFound("unknown_goal", message, remedies.LIST_GOALS, named)
        every = goals.every(self.db)
        for status in _GOAL_PREFERENCE:
            candidates = [goal for goal in every if goal.status == status]
            if len(candidates) == 1:
                return candidates[0]
            if candidates:
                ids = [goal.id for goal in candidates[:8]] + (["…"] if candidates[8:] else [])
                message = f"There are {len(candidates)} {status} goals: {', '.join(ids)}."
                raise InvalidInput("ambiguous_goal", message, remedies.NAME_GOAL)
        raise NotFound("no_goal", "This project has no goal.", remedies.START_GOAL)

    def todo(self, ref: TodoRef) -> Todo:
        goal_id = self.caller.goal_id
        ref = ref.number if isinstance(ref, Todo | Gate) else ref
        in_goal = [todo for todo in self.todos_named(ref) if goal_id in (None, todo.goal_id)]
        if len(in_goal) == 1:
            return in_goal[0]
        if in_goal:
            message = f"{ref} names a todo in {len(in_goal)} goals."
            raise InvalidInput("ambiguous_goal", message, remedies.NAME_GOAL)
        where = f" in goal {self.goal().id}" if goal_id else ""
        raise NotFound("unknown_todo", f"There is no todo {ref}{where}.", remedies.LIST_TODOS)

    def todos(self, refs: TodoRef | Iterable[TodoRef]) -> list[Todo]:
        return [self.todo(ref) for ref in ([refs] if isinstance(refs, TodoRef) else refs)]

    def todos_named(self, ref: int | str) -> list[Todo]:
        spelling = inputs.name(str(ref), "todo id").lower()
        if spelling.startswith("todo_") and (imported := todos.with_alias(self.db, spelling)):
            return imported
        digits = spelling.removeprefix("todo_").removeprefix("#")
        is_number = digits.isascii() and digits.isdigit() and int(digits) <= inputs.MAX_NUMBER
        return [todo] if is_number and (todo := todos.find(self.db, int(digits))) else []

    def gate(self, ref: TodoRef) -> Gate:
        card = self.todo(ref)
        if card.kind != "gate":
            message = f"{card.name} is not a gate."
            raise InvalidInput("not_a_gate", message, remedies.LIST_GATES, card.id)
        return gates.get(self.db, card.number)

    def turn(self, turn_id: int) -> Turn:
        turn = turns.find(self.db, inputs.count(turn_id, "turn id"))
        if turn is None or self.caller.goal_id not in (None, turn.goal_id):
            raise NotFound("no_turn", f"There is no turn {turn_id}.", remedies.SEE_HISTORY)
        return turn

    def last_turn(self, todo: Todo) -> Turn | None:
        return turns.find(self.db, todo.last_turn)

    def todo_of(self, turn: Turn | None) -> Todo | None:
        return todos.get(self.db, turn.todo) if turn and turn.todo else None

    def own_turn(self, ref: TodoRef | None = None) -> Turn | None:
        """The turn that the caller names, or else its latest (on this todo)."""
        todo = None if ref is None else self.todo(ref)
        goal_id = todo.goal_id if todo else self.caller.goal_id
        if instance_id := self.caller.turn_instance_id:
            named = turns.with_instance_id(self.db, goal_id, self.actor.id, instance_id)
            if named and (todo is None or named.todo == todo.number):
                return named
        if todo:
            return turns.latest_on(self.db, todo.number, self.actor.id)
        return turns.latest_by(self.db, goal_id, self.actor.id)

    def own_todo(self) -> Todo | None:
        """The caller's current todo: that of its latest turn, or one transferred to it since.

        Any other todo that it holds is ignored, since a retried command could otherwise complete
        it.
        """
        todo = self.todo_of(turn := self.own_turn())
        if turn and todo and (turn.settled_at is None or todo.holder == self.actor.id):
            return todo
        held = todos.best_held_by(self.db, todo.goal_id if todo else self.goal().id, self.actor.id)
        if held and not (todo and turns.latest_on(self.db, held.number, self.actor.id)):
            return held
        return todo

    def todo_or_own(self, ref: TodoRef | None) -> Todo:
        if todo := self.own_todo() if ref is None else self.todo(ref):
            return todo
        remedy = remedies.NAME_TODO if self.actor.is_owner else remedies.NAME_OR_CLAIM
        raise NotFound(
            "no_claim", f"No todo was named, and {self.actor.id} has not claimed one.", remedy
        )

    def quota(self, goal: Goal) -> Quota:
        limits = goals.budget(self.db, goal.budget_id)
        start = self.now - limits.window_seconds
        spent, unsettled = turns.spent_since(self.db, limits.id, start)
        must_return = max(spent - limits.allowed_slots + 1, 1)
        began = turns.start_of_slot(self.db, limits.id, start, must_return) if spent else None
        returns_at = began and began + limits.window_seconds
        return Quota(limits, spent, unsettled, returns_at, *goals.has_figures(self.db, limits.id))

    def judged_turns(self, todo: Todo) -> tuple[list[Turn], int]:
        """The turns that count towards the todo being stuck, latest first, and their limit."""
        turn = self.last_turn(todo)
        limit = turn.stuck_limit if turn else self.goal(todo.goal_id).stuck_limit
        return turns.under_judgment(self.db, todo, limit), limit

    def authors(self, todo: Todo) -> set[str]:
        """Everyone who worked on the todo, or on one that it replaced."""
        worked = (turns.agents_on(self.db, number) for number in todos.lineage(self.db, todo))
        return set(filter(None, [todo.holder])).union(*worked)

    def claimant(self, goal: Goal) -> Claimant:
        name = claims.principal(self.actor.id)
        agent = goals.agent(self.db, goal.id, name)
        stopped_by = gates.stopping(self.db, goal.id, None if self.actor.is_owner else name)
        return Claimant(self.actor, agent, goal, stopped_by, self.now)

    def candidate(self, todo: Todo, globs: Sequence[str] | None = None) -> Candidate:
        """The todo with its obstacles. `globs` overrides the paths that its lease would reserve."""
        if globs is None:
            globs = todo.lease_scope if todo.holder == self.actor.id else todo.write_scope
        return Candidate(
            todo,
            gates.on_todo(self.db, todo.number) if todo.open_gates else (),
            todos.dependencies(self.db, todo.number) if todo.unmet else (),
            claims.overlapping(todo, globs, todos.with_scoped_lease(self.db)) if globs else (),
            self._stopped_above(todo) if todo.stops_above else None,
        )

    def _stopped_above(self, todo: Todo) -> Candidate:
        above = family.ancestors(self.db, todo)
        return self.candidate(next(p for p in above if p.stops_above < todo.stops_above), ())

    def hold_on(self, workdir: str, *, for_proof: bool = False) -> Refusal | None:
        """The refusal that stops work from starting, or being proven, in this folder, if any."""
        return next(filter(None, (hold(self, workdir, for_proof) for hold in self._holds)), None)

    def require_unhindered(self, todo: Todo) -> None:
        claims.require_unhindered(self.claimant(self.goal(todo.goal_id)), self.candidate(todo, ()))

    def require(self, act: Act, subject: Goal | Todo | None = None) -> None:
        """Refuse unless the caller may do this: by its roles, its lease's fence and the roster."""
        todo = subject if isinstance(subject, Todo) else None
        is_holders = todo is not None and "holder" in act.roles
        last_turn = self.last_turn(todo) if todo and is_holders else None
        authority.require(act, self.actor, todo, last_turn)
        if todo and is_holders and self.caller.fence:
            authority.require_fence(todo, self.caller.fence)
        if act.needs_roster and subject and not self.actor.is_owner:
            goal = self.goal(subject.goal_id) if isinstance(subject, Todo) else subject
            self.require_on_roster(goal, self.actor.id)

    def require_on_roster(self, goal: Goal, agent_id: str | None) -> None:
        """Refuse a name that is not on a fixed roster.

        A misspelt name would otherwise bind nobody.
        """
        if goal.roster_fixed and agent_id is not None:
            name = claims.principal(agent_id)
            authority.require_on_roster(goal, name, goals.agent(self.db, goal.id, name))


class Reader:
    """A group of views."""

    def __init__(self, read: Reading) -> None:
        self.read, self.db = read, read.db


Method = TypeVar("Method", bound=Callable[..., Any])


def view(method: Method) -> Method:
    """Run a reader's method on one consistent reading of the store."""

    @wraps(method)
    def run(self: Reader, /, *args: Any, **kwargs: Any) -> Any:
        with self.db.reading():
            return method(self, *args, **kwargs)

    return cast(Method, run)
