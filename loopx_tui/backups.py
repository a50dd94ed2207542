"""Automatic backups, which follow the work. Until one is due, they cost a few `stat` calls."""

import os
import sys
import time
from contextlib import suppress

from loopx_kernel import Project
from loopx_tui.opening import backup_folder, project_at

__all__ = ["NO_BACKUPS_FILE", "back_up_if_due", "backup_folder"]

NO_BACKUPS_FILE = "no-backups"
"""In the state folder of a project that is not worth keeping."""
_DAY = 86_400
_SHORTEST_PAUSE_SECONDS = 60
# A larger store is copied less often, so that backups never write faster than this on average.
_BYTES_A_SECOND = 50_000
_COPIED_UNNOTICED_BYTES = 2_000_000


def back_up_if_due(project: Project, *, by_agent: bool = False) -> None:
    """Call this after any use of the project. Only the owner's call may raise a refusal."""
    # If the store is gone or its disk is full, the next write says so.
    with suppress(OSError):
        store = os.stat(project.db.path)
        if not _claim_attempt(project, store, by_agent):
            return
        if by_agent or store.st_size > _COPIED_UNNOTICED_BYTES:
            _back_up_in_background(project.root)
        else:
            _back_up(project)


def _claim_attempt(project: Project, store: os.stat_result, by_agent: bool) -> bool:
    # Agents have a stamp of their own: tries that fail in a sandbox must not put off the owner's.
    folder, now = project.state_folder, time.time()
    stamp = os.path.join(folder, "agent-backup.stamp" if by_agent else "backup.stamp")
    tried_at = _written_at(stamp)
    if by_agent and not tried_at:
        tried_at = _written_at(os.path.join(folder, ".gitignore"))  # When the project was made.
    pause = max(_SHORTEST_PAUSE_SECONDS, store.st_size / _BYTES_A_SECOND)
    # Either way, so that a clock which was once far ahead does not end all backups.
    if abs(now - tried_at) < (pause if store.st_mtime >= tried_at else _DAY):
        return False
    if os.path.exists(os.path.join(folder, NO_BACKUPS_FILE)) or not project.db.is_writable():
        return False
    if not (by_agent or project.last_event_id()):
        return False  # The owner's first backup should hold their goal.
    with open(stamp, "w"):
        return True


def _written_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except FileNotFoundError:
        return 0


def _back_up_in_background(root: str) -> None:
    # The shell leaves at once, so nobody has a child to wait for. -P keeps the project's own
    # files off the module path.
    argv = ["/bin/sh", "-c", '"$@" >/dev/null 2>&1 &', "-", sys.executable, "-P", "-m", __name__]
    os.waitpid(os.posix_spawn(argv[0], [*argv, root], os.environ, setpgroup=0), 0)


def _back_up(project: Project) -> None:
    from loopx_kernel.backups import Backups

    Backups(project, backup_folder()).make_automatic()


if __name__ == "__main__":
    _back_up(project_at(sys.argv[1], sys.argv[1]))
