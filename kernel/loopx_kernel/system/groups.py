"""A program and all that it starts, as one group that can be read and ended. Not for Windows."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# A separate process ends the group when its stdin closes, so that it also happens when we are
# killed outright and no `finally` runs.
_END_GROUP = 'read -r _; kill -s KILL -- "-$0"'
_EXIT_POLL_SECONDS = 0.05


@contextmanager
def started(
    argv: list[str], env: Mapping[str, str] | None, **options: Any
) -> Iterator[tuple["subprocess.Popen[bytes]", Callable[[], None]]]:
    """Yields the process, and a function that ends its group. Leaving ends the group too."""
    with (
        subprocess.Popen(argv, env=env, start_new_session=True, **options) as process,
        _ending_its_group(process) as end_group,
    ):
        yield process, end_group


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


def chunks(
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
