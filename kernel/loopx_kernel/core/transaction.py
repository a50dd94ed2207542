"""The steps that operators are made of, and the points at which capabilities join them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import (
    Evidence,
    EvidenceKind,
    Gate,
    GateKind,
    Goal,
    Todo,
    TodoKind,
    TodoRef,
    Turn,
)
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.project import CoreProject
from loopx_kernel.core.reading import Briefing, Caller, FolderHold, Method, Reader, Reading
from loopx_kernel.core.rules import authority, claims, moves, proof
from loopx_kernel.core.rules.moves import NO_LEASE, GoalMove, Move
from loopx_kernel.core.store import family, gates, goals, log, todos, turns
from loopx_kernel.model.record import Record

if TYPE_CHECKING:
    from loopx_kernel.model.readback import Readback

_Result = TypeVar("_Result")
_EVENT_TEXT_BYTES = 400
_LEASE_FIELDS = {*NO_LEASE, "lease_seconds", "lease_version", "lease_key", "last_turn"}

Step = Callable[["Transaction"], _Result]
"""Something to be done inside a write."""
Inquiry = Callable[[], Step[_Result]]
"""Reads files or runs programs outside any transaction, and returns the step to commit."""
Trees = dict[str, str]
"""The fingerprints that one claim has taken so far, by folder."""
Round = tuple["Readback", Step[Todo | None]]
"""What a recurring card read outside a transaction, and the step that creates its todos."""


class Keeper(Record):
    """Records a todo's work as it is completed."""

    look: Callable[[str], Step[bool]]
    """Called with the folder once the work is proven.

    Its step returns True if it handed the todo on to a review or the merge queue, in which case the
    todo stays open.
    """
    is_checked_later: bool = False


class Joins(Record):
    """The hooks through which the core consults capabilities. A hook returns None to abstain."""

    may_work_in: Sequence[FolderHold] = ()
    """Called with a folder, and whether work is to be proven there rather than begun."""
    may_claim: Sequence[Callable[["Transaction", Todo, Trees], Inquiry[bool] | None]] = ()
    """A step that returns False must have held the todo back, so that it is not offered again."""
    is_proven: Sequence[Callable[["Transaction", Todo, str | None], Inquiry[str] | None]] = ()
    """Called with the evidence. It refuses by raising, and its step runs once the todo is done."""
    on_claim: Sequence[Callable[["Transaction", Todo], None]] = ()
    on_complete: Sequence[Callable[["Transaction", Todo], Keeper | None]] = ()
    may_approve: Sequence[Callable[["Transaction", Gate], None]] = ()
    """Called outside any write, so it may read files. It refuses by raising."""
    on_answer: Sequence[Callable[["Transaction", Gate], None]] = ()
    in_brief: Sequence[Briefing] = ()
    may_defer: Sequence[Callable[[Reading, Todo, str, str], str | None]] = ()
    """Called with a condition's kind and subject.

    Returns the canonical condition that it will wake.
    """
    chores: Sequence[Callable[[Reading, Goal], Iterable[Step[object]]]] = ()
    """The steps that have become due with time."""
    on_due: Sequence[Callable[["Transaction", Todo], Round | None]] = ()
    on_objection: Sequence[Callable[["Transaction", Todo, str], None]] = ()
    """Called with the text when the owner sends a note on the todo, or a review fails it."""
    on_close: Sequence[Callable[["Transaction", Todo], None]] = ()
    on_event: Sequence[Callable[["Transaction", Goal, EventKind, int], None]] = ()


class Transaction(Reading):
    """The write steps that operators share. They run inside `writing()`, and validate no input."""

    def __init__(self, project: CoreProject, caller: Caller, joins: Joins) -> None:
        super().__init__(project, caller, joins.may_work_in, joins.in_brief)
        self.joins = joins

    def writing(self, *, preview: bool = False) -> AbstractContextManager[None]:
        return self.project.writing(preview=preview)

    def log(self, kind: EventKind, subject: Goal | Todo, text: str = "", /, **data: object) -> int:
        todo = subject.number if isinstance(subject, Todo) else None
        goal = self.goal(subject.goal_id if isinstance(subject, Todo) else subject.id)
        if not self.actor.is_owner:
            goals.save_agent(self.db, goal.id, self.actor.id, last_seen=self.now)
        event = {"at": self.now, "goal_id": goal.id, "todo": todo}
        event |= {"actor": self.actor.id, "kind": kind, "text": clip(text, _EVENT_TEXT_BYTES)}
        event_id = self.db.insert("events", {**event, "data": data})
        if not kind.is_quiet:
            goals.update(self.db, goal.id, changed_at=self.now, last_change=event_id)
        for on_event in self.joins.on_event:
            on_event(self, goal, kind, event_id)
        return event_id

    def log_turn(self, kind: EventKind, turn: Turn, text: str, **data: object) -> None:
        self.log(kind, self.todo_of(turn) or self.goal(turn.goal_id), text, turn=turn.id, **data)

    def log_stop(self, goal: Goal, reason: str) -> None:
        self.as_kernel(goal.id).log(events.LOOP_STOPPED, goal, reason)

    def move_goal(self, move: GoalMove, goal: Goal, reason: str = "") -> Goal:
        """Change a goal's status. If the move does not apply, the goal is returned unchanged."""
        if goal.status not in move.before:
            return goal
        before = {"status": goal.status, "reason": goal.reason}
        after = {"status": move.after, "reason": reason}
        self.log(move.event, goal, reason, before=before, after=after)
        goals.update(self.db, goal.id, **after)
        return self.goal(goal.id)

    def insert_todo(
        self, goal: Goal, kind: TodoKind, title: str, number: int | None = None, **values: Any
    ) -> Todo:
        """Insert a card. Every kind of card is created here."""
        moves.require_goal_open(goal)
        self.require(authority.ADD_TODO, goal)
        number = number or todos.next_number(self.db)
        inputs.require_room_for(number)
        row = {"number": number, "goal_id": goal.id, "kind": kind, "title": title, "rank": number}
        row |= {"created_by": self.actor.id, "created_at": self.now}
        self.db.insert("todos", row | values)
        todo = todos.get(self.db, number)
        inputs.require_assignable(todo.assignee, todo.excluded)
        if kind != "gate":
            self.log(events.TODO_ADDED, todo, title)
        self.follow_children(todo.parent)
        return todo

    def change(self, kind: EventKind, todo: Todo, text: str = "", /, **fields: object) -> Todo:
        """Set a todo's fields, and log what they were so that the move can be undone."""
        after = {name: value for name, value in fields.items() if value != getattr(todo, name)}
        if not after:
            return todo
        before = {name: getattr(todo, name) for name in after}
        self.log(kind, todo, text or todo.title, before=before, after=after)
        # A lease that moves does not make someone's half-typed edit stale.
        version = todo.version + (not after.keys() <= _LEASE_FIELDS)
        return todos.update(self.db, todo.number, **after, version=version)

    def move(self, move: Move, todo: Todo, text: str = "", /, **fields: object) -> Todo:
        """Change a todo's status. Its parent may then be done, or open again."""
        todo = self.move_alone(move, todo, text, **fields)
        self.follow_children(todo.parent)
        return todo

    def follow_children(self, number: int | None) -> None:
        """Close or reopen this todo if it is a parent whose children call for that."""
        if number is None or not (parent := todos.get(self.db, number)).children:
            return
        kernel, due = self.as_kernel(parent.goal_id), family.due_status(self.db, parent)
        if due == "open" and parent.is_closed:
            kernel.move(moves.REOPEN, parent, "A todo under it is open.")
        elif due == "done" and not (parent.is_closed or parent.open_gates):
            kernel.move(moves.ROUND_OFF, parent, "The todos under it are done.")
        elif due == "dropped" and not (parent.is_closed or parent.open_gates):
            kernel.move(moves.DROP, parent, "The todos under it were dropped.")

    def move_alone(self, move: Move, todo: Todo, text: str = "", /, **fields: object) -> Todo:
        """Like `move`, but does not update the parent.

        Closing a todo wakes those deferred on it.
        """
        moves.require(move, todo)
        if move.after != "open":
            todo = self.write_back(todo, **({"progressed": True} if move.after == "done" else {}))
        effects = moves.effects(move, todo, self.actor, text, self.now)
        todo = self.change(move.event, todo, text, **effects | fields)
        if todo.is_closed:
            self.wake(f"todo_done:{todo.id}", todo.goal_id)
            for on_close in self.joins.on_close:
                on_close(self, todo)
        return todo

    def author_of(self, todo: Todo) -> str:
        """Who did the work. That is still the agent when the owner completes an agent's todo."""
        turn = self.last_turn(todo)
        return todo.holder or (turn.agent if turn and turn.written_back else self.actor.id)

    def wake(self, condition: str, goal_id: str) -> list[Todo]:
        """Open the todos that were deferred until this condition, which the caller saw hold."""
        kernel, sleepers = self.as_kernel(goal_id), todos.deferred_until(self.db, condition)
        return [kernel.move(moves.WAKE, t, condition) for t in sleepers if t.goal_id == goal_id]

    def release(self, todo: Todo, reason: str = "") -> Todo:
        return self.change(events.LEASE_RELEASED, todo, reason, **NO_LEASE)

    def clear_the_way(self, todo: Todo, globs: Sequence[str]) -> None:
        """Prepare to reserve these paths: refuse if a live lease overlaps, and end lapsed ones.

        They are ended so that neither a late write nor a clock that is set back revives them.
        """
        rivals = self.candidate(todo, globs).rivals if globs else ()
        claims.require_no_overlap(todo, rivals, self.now)
        for rival in rivals:
            text = f"{rival.holder}'s lapsed lease made way for {todo.name}"
            kernel = self.as_kernel(rival.goal_id)
            kernel.change(events.LEASE_SUPERSEDED, rival, text, last_turn=None, **NO_LEASE)

    def write_back(self, todo: Todo, **turn_fields: object) -> Todo:
        """Record a write by the holder, which renews its lease and lets its turn be settled."""
        turn = self.last_turn(todo)
        if turn and turn.agent == self.actor.id and turn.settled_at is None:
            turns.update(self.db, turn, written_back=True, **turn_fields)
        if todo.holder == self.actor.id:
            todos.update(self.db, todo.number, lease_expires=self.now + (todo.lease_seconds or 0))
        return self.reassess(todo.number)

    def reassess(self, number: int) -> Todo:
        """Mark whether the todo would be stuck if its turn ended now."""
        todo = todos.get(self.db, number)
        stuck = not todo.is_closed and proof.is_stuck(*self.judged_turns(todo))
        return todo if stuck == todo.stuck else todos.update(self.db, number, stuck=stuck)

    def fresh_start(self, *, overrule: bool) -> dict[str, object]:
        """The fields that reset a todo's count of fruitless turns, once the owner has acted."""
        fields: dict[str, object] = {"judged_after": turns.last_id(self.db), "stuck": False}
        return fields | ({"waived_verdict": log.last_evidence_id(self.db)} if overrule else {})

    def add_evidence(
        self,
        todo: Todo,
        kind: EvidenceKind,
        text: str,
        passed: bool | None = None,
        *,
        is_trial: bool = False,
        **fields: object,
    ) -> Evidence:
        """Add evidence, and update whether the latest turn made progress.

        All evidence is added here.
        """
        latest = next(iter(log.evidence(self.db, 1, todo=todo.number)), None)
        row: dict[str, object] = {"kind": kind, "text": text, "author": self.actor.id}
        row |= {"turn": todo.last_turn, "output": fields.get("output")}
        is_judgment = kind in ("check", "verdict")
        if latest and not is_judgment and all(getattr(latest, k) == v for k, v in row.items()):
            return latest  # The same evidence again is a retry.
        is_news = not log.was_said_lately(self.db, todo.number, text)
        row |= {"goal_id": todo.goal_id, "todo": todo.number, "at": self.now, "passed": passed}
        evidence_id = self.db.insert("evidence", {"workdir": self.project.workdir, **row, **fields})
        facts = {"evidence": evidence_id, "of_kind": kind, "passed": passed}
        self.log(events.EVIDENCE_ADDED, todo, text, **facts)
        if turn := self.last_turn(todo):
            judged = {"failed": not passed} if is_judgment and (passed or not is_trial) else {}
            if is_news and not is_judgment and turn.agent == self.actor.id:
                judged["progressed" if turn.settled_at is None else "carried_on"] = True
            if turns.update(self.db, turn, **judged) != turn:
                self.reassess(todo.number)
        return log.evidence(self.db, 1, todo=todo.number)[0]

    def open_gate(
        self,
        kind: GateKind,
        question: str,
        *,
        holds: Sequence[TodoRef] = (),
        agent: str | None = None,
        whole_goal: bool = False,
        options: tuple[str, ...] = (),
        context: str = "",
        output: str | None = None,
        topic: str | None = None,
    ) -> Gate:
        """Open a gate over these todos, this agent or the goal.

        An identical open gate is reused.
        """
        held, question = self.todos(holds), inputs.sentence(question, "question")
        goal = self.goal(held[0].goal_id if held else None)
        context = inputs.body(context, "context")
        self.require_on_roster(goal, agent)
        verdict = None
        if held and kind in proof.GATES_THAT_SHOW_A_REVIEW:
            latest = log.latest(self.db, todos.lineage(self.db, held[0]), "verdict")
            if latest and not latest.passed and latest.id > held[0].waived_verdict:
                said = clip(latest.text, 2_000)
                shown = f"Approving overrules this review by {latest.author}: {said}"
                context = clip(f"{shown}\n\n{context}".strip(), inputs.MAX_BODY_BYTES)
                verdict = latest.id
        covers = "todos" if held and not whole_goal else "agent" if agent else "goal"
        for twin in todos.open_with_title(self.db, goal.id, question, "gate"):
            gate = gates.get(self.db, twin.number)
            # Reuse only a gate that matches in every respect, or one approval would answer two
            # questions.
            asked = (gate.asked_by, gate.context, gate.options, gate.covers, gate.agent)
            if asked == (self.actor.id, context, options, covers, agent) and all(
                gate in gates.on_todo(self.db, todo.number) for todo in held
            ):
                return gate
        card = self.insert_todo(goal, "gate", question, priority=0, description=context)
        row = {"number": card.number, "goal_id": goal.id, "kind": kind, "options": options}
        row |= {"covers": covers, "agent": agent, "topic": topic, "verdict": verdict}
        self.db.insert("gates", {**row, "output": output and mask_output(output)})
        self.log(events.GATE_ASKED, card, question, holds=[todo.number for todo in held])
        for todo in held:
            moves.require_open(todo)
            if todo.kind == "gate" or todo.goal_id != goal.id:
                message = (
                    f"This gate cannot hold back {todo.name}: it can only hold back todos of goal "
                    f"{goal.id}, and not other gates."
                )
                raise InvalidInput("invalid_gate", message, subject=todo.id)
            gates.hold(self.db, card.number, todo.number)
        return gates.get(self.db, card.number)


class Operators(Reader):
    """A group of operators."""

    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self.tx = tx


def operator(method: Method) -> Method:
    """Run the method as one transaction, so that a refusal changes nothing."""

    @wraps(method)
    def run(self: Operators, /, *args: Any, **kwargs: Any) -> Any:
        with self.tx.writing():
            return method(self, *args, **kwargs)

    return cast(Method, run)
