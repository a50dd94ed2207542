"""A checkout's files as a git tree, from one `git status`. Its index and refs are not touched."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial

from loopx_kernel.model.record import Record
from loopx_kernel.system.files import EXECUTABLE, changed_at
from loopx_kernel.system.location import STATE_FOLDER, main_checkout
from loopx_kernel.system.objects import LINK, READER, SUBMODULE, Entry, Objects, empty_tree
from loopx_kernel.system.repository import GitFailed, Ready, Repository, as_input, names_in

OWN_FILES = "loopx-own"
"""In a worktree's git folder: the paths that the runner put there, each ending in NUL.

A folder ends in a slash.
"""
STATUS = (
    *("status", "--porcelain=v2", "--branch", "-z", "-uall", "--no-renames"),
    *("--no-ahead-behind", "--ignore-submodules=none"),
)
_MOST_OLD_FILES = 2_000
_MOST_NAMED = 200
_SAMPLE_BYTES = 2**16
_LARGE_BYTES = 4 * 2**20
# Keep every new object loose, and do not let a mixed line ending fail the whole snapshot.
_HASHING = ("core.bigFileThreshold=1024g", "core.safecrlf=false", "core.sharedRepository=0600")


class Horizon(Record):
    """Which untracked files predate the work and are too large or too many to snapshot.

    They are left out for as long as they stay untouched. The times are compared with files' own.
    """

    began: float
    """Large files older than this are left out."""
    crowd: float = 0
    """All files older than this are left out."""


class Snapshot(Record):
    tree: str
    head: str | None
    branch: str | None
    horizon: Horizon
    is_clean: bool
    """Whether the files are those of HEAD."""
    dirty_submodules: tuple[str, ...]


def status(repository: Repository, *paths: str) -> list[str]:
    """Git's status lines for these paths, given from the top, or else for the whole `prefix`."""
    return names_in(repository.git(*STATUS, "--", *(paths or [repository.prefix or "."])))


def path_in(line: str) -> str:
    """The path in a line of the status, or "" for a header line."""
    return "" if line[0] == "#" else line.split(" ", {"1": 8, "u": 10}.get(line[0], 1))[-1]


Status = Callable[[Repository], list[str]]
Taker = Callable[[Repository, Horizon | None, frozenset[str]], Snapshot]


def from_status(
    ask: Status, repository: Repository, horizon: Horizon | None, made: frozenset[str]
) -> Snapshot:
    """Like `take`, but with git's status supplied by `ask`."""

    def look(ask: Status) -> Snapshot:
        with repository.ready(*READER) as reader:  # It starts while the status runs.
            began = time.time()
            return _of_lines(repository, ask(repository), began, horizon, made, reader)

    for asking in (ask, status):
        # Someone may delete a file after the status has listed it and before it is read.
        with suppress(GitFailed, FileNotFoundError):
            return look(asking)
    return look(status)


_plainly: Taker = partial(from_status, status)
_quicker = ContextVar[tuple[tuple[str, ...], Taker]]("taker", default=((), _plainly))


@contextmanager
def taken_by(repository: Repository, quicker: Taker) -> Iterator[None]:
    """Inside this block, the thread takes that checkout's snapshots through `quicker`."""
    token = _quicker.set(((repository.top, repository.prefix), quicker))
    try:
        yield
    finally:
        _quicker.reset(token)


def take(
    repository: Repository, horizon: Horizon | None = None, made: Collection[str] = ()
) -> Snapshot:
    """Snapshot the repository's `prefix`. The rest is as in HEAD. `made` are untracked paths to
    omit.

    With no `horizon`, work is about to begin, and the snapshot sets one.
    """
    where, quicker = _quicker.get()
    taker = quicker if where == (repository.top, repository.prefix) else _plainly
    return taker(repository, horizon, frozenset(made))


def _of_lines(
    repository: Repository,
    lines: list[str],
    began: float,
    horizon: Horizon | None,
    made: Collection[str],
    reader: Ready,
) -> Snapshot:
    own = _own_files(repository)
    facts = dict(line[2:].split(" ", 1) for line in lines if line[0] == "#")
    head = None if facts["branch.oid"] == "(initial)" else facts["branch.oid"]
    entries: dict[str, Entry | None] = {}
    unhashed: dict[str, str] = {}
    dirty = []
    for line in lines:
        if line[0] in "1u":
            *fields, path = line.split(" ", 8 if line[0] == "1" else 10)
            state, submodule, mode = fields[1], fields[2], fields[5 if line[0] == "1" else 6]
            if is_among(path, own):
                continue
            if submodule[2:] != "..":
                dirty.append(path)
            if mode == "000000":
                entries[path] = None
            elif state[1] == ".":
                entries[path] = (mode, fields[7])
            elif mode != SUBMODULE:
                unhashed[path] = mode
            elif (inner := Repository.at(f"{repository.top}/{path}")) and not inner.prefix:
                entries[path] = (mode, inner.commit_of("HEAD") or fields[7])
    others = [line[2:] for line in lines if line[0] == "?" and not is_among(line[2:], own)]
    untracked = dict(_statuses(repository.top, (path for path in others if path not in made)))
    if horizon is None:
        times = sorted((changed_at(file) for file in untracked.values()), reverse=True)
        horizon = Horizon(began, times[_MOST_OLD_FILES] if len(times) > _MOST_OLD_FILES else 0)
    # Where git does not trust the executable bit, as on a Windows disk, every file may have it.
    trusts_modes = cache(lambda: repository.ask("config", "--bool", "core.fileMode") != "false")
    for path, file in untracked.items():
        if changed_at(file) > (horizon.began if file.st_size > _LARGE_BYTES else horizon.crowd):
            is_executable = file.st_mode & EXECUTABLE and trusts_modes()
            plain = "100755" if is_executable else "100644"
            unhashed[path] = LINK if stat.S_ISLNK(file.st_mode) else plain
    objects = Objects(repository, head or empty_tree(repository, reader))
    entries |= _stored(repository, objects, unhashed)
    branch = None if facts["branch.head"] == "(detached)" else facts["branch.head"]
    tree = objects.tree_with(head, entries, reader)
    return Snapshot(tree, head, branch, horizon, not entries, tuple(dirty))


def is_among(path: str, own: Collection[str]) -> bool:
    """Whether the path is named, or a folder above it is."""
    folders = (path[: at + 1] for at, each in enumerate(path) if each == "/")
    return bool(own) and (path in own or any(folder in own for folder in folders))


def _own_files(repository: Repository) -> set[str]:
    with suppress(FileNotFoundError), open(f"{repository.git_folder}/{OWN_FILES}", "rb") as file:
        return set(names_in(file.read()))
    return set()


def _statuses(top: str, untracked: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Stat the untracked files. Git lists a nested repository as a whole, so look inside it."""
    for path in untracked:
        from loopx_kernel.system.litter import is_litter

        if is_litter(path) or STATE_FOLDER in path.split("/"):
            continue
        if not path.endswith("/"):
            with suppress(OSError):
                file = os.lstat(f"{top}/{path}")
                if stat.S_ISLNK(file.st_mode) or os.access(f"{top}/{path}", os.R_OK):
                    yield path, file
        elif not main_checkout(f"{top}/{path}") and (inner := Repository.at(f"{top}/{path[:-1]}")):
            listed = names_in(inner.git("ls-files", "-zco", "--exclude-standard"))
            names = (path + name for name in listed if not os.path.isdir(f"{top}/{path}{name}"))
            yield from _statuses(top, () if inner.top == top else names)


def _stored(repository: Repository, objects: Objects, modes: dict[str, str]) -> dict[str, Entry]:
    """Git hashes the files itself, so that line endings and filters apply as in a commit."""
    files = [path for path, mode in modes.items() if mode != LINK]
    # Quoted, so that any name is one line.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    asked = os.fsencode("".join(f'"{path.translate(escapes)}"\n' for path in files))
    ids: dict[str, str] = {}
    if files:
        with repository.ready("hash-object", "-w", "--stdin-paths", settings=_HASHING) as hashed:
            objects.hasher()  # Load the hash library while git starts.
            ids = dict(zip(files, hashed(asked).decode().split(), strict=True))
    for path in _committed_with_crlf(repository, files):
        with open(f"{repository.top}/{path}", "rb") as file:
            ids[path] = objects.write("blob", file.read())
    for path in modes.keys() - ids.keys():
        ids[path] = objects.write("blob", os.fsencode(os.readlink(f"{repository.top}/{path}")))
    return {path: (mode, ids[path]) for path, mode in modes.items()}


def _committed_with_crlf(repository: Repository, files: list[str]) -> Iterator[str]:
    """The files that were committed with CRLF.

    `git add` keeps that, but `hash-object` would not.
    """
    if not (asked := {path for path in files if _has_crlf(f"{repository.top}/{path}")}):
        return
    # A file that git converts in some other way too must still go through git.
    converting = ("check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding")
    said = names_in(repository.git(*converting, stdin=as_input(list(asked))))
    asked -= {path for path, it in zip(said[::3], said[2::3], strict=True) if it != "unspecified"}
    named = asked if 0 < len(asked) <= _MOST_NAMED else [repository.prefix or "."]
    for row in names_in(repository.git("ls-files", "--eol", "-z", "--", *named)):
        facts, _, path = row.partition("\t")
        in_index, _, attribute, *_ = facts.split()
        is_automatic = attribute in ("attr/", "attr/text=auto")
        if path in asked and is_automatic and in_index in ("i/crlf", "i/mixed"):
            yield path


def _has_crlf(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(_SAMPLE_BYTES)
        return b"\r\n" in start and b"\0" not in start
    return False
