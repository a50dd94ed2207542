"""What `loopx run` prints as it goes: a log, and under it on a terminal a line for each worker."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from loopx_kernel.capabilities.runs.records import Worker
from loopx_kernel.core.model.text import money, summary
from loopx_kernel.core.model.times import span
from loopx_tui.cli.layout import Line, render, styled, table
from loopx_tui.cli.running import progress_line
from loopx_tui.runner.supervisor import Halt
from loopx_tui.runner.transcripts import Progress
from loopx_tui.services.run_phrases import STEPS

_ERASE_BELOW = "\r\x1b[J"
# A line that wrapped, as in a very narrow terminal, would leave the cursor on the wrong row.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_TITLE_BYTES = 32
_ROWS_OF_LOG = 4


class LiveLines:
    """Any thread may use it. The cursor stays above the live lines, where the log continues."""

    def __init__(self, stream: TextIO, halt: Halt) -> None:
        self._stream, self._halt, self._lock = stream, halt, threading.Lock()
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self.is_terminal and not os.environ.get("NO_COLOR")
        self._live: list[str] = []

    def tell(self, progress: Progress) -> None:
        # Leave out workers' commands and steps, which would scroll their results away.
        is_passing = not progress.subject or progress.tone == "running"
        if not (self._live and progress.worker and is_passing):
            with self._lock:
                self._draw(render(progress_line(progress), self._has_colour) + "\n", self._live)

    def show(self, workers: Sequence[Worker]) -> None:
        from rich.cells import cell_len  # Slow to load, and a pipe has no use for it.

        columns, rows = self._room()
        lines = [_fitted(row, columns) for row in table(map(_cells, workers), cell_len)]
        if len(lines) > rows:
            lines[max(rows - 1, 0) :] = [f"and {len(lines) - rows + 1} more"] if rows else []
        with self._lock:
            if (live := [render(line, self._has_colour) for line in lines]) != self._live:
                self._draw("", live)

    def _room(self) -> tuple[int, int]:
        """The columns and rows for live lines.

        None in the background, where the screen is not ours.
        """
        with suppress(OSError):
            if os.tcgetpgrp(self._stream.fileno()) == os.getpgrp():
                columns, rows = os.get_terminal_size(self._stream.fileno())
                return (columns or 80) - 1, max((rows or 24) - _ROWS_OF_LOG, 0)
        return 0, 0

    def _draw(self, logged: str, live: list[str]) -> None:
        text = (_ERASE_BELOW if self._live else "") + logged
        if live:
            block = "".join(f"\n{line}" for line in live)
            text += f"{_WRAP_OFF}{block}{_WRAP_ON}\r\x1b[{len(live)}A"
        self._live = live
        try:
            self._stream.buffer.write(text.encode(errors="replace"))
            self._stream.flush()
        except OSError:
            self._halt.reason = "Its output was closed."


def _cells(worker: Worker) -> list[str]:
    return [
        styled(worker.agent, "bold"),
        f"{worker.todo.name} {summary(worker.todo.title, _TITLE_BYTES)}",
        styled(STEPS[worker.step], "yellow" if worker.step == "waiting" else "cyan"),
        span(time.time() - worker.started_at),
        money(worker.cost) if worker.cost else "",
        styled(worker.action, "dim"),
    ]


def _fitted(line: Sequence[str], columns: int) -> Line:
    from rich.cells import cell_len, set_cell_size

    *pieces, action = line
    room = max(columns - cell_len("".join(pieces)), 0)
    is_cut = cell_len(action) > room > 0
    return [
        *pieces,
        styled(set_cell_size(action, room - 1) + "…" if is_cut else action[:room], "dim"),
    ]
