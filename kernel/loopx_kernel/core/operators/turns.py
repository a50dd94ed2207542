"""Turns: deciding whether one may run, and starting it. `turn_endings` does the work of ending."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.decision import Decision, Settled
from loopx_kernel.core.model.records import Successor, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import (
    NotAllowed,
)
from loopx_kernel.core.operators import leases
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import goals, turns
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

    @operator
    def record_outcome(
        self,
        ref: TodoRef | None = None,
        *,
        outcome: str | None = None,
        next_action: str | None = None,
    ) -> Recorded:
        """Record how the turn went, and leave advice for the next."""
        from loopx_kernel.core.operators.turn_endings import TurnEndings
        from loopx_kernel.core.views.brief import Briefer

        tx = self.tx
        tx.require(authority.END_TURN)
        turn = TurnEndings(tx).current_turn(ref)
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
        from loopx_kernel.core.operators.turn_endings import TurnEndings, checked_spend

        return TurnEndings(self.tx).settle(ref, checked_spend(slots, tokens, cost), preview)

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
        from loopx_kernel.core.operators.turn_endings import TurnEndings, checked_spend

        learnt = [lesson] if isinstance(lesson, str) else lesson
        lessons = tuple(inputs.sentence(text, "lesson") for text in learnt)
        spend = checked_spend(slots, tokens, cost)._replace(lessons=lessons)
        return TurnEndings(self.tx).finish(evidence, ref, done, successors, spend)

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
