"""Turns: whether one may run, and its way from claim to spend."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.decision import Decision, Quota
from loopx_kernel.core.model.records import Goal, Successor, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import (
    CheckFailed,
    Conflict,
    Gated,
    NotAllowed,
    NotFound,
    Stopped,
)
from loopx_kernel.core.model.text import money, plural
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority, budget, proof
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.core.views.decision import Decider


class Started(NamedTuple):
    decision: Decision
    turn: Turn | None
    brief: str | None

    @property
    def should_run(self) -> bool:
        return self.decision.should_run

    @property
    def todo(self) -> Todo | None:
        return self.decision.todo


class Recorded(NamedTuple):
    todo: Todo | None
    brief: str
    """What the next turn inherits."""


class Settled(NamedTuple):
    turn: Turn
    todo: Todo | None
    quota: Quota
    is_replay: bool
    judgment: str = ""


class Turns(Operators):
    def should_run(self, ref: TodoRef | None = None) -> Decision:
        """May another turn run (on this todo)? It reserves nothing."""
        self.session.housekeeping.catch_up(ref)
        # A turn that could not write back must not start.
        self.db.require_writable()
        return Decider(self.session).decide(ref)

    def wait(self, ref: TodoRef | None = None, timeout: float | None = None) -> Decision:
        """Sleep until a turn may run, the goal is closed, or the time is up."""
        deadline = self.now + (
            float("inf") if timeout is None else inputs.amount(timeout, "timeout")
        )
        while True:
            seen = self.project.last_event_id()
            decision = self.should_run(ref)
            left = deadline - self.now
            if decision.should_run or decision.state == "closed" or left <= 0:
                return decision
            # The cap keeps a machine that slept from waiting out the time that it missed.
            self.project.wait_for_event(seen, min(left, decision.hint.wait_seconds or 60, 60))

    def start(self, ref: TodoRef | None = None, *, ttl_seconds: int | None = None) -> Started:
        """Decide, claim and brief in one step. With nothing to run, it says why."""
        from loopx_kernel.core.views.brief import Briefer

        authority.require_agent(self.actor, "take a turn")
        if ttl_seconds is not None:
            inputs.lease_seconds(ttl_seconds)
        self.session.housekeeping.catch_up(ref)
        while True:
            with self.project.writing():
                decision = Decider(self.session).decide(ref)
                if decision.todo is None:
                    return Started(decision, None, None)
                if self.session.leases._lane_admits(decision.todo):
                    claim = self.session.leases.claim(decision.todo.number, ttl_seconds=ttl_seconds)
                    quota = Decider(self.session).quota(decision.goal)
                    decision = decision._replace(todo=claim.todo, quota=quota)
                    brief = Briefer(self.session).brief(claim.todo.number)
                    return Started(decision, claim.turn, brief)

    def _open(self, goal: Goal, todo: Todo) -> Turn:
        """Reserve a slot, if the budget has one."""
        if refusal := budget.exhaustion(Decider(self.session).quota(goal), self.now):
            raise refusal
        row = {
            "goal_id": goal.id,
            "budget_id": goal.budget_id,
            "todo": todo.number,
            "agent": self.actor.id,
            "instance_id": self.session.turn_instance_id,
            "started_at": self.now,
            "workdir": self.project.workdir,
            "files_since": time.time(),
            "stuck_limit": self.session.stuck_limit or goal.stuck_limit,
        }
        turn = turns.find(self.db, self.db.insert("turns", row))
        assert turn is not None
        self._notice_exhaustion(goal)
        return turn

    def _notice_exhaustion(self, goal: Goal) -> Quota:
        quota = Decider(self.session).quota(goal)
        if refusal := budget.exhaustion(quota, self.now):
            self.session.housekeeping._notice_stop(goal, refusal.message)
        return quota

    def _turn(self, ref: TodoRef | None) -> Turn | None:
        authority.require_agent(self.actor, "take a turn")
        turn = self._own_turn(None if ref is None else self._todo(ref))
        named = self.session.turn_instance_id
        if turn is None or named in (None, turn.instance_id):
            return turn
        # LoopX's runners name the turn on every call but the claim.
        is_taken = turns.with_instance_id(self.db, turn.goal_id, turn.agent, named or "")
        if turn.instance_id is None and turn.settled_at is None and not is_taken:
            return turns.update(self.db, turn, instance_id=named)
        return None

    def _carried_on(self, ref: TodoRef | None) -> Turn | None:
        """New work since the last spend is charged as a new turn, though nobody claimed again."""
        last = self._own_turn(None if ref is None else self._todo(ref))
        named = self.session.turn_instance_id
        if not (last and last.todo and last.carried_on) or (named and named == last.instance_id):
            return None
        todo = todos.get(self.db, last.todo)
        turns.update(self.db, last, carried_on=False)
        turn = self._open(self._goal(last.goal_id), todo)
        if todo.last_turn == last.id:
            todos.update(self.db, todo.number, last_turn=turn.id)
        turn = turns.update(self.db, turn, written_back=True, progressed=True, failed=last.failed)
        self._reassess(todos.get(self.db, todo.number))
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
        turn = self._turn(ref)
        todo = todos.get(self.db, turn.todo) if turn and turn.todo else None
        goal = self._goal(turn.goal_id if turn else None)
        outcome = None if outcome is None else inputs.sentence(outcome, "outcome")
        if next_action is not None:
            next_action = inputs.sentence(next_action, "next action")
            self.db.update("goals", {"id": goal.id}, {"next_action": next_action})
        if turn and turn.settled_at is None:
            # Not tied to the lease: a turn that lost its todo to a peer must still be settled.
            turns.update(self.db, turn, written_back=True, outcome=outcome)
            self._log_turn("turn_recorded", turn, outcome or "", next_action=next_action)
            todo = todo and self._write_back(todo)
        elif outcome or next_action:
            self._log("state_refreshed", goal, outcome or next_action or "", quiet=True)
        from loopx_kernel.core.views.brief import Briefer

        try:
            return Recorded(todo, Briefer(self.project.as_agent(self.actor.id, goal.id)).brief())
        except NotAllowed as refusal:
            return Recorded(todo, f"Do not run. {refusal}")

    def _log_turn(self, kind: str, turn: Turn, text: str, **data: object) -> None:
        subject = todos.get(self.db, turn.todo) if turn.todo else self._goal(turn.goal_id)
        self._log(kind, subject, text, quiet=False, turn=turn.id, **data)

    def settle(
        self,
        ref: TodoRef | None = None,
        *,
        slots: int = 1,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> Settled:
        """Charge the caller's latest turn its true cost, once.

        Budget never refuses a turn that was let in, only further work done without a claim.
        """
        spend = _spend(slots, tokens, cost)
        with self.project.writing():
            settled = self._settle(ref, self._carried_on(ref) or self._turn(ref), spend)
        return self._gated_if_stuck(settled)

    def _settle(self, ref: TodoRef | None, turn: Turn | None, spend: "_Spend") -> Settled:
        if turn is None:
            goal = self._goal(None if ref is None else self._todo(ref).goal_id)
            message = f"{self.actor.id} has no such turn in goal {goal.id}."
            raise NotFound("no_turn", message, "A turn begins with a claim.")
        goal, is_replay = self._goal(turn.goal_id), turn.settled_at is not None
        if is_replay:
            turn = self.session.metering.record(turn.id, tokens=spend.tokens, cost=spend.cost)
        quota = Decider(self.session).quota(goal)
        if not is_replay:
            if not turn.written_back:
                message = "The turn has not written back yet."
                hint = "Report with `loopx todo update` or `loopx refresh-state` first."
                raise Conflict("writeback_required", message, hint)
            figures = budget.with_figures(turn, spend.tokens, spend.cost)
            turn = turns.update(self.db, turn, settled_at=self.now, slots=spend.slots, **figures)
            charged = {"slots": turn.slots, "tokens": turn.tokens, "cost": turn.cost}
            self._log_turn("turn_settled", turn, _describe(turn), **charged)
            if budget.exhaustion(quota, self.now):
                quota = Decider(self.session).quota(goal)
            else:
                quota = self._notice_exhaustion(goal)
        return Settled(turn, todos.find(self.db, turn.todo or 0), quota, is_replay)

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
    ) -> Settled:
        """Write back, complete the todo if it is `done`, and settle.

        If the check fails, the turn is still settled, and `CheckFailed` is raised.
        """
        authority.require_agent(self.actor, "take a turn")
        spend = _spend(slots, tokens, cost)
        if successors and not done:
            raise Conflict("not_done", "Only a todo that is done can have a successor.")

        evidence = inputs.body(evidence, "evidence", required=True)
        with self.project.reading():
            todo = self._todo_or_own(ref)
            turn = self._own_turn(todo)
            is_slow = done and self.session.completion._needs_outside_proof(todo)
            is_over = turn is not None and turn.settled_at is not None
            is_retry = is_over and log.was_said_lately(self.db, todo.number, evidence)
        judgment, failure = "", None
        # No transaction may wait for a check. Without one, a single commit covers everything.
        with _with_way_out(turn), nullcontext() if is_slow else self.project.writing():
            complete = self.session.completion.complete
            if is_over and not is_retry and todo.holder == self.actor.id:
                if is_slow:  # Rehearsed, so that a refusal leaves no claim behind.
                    with self.project.writing(preview=True):
                        self.session.leases.claim(todo)
                        complete(todo, evidence, successors=successors)
                self._finish_again(todo)
            if done:
                try:
                    judgment = complete(todo.number, evidence, successors=successors).judgment
                except CheckFailed as refusal:
                    failure = refusal
            elif not is_retry:
                self.session.evidence.report(todo.number, observation=evidence)
            with self.project.writing():
                settled = self._settle(todo, self._turn(todo), spend)
        settled = self._gated_if_stuck(settled)
        if failure:
            raise failure
        return settled._replace(judgment=judgment)

    @operator
    def _finish_again(self, todo: Todo) -> None:
        """More work is charged as another turn, but a quick retry is judged with the last one."""
        last = self._last_turn(todo)
        todo, turn, _ = self.session.leases.claim(todo)
        if last and turn and proof.is_quick_retry(last, self.now):
            turns.update(self.db, last, excused=True)
            turns.update(self.db, turn, retries=last.retries + 1)
            self._reassess(todo)

    def _gated_if_stuck(self, settled: Settled) -> Settled:
        """Apart from the settling, since it looks at the files first."""
        if not (settled.todo and settled.todo.stuck):
            return settled
        self.session.housekeeping.catch_up(settled.todo, spare_own=True)
        return settled._replace(todo=self.session.views.todo(settled.todo))

    def _owners_turn(self, turn_id: int, action: str) -> Turn:
        authority.require_owner(self.actor, action)
        turn = turns.find(self.db, inputs.count(turn_id, "turn id"))
        if turn is None or self.session.goal_id not in (None, turn.goal_id):
            raise NotFound("no_turn", f"There is no turn {turn_id}.", "See `loopx history`.")
        return turn

    @operator
    def void(self, turn_id: int, reason: str = "") -> Settled:
        """Refund a turn's slots. Its tokens and cost were really spent, and stay counted."""
        turn = self._owners_turn(turn_id, "refund budget")
        is_replay = turn.voided_at is not None
        if not is_replay:
            turn = turns.update(self.db, turn, voided_at=self.now)
            self._log_turn("turn_voided", turn, inputs.body(reason, "reason"), slots=turn.slots)
        quota = Decider(self.session).quota(self._goal(turn.goal_id))
        return Settled(turn, todos.find(self.db, turn.todo or 0), quota, is_replay)

    @operator
    def excuse(self, turn_id: int, reason: str) -> Turn:
        """Keep a turn that never had its chance, as under a rate limit, out of the stuck count."""
        turn = turns.update(self.db, self._owners_turn(turn_id, "excuse a turn"), excused=True)
        self._log_turn("turn_excused", turn, inputs.body(reason, "reason"))
        if turn.todo:
            self._reassess(todos.get(self.db, turn.todo))
        return turn


@contextmanager
def _with_way_out(turn: Turn | None) -> Iterator[None]:
    """A finish that cannot be mended leaves its turn open, so it says how to settle that."""
    try:
        yield
    except (Conflict, Gated, Stopped) as refusal:
        if turn and turn.settled_at is None:
            refusal.hint = (
                "End the turn: `loopx refresh-state`, then `loopx quota spend-slot` with its cost."
            )
        raise


class _Spend(NamedTuple):
    slots: int
    tokens: int | None
    cost: float | None


def _spend(slots: int, tokens: int | None, cost: float | None) -> _Spend:
    return _Spend(
        inputs.count(slots, "number of slots", 1, 1_000_000),
        None if tokens is None else inputs.count(tokens, "number of tokens"),
        None if cost is None else inputs.amount(cost, "cost"),
    )


def _describe(turn: Turn) -> str:
    tokens = f", {turn.tokens:,} tokens" if turn.tokens else ""
    cost = f", {money(turn.cost)}" if turn.cost else ""
    return f"turn {turn.id}, {plural(turn.slots, 'slot')}{tokens}{cost}"
