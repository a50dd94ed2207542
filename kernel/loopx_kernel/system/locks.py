"""File locks. The system frees a lock when its file is closed, or its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel.system import private
from loopx_kernel.system.location import STATE_FOLDER

POLL_SECONDS = 0.002


def fleets_folder(root: str) -> str:
    return os.path.join(root, STATE_FOLDER, "fleets")


def runner_file(root: str, fleet: str | None = None) -> str:
    """Held by whoever serves the runs of this goal in worktrees, or else those in place."""
    folder = os.path.join(fleets_folder(root), fleet) if fleet else os.path.join(root, STATE_FOLDER)
    return os.path.join(folder, "runner.lock")


def take(descriptor: int, patience: float = 0, *, shared: bool = False) -> bool:
    """Try for this many seconds. False if someone else still holds the lock."""
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)


def wait_for(descriptor: int, *, shared: bool = False) -> None:
    """Take the lock, however long that takes."""
    fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)


def queue_for(descriptor: int, timeout: float) -> bool:
    """As `take`, but in the system's queue, so that no crowd of others can starve us."""
    if take(descriptor):
        return True
    import threading

    # flock has no timeout, so a thread waits on a duplicate. The lock belongs to both descriptors:
    # if the caller has given up and closed its own, a lock that arrives late ends at once.
    duplicate, is_locked = os.dup(descriptor), threading.Event()

    def wait_in_queue() -> None:
        try:
            wait_for(duplicate)
        finally:
            os.close(duplicate)
        is_locked.set()

    threading.Thread(target=wait_in_queue, daemon=True).start()
    return is_locked.wait(timeout)


def release(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def share_bytes(descriptor: int, start: int, length: int) -> None:
    """Wait for a reader's lock on part of a file, which is the kind that SQLite heeds."""
    fcntl.lockf(descriptor, fcntl.LOCK_SH, length, start)


@contextmanager
def holding(path: str, patience: float = 0) -> Iterator[bool]:
    """Yields whether the lock was won. The file is made if need be."""
    with open(path, "ab", opener=private.opener) as file:
        yield take(file.fileno(), patience)


def is_held(path: str, patience: float = 0) -> bool:
    """Whether someone holds the lock, and goes on holding it for this many seconds."""
    with suppress(OSError), open(path, "rb") as file:
        return not take(file.fileno(), patience, shared=True)
    return False
