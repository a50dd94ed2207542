"""Clearing up after a runner that died."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.system import locks
from loopx_tui.runner import lapses
from loopx_tui.runner.locks import runner_lock, watchdog_file
from loopx_tui.runner.place import not_compared
from loopx_tui.runner.processes import end_marked, mark_of
from loopx_tui.runner.transcripts import last_usage, transcript_path
from loopx_tui.runner.workspace import Workspace


@contextmanager
def taking_over(project: Project, fleet: str | None = None) -> Iterator[bool]:
    """Try to take the runner's lock, and if so clear up after a dead runner.

    Yields whether taken.
    """
    with runner_lock(project.root, fleet) as is_mine:
        if is_mine:
            recover(project, fleet)
        yield is_mine


def tidy_checkout(project: Project) -> None:
    """Clear up after a runner that died in mid-cycle in the owner's checkout, if one did."""
    if any(not run.fleet for run, _ in project.as_owner().run_views.unended_cycles()):
        with taking_over(project):
            pass


def recover(project: Project, fleet: str | None, own: Run | None = None) -> None:
    """End what a dead runner started, and settle its turns once. The caller holds its lock."""
    with suppress(FileNotFoundError), open(watchdog_file(project.root, fleet)) as lock:
        locks.wait_for(lock.fileno(), shared=True)  # Wait for its watchdog to finish.
    owner = project.as_owner()
    others = [run for run in owner.run_views.live() if not (own and run.id == own.id)]
    dead = [run for run in others if run.fleet == fleet and needs_a_runner(run)]
    end_open_cycles(project, fleet)
    for run in dead:
        end_marked(mark_of(project.root, run))
        # A cycle ends in the store first, and only then is its work taken out of its worktree.
        for cycle in owner.run_views.last_in_each_worktree(run):
            _take_stock(project, run, cycle)
        if run.jobs:
            with suppress(OSError, Refusal):
                owner.landing.drop_old_refs()
        # Do not requeue an attended run: the owner did not ask the daemon to spend on it.
        owner.runs.move(run.id, "stopped" if run.is_attended else "queued", "Its runner died.")


def needs_a_runner(run: Run) -> bool:
    """Whether a live run should have a runner now. If so and its lock is free, it has crashed."""
    return run.state == "running" or run.is_attended


def end_open_cycles(project: Project, fleet: str | None = None) -> None:
    owner, root, ended = project.as_owner(), project.root, set[int]()
    for run, cycle in owner.run_views.unended_cycles():
        if run.fleet != fleet:
            continue
        if run.id not in ended:
            lapses.begin(root, fleet, mark_of(root, run), run.workdir)
            ended.add(run.id)
        tokens, cost = last_usage(transcript_path(root, cycle.id))
        outcome = _take_stock(project, run, cycle)._replace(tokens=tokens, cost=cost)
        owner.cycles.end(run, cycle, outcome)


def _take_stock(project: Project, run: Run, cycle: Cycle) -> Outcome:
    crashed = Outcome("crashed", "The runner died during this cycle.")
    try:
        if cycle.workdir:
            from loopx_tui.runner.worktrees import place

            return place.recover(project, run, cycle, cycle.workdir) or crashed
        workspace = Workspace(project, run)
        workspace.take_over(cycle.baseline)
        trespass = workspace.take_stock_of_crash(cycle)
        return (trespass or crashed)._replace(checkpoint=workspace.checkpoint or None)
    except (OSError, Refusal) as error:
        # A folder that is gone holds nothing to ask about.
        return not_compared(error) if os.path.isdir(cycle.workdir or run.workdir) else crashed
