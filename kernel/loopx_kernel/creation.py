"""Making a project's store. It appears whole or not at all."""

import os
from collections.abc import Callable
from contextlib import suppress

from loopx_kernel.api import Project
from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.backups import snapshots
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.store import failures
from loopx_kernel.system import private
from loopx_kernel.system.location import DATABASE_FILE

_DRAFT_FOLDER = "draft"


def create_store(project: Project, fill: Callable[[Project], object] | None) -> None:
    folder = project.state_folder
    try:
        if fill is None and registry.is_foreign(folder):
            message = f"{folder} holds state of the original LoopX, which was left untouched."
            raise Conflict("loopx_state", message, "Import it with `loopx connect`.")
        private.make_folder(folder)
        with project.db.locked():
            if os.path.lexists(project.db.path):
                return  # A racing process got there first.
            build(project, fill)
        ignore_in_git(folder)
    except OSError as error:
        raise failures.explain(project.db.path, error) from error
    registry.write(project.db, project.root)


def ignore_in_git(state_folder: str) -> None:
    path = os.path.join(state_folder, ".gitignore")
    with suppress(FileExistsError), open(path, "x", opener=private.opener) as file:
        file.write("*\n")


def build(
    project: Project, fill: Callable[[Project], object] | None, *, copy_of: str | None = None
) -> None:
    from shutil import rmtree

    # The draft has a folder of its own, and so a lock of its own.
    draft_folder = os.path.join(project.state_folder, _DRAFT_FOLDER)
    rmtree(draft_folder, ignore_errors=True)
    os.mkdir(draft_folder, 0o700)
    draft_file = os.path.join(_DRAFT_FOLDER, DATABASE_FILE)
    try:
        with Project(project.root, project.workdir, project.clock, draft_file) as draft:
            if copy_of:
                os.close(private.opener(draft.db.path, os.O_CREAT | os.O_WRONLY))
                snapshots.copy(copy_of, draft.db.path)
                snapshots.sync(draft.db.path)
            else:
                draft.db.create()
            if fill:
                with draft.writing():
                    fill(draft)
        # A journal that outlived a deleted store would be played into the new one.
        with suppress(FileNotFoundError):
            os.remove(f"{project.db.path}-journal")
        os.rename(draft.db.path, project.db.path)
        snapshots.sync(project.state_folder)
        snapshots.sync(project.root)
    finally:
        rmtree(draft_folder, ignore_errors=True)
