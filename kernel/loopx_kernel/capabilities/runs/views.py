"""What runs there are, and how they went."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.capabilities.runs import activity, folders, rules, store
from loopx_kernel.capabilities.runs.records import (
    CHECKPOINT_DIGITS,
    Cycle,
    CycleResult,
    Run,
    RunSettings,
    Worker,
)
from loopx_kernel.capabilities.runs.scheduling import Scheduler, Step
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import NotAllowed, NotFound, Refusal
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.store import todos

RunRef = int | str
"""A run's number, or its name: ``run_003``."""

_MOST_KEPT_CYCLES = 5_000
_BARS = 40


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
        return folders.refusal_of(self.read.project.root, workdir)

    @view
    def wanted_checkpoints(self) -> set[str]:
        """The checkpoints that must not be pruned."""
        return store.wanted_checkpoints(self.db, rules.KEPT_CYCLES, _MOST_KEPT_CYCLES)

    @view
    def rejected_trespasses(self) -> list[tuple[Run, Cycle]]:
        """Latest first, which is the order in which to put them back."""
        return [(store.get(self.db, c.run), c) for c in store.with_rejected_trespass(self.db)]

    @view
    def unended_cycles(self) -> list[tuple[Run, Cycle]]:
        live = {run.id: run for run in self.live()}
        return [(live[c.run], c) for c in store.cycles_in_progress(self.db) if c.run in live]

    @view
    def last_in_each_worktree(self, run: Run) -> list[Cycle]:
        return store.last_in_each_worktree(self.db, run.id)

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
        return Scheduler(self.read).step(store.get(self.db, run_id), taken)
