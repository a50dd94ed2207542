"""Automatic backups, which follow the work."""

import os
import sys
import time
from contextlib import suppress

from loopx_kernel import Project
from loopx_tui.opening import backup_folder, project_at

NO_BACKUPS_FILE = "no-backups"
"""In the state folder of a project that is not worth keeping."""
_STAMP_FILE = "backup.stamp"
_DAY = 86_400
_SHORTEST_PAUSE_SECONDS = 60
# A larger store is copied less often, so that backups never write faster than this on average.
_BYTES_A_SECOND = 50_000
_GROWTH = 1.2
_COPIED_UNNOTICED_BYTES = 2_000_000


def back_up_if_due(project: Project, *, in_background: bool = False) -> None:
    """Call this after the owner's use of the project. `in_background`, it raises no refusal."""
    # If the store is gone or its disk is full, the next write says so.
    with suppress(OSError):
        store = os.stat(project.db.path)
        if not _claim_attempt(project, store):
            return
        if in_background or store.st_size > _COPIED_UNNOTICED_BYTES:
            _back_up_in_background(project.root)
        else:
            _back_up(project)


def _claim_attempt(project: Project, store: os.stat_result) -> bool:
    stamp = os.path.join(project.state_folder, _STAMP_FILE)
    pause = max(_SHORTEST_PAUSE_SECONDS, store.st_size / _BYTES_A_SECOND)
    last_event = project.last_event_id()
    with suppress(FileNotFoundError), open(stamp) as file:
        tried_at, events_then = os.fstat(file.fileno()).st_mtime, file.read()
        # A young project can double within the pause, and is quick to copy.
        has_grown = events_then.isdecimal() and last_event > int(events_then) * _GROWTH
        # Either way, so that a clock which was once far ahead does not end all backups.
        is_soon = abs(time.time() - tried_at) < (pause if store.st_mtime >= tried_at else _DAY)
        if is_soon and not has_grown:
            return False
    is_unwanted = os.path.exists(os.path.join(project.state_folder, NO_BACKUPS_FILE))
    if is_unwanted or not project.db.is_writable() or not last_event:
        return False
    with open(stamp, "w") as file:
        file.write(str(last_event))
    return True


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
