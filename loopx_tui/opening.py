"""The one way in which the application comes by a project, so that its backups go to one place."""

import os
import time
from collections.abc import Callable

from loopx_kernel import NotFound, Project
from loopx_kernel.project import Clock

_Directory = str | os.PathLike[str]


def backup_folder() -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("loopx-tui"), "backups")


def open_project(
    directory: _Directory, clock: Clock = time.time, *, is_expected: bool = True
) -> Project:
    """The project that this folder belongs to.

    Where one `is_expected` and has been deleted, the refusal takes the time to look for backups.
    """
    try:
        return Project.open(directory, clock=clock, backup_folder=backup_folder)
    except NotFound as refusal:
        if refusal.code != "not_connected" or not is_expected:
            raise
        from loopx_kernel.backups import Backups

        if not Backups.of(directory, backup_folder()).every():
            raise
        hint = "There was one, and the owner can bring it back with `loopx restore`."
        raise NotFound(refusal.code, refusal.message, hint) from None


def connect_project(
    directory: _Directory, clock: Clock = time.time, fill: Callable[[Project], object] | None = None
) -> Project:
    """Open the folder's project, creating it if there is none."""
    return Project.connect(directory, clock=clock, backup_folder=backup_folder, fill=fill)


def project_at(root: str, workdir: str, clock: Clock = time.time) -> Project:
    """Another connection to a project that was found before, as each thread needs."""
    return Project(root, workdir, clock, backup_folder=backup_folder)
