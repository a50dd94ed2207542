"""New files that a worker put in git's index, and that count only for as long as they are there."""

import re
from pathlib import Path

from loopx_kernel.system.repository import Repository, as_input, names_in
from loopx_kernel.system.survey import can_count, stamps_of
from loopx_tui import user_files

# Git's index format: the first entry of the "TREE" extension. Staging anything invalidates it.
_CACHED_ROOT = re.compile(rb"TREE.{4}\0\d+ \d+\n(.{20})", re.DOTALL)


def tree_in(index: Path) -> bytes | None:
    """The tree that the index is known to hold. It tells a mere refresh without starting git."""
    found = _CACHED_ROOT.search(user_files.read(index) or b"")
    return found[1] if found else None


def forced(repository: Repository, commit: str) -> list[str]:
    """The files that the index adds to the commit, and that are ignored or look like litter."""
    listing = ("diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=A")
    added = names_in(repository.attempt(*listing, commit, "--")[1])
    if not (added := sorted(stamps_of(repository.top, added).keys() & set(added))):
        return []
    asking = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
    _, said, _ = repository.attempt(*asking, stdin=as_input([f"./{name}" for name in added]))
    ignored = set(names_in(said))
    return [name for name in added if f"./{name}" in ignored or not can_count(name)]
