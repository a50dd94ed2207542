"""Stores the contents of the files in checkpoints.

In a large project, content that is in the owner's latest commit is "borrowed" from their repository
and not copied. It is copied as soon as the file changes. Content is matched by its git id, so no
filter or index can mislead.
"""

import hashlib
import marshal
import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from loopx_kernel.system.git import git
from loopx_kernel.system.objects import LINK, Entry, Objects
from loopx_kernel.system.repository import GitFailed, Repository
from loopx_kernel.system.survey import Stamp, Stamps, Survey, worded_digest
from loopx_tui import user_files

# With fewer files, copying is cheap and keeps the checkpoints independent of the repository.
LEAST_TO_BORROW = 1_000
_LARGE_BYTES = 16 * 2**20
_FETCHED_AT_ONCE = 500
_TIMEOUT_SECONDS = 1800

_Known = dict[str, tuple[Stamp, str, str]]
"""By a file's name: its stamp, the survey's digest of it, and git's id for it."""


class Contents:
    def __init__(self, git_folder: str, survey: Survey) -> None:
        self._folder, self._survey, self._workspace = Path(git_folder), survey, survey.workdir
        self._store = f"{git_folder}/objects"
        is_sha256 = "sha256" in (self._folder / "config").read_text(errors="replace").split()
        self._hash = hashlib.sha256 if is_sha256 else hashlib.sha1
        own = Repository(git_folder, git_folder, git_folder, "", self._store)
        self.objects = Objects(own, self._hash().hexdigest())
        name = hashlib.sha256(os.fsencode(self._workspace)).hexdigest()[:16]
        self._known_file = self._folder / "known" / name
        self._borrowed = set((user_files.read(self._folder / "borrowed") or b"").decode().split())

    def keep(self, stamps: Stamps) -> dict[str, Entry]:
        """Store each file that can be read, and return its tree entry."""
        found = ((name, self._read(name, stamp, ())) for name, stamp in stamps.items())
        return {name: (read[0], read[2]) for name, read in found if read}

    def keep_all(self, stamps: Stamps) -> dict[str, Entry]:
        """Like `keep`, for a whole tree.

        A file that has not changed since last time is not read.
        """
        own, was_borrowed = self._own(), frozenset(self._borrowed)
        committed = self._committed() if self._borrowed or len(stamps) >= LEAST_TO_BORROW else set()
        self._borrowed -= own
        self.fetch(self._borrowed - committed)
        had = own | committed if len(stamps) >= LEAST_TO_BORROW else own
        known, now, entries = self._load(), _Known(), {}
        for name, stamp in stamps.items():
            if stamp and (earlier := known.get(name)) and earlier[0] == stamp and earlier[2] in had:
                now[name], entries[name] = earlier, (_mode_of(stamp[0]), earlier[2])
            elif read := self._read(name, stamp, had):
                entries[name] = (read[0], read[2])
                if stamp:
                    now[name] = (stamp, read[1], read[2])
        self._borrowed |= (had - own).intersection(content for _, content in entries.values())
        if self._borrowed != was_borrowed:
            user_files.write_own(self._folder / "borrowed", "\n".join(self._borrowed).encode())
        if now != known:
            user_files.write_own(self._known_file, marshal.dumps(now))
        self._survey.learn(now)
        return entries

    def fetch(self, contents: Iterable[str]) -> None:
        """Copy borrowed contents into our store, if the owner's repository still has them."""
        wanted = sorted(self._borrowed.intersection(contents))
        self._borrowed.difference_update(wanted)
        if not wanted or (repository := Repository.at(self._workspace)) is None:
            return
        theirs = Objects(repository._replace(store=self._store), wanted[0])
        with suppress(GitFailed):
            for at in range(0, len(wanted), _FETCHED_AT_ONCE):
                for found in filter(None, theirs.read(wanted[at : at + _FETCHED_AT_ONCE])):
                    self.objects.write(*found)

    def is_own(self, content: str) -> bool:
        return os.path.exists(f"{self._store}/{content[:2]}/{content[2:]}")

    def forget_other_folders(self) -> None:
        """Drop the cached digests of other worktrees. One that is used again is read afresh."""
        for path in set(self._folder.glob("known/[0-9a-f]*")) - {self._known_file}:
            path.unlink()

    def _read(
        self, name: str, stamp: Stamp | None, had: Collection[str]
    ) -> tuple[str, str, str] | None:
        """A file's mode, digest and id. Its content is stored unless its id is in `had`."""
        path = f"{self._workspace}/{name}"
        try:
            mode, _, size, *_ = stamp or ((status := os.lstat(path)).st_mode, 0, status.st_size)
            if stat.S_ISLNK(mode):
                content = os.fsencode(target := os.readlink(path))
            elif size > _LARGE_BYTES:
                os.close(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
            else:
                content = _content(path, size)
        except OSError:
            return None
        if size > _LARGE_BYTES:
            return _mode_of(mode), "", self._keep_large(path, had)
        hashed = self._hash(b"blob %d\0" % len(content))
        hashed.update(content)
        if (kept := hashed.hexdigest()) not in had:
            self.objects.write("blob", content)
        if stat.S_ISLNK(mode):
            return LINK, f"link {target}", kept
        return _mode_of(mode), worded_digest(hashlib.sha256(content).hexdigest(), mode), kept

    def _keep_large(self, path: str, had: Collection[str]) -> str:
        """Store a large file through git, which does not load it all into memory."""

        def hashed(*flags: str) -> str:
            asking = [f"--git-dir={self._folder}", "-c", "core.bigFileThreshold=1024g"]
            asking += ("-c", "core.sharedRepository=0600", "hash-object", "--no-filters", *flags)
            answer = git(self._workspace, *asking, "--", path, timeout_seconds=_TIMEOUT_SECONDS)
            if failure := answer.failure():
                raise OSError(f"git hash-object failed on the checkpoints: {failure.text}")
            return answer.text

        return kept if had and (kept := hashed()) in had else hashed("-w")

    def _own(self) -> set[str]:
        folders = (name for name in os.listdir(self._store) if name not in ("info", "pack"))
        return {start + end for start in folders for end in os.listdir(f"{self._store}/{start}")}

    def _committed(self) -> set[str]:
        if (repository := Repository.at(self._workspace)) is None:
            return set()
        _, listing, _ = repository.attempt("ls-tree", "-rz", f"HEAD:{repository.prefix}")
        start, length = len("100644 blob "), self._hash().digest_size * 2
        return {row[start : start + length] for row in listing.decode("latin-1").split("\0")}

    def _load(self) -> _Known:
        with suppress(OSError, ValueError, EOFError, TypeError):
            return dict(marshal.loads(self._known_file.read_bytes()))
        return {}


def _mode_of(mode: int) -> str:
    return LINK if stat.S_ISLNK(mode) else "100755" if mode & stat.S_IXUSR else "100644"


def _content(path: str, size: int) -> bytes:
    """Read a file. If it has grown since its stamp was taken, the next look finds it changed."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        content = os.read(descriptor, size + 1)
        while len(content) != size and (more := os.read(descriptor, _LARGE_BYTES)):
            content += more
        return content
    finally:
        os.close(descriptor)
