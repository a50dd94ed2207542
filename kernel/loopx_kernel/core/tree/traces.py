"""Finds an agent's work among the files: which worktree holds it, and when it last changed."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.core.tree.survey import Survey
from loopx_kernel.system.git import git
from loopx_kernel.system.location import locate


class Contents(NamedTuple):
    digest: str
    changed_at: float


def choose(root: str, folders: Sequence[str], since: float) -> str:
    """Of the folders that an agent has called from, best first, the one that holds its work.

    Others share the main checkout, so its changes count for less than a worktree's. With no sign
    of work anywhere, a worktree is still the likelier place.
    """
    present = [f for f in folders if os.path.isdir(f) and locate(f) == (root, f)] or [root]
    if len(present) == 1:
        return present[0]
    return max(present, key=lambda folder: (_has_work(folder, since), folder != root))


def _has_work(folder: str, since: float) -> bool:
    """A new worktree's files are all new, so git says which of them are somebody's work."""
    with suppress(OSError):
        changed = git(folder, "status", "--porcelain", "-z", "--no-renames", "-uall", ".").output
        top = os.fsdecode(git(folder, "rev-parse", "--show-toplevel").output).removesuffix("\n")
        for entry in filter(None, os.fsdecode(changed).split("\0")):
            path = os.path.join(top, entry[3:])
            if not os.path.lexists(path) or os.lstat(path).st_ctime >= since:
                return True
        # Each worktree has a reflog of its own, so this is a commit that was made here.
        moves = git(folder, "log", "--walk-reflogs", "--format=%ct %gs", "-50").text.splitlines()
        return any(
            move.split()[1].startswith("commit") and int(move.split()[0]) >= int(since)
            for move in moves
            if len(move.split()) > 1
        )
    return False


def contents(workdir: str, counts: Callable[[str], bool]) -> Contents:
    """Of the files that count."""
    survey = Survey(workdir)
    survey.fingerprint(remember=True)
    digests = sorted(item for item in survey.digests().items() if counts(item[0]))
    changed_at = 0.0
    for name, _ in digests:
        with suppress(OSError):
            changed_at = max(changed_at, os.lstat(os.path.join(workdir, name)).st_ctime)
    return Contents(hashlib.sha256(ascii(digests).encode()).hexdigest()[:32], changed_at)
