"""Runs another program within bounds of time and memory, and leaves nothing of it behind."""

import codecs
import hashlib
import os
import re
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from loopx_kernel.model.readback import READBACK_BYTES, Probe, Readback

# A separate process ends the group when its stdin closes, so that it also happens when we are
# killed outright and no `finally` runs.
_END_GROUP = 'read -r _; kill -s KILL -- "-$0"'
_EXIT_POLL_SECONDS = 0.05
_LONGEST_WORD_BYTES = 4_096


class Finished(NamedTuple):
    exit_code: int | None
    """None when time ran out; negative when a signal ended it."""
    output: bytes
    """The tail of stdout."""
    errors: bytes
    """The tail of stderr, unless that was merged into the output."""
    digest: str
    """Of all the output, not only the tail."""

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace").rstrip()

    def failure(self) -> Readback | None:
        """For a program that exits 0 whenever it could answer: why it did not."""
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
        subprocess.Popen(
            argv,
            cwd=workdir,
            env=env,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_errors else subprocess.PIPE,
            start_new_session=True,
        ) as process,
        _ending_its_group(process) as end_group,
    ):
        for is_output, chunk in _chunks(process, deadline, end_group):
            (output if is_output else errors).take(chunk)
        try:
            exit_code = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            exit_code = None
    return Finished(exit_code, bytes(output.tail), bytes(errors.tail), output.digest.hexdigest())


def read_command(probe: Probe) -> Readback:
    """Run a shell command. Any exit code is something seen; the caller says what it means."""
    argv = ["/bin/sh", "-c", probe.target]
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


@contextmanager
def _ending_its_group(process: "subprocess.Popen[bytes]") -> Iterator[Callable[[], None]]:
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _END_GROUP, str(process.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def end_group() -> None:
        if watchdog.returncode is None:
            watchdog.communicate(b"\n")

    try:
        yield end_group
    finally:
        end_group()


def _chunks(
    process: "subprocess.Popen[bytes]", deadline: float, end_group: Callable[[], None]
) -> Iterator[tuple[bool, bytes]]:
    """Each piece that the process writes, and whether it came from stdout."""
    with selectors.DefaultSelector() as selector:
        for stream in filter(None, (process.stdout, process.stderr)):
            selector.register(stream, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < deadline:
            # A background child can hold the pipe open long after the program has ended.
            has_exited = process.poll() is not None
            if has_exited:
                end_group()
            ready = selector.select(0 if has_exited else _EXIT_POLL_SECONDS)
            if has_exited and not ready:
                return
            if not ready:
                yield True, b""  # So that a listener can end a quiet program too, by raising.
            for key, _ in ready:
                if chunk := os.read(key.fd, 65536):
                    yield key.fileobj is process.stdout, chunk
                else:
                    selector.unregister(key.fileobj)
