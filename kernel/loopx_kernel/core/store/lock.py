"""Who goes next. SQLite's own busy handler polls, which under load starves readers and writers.

Writers queue on the folder. A reader that finds a commit under way says so by locking a file, and
the next writer lets it in before it begins.
"""

import fcntl
import os
import sqlite3
import time
from contextlib import suppress
from io import FileIO

from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.system import private

_READERS_FILE = "readers.lock"
_POLL_SECONDS = 0.002
_LINGER_SECONDS = 0.02
# A reader that has been suspended while it waited costs each writer this much, and no more.
_COURTESY_SECONDS = 0.25


def acquire(folder: str, timeout: float) -> int:
    """Lock the state folder. Closing the descriptor, or dying, unlocks it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not is_won(descriptor):
            _wait(descriptor, folder, timeout)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def is_won(descriptor: int, patience: float = 0, kind: int = fcntl.LOCK_EX) -> bool:
    """Try to lock a file, for this many seconds."""
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)


def take_for_reading(connection: sqlite3.Connection, folder: str, timeout: float) -> FileIO | None:
    """Take SQLite's read lock, in a transaction that has begun, after one commit at most.

    A reader that had to wait keeps writers back for a moment more, since a command makes several
    reads. Closing the file that is returned ends that early.
    """
    connection.execute("PRAGMA busy_timeout = 0")
    began, sign = time.monotonic(), None
    try:
        while True:
            try:
                connection.execute("PRAGMA schema_version")
                return sign
            except sqlite3.OperationalError as error:
                is_late = time.monotonic() - began >= timeout
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or is_late:
                    raise
            with suppress(OSError):
                sign = sign or _open_readers_file(folder)
                is_won(sign.fileno(), kind=fcntl.LOCK_SH)
            time.sleep(_POLL_SECONDS)
    finally:
        if sign:
            from threading import Timer

            Timer(min(time.monotonic() - began, _LINGER_SECONDS), sign.close).start()


def let_readers_in(folder: str) -> None:
    """For the writer whose turn it is."""
    with suppress(OSError), _open_readers_file(folder) as sign:
        is_won(sign.fileno(), _COURTESY_SECONDS)


def _open_readers_file(folder: str) -> FileIO:
    """Once a writer has made it, a reader in a read-only sandbox can lock it too."""
    return FileIO(private.opener(os.path.join(folder, _READERS_FILE), os.O_RDONLY | os.O_CREAT))


def _wait(descriptor: int, folder: str, timeout: float) -> None:
    import threading

    # flock has no timeout, so a thread waits on a duplicate. The lock belongs to both descriptors:
    # if the caller has given up and closed its own, a lock that arrives late ends at once.
    duplicate = os.dup(descriptor)
    locked = threading.Event()

    def wait_in_queue() -> None:
        try:
            fcntl.flock(duplicate, fcntl.LOCK_EX)
        finally:
            os.close(duplicate)
        locked.set()

    threading.Thread(target=wait_in_queue, daemon=True).start()
    if not locked.wait(timeout):
        raise StoreUnavailable(
            "store_busy", f"Another writer has held {folder} for {timeout:g} s.", "Try again."
        )
