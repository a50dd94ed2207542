"""The application opens every project through here, so that all backups go to one place."""

import os
import time
from collections.abc import Callable

from loopx_kernel import NotFound, Project
from loopx_kernel.core.model import remedies
from loopx_kernel.core.project import Clock
from loopx_kernel.system import private
from loopx_kernel.system.location import user_folder

_Directory = str | os.PathLike[str]


class ProjectLost(NotFound):
    """The project's state has been deleted, and it has a backup."""


def backup_folder() -> str:
    return os.path.join(user_folder("data"), "backups")


def close_own_folders() -> None:
    """Make the user's LoopX folders private. Release 0.1 left them readable by other users."""
    private.close_if_open(os.path.dirname(backup_folder()))
    private.close_if_open(user_folder("state"))


def open_project(
    directory: _Directory, clock: Clock = time.time, *, is_expected: bool = True
) -> Project:
    """The project that this folder belongs to.

    If there is none and one `is_expected`, look for backups, so that the refusal can mention them.
    """
    try:
        return Project.open(directory, clock=clock, backup_folder=backup_folder)
    except NotFound as refusal:
        if refusal.code != "not_connected" or not is_expected:
            raise
        from loopx_kernel.backups import Backups

        if not Backups.of(directory, backup_folder()).every():
            raise
        message = f"{refusal.message} One used to be here, and it has a backup."
        raise ProjectLost(refusal.code, message, remedies.RESTORE) from None


def connect_project(
    directory: _Directory,
    clock: Clock = time.time,
    fill: Callable[[Project], object] | None = None,
    *,
    is_agent: bool = False,
) -> Project:
    """Open the folder's project, creating it if there is none.

    Only the owner may start afresh where one was lost, since that discards their caps and checks.
    """
    try:
        if is_agent:
            open_project(directory, clock).close()
    except NotFound as absence:
        if isinstance(absence, ProjectLost):
            raise
    return Project.connect(directory, clock=clock, backup_folder=backup_folder, fill=fill)


def project_at(root: str, workdir: str, clock: Clock = time.time) -> Project:
    """Another connection to a project that was found before, as each thread needs."""
    return Project(root, workdir, clock, backup_folder=backup_folder)
