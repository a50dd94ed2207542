"""Copies of a project's store, kept outside it on a shelf: a folder that is the project's own.

Every write comes through `Follower`, which links the store to the shelf (`following`) and starts
the `copier`. Only after a move, or with a new store, must it search for the `shelf`. The owner's
`operators` list the `copies`, make one and restore one.
"""

import os
from collections.abc import Callable

from loopx_kernel.capabilities.backups import following
from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.core.project import CoreProject
from loopx_kernel.system import private

BackupFolder = Callable[[], str]
"""Where backups follow every write. Without one, only a migration makes one, inside `.loopx/`."""
NO_BACKUPS_FILE = "no-backups"
"""In the state folder of a project that is not worth keeping."""


class Follower:
    def __init__(self, project: CoreProject, backup_folder: BackupFolder | None) -> None:
        self._project, self._backup_folder = project, backup_folder

    @property
    def folder(self) -> str | None:
        """None if the project goes without backups."""
        declined = os.path.join(self._project.state_folder, NO_BACKUPS_FILE)
        if self._backup_folder is None or os.path.exists(declined):
            return None
        return os.path.abspath(self._backup_folder())

    def catch_up(self) -> str:
        """Have the backups catch up, and do not wait. Returns why they fail, if they do."""
        project, folder = self._project, self.folder
        if not (folder and project.db.is_writable()):
            return ""
        try:
            if not (shelf := following.named_shelf(project.db.path, folder)):
                # An empty or damaged store must not take the place of the one that was here.
                if not project.last_event_id():
                    return ""
                # A sandbox is found out here, before anything more is imported.
                private.make_folders(folder)
                os.utime(folder)
                from loopx_kernel.capabilities.backups.shelf import Shelves

                shelf = Shelves(project.root, folder).claim(project.clock())
            return following.follow(project.db.path, shelf)
        except OSError as error:
            return following.cannot_write(folder, error).message
        except StoreUnavailable as refusal:
            return refusal.message

    def before_migration(self) -> None:
        """Inside the project if need be, as in a sandbox."""
        from loopx_kernel.capabilities.backups.operators import Backups

        folder = self._backup_folder() if self._backup_folder else None
        try:
            Backups(self._project, folder).make("migration")
        except StoreUnavailable:
            Backups(self._project, None).make("migration")
