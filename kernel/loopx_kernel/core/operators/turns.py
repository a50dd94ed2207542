"""Turns: deciding whether one may run, then starting, finishing and settling it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from loopx_kernel.core.model import events, inputs, remedies
from loopx_kernel.core.model.decision import Decision, Settled
from loopx_kernel.core.model.records import Goal, Successor, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import (
    CheckFailed,
    Conflict,
    Gated,
    NotAllowed,
    NotFound,
    Steered,
    Stopped,
)
from loopx_kernel.core.model.text import money
from loopx_kernel.core.operators import leases
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.rules import authority, budget, proof
from loopx_kernel.core.store import goals, log, todos, turns
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.model.record import Record


class Started(Record):
    decision: Decision
    turn: Turn | None
    brief: str | None

    @property
    def should_run(self) -> bool:
        return self.decision.should_run

    @property
    def todo(self) -> Todo | None:
        return self.decision.todo


class Recorded(Record):
    todo: Todo | None
    brief: str
    """What the next turn inherits."""


class _Ending(Record):
    """What a turn cost, and what it taught."""

    slots: int
    tokens: int | None
    cost: float | None
    lessons: tuple[str, ...] = ()


class Turns(Operators):
    def should_run(self, ref: TodoRef | None = None) -> Decision:
        """May another turn run (on this todo)? It reserves nothing."""
        from loopx_kernel.core.views.decision import decide

        Housekeeping(self.tx).catch_up(ref)
        self.db.require_writable()  # A turn that could not write back must not start.
        if ref is not None:
            leases.Admission(self.tx).look_into(ref)
        return decide(self.tx, ref)

    def wait(self, ref: TodoRef | None = None, timeout: float | None = None) -> Decision:
        """Sleep until a turn may run, the goal is closed, or the time is up."""
        project = self.tx.project
        patience = float("inf") if timeout is None else inputs.amount(timeout, "timeout")
        deadline = project.now + patience
        while True:
            seen, decision = project.last_event_id(), self.should_run(ref)
            left = deadline - project.now
            if decision.should_run or decision.state == "closed" or left <= 0:
                return decision
            # The cap keeps a machine that slept from waiting out the time that it missed.
            project.wait_for_event(seen, min(left, decision.hint.wait_seconds or 60, 60))

    def start(
        self,
        ref: TodoRef | None = None,
        *,
        ttl_seconds: int | None = None,
        how_to_report: bool = True,
    ) -> Started:
        """Decide, claim and brief in one step. If nothing can run, the decision says why."""
        with self.starting(ref, ttl_seconds=ttl_seconds) as started:
            pass
        return self.briefed(started, how_to_report=how_to_report)

    def briefed(self, started: Started, *, how_to_report: bool = True) -> Started:
        """Add the brief. This follows `starting`, since the files are read once that commits."""
        from loopx_kernel.core.views.brief import Briefer

        if (todo := started.todo) is None:
            return started
        with self.tx.writing() if todo.steered else nullcontext():
            brief = Briefer(self.tx).brief(todo, how_to_report=how_to_report)
            if todo.steered:
                from loopx_kernel.core.operators.steering import deliver_in_brief

                deliver_in_brief(self.tx, todo, brief)
        return started._replace(brief=brief)

    @contextmanager
    def starting(
        self, ref: TodoRef | None = None, *, ttl_seconds: int | None = None
    ) -> Iterator[Started]:
        """Like `start`, but with no brief.

        What the `with` block writes is committed with the claim.
        """
        from loopx_kernel.core.views.decision import decide

        tx, admission = self.tx, leases.Admission(self.tx)
        tx.require(authority.TAKE_TURN)
        if ttl_seconds is not None:
            inputs.lease_seconds(ttl_seconds)
        Housekeeping(tx).catch_up(ref)
        while True:
            with tx.writing():
                decision = decide(tx, ref)
                if (todo := decision.todo) is None:
                    yield Started(decision, None, None)
                    return
                if admission.allows(todo):
                    todo, turn, _ = leases.take(tx, todo, ttl_seconds)
                    decision = decision._replace(todo=todo, quota=tx.quota(decision.goal))
                    leases.begin_work(tx, todo)
                    yield Started(decision, turn, None)
                    return
            admission.look_into(todo)

    def _turn(self, ref: TodoRef | None) -> Turn | None:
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

    @operator
    def record_outcome(
        self,
        ref: TodoRef | None = None,
        *,
        outcome: str | None = None,
        next_action: str | None = None,
    ) -> Recorded:
        """Record how the turn went, and leave advice for the next."""
        from loopx_kernel.core.views.brief import Briefer

        tx = self.tx
        tx.require(authority.END_TURN)
        turn = self._turn(ref)
        todo = tx.todo_of(turn)
        goal = tx.goal(turn.goal_id if turn else None)
        outcome = None if outcome is None else inputs.sentence(outcome, "outcome")
        if next_action is not None:
            next_action = inputs.sentence(next_action, "next action")
            goals.update(self.db, goal.id, next_action=next_action)
        if turn and turn.settled_at is None:
            # Not tied to the lease: a turn that lost its todo to a peer must still be settled.
            turns.update(self.db, turn, written_back=True, outcome=outcome)
            tx.log_turn(events.TURN_RECORDED, turn, outcome or "", next_action=next_action)
            todo = todo and tx.write_back(todo)
        elif outcome or next_action:
            tx.require(authority.TAKE_TURN, goal)
            tx.log(events.STATE_REFRESHED, goal, outcome or next_action or "")
        try:
            return Recorded(todo, Briefer(tx.acting_as(Caller(tx.actor, goal.id))).brief())
        except NotAllowed as refusal:
            return Recorded(todo, f"Do not run. {refusal}")

    def settle(
        self,
        ref: TodoRef | None = None,
        *,
        slots: int = 1,
        tokens: int | None = None,
        cost: float | None = None,
        preview: bool = False,
    ) -> Settled:
        """Charge the caller's latest turn its true cost, once. Figures given later still count.

        A turn that was allowed to start can always be settled. Only further work that was done
        without a claim can be refused.
        """
        tx, spend, chores = self.tx, _spend(slots, tokens, cost), Housekeeping(self.tx)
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
                settled = self._settle(ref, self._carried_on(ref) or self._turn(ref), spend)
            return self._gated_if_stuck(settled, chores)

    def _settle(self, ref: TodoRef | None, turn: Turn | None, spend: _Ending) -> Settled:
        from loopx_kernel.core.operators.metering import Metering, after_spending

        tx = self.tx
        if turn is None:
            goal = tx.goal(None if ref is None else tx.todo(ref).goal_id)
            message = f"{tx.actor.id} has no such turn in goal {goal.id}."
            raise NotFound("no_turn", message, "A turn begins with a claim.", goal.id)
        goal, todo = tx.goal(turn.goal_id), tx.todo_of(turn)
        self._learn(todo or goal, spend)
        if turn.settled_at is not None:
            turn = Metering(tx).record(turn.id, tokens=spend.tokens, cost=spend.cost)
            return Settled(turn, todo, tx.quota(goal), is_replay=True)
        if not turn.written_back:
            message = "The turn has not written back yet."
            raise Conflict("writeback_required", message, remedies.WRITE_BACK, todo and todo.id)
        before, figures = tx.quota(goal), budget.with_figures(turn, spend.tokens, spend.cost)
        turn = turns.update(self.db, turn, settled_at=tx.now, slots=spend.slots, **figures)
        charged = {"slots": turn.slots, "tokens": turn.tokens, "cost": turn.cost}
        tx.log_turn(events.TURN_SETTLED, turn, _describe(turn), **charged)
        return Settled(turn, todo, after_spending(tx, goal, before), is_replay=False)

    def _learn(self, subject: Todo | Goal, spend: _Ending) -> None:
        for text in spend.lessons:
            from loopx_kernel.core.operators import lessons

            lessons.record(self.tx, subject, text)

    def _keep_open(self, todo: Todo, spend: _Ending) -> None:
        """Record the cost and lessons so far of a turn that stays open, in case it never ends."""
        from loopx_kernel.core.operators.metering import Metering

        with self.tx.writing():
            self._learn(todo, spend)
            if turn := self._turn(todo):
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
        ref: TodoRef | None = None,
        *,
        done: bool = False,
        successors: Sequence[Successor] = (),
        slots: int = 1,
        tokens: int | None = None,
        cost: float | None = None,
        lesson: str | Sequence[str] = (),
    ) -> Settled:
        """End a turn: record the evidence, complete the todo if `done`, and settle.

        `lesson` is one lesson or several. If the check fails or a gate holds the todo, the evidence
        is still kept and the turn is still settled, and then `CheckFailed` or `Gated` is raised.
        After `Steered` the turn stays open.
        """
        tx, learnt = self.tx, [lesson] if isinstance(lesson, str) else lesson
        lessons = tuple(inputs.sentence(text, "lesson") for text in learnt)
        spend = _spend(slots, tokens, cost)._replace(lessons=lessons)
        tx.require(authority.END_TURN)
        if successors and not done:
            raise Conflict("not_done", "Only a todo that is done can have a successor.")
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
        self, todo: Todo, evidence: str | None, spend: _Ending, is_more_work: bool
    ) -> Settled:
        from loopx_kernel.core.operators.evidence import EvidenceLog

        tx = self.tx
        with tx.writing():
            if is_more_work:
                leases.take_again(tx, tx.todo(todo))
            if evidence is not None:
                EvidenceLog(tx).report(todo, observation=evidence, may_correct=False)
            settled = self._settle(todo, self._turn(todo), spend)
        return self._gated_if_stuck(settled)

    def _finish_done(
        self,
        todo: Todo,
        evidence: str,
        successors: Sequence[Successor],
        spend: _Ending,
        is_more_work: bool,
    ) -> Settled:
        from loopx_kernel.core.operators import completion

        tx, request = self.tx, completion.Request(todo.number, evidence, successors, is_more_work)
        completion.prepare(tx, todo, is_mid_turn=todo.holder == tx.actor.id)
        demands = completion.decide(tx, request)
        if isinstance(demands, completion.Completed):
            with tx.writing():
                return self._settle(todo, self._turn(todo), spend)
        try:
            shown = completion.prove(tx, request, demands, preview=tx.project.is_previewing)
            with completion.committing(tx, shown):
                judgment = completion.commit(tx, shown).judgment
                return self._settle(todo, self._turn(todo), spend)._replace(judgment=judgment)
        except Steered:
            self._keep_open(todo, spend)
            raise
        except CheckFailed:
            with tx.writing():
                settled = self._settle(todo, self._turn(todo), spend)
            self._gated_if_stuck(settled)
            raise

    @operator
    def void(self, turn_id: int, reason: str = "") -> Settled:
        """Refund a turn's slots. Its tokens and cost were really spent, and stay counted."""
        tx = self.tx
        tx.require(authority.REFUND)
        turn = tx.turn(turn_id)
        is_replay = turn.voided_at is not None
        if not is_replay:
            turn = turns.update(self.db, turn, voided_at=tx.now)
            tx.log_turn(events.TURN_VOIDED, turn, inputs.body(reason, "reason"), slots=turn.slots)
        quota = tx.quota(tx.goal(turn.goal_id))
        return Settled(turn, tx.todo_of(turn), quota, is_replay)

    @operator
    def excuse(self, turn_id: int, reason: str) -> Turn:
        """Keep a turn out of the stuck count because it had no chance, as under a rate limit."""
        self.tx.require(authority.EXCUSE)
        turn = turns.update(self.db, self.tx.turn(turn_id), excused=True)
        self.tx.log_turn(events.TURN_EXCUSED, turn, inputs.body(reason, "reason"))
        if turn.todo:
            self.tx.reassess(turn.todo)
        return turn


def _spend(slots: int, tokens: int | None, cost: float | None) -> _Ending:
    return _Ending(
        inputs.count(slots, "number of turns", 1, 1_000_000),
        None if tokens is None else inputs.count(tokens, "number of tokens"),
        None if cost is None else inputs.amount(cost, "cost"),
    )


def _describe(turn: Turn) -> str:
    tokens = f", {turn.tokens:,} tokens" if turn.tokens else ""
    cost = f", {money(turn.cost)}" if turn.cost else ""
    weight = f", counted as {turn.slots:,}" if turn.slots > 1 else ""
    return f"turn {turn.id}{weight}{tokens}{cost}"
