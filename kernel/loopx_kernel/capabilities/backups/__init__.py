"""Backups of a project's store, kept outside the project in a folder of its own: its shelf.

After every write, `Follower` hard-links the store into the shelf (`following`) and starts the
background `copier`. The search for the `shelf` runs only after a move or with a new store. The
owner's `operators` list, make and restore the `copies`.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from loopx_kernel.capabilities.backups import following
from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.core.project import CoreProject
from loopx_kernel.system import private

BackupFolder = Callable[[], str]
"""Returns the folder for backups. Without one, only a migration makes a backup, in `.loopx/`."""
NO_BACKUPS_FILE = "no-backups"
"""A file of this name in the state folder turns backups off, for a throwaway project."""


class Follower:
    def __init__(self, project: CoreProject, backup_folder: BackupFolder | None) -> None:
        self._project, self._backup_folder = project, backup_folder

    @property
    def folder(self) -> str | None:
        """The backup folder, or None if the project has no backups."""
        declined = os.path.join(self._project.state_folder, NO_BACKUPS_FILE)
        if self._backup_folder is None or os.path.exists(declined):
            return None
        return os.path.abspath(self._backup_folder())

    def catch_up(self) -> str:
        """Start bringing the backups up to date, without waiting. Returns why they fail, or ""."""
        project, folder = self._project, self.folder
        if not (folder and project.db.is_writable()):
            return ""
        try:
            if not (shelf := following.named_shelf(project.db.path, folder)):
                # An empty or damaged store must not replace the backup of an earlier one.
                if not project.last_event_id():
                    return ""
                # In a sandbox this fails, before anything more is imported.
                private.make_folders(folder)
                os.utime(folder)
                from loopx_kernel.capabilities.backups.shelf import Shelves

                shelf = Shelves(project.root, folder).claim(project.clock())
            return following.follow(project.db.path, shelf)
        except OSError as error:
            return following.cannot_write(folder, error).message
        except StoreUnavailable as refusal:
            return refusal.message

    def keep_meters(self) -> None:
        """Call when a meter has come or gone, so that deleting `.loopx/` loses no spend."""
        project, folder = self._project, self.folder
        with suppress(OSError):
            if shelf := folder and following.named_shelf(project.db.path, folder):
                following.link_meters(project.state_folder, shelf)

    def before_migration(self) -> None:
        """Back up the store. If the backup folder cannot be written, back up inside the project."""
        from loopx_kernel.capabilities.backups.operators import Backups

        folder = self._backup_folder() if self._backup_folder else None
        try:
            Backups(self._project, folder).make("migration")
        except StoreUnavailable:
            Backups(self._project, None).make("migration")
