"""Asks git a question without letting it write, prompt or start a configured program."""

import os
import sys
from pathlib import Path

from loopx_kernel.system import process
from loopx_kernel.system.repository import INERT_GIT, git_environment


def git(
    workdir: str, *arguments: str, stdin: bytes = b"", timeout_seconds: float = 60
) -> process.Finished:
    """Run git and keep all its output. Raises OSError if it cannot start."""
    return process.run(
        [*INERT_GIT, *arguments],
        workdir,
        timeout_seconds,
        env=git_environment(),
        stdin=stdin,
        keep_bytes=sys.maxsize,
    )


def is_in_a_repository(folder: str) -> bool:
    """Whether the folder is in a repository, looking as far up as git does."""
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    for each in (Path(folder), *Path(folder).parents):
        inside = each / ".git"
        try:
            if inside.is_file():
                inside = each / os.fsdecode(inside.read_bytes()).removeprefix("gitdir:").strip()
            if (inside / "HEAD").exists():
                return True
        except PermissionError:
            return True
        if os.path.ismount(each) or str(each.parent) in ceilings:
            break
    return False
