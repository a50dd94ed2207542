"""The process that copies a store in the background, until the last write is in a copy."""

import os
import shutil
import time

from loopx_kernel.capabilities.backups import copies, following
from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.system import files, locks, private

# Writes come in bursts, and one copy covers a whole burst.
_SHORTEST_PAUSE_SECONDS = 2
# A larger store is copied less often, so that backups never write faster than this on average.
_BYTES_A_SECOND = 200_000
# Roughly how fast a copy is made. Without a lull that long, writers have to wait for it.
_COPIED_BYTES_A_SECOND = 100_000_000
_LOOK_SECONDS = 0.25
# The start and length of the bytes that SQLite's readers lock.
_SHARED_RANGE = (0x40000002, 510)


def main(store: str, folder: str) -> None:
    if not (handed := locks.take_over(os.path.join(folder, following.COPIER_LOCK), store)):
        return
    lock, held = handed
    while _catch_up(store, folder, lock, held):
        # A write that came just now found the lock held, and so started no copier.
        locks.release(lock)
        is_behind = following.is_behind(folder, os.stat(held))
        if not (is_behind and locks.take(lock)):
            return


def _catch_up(store: str, folder: str, lock: int, held: int | str) -> bool:
    """Copy the store once it is due. Returns False if the copier should give up."""
    due = time.monotonic() + _pause(folder, held)
    while following.is_behind(folder, version := os.stat(held)):
        if not os.fstat(lock).st_nlink:  # The shelf has been deleted.
            return False
        if files.inode(store) != version.st_ino:
            link = os.path.join(folder, following.LINK_FILE)
            if isinstance(held, int) and files.inode(link) != version.st_ino:
                _rescue(folder, held)
            return False
        is_lull = abs(time.time() - version.st_mtime) > version.st_size / _COPIED_BYTES_A_SECOND
        if time.monotonic() < due + (0 if is_lull else version.st_size / _BYTES_A_SECOND):
            time.sleep(_LOOK_SECONDS)
            continue
        try:
            copies.save_automatic(store, folder, time.time())
        except StoreUnavailable as refusal:
            if files.inode(store) != version.st_ino:
                continue
            following.note_attempt(folder, version, refusal.message)
            return False
        following.note_attempt(folder, version)
        break
    return True


def _pause(folder: str, held: int | str) -> float:
    since = min((abs(time.time() - b.made_at) for b in copies.listed(folder)), default=float("inf"))
    pause = os.stat(held).st_size / _BYTES_A_SECOND
    return max(_SHORTEST_PAUSE_SECONDS, pause - since)


def _rescue(folder: str, held: int) -> None:
    """Save a store that was deleted or moved. Its bytes are copied, since SQLite needs a path."""
    draft = os.path.join(folder, f"rescued{copies.UNFINISHED}")
    locks.share_bytes(held, *_SHARED_RANGE)
    with open(held, "rb") as store, open(draft, "wb", opener=private.opener) as file:
        shutil.copyfileobj(store, file)
    try:
        copies.save_automatic(draft, folder, time.time())
    finally:
        os.remove(draft)
