"""The runners' locks, and the daemon's. The system frees a lock when its holder dies.

A project has one runner in place, and one for each goal that is run in worktrees. `fleet` names
that goal, here and wherever a runner's files are asked for.
"""

import os
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder
from loopx_kernel.system.locks import fleets_folder, holding, is_held, runner_file

if TYPE_CHECKING:
    from loopx_kernel.capabilities.runs.records import Run

# Long enough to outlast a process that is only testing whether the lock is held.
_PATIENCE_SECONDS = 0.1


def runner_lock(root: str, fleet: str | None = None) -> AbstractContextManager[bool]:
    path = runner_file(root, fleet)
    if fleet:
        private.make_folders(os.path.dirname(path))
    return holding(path, _PATIENCE_SECONDS)


def watchdog_file(root: str, fleet: str | None = None) -> str:
    """Locked while a runner's watchdog lives. Its mtime is the runner's last sign of life."""
    return os.path.join(os.path.dirname(runner_file(root, fleet)), "watchdog.lock")


def lapse_file(root: str, fleet: str | None = None) -> str:
    """Exists from when a runner dies or is suspended until work begins again."""
    return os.path.join(os.path.dirname(runner_file(root, fleet)), "lapse.json")


def lapse_lock_file(root: str, fleet: str | None = None) -> str:
    """Locked while a lapse is recorded. The record itself could be read before it was locked."""
    return os.path.join(os.path.dirname(runner_file(root, fleet)), "lapse.lock")


def has_runner(root: str, fleet: str | None = None) -> bool:
    return is_held(runner_file(root, fleet))


def has_any_runner(root: str) -> bool:
    fleets: list[str] = []
    with suppress(OSError):
        fleets = os.listdir(fleets_folder(root))
    return any(has_runner(root, fleet) for fleet in (None, *fleets))


def runner_state(root: str, run: "Run") -> str:
    """Whether a run that the store calls running really is, or has crashed or been suspended."""
    if run.state != "running":
        return "running"
    if not has_runner(root, run.fleet):
        return "crashed"
    return "suspended" if os.path.exists(lapse_file(root, run.fleet)) else "running"


def daemon_lock() -> AbstractContextManager[bool]:
    private.make_folder(os.path.dirname(_daemon_file()))
    return holding(_daemon_file(), _PATIENCE_SECONDS)


def daemon_is_serving() -> bool:
    return is_held(_daemon_file())


def _daemon_file() -> str:
    return os.path.join(user_folder("data"), "daemon.lock")
