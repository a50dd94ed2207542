"""A checkout that has the goal's branch checked out, in which no file may be overwritten."""

import os
from collections.abc import Collection
from contextlib import suppress

from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.text import first_few
from loopx_kernel.system import snapshots
from loopx_kernel.system.files import paths_in
from loopx_kernel.system.location import first_line
from loopx_kernel.system.merging import Diff
from loopx_kernel.system.repository import Repository, as_input, names_in

HEADS = "refs/heads/"
_NAMED_FILES = 5
# Without these flags, the owner's git settings could stash, overwrite or do more than move.
_FAST_FORWARD = ("merge", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--quiet")
_NOTHING_ELSE = (
    *("gc.auto=0", "maintenance.auto=false"),
    *("merge.verifySignatures=false", "submodule.recurse=false"),
)


class MustWait(Refusal):
    """The branch cannot move yet, through no fault of any change."""

    def __init__(self, reason: str) -> None:
        super().__init__("branch_busy", reason)


def _branch_in(git_folder: str) -> str | None:
    with suppress(OSError):
        head = first_line(f"{git_folder}/HEAD")
        return head.removeprefix(f"ref: {HEADS}") if head.startswith("ref: ") else None
    return None


def find(repository: Repository, name: str) -> "Checkout | None":
    """The checkout that is on this branch, if any.

    Refuses during a rebase, which would undo a landing.
    """
    common = repository.common
    git_folders = (common, *paths_in(f"{common}/worktrees"))
    for git_folder in git_folders:
        for state in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
            with suppress(OSError):
                if first_line(f"{git_folder}/{state}") in (name, HEADS + name):
                    raise MustWait(f"{name} is being rebased or bisected.")
    # With the reftable format, every HEAD file says `.invalid`.
    if {name, ".invalid"}.isdisjoint(map(_branch_in, git_folders)):
        return None
    listed = repository.git("worktree", "list", "--porcelain", "-z")
    for entry in os.fsdecode(listed).split("\0\0"):
        top, *facts = entry.split("\0")
        found = Repository.at(top.removeprefix("worktree "))
        if f"branch {HEADS}{name}" in facts and found and found.common == common:
            return Checkout(found._replace(lock=repository.lock, store=repository.store), name)
    return None


class Checkout:
    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._name = repository, name

    def overlap(self, old: str, new: str) -> tuple[set[str], set[str]]:
        """The owner's edited files that this move touches: (would be overwritten, already match).

        Files already match when an agent did its work in this checkout.
        """
        repository = self._repository
        status = repository.git("status", "--porcelain", "-z", "-uall", "--no-renames")
        edited = {entry[3:]: entry[:2] for entry in names_in(status)}
        move = Diff(repository, old, new)
        added = (file.path for file in move.listing() if file.status in ("added", "renamed"))
        touched = {path for path in added if os.path.isfile(f"{repository.top}/{path}")}
        touched |= edited.keys() & move.paths()
        if not touched:
            return set(), set()
        unlike = Diff(repository, snapshots.take(repository).tree, new).paths()
        half_staged = {path for path, state in edited.items() if not set(state) & {" ", "?"}}
        in_the_way = touched & (half_staged | unlike)
        return in_the_way, touched - in_the_way

    def why_not(self, paths: Collection[str]) -> str:
        files = first_few(sorted(paths), _NAMED_FILES)
        return (
            f"{self._name} is checked out in {self._repository.top}, where landing would "
            f"overwrite your {files}. Commit that, or move it aside."
        )

    def fast_forward(self, old: str, new: str) -> str:
        """Fast-forward the checkout. Returns git's error, or "" on success."""
        in_the_way, alike = self.overlap(old, new)
        if in_the_way:
            raise MustWait(self.why_not(in_the_way))
        repository = self._repository._replace(store=None)
        at = repository.ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        if at != f"{old}\n{HEADS}{self._name}":
            return "its checkout has moved"
        if alike:  # Git keeps a file whose staged content already matches the commit.
            staging = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            repository.attempt(*staging, stdin=as_input(sorted(alike)))
        settings = (*_NOTHING_ELSE, f"branch.{self._name}.mergeOptions=")
        exit_code, _, errors = repository.attempt(*_FAST_FORWARD, new, settings=settings)
        return (errors or f"exit {exit_code}") if exit_code else ""
