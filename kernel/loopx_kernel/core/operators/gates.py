"""Asking the owner, and the owner's answer."""

from collections.abc import Iterable, Sequence

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import (
    Evidence,
    Gate,
    GateCover,
    GateDecision,
    GateKind,
    Goal,
    Todo,
    TodoRef,
)
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_output, mask_prose
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.operators.base import NO_LEASE, Operators
from loopx_kernel.core.rules import authority, budget, readiness
from loopx_kernel.core.store import gates, goals, log, turns
from loopx_kernel.core.store import todos as todo_store

MAX_OPTIONS = 9  # One digit picks any of them on the board.
_SHOWS_VERDICT: tuple[GateKind, ...] = ("stuck", "out_of_cycles")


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
        kind: GateKind = "question",
        output: str | None = None,
    ) -> Gate:
        """Open a gate over some todos, one agent or the whole goal.

        By default it covers the asker's claim, or with no claim the goal. Asking the same open
        question again returns the same gate. With a `topic` it also covers the risky todos that
        require that decision, and its answer ends their own gates too.
        """
        if kind != "question":
            authority.require_owner(self.actor, "ask one of the kernel's questions")
        question = inputs.sentence(question, "question")
        choices = tuple(map(mask_prose, inputs.names(options, "option")))
        if len(choices) > MAX_OPTIONS:
            raise InvalidInput("too_long", f"A gate has at most {MAX_OPTIONS} options.")
        if bool(todos) + (agent is not None) + whole_goal > 1:
            raise InvalidInput(
                "invalid_gate", "A gate covers todos, an agent or the goal: pick one."
            )
        agent = None if agent is None else inputs.agent_id(agent)
        context, held, claim = inputs.body(context, "context"), self._todos(todos), self._claim()
        topic = None if topic is None else mask_prose(inputs.name(topic, "topic"))
        if kind == "question" and (deciding := self._requiring(topic, held)):
            context = f"Your answer also decides {topic}.\n\n{context}".strip()
            held, agent = list(dict.fromkeys(held + deciding)), None
        if not (held or agent or whole_goal):
            held = self._default_cover(claim)
        covers: GateCover = (
            "goal" if whole_goal else "todos" if held else "agent" if agent else "goal"
        )
        goal = self._goal(next((todo.goal_id for todo in (*held, claim) if todo), None))
        self._require_on_roster(goal, agent)
        verdict = self._failed_review(held[0]) if held and kind in _SHOWS_VERDICT else None
        if verdict:
            shown = f"Approving overrules {verdict.author}'s {clip(verdict.gist, 2_000)}"
            context = clip(f"{shown}\n\n{context}".strip(), inputs.MAX_BODY_BYTES)
        asked = (self.actor.id, context, choices, covers, agent)
        for twin in todo_store.open_with_title(self.db, goal.id, question, "gate"):
            gate = gates.get(self.db, twin.number)
            # Anything less than the same in every respect, and one yes would answer two questions.
            if asked == (
                gate.asked_by,
                gate.context,
                gate.options,
                gate.covers,
                gate.agent,
            ) and all(gate in gates.on_todo(self.db, todo.number) for todo in held):
                if claim:
                    self.session.evidence.report(claim)
                return gate
        card = self.session.todos._insert(goal, "gate", question, priority=0, description=context)
        row = {"number": card.number, "goal_id": goal.id, "options": choices, "kind": kind}
        row |= {"output": output and mask_output(output), "verdict": verdict and verdict.id}
        self.db.insert("gates", {**row, "covers": covers, "agent": agent, "topic": topic})
        self._log("gate_asked", card, question, holds=[todo.number for todo in held])
        if claim:
            self._write_back(claim, progressed=True)
        for todo in held:
            self._hold(card, todo)
        return gates.get(self.db, card.number)

    def _failed_review(self, todo: Todo) -> Evidence | None:
        latest = log.latest(self.db, todo_store.lineage(self.db, todo), "verdict")
        return latest if latest and not latest.passed and latest.id > todo.waived_verdict else None

    def _requiring(self, topic: str | None, held: list[Todo]) -> list[Todo]:
        if topic is None:
            return []
        goal = self._goal(held[0].goal_id if held else None)
        risky = gates.risks_on(self.db, goal.id, topic)
        return [
            t for gate in risky for t in gates.held_todos(self.db, gate.number) if not t.is_closed
        ]

    def _claim(self) -> Todo | None:
        todo = None if self.actor.is_owner else self._own_todo()
        if todo is None or todo.is_closed:
            return None
        return todo if authority.is_writer(self.actor, todo, self._last_turn(todo)) else None

    def _default_cover(self, claim: Todo | None) -> list[Todo]:
        """An agent that lost its todo, or repeats itself, does not mean to stop everyone."""
        turn = None if claim or self.actor.is_owner else self._own_turn()
        todo = todo_store.find(self.db, turn.todo or 0) if turn else None
        if turn and todo and not todo.is_closed and (turn.settled_at is None or todo.open_gates):
            return [todo]
        return [claim] if claim else []

    def _hold(self, card: Todo, todo: Todo) -> None:
        readiness.require_open(todo)
        if todo.kind == "gate" or todo.goal_id != card.goal_id:
            message = f"A gate of goal {card.goal_id} cannot hold {todo.id}."
            raise InvalidInput("invalid_gate", message)
        gates.hold(self.db, card.number, todo.number)
        if todo.holder == self.actor.id:
            # The asker moves on, and whoever is free when the answer comes can take the todo.
            self._change("lease_released", todo, **NO_LEASE)

    def approve(self, ref: TodoRef, note: str = "") -> Gate:
        """Release the work that the gate holds. One that offers choices needs a `note`."""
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
        note = inputs.sentence(note, "answer") if note.strip() else ""
        if gate.decision:
            if (gate.decision, gate.choice, gate.note) == (decision, choice, note):
                return gate
            raise Conflict("gate_answered", f"{gate.id} has been answered already.")
        if decision == "approve" and gate.options and not (choice or note):
            message = f"{gate.id} offers choices, so a bare yes does not answer it."
            hint = f"Pick one with --choose ({_listed(gate)}), or say what you want with --text."
            raise InvalidInput("choice_required", message, hint)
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
        if gate.kind == "question":
            for risky in gates.risks_on(self.db, gate.goal_id, gate.topic):
                # Only those that the owner was shown: a todo added since must ask for itself.
                held = gates.held_todos(self.db, risky.number)
                if all(gate in gates.on_todo(self.db, todo.number) for todo in held):
                    self.answer(risky, decision, note=f"Decided by {gate.id}")
        return gate

    def _act_on(self, gate: Gate) -> None:
        refusal = f"The owner said no to {gate.id}" + (f": {gate.note}" if gate.note else "")
        for todo in gates.held_todos(self.db, gate.number):
            if todo.is_closed:
                continue
            fresh_start = self._fresh_start(overrule=False)
            if gate.verdict and gate.decision == "approve":
                fresh_start["waived_verdict"] = max(gate.verdict, todo.waived_verdict)
            todo_store.update(self.db, todo.number, **fresh_start)
            if gate.decision == "reject":
                self.session.lifecycle.block(todo.number, refusal)
        goal = self._goal(gate.goal_id)
        if gate.kind == "unmetered":
            self._bound_turns(goal, gate)
        if gate.decision == "reject" and gate.agent:
            for todo in todo_store.leased(self.db, goal.id):
                if todo.holder == gate.agent:
                    self._change("lease_released", todo, refusal, **NO_LEASE)
        if gate.decision == "reject" and gate.covers == "goal" and goal.status == "active":
            self.session.goals._set_status("goal_paused", goal, "paused", refusal)

    def _bound_turns(self, goal: Goal, gate: Gate) -> None:
        """After a rejection the question comes again; an approval never leaves the loop unbound."""
        limits = goals.budget(self.db, goal.budget_id)
        if gate.decision == "reject":
            self.db.update("budgets", {"id": limits.id}, {"metered_after": turns.last_id(self.db)})
        else:
            most = budget.turn_bound(limits, gate.choice)
            self.project.as_owner(limits.id).goals.configure(max_turns=most)


def _listed(gate: Gate) -> str:
    return ", ".join(f"{number} {option}" for number, option in enumerate(gate.options, 1))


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
    listed = _listed(gate)
    hint = f"Its options are: {listed}." if listed else "It has none; approve or reject it."
    raise InvalidInput("unknown_option", f"{gate.id} has no option {str(given)[:80]!r}.", hint)
