"""A cycle is one turn: it begins with a claim, and its end settles the turn exactly once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from loopx_kernel.capabilities.runs import (
    activity,
    asking,
    permissions,
    plan_reviews,
    records,
    rules,
    store,
    tampering,
)
from loopx_kernel.capabilities.runs.records import (
    CRITIC,
    RUNNER,
    Cycle,
    CycleResult,
    FixNote,
    Outcome,
    Run,
)
from loopx_kernel.capabilities.runs.rules import storable
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.records import Actor, Todo
from loopx_kernel.core.model.refusals import InvalidInput, Refusal, Steered, Stopped, Unproven
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.operators.completion import Completion
from loopx_kernel.core.operators.leases import Leases
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.metering import Metering
from loopx_kernel.core.operators.steering import Steering
from loopx_kernel.core.operators.turns import Turns
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.rules import authority, budget, moves
from loopx_kernel.core.store import goals, log, notes, todos
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.core.views.brief import Briefer

# Room for a description, and for the owner's comments on a change, at their longest.
_BRIEF_BYTES = 300_000
_STORE_CHANGED = "The store was changed directly, and not through loopx."
_STEERED = "The owner sent a note, so the next worker goes on from here with it."


class Assignment(NamedTuple):
    """All that a cycle's worker and critic are to be told."""

    cycle: Cycle
    todo: Todo
    brief: str
    plan_text: str | None
    fix_notes: list[FixNote]
    verdicts: list[CycleResult]
    """Those that the critic may give."""
    first_baseline: str
    """The checkpoint from before any cycle on this todo."""
    permissions: Mapping[str, bool]
    """The owner's answers to earlier workers' requests for permission."""
    stretches: list[tuple[str, str | None]]
    """The checkpoints between which the todo has been worked on. The last has no end yet."""
    plan_review: plan_reviews.PlanReview | None
    """Set if the todo is the review of a whole plan, which takes a critic and no worker."""


def _with_whole_notes(brief: str, given: list[Note]) -> str:
    """Append any note that the brief cut short, since a worker cannot fetch it later."""
    return "\n".join([brief, *(note.words for note in given if not note.is_whole_in(brief))])


class Cycles(Operators):
    """The operators that a runner calls, on the owner's behalf."""

    def holder(self, run: Run, agent: str = RUNNER) -> Caller:
        """The agent that holds one worker's claims."""
        self.tx.require(rules.SERVE)
        return Caller(
            Actor(agent), run.goal_id, stuck_limit=run.settings.max_cycles, is_go_between=True
        )

    def critic(self, run: Run) -> Caller:
        self.tx.require(rules.SERVE)
        return Caller(Actor(CRITIC), run.goal_id)

    def begin(
        self,
        run: Run,
        number: int,
        baseline: str,
        agent: str = RUNNER,
        *,
        tokens: bool = False,
        cost: bool = False,
        on_claim: Callable[[], None] | None = None,
    ) -> Assignment | None:
        """Claim the todo and open a cycle on it. None if it may no longer be taken.

        `tokens` and `cost` say which figures the run's engines report.
        """
        holder = self.tx.acting_as(self.holder(run, agent))
        with self.db.reading():
            is_limited = store.limited_until(self.db, run, rules.ROLES, self.tx.now)
            if is_limited or store.get(self.db, run.id).is_cancelled:
                return None
            limits = goals.budget(self.db, holder.goal().budget_id)
        is_unmetered = budget.unmetered_caps(limits, has_tokens=tokens, has_cost=cost)
        if is_unmetered and Metering(holder).require(tokens=tokens, cost=cost):
            return None
        with Turns(holder).starting(number) as started:
            if started.turn is None:
                return None
            if on_claim:
                on_claim()
            asking.waive_check_if_put_off(self.tx, run, todos.get(self.db, number))
            todo, earlier = todos.get(self.db, number), store.cycles_on(self.db, number)
            row = {"run": run.id, "todo": number, "turn": started.turn.id, "baseline": baseline}
            row |= {"number": rules.next_number(earlier, todo), "started_at": self.tx.now}
            row |= {"agent": agent, "workdir": self.tx.project.workdir if run.jobs else None}
            cycle = store.add_cycle(self.db, **row, terms=tampering.watched(self.db, number))
            given = Steering(holder).hand_over(number) if todo.steered else []
        # Build the brief after the commit, since it describes the change that the commit recorded.
        with self.db.reading():
            told = {each.turn for each in earlier}
            return Assignment(
                cycle,
                todo,
                # Skip the earlier cycles' checks and verdicts, which the fix notes already give.
                _with_whole_notes(
                    Briefer(holder).brief(
                        number, how_to_report=False, told=told, most=_BRIEF_BYTES
                    ),
                    given,
                ),
                store.plan_text(self.db, run.id),
                rules.fix_notes(earlier),
                rules.verdicts_on_offer(cycle, run.settings, earlier),
                earlier[-1].baseline if earlier else baseline,
                permissions.answers(self.db, number),
                store.stretches_on(self.db, number),
                plan_reviews.of(holder, number),
            )

    @operator
    def note_red_tip(self, run: Run, commit: str) -> None:
        """Record that the goal's check fails at this commit, so that only one worker tries to fix
        it.
        """
        self.tx.require(rules.SERVE)
        store.update(self.db, run.id, red_tip=commit)

    def keep_alive(self, run: Run, cycle: Cycle) -> None:
        """Renew the lease if that is due. A refusal means that the cycle must stop now."""
        holder = self.tx.acting_as(self.holder(run, cycle.agent))
        with self.db.reading():
            if store.get(self.db, run.id).is_cancelled:
                raise Stopped("run_cancelled", "The run was cancelled.", subject=run.name)
            if tampering.found(self.db, cycle):
                raise Stopped("store_changed", _STORE_CHANGED, subject=run.name)
            moves.require_goal_active(holder.goal())
            todo = todos.get(self.db, cycle.todo)
            holder.require_unhindered(todo)
            if (todo.holder, todo.last_turn) != (cycle.agent, cycle.turn):
                raise authority.not_holder(holder.actor, todo)
            # Once the worker has reported, checking and grading its work would be in vain.
            waiting = notes.waiting(self.db, todo, cycle.agent)
            if any(note.interrupts or holder.turn(cycle.turn).written_back for note in waiting):
                raise Stopped("note_waiting", _STEERED, subject=todo.id)
        if (todo.lease_expires or 0) - self.tx.now < (todo.lease_seconds or 0) * 2 / 3:
            Leases(holder).renew(todo.number)

    def end(self, run: Run, cycle: Cycle, outcome: Outcome, holder: Caller | None = None) -> Cycle:
        """Act on a cycle's outcome and settle its turn. Ending it again changes nothing.

        `holder` is the run's caller, with the sandbox that its check ran in.
        """
        self.tx.require(rules.SERVE)
        outcome = self._undo_tampering(cycle, outcome)
        outcome = outcome._replace(
            notes=storable(outcome.notes),
            output=storable(mask_output(outcome.output)),
            trespasses=tuple(map(storable, outcome.trespasses)),
        )
        if outcome.result in rules.APPROVALS and not self._is_approved(cycle):
            outcome = outcome._replace(result="no_verdict", notes="No critic approved this cycle.")
        with self.db.reading():
            is_review = plan_reviews.is_review(self.db, cycle.todo)
        if rules.completes(cycle, outcome.result, run.settings) and not is_review:
            try:
                prover = self.tx.acting_as(holder or self.holder(run, cycle.agent))
                close = partial(self._close, run, cycle, outcome)
                Completion(prover).complete(cycle.todo, run_check=False, and_then=close)
            except Steered:
                outcome = outcome._replace(result="interrupted", notes=_STEERED)
            except (Unproven, InvalidInput) as refusal:
                outcome = outcome._replace(result="check_failed", notes=storable(str(refusal)))
            except Refusal as refusal:
                outcome = outcome._replace(result="interrupted", notes=refusal.message)
        with self.db.reading():
            ended = store.cycle(self.db, cycle.id)
        if ended.ended_at is None:
            ended = self._close(run, cycle, outcome)
        activity.forget(self.tx.project.root, cycle.id)
        return ended

    def _undo_tampering(self, cycle: Cycle, outcome: Outcome) -> Outcome:
        """Undo direct writes to the store before asking the owner.

        Opening the gate first could run a notify command that the worker had changed.
        """
        with self.db.reading():
            if not tampering.found(self.db, cycle):
                return outcome
        with self.tx.writing():
            tampering.put_back(self.db, changes := tampering.found(self.db, cycle))
        lines = [f"- {c.table}.{c.field}: {c.was!r} became {c.now!r}" for c in changes]
        others = [outcome.notes] if outcome.result == "trespass" else []
        told = "\n".join([f"{_STORE_CHANGED} These have been put back:", *lines, *others])
        return outcome._replace(
            result="trespass", notes=told, stops_goal=True, is_checks_doing=False
        )

    @view
    def _is_approved(self, cycle: Cycle) -> bool:
        latest = log.evidence(self.db, 1, todo=cycle.todo, kind="verdict")
        return any(verdict.passed and verdict.turn == cycle.turn for verdict in latest)

    @operator
    def _close(self, run: Run, cycle: Cycle, outcome: Outcome) -> Cycle:
        if (stored := store.cycle(self.db, cycle.id)).ended_at is not None:
            return stored
        holder = self.tx.acting_as(self.holder(run, cycle.agent))
        todo = holder.todo(cycle.todo)
        is_completed = todo.closed_by == cycle.agent or todo.is_handed_on
        if outcome.result in ("crashed", "trespass") and is_completed and self._is_approved(cycle):
            # The runner died just after completing the todo, so any later edit is the owner's.
            outcome = Outcome("pass", tokens=outcome.tokens, cost=outcome.cost)
        if outcome.trespasses and cycle.workdir is None:
            self._reopen_proven_meanwhile(run, cycle)
        is_review = plan_reviews.is_review(self.db, cycle.todo)
        is_graded = outcome.result in ("pass", "fail", "no_verdict")
        if is_review and is_graded and notes.waiting(self.db, holder.todo(cycle.todo), cycle.agent):
            outcome = outcome._replace(result="interrupted", notes=_STEERED)
        store.end_cycle(self.db, cycle, outcome, self.tx.now)
        if is_review:
            plan_reviews.conclude(self.tx, run, cycle, outcome)
        todo = todos.get(self.db, cycle.todo)
        told = f"{run.name} cycle {cycle.number}: {outcome.result}"
        self.tx.as_kernel(run.goal_id).log(records.CYCLE_ENDED, todo, told)
        if todo.holder == cycle.agent:
            if outcome.result == "worker_failed":
                holder.add_evidence(todo, "blocker", outcome.notes, output=outcome.output or None)
            Leases(holder).release(todo.number)
        if gate := asking.after_cycle(holder, run, cycle, todo, outcome):
            blame = {"trespasses": outcome.trespasses, "is_checks_doing": outcome.is_checks_doing}
            store.update_cycle(self.db, cycle.id, gate=gate.number, **blame)
            todos.update(self.db, todo.number, stuck=False)  # The trespass gate is enough.
        self._settle(run, cycle, outcome)
        return store.cycle(self.db, cycle.id)

    def _reopen_proven_meanwhile(self, run: Run, cycle: Cycle) -> None:
        """Reopen todos whose check passed during a trespass, which is found only when the cycle
        ends.
        """
        reason = (
            f"Its check passed while {run.name} was changing files that it was not allowed "
            "to change."
        )
        for number in store.passed_since(self.db, run.workdir, cycle.started_at):
            todo = todos.get(self.db, number)
            if todo.status == "done" and self.tx.goal(todo.goal_id).is_open:
                Lifecycle(self.tx.as_kernel(todo.goal_id)).reopen(number, reason)

    def _settle(self, run: Run, cycle: Cycle, outcome: Outcome) -> None:
        kernel = Turns(self.tx.as_kernel(run.goal_id))
        if outcome.result in rules.EXCUSED:
            kernel.excuse(cycle.turn, outcome.notes)
        # Avoid `record_outcome`: the turn must settle even if another agent now has the lease.
        known = {"tokens": outcome.tokens, "cost": outcome.cost}
        self.db.update("turns", {"id": cycle.turn}, {"written_back": True, **known})
        Turns(self.tx.acting_as(self.holder(run, cycle.agent))).settle(
            cycle.todo,
            tokens=outcome.tokens if outcome.has_tokens else None,
            cost=outcome.cost if outcome.has_cost else None,
        )
        if outcome.result != "rate_limited":
            store.update(self.db, run.id, rate_limits=0)
        elif not outcome.tokens and outcome.checkpoint == cycle.baseline:
            kernel.void(cycle.turn, "It was rate limited before it could do anything.")

    @operator
    def close_trespass(self, cycle: Cycle, put_back: list[str], left: Mapping[str, str]) -> None:
        """Record that a trespass was undone.

        `left` says why each remaining file could not be put back. The owner is asked about those
        again.
        """
        self.tx.require(rules.SERVE)
        todo = todos.get(self.db, cycle.todo)
        self.tx.log(records.FILES_PUT_BACK, todo, storable(", ".join(put_back)) or "none")
        gate = asking.about_files_left(self.tx, todo, left) if left else None
        names = tuple(map(storable, sorted(left)))
        remaining = {"gate": gate.number, "trespasses": names} if gate else {"trespasses": ()}
        store.update_cycle(self.db, cycle.id, **remaining, is_checks_doing=False)

    @operator
    def record_restore(self, run: Run, checkpoint: str, undo: str) -> None:
        """Log a restore.

        `undo` is a checkpoint of the replaced files, and this event keeps it alive.
        """
        self.tx.require(rules.RESTORE)
        back = rules.restore_command(run, undo, self.tx.project.root)
        text = (
            f"{run.name}: to checkpoint {checkpoint[: records.CHECKPOINT_DIGITS]}. To undo: {back}"
        )
        self.tx.log(records.FILES_RESTORED, self.tx.goal(run.goal_id), text, run=run.id, undo=undo)
