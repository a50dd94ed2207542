"""Ending the processes that make backups, so that none outlives its test."""

import fcntl

from loopx_kernel.capabilities.backups.following import COPIER_LOCK


def dismiss_copiers(home):
    """A copier leaves when its lock file is deleted."""
    for path in home.glob(f"**/backups/*/{COPIER_LOCK}"):
        with path.open() as lock:
            path.unlink()
            fcntl.flock(lock, fcntl.LOCK_EX)
