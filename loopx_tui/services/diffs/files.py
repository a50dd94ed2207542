"""The files of a change. They are listed at once, and their patches are read when wanted."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby

from loopx_kernel.capabilities.looks.records import Side, Spot
from loopx_kernel.system.merging import Diff, FileChange
from loopx_tui.services.diffs import pieces
from loopx_tui.services.diffs.pieces import Piece
from loopx_tui.services.diffs.visible import visible_path

USUAL_CONTEXT, WHOLE_FILE = 3, 10**8
_MOST_NAMED = 40
_LOCK_FILE = re.compile(
    r"(\.lock|\.lockb|\.lockfile|[-.]lock\.(json|ya?ml|hcl|toml)|(^|/)(go\.sum|go\.work\.sum"
    r"|npm-shrinkwrap\.json|Package\.resolved|pylock\.toml))$"
)
_GENERATED = re.compile(r"\.(min\.(js|css)|(js|css)\.map)$")
_BLOBS = re.compile(rb"\nindex (\w+)\.\.(\w+)")
_MODES = {"100755": "executable", "120000": "symbolic link", "160000": "submodule"}


class File:
    def __init__(self, diff: Diff, change: FileChange, *, was_unread: bool = False) -> None:
        self.diff, self.change, self.status = diff, change, change.status
        self.name = self._shown(change.path)
        self.version = f"{change.mode} {change.blob}"
        self.was_unread = was_unread
        """Whether the owner left it unfinished last time, so that it is now shown whole."""
        self.pieces: list[Piece] | None = None
        """None until it has been read."""
        self.context = USUAL_CONTEXT
        self.added = self.removed = 0
        self.digits = 3
        self.is_binary = False

    def _shown(self, path: str) -> str:
        prefix = self.diff.repository.prefix
        return visible_path(self.diff.path_in_project(path) if prefix else path)

    @property
    def old_name(self) -> str:
        return self._shown(self.change.old_path)

    def blob(self, side: Side) -> str:
        return self.change.blob if side == "new" else self.change.old_blob

    @property
    def dullness(self) -> str:
        """Why it starts folded, if it does."""
        if self.is_binary:
            return "binary"
        if _LOCK_FILE.search(self.name):
            return "lock file"
        return "generated" if _GENERATED.search(self.name) else ""

    @property
    def remarks(self) -> list[str]:
        """Facts about the file that its lines do not show, such as a changed mode."""
        was, now = (_MODES.get(mode, "") for mode in (self.change.old_mode, self.change.mode))
        if self.status in ("added", "deleted"):
            mode = was or now
        elif was != now:
            mode = f"now {now}" if now else f"no longer {was}"
        else:
            mode = "" if now == "executable" else now
        is_empty = self.pieces == [] and self.status in ("added", "deleted") and not self.is_binary
        unread = "not read last time" * self.was_unread
        return list(filter(None, (unread, self.dullness, mode, "empty" * is_empty)))

    def piece_near(self, side: Side, line: int) -> int:
        """The last piece that starts at or before a line."""
        at = bisect_right(self.pieces or [], line, key=lambda p: getattr(p.header, side).start)
        return max(at - 1, 0)

    def piece_with(self, spot: Spot) -> int | None:
        """The piece that shows a comment's last line, if the file is still as it was then."""
        if not (self.pieces and spot.side and spot.last) or spot.blob != self.blob(spot.side):
            return None
        at = self.piece_near(spot.side, spot.last)
        return at if spot.last in getattr(self.pieces[at].header, spot.side) else None

    def take(self, patches: Sequence[bytes]) -> None:
        """Load the file's patches. There are two if a file became a link, or a link a file."""
        found = [piece for patch in patches for piece in pieces.read(patch)]
        bodies = [patch.partition(b"\n@@ ")[2] for patch in patches]
        self.added = sum(body.count(b"\n+") for body in bodies)
        self.removed = sum(body.count(b"\n-") for body in bodies)
        self.is_binary |= not found and any(b"\nBinary files " in patch for patch in patches)
        if found:
            self.digits = max(
                3, len(str(max(found[-1].header.old.stop, found[-1].header.new.stop)))
            )
        self.pieces = found


def in_order(files: Iterable[File]) -> list[File]:
    """Sort files folder by folder, with top-level files last."""

    def key(file: File) -> tuple[bool, list[str], str]:
        folder, _, name = file.name.rpartition("/")
        return (not folder, folder.split("/"), name)

    return sorted(files, key=key)


def _patches(
    files: Sequence[File], context: int, flags: Sequence[str] = ()
) -> dict[File, list[bytes]]:
    """The patches of files from one diff, matched by blob id since git may quote a name."""
    named = [path for file in files for path in {file.change.path, file.change.old_path}]
    paths = named if len(files) <= _MOST_NAMED else ()
    patch = files[0].diff.patch(paths, context=context, flags=("--full-index", *flags))
    by_blobs = {
        (blobs[1].decode(), blobs[2].decode()): part
        for part in patch.split(b"\ndiff --git ")
        if (blobs := _BLOBS.search(part))
    }
    found = {}
    for file in files:
        old, new = file.change.old_blob, file.change.blob
        none = "0" * len(old)
        for keys in ([(old, new)], [(old, none), (none, new)]):
            if old == new or all(key in by_blobs for key in keys):
                found[file] = [by_blobs[key] for key in keys if old != new]
                break
    return found


def load(files: Iterable[File]) -> None:
    """Load the files that have no patch yet, running git once for each diff."""
    wanted = sorted((file for file in files if file.pieces is None), key=lambda f: id(f.diff))
    for _, group in groupby(wanted, lambda file: file.diff):
        some = list(group)
        found = _patches(some, USUAL_CONTEXT)
        for file in some:
            if file.pieces is None:  # Among fewer files, git may pair a rename differently.
                file.take(found[file] if file in found else _patches([file], 3).get(file, []))


def reread(file: File, context: int) -> list[bytes]:
    """Fetch a file's patches again, as text even if git or an attribute calls the file binary."""
    return _patches([file], context, ["--text"]).get(file, [])
