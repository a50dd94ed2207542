"""Undoing a move of the owner's. Nothing is erased: the log records the reversal."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from loopx_kernel.capabilities.board import store
from loopx_kernel.capabilities.board.records import GATE_REOPENED, MOVE_UNDONE, TODO_RESTORED
from loopx_kernel.capabilities.changes.records import (
    CHANGE_HANDED_ON,
    CHANGE_RECORDED,
    CHANGE_SENT_BACK,
)
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import KERNEL, OWNER, Event, Goal, Todo
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.operators import parents
from loopx_kernel.core.operators.goals import Goals
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.steering import follow_rewording
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.store import family, gates, goals, log, todos
from loopx_kernel.core.transaction import Operators, operator

UNDO = authority.Act("undo a move", remedy="")

# These events record facts, which stay true when their move is undone.
_FACTS = {
    *(events.EVIDENCE_ADDED, events.LOOP_STOPPED, events.LEASE_SUPERSEDED),
    *(events.TURN_REPORTED, events.PROPOSAL_ACCEPTED, events.FILES_CHANGED),
    CHANGE_RECORDED,
}
_TODO_CHANGES = {
    *(events.TODO_EDITED, events.TODO_REORDERED, events.TODO_BLOCKED, events.TODO_DEFERRED),
    *(events.TODO_UNBLOCKED, events.TODO_WOKE, events.TODO_COMPLETED, events.TODO_DROPPED),
    *(events.TODO_SUPERSEDED, events.TODO_REOPENED),
    *(events.LEASE_CLAIMED, events.LEASE_RELEASED, events.LEASE_TAKEN_BACK),
    events.LEASE_TRANSFERRED,
}
_LET_WORK_ON = {events.GOAL_RESUMED, events.GOAL_REOPENED, events.GOAL_CONFIGURED}
_GOAL_STATUSES = {
    *(events.GOAL_PAUSED, events.GOAL_RESUMED),
    *(events.GOAL_FINISHED, events.GOAL_ARCHIVED, events.GOAL_REOPENED),
}
_FINAL: dict[str, str] = {
    events.GATE_ASKED: "A gate cannot be withdrawn; answer it instead.",
    CHANGE_HANDED_ON: "Its work has been handed in for review or landing; send it back instead.",
    CHANGE_SENT_BACK: "Your comments have gone to the next worker; add a note instead.",
    events.GOAL_STARTED: "A goal cannot be deleted; archive it instead.",
    events.TURN_VOIDED: "A turn that was given back cannot be charged again.",
}


def _refusal(reason: str, subject: str | None = None) -> Conflict:
    return Conflict("cannot_undo", reason, subject=subject)


def _values(logged: Mapping[str, Any]) -> dict[str, Any]:
    """Logged values as a record's fields, less `lease_version`, a fence that must never go back."""
    values = {name: tuple(v) if isinstance(v, list) else v for name, v in logged.items()}
    return {name: value for name, value in values.items() if name != "lease_version"}


class Undo(Operators):
    @view
    def move_since(self, event_id: int, only: Collection[int] | None = None) -> list[Event]:
        """What the owner has done since an event, with what the kernel did in consequence.

        Outside a write, name the todos that the move was about, to leave out other moves.
        """
        if only is not None:
            named = [todos.get(self.db, number) for number in only]
            only = {*only, *(p.number for todo in named for p in family.ancestors(self.db, todo))}
        return [
            event
            for event in log.events(self.db, -1, after=event_id)
            if event.actor in (OWNER.id, KERNEL.id)
            and (only is None or event.todo in only or self._woke_for(event, only))
        ]

    def _woke_for(self, event: Event, numbers: Collection[int]) -> bool:
        conditions = (f"todo_done:{todos.get(self.db, number).id}" for number in numbers)
        return event.kind == events.TODO_WOKE and event.text in conditions

    @operator
    def undo(self, move: Sequence[Event], name: str) -> None:
        """Reverse the move, unless an agent has acted on it or its fields have changed again."""
        self.tx.require(UNDO)
        changes = [event for event in move if event.kind not in _FACTS]
        if not changes:
            raise _refusal("Evidence cannot be removed; add a correction instead.")
        for event in changes:
            self._require_unheeded(event)
        for event in reversed(changes):
            self._reverse(event)
        # Other children may have closed or opened since.
        for event in changes:
            if todo := todos.find(self.db, event.todo or 0):
                for number in (todo.number, todo.parent, event.data.get("after", {}).get("parent")):
                    self.tx.follow_children(number)
        goal = self.tx.goal(changes[0].goal_id)
        self.tx.log(MOVE_UNDONE, goal, name, events=[event.id for event in changes])

    def _require_unheeded(self, event: Event) -> None:
        if acted := next(filter(None, self._agent_events(event)), None):
            what = acted.kind.replace("_", " ") + (f" on #{acted.todo}" if acted.todo else "")
            raise _refusal(f"{acted.actor} has acted on it since ({what}).", acted.todo_id)

    def _agent_events(self, event: Event) -> list[Event | None]:
        """The first thing that an agent did to each todo or goal that this event opened up."""
        first = partial(store.first_by_agent, self.db, event.id)
        if event.todo is None:
            return [first(goal_id=event.goal_id)] if event.kind in _LET_WORK_ON else []
        reached = [event.todo]
        if event.kind == events.GATE_ANSWERED:
            gate = gates.get(self.db, event.todo)
            if gate.covers != "todos":
                return [first(goal_id=event.goal_id, actor=gate.agent)]
            reached += [todo.number for todo in gates.held_todos(self.db, event.todo)]
        elif event.kind in (events.TODO_COMPLETED, events.TODO_DROPPED):
            reached += [todo.number for todo in todos.dependants(self.db, event.todo)]
        if event.kind not in (events.TODO_EDITED, events.TODO_REORDERED, events.TODO_REOPENED):
            reached += [n for top in tuple(reached) for n in family.descendants(self.db, top)]
        return [first(todo=number) for number in reached]

    def _reverse(self, event: Event) -> None:
        owner = self.tx.acting_as(Caller(OWNER, event.goal_id))
        todo = todos.find(self.db, event.todo or 0)
        if todo and todo.step and event.kind == events.TODO_COMPLETED:
            raise _refusal(
                f"{todo.name} is a step of a lane that has gone on to later steps; reopen it "
                "instead.",
                todo.id,
            )
        if todo and event.kind in _TODO_CHANGES:
            self._restore(todo, _values(event.data["before"]), _values(event.data["after"]))
            follow_rewording(owner, todo)
        elif todo and event.kind == events.TODO_ADDED:
            # Its parent must not count it, nor its children be dropped with it.
            moves.require_not_parent(todo)
            owner.change(TODO_RESTORED, todo, parent=None)
            Lifecycle(owner).drop(todo.number, "undone")
            owner.follow_children(todo.parent)
        elif todo and event.kind == events.TODO_LINKED:
            Todos(owner).unlink(todo.number, event.data["needs"])
        elif todo and event.kind == events.TODO_UNLINKED:
            Todos(owner).link(todo.number, event.data["needs"])
        elif todo and event.kind == events.GATE_ANSWERED:
            self._ask_again(todo, event)
        elif event.kind in _GOAL_STATUSES:
            goal = self.tx.goal(event.goal_id)
            self._require_unchanged(goal, goal._asdict(), event.data["after"])
            before = event.data["before"]
            back = moves.GoalMove((goal.status,), before["status"], events.GOAL_RESTORED)
            owner.move_goal(back, goal, before["reason"])
        elif event.kind == events.GOAL_CONFIGURED and "budget_id" not in event.data["after"]:
            goal = self.tx.goal(event.goal_id)
            current = goals.budget(self.db, goal.budget_id)._asdict() | goal._asdict()
            self._require_unchanged(goal, current, _values(event.data["after"]))
            Goals(owner).configure(**_values(event.data["before"]))
        else:
            raise _refusal(_FINAL.get(event.kind, "LoopX cannot reverse that kind of action."))

    def _require_unchanged(
        self, subject: Goal | Todo, now: Mapping[str, Any], was: Mapping[str, Any]
    ) -> None:
        # The owner's own notes renew a lease, which changes nothing that matters here.
        if any(now[name] != value for name, value in was.items() if name != "lease_expires"):
            what = subject.name if isinstance(subject, Todo) else f"Goal {subject.id}"
            raise _refusal(f"{what} has changed since.", subject.id)

    def _restore(self, todo: Todo, before: dict[str, Any], after: dict[str, Any]) -> None:
        self._require_unchanged(todo, todo._asdict(), after)
        restored = todo._replace(**before)
        if "status" not in before and todo.status != "open" and restored.holder:
            raise _refusal(f"{todo.name} is {todo.status} now.", todo.id)
        if restored.holder and restored.status != "open":
            raise _refusal(f"{todo.name} has been claimed since.", todo.id)
        if restored.parent is not None and restored.parent != todo.parent:
            parents.require_may_move(self.tx, todo, self.tx.todo(restored.parent))
        if restored.holder:
            moves.require_not_parent(todo)
        if restored.is_closed != todo.is_closed:
            moves.require_goal_open(self.tx.goal(todo.goal_id))
            if restored.is_closed and todo.open_gates:
                self.tx.require_unhindered(todo)  # Undo must not bypass a gate.
        if restored.live_holder(self.tx.now):
            self.tx.clear_the_way(todo, restored.lease_scope)
        if todo.superseded_by and not restored.superseded_by:
            replacement = todos.get(self.db, todo.superseded_by)
            for sleeper in todos.deferred_until(self.db, f"todo_done:{replacement.id}"):
                todos.update(self.db, sleeper.number, resume_when=f"todo_done:{todo.id}")
        self.tx.change(TODO_RESTORED, todo, **before)

    def _ask_again(self, card: Todo, answer: Event) -> None:
        gate = gates.get(self.db, card.number)
        if gate.kind == "review":
            way = CHANGE_HANDED_ON if gate.decision == "approve" else CHANGE_SENT_BACK
            raise _refusal(_FINAL[way], card.id)
        self._require_unchanged(card, gate._asdict(), {**answer.data, "answered_at": answer.at})
        for todo in gates.held_todos(self.db, gate.number):
            if todo.closed_at is not None and todo.closed_at >= answer.at:
                raise _refusal(f"{todo.name} has been closed since.", todo.id)
            if holder := todo.live_holder(self.tx.now):
                raise _refusal(
                    f"{holder} holds {todo.name} and may have acted on the answer.", todo.id
                )
        unanswered = {"decision": None, "choice": None, "note": "", "answered_at": None}
        gates.update(self.db, gate.number, **unanswered, binding=True)
        self.tx.change(GATE_REOPENED, card, status="open", closed_at=None, closed_by=None)
