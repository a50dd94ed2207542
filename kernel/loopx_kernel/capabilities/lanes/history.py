"""What lanes ask of git: the commit that evidence belongs to, and what came since the last tag."""

import os
from typing import NamedTuple

from loopx_kernel.core.tree.survey import require_no_repository
from loopx_kernel.system.git import git


class Release(NamedTuple):
    tag: str
    at: int
    """In seconds since the epoch."""


class Commit(NamedTuple):
    hash: str
    subject: str
    is_breaking: bool


def head(workdir: str) -> str:
    commit = _ask(workdir, "rev-parse", "--verify", "--quiet", "HEAD")
    if not commit:
        raise ValueError(f"this needs a git repository with a commit, and {workdir} is not one")
    return commit


def is_dirty(workdir: str, *, but: str) -> bool:
    """Whether a tracked file other than `but` differs from HEAD, or may."""
    filters = _ask(workdir, "config", "--show-scope", "--name-only", "--get-regexp", r"^filter\.")
    # To compare files git runs their filters, and an agent can have set the repository's own.
    if any(not line.startswith(("global", "system")) for line in filters.splitlines()):
        return True
    others = ("--", ".", f":(exclude,literal){but}")
    return bool(_ask(workdir, "status", "--porcelain", "-uno", "--ignore-submodules", *others))


def changed_after(workdir: str, path: str) -> str | None:
    """A tracked file, notes in Markdown aside, that was written later than `path`."""
    written = os.stat(os.path.join(workdir, path)).st_mtime_ns
    for tracked in _ask(workdir, "ls-files", "-z").split("\0"):
        full = os.path.join(workdir, tracked)
        is_code = not tracked.endswith(".md") and os.path.isfile(full)
        if is_code and os.stat(full).st_mtime_ns > written:
            return tracked
    return None


def last_release(workdir: str) -> Release | None:
    """The nearest tag behind HEAD."""
    head(workdir)
    tag = _ask(workdir, "describe", "--tags", "--abbrev=0")
    if not tag:
        return None
    made = _ask(workdir, "for-each-ref", "--format=%(creatordate:unix)", f"refs/tags/{tag}")
    return Release(tag, int(made.split()[0]) if made else 0)


def commits_since(workdir: str, release: Release | None, most: int) -> tuple[list[Commit], int]:
    """The newest commits that are not merges, and how many there are in all."""
    span = ("--no-merges", f"refs/tags/{release.tag}..HEAD" if release else "HEAD", "--")
    log = _ask(workdir, "log", "-z", f"--max-count={most}", "--format=%h %s%n%b", *span)
    commits = []
    for entry in filter(None, log.split("\0")):
        first_line, _, body = entry.partition("\n")
        short_hash, _, subject = first_line.partition(" ")
        commits.append(Commit(short_hash, subject, "BREAKING CHANGE:" in body))
    if len(commits) < most:
        return commits, len(commits)
    return commits, int(_ask(workdir, "rev-list", "--count", *span) or most)


def _ask(workdir: str, *arguments: str) -> str:
    """Git's answer, which is empty where it has none."""
    try:
        answer = git(workdir, *arguments)
    except OSError as error:
        raise ValueError(f"git cannot be run: {error.strerror}") from None
    if answer.exit_code is None:
        raise ValueError(f"git {arguments[0]} did not answer in time")
    if answer.exit_code != 0:
        require_no_repository(workdir, git(workdir, "rev-parse", "--git-dir"))
    return answer.text if answer.exit_code == 0 else ""
