"""Serves the queued runs of every connected project, and does their chores."""

import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from loopx_kernel import Conflict, Gated, Project, Refusal
from loopx_kernel.capabilities.runs.records import Run
from loopx_tui import projects
from loopx_tui.backups import back_up_if_due
from loopx_tui.opening import project_at
from loopx_tui.runner.landing import LOOK_AGAIN_SECONDS, Lander
from loopx_tui.runner.locks import has_runner
from loopx_tui.runner.processes import end_marked
from loopx_tui.runner.recovery import needs_a_runner, taking_over
from loopx_tui.runner.serving import (
    LONGEST_SLEEP_SECONDS,
    fleets_in_use,
    recover_if_unserved,
    serve,
)
from loopx_tui.runner.supervisor import Halt
from loopx_tui.runner.transcripts import Progress
from loopx_tui.services.shell_remedies import explain

Log = Callable[[str, Progress], None]
"""Takes a project's root, and a line about it."""

DAEMON_COMMAND = (sys.executable, "-P", "-m", "loopx_tui", "daemon")
_POLL_SECONDS = 0.05
_RESCAN_SECONDS = 1
_RETRY_SECONDS = 30


class Daemon:
    def __init__(self, jobs: int, halt: Halt, log: Log) -> None:
        self._slots, self._halt, self._log = threading.Semaphore(jobs), halt, log
        self._duties: dict[str, _Queues] = {}

    def run(self, *, until_idle: bool = False) -> None:
        """Serve until halted, or with `until_idle` until no project has a run."""
        rescan_at = 0.0
        while not self._halt.reason:
            if time.monotonic() >= rescan_at:
                self._adopt_projects()
                rescan_at = time.monotonic() + _RESCAN_SECONDS
                # Check twice, since a new queue may have been found during the first pass.
                if until_idle and all(
                    duty.is_idle for _ in range(2) for duty in self._every_duty()
                ):
                    break
            for duty in self._every_duty():
                duty.wake_if_due()
            time.sleep(_POLL_SECONDS)
        for duty in self._every_duty():
            duty.join()

    def _every_duty(self) -> list["_Duty"]:
        return [duty for queues in self._duties.values() for duty in queues.with_the_rest()]

    def _adopt_projects(self) -> None:
        connected = projects.connected()
        for root in connected:
            if root not in self._duties:
                self._duties[root] = _Queues(root, self._log, self._slots, self._halt)
        for root in self._duties.keys() - connected:
            if not any(duty.is_busy for duty in self._duties[root].with_the_rest()):
                del self._duties[root]


class _Duty:
    """One job for one project, run after each write or when it is due.

    Each has its own thread, so a slow monitor delays no run and a broken project delays no other.
    """

    def __init__(self, root: str, log: Log) -> None:
        self.root, self._log = root, log
        self.has_more = False
        self._project = project_at(root, root)
        self._thread = threading.Thread()
        self._stamp: int | None = None
        self._due_at = self._rest_until = 0.0

    def perform(self, project: Project) -> float | None:
        """Do the job. Returns the seconds after which to repeat it even with no write."""
        raise NotImplementedError

    @property
    def is_busy(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_idle(self) -> bool:
        return not (self.is_busy or self.has_more) and self._stamp == self._last_write()

    def tell(self, progress: Progress) -> None:
        if progress.subject:  # A worker's commands are in its transcript, and too much for a log.
            self._log(self.root, progress)

    def join(self) -> None:
        if self.is_busy:
            self._thread.join()

    def wake_if_due(self) -> None:
        stamp, now = self._last_write(), time.time()
        if self.is_busy or now < self._rest_until or (stamp == self._stamp and now < self._due_at):
            return
        self._stamp = stamp
        self._thread = threading.Thread(target=self._perform_safely, daemon=True)
        self._thread.start()

    def _last_write(self) -> int:
        try:
            return os.stat(self._project.db.path).st_mtime_ns
        except OSError:
            return 0

    def _perform_safely(self) -> None:
        try:
            wait = self.perform(self._project)
        except Exception as error:
            is_expected = isinstance(error, Refusal | OSError)
            self.tell(Progress("error", explain(error) if is_expected else traceback.format_exc()))
            self.has_more, self._rest_until, wait = False, time.time() + _RETRY_SECONDS, 0
        longest = LONGEST_SLEEP_SECONDS
        self._due_at = time.time() + (longest if wait is None else min(wait, longest))


class _Queues(_Duty):
    """Finds a project's queues: one for the runs in place, and one for each goal in worktrees."""

    def __init__(self, root: str, log: Log, slots: threading.Semaphore, halt: Halt) -> None:
        super().__init__(root, log)
        self._new_queue = partial(_Queue, root, log, slots, halt)
        self._queues: dict[str | None, _Queue] = {}
        self._chores, self._landings = _Chores(root, log), _Landings(root, log, halt)

    def with_the_rest(self) -> list[_Duty]:
        return [self, *self._queues.values(), self._chores, self._landings]

    def perform(self, project: Project) -> None:
        new = fleets_in_use(project) - self._queues.keys()
        self._queues = self._queues | {fleet: self._new_queue(fleet) for fleet in new}


class _Queue(_Duty):
    def __init__(
        self, root: str, log: Log, slots: threading.Semaphore, halt: Halt, fleet: str | None
    ) -> None:
        super().__init__(root, log)
        self._slots, self._halt, self._fleet = slots, halt, fleet

    def perform(self, project: Project) -> float | None:
        owner = project.as_owner()
        live = [run for run in owner.run_views.live() if run.fleet == self._fleet]
        rejected = any(run.fleet == self._fleet for run, _ in owner.run_views.rejected_trespasses())
        self.has_more = any(not run.is_attended for run in live)
        if not (live or rejected):
            return None
        if has_runner(self.root, self._fleet):
            return _RESCAN_SECONDS  # That runner may end or die without a write.
        if rejected or any(map(needs_a_runner, live)):
            for line in recover_if_unserved(project, [self._fleet]):
                self.tell(Progress("rejected", line))
            return 0
        waits = [wait for run in live if (wait := self._attend_to(project, run)) is not None]
        return min(waits, default=None)

    def _attend_to(self, project: Project, run: Run) -> float | None:
        owner = project.as_owner()
        try:
            step = owner.runs.next_step(run.id)
        except Refusal as refusal:
            owner.runs.move(run.id, "failed", explain(refusal))
            return None
        if step.state != "running":
            # Write only when the state changes. Views recompute the reason, such as a countdown.
            if step.state != run.state:
                self._announce(owner.runs.move(run.id, step.state, step.reason))
            return step.wait_seconds
        while not self._slots.acquire(timeout=_POLL_SECONDS):
            if self._halt.reason:
                return None
        try:
            with taking_over(project, self._fleet) as is_mine:
                if is_mine and not self._halt.reason:
                    self._announce(serve(project, run, self._halt, self.tell))
        finally:
            self._slots.release()
        return 0

    def _announce(self, run: Run) -> None:
        self.tell(Progress(run.state, f"{run.name}: {run.reason}"))


class _Landings(_Duty):
    """Serves the merge queues that no run is serving."""

    def __init__(self, root: str, log: Log, halt: Halt) -> None:
        super().__init__(root, log)
        self._halt = halt
        self._landers: dict[str, Lander] = {}

    def perform(self, project: Project) -> float | None:
        owners = [
            project.as_owner(goal.id) for goal in project.as_owner().views.goals() if goal.branch
        ]
        waiting = {owner.views.goal().id: owner for owner in owners if owner.landing.has_work()}
        self._landers = {
            goal_id: self._landers.get(goal_id) or Lander(owner, self.tell)
            for goal_id, owner in waiting.items()
        }
        for goal_id, lander in self._landers.items():
            if not (self._halt.reason or has_runner(self.root, goal_id)):
                with suppress(Conflict, Gated):  # Another process is landing, or a gate is open.
                    lander.land()
        return LOOK_AGAIN_SECONDS if waiting else None

    def join(self) -> None:
        while self.is_busy:
            for lander in self._landers.values() if self._halt.reason else ():
                end_marked(lander.mark)
            self._thread.join(_POLL_SECONDS)


class _Chores(_Duty):
    def perform(self, project: Project) -> float | None:
        owner = project.as_owner()
        owner.notices.send()
        for polled in owner.monitors.poll():
            if polled.outcome != "unchanged":
                self.tell(Progress("monitor", f"{polled.monitor.todo.name}: {polled.outcome}"))
        back_up_if_due(project, in_background=True)
        due = filter(None, (owner.notices.next_send_at(), owner.monitors.next_poll_at()))
        return min((max(at - project.now, _RESCAN_SECONDS) for at in due), default=None)

    def join(self) -> None:
        """Do not wait, or a hung monitor would block the daemon's exit.

        Exiting ends its command.
        """


def start_in_background() -> None:
    """Start a daemon that outlives the caller, and leaves when the runs have ended."""
    quiet = subprocess.DEVNULL
    argv = ["/bin/sh", "-c", '"$@" &', "-", *DAEMON_COMMAND, "--until-idle"]
    subprocess.run(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True, cwd="/")
