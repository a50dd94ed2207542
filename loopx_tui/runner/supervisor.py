"""Watches over a cycle: keeps its lease alive, and says when it must stop."""

import time
from collections.abc import Callable

from loopx_kernel import Refusal, Session
from loopx_kernel.capabilities.runs.records import Cycle, Run

POLL_SECONDS = 0.1
_QUICK_WORKERS = 3


class Halt:
    """Asks a runner to stop. A plain field, since a signal handler may take no lock."""

    reason = ""


class Supervisor:
    """It needs no thread, since the cycle asks many times a second while a process runs."""

    def __init__(self, owner: Session, run: Run, cycle: Cycle, why_all_stop: Callable[[], str]):
        self._cycles, self._run, self._cycle = owner.cycles, run, cycle
        self._why_all_stop, self._refusal = why_all_stop, ""
        # Poll more slowly with many workers, so that their total reads stay bounded.
        self._interval = POLL_SECONDS * max(run.jobs / _QUICK_WORKERS, 1)
        self._due_at = time.monotonic() + self._interval

    def why_stop(self, *, at_once: bool = False) -> str:
        """Why the cycle must stop, or "".

        With `at_once`, read the store now and not when next due.
        """
        if reason := self._why_all_stop() or self._refusal:
            return reason
        if at_once or time.monotonic() >= self._due_at:
            try:
                self._cycles.keep_alive(self._run, self._cycle)
            except Refusal as refusal:
                self._refusal = refusal.message
            except OSError as error:
                self._refusal = str(error)
            self._due_at = time.monotonic() + self._interval
        return self._refusal
