"""What runs there are, how they went, and what each should do next."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.capabilities.reports import doubts
from loopx_kernel.capabilities.runs import activity, rules, store
from loopx_kernel.capabilities.runs.records import (
    CHECKPOINT_DIGITS,
    CRITIC,
    RUNNER,
    Cycle,
    CycleResult,
    Run,
    RunSettings,
    RunState,
    Worker,
)
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.decision import Decision, Tally
from loopx_kernel.core.model.records import Actor, Todo
from loopx_kernel.core.model.refusals import NotAllowed, NotFound, Refusal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Caller, Reader, view
from loopx_kernel.core.rules import claims, scope
from loopx_kernel.core.store import todos
from loopx_kernel.core.views.decision import decide
from loopx_kernel.system.location import locate

RunRef = int | str
"""A run's number, or its name: ``run_003``."""

KEPT_CYCLES = 500
_MOST_KEPT_CYCLES = 5_000
_BARS = 40
_CANDIDATES = 200


class RunRow(NamedTuple):
    run: Run
    results: list[CycleResult | None]
    """The results of its latest cycles, oldest first. None is a cycle in progress."""


class RunDetail(NamedTuple):
    run: Run
    cycles: list[Cycle]
    """The latest ones, oldest first."""


class Demands(NamedTuple):
    """The limits that a cycle's work must keep to."""

    write_scope: tuple[str, ...]
    has_check: bool
    outputs: frozenset[str]
    """Files outside the scope that a check wrote, and that the owner approved."""


class Step(NamedTuple):
    """What a run should do now: work on `todo`, or be in `state` for `reason`.

    "running" with no todo means that there are changes to land.
    """

    state: RunState
    reason: str = ""
    todo: Todo | None = None
    wait_seconds: float | None = None
    """While waiting: when time alone could change the answer."""
    is_rate_limited: bool = False
    """Whether it waits for an engine, and for nothing else."""
    has_delayed_change: bool = False
    """Whether a change cannot land yet, for a reason that can end without a write to the store."""


def _how_it_ended(tally: Tally) -> str:
    is_all_done = not (tally.dropped or tally.superseded)
    return "Its todos are done." if is_all_done else f"Its todos are closed: {tally.in_words}."


def _in_place(run: Run) -> Run:
    if run.jobs:
        message = f"{run.name} worked in worktrees, so it changed no file of yours to restore."
        raise NotFound("no_checkpoints", message, "Its work is on the goal's branch.", run.name)
    return run


class RunViews(Reader):
    @view
    def run(self, ref: RunRef | None = None) -> Run:
        """A run, by default the one that is running or else the latest."""
        if ref is None:
            if rows := self.rows(1):
                return rows[0].run
            raise NotFound("no_run", "There has been no run.", rules.START_RUN)
        digits = inputs.name(str(ref), "run id").lower().removeprefix("run_").removeprefix("#")
        is_number = digits.isascii() and digits.isdigit() and int(digits) <= inputs.MAX_NUMBER
        run = store.find(self.db, int(digits)) if is_number else None
        if run and self.read.caller.goal_id in (None, run.goal_id):
            return run
        raise NotFound("unknown_run", f"There is no run {ref}.", rules.LIST_RUNS, str(ref))

    @view
    def rows(self, limit: int = 50) -> list[RunRow]:
        """Running runs, then queued ones, then the latest that ended: of one goal, or of all."""
        goal_id = self.read.caller.goal_id and self.read.goal().id
        live = [run for run in self.live() if goal_id in (None, run.goal_id)]
        found = [*live, *store.ended(self.db, goal_id, inputs.count(limit, "limit"))][:limit]
        return [
            RunRow(self._as_it_stands(run), store.results_of(self.db, run.id, _BARS))
            for run in found
        ]

    @view
    def live(self) -> list[Run]:
        """The running ones first, then the rest in the order in which they are served."""
        return sorted(store.live(self.db), key=lambda run: run.state != "running")

    @view
    def detail(self, ref: RunRef | None = None, limit: int = 50) -> RunDetail:
        run = self._as_it_stands(self.run(ref))
        return RunDetail(run, store.cycles_of(self.db, run.id, inputs.count(limit, "limit")))

    def _as_it_stands(self, run: Run) -> Run:
        """Recompute why a run is waiting, since that changes without its record being updated."""
        if run.state == "waiting":
            with suppress(NotAllowed):
                return run._replace(reason=self.step(run.id).reason)
        return run

    @view
    def checkpoint(self, ref: str | None = None) -> tuple[Run, str]:
        """Find a checkpoint by its id, or a run's last passing one. Returns it with its run."""
        if ref and len(ref) >= CHECKPOINT_DIGITS and set(ref) <= set("0123456789abcdef"):
            rows = store.checkpoints_like(self.db, ref)
            if not (found := [(store.get(self.db, run), at) for at, run in rows]):
                message = f"There is no checkpoint {ref}."
                raise NotFound("unknown_checkpoint", message, rules.LIST_CHECKPOINTS)
            here = self.read.project.workdir
            run, at = min(found, key=lambda pair: (pair[0].jobs, pair[0].workdir != here))
            return _in_place(run), at
        run = _in_place(self.run(ref))
        if (cycle := store.last_passed(self.db, run.id)) and cycle.checkpoint:
            return run, cycle.checkpoint
        message = f"No cycle of {run.name} passed."
        raise NotFound("no_pass", message, rules.SHOW_RUN, run.name)

    def restore_command(self, run: Run, checkpoint: str) -> str:
        return rules.restore_command(run, checkpoint, self.read.project.root)

    def wrong_folder(self, workdir: str) -> Refusal | None:
        """A refusal, unless the folder is the project's or its counterpart in a linked worktree."""
        root = self.read.project.root
        if os.path.isabs(workdir) and not os.path.isdir(workdir):
            return NotFound("no_folder", f"The run's folder, {workdir}, is gone.")
        if workdir == os.sep:
            message = "A run cannot work in the root of the file system."
            return NotAllowed("wrong_folder", message, "Give the project a folder of its own.")
        if not os.path.isabs(workdir) or locate(workdir) != (root, workdir):
            message = f"The run's folder, {workdir!r}, is neither {root} nor a worktree of it."
            return NotAllowed("wrong_folder", message, "Start another run from the project.")
        return None

    @view
    def wanted_checkpoints(self) -> set[str]:
        """The checkpoints that must not be pruned."""
        return store.wanted_checkpoints(self.db, KEPT_CYCLES, _MOST_KEPT_CYCLES)

    @view
    def rejected_trespasses(self) -> list[tuple[Run, Cycle]]:
        """Latest first, which is the order in which to put them back."""
        return [(store.get(self.db, c.run), c) for c in store.with_rejected_trespass(self.db)]

    @view
    def unended_cycles(self) -> list[tuple[Run, Cycle]]:
        live = {run.id: run for run in self.live()}
        return [(live[c.run], c) for c in store.cycles_in_progress(self.db) if c.run in live]

    def workers(self) -> list[Worker]:
        """The workers in a cycle, of one goal or of all.

        Their activity changes with no store write.
        """
        with self.db.reading():
            goal_id, root = self.read.caller.goal_id, self.read.project.root
            cycles = [c for run, c in self.unended_cycles() if goal_id in (None, run.goal_id)]
            cards = {cycle.id: todos.get(self.db, cycle.todo) for cycle in cycles}
        return [
            Worker(
                c.agent,
                c.run,
                c.id,
                c.number,
                cards[c.id],
                c.started_at,
                *activity.noted(root, c.id),
            )
            for c in sorted(cycles, key=lambda c: (c.run, len(c.agent), c.agent))
        ]

    @view
    def limited_until(self, run: Run, role: str) -> float | None:
        """When the role's engine may be used again, if any run has met its limit."""
        return store.limited_until(self.db, run, [role], self.read.now)

    @view
    def demands(self, cycle: Cycle) -> Demands:
        """The cycle's current limits. The owner may change them while it runs."""
        todo = todos.get(self.db, cycle.todo)
        scope = todo.write_scope or self.read.goal(todo.goal_id).write_scope
        has_check = bool(store.check_of(self.db, todo))
        return Demands(scope, has_check, store.approved_outputs(self.db))

    @view
    def is_one_chain(self, run: Run) -> bool:
        """Whether the remaining todos form one chain, so that only one worker can work
        at a time.
        """
        return store.is_one_chain(self.db, run)

    @view
    def starts_red(self, run: Run, todo: Todo) -> bool:
        return store.starts_red(self.db, run.id, todo)

    @view
    def check_at_stake(self, cycle: Cycle) -> tuple[str, bool] | None:
        """The check that this todo must leave passing for others, and whether it is the
        todo's own.
        """
        todo = todos.get(self.db, cycle.todo)
        is_at_stake = cycle.workdir is None or store.starts_red(self.db, cycle.run, todo)
        check = store.shared_check(self.db, todo) if is_at_stake else None
        return (check, check == store.check_of(self.db, todo)) if check else None

    @view
    def opening(self) -> RunSettings | None:
        """The settings of the runs that agents may queue here; None if they may not."""
        return store.opening(self.db)

    @view
    def step(self, run_id: int, taken: Collection[Todo] = ()) -> Step:
        run = store.get(self.db, run_id)
        if run.is_cancelled:
            return Step("cancelled", "It was cancelled.")
        if refusal := self.wrong_folder(run.workdir):
            return Step("failed", str(refusal))
        goal = self.read.goal(run.goal_id)
        if bool(goal.branch) != bool(run.jobs):
            change = "has been given a branch" if goal.branch else "no longer has a branch"
            return Step(
                "stopped", f"Its goal {change}, so this run cannot continue. Start a new run."
            )
        step = self._step_of_workers(run, taken)
        queue = self._ready_to_land(run) if run.jobs and step.todo is None else []
        if any(not change.reason for change in queue):
            return Step("running")
        if queue and step.state == "waiting":
            held_up = f"{todos.get(self.db, queue[0].todo).name} cannot land yet. {queue[0].reason}"
            reason = step.reason if step.is_rate_limited else held_up
            return step._replace(reason=reason, has_delayed_change=True)
        return step

    def _ready_to_land(self, run: Run) -> list[Change]:
        """The goal's changes that no gate or pause holds back."""
        kernel, ready = self.read.as_kernel(run.goal_id), []
        if kernel.goal().status == "active" and not kernel.hold_on(run.workdir):
            to_close = changes.among(kernel, changes.landed_but_open(kernel, run.goal_id))
            for change in (*changes.handed_on(kernel, run.goal_id), *to_close):
                with suppress(Refusal):
                    kernel.require_unhindered(todos.get(self.db, change.todo))
                    ready.append(change)
        return ready

    def _step_of_workers(self, run: Run, taken: Collection[Todo]) -> Step:
        left = store.open_todos(self.db, run.id, _CANDIDATES)
        if run.is_limited and not left:
            return self._finished(run, _how_it_ended(store.endings_in_run(self.db, run.id)))
        decision = self._decision(run, left, taken)
        if decision.state == "idle":
            return self._finished(run, decision.reason)
        # The owner has said no to what is left, so there is nothing to wait for.
        is_refused = bool(left) and all(todo.status == "blocked" or todo.unmet for todo in left)
        if decision.state == "closed" or (is_refused and left[0].status == "blocked"):
            return Step("stopped", decision.reason)
        if decision.todo is None:
            return Step("waiting", decision.reason, wait_seconds=decision.hint.wait_seconds)
        gate = store.check_gate(self.db, decision.todo)
        if gate and not (asked := todos.get(self.db, gate)).is_closed:
            reason = f"The check fails, so the run waits for the owner's answer to {asked.name}."
            return Step("waiting", reason)
        is_red = store.starts_red(self.db, run.id, decision.todo)
        if is_red and (taken or changes.handed_on(self.read, run.goal_id)):
            return Step("waiting", "The check fails on the branch, so one todo at a time is tried.")
        if resumes_at := store.limited_until(self.db, run, rules.ROLES, self.read.now):
            reason, seconds = rules.waiting_until(resumes_at), resumes_at - self.read.now
            return Step("waiting", reason, wait_seconds=seconds, is_rate_limited=True)
        return Step("running", todo=decision.todo)

    def _finished(self, run: Run, reason: str) -> Step:
        """The final step.

        Its reason names doubts, such as a deleted test or a todo with no change.
        """
        worked = dict.fromkeys(c.todo for c in store.cycles_of(self.db, run.id, KEPT_CYCLES))
        closed = [todo for todo in (todos.get(self.db, n) for n in worked) if todo.is_closed]
        found = [f"{d.todo.name} {summary(d.words, 160)}" for d in doubts.about(self.read, closed)]
        more = f"; and {len(found) - 3} more" if found[3:] else ""
        return Step(
            "finished", f"{reason} Look twice: {'; '.join(found[:3])}{more}." if found else reason
        )

    def _decision(self, run: Run, left: list[Todo], taken: Collection[Todo]) -> Decision:
        # A critic that is not on the roster is refused now, before a worker has been paid for.
        goal = self.read.goal(run.goal_id)
        self.read.require_on_roster(goal, CRITIC)
        runner = self.read.acting_as(Caller(Actor(RUNNER), run.goal_id))
        who = runner.claimant(goal)

        def is_clear(todo: Todo) -> bool:
            return not any(
                todo.number == other.number or scope.overlap(todo.write_scope, other.write_scope)
                for other in taken
            ) and not self._rival_in_conflict(todo, taken)

        may_any_run = goal.status == "active" and not who.stopped_by
        for todo in filter(is_clear, self._candidates(run, left) if may_any_run else ()):
            try:
                claims.require_claimable(who, runner.candidate(todo))
            except Refusal:
                continue
            return decide(runner, todo, workdir=run.workdir)
        decision = decide(runner, left[0] if left else None, workdir=run.workdir)
        if decision.todo is None or is_clear(decision.todo):
            return decision
        if rival := self._rival_in_conflict(decision.todo, taken):
            reason = f"{decision.todo.name} has a conflict to resolve once #{rival} has landed."
            decision = decision._replace(reason=reason)
        return decision._replace(todo=None)

    def _rival_in_conflict(self, todo: Todo, taken: Collection[Todo]) -> int | None:
        """The todo that is ahead of this one in resolving a conflict in the same file.

        Resolved side by side, all but the first would conflict again, each for a paid turn.
        """
        own = changes.find(self.read, todo.number)
        if not (own and own.conflicts):
            return None
        ahead = changes.among(self.read, (other.number for other in taken))
        ahead += changes.handed_on(self.read, todo.goal_id)
        return next((c.todo for c in ahead if set(c.conflicts) & set(own.conflicts)), None)

    def _candidates(self, run: Run, left: list[Todo]) -> Iterator[Todo]:
        """The todos to try.

        One worker follows the owner's order; several first unblock the most work.
        """
        if run.jobs > 1:
            yield from (todos.get(self.db, number) for number in store.most_pressing(self.db, run))
        yield from (todo for todo in left if todo.stage != "waiting")
