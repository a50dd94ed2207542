"""Fair locking of the store. SQLite's own busy handler polls, which starves callers under load.

Writers queue on a lock of the state folder. A reader that meets a commit locks a second file to
show that it is waiting, and the next writer lets it read first. A runner's threads also queue among
themselves, which needs no polling.
"""

import os
import sqlite3
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from io import FileIO

from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.system import locks, private

_READERS_FILE = "readers.lock"
_LINGER_SECONDS = 0.02
# The longest that a writer waits for a reader, which may have been suspended.
_COURTESY_SECONDS = 0.25
_turnstiles: dict[str, AbstractContextManager[object]] = {}


def queue_threads(folder: str) -> None:
    """From now on, this process has one transaction at a time on the store in this folder."""
    from threading import RLock

    _turnstiles.setdefault(folder, RLock())


def turnstile(folder: str) -> AbstractContextManager[object]:
    return _turnstiles.get(folder) or nullcontext()


def acquire(folder: str, timeout: float) -> int:
    """Lock the state folder. Closing the descriptor, or dying, unlocks it."""
    descriptor = locks.open_folder(folder)
    try:
        if not locks.queue_for(descriptor, timeout):
            message = (
                f"Another process has kept {folder} locked for {timeout:g} s, so nothing was "
                "written."
            )
            raise StoreUnavailable("store_busy", message, "Try again.")
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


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
                locks.take(sign.fileno(), shared=True)
            time.sleep(locks.POLL_SECONDS)
    finally:
        if sign:
            from threading import Timer

            Timer(min(time.monotonic() - began, _LINGER_SECONDS), sign.close).start()


def let_readers_in(folder: str) -> None:
    """Wait briefly for any waiting readers. A writer calls this once it has the lock."""
    with suppress(OSError), _open_readers_file(folder) as sign:
        locks.take(sign.fileno(), _COURTESY_SECONDS)


def _open_readers_file(folder: str) -> FileIO:
    """Open the readers' lock file read-only, so that a sandboxed reader can lock it too."""
    return FileIO(private.opener(os.path.join(folder, _READERS_FILE), os.O_RDONLY | os.O_CREAT))
