"""Asking the owner, and the owner's answer."""

from collections.abc import Iterable, Sequence

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import OWNER, Gate, GateDecision, Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import authority, budget, moves
from loopx_kernel.core.store import gates, goals, turns
from loopx_kernel.core.store import todos as todo_store
from loopx_kernel.core.transaction import Operators, operator

MAX_OPTIONS = 9  # So that a single digit picks any of them on the board.


class Gates(Operators):
    @operator
    def ask(
        self,
        question: str,
        *,
        options: Iterable[str] = (),
        todos: TodoRef | Sequence[TodoRef] = (),
        agent: str | None = None,
        whole_goal: bool = False,
        context: str = "",
        topic: str | None = None,
    ) -> Gate:
        """Ask the owner a question, and hold back some todos, one agent or the whole goal.

        By default the gate covers the asker's claim, or the goal if there is no claim. Asking an
        open question again returns the same gate. With a `topic`, the gate also covers the risky
        todos that require that decision, and its answer closes their own gates too.
        """
        tx, choices = self.tx, tuple(map(mask_prose, inputs.names(options, "option")))
        if len(choices) > MAX_OPTIONS:
            raise InvalidInput("too_long", f"A gate has at most {MAX_OPTIONS} options.")
        if bool(todos) + (agent is not None) + whole_goal > 1:
            message = (
                "A gate can hold back some todos, one agent or the whole goal. Choose only one "
                "of these."
            )
            raise InvalidInput("invalid_gate", message)
        agent = None if agent is None else inputs.agent_id(agent)
        context, held, claim = inputs.body(context, "context"), tx.todos(todos), self._claim()
        topic = None if topic is None else mask_prose(inputs.name(topic, "topic"))
        if deciding := self._requiring(topic, held):
            context = f"Your answer also decides {topic}.\n\n{context}".strip()
            held, agent = list(dict.fromkeys(held + deciding)), None
        if not (held or agent or whole_goal):
            held = self._default_cover(claim)
        goal = tx.goal(next((todo.goal_id for todo in (*held, claim) if todo), None))
        tx.require(authority.ASK, goal)
        asker = tx.acting_as(Caller(tx.actor, None if held else goal.id))
        unused = todo_store.next_number(self.db)
        gate = asker.open_gate(
            "question",
            question,
            holds=held,
            agent=agent,
            whole_goal=whole_goal,
            options=choices,
            context=context,
            topic=topic,
        )
        if claim and gate.number < unused:
            tx.log(events.TURN_REPORTED, claim, "nothing new")
        if claim:
            tx.write_back(claim, **({"progressed": True} if gate.number == unused else {}))
        for todo in held:
            if todo.holder == tx.actor.id:
                # The asker moves on, and whoever is free when the answer comes can take the todo.
                tx.release(todo_store.get(self.db, todo.number))
        return gate

    def _requiring(self, topic: str | None, held: list[Todo]) -> list[Todo]:
        if topic is None:
            return []
        risky = gates.risks_on(self.db, self.tx.goal(held[0].goal_id if held else None).id, topic)
        return [t for g in risky for t in gates.held_todos(self.db, g.number) if not t.is_closed]

    def _claim(self) -> Todo | None:
        todo = None if self.tx.actor.is_owner else self.tx.own_todo()
        if todo is None or todo.is_closed:
            return None
        return todo if authority.is_holder(self.tx.actor, todo, self.tx.last_turn(todo)) else None

    def _default_cover(self, claim: Todo | None) -> list[Todo]:
        """The todos that a gate covers when none is named.

        An agent that just lost its todo, or is asking again, means that todo and not the whole
        goal.
        """
        turn = None if claim or self.tx.actor.is_owner else self.tx.own_turn()
        todo = self.tx.todo_of(turn)
        if turn and todo and not todo.is_closed and (turn.settled_at is None or todo.open_gates):
            return [todo]
        return [claim] if claim else []

    def approve(self, ref: TodoRef, note: str = "") -> Gate:
        """Approve a gate, which releases its work.

        A gate with options needs a `note` or `choose`.
        """
        return self.answer(ref, "approve", note=note)

    def reject(self, ref: TodoRef, note: str = "") -> Gate:
        """Reject a gate. Its todos stay blocked, its agent stopped or its goal paused."""
        return self.answer(ref, "reject", note=note)

    def choose(self, ref: TodoRef, option: str | int, note: str = "") -> Gate:
        """Approve with one of the options, by its text or its number from 1."""
        return self.answer(ref, "approve", option=option, note=note)

    def require_approvable(self, ref: TodoRef) -> None:
        """Refuse an approval that the files speak against.

        Files are not read inside a write, so a caller that approves inside one calls this first.
        """
        if self.db.is_writing:
            return
        with self.db.reading():
            self.tx.require(authority.ANSWER)
            gate = self.tx.gate(ref)
        for may_approve in () if gate.decision else self.tx.joins.may_approve:
            may_approve(self.tx, gate)

    def answer(
        self,
        ref: TodoRef,
        decision: GateDecision,
        *,
        option: str | int | None = None,
        note: str = "",
    ) -> Gate:
        if decision == "approve":
            self.require_approvable(ref)
        return self._answer(ref, decision, option, note)

    @operator
    def _answer(
        self, ref: TodoRef, decision: GateDecision, option: str | int | None, note: str
    ) -> Gate:
        tx = self.tx
        tx.require(authority.ANSWER)
        inputs.one_of(decision, "decision", ("approve", "reject"))
        gate, card = tx.gate(ref), tx.todo(ref)
        choice = None if option is None else _option(gate, option)
        note = inputs.sentence(note, "answer") if note.strip() else ""
        if gate.decision:
            if (gate.decision, gate.choice, gate.note) == (decision, choice, note):
                return gate
            message = f"{gate.name} has been answered already, so this answer was not recorded."
            raise Conflict("gate_answered", message, subject=gate.id)
        if decision == "approve" and gate.options and not (choice or note):
            message = f"{gate.name} offers choices, so approving alone does not answer it."
            advice = f"Choose one ({_listed(gate)}), or say in words what you want."
            raise InvalidInput("choice_required", message, advice, gate.id)
        binding = decision == "reject" and gate.covers == "agent"
        answer = {"decision": decision, "choice": choice, "note": note, "answered_at": tx.now}
        gate = gates.update(self.db, gate.number, **answer, binding=binding)
        closed = {"closed_at": tx.now, "closed_by": tx.actor.id, "version": card.version + 1}
        todo_store.update(self.db, card.number, status="done", **closed)
        tx.log(events.GATE_ANSWERED, card, gate.answer, decision=decision, choice=choice)
        self._act_on(gate)
        for on_answer in tx.joins.on_answer:
            on_answer(tx, gate)
        if gate.kind == "question":
            for risky in gates.risks_on(self.db, gate.goal_id, gate.topic):
                # Only the todos that the owner was shown. A todo added since then keeps its own
                # gate.
                held = gates.held_todos(self.db, risky.number)
                if all(gate in gates.on_todo(self.db, todo.number) for todo in held):
                    self.answer(risky, decision, note=f"Decided by {gate.name}")
        return gate

    def _act_on(self, gate: Gate) -> None:
        tx, goal, is_no = self.tx, self.tx.goal(gate.goal_id), gate.decision == "reject"
        refusal = f"The owner said no to {gate.name}" + (f": {gate.note}" if gate.note else "")
        for todo in gates.held_todos(self.db, gate.number):
            if not todo.is_closed:
                waived = todo.waived_verdict
                if gate.verdict:  # A rejection may follow an approval that was undone.
                    waived = min(waived, gate.verdict - 1) if is_no else max(waived, gate.verdict)
                fresh_start = tx.fresh_start(overrule=False) | {"waived_verdict": waived}
                todo = todo_store.update(self.db, todo.number, **fresh_start)
                if is_no and gate.kind != "review":
                    tx.move(moves.BLOCK, todo, refusal)
                tx.follow_children(todo.number)
        if gate.kind == "check" and not is_no:
            from loopx_kernel.core.operators.goals import Goals

            Goals(tx.acting_as(Caller(OWNER, goal.id))).configure(check_command=gate.topic)
        if gate.kind == "unmetered":
            self._bound_turns(goal.budget_id, gate)
        for todo in todo_store.leased(self.db, goal.id) if is_no and gate.agent else ():
            if todo.holder == gate.agent:
                tx.release(todo, refusal)
        if is_no and gate.covers == "goal":
            tx.move_goal(moves.PAUSE, goal, refusal)

    def _bound_turns(self, budget_id: str, gate: Gate) -> None:
        """Apply the answer about a cap that cannot be metered.

        Approval sets a cap on turns instead. After a rejection the question is asked again.
        """
        from loopx_kernel.core.operators.goals import Goals

        if gate.decision == "reject":
            goals.update_budget(self.db, budget_id, metered_after=turns.last_id(self.db))
        else:
            most = budget.turn_bound(goals.budget(self.db, budget_id), gate)
            Goals(self.tx.acting_as(Caller(OWNER, budget_id))).configure(max_turns=most)


def _listed(gate: Gate) -> str:
    return ", ".join(f"{number} {option}" for number, option in enumerate(gate.options, 1))


def _option(gate: Gate, given: str | int) -> str:
    wanted, is_text = str(given).strip(), isinstance(given, str)
    for candidates in (
        [option for option in gate.options if is_text and option == wanted],
        [option for option in gate.options if is_text and option.casefold() == wanted.casefold()],
        [option for number, option in enumerate(gate.options, 1) if str(number) == wanted],
    ):
        if len(candidates) == 1:
            return candidates[0]
    listed = _listed(gate)
    hint = (
        f"Its options are: {listed}."
        if listed
        else "It offers no choices, so approve or reject it."
    )
    raise InvalidInput("unknown_option", f"{gate.name} has no option {str(given)[:80]!r}.", hint)
