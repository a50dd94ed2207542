"""Finds a run's folder, even if its project or worktree has since been moved or copied."""

import os
from contextlib import suppress

from loopx_kernel.system.location import first_line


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
