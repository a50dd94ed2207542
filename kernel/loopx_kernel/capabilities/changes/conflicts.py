"""Merging a change with its branch, and telling its next worker what conflicts."""

import re
from collections.abc import Sequence

from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.model.text import summary
from loopx_kernel.system.merging import Diff, Merged, merge
from loopx_kernel.system.repository import GitFailed, Repository

# Where one side has a folder and the other a file, git moves the file to such a name.
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,64}$")
_MOST_LOOKED_AT = 20


def merged_with(repository: Repository, change: Change, commit: str, tree: str) -> Merged:
    """The branch's tree, with the change on it."""
    try:  # Git would merge and check out a missing tree as an empty one, and say nothing.
        _ = Diff(repository, change.base or "", change.tree or "").files
    except GitFailed as failure:
        message = (
            "Its files are not in this repository. Fetch `refs/loopx/*` from the one where it was "
            "made, or send it back to be done again."
        )
        raise NotFound("change_gone", message) from failure
    return merge(repository, _base_on(repository, change, commit), tree, change.tree or "")


def _base_on(repository: Repository, change: Change, commit: str) -> str:
    """The base to merge from, moved past any of the agent's commits that the branch already has."""
    base = change.base or ""
    if not (change.head and change.reached):
        return base
    shared = repository.ask("merge-base", change.reached, commit)
    if not shared or shared == change.head or not repository.is_ancestor(change.head, shared):
        return base
    moved = merge(repository, repository.tree_of(change.head), base, repository.tree_of(shared))
    return base if moved.conflicts else moved.tree


def reason(change: Change, branch: str, merged: Diff, paths: Sequence[str]) -> str:
    text = f"It conflicts with what has landed on {branch}, in {_listed(paths)}."
    if unmarked := [path for path in paths[:_MOST_LOOKED_AT] if not _has_markers(merged, path)]:
        text += (
            f" Git cannot write conflict markers in {_listed(unmarked)}, so compare the two "
            f"sides: this todo's is `git show {(change.tree or '')[:12]}:PATH`, and the other is "
            f"`git show {branch}:PATH`. A side that lacks the file has deleted or moved it."
        )
    if aside := list(filter(_MOVED_ASIDE.search, paths)):
        text += (
            " One side has a folder where the other has a file, so move or delete "
            f"{summary(', '.join(aside))}."
        )
    return text


def lacking_under(change: Change, branch: str, merged: Diff, paths: Sequence[str]) -> str:
    """Why the change must wait, if it conflicts only because it was made on uncommitted edits.

    Sending it back would not help, since those edits are not part of the change.
    """
    if not (change.head and change.base):
        return ""
    try:
        loose, landed = (
            {file.path for file in Diff(merged.repository, change.head, tree).listing()}
            for tree in (change.base, merged.before)
        )
    except GitFailed:  # The commit that it began on has gone.
        return ""
    if not (loose - landed).issuperset(paths):
        return ""
    return (
        f"It builds on edits to {_listed(paths)} that were in its folder before it began, and "
        f"that {branch} lacks. Commit those, or send it back to be done in a worktree."
    )


def tidied_away(change: Change, landing: Diff) -> str:
    """Why the change needs a review, if it may remove landed work by accident.

    Work that lands from a checkout stays uncommitted there. If a stash, a reset or a clean removes
    it during the next todo, that looks like the todo's own edit.
    """
    repository, head, tree = landing.repository, change.head or "", change.tree or ""
    loose = Diff(repository, head, change.base or "").listing()
    still = Diff(repository, head, tree).paths()
    still |= {file.old_path for file in landing.listing() if file.status == "renamed"}
    taken_out = {file.path for file in landing.listing()}
    new = {file.path for file in loose if file.status == "added"}
    edited = {file.path for file in loose} - new
    undone = [path for kind in (new, edited) if still.isdisjoint(kind) for path in kind & taken_out]
    if not undone:
        return ""
    return (
        f"It undoes work that has landed, in {_listed(sorted(undone))}. That work was uncommitted "
        "in its folder, so a stash, a reset or a clean there may have removed it by accident."
    )


def unresolved(diff: Diff, paths: Sequence[str]) -> list[str]:
    """The paths that still hold conflict markers, or that git renamed in a conflict."""
    left = {file.path for file in diff.listing() if file.status != "deleted"}
    return [p for p in paths if p in left and (_MOVED_ASIDE.search(p) or _has_markers(diff, p))]


def _has_markers(diff: Diff, path: str) -> bool:
    lines = diff.patch([path]).split(b"\n")
    return any(line.startswith((b"+<<<<<<< ", b"+||||||| ", b"+>>>>>>> ")) for line in lines)


def _listed(paths: Sequence[str]) -> str:
    return summary(", ".join(_MOVED_ASIDE.sub("", path) for path in paths), 1_000)
