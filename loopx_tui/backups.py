"""Where backups go, and the daily one. Until one is due, this costs a single `stat`."""

import os
from typing import TYPE_CHECKING

from loopx_kernel import Project

if TYPE_CHECKING:
    from loopx_kernel.backups import Backup

_STAMP_FILE = "backup.stamp"
_DAY = 86_400


def backup_folder() -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("loopx-tui"), "backups")


def back_up_if_due(project: Project) -> "Backup | None":
    """Call this when the owner uses the project. It tries once a day, and may raise a refusal."""
    stamp, now = os.path.join(project.state_folder, _STAMP_FILE), project.clock()
    try:
        # Either way, so that a clock which was once far ahead does not end all backups.
        if abs(now - os.stat(stamp).st_mtime) < _DAY:
            return None
    except FileNotFoundError:
        pass
    # An empty project's backup would stand for the whole day on which it was filled.
    if not project.db.is_writable() or not project.last_event_id():
        return None
    with open(stamp, "w"):
        os.utime(stamp, (now, now))
    from loopx_kernel.backups import Backups

    return Backups(project, backup_folder()).make("daily")
