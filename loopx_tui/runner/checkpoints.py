"""Snapshots of the workspace, in a git repository of our own under `.loopx/`.

The user's repository is only ever asked which files it ignores: its branch, index, objects and
refs stay as they are, no push can publish a checkpoint, and a project needs no git history.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from loopx_kernel.capabilities.git import git
from loopx_kernel.capabilities.worktree import counted_paths, stamp

# Files are kept byte for byte, and no filter that the project names is run.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_TIMEOUT_SECONDS = 1800


class Checkpoints:
    """Use it while holding the project's lock. A checkpoint is the id of a git tree."""

    def __init__(self, root: str, workspace: str, always: Iterable[str] = ()) -> None:
        """`always` names files to keep even if git ignores them."""
        self._workspace = workspace
        self._always = set(always)
        self._folder = os.path.join(root, ".loopx", "checkpoints")
        attributes = os.path.join(self._folder, "info", "attributes")
        if not os.path.exists(attributes):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            self._git("init", "--quiet", "--template=")
            os.makedirs(os.path.dirname(attributes), exist_ok=True)
            with open(attributes, "w") as file:
                file.write(_ATTRIBUTES)
        with suppress(FileNotFoundError):  # Left by a crash: we hold the project's lock.
            os.unlink(os.path.join(self._folder, "index.lock"))
        self._forget()

    def _forget(self) -> None:
        self._stamps: dict[str, str | None] = dict.fromkeys(_names(self._git("ls-files", "-z")))
        self._latest: str | None = None

    def take(self, *, afresh: bool = False) -> str:
        """Unless `afresh`, a file once seen stays watched: ignoring it cannot hide a change."""
        return self._take(() if afresh else self._stamps)

    def _take(self, watched: Iterable[str]) -> str:
        # Git is asked only about the files that may have changed since the last time.
        stamps = self._stamp_files(watched)
        gone = self._stamps.keys() - stamps.keys()
        touched = [name for name, at in stamps.items() if not at or at != self._stamps.get(name)]
        if gone:
            self._git("update-index", "--force-remove", "-z", "--stdin", names=gone)
        if touched:
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*adding, names=touched)
        if gone or touched or self._latest is None:
            self._latest = self._git("write-tree").decode().strip()
        self._stamps = stamps
        return self._latest

    def _stamp_files(self, watched: Iterable[str]) -> dict[str, str | None]:
        """Of the files that git can keep: no pipe, nothing unreadable, nothing through a link."""
        pending = [*{*watched, *self._always, *counted_paths(self._workspace)}]
        is_real = cache(lambda folder: os.path.realpath(folder) == folder)
        stamps = {}
        for name in pending:
            path = f"{self._workspace}/{name}"
            try:
                file = os.lstat(path)
            except OSError:
                continue
            if not is_real(path.rpartition("/")[0]):
                continue
            if stat.S_ISDIR(file.st_mode) and os.path.exists(f"{path}/.git"):
                pending += [f"{name}/{inner}" for inner in counted_paths(path)]
            elif stat.S_ISLNK(file.st_mode) or (
                stat.S_ISREG(file.st_mode) and os.access(path, os.R_OK)
            ):
                stamps[name] = stamp(file)
        return stamps

    def has(self, checkpoint: str) -> bool:
        try:
            self._git("cat-file", "-e", f"{checkpoint}^{{tree}}")
        except OSError:
            return False
        return True

    def changed(self, before: str, after: str) -> list[str]:
        if before == after:
            return []
        return _names(self._git("diff-tree", "-r", "-z", "--name-only", before, after))

    def diff(self, before: str, after: str, names: Iterable[str]) -> str:
        patch = self._git("diff-tree", "-r", "-U0", "--no-ext-diff", before, after, "--", *names)
        return patch.decode(errors="replace")

    def compare(self, checkpoint: str) -> tuple[str, list[str]]:
        """A checkpoint of all that restoring this one could replace, and the files that differ."""
        theirs = _names(self._git("ls-tree", "-r", "-z", "--name-only", checkpoint))
        now = self._take(theirs)
        return now, self.changed(now, checkpoint)

    def restore(self, checkpoint: str, only: Iterable[str] | None = None) -> list[str]:
        """Make the files match `checkpoint`. Returns those changed; what they held is kept too."""
        names = set(self.compare(checkpoint)[1])
        if only is not None:
            names &= set(only)
        self._git("read-tree", "--reset", checkpoint)
        self._forget()
        for name in names - self._stamps.keys():
            os.unlink(os.path.join(self._workspace, name))
        self._git("checkout-index", "--force", "-z", "--stdin", names=names & self._stamps.keys())
        return sorted(names)

    def _git(self, *arguments: str, names: Iterable[str] = ()) -> bytes:
        finished = git(
            self._workspace,
            *("--literal-pathspecs", f"--git-dir={self._folder}", "--work-tree=."),
            *("-c", "core.ignoreStat=false", "-c", "core.sparseCheckout=false", *arguments),
            stdin=b"".join(os.fsencode(name) + b"\0" for name in names),
            timeout_seconds=_TIMEOUT_SECONDS,
        )
        if failure := finished.failure():
            raise OSError(f"git {arguments[0]} failed on the checkpoints: {failure.text}")
        return finished.output


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
