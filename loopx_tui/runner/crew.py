"""Keeps a run's workers busy. This thread hands the todos out, and each cycle has its own."""

import queue
import threading
import time
from contextlib import ExitStack, suppress

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.capabilities.runs.views import Step
from loopx_kernel.core.model.records import Todo
from loopx_tui.runner.cycle import Tell
from loopx_tui.runner.engines import usable
from loopx_tui.runner.processes import end_marked, mark_of
from loopx_tui.runner.restoring import put_back_rejected
from loopx_tui.runner.supervisor import POLL_SECONDS, Halt
from loopx_tui.runner.transcripts import Progress
from loopx_tui.runner.watchdog import Watch
from loopx_tui.runner.worker import Worker

_SUSPENDED = "The runner was suspended, so its processes were ended."
# Time alone can free a todo: a lease lapses, or a limit or a deferral ends.
_LOOK_AGAIN_SECONDS = 1


class Crew:
    def __init__(self, project: Project, run: Run, halt: Halt, watch: Watch, tell: Tell) -> None:
        self._project, self._run, self._halt, self._watch = project, run, halt, watch
        self._owner, self._tell = project.as_owner(), tell
        self._leaving = ExitStack()
        self._free: list[Worker] = []
        self._busy: dict[Worker, Todo] = {}
        self._news: queue.SimpleQueue[Worker | None] = queue.SimpleQueue()
        self._errors: list[Exception] = []
        self._has_begun = False
        self._abandoned = ""

    def work(self) -> Step | None:
        """Until nothing is left to do now. None if it was halted or suspended first.

        After a worker's error no cycle begins, but those that are paid for go on to their end.
        """
        with self._leaving:
            try:
                step = self._keep_busy()
            except BaseException:
                self._abandoned = "The runner failed."
                raise
            finally:
                while self._busy:
                    # Again and again, in case a process was just being started.
                    end_marked(mark_of(self._project.root, self._run))
                    self._hear(POLL_SECONDS)
        if self._errors:
            raise self._errors[0]
        return step

    def _why_all_stop(self) -> str:
        reason = self._halt.reason or self._abandoned
        return reason or (_SUSPENDED if self._watch.is_suspended else "")

    def _keep_busy(self) -> Step | None:
        while not self._why_all_stop():
            seen, step = self._project.last_event_id(), self._hand_out()
            if not self._busy and (step or self._errors):
                return step
            look_at = time.monotonic() + _LOOK_AGAIN_SECONDS
            while not (self._hear(POLL_SECONDS) or self._why_all_stop()):
                if time.monotonic() >= look_at or self._project.last_event_id() != seen:
                    break
            if self._owner.run_views.run(self._run.id).is_cancelled:
                self._abandoned = "The run was cancelled."
                return self._owner.runs.next_step(self._run.id)
        return None

    def _hand_out(self) -> Step | None:
        """Returns why a worker is left free, if one is."""
        while len(self._busy) < max(self._run.jobs, 1) and not self._errors:
            self._put_back()
            step = self._owner.runs.next_step(self._run.id, self._busy.values())
            if step.todo is None or self._why_all_stop():
                return None if step.todo else step
            self._begin()
            worker = self._worker_for(step.todo)
            self._busy[worker] = step.todo
            threading.Thread(target=self._play, args=(worker, step.todo)).start()
        return None

    def _put_back(self) -> None:
        for line in put_back_rejected(self._project):
            self._tell(Progress("rejected", line))
            for worker in self._free:
                worker.forget_place()

    def _begin(self) -> None:
        if not self._has_begun:
            usable(self._run.settings)
            self._owner.runs.move(self._run.id, "running")
            self._has_begun = True

    def _worker_for(self, todo: Todo) -> Worker:
        """The one that had it last has its files, and its builds, in place."""
        if not self._free:
            new = Worker(self._project, self._run, self._why_all_stop, self._tell)
            return self._leaving.enter_context(new)
        worker = max(self._free, key=lambda free: free.last_todo == todo.number)
        self._free.remove(worker)
        return worker

    def _play(self, worker: Worker, todo: Todo) -> None:
        try:
            worker.play(todo)
        except Exception as error:
            is_expected = isinstance(error, Refusal | OSError)
            if not (is_expected and self._why_all_stop()):  # Or it came of being stopped.
                self._errors.append(error)
        finally:
            self._news.put(worker)

    def _hear(self, seconds: float) -> bool:
        """Waits for news, and takes back the workers that have finished. False if none came."""
        has_news = False
        with suppress(queue.Empty):
            while True:
                if worker := self._news.get(block=not has_news, timeout=seconds):
                    del self._busy[worker]
                    self._free.append(worker)
                has_news = True
        return has_news
