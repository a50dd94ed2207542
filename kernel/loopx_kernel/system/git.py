"""Asks git a question without letting it write, prompt or start a configured program."""

import os
import sys
from pathlib import Path

from loopx_kernel.system import process

# Set inside a git hook, say, where they would point us at the hook's repository. Those that carry
# settings stay, since they may hold a sign-in or `safe.directory`.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "CONFIG"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "NAMESPACE"),
        *("GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE", "NO_REPLACE_OBJECTS", "PREFIX"),
        *("INTERNAL_SUPER_PREFIX", "ATTR_SOURCE", "DEFAULT_HASH", "DIFF_OPTS"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
_INERT = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false")


def git(
    workdir: str, *arguments: str, stdin: bytes = b"", timeout_seconds: float = 60
) -> process.Finished:
    """Run git and keep all its output. Raises OSError if it cannot start."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    settings = [word for setting in _INERT for word in ("-c", setting)]
    return process.run(
        ["git", "--no-optional-locks", *settings, *arguments],
        workdir,
        timeout_seconds,
        env={**env, "GIT_TERMINAL_PROMPT": "0"},
        stdin=stdin,
        keep_bytes=sys.maxsize,
    )


def is_in_a_repository(folder: str) -> bool:
    """It looks as far up as git does."""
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
        if each.is_mount() or str(each.parent) in ceilings:
            break
    return False
