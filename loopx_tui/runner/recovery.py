"""Clearing up after a runner that died."""

import fcntl
import os
import time
from contextlib import suppress

import psutil

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_tui.runner.locks import witness_file
from loopx_tui.runner.processes import end_marked, mark_of
from loopx_tui.runner.transcripts import last_usage, transcript_path
from loopx_tui.runner.workspace import Death, Workspace


def recover(project: Project) -> None:
    """End what it started, and settle its turn once. The caller holds the project's lock."""
    with suppress(FileNotFoundError), open(witness_file(project.root)) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)  # Its witness goes first, if that is still at work.
    owner = project.as_owner()
    dead = [run for run in owner.run_views.live() if run.state == "running" or run.is_attended]
    for run in dead:
        end_marked(mark_of(project.root, run))
    end_open_cycles(project, time.time_ns())
    for run in dead:
        # What was started in a terminal is not the daemon's to spend on.
        owner.runs.move(run.id, "stopped" if run.is_attended else "queued", "Its runner died.")


def end_open_cycles(project: Project, ended_ns: int) -> None:
    """`ended_ns` is a time by which all of the dead runner's processes had ended."""
    owner = project.as_owner()
    for run in owner.run_views.live():
        if cycle := owner.cycles.unended(run):
            owner.cycles.end(run, cycle, _remains(project, run, cycle, ended_ns))


def _remains(project: Project, run: Run, cycle: Cycle, ended_ns: int) -> Outcome:
    outcome = Outcome("crashed", "The runner died during this cycle.")
    # The folder or its checkpoints may be gone; the turn still settles.
    with suppress(OSError, Refusal):
        workspace = Workspace(project, run)
        has_look = workspace.take_over(cycle.baseline)
        workspace.clear_mount_points(cycle.started_at)
        death = _death(project.root, ended_ns) if has_look else Death(0, ended_ns)
        if earlier := workspace.cut_short():
            death = Death(*map(min, death, earlier))
        scope = project.as_owner().cycles.write_scope(cycle)
        trespass = workspace.take_stock(scope, death)
        outcome = (trespass or outcome)._replace(checkpoint=workspace.checkpoint)
    tokens, cost = last_usage(transcript_path(project.root, cycle.id))
    return outcome._replace(tokens=tokens, cost=cost)


def _death(root: str, ended_ns: int) -> Death:
    alive_ns = 0
    with suppress(OSError):
        alive_ns = os.stat(witness_file(root)).st_mtime_ns
    booted_ns = int(psutil.boot_time() * 10**9)
    return Death(alive_ns, booted_ns if 0 < alive_ns < booted_ns else ended_ns)
