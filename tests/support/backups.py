"""Ending the processes that make backups, so that none outlives its test."""

from loopx_kernel.capabilities.backups.following import COPIER_LOCK
from loopx_kernel.system import locks
from tests.support.cli import IS_WINDOWS


def dismiss_copiers(home):
    """A copier leaves when its lock file is deleted. On Windows it is left to finish its copy."""
    for path in () if IS_WINDOWS else home.glob(f"**/backups/*/{COPIER_LOCK}"):
        with path.open() as lock:
            path.unlink()
            locks.wait_for(lock.fileno())
