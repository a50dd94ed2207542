"""Asking the owner, and the owner's answer."""

from collections.abc import Iterable, Sequence

from loopx_kernel.area import operator
from loopx_kernel.model import inputs
from loopx_kernel.model.records import Gate, GateCover, GateDecision, Todo, TodoRef
from loopx_kernel.model.refusals import Conflict, InvalidInput
from loopx_kernel.operators.base import NO_LEASE, Operators
from loopx_kernel.rules import authority, readiness
from loopx_kernel.store import gates
from loopx_kernel.store import todos as todo_store

MAX_OPTIONS = 9  # One digit picks any of them on the board.


class Gates(Operators):
    @operator
    def ask(
        self,
        question: str,
        *,
        options: Iterable[str] = (),
        todos: Sequence[TodoRef] = (),
        agent: str | None = None,
        whole_goal: bool = False,
        context: str = "",
    ) -> Gate:
        """Open a gate over some todos, one agent or the whole goal.

        By default it covers the asker's claim, or with no claim the goal. Asking the same open
        question again returns the same gate.
        """
        question = inputs.short_text(question, "question")
        choices = inputs.names(options, "option")
        if len(choices) > MAX_OPTIONS:
            raise InvalidInput("too_long", f"A gate has at most {MAX_OPTIONS} options.")
        if bool(todos) + (agent is not None) + whole_goal > 1:
            raise InvalidInput(
                "invalid_gate", "A gate covers todos, an agent or the goal: pick one."
            )
        agent = None if agent is None else inputs.agent_id(agent)
        held = [self._todo(ref) for ref in ([todos] if isinstance(todos, str) else todos)]
        claim = self._claim()
        if claim and not (held or agent or whole_goal):
            held = [claim]
        covers: GateCover = "todos" if held else "agent" if agent else "goal"
        goal = self._goal(next((todo.goal_id for todo in (*held, claim) if todo), None))
        twins = todo_store.open_with_title(self.db, goal.id, question, "gate")
        same = [
            gate
            for gate in (gates.get(self.db, twin.number) for twin in twins)
            if (gate.covers, gate.agent, gate.options) == (covers, agent, choices)
        ]
        if same:
            card = todo_store.get(self.db, same[0].number)
        else:
            context = inputs.body(context, "context")
            card = self.session.todos._insert(
                goal, "gate", question, priority=0, description=context
            )
            row = {"number": card.number, "goal_id": goal.id, "options": choices}
            self.db.insert("gates", {**row, "covers": covers, "agent": agent})
            self._log("gate_asked", card, question, holds=[todo.number for todo in held])
        if claim:
            self._write_back(claim, progressed=True)
        for todo in held:
            self._hold(card, todo, is_new=not same)
        return gates.get(self.db, card.number)

    def _claim(self) -> Todo | None:
        todo = None if self.actor.is_owner else self._own_todo()
        if (
            todo
            and not todo.is_closed
            and authority.is_writer(self.actor, todo, self._last_turn(todo))
        ):
            return todo
        return None

    def _hold(self, card: Todo, todo: Todo, *, is_new: bool) -> None:
        readiness.require_open(todo)
        if todo.kind == "gate" or todo.goal_id != card.goal_id:
            raise InvalidInput(
                "invalid_gate", f"A gate of goal {card.goal_id} cannot hold {todo.id}."
            )
        if gates.hold(self.db, card.number, todo.number) and not is_new:
            self._log("gate_widened", card, f"also holds {todo.id}", holds=[todo.number])
        if todo.holder == self.actor.id:
            # The asker moves on, and whoever is free when the answer comes can take the todo.
            self._change("lease_released", todo, **NO_LEASE)

    def approve(self, ref: TodoRef, note: str = "") -> Gate:
        """Release the work that the gate holds."""
        return self.answer(ref, "approve", note=note)

    def reject(self, ref: TodoRef, note: str = "") -> Gate:
        """Leave the work blocked, the agent stopped or the goal paused."""
        return self.answer(ref, "reject", note=note)

    def choose(self, ref: TodoRef, option: str | int, note: str = "") -> Gate:
        """Approve with one of the options, by its text or its number from 1."""
        return self.answer(ref, "approve", option=option, note=note)

    @operator
    def answer(
        self,
        ref: TodoRef,
        decision: GateDecision,
        *,
        option: str | int | None = None,
        note: str = "",
    ) -> Gate:
        authority.require_owner(self.actor, "answer a gate", hint="")
        inputs.one_of(decision, "decision", ("approve", "reject"))
        card = self._todo(ref)
        if card.kind != "gate":
            raise InvalidInput("not_a_gate", f"{card.id} is not a gate.", "See `loopx gate list`.")
        gate = gates.get(self.db, card.number)
        choice = None if option is None else _option(gate, option)
        note = inputs.short_text(note, "answer") if note.strip() else ""
        if gate.decision:
            if (gate.decision, gate.choice, gate.note) == (decision, choice, note):
                return gate
            raise Conflict("gate_answered", f"{gate.id} has been answered already.")
        binding = decision == "reject" and gate.covers == "agent"
        answer = {"decision": decision, "choice": choice, "note": note}
        self.db.update(
            "gates",
            {"number": gate.number},
            {**answer, "answered_at": self.now, "binding": binding},
        )
        closed = {"closed_at": self.now, "closed_by": self.actor.id, "version": card.version + 1}
        todo_store.update(self.db, card.number, status="done", **closed)
        gate = gates.get(self.db, card.number)
        self._log("gate_answered", card, gate.answer, decision=decision, choice=choice)
        self._act_on(gate)
        return gate

    def _act_on(self, gate: Gate) -> None:
        refusal = f"The owner said no to {gate.id}" + (f": {gate.note}" if gate.note else "")
        for todo in gates.held_todos(self.db, gate.number):
            if todo.is_closed:
                continue
            # An answer is news, so the todo's turns are counted afresh.
            judged_after = todo.last_turn or todo.judged_after
            todo_store.update(self.db, todo.number, judged_after=judged_after, stuck=False)
            if gate.decision == "reject":
                self.session.lifecycle.block(todo.number, refusal)
        goal = self._goal(gate.goal_id)
        if gate.decision == "reject" and gate.covers == "goal" and goal.status == "active":
            self.session.goals._set_status("goal_paused", goal, "paused", refusal)


def _option(gate: Gate, given: str | int) -> str:
    if isinstance(given, str):
        wanted = given.strip()
        for candidates in (
            [option for option in gate.options if option == wanted],
            [option for option in gate.options if option.casefold() == wanted.casefold()],
        ):
            if len(candidates) == 1:
                return candidates[0]
    numbered = {str(number): option for number, option in enumerate(gate.options, 1)}
    if option := numbered.get(str(given).strip()):
        return option
    listed = ", ".join(f"{number} {option}" for number, option in numbered.items())
    hint = f"Its options are: {listed}." if listed else "It has none; approve or reject it."
    raise InvalidInput("unknown_option", f"{gate.id} has no option {str(given)[:80]!r}.", hint)
