"""A digest of what a working tree holds, so that proof can name the code that it judged."""

import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import compress
from operator import attrgetter, ne, not_

from loopx_kernel.model.refusal import Refusal
from loopx_kernel.system import known_digests
from loopx_kernel.system.files import changed_ns
from loopx_kernel.system.git import git, is_in_a_repository
from loopx_kernel.system.known_digests import Digests
from loopx_kernel.system.litter import CACHE_TAG, is_litter
from loopx_kernel.system.location import main_checkout, relative
from loopx_kernel.system.process import Finished

Stamp = tuple[int, int, int, int, int]
"""A file's status, which changes whenever the file does.

It has the ctime, which cannot be set back.
"""
Stamps = dict[str, Stamp | None]
"""Stamps by name. None marks a file so new that another write might not change its stamp."""

_NEVER_COUNTED = frozenset({".loopx", ".git"})
FINE_TICK_NS = 20 * 10**6
"""How far the clock that gives files their times can lag the true one."""
_COARSE_TICK_NS = 2 * 10**9
_LOOK_STANDS_SECONDS = 0.5

_shared: ContextVar["Survey | None"] = ContextVar("survey", default=None)

if sys.platform == "win32":

    def _stamp_of(file: os.stat_result) -> Stamp:
        return file.st_mode, file.st_ino, file.st_size, file.st_mtime_ns, changed_ns(file)

    @contextmanager
    def _inside(folder: str) -> Iterator[Callable[[str], os.stat_result]]:
        yield lambda name: os.lstat(os.path.join(folder, name))

else:
    _stamp_of = attrgetter("st_mode", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")

    @contextmanager
    def _inside(folder: str) -> Iterator[Callable[[str], os.stat_result]]:
        """Yields an `lstat` for names in the folder, which is faster than one for whole paths."""
        top = os.open(folder, os.O_RDONLY)
        try:
            yield partial(os.lstat, dir_fd=top)
        finally:
            os.close(top)


def fingerprint(workdir: str, *, remember: bool = False) -> str:
    """A digest of the files' names, contents and executable bits. Staging or committing keeps it.

    Only the files touched since a call with `remember` are read.
    """
    return survey_of(workdir).fingerprint(remember=remember)


def survey_of(workdir: str) -> "Survey":
    survey = _shared.get()
    return survey if survey and survey.workdir == workdir else Survey(workdir)


class Survey:
    """Tracks one working tree. Each look stats every file, and only changed files are then read.

    A look is reused for a moment, so call `expire` after anything that may have changed a file.
    """

    def __init__(self, workdir: str) -> None:
        self.workdir = workdir
        self._stamps: Stamps = {}
        self._stands_until = 0.0
        self._digested: Stamps = {}
        self._digests: dict[str, str] = {}
        self._fingerprint = ""
        self._learnt: Mapping[str, tuple[Stamp, str, str]] = {}

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Inside this block, the thread's fingerprints of the tree reuse this survey's look."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)

    def expire(self) -> None:
        self._stands_until = 0.0

    def stamps(self) -> Stamps:
        """Stamps of the files and links that count, also in nested repositories.

        Do not modify it.
        """
        if time.monotonic() >= self._stands_until:
            self._stamps = self._look()
            self._stands_until = time.monotonic() + _LOOK_STANDS_SECONDS
        return self._stamps

    def _look(self) -> Stamps:
        return stamps_of(self.workdir, listed_in(self.workdir))

    def learn(self, known: Mapping[str, tuple[Stamp, str, str]]) -> None:
        """Supply known (stamp, digest, ...) for files, so that the next fingerprint need not read
        them.
        """
        self._learnt = known

    def digests(self) -> dict[str, str]:
        """Each file's digest, as the latest fingerprint found it."""
        return dict(self._digests)

    def fingerprint(self, *, remember: bool = False) -> str:
        # Git's own hashes are no shortcut: they pass through filters, which are programs, and
        # they miss a file that is marked as unchanged.
        stamps, is_first = self.stamps(), not self._fingerprint
        touched, gone = changes(self._digested, stamps)
        if not (is_first or touched or gone):
            return self._fingerprint
        known = known_digests.load(self.workdir) if is_first and not self._learnt else {}
        found: Digests = {}
        for name in gone:
            del self._digests[name]
        for name in touched:
            if (learnt := self._learnt.get(name)) and learnt[0] == stamps[name] and learnt[1]:
                self._digests[name] = learnt[1]
                continue
            key = stamps[name] and f"{stamps[name]} {name}"
            self._digests[name] = (key and known.get(key)) or _digest(f"{self.workdir}/{name}")
            if key and not self._digests[name].startswith("unreadable"):
                found[key] = self._digests[name]
        if remember and is_first and found != known:
            known_digests.save(self.workdir, found)
        names = sorted(self._digests)
        whole = "\0".join([*names, *map(self._digests.__getitem__, names)])
        self._digested, self._learnt = stamps, {}
        self._fingerprint = hashlib.sha256(os.fsencode(whole)).hexdigest()[:32]
        return self._fingerprint


def changes(before: Stamps, now: Stamps) -> tuple[list[str], set[str]]:
    """The files that may have changed, and those that are gone."""
    if now is before or list(now) == list(before):  # A faster way to the same answer.
        unsettled = compress(now, map(not_, now.values()))
        others = () if now is before else compress(now, map(ne, now.values(), before.values()))
        return list({*unsettled, *others}), set()
    touched = [name for name, stamp in now.items() if stamp is None or stamp != before.get(name)]
    return touched, before.keys() - now.keys()


def stamps_of(workdir: str, names: Iterable[str]) -> Stamps:
    """Stamps of the names that are files or links, and are not reached through a link."""
    found: dict[str, Stamp] = {}
    is_real = {"": True}
    if not os.access(workdir, os.R_OK):
        return {}

    def is_real_folder(folder: str) -> bool:
        if folder not in is_real:
            is_link = os.path.islink(f"{workdir}/{folder}")
            is_real[folder] = not is_link and is_real_folder(folder.rpartition("/")[0])
        return is_real[folder]

    pending = list(names)
    with _inside(workdir) as lstat:
        for name in pending:
            try:
                status = lstat(name)
            except OSError:
                continue
            folder = name.rpartition("/")[0]
            if not (is_real.get(folder) or is_real_folder(folder)):
                continue
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                found[name] = _stamp_of(status)
            elif _is_nested_repository(f"{workdir}/{name}"):
                pending += [f"{name}/{inner}" for inner in listed_in(f"{workdir}/{name}")]
    # Decide which stamps are settled before any content is read, so that a later write shows.
    now = time.time_ns()
    fresh = [name for name, stamp in found.items() if stamp[-1] >= now - _COARSE_TICK_NS]
    return found | dict.fromkeys(name for name in fresh if _is_within_a_tick(found[name][-1], now))


def _is_nested_repository(folder: str) -> bool:
    """Whether the folder is a repository.

    A linked worktree is not: it holds someone else's work.
    """
    return os.path.exists(f"{folder}/.git") and not main_checkout(folder)


def settled_stamp(status: os.stat_result) -> Stamp | None:
    return None if _is_within_a_tick(changed_ns(status), time.time_ns()) else _stamp_of(status)


def _is_within_a_tick(changed: int, now: int) -> bool:
    return abs(now - changed) <= (FINE_TICK_NS if changed % 10**9 else _COARSE_TICK_NS)


def file_digest(path: str, status: os.stat_result) -> str:
    """The digest of a regular file. Raises OSError if it cannot be read."""
    with open(path, "rb", buffering=0) as file:
        return worded_digest(hashlib.file_digest(file, "sha256").hexdigest(), status.st_mode)


def worded_digest(sha256: str, mode: int) -> str:
    return f"executable {sha256}" if mode & stat.S_IXUSR else sha256


def _digest(path: str) -> str:
    status = None
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return f"link {os.readlink(path)}"
        if stat.S_ISREG(status.st_mode):
            return file_digest(path, status)
    return f"unreadable {status and (status.st_size, status.st_mtime_ns)}"


def listed_in(workdir: str) -> list[str]:
    """The files' relative names.

    A deleted tracked file is included, and a nested repository is one name.
    """
    listed = _listed_by_git(workdir)
    return list(files_in(workdir)) if listed is None else listed


def require_no_repository(workdir: str, answer: Finished) -> None:
    """Refuse if git failed inside a repository. Its error looks the same when there is none."""
    if (failure := answer.failure()) and is_in_a_repository(workdir):
        message = f"Git will not read the repository at {workdir}."
        raise Refusal("git_refused", message, " ".join(failure.text.split()))


def _listed_by_git(workdir: str) -> list[str] | None:
    """None outside git, and in a folder that an enclosing repository ignores."""
    try:
        listed = git(workdir, "ls-files", "-zt", "--cached", "--others", "--exclude-standard")
    except OSError:
        return None
    if listed.exit_code != 0:
        require_no_repository(workdir, listed)
        return None
    is_empty = listed.output[2:] in (b"", b"./\0")
    if is_empty and not os.path.lexists(f"{workdir}/.git") and _is_ignored(workdir):
        return None
    return _counting(listed.output)


@lru_cache(maxsize=2)  # Git's listing is mostly the same from one look to the next.
def _counting(listing: bytes) -> list[str]:
    lines = [line for line in os.fsdecode(listing).split("\0") if line[2:] not in ("", "./")]
    tracked = [line[2:] for line in lines if line[0] != "?"]
    others = [line[2:].rstrip("/") for line in lines if line[0] == "?"]
    tagged = (path.removesuffix(CACHE_TAG) for path in others if path.endswith(f"/{CACHE_TAG}"))
    caches = tuple(cache for cache in tagged if not any(p.startswith(cache) for p in tracked))
    return [
        *_tracked_that_count(tuple(tracked)),
        *(path for path in others if can_count(path) and not path.startswith(caches)),
    ]


@lru_cache(maxsize=2)  # A new file changes the listing, but not these.
def _tracked_that_count(tracked: tuple[str, ...]) -> list[str]:
    return [path for path in tracked if can_count(path, is_tracked=True)]


def _is_ignored(folder: str) -> bool:
    return git(folder, "check-ignore", "--quiet", ".").exit_code == 0


def can_count(path: str, *, is_tracked: bool = False) -> bool:
    """Whether a file could count as work, by its name alone and whatever git ignores."""
    # The first two tests are only a shortcut past the third.
    is_plain = ".git" not in path and ".loopx" not in path
    if not (is_plain or _NEVER_COUNTED.isdisjoint(path.split("/"))):
        return False
    return not is_litter(path, is_tracked=is_tracked)


def files_in(top: str) -> Iterator[str]:
    """The relative names of the files and links that would count if nothing were ignored."""
    for folder, subfolders, files in os.walk(top):
        inside = relative(folder, top)
        prefix = "" if inside == "." else f"{inside}/"
        subfolders[:] = [name for name in subfolders if not is_left_out(f"{folder}/{name}")]
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        yield from (prefix + name for name in (*files, *links) if can_count(name))


def is_left_out(folder: str) -> bool:
    """Whether to skip a folder, such as a cache.

    Running the tests must not make their proof stale.
    """
    is_apart = os.path.exists(f"{folder}/{CACHE_TAG}") or main_checkout(folder)
    return bool(is_apart) or not can_count(os.path.basename(folder))
