"""One runner per project and one daemon per user. The system frees a lock when its holder dies."""

import os
from contextlib import AbstractContextManager

from loopx_kernel.system import private
from loopx_kernel.system.locks import holding, is_held, runner_file

# Long enough to outlast someone who is only looking at whether the lock is held.
_PATIENCE_SECONDS = 0.1


def project_lock(root: str) -> AbstractContextManager[bool]:
    return holding(runner_file(root), _PATIENCE_SECONDS)


def watchdog_file(root: str) -> str:
    """Locked while a runner's watchdog lives. Its time is the runner's last sign of life."""
    return os.path.join(root, ".loopx", "watchdog.lock")


def lapse_file(root: str) -> str:
    """There from when a runner dies or is suspended until the next cycle begins."""
    return os.path.join(root, ".loopx", "lapse.json")


def daemon_lock() -> AbstractContextManager[bool]:
    private.make_folder(os.path.dirname(_daemon_file()))
    return holding(_daemon_file(), _PATIENCE_SECONDS)


def project_has_runner(root: str) -> bool:
    return is_held(runner_file(root))


def runner_state(root: str) -> str:
    """What has become of the run that the store says is running."""
    if not project_has_runner(root):
        return "crashed"
    return "suspended" if os.path.exists(lapse_file(root)) else "running"


def daemon_is_serving() -> bool:
    return is_held(_daemon_file())


def _daemon_file() -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("loopx-tui"), "daemon.lock")
