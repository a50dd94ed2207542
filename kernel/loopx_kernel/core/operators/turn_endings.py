"""Settling and finishing a turn, for `Turns`. It is apart so that starting one need not load it."""

from collections.abc import Sequence
from contextlib import nullcontext

from loopx_kernel.core.model import events, inputs, remedies
from loopx_kernel.core.model.decision import Settled
from loopx_kernel.core.model.records import Goal, Successor, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import (
    CheckFailed,
    Conflict,
    Gated,
    NotFound,
    Steered,
    Stopped,
)
from loopx_kernel.core.model.text import money
from loopx_kernel.core.operators import leases
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority, budget, proof
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.core.transaction import Operators
from loopx_kernel.model.record import Record


class Spend(Record):
    """What a turn cost, and what it taught."""

    slots: int
    tokens: int | None
    cost: float | None
    lessons: tuple[str, ...] = ()


class TurnEndings(Operators):
    def current_turn(self, ref: TodoRef | None) -> Turn | None:
        """The caller's latest turn. None if the caller names a different one."""
        tx, named = self.tx, self.tx.caller.turn_instance_id
        turn = tx.own_turn(ref)
        if turn is None or named in (None, turn.instance_id):
            return turn
        # LoopX's runners name the turn on every call but the claim.
        is_taken = turns.with_instance_id(self.db, turn.goal_id, turn.agent, named or "")
        if turn.instance_id is None and turn.settled_at is None and not is_taken:
            return turns.update(self.db, turn, instance_id=named)
        return None

    def _carried_on(self, ref: TodoRef | None) -> Turn | None:
        """Open a turn for work done since the last spend without a new claim.

        None if there was none.
        """
        tx, named = self.tx, self.tx.caller.turn_instance_id
        last = tx.own_turn(ref)
        if not (last and last.todo and last.carried_on):
            return None
        if named and turns.with_instance_id(self.db, last.goal_id, last.agent, named):
            return None
        todo = todos.get(self.db, last.todo)
        # Only a holder can be refused. Work that ended its claim is always charged.
        if todo.holder == tx.actor.id:
            leases.require_claimable(tx, todo)
        turns.update(self.db, last, carried_on=False)
        turn = leases.open_turn(tx, tx.goal(last.goal_id), todo)
        if todo.last_turn == last.id:
            todos.update(self.db, todo.number, last_turn=turn.id)
        turn = turns.update(self.db, turn, written_back=True, progressed=True, failed=last.failed)
        tx.reassess(todo.number)
        return turn

    def settle(self, ref: TodoRef | None, spend: Spend, preview: bool) -> Settled:
        tx, chores = self.tx, Housekeeping(self.tx)
        tx.require(authority.END_TURN)
        with self.db.reading():
            todo = tx.todo_of(last := tx.own_turn(ref))
        if preview and todo and todo.stuck:
            chores.look_at_files(todo.number)
        with tx.writing(preview=True) if preview else nullcontext():
            if last and last.carried_on:
                # This is another turn, but the last turn's figures may still be on their way.
                patient = tx.caller._replace(awaited_figures=("tokens", "cost"))
                Housekeeping(tx.acting_as(patient)).catch_up(todo)
            with tx.writing():
                settled = self._settle(ref, self._carried_on(ref) or self.current_turn(ref), spend)
            return self._gated_if_stuck(settled, chores)

    def _settle(self, ref: TodoRef | None, turn: Turn | None, spend: Spend) -> Settled:
        from loopx_kernel.core.operators.metering import Metering, after_spending

        tx = self.tx
        if turn is None:
            goal = tx.goal(None if ref is None else tx.todo(ref).goal_id)
            message = f"{tx.actor.id} has no such turn to end in goal {goal.id}."
            raise NotFound("no_turn", message, "Claim a todo to start one.", goal.id)
        goal, todo = tx.goal(turn.goal_id), tx.todo_of(turn)
        self._learn(todo or goal, spend)
        if turn.settled_at is not None:
            turn = Metering(tx).record(turn.id, tokens=spend.tokens, cost=spend.cost)
            return Settled(turn, todo, tx.quota(goal), is_replay=True)
        if not turn.written_back:
            message = "The turn cannot end yet, because it has reported nothing."
            raise Conflict("writeback_required", message, remedies.WRITE_BACK, todo and todo.id)
        before, figures = tx.quota(goal), budget.with_figures(turn, spend.tokens, spend.cost)
        turn = turns.update(self.db, turn, settled_at=tx.now, slots=spend.slots, **figures)
        charged = {"slots": turn.slots, "tokens": turn.tokens, "cost": turn.cost}
        tx.log_turn(events.TURN_SETTLED, turn, _describe(turn), **charged)
        return Settled(turn, todo, after_spending(tx, goal, before), is_replay=False)

    def _learn(self, subject: Todo | Goal, spend: Spend) -> None:
        for text in spend.lessons:
            from loopx_kernel.core.operators import lessons

            lessons.record(self.tx, subject, text)

    def _keep_open(self, todo: Todo, spend: Spend) -> None:
        """Record the cost and lessons so far of a turn that stays open, in case it never ends."""
        from loopx_kernel.core.operators.metering import Metering

        with self.tx.writing():
            self._learn(todo, spend)
            if turn := self.current_turn(todo):
                Metering(self.tx).record(turn.id, tokens=spend.tokens, cost=spend.cost)

    def _gated_if_stuck(self, settled: Settled, chores: Housekeeping | None = None) -> Settled:
        """Gate the todo if it is stuck.

        This reads the files, so it cannot share the settling write.
        """
        if not (settled.todo and settled.todo.stuck):
            return settled
        (chores or Housekeeping(self.tx)).catch_up(settled.todo, is_mid_turn=True)
        with self.db.reading():
            return settled._replace(todo=self.tx.todo(settled.todo))

    def finish(
        self,
        evidence: str,
        ref: TodoRef | None,
        done: bool,
        successors: Sequence[Successor],
        spend: Spend,
    ) -> Settled:
        tx = self.tx
        tx.require(authority.END_TURN)
        if successors and not done:
            raise Conflict(
                "not_done", "A follow-up todo can only be added when this one is finished as done."
            )
        evidence = inputs.body(evidence, "evidence", required=True)
        with self.db.reading():
            todo = tx.todo_or_own(ref)
            turn = tx.own_turn(todo)
            is_over = turn is not None and turn.settled_at is not None
            is_retry = is_over and log.was_said_lately(self.db, todo.number, evidence)
        is_named = bool(
            turn and turn.instance_id and turn.instance_id == tx.caller.turn_instance_id
        )
        is_more_work = is_over and not (is_retry or is_named) and todo.holder == tx.actor.id
        if is_more_work and turn and not proof.is_quick_retry(turn, tx.now):
            # This is another turn, although the agent did not ask for one.
            Housekeeping(tx).catch_up(todo)
        try:
            if done:
                return self._finish_done(todo, evidence, successors, spend, is_more_work)
            return self._finish_open(todo, None if is_retry else evidence, spend, is_more_work)
        except (Conflict, Gated, Stopped) as refusal:
            if done and self._awaits_report_after_gate(todo):
                self._finish_open(todo, evidence, spend, is_more_work=False)
                refusal.remedy = remedies.REPORT_KEPT
            elif turn and not is_over:  # Retrying cannot help, and the turn is still open.
                refusal.remedy = remedies.END_TURN
            raise

    @view
    def _awaits_report_after_gate(self, todo: Todo) -> bool:
        turn = self.tx.own_turn(todo)
        if turn is None or not log.has_asked(self.db, turn):
            return False
        return turn.settled_at is None or not log.has_report(self.db, turn)

    def _finish_open(
        self, todo: Todo, evidence: str | None, spend: Spend, is_more_work: bool
    ) -> Settled:
        from loopx_kernel.core.operators.evidence import EvidenceLog

        tx = self.tx
        with tx.writing():
            if is_more_work:
                leases.take_again(tx, tx.todo(todo))
            if evidence is not None:
                EvidenceLog(tx).report(todo, observation=evidence, may_correct=False)
            settled = self._settle(todo, self.current_turn(todo), spend)
        return self._gated_if_stuck(settled)

    def _finish_done(
        self,
        todo: Todo,
        evidence: str,
        successors: Sequence[Successor],
        spend: Spend,
        is_more_work: bool,
    ) -> Settled:
        from loopx_kernel.core.operators import completion

        tx, request = self.tx, completion.Request(todo.number, evidence, successors, is_more_work)
        completion.prepare(tx, todo, is_mid_turn=todo.holder == tx.actor.id)
        demands = completion.decide(tx, request)
        if isinstance(demands, completion.Completed):
            with tx.writing():
                return self._settle(todo, self.current_turn(todo), spend)
        try:
            shown = completion.prove(tx, request, demands, preview=tx.project.is_previewing)
            with completion.committing(tx, shown):
                judgment = completion.commit(tx, shown).judgment
                return self._settle(todo, self.current_turn(todo), spend)._replace(
                    judgment=judgment
                )
        except Steered:
            self._keep_open(todo, spend)
            raise
        except CheckFailed:
            with tx.writing():
                settled = self._settle(todo, self.current_turn(todo), spend)
            self._gated_if_stuck(settled)
            raise


def checked_spend(slots: int, tokens: int | None, cost: float | None) -> Spend:
    return Spend(
        inputs.count(slots, "number of turns", 1, 1_000_000),
        None if tokens is None else inputs.count(tokens, "number of tokens"),
        None if cost is None else inputs.amount(cost, "cost"),
    )


def _describe(turn: Turn) -> str:
    tokens = f", {turn.tokens:,} tokens" if turn.tokens else ""
    cost = f", {money(turn.cost)}" if turn.cost else ""
    weight = f", counted as {turn.slots:,}" if turn.slots > 1 else ""
    return f"turn {turn.id}{weight}{tokens}{cost}"
