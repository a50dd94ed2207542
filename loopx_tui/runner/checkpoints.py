"""Snapshots of the workspace, in a git repository of our own under `.loopx/`.

The user's repository is only ever asked which files it ignores: its branch, index, objects and
refs stay as they are, no push can publish a checkpoint, and a project needs no git history.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from loopx_kernel.capabilities.git import git
from loopx_kernel.capabilities.worktree import Stamps, Survey, changes, stamps_of

# Files are kept byte for byte, and no filter that the project names is run.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_TIMEOUT_SECONDS = 1800
_PRUNE_EVERY_SECONDS = 86_400


class Checkpoints:
    """Use it while holding the project's lock. A checkpoint is the id of a git tree."""

    def __init__(self, root: str, workspace: str, always: Iterable[str] = ()) -> None:
        """`always` names files to keep even if git ignores them."""
        self._workspace = workspace
        self._always = set(always)
        self.survey = Survey(workspace)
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
        self._stamps: Stamps = dict.fromkeys(_names(self._git("ls-files", "-z")))
        self._latest: str | None = None

    def take(self, *, afresh: bool = False, same_look: bool = False) -> str:
        """Unless `afresh`, a file once seen stays watched: ignoring it cannot hide a change.

        `same_look` is for when the survey has just looked, and nothing has been run since.
        """
        if not same_look:
            self.survey.expire()
        return self._take(() if afresh else self._stamps)

    def _take(self, watched: Iterable[str]) -> str:
        stamps = self.survey.stamps()
        ignored = [name for name in (*watched, *self._always) if name not in stamps]
        stamps = stamps | stamps_of(self._workspace, ignored)
        touched, gone = changes(self._stamps, stamps)
        unreadable = {name for name in touched if not self._is_readable(name)}
        if dropped := gone | unreadable:
            self._git("update-index", "--force-remove", "-z", "--stdin", names=dropped)
        if touched:
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*adding, names=(name for name in touched if name not in unreadable))
        if gone or touched or self._latest is None:
            self._latest = self._git("write-tree").decode().strip()
        self._stamps = stamps
        return self._latest

    def _is_readable(self, name: str) -> bool:
        path = f"{self._workspace}/{name}"
        return os.access(path, os.R_OK) or os.path.islink(path)

    def has(self, checkpoint: str) -> bool:
        return bool(self._existing([checkpoint]))

    def _existing(self, checkpoints: Iterable[str]) -> list[str]:
        asked = "".join(f"{checkpoint}^{{tree}}\n" for checkpoint in checkpoints).encode()
        found = self._git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode()
        return [line for line in found.splitlines() if line.isalnum()]

    def prune_if_due(self, wanted: Callable[[], Iterable[str]]) -> None:
        """Once a day, delete what only the checkpoints that are not `wanted` hold."""
        marker = Path(self._folder, "pruned")
        if marker.exists() and 0 <= time.time() - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch()
        self._git("prune", "--", *self._existing(wanted()))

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
        self.survey.expire()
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
        self.survey.expire()
        return sorted(names)

    def _git(self, *arguments: str, names: Iterable[str] = (), stdin: bytes = b"") -> bytes:
        finished = git(
            self._workspace,
            *("--literal-pathspecs", f"--git-dir={self._folder}", "--work-tree=."),
            *("-c", "core.ignoreStat=false", "-c", "core.sparseCheckout=false", *arguments),
            stdin=stdin + b"".join(os.fsencode(name) + b"\0" for name in names),
            timeout_seconds=_TIMEOUT_SECONDS,
        )
        if failure := finished.failure():
            raise OSError(f"git {arguments[0]} failed on the checkpoints: {failure.text}")
        return finished.output


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
