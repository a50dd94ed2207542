"""Finds an agent's work among the files: which worktree holds it, and when it last changed."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from loopx_kernel.system.files import changed_at, paths_in
from loopx_kernel.system.git import git
from loopx_kernel.system.location import locate, outermost, slashed
from loopx_kernel.system.survey import Survey

_BRINGS_WORK = ("commit", "merge", "cherry-pick", "rebase", "pull", "revert", "am")


def choose(root: str, folders: Sequence[str], since: float) -> str | None:
    """Which of the folders that an agent has called from, given best first, holds its work.

    Others share the main checkout, so its changes count for less than a worktree's. With no sign of
    work anywhere, a worktree is still the likelier place. Returns None if the work may have been in
    a worktree that has been removed.
    """
    found = [_as_it_is_now(root, folder) for folder in folders]
    present = list(dict.fromkeys(filter(None, found))) or [root]
    if len(present) == 1 and found[0]:
        return present[0]
    has_work, _, best = max(
        ((_has_work(folder, since), folder != root, folder) for folder in present),
        key=lambda ranked: ranked[:2],
    )
    return best if found[0] or has_work else None


def has_worktrees(root: str) -> bool:
    return bool(paths_in(os.path.join(outermost(root), ".git", "worktrees")))


def _as_it_is_now(root: str, folder: str) -> str | None:
    """Where the folder is now, or None. Git keeps a moved worktree under its original name."""
    if os.path.isdir(folder) and locate(folder) == (root, folder):
        return folder
    with suppress(OSError):
        common = git(root, "rev-parse", "--git-common-dir").text
        prefix = git(root, "rev-parse", "--show-prefix").text
        name = os.path.basename(f"{slashed(folder)}/".removesuffix(prefix).rstrip("/"))
        with open(os.path.join(root, common, "worktrees", name, "gitdir"), "rb") as file:
            top = os.path.dirname(os.fsdecode(file.read().strip()))
        moved = os.path.realpath(os.path.join(top, prefix))
        return moved if os.path.isdir(moved) and locate(moved) == (root, moved) else None
    return None


def _has_work(folder: str, since: float) -> bool:
    """Whether the folder has work since then.

    It asks git, as a new worktree's files all look new.
    """
    with suppress(OSError):
        changed = git(folder, "status", "--porcelain", "-z", "--no-renames", "-uall", ".").output
        top = os.fsdecode(git(folder, "rev-parse", "--show-toplevel").output).removesuffix("\n")
        for entry in filter(None, os.fsdecode(changed).split("\0")):
            path = os.path.join(top, entry[3:])
            if not os.path.lexists(path) or changed_at(os.lstat(path)) >= since:
                return True
        # Each worktree has a reflog of its own, so its last entry is something done here.
        reflog = git(folder, "rev-parse", "--git-path", "logs/HEAD").text
        action = git(folder, "log", "--walk-reflogs", "--format=%gs", "-1").text
        is_recent = os.path.getmtime(os.path.join(folder, reflog)) >= since
        return is_recent and action.startswith(_BRINGS_WORK)
    return False


def contents(workdir: str, counts: Callable[[str], bool]) -> tuple[str, float]:
    """A digest of the files that count, and when one of them last changed."""
    survey = Survey(workdir)
    survey.fingerprint(remember=True)
    digests = sorted(item for item in survey.digests().items() if counts(item[0]))
    latest = 0.0
    for name, _ in digests:
        with suppress(OSError):
            latest = max(latest, changed_at(os.lstat(os.path.join(workdir, name))))
    return hashlib.sha256(ascii(digests).encode()).hexdigest()[:32], latest
