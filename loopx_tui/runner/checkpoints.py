"""Snapshots of the workspace, in a git repository of our own under `.loopx/`.

The user's repository is only ever asked which files it ignores: its branch, index, objects and
refs stay as they are, no push can publish a checkpoint, and a project needs no git history.
"""

import functools
import json
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from loopx_kernel.system import private
from loopx_kernel.system.git import git
from loopx_kernel.system.survey import Stamps, Survey, changes, stamps_of
from loopx_tui import user_files

# Files are kept byte for byte, and no filter that the project names is run.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_TIMEOUT_SECONDS = 1800
_PRUNE_EVERY_SECONDS = 86_400

Versions = dict[str, str]
"""Each file's mode and the id of its content, by its name."""
Changed = dict[str, tuple[str | None, str | None]]
"""Each file's versions, before and after. None where there is none."""


class Checkpoints:
    """Use it while holding the project's lock. A checkpoint is the id of a git tree."""

    def __init__(self, root: str, workspace: str, always: Iterable[str] = ()) -> None:
        """`always` names files to keep even if git ignores them."""
        self.workspace = workspace
        self._always = set(always)
        self.survey = Survey(workspace)
        self.git_folder = os.path.join(root, ".loopx", "checkpoints")
        attributes = os.path.join(self.git_folder, "info", "attributes")
        if not os.path.exists(attributes):
            os.makedirs(self.git_folder, mode=0o700, exist_ok=True)
            self._git("init", "--quiet", "--template=")
            os.makedirs(os.path.dirname(attributes), exist_ok=True)
            with open(attributes, "w") as file:
                file.write(_ATTRIBUTES)
            private.close_to_others(self.git_folder)
        with suppress(FileNotFoundError):  # Left by a crash: we hold the project's lock.
            os.unlink(os.path.join(self.git_folder, "index.lock"))
        self._permissions: dict[str, int] = {}
        self._forget()

    def _forget(self) -> None:
        self._stamps: Stamps = dict.fromkeys(_names(self._git("ls-files", "-z")))
        self._latest: str | None = None
        self.unreadable: set[str] = set()

    def stamps(self, watched: Iterable[str] = ()) -> Stamps:
        """Of the files that count, and of the `watched` ones even if git now ignores them."""
        stamps = self.survey.stamps()
        ignored = [name for name in (*watched, *self._always) if name not in stamps]
        return stamps | stamps_of(self.workspace, ignored)

    def take(self, stamps: Stamps) -> str:
        """A checkpoint of these files, as far as they can be read."""
        touched, gone = changes(self._stamps, stamps)
        unreadable = {name for name in touched if not self._is_readable(name)}
        if dropped := gone | unreadable:
            self._git("update-index", "--force-remove", "-z", "--stdin", names=dropped)
        if touched:
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*adding, names=(name for name in touched if name not in unreadable))
        if gone or touched or self._latest is None:
            self._note_permissions(touched, gone)
            self._latest = self._write_tree()
        self._stamps = stamps
        self.unreadable = self.unreadable.difference(gone, touched) | unreadable
        return self._latest

    def compose(self, versions: Mapping[str, str]) -> str:
        """A checkpoint of contents that are kept already."""
        self._git("read-tree", "--empty")
        self._forget()
        lines = [f"{version}\t{name}" for name, version in versions.items()]
        self._git("update-index", "-z", "--index-info", names=lines)
        self._stamps = dict.fromkeys(versions)
        return self._write_tree()

    def _note_permissions(self, touched: list[str], gone: set[str]) -> None:
        """Git keeps only whether a file is executable, so any that are not the usual go beside."""
        folders = {name.rpartition("/")[0] for name in touched}
        for name in gone:
            self._permissions.pop(name, None)
        for name in folders.union(touched, (str(up) for f in folders for up in Path(f).parents)):
            self._permissions.pop(name, None)
            with suppress(OSError):
                mode = os.lstat(f"{self.workspace}/{name}").st_mode
                if not stat.S_ISLNK(mode) and (mode ^ _usual_mode()) & 0o644:
                    self._permissions[name] = mode & 0o777

    def _write_tree(self) -> str:
        checkpoint = self._git("write-tree").decode().strip()
        if self._permissions != self.permissions(checkpoint):
            path = Path(self.git_folder, "permissions", checkpoint)
            user_files.write_own(path, json.dumps(self._permissions).encode())
        return checkpoint

    def permissions(self, checkpoint: str) -> dict[str, int]:
        """Of the files and folders that had unusual ones."""
        stored = user_files.read(Path(self.git_folder, "permissions", checkpoint))
        return dict(json.loads(stored or "{}"))

    def store(self, content: bytes) -> str:
        """Returns its version, as that of a plain file."""
        kept = self._git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
        return f"100644 {kept.decode().strip()}"

    def read(self, version: str) -> bytes:
        return self._git("cat-file", "blob", version.split()[1])

    def unpack(self, versions: Mapping[str, str], folder: str) -> None:
        self.compose(versions)
        self._git("checkout-index", "--all", f"--prefix={folder}/")

    def versions(self, checkpoint: str) -> Versions:
        listing = self._git("ls-tree", "-r", "-z", checkpoint)
        rows = (row.partition("\t") for row in _names(listing))
        return {name: version.replace(" blob ", " ") for version, _, name in rows}

    def _is_readable(self, name: str) -> bool:
        path = f"{self.workspace}/{name}"
        return os.access(path, os.R_OK) or os.path.islink(path)

    def has(self, checkpoint: str) -> bool:
        return bool(self._existing([checkpoint]))

    def _existing(self, checkpoints: Iterable[str]) -> list[str]:
        asked = "".join(f"{checkpoint}^{{tree}}\n" for checkpoint in checkpoints).encode()
        found = self._git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode()
        return [line for line in found.splitlines() if line.isalnum()]

    def prune_if_due(self, wanted: Callable[[], Iterable[str]]) -> None:
        """Once a day, delete what only the checkpoints that are not `wanted` hold."""
        marker = Path(self.git_folder, "pruned")
        if marker.exists() and 0 <= time.time() - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch(0o600)
        kept = set(self._existing(wanted()))
        self._git("prune", "--", *kept)
        for path in Path(self.git_folder).glob("permissions/[0-9a-f]*"):
            if path.name not in kept:
                path.unlink()

    def changed(self, before: str, after: str) -> Changed:
        if before == after:
            return {}
        rows, found = _names(self._git("diff-tree", "-r", "-z", before, after)), {}
        for row, name in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old, new, kind = row.removeprefix(":").split()
            was = None if kind == "A" else f"{old_mode} {old}"
            found[name] = (was, None if kind == "D" else f"{new_mode} {new}")
        return found

    def moves(self, before: str, after: str, changed: Changed) -> dict[str, str]:
        """Among the `changed`, each file that took a deleted one's content, and that one."""
        gone = {old.split()[1]: name for name, (old, new) in changed.items() if old and not new}
        if not gone:
            return {}
        # Git finds those that were edited too, but none that replaced another file.
        found = {n: gone.get(new.split()[1], "") for n, (_, new) in changed.items() if new}
        asking = ("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
        rows = _names(self._git(*asking, before, after))
        found |= zip(rows[2::3], rows[1::3], strict=True)
        return {name: source for name, source in found.items() if {name, source} <= changed.keys()}

    def diff(self, before: str, after: str, names: Iterable[str]) -> str:
        patch = self._git("diff-tree", "-r", "-U0", "--no-ext-diff", before, after, "--", *names)
        return patch.decode(errors="replace")

    def _git(self, *arguments: str, names: Iterable[str] = (), stdin: bytes = b"") -> bytes:
        finished = git(
            self.workspace,
            *("--literal-pathspecs", f"--git-dir={self.git_folder}", "--work-tree=."),
            *("-c", "core.sharedRepository=0600"),
            *("-c", "core.ignoreStat=false", "-c", "core.sparseCheckout=false", *arguments),
            stdin=stdin + b"".join(os.fsencode(name) + b"\0" for name in names),
            timeout_seconds=_TIMEOUT_SECONDS,
        )
        if failure := finished.failure():
            raise OSError(f"git {arguments[0]} failed on the checkpoints: {failure.text}")
        return finished.output


@functools.cache
def _usual_mode() -> int:
    """Of a new file. The umask cannot be read without being set, which other threads would feel."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "new").touch()
        return Path(folder, "new").stat().st_mode


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]
