"""Runs one engine process from its prompt to its end, and says how it ended."""

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from loopx_kernel.core.model.times import span
from loopx_kernel.system import process
from loopx_tui.runner import sandbox
from loopx_tui.runner.engines.base import Engine
from loopx_tui.runner.engines.troubles import Ending, reset_time
from loopx_tui.runner.processes import MARK, Brood, under_a_parent

_LINE_CHARACTERS = 2**24
_BACKSTOP_SECONDS = 10
_LAST_WORDS_SECONDS = 1


class Ended(NamedTuple):
    how: Ending
    reason: str = ""
    """Our own words, which complete a sentence that starts "The worker" or "The critic"."""
    output: str = ""
    """What the program printed."""
    resets_at: float | None = None
    message: str = ""
    """The agent's final message, if it finished."""
    request: str = ""
    """The permission that it stopped to ask the owner for."""


class _StillRunning(Exception):
    """Raised to make `process.run` kill the child's group, when ending it gently has not worked."""


def launch(
    engine: Engine,
    prompt: str,
    env: Mapping[str, str],
    timeout_seconds: float,
    must_stop: Callable[[], bool],
    inherited: Mapping[str, str] = os.environ,
) -> Ended:
    """Run the engine to its end. No process that it started is left when this returns.

    `env` must carry the worker's mark. `must_stop` is called after each piece of output, and many
    times a second when there is none.
    """
    output, errors = Lines(engine.read), Lines(engine.read_errors)
    deadline = time.monotonic() + timeout_seconds
    brood = Brood(env[MARK])
    ended_at: float | None = None

    def hear(lines: Lines, text: str) -> None:
        nonlocal ended_at
        lines.feed(text)
        is_over = must_stop() or engine.must_end or time.monotonic() >= deadline
        if ended_at is None and is_over:
            brood.end()  # End the descendants first, while they can still be found by parent.
            ended_at = time.monotonic()
        elif ended_at and time.monotonic() > ended_at + _LAST_WORDS_SECONDS:
            raise _StillRunning

    try:
        argv, variables = engine.argv(), engine.environment()
        if engine.needs_network:
            argv = sandbox.online(argv, engine.job)
        exit_code = process.run(
            under_a_parent(argv, env[MARK]),
            engine.job.workspace,
            timeout_seconds + _BACKSTOP_SECONDS,
            env={**inherited, **variables, **env, "PWD": engine.job.workspace},
            stdin=prompt.encode(errors="replace"),
            on_output=lambda text: hear(output, text),
            on_errors=lambda text: hear(errors, text),
        ).exit_code
    except _StillRunning:
        exit_code = None
    except OSError as error:
        return Ended(Ending.UNUSABLE, "could not start", str(error))
    finally:
        brood.end()
    output.close()
    errors.close()
    if engine.request:
        return Ended(Ending.FINISHED, request=engine.request)
    if engine.error is None and (ended_at or exit_code is None):
        when = f"after {span(timeout_seconds)}" if time.monotonic() >= deadline else "early"
        return Ended(Ending.FAILED, f"was ended {when}")
    if engine.error is None and (exit_code == 0 or engine.has_answered):
        return Ended(Ending.FINISHED, message=engine.mask(engine.message).strip())
    how, complaint = engine.failure(exit_code)
    reason = "reported an error" if engine.error else f"exited {exit_code}"
    return Ended(how, reason, complaint, engine.resets_at or reset_time(complaint))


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
