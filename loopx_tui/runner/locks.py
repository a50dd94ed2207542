"""One runner per project and one daemon per user. The system frees a lock when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

# Long enough to outlast someone who is only looking at whether the lock is held.
_PATIENCE_SECONDS = 0.1


def project_lock(root: str) -> AbstractContextManager[bool]:
    return _holding(_project_file(root))


def daemon_lock() -> AbstractContextManager[bool]:
    os.makedirs(os.path.dirname(_daemon_file()), mode=0o700, exist_ok=True)
    return _holding(_daemon_file())


def project_has_runner(root: str) -> bool:
    return _is_held(_project_file(root))


def daemon_is_serving() -> bool:
    return _is_held(_daemon_file())


def _project_file(root: str) -> str:
    return os.path.join(root, ".loopx", "runner.lock")


def _daemon_file() -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("loopx-tui"), "daemon.lock")


@contextmanager
def _holding(path: str) -> Iterator[bool]:
    """Yields whether the lock was won."""
    with open(path, "a") as file:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (is_won := _try(file.fileno(), fcntl.LOCK_EX)) and time.monotonic() < deadline:
            time.sleep(0.01)
        yield is_won


def _is_held(path: str) -> bool:
    try:
        with open(path) as file:
            return not _try(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
