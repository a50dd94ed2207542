"""Snapshots of the workspace, in a git repository of our own under `.loopx/`.

The user's repository is only ever read: its branch, index, objects and refs stay as they are, no
push can publish a checkpoint, and a project needs no git history.
"""

import functools
import json
import os
import stat
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import filterfalse
from pathlib import Path

from loopx_kernel.system import private
from loopx_kernel.system.objects import FOLDER, Entry, Objects
from loopx_kernel.system.repository import Repository, names_in
from loopx_kernel.system.survey import Stamps, changes, stamps_of
from loopx_tui import user_files
from loopx_tui.runner.contents import Contents
from loopx_tui.runner.following import Follower
from loopx_tui.runner.unwatched import RuleSources, folders_holding

# Files are kept byte for byte, and no filter that the project names is run.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_SETTINGS = ("core.sharedRepository=0600", "core.sparseCheckout=false")
_PRUNE_EVERY_SECONDS = 86_400

Versions = dict[str, str]
"""Each file's mode and the id of its content, by its name."""
Changed = dict[str, tuple[str | None, str | None]]
"""Each file's versions, before and after. None where there is none."""


class Checkpoints:
    """Use it while holding the project's lock. A checkpoint is the id of a git tree."""

    def __init__(self, root: str, workspace: str, always: Iterable[str] = ()) -> None:
        """`always` names files to include even if git ignores them."""
        self.workspace = workspace
        self._always = set(always)
        self.rule_sources = RuleSources(workspace)
        self.survey = Follower(workspace, self.rule_sources.files)
        self.git_folder = os.path.join(root, ".loopx", "checkpoints")
        attributes = os.path.join(self.git_folder, "info", "attributes")
        if not os.path.exists(attributes):
            os.makedirs(self.git_folder, mode=0o700, exist_ok=True)
            self._git("init", "--quiet", "--template=")
            os.makedirs(os.path.dirname(attributes), exist_ok=True)
            private.close_to_others(self.git_folder)
            private.write(attributes, _ATTRIBUTES)
        self._contents = Contents(self.git_folder, self.survey)
        self._permissions: dict[str, int] = {}
        self._stamps: Stamps = {}
        self._surveyed: tuple[Stamps, Stamps, Stamps] = ({}, {}, {})
        self._tree = _Tree(self._contents.objects)
        self._latest: str | None = None
        self.unreadable: set[str] = set()

    def stamps(self, watched: Collection[str] = ()) -> Stamps:
        """Stamps of the files that count, and of the `watched` ones even if git now ignores them.

        If nothing has changed, the same dict is returned again, so do not modify it.
        """
        stamps = self.survey.stamps()
        if stamps is self._surveyed[0] and watched is self._surveyed[2]:
            watched = self._surveyed[1]  # The survey has all the others.
        names = filterfalse(stamps.__contains__, (*watched, *self._always))
        ignored = stamps_of(self.workspace, names)
        if stamps is not self._surveyed[0] or ignored != self._surveyed[1]:
            self._surveyed = (stamps, ignored, stamps | ignored if ignored else stamps)
        return self._surveyed[2]

    def take(self, stamps: Stamps) -> str:
        """Make a checkpoint of these files, leaving out any that cannot be read."""
        touched, gone = changes(self._stamps, stamps)
        if self._latest is None:
            entries = self._contents.keep_all(stamps)
        elif touched or gone:
            entries = self._contents.keep({name: stamps[name] for name in touched})
        else:
            return self._latest
        unreadable = {name for name in touched if name not in entries}
        self._tree.change(gone | unreadable, entries)
        self._note_permissions(stamps, touched, gone)
        self._latest, self._stamps = self._with_permissions(self._tree.write()), stamps
        self.unreadable = self.unreadable.difference(gone, touched) | unreadable
        return self._latest

    def compose(self, versions: Mapping[str, str]) -> str:
        """Make a checkpoint from file versions that are already stored."""
        entries = {name: (version[:6], version[7:]) for name, version in versions.items()}
        self._contents.fetch(content for _, content in entries.values())
        tree = _Tree(self._contents.objects)
        tree.change((), entries)
        return self._with_permissions(tree.write())

    def _note_permissions(self, stamps: Stamps, touched: list[str], gone: set[str]) -> None:
        """Record unusual permissions separately, since git keeps only the executable bit."""
        folders = {name.rpartition("/")[0] for name in touched}
        for name in gone:
            self._permissions.pop(name, None)
        for name in folders.union(touched, (str(up) for f in folders for up in Path(f).parents)):
            self._permissions.pop(name, None)
            try:
                mode = (stamps.get(name) or os.lstat(f"{self.workspace}/{name}"))[0]
            except OSError:
                continue
            if (mode ^ _usual_mode()) & 0o644 and not stat.S_ISLNK(mode):
                self._permissions[name] = mode & 0o777

    def _with_permissions(self, checkpoint: str) -> str:
        if self._permissions != self.permissions(checkpoint):
            path = Path(self.git_folder, "permissions", checkpoint)
            user_files.write_own(path, json.dumps(self._permissions).encode())
        return checkpoint

    def permissions(self, checkpoint: str) -> dict[str, int]:
        """The modes of the files and folders that had unusual permissions."""
        stored = user_files.read(Path(self.git_folder, "permissions", checkpoint))
        return dict(json.loads(stored or "{}"))

    def store(self, content: bytes) -> str:
        """Store the content as a plain file, and return its version."""
        return f"100644 {self._contents.objects.write('blob', content)}"

    def read(self, version: str) -> bytes:
        return self._git("cat-file", "blob", version.split()[1])

    def unpack(self, versions: Mapping[str, str], folder: str) -> None:
        """Write these versions into a folder, skipping borrowed ones that the owner's
        git has lost.
        """
        self._contents.fetch(version[7:] for version in versions.values())
        kept = {name: it for name, it in versions.items() if self._contents.is_own(it[7:])}
        self._drop_index()
        self._git("read-tree", self.compose(kept))
        self._git("checkout-index", "--all", f"--prefix={folder}/")
        self._drop_index()

    def _drop_index(self) -> None:
        """Delete the index, and any lock that a crash left.

        Holding the project's lock makes that safe.
        """
        for name in ("index", "index.lock"):
            Path(self.git_folder, name).unlink(missing_ok=True)

    def versions(self, checkpoint: str) -> Versions:
        listing = self._git("ls-tree", "-r", "-z", checkpoint)
        rows = (row.partition("\t") for row in names_in(listing))
        return {name: version.replace(" blob ", " ") for version, _, name in rows}

    def has(self, checkpoint: str) -> bool:
        return bool(self._existing([checkpoint]))

    def _existing(self, checkpoints: Iterable[str]) -> list[str]:
        asked = "".join(f"{checkpoint}^{{tree}}\n" for checkpoint in checkpoints).encode()
        found = self._git("cat-file", "--batch-check=%(objectname)", stdin=asked).decode()
        return [line for line in found.splitlines() if line.isalnum()]

    def prune_if_due(self, wanted: Callable[[], Iterable[str]]) -> None:
        """Once a day, delete the content that no `wanted` checkpoint uses."""
        marker = Path(self.git_folder, "pruned")
        if marker.exists() and 0 <= time.time() - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch(0o600)
        kept = set(self._existing([*wanted(), *filter(None, [self._latest])]))
        self._drop_index()
        self._git("prune", "--", *kept)
        self._contents.forget_other_folders()
        for path in Path(self.git_folder).glob("permissions/[0-9a-f]*"):
            if path.name not in kept:
                path.unlink()

    def changed(self, before: str, after: str) -> Changed:
        if before == after:
            return {}
        rows, found = names_in(self._git("diff-tree", "-r", "-z", before, after)), {}
        for row, name in zip(rows[::2], rows[1::2], strict=True):
            old_mode, new_mode, old, new, kind = row.removeprefix(":").split()
            was = None if kind == "A" else f"{old_mode} {old}"
            found[name] = (was, None if kind == "D" else f"{new_mode} {new}")
        self._contents.fetch(version[7:] for pair in found.values() for version in pair if version)
        return found

    def moves(self, before: str, after: str, changed: Changed) -> dict[str, str]:
        """The files among `changed` that were moved, as {new name: old name}."""
        gone = {old.split()[1]: name for name, (old, new) in changed.items() if old and not new}
        if not gone:
            return {}
        # Git also finds moves with edits, but misses a move onto an existing file.
        found = {n: gone.get(new.split()[1], "") for n, (_, new) in changed.items() if new}
        asking = ("diff-tree", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
        rows = names_in(self._git(*asking, before, after))
        found |= zip(rows[2::3], rows[1::3], strict=True)
        return {name: source for name, source in found.items() if {name, source} <= changed.keys()}

    def diff(self, before: str, after: str, names: Iterable[str]) -> str:
        patch = self._git("diff-tree", "-r", "-U0", "--no-ext-diff", before, after, "--", *names)
        return patch.decode(errors="replace")

    def patch(self, before: str, after: str) -> str:
        asking = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "-U5", "--no-ext-diff")
        return self._git(*asking, "--no-textconv", before, after).decode(errors="replace")

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        place = (f"--git-dir={self.git_folder}", "--work-tree=.")
        exit_code, output, errors = Repository(self.workspace, "", "", "").attempt(
            *place, *arguments, stdin=stdin, settings=_SETTINGS
        )
        if exit_code:
            raise OSError(f"git {arguments[0]} failed on the checkpoints: {errors}")
        return output


class _Tree:
    """A git tree in memory. Only the folders that have changed are written again."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._folders: defaultdict[str, dict[str, Entry | None]] = defaultdict(dict)
        self._stale = {""}

    def change(self, gone: Iterable[str], entries: Mapping[str, Entry]) -> None:
        for path, entry in (*dict.fromkeys(gone).items(), *entries.items()):
            folder, _, name = path.rpartition("/")
            self._folders[folder][name] = entry
            self._stale.add(folder)

    def write(self) -> str:
        stale = self._stale | folders_holding(self._stale)
        for path in sorted(stale - {""}, key=len, reverse=True):
            parent, _, name = path.rpartition("/")
            siblings = self._folders[parent]
            if any(self._folders[path].values()):
                siblings[name] = (FOLDER, self._objects.tree_with(None, self._folders[path]))
            elif (siblings.get(name) or ("",))[0] == FOLDER:
                del siblings[name]
        self._stale = {""}
        return self._objects.tree_with(None, self._folders[""])


@functools.cache
def _usual_mode() -> int:
    """The mode of a new file. Reading the umask means setting it, which affects other threads."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "new").touch()
        return Path(folder, "new").stat().st_mode
