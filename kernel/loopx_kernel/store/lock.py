"""The writers' queue. SQLite's own busy handler polls, which starves some writers under load."""

import fcntl
import os

from loopx_kernel.model.refusals import StoreUnavailable


def acquire(folder: str, timeout: float) -> int:
    """Lock the state folder. Closing the descriptor, or dying, unlocks it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        try:
            _wait(descriptor, folder, timeout)
        except BaseException:
            os.close(descriptor)
            raise
    return descriptor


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
