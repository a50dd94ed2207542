"""Whether a lock file is held. The system frees a lock when its holder dies."""

import fcntl
import os

from loopx_kernel.system.location import STATE_FOLDER


def runner_file(root: str) -> str:
    """Held by whoever serves the project's runs."""
    return os.path.join(root, STATE_FOLDER, "runner.lock")


def is_held(path: str) -> bool:
    try:
        with open(path) as file:
            return not try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
