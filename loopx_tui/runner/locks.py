"""One runner per project and one daemon per user. The system frees a lock when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from loopx_kernel.system import private
from loopx_kernel.system.locks import is_held, runner_file, try_lock

# Long enough to outlast someone who is only looking at whether the lock is held.
_PATIENCE_SECONDS = 0.1


def project_lock(root: str) -> AbstractContextManager[bool]:
    return _holding(runner_file(root))


def witness_file(root: str) -> str:
    """Locked while a runner's witness lives. Its time is the runner's last sign of life."""
    return os.path.join(root, ".loopx", "witness.lock")


def daemon_lock() -> AbstractContextManager[bool]:
    private.make_folder(os.path.dirname(_daemon_file()))
    return _holding(_daemon_file())


def project_has_runner(root: str) -> bool:
    return is_held(runner_file(root))


def daemon_is_serving() -> bool:
    return is_held(_daemon_file())


def _daemon_file() -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("loopx-tui"), "daemon.lock")


@contextmanager
def _holding(path: str) -> Iterator[bool]:
    """Yields whether the lock was won."""
    with open(path, "a", opener=private.opener) as file:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (
            not (is_won := try_lock(file.fileno(), fcntl.LOCK_EX)) and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        yield is_won
