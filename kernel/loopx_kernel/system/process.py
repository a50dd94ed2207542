"""Runs another program within bounds of time and memory, and leaves nothing of it behind."""

import codecs
import hashlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from loopx_kernel.model.readback import READBACK_BYTES, Probe, Readback
from loopx_kernel.system import shell

if sys.platform == "win32":
    from loopx_kernel.system.windows import groups
else:
    from loopx_kernel.system import groups

_LONGEST_WORD_BYTES = 4_096


class Finished(NamedTuple):
    exit_code: int | None
    """None when time ran out; negative when a signal ended it."""
    output: bytes
    """The tail of stdout."""
    errors: bytes
    """The tail of stderr, unless that was merged into the output."""
    digest: str
    """The digest of all the output, not only the tail."""

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace").rstrip()

    def failure(self) -> Readback | None:
        """Why the program failed, or None.

        It is for a program that exits 0 whenever it can answer.
        """
        if self.exit_code is None:
            return Readback.timed_out()
        if self.exit_code == 0:
            return None
        complaint = self.errors.decode(errors="replace").strip()
        return Readback.failed(complaint or f"exit {self.exit_code}")


def run(
    argv: list[str],
    workdir: str,
    timeout_seconds: float,
    *,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    merge_errors: bool = False,
    keep_bytes: int = READBACK_BYTES,
    on_output: Callable[[str], None] | None = None,
    on_errors: Callable[[str], None] | None = None,
) -> Finished:
    """Run `argv` with no terminal. Raises OSError if it cannot start."""
    deadline = time.monotonic() + timeout_seconds
    output, errors = _Stream(keep_bytes, on_output), _Stream(keep_bytes, on_errors)
    with (
        _holding(stdin) as source,
        groups.started(
            argv,
            env,
            bufsize=0,
            cwd=workdir,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_errors else subprocess.PIPE,
        ) as (process, end_group),
    ):
        for is_output, chunk in groups.chunks(process, deadline, end_group):
            (output if is_output else errors).take(chunk)
        try:
            exit_code = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            exit_code = None
    return Finished(exit_code, bytes(output.tail), bytes(errors.tail), output.digest.hexdigest())


def read_command(probe: Probe) -> Readback:
    """Run a shell command. Any exit code counts as "seen", and the caller decides what it means."""
    argv = shell.argv(probe.target)
    finished = run(
        probe.confine(argv) if probe.confine else argv,
        probe.workdir,
        probe.timeout_seconds,
        merge_errors=True,
        on_output=probe.on_output,
    )
    if finished.exit_code is None:
        return Readback.timed_out(finished.text)
    return Readback("seen", finished.text, finished.digest, {"exit_code": finished.exit_code})


class _Stream:
    def __init__(self, keep_bytes: int, listener: Callable[[str], None] | None) -> None:
        self.tail = bytearray()
        self.digest = hashlib.sha256()
        self._keep_bytes = keep_bytes
        self._listener = listener
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def take(self, chunk: bytes) -> None:
        self.tail += chunk
        if (excess := len(self.tail) - self._keep_bytes) > 0:
            # Cut between words, since half a secret would not be recognised and masked.
            gap = re.search(rb"\s", self.tail[excess : excess + _LONGEST_WORD_BYTES])
            del self.tail[: excess + (gap.end() if gap else 0)]
        self.digest.update(chunk)
        if self._listener:
            self._listener(self._decoder.decode(chunk))


@contextmanager
def _holding(data: bytes) -> Iterator[int]:
    """A stdin for `data`: a file, since a pipe would block us if the program did not read it."""
    if not data:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()
