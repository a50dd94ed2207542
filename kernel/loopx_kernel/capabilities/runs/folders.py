"""Finds a run's folder, even if its project or worktree has since been moved or copied."""

import os
from contextlib import suppress

from loopx_kernel.core.model.refusals import NotAllowed, NotFound, Refusal
from loopx_kernel.system.location import first_line, locate


def way_to(root: str, workdir: str) -> tuple[str, ...]:
    """How to find a linked worktree from the project's root, or () for the root itself.

    Returns the file in which git keeps the worktree's path, and `workdir` relative to that
    worktree.
    """
    top = workdir
    while workdir != root and top != os.path.dirname(top):
        with suppress(OSError):
            records = os.path.join(top, first_line(f"{top}/.git").removeprefix("gitdir: "))
            pointer = os.path.relpath(os.path.realpath(f"{records}/gitdir"), root)
            return pointer, os.path.relpath(workdir, top)
        top = os.path.dirname(top)
    return ()


def followed(root: str, workdir: str, root_then: str | None, way: tuple[str, ...]) -> str:
    if workdir == root_then:
        return root
    if way:
        pointer = os.path.join(root, way[0])
        with suppress(OSError):
            link = os.path.join(os.path.dirname(pointer), first_line(pointer))
            return os.path.realpath(os.path.join(os.path.dirname(link), way[1]))
    return workdir


def refusal_of(root: str, workdir: str) -> Refusal | None:
    """Why no run can work in this folder, if that is so."""
    if os.path.isabs(workdir) and not os.path.isdir(workdir):
        return NotFound("no_folder", f"The run's folder, {workdir}, is gone.")
    if workdir == os.sep:
        message = "A run cannot work in the root of the file system."
        return NotAllowed("wrong_folder", message, "Give the project a folder of its own.")
    if not os.path.isabs(workdir) or locate(workdir) != (root, workdir):
        message = f"The run's folder, {workdir!r}, is neither {root} nor a worktree of it."
        return NotAllowed("wrong_folder", message, "Start another run from the project.")
    return None
