"""A cycle is one turn: it begins with a claim, and its end settles the turn exactly once."""

from collections.abc import Mapping
from typing import NamedTuple

from loopx_kernel.capabilities.runs import rules
from loopx_kernel.capabilities.runs import store as runs
from loopx_kernel.capabilities.runs import tampering as terms
from loopx_kernel.capabilities.runs import trespass_store as trespasses
from loopx_kernel.capabilities.runs.parking import Parking
from loopx_kernel.capabilities.runs.records import (
    CHECKPOINT_DIGITS,
    CRITIC,
    RUNNER,
    SANDBOXED_ENGINES,
    Cycle,
    CycleResult,
    FixNote,
    Outcome,
    Run,
)
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Actor, Gate, Todo
from loopx_kernel.core.model.refusals import InvalidInput, Refusal, Stopped, Unproven
from loopx_kernel.core.model.secrets import mask_output, mask_prose
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.operators.completion import Completion
from loopx_kernel.core.operators.gates import Gates
from loopx_kernel.core.operators.leases import Leases
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.metering import Metering
from loopx_kernel.core.operators.turns import Turns
from loopx_kernel.core.reading import Caller, Confine, view
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import goals, log, todos
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.core.views.reader import Views

_HISTORY = 3 * rules.MAX_CYCLES
_OPEN = ("active", "paused")
_NOTES_BYTES = 60_000
_STORE_CHANGED = "The store was changed directly, and not through loopx."


class Assignment(NamedTuple):
    """All that a cycle's worker and critic are to be told."""

    cycle: Cycle
    todo: Todo
    brief: str
    fix_notes: list[FixNote]
    verdicts: list[CycleResult]
    """Those that the critic may give."""
    first_baseline: str
    """The checkpoint from before any cycle on this todo."""


class Cycles(Operators):
    """For whoever serves a run, who acts for the owner."""

    def holder(self, run: Run, confine: Confine | None = None) -> Caller:
        """The agent that holds the run's claims."""
        authority.require_owner(self.tx.actor, "serve a run")
        # After an unsandboxed worker, `confine` only marks the check as the run's.
        return Caller(
            Actor(RUNNER),
            run.goal_id,
            stuck_limit=run.settings.max_cycles,
            confine=confine,
            confine_is_sandbox=run.settings.engine in SANDBOXED_ENGINES,
        )

    def _holder(self, run: Run, confine: Confine | None = None) -> Transaction:
        return self.tx.acting_as(self.holder(run, confine))

    def critic(self, run: Run) -> Caller:
        authority.require_owner(self.tx.actor, "serve a run")
        return Caller(Actor(CRITIC), run.goal_id)

    @operator
    def begin(self, run: Run, number: int, baseline: str) -> Assignment | None:
        """Claim the todo and open a cycle on it. None if it may no longer be taken."""
        holder = self._holder(run)
        if runs.get(self.db, run.id).is_cancelled:
            return None
        figures = {"tokens": run.settings.reports_tokens, "cost": run.settings.reports_cost}
        if Metering(holder).require(**figures):
            return None
        started = Turns(holder).start(number)
        if started.turn is None or started.todo is None:
            return None
        Parking(self.tx).waive_check_if_put_off(run, started.todo)
        todo, earlier = todos.get(self.db, number), runs.cycles_on(self.db, number, _HISTORY)
        row = {"run": run.id, "todo": number, "turn": started.turn.id, "baseline": baseline}
        row |= {"number": rules.next_number(earlier, todo), "started_at": self.tx.now}
        row |= {"terms": terms.of(self.db, number)}
        cycle = runs.cycle(self.db, self.db.insert("cycles", row))
        gone_on = {"reason": "", "output": None, "resumes_at": None}
        runs.update(self.db, run.id, cycles=runs.get(self.db, run.id).cycles + 1, **gone_on)
        return Assignment(
            cycle,
            todo,
            Views(holder).brief(number, how_to_report=False),
            rules.fix_notes(earlier),
            rules.verdicts_on_offer(cycle, run.settings, rules.last_pass(earlier) is not None),
            earlier[-1].baseline if earlier else baseline,
        )

    @view
    def write_scope(self, cycle: Cycle) -> tuple[str, ...]:
        todo = todos.get(self.db, cycle.todo)
        return todo.write_scope or self.tx.goal(todo.goal_id).write_scope

    @view
    def has_check(self, cycle: Cycle) -> bool:
        todo = todos.get(self.db, cycle.todo)
        return bool(check_for(todo, self.tx.goal(todo.goal_id)))

    @view
    def has_shared_check(self, cycle: Cycle) -> bool:
        return Parking(self.tx).is_shared(todos.get(self.db, cycle.todo))

    def keep_alive(self, run: Run, cycle: Cycle) -> None:
        """Renew the lease if that is due. A refusal means that the cycle must stop now."""
        holder = self._holder(run)
        with self.db.reading():
            if runs.get(self.db, run.id).is_cancelled:
                raise Stopped("run_cancelled", "The run was cancelled.")
            if terms.tampered(self.db, cycle.id, cycle.todo):
                raise Stopped("store_changed", _STORE_CHANGED)
            moves.require_goal_active(self.tx.goal(run.goal_id))
            todo = todos.get(self.db, cycle.todo)
            holder.require_unhindered(todo)
            if (todo.holder, todo.last_turn) != (RUNNER, cycle.turn):
                raise authority.not_holder(holder.actor, todo)
        if (todo.lease_expires or 0) - self.tx.now < (todo.lease_seconds or 0) * 2 / 3:
            Leases(holder).renew(todo.number)

    def end(
        self, run: Run, cycle: Cycle, outcome: Outcome, confine: Confine | None = None
    ) -> Cycle:
        """Act on a cycle's outcome and settle its turn. Ending it again changes nothing."""
        outcome = self._undo_tampering(cycle, outcome)
        output = storable(mask_output(outcome.output))
        outcome = outcome._replace(notes=storable(outcome.notes), output=output)
        if outcome.result in rules.APPROVALS and not self._is_approved(cycle):
            outcome = outcome._replace(result="no_verdict", notes="No critic approved this cycle.")
        if rules.completes(cycle, outcome.result, run.settings):
            # Apart from the rest, because proving it reads the whole working tree.
            try:
                Completion(self._holder(run, confine)).complete(cycle.todo, run_check=False)
            except (Unproven, InvalidInput) as refusal:
                outcome = outcome._replace(result="check_failed", notes=storable(str(refusal)))
            except Refusal as refusal:
                outcome = outcome._replace(result="interrupted", notes=refusal.message)
        return self._close(run, cycle.id, outcome)

    @operator
    def _undo_tampering(self, cycle: Cycle, outcome: Outcome) -> Outcome:
        """At once, and not on the owner's word: the gate would run a changed notify command."""
        authority.require_owner(self.tx.actor, "serve a run")
        changes = terms.tampered(self.db, cycle.id, cycle.todo)
        if not changes:
            return outcome
        terms.put_back(self.db, changes)
        lines = [f"- {c.table}.{c.field}: {c.was!r} became {c.now!r}" for c in changes]
        others = [outcome.notes] if outcome.result == "trespass" else []
        notes = "\n".join([f"{_STORE_CHANGED} These have been put back:", *lines, *others])
        return outcome._replace(result="trespass", notes=notes, stops_goal=True)

    @view
    def _is_approved(self, cycle: Cycle) -> bool:
        latest = log.evidence(self.db, 1, todo=cycle.todo, kind="verdict")
        return any(verdict.passed and verdict.turn == cycle.turn for verdict in latest)

    @operator
    def _close(self, run: Run, cycle_id: int, outcome: Outcome) -> Cycle:
        cycle, holder = runs.cycle(self.db, cycle_id), self._holder(run)
        if cycle.ended_at is not None:
            return cycle
        todo = todos.get(self.db, cycle.todo)
        is_completed = todo.closed_by == RUNNER and self._is_approved(cycle)
        if outcome.result in ("crashed", "trespass") and is_completed:
            # The runner died just after completing it, and any change since is the owner's.
            outcome = Outcome("pass", tokens=outcome.tokens, cost=outcome.cost)
        if outcome.trespasses:
            self._reopen_proven_meanwhile(run, cycle)
            todo = todos.get(self.db, cycle.todo)
        fields = {"result": outcome.result, "notes": outcome.notes, "ended_at": self.tx.now}
        fields |= {"checkpoint": outcome.checkpoint, "tokens": outcome.tokens, "cost": outcome.cost}
        self.db.update("cycles", {"id": cycle.id}, fields | {"output": outcome.output or None})
        told = f"{run.name} cycle {cycle.number}: {outcome.result}"
        self.tx.as_kernel(run.goal_id).log(EventKind("cycle_ended"), todo, told)
        if todo.holder == RUNNER:
            if outcome.result == "worker_failed":
                holder.add_evidence(todo, "blocker", outcome.notes, output=outcome.output or None)
            Leases(holder).release(todo.number)
        if gate := self._gate(run, cycle, todo, outcome):
            asked = {"gate": gate.number, "trespasses": tuple(map(storable, outcome.trespasses))}
            self.db.update("cycles", {"id": cycle.id}, asked)
            if gate.kind == "broken_check":
                failing = {"failing_check": check_for(todo, self.tx.goal(todo.goal_id))}
                self.db.update("cycles", {"id": cycle.id}, failing)
            todos.update(self.db, todo.number, stuck=False)  # One gate for one cause.
        self._settle(run, cycle, outcome)
        return runs.cycle(self.db, cycle.id)

    def _reopen_proven_meanwhile(self, run: Run, cycle: Cycle) -> None:
        """A trespass comes to light only when its process ends. A check before that is in doubt."""
        reason = f"Its check passed while {run.name} was changing files that it may not."
        for number in trespasses.passed_since(self.db, run.workdir, cycle.started_at):
            todo = todos.get(self.db, number)
            if todo.status == "done" and self.tx.goal(todo.goal_id).is_open:
                Lifecycle(self.tx.as_kernel(todo.goal_id)).reopen(number, reason)

    def _settle(self, run: Run, cycle: Cycle, outcome: Outcome) -> None:
        holder, run = self._holder(run), runs.get(self.db, run.id)
        kernel = self.tx.as_kernel(run.goal_id)
        if outcome.result in rules.EXCUSED:
            Turns(kernel).excuse(cycle.turn, outcome.notes)
        # Not by `record_outcome`: the turn must settle even if the lease has gone to another.
        known = {"tokens": outcome.tokens, "cost": outcome.cost}
        self.db.update("turns", {"id": cycle.turn}, {"written_back": True, **known})
        Turns(holder).settle(
            cycle.todo,
            tokens=outcome.tokens if outcome.has_tokens else None,
            cost=outcome.cost if outcome.has_cost else None,
        )
        is_limited = outcome.result == "rate_limited"
        if is_limited and not outcome.tokens and outcome.checkpoint == cycle.baseline:
            Turns(kernel).void(cycle.turn, "It was rate limited before it could do anything.")
        spent = {"tokens": run.tokens + outcome.tokens, "cost": run.cost + outcome.cost}
        runs.update(self.db, run.id, **spent, rate_limits=run.rate_limits * is_limited)

    def _gate(self, run: Run, cycle: Cycle, todo: Todo, outcome: Outcome) -> Gate | None:
        is_over = todo.is_closed or self.tx.goal(run.goal_id).status not in _OPEN
        if outcome.result == "trespass":
            undo = self.restore_command(run, cycle.baseline)
            return self._ask_about_trespass(
                todo,
                _about_trespass(cycle, outcome, holds_goal=outcome.stops_goal or is_over),
                f"{outcome.notes}\n\nTo put back the whole cycle now: `{undo}`",
                stops_goal=outcome.stops_goal,
                output=outcome.output,
            )
        if is_over:
            return None
        if outcome.result == "question":
            is_long = len(outcome.notes) > inputs.MAX_TITLE_CHARS
            options = [summary(storable(text), inputs.MAX_NAME_CHARS) for text in outcome.options]
            return Gates(self._holder(run)).ask(
                clip(outcome.notes, inputs.MAX_TITLE_CHARS) if is_long else outcome.notes,
                options=filter(None, options),
                todos=[todo.number],
                context=outcome.notes if is_long else "",
            )
        if rules.is_out_of_cycles(cycle, outcome.result, run.settings):
            earlier = runs.cycles_on(self.db, todo.number, _HISTORY)
            return Parking(self.tx).park(run, cycle, outcome, earlier)
        return None

    @view
    def unended(self, run: Run) -> Cycle | None:
        return next((c for c in runs.cycles_of(self.db, run.id, 1) if c.ended_at is None), None)

    @view
    def rejected_trespasses(self) -> list[tuple[Run, Cycle]]:
        """Latest first, which is the order in which to put them back."""
        rejected = runs.with_rejected_trespass(self.db)
        return [(runs.get(self.db, cycle.run), cycle) for cycle in rejected]

    @operator
    def close_trespass(self, cycle: Cycle, put_back: list[str], left: Mapping[str, str]) -> None:
        """`left` says why each file could not be put back. Those go to the owner once more."""
        authority.require_owner(self.tx.actor, "serve a run")
        todo, names = todos.get(self.db, cycle.todo), tuple(map(storable, sorted(left)))
        self.tx.log(EventKind("files_put_back"), todo, storable(", ".join(put_back)) or "none")
        question = (
            f"{summary(', '.join(names), 300)} could not be put back. Approve when the files are "
            "as you want them; reject to have it tried again."
        )
        reasons = storable("\n".join(f"- {name} ({left[name]})" for name in sorted(left)))
        gate = self._ask_about_trespass(todo, question, reasons) if left else None
        remaining = {"gate": gate.number, "trespasses": names} if gate else {"trespasses": ()}
        self.db.update("cycles", {"id": cycle.id}, remaining)

    def _ask_about_trespass(
        self, todo: Todo, question: str, context: str, *, stops_goal: bool = False, output: str = ""
    ) -> Gate | None:
        """The files outlast the todo's goal, so if that has closed, another is asked in."""
        open_ids = [goal.id for goal in goals.every(self.db) if goal.status in _OPEN]
        if not open_ids:
            return None
        is_open = todo.goal_id in open_ids
        held = [todo.number] if is_open and not (stops_goal or todo.is_closed) else []
        kernel = self.tx.as_kernel(todo.goal_id if is_open else open_ids[0])
        return kernel.open_gate(
            "trespass", question, holds=held, context=context, output=output or None
        )

    @operator
    def record_restore(self, run: Run, checkpoint: str, undo: str) -> None:
        """`undo` is the checkpoint of what was replaced, which is kept and found by this record."""
        authority.require_owner(self.tx.actor, "restore a checkpoint")
        back = self.restore_command(run, undo)
        text = f"{run.name}: to checkpoint {checkpoint[:CHECKPOINT_DIGITS]}. To undo: {back}"
        self.tx.log(
            EventKind("files_restored"), self.tx.goal(run.goal_id), text, run=run.id, undo=undo
        )

    def restore_command(self, run: Run, checkpoint: str) -> str:
        return rules.restore_command(run, checkpoint, self.tx.project.root)


def storable(text: str) -> str:
    """What an agent printed, as the store can keep it. Bad bytes must not lose a paid cycle."""
    text = mask_prose(text).replace("\0", "␀")
    return clip(text.encode(errors="replace").decode(), _NOTES_BYTES)


def _about_trespass(cycle: Cycle, outcome: Outcome, *, holds_goal: bool) -> str:
    during = f"during cycle {cycle.number} on {cycle.todo_id}"
    stop = "pause the goal" if holds_goal else "block the todo"
    if not outcome.trespasses:
        return (
            f"The store was changed directly {during}. What was seen has been put back. "
            f"Approve to go on; reject to {stop}."
        )
    names = summary(storable(", ".join(outcome.trespasses)), 300)
    return (
        f"{names} changed {during}, which may not do that. "
        f"Approve to keep the change; reject to {stop} and have the next run put it back. "
        "Until then, nothing is done in that folder."
    )
