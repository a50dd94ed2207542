"""Creating a project's store, or explaining why it has none."""

import os
from collections.abc import Callable

from loopx_kernel.capabilities import registry
from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.refusals import Conflict, NotFound, Refusal
from loopx_kernel.core.project import CoreProject
from loopx_kernel.core.store import failures
from loopx_kernel.system import private
from loopx_kernel.system.location import REGISTRY_FILE


def create_store(project: CoreProject, write: Callable[[str], None], *, is_filled: bool) -> None:
    """Create the store by calling `write` with the path to write it at."""
    from loopx_kernel.system import drafts

    folder, store = project.state_folder, project.db.path
    try:
        if not is_filled and registry.is_foreign(folder):
            message = f"{folder} holds a project of the original LoopX, so nothing was changed."
            raise Conflict("loopx_state", message, remedies.CONNECT)
        private.make_folder(folder)
        with project.db.locked():
            if os.path.lexists(store):
                return  # A racing process got there first.
            with drafts.replacing(store) as draft:
                write(draft)
    except OSError as error:
        raise failures.explain(store, error) from error
    registry.write(project.db, project.root)


def absence(project: CoreProject) -> Refusal:
    if registry.is_foreign(project.state_folder):
        message = (
            f"{project.root} is a project of the original LoopX, and has not been imported yet."
        )
        return NotFound("loopx_state", message, remedies.CONNECT)
    if os.path.exists(os.path.join(project.state_folder, REGISTRY_FILE)):
        return failures.missing(project.db.path)
    message = f"There is no LoopX project at {project.root}."
    return NotFound("not_connected", message, remedies.START_GOAL)
