"""The files that a checkpoint left out when a process began, and the ignore rules at that time.

A process can change those rules, so it is judged by the ones that it started with. It is not blamed
for a file that it merely un-ignores, and it is blamed for one that it creates and hides.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from loopx_kernel.system.git import git
from loopx_kernel.system.survey import (
    Stamp,
    Stamps,
    can_count,
    files_in,
    is_left_out,
    settled_stamp,
)

IGNORE_FILE = ".gitignore"
_GITS_FILES = ("info/exclude", "index", "config", "HEAD")
_MOST_NAMED = 1_000


class Unwatched(NamedTuple):
    files: frozenset[str]
    folders: frozenset[str]
    """Caches, and folders with too many files to list."""

    def may_hold(self, name: str) -> bool:
        return not self.folders.isdisjoint(_folders_above(name))

    def has_lost_any(self, now: "Unwatched", folder: str) -> bool:
        absent = (self.files - now.files) | (self.folders - now.folders)
        return any(can_count(n) and not os.path.lexists(f"{folder}/{n}") for n in absent)

    def gained(self, now: "Unwatched", folder: str) -> list[str]:
        """The files that are new, and would count if nothing were ignored."""
        names = set(now.files)
        for inner in now.folders - self.folders:
            if not is_left_out(f"{folder}/{inner}"):
                names.update(f"{inner}/{name}" for name in files_in(f"{folder}/{inner}"))
        return [name for name in names - self.files if can_count(name) and not self.may_hold(name)]


class Finder:
    """Finds the unwatched files in one folder, rereading only the subfolders that changed.

    It does not use git, so it works in nested repositories and after `.git` is deleted.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._watched: frozenset[str] = frozenset()
        self._holding: set[str] = set()
        self._listings: dict[str, tuple[Stamp | None, dict[str, bool]]] = {}
        self._strangers: dict[str, dict[str, bool]] = {}
        self._asked: Stamps | None = None
        self.ignore_files: list[str] = []
        """The ignore files among the watched files."""

    def unwatched(self, watched: Stamps) -> Unwatched:
        if watched is not self._asked and watched.keys() != self._watched:
            self._watched, self._holding = frozenset(watched), folders_holding(watched)
            self.ignore_files = [name for name in watched if name.endswith(IGNORE_FILE)]
            self._strangers.clear()
        self._asked = watched
        found = list(self._inside(""))
        folders = frozenset(name[:-1] for name in found if name.endswith("/"))
        return Unwatched(frozenset(name for name in found if not name.endswith("/")), folders)

    def _inside(self, inner: str, *, is_counted: bool = False) -> Iterator[str]:
        """The unwatched names in a subfolder.

        A folder whose files are not listed ends in a slash.
        """
        try:
            is_folder = self._entries(inner)
        except OSError:
            yield inner and f"{inner}/"
            return
        for name in is_folder:
            if not is_folder[name]:
                yield name
            elif name in self._holding:
                yield from self._inside(name)
            elif is_left_out(f"{self._folder}/{name}"):
                yield f"{name}/"
            elif is_counted:
                yield from self._inside(name, is_counted=True)
            else:
                some = list(islice(self._inside(name, is_counted=True), _MOST_NAMED + 1))
                yield from some if len(some) <= _MOST_NAMED else [f"{name}/"]

    def _entries(self, inner: str) -> dict[str, bool]:
        """A subfolder's unwatched entries, each with whether it is a folder."""
        path, prefix = f"{self._folder}/{inner}", inner and f"{inner}/"
        stamp = settled_stamp(os.stat(path))
        if stamp is None or self._listings.get(inner, (None,))[0] != stamp:
            with os.scandir(path) as entries:
                found = {prefix + each.name: each.is_dir(follow_symlinks=False) for each in entries}
            self._listings[inner] = (stamp, found)
            self._strangers.pop(inner, None)
        if inner not in self._strangers:
            every = self._listings[inner][1]
            self._strangers[inner] = {name: every[name] for name in every.keys() - self._watched}
        return self._strangers[inner]


def folders_holding(names: Iterable[str]) -> set[str]:
    parents = {name.rpartition("/")[0] for name in names}
    return parents.union(*map(_folders_above, parents))


def _folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


class IgnoreRules(NamedTuple):
    prefix: str
    """From the top of the repository to the folder."""
    general: str
    """The user's own rules, then the repository's private ones."""
    files: dict[str, str]
    """The text of each ignore file, by its path from the top."""

    def not_ignoring(self, names: Iterable[str], git_folder: str) -> list[str]:
        """The names that these rules do not ignore.

        Git tests them in a scratch tree with these rules.
        """
        asked = {f"./{self.prefix}{name}": name for name in names}
        if not asked:
            return []
        with tempfile.TemporaryDirectory(prefix="loopx-") as scratch:
            general, top = Path(scratch, "general"), Path(scratch, "top")
            top.mkdir()
            general.write_bytes(os.fsencode(self.general))
            for name, text in self.files.items():
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                (top / name).write_bytes(os.fsencode(text))
            answer = git(
                str(top),
                *(f"--git-dir={git_folder}", "--work-tree=.", "-c", f"core.excludesFile={general}"),
                *("check-ignore", "--no-index", "-z", "--stdin"),
                stdin=b"".join(os.fsencode(path) + b"\0" for path in asked),
            )
        if answer.exit_code not in (0, 1):
            raise OSError(f"git check-ignore failed: {answer.errors.decode(errors='replace')}")
        ignored = set(os.fsdecode(answer.output).split("\0"))
        return [name for path, name in asked.items() if path not in ignored]


class RuleSources:
    """Where a folder's ignore rules are kept."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        asked = [word for name in _GITS_FILES for word in ("--git-path", name)]
        places = git(folder, "rev-parse", "--show-prefix", *asked)
        self._prefix, private, *gits = f"{os.fsdecode(places.output)}\n".split("\n")
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        own = git(folder, "config", "--path", "core.excludesFile").text or f"{config}/git/ignore"
        self._general = (own, private)
        above = (
            os.path.join(*[os.pardir] * (up + 1), IGNORE_FILE)
            for up in range(self._prefix.count("/"))
        )
        names = (
            own,
            private,
            *gits,
            *above,
            os.path.expanduser("~/.gitconfig"),
            f"{config}/git/config",
        )
        self.files = [os.path.join(folder, name) for name in names if name]
        """The files that affect what is ignored, apart from the folder's own ignore files."""

    def read(self, names: Iterable[str]) -> IgnoreRules:
        """`names` are the folder's files."""
        inner = [name for name in names if name.endswith(IGNORE_FILE)]
        files = {self._prefix + name: self._text(name) for name in inner}
        steps = self._prefix.split("/")[:-1]
        for depth in range(len(steps)):
            way_up = [os.pardir] * (len(steps) - depth)
            name = os.path.join(*steps[:depth], IGNORE_FILE)
            files[name] = self._text(os.path.join(*way_up, IGNORE_FILE))
        return IgnoreRules(self._prefix, "\n".join(map(self._text, self._general)), files)

    def _text(self, name: str) -> str:
        path = Path(self._folder, name)
        with suppress(OSError):
            if path.is_file():
                return os.fsdecode(path.read_bytes())
        return ""
