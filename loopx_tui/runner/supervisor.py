"""Watches over a cycle from a second thread: keeps its lease alive, and stops it when it must."""

import os
import threading
from typing import Self

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Cycle, Run
from loopx_tui.opening import project_at
from loopx_tui.runner.locks import lapse_file
from loopx_tui.runner.processes import end_marked, mark_of

POLL_SECONDS = 0.1


class Halt:
    """Asks a runner to stop. A plain field, since a signal handler may take no lock."""

    reason = ""


class Supervisor:
    def __init__(self, project: Project, run: Run, cycle: Cycle, halt: Halt) -> None:
        self._project = project_at(project.root, project.workdir, project.clock)
        self._run, self._cycle, self._halt = run, cycle, halt
        self._refusal = ""
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    @property
    def reason(self) -> str:
        """Why the cycle must stop; empty while it may go on."""
        if os.path.exists(lapse_file(self._project.root)):
            self._refusal = "The runner was suspended, so its processes were ended."
        return self._halt.reason or self._refusal

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._thread.join()

    def _watch(self) -> None:
        with self._project as project:
            cycles = project.as_owner().cycles
            while not self._is_over.wait(POLL_SECONDS):
                if self.reason:
                    # Again and again, in case a process was just being started.
                    end_marked(mark_of(project.root, self._run))
                    continue
                try:
                    cycles.keep_alive(self._run, self._cycle)
                except Refusal as refusal:
                    self._refusal = refusal.message
                except OSError as error:
                    self._refusal = str(error)
