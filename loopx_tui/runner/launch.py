"""Runs one engine process from its prompt to its end, and says how it ended."""

import os
import threading
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from loopx_kernel.capabilities import process
from loopx_kernel.model.times import span
from loopx_tui.runner.engines.base import Engine, is_failed_sign_in, is_rate_limit, reset_time
from loopx_tui.runner.processes import MARK, end_marked
from loopx_tui.runner.replies import read_grade, read_report

_LINE_CHARACTERS = 2**24
_BACKSTOP_SECONDS = 10
_SHELL_COULD_NOT_RUN_IT = (126, 127)


class Ending(Enum):
    FINISHED = auto()
    FAILED = auto()
    RATE_LIMITED = auto()
    SIGNED_OUT = auto()
    UNUSABLE = auto()
    """It could not start as asked, and trying again would change nothing."""


class Ended(NamedTuple):
    how: Ending
    reason: str = ""
    resets_at: float | None = None


def launch(
    engine: Engine,
    prompt: str,
    env: Mapping[str, str],
    timeout_seconds: float,
    after_output: Callable[[], None],
) -> Ended:
    """`env` carries the run's mark. Nothing that the process started is left when this returns."""
    timed_out = threading.Event()

    def time_out() -> None:
        timed_out.set()
        end_marked(env[MARK])

    def hear(read: Callable[[str], None], lines: str) -> None:
        read(lines)
        after_output()
        if engine.must_end:
            end_marked(env[MARK])

    output, errors = (Lines(partial(hear, read)) for read in (engine.read, engine.read_errors))
    # Our own timer goes first, while the tree still hangs together and can be walked.
    timer = threading.Timer(timeout_seconds, time_out)
    timer.start()
    try:
        finished = process.run(
            engine.argv(),
            engine.job.workspace,
            timeout_seconds + _BACKSTOP_SECONDS,
            env={**os.environ, **engine.environment(), **env, "PWD": engine.job.workspace},
            stdin=prompt.encode(errors="replace"),
            on_output=output.feed,
            on_errors=errors.feed,
        )
    except OSError as error:
        return Ended(Ending.UNUSABLE, str(error))
    finally:
        timer.cancel()
        timer.join()
        end_marked(env[MARK])
    output.close()
    errors.close()
    if timed_out.is_set() and not is_rate_limit(engine.error or ""):
        return Ended(Ending.FAILED, f"it was ended after {span(timeout_seconds)}")
    return _ending(engine, finished)


def _ending(engine: Engine, finished: process.Finished) -> Ended:
    if finished.exit_code == 0 and engine.error is None:
        return Ended(Ending.FINISHED)
    errors = finished.errors.decode(errors="replace").strip()
    for complaint in _complaints(engine, errors):
        if is_failed_sign_in(complaint):
            return Ended(Ending.SIGNED_OUT, complaint)
        if is_rate_limit(complaint):
            return Ended(Ending.RATE_LIMITED, complaint, engine.resets_at or reset_time(complaint))
    said = (errors or engine.message).strip()
    reason = engine.error or f"it exited {finished.exit_code}" + (said and f":\n{said}")
    is_unusable = not engine.has_begun or finished.exit_code in _SHELL_COULD_NOT_RUN_IT
    return Ended(Ending.UNUSABLE if is_unusable else Ending.FAILED, reason)


def _complaints(engine: Engine, errors: str) -> list[str]:
    """What the program said of its failure, as against what the agent said, on any subject."""
    if engine.error is not None:
        return [engine.error]
    if read_report(engine.message) or read_grade(engine.message):
        return []
    return [text.strip().rpartition("\n")[2] for text in (errors, engine.message)]


class Lines:
    """Passes a stream on in whole lines, as many as have arrived."""

    def __init__(self, read: Callable[[str], None]) -> None:
        self._read = read
        self._unfinished = ""

    def feed(self, text: str) -> None:
        lines, newline, rest = text.rpartition("\n")
        if newline:
            whole, self._unfinished = self._unfinished + lines, ""
            self._read(whole)
        self._unfinished += rest
        if len(self._unfinished) > _LINE_CHARACTERS:
            self.close()

    def close(self) -> None:
        if self._unfinished:
            self.feed("\n")
