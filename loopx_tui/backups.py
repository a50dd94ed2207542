"""What the application adds to the backups that follow every write."""

import os
from contextlib import suppress

from loopx_kernel import Project, StoreUnavailable
from loopx_tui.opening import close_own_folders

_COPIED_UNNOTICED_BYTES = 2_000_000


def back_up_if_due(project: Project, *, in_background: bool = False) -> None:
    """Back up writes that were made in a sandbox. A failure is raised unless `in_background`."""
    close_own_folders()
    if (failure := project.backups.catch_up()) and not in_background:
        raise StoreUnavailable("backup_failed", failure)


def back_up_after_command(project: Project) -> None:
    """Back up what the owner's command wrote, at once if the store is small enough to be quick."""
    with suppress(OSError):  # If the store is gone, the next command says so.
        is_small = os.path.getsize(project.db.path) <= _COPIED_UNNOTICED_BYTES
        if project.has_written and is_small and (folder := project.backups.folder):
            from loopx_kernel.backups import Backups

            Backups(project, folder).make_automatic()
        back_up_if_due(project)
