"""Keeps a run's workers busy. This thread hands the todos out, and each cycle has its own."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs import records
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.capabilities.runs.scheduling import Step
from loopx_kernel.core.model.records import Todo
from loopx_tui.runner.engines import usable
from loopx_tui.runner.processes import end_marked, mark_of
from loopx_tui.runner.restoring import put_back_rejected
from loopx_tui.runner.sites import Site
from loopx_tui.runner.supervisor import POLL_SECONDS, Halt
from loopx_tui.runner.transcripts import Progress, Tell
from loopx_tui.runner.watchdog import Watch
from loopx_tui.runner.worker import Worker

_SUSPENDED = "The runner was suspended, so its processes were ended."
# Time alone can free a todo: a lease lapses, or a limit or a deferral ends.
_LOOK_AGAIN_SECONDS = 1
_SHOW_SECONDS = 0.2


Show = Callable[[Sequence[records.Worker]], None]


class Attendant(NamedTuple):
    """The caller that a run reports to, and that can halt it."""

    halt: Halt
    tell: Tell
    show: Show | None = None
    """Gets the list of workers several times a second, and an empty list when all have stopped."""
    waits: bool = False
    """Whether to keep trying a change that cannot land yet."""


class Crew:
    def __init__(self, project: Project, run: Run, attendant: Attendant, watch: Watch) -> None:
        self._project, self._run, self._attendant, self._watch = project, run, attendant, watch
        self._owner = project.as_owner()
        self._site: Site | None = None
        self._free: list[Worker] = []
        self._busy: dict[Worker, Todo] = {}
        self._news: queue.SimpleQueue[Worker | None] = queue.SimpleQueue()
        self._errors: list[Exception] = []
        self._abandoned, self._show_at = "", 0.0
        self._is_running = False

    def work(self) -> Step | None:
        """Work until there is nothing to do now. Returns None if halted or suspended first.

        After an error no new cycle begins, but those under way finish and land, since they are paid
        for.
        """
        try:
            step = self._keep_busy()
        except BaseException:
            self._abandoned = "The runner failed."
            raise
        finally:
            self._disband()
        if self._errors:
            raise self._errors[0]
        return step

    def _disband(self) -> None:
        while self._busy:
            # Repeat this, in case a process was just being started.
            end_marked(mark_of(self._project.root, self._run))
            self._hear(POLL_SECONDS)
        leaving = [threading.Thread(target=worker.leave_desk) for worker in self._free]
        for thread in leaving:
            thread.start()
        for thread in leaving:
            thread.join()
        if self._site:
            self._site.close()
        if self._attendant.show:
            self._attendant.show([])

    def _why_all_stop(self) -> str:
        reason = self._attendant.halt.reason or self._abandoned
        return reason or (_SUSPENDED if self._watch.is_suspended else "")

    def _keep_busy(self) -> Step | None:
        while not self._why_all_stop():
            # Read this first: if the queue is idle now, the next step reflects all that it did.
            was_landing = self._site is not None and self._site.is_busy
            if self._site and (error := self._site.error) and not self._why_all_stop():
                self._errors = self._errors or [error]
            seen, step = self._project.last_event_id(), self._hand_out()
            if not (self._busy or was_landing):
                if self._errors:
                    return None
                if step and step.state != "running":
                    if step.has_delayed_change and self._attendant.waits:
                        self._stand_by(step)
                    elif step.has_delayed_change and self._site is None:
                        self._open_site()  # What delayed it in an earlier run may have gone.
                    else:
                        return step
            self._wait(seen)
            if self._owner.run_views.run(self._run.id).is_cancelled:
                self._abandoned = "The run was cancelled."
                return self._owner.runs.next_step(self._run.id)
        return None

    def _hand_out(self) -> Step | None:
        """Give todos to free workers. Returns the step that left a worker idle, if any."""
        while len(self._busy) < max(self._run.jobs, 1) and not self._errors:
            self._put_back()
            step = self._owner.runs.next_step(self._run.id, self._busy.values())
            if step.state != "running" or self._why_all_stop():
                return step
            site = self._go_on()
            if step.todo is None:  # Only a change is waiting to land.
                if not site.is_busy:
                    site.wake()
                return step
            worker = self._worker_for(site, step.todo)
            self._busy[worker] = step.todo
            threading.Thread(target=self._play, args=(worker, step.todo)).start()
        return None

    def _put_back(self) -> None:
        for line in put_back_rejected(self._project, self._run.fleet):
            self._attendant.tell(Progress("rejected", line))
            for worker in self._free:
                worker.leave_desk()  # What it knew of the files is out of date.

    def _go_on(self) -> Site:
        if not self._is_running:
            usable(self._run.settings)
            self._owner.runs.move(self._run.id, "running")
            self._is_running = True
        return self._open_site()

    def _open_site(self) -> Site:
        if self._site is None:
            kind = Site
            # Imported here, since a run in place needs none of the worktree code.
            if self._run.jobs:
                from loopx_tui.runner.fleet_site import FleetSite

                kind = FleetSite
            tell = self._attendant.tell
            self._site = kind(self._project, self._run, tell, lambda: self._news.put(None))
        return self._site

    def _stand_by(self, step: Step) -> None:
        """Wait with the merge queue still running.

        A change can be freed with no store write.
        """
        self._open_site()
        self._is_running = False
        self._owner.runs.move(self._run.id, step.state, step.reason)

    def _worker_for(self, site: Site, todo: Todo) -> Worker:
        """Prefer the worker that had this todo last, since it has the files and builds in place."""
        if not self._free:
            return Worker(site, self._why_all_stop)
        worker = max(self._free, key=lambda free: free.last_todo == todo.number)
        self._free.remove(worker)
        return worker

    def _play(self, worker: Worker, todo: Todo) -> None:
        try:
            worker.play(todo)
        except Exception as error:
            is_expected = isinstance(error, Refusal | OSError)
            if not (is_expected and self._why_all_stop()):  # Ignore errors that stopping caused.
                self._errors.append(error)
        finally:
            self._news.put(worker)

    def _wait(self, seen: int) -> None:
        """Wait until there may be something to hand out."""
        look_at = time.monotonic() + _LOOK_AGAIN_SECONDS
        while True:
            if self._attendant.show and time.monotonic() >= self._show_at:
                self._show_at = time.monotonic() + _SHOW_SECONDS
                workers = self._owner.run_views.workers()
                self._attendant.show([each for each in workers if each.run == self._run.id])
            if self._hear(POLL_SECONDS) or self._why_all_stop():
                return
            if time.monotonic() >= look_at or self._project.last_event_id() != seen:
                return

    def _hear(self, seconds: float) -> bool:
        """Wait for news, and free the workers that have finished. False if none came."""
        has_news = False
        with suppress(queue.Empty):
            while True:
                if worker := self._news.get(block=not has_news, timeout=seconds):
                    del self._busy[worker]
                    self._free.append(worker)
                has_news = True
        return has_news
