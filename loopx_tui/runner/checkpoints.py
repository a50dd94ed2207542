"""Snapshots of the workspace, in a git repository of our own under `.loopx/`.

The user's repository is only ever asked which files it ignores: its branch, index, objects and
refs stay as they are, no push can publish a checkpoint, and a project needs no git history.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from loopx_kernel.capabilities.git import git
from loopx_kernel.capabilities.worktree import counted_paths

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
        self._known = set(_names(self._git("ls-files", "-z")))

    def take(self) -> str:
        # A file once seen stays watched, so that ignoring it later cannot hide a change to it.
        names = self._known | self._always | set(_files(self._workspace))
        present = {name for name in names if self._is_file(name)}
        if gone := self._known - present:
            self._git("update-index", "--force-remove", "-z", "--stdin", names=gone)
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", names=present)
        self._known = present
        return self._git("write-tree").decode().strip()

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

    def restore(self, checkpoint: str, only: Iterable[str] | None = None) -> list[str]:
        """Make the files match `checkpoint`. Returns those changed; what they held is kept too."""
        names = set(self.changed(self.take(), checkpoint))
        if only is not None:
            names &= set(only)
        self._git("read-tree", "--reset", checkpoint)
        self._known = set(_names(self._git("ls-files", "-z")))
        for name in names - self._known:
            os.unlink(os.path.join(self._workspace, name))
        self._git("checkout-index", "--force", "-z", "--stdin", names=names & self._known)
        return sorted(names)

    def _is_file(self, name: str) -> bool:
        """Git can keep neither a pipe, nor an unreadable file, nor one reached through a link."""
        path = os.path.join(self._workspace, name)
        folder = os.path.dirname(path)
        is_kept = os.path.islink(path) or (os.path.isfile(path) and os.access(path, os.R_OK))
        return is_kept and os.path.realpath(folder) == folder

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


def _files(folder: str) -> Iterator[str]:
    for name in counted_paths(folder):
        path = os.path.join(folder, name)
        if os.path.isdir(path) and not os.path.islink(path):  # A repository within this one.
            yield from (f"{name}/{inner}" for inner in _files(path))
        else:
            yield name


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
