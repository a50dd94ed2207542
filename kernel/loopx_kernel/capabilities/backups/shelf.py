"""Finding a project's shelf: its own folder of backups, which stays with it when it moves.

The shelf's name is kept in `.loopx/`, and in `.git/`, which `git clean` spares. If both are gone,
the shelf's own record of the project's directory, which survives a move, identifies it.
"""

import hashlib
import json
import os
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.capabilities.backups import copies
from loopx_kernel.capabilities.backups.following import (
    COPIER_LOCK,
    LINK_FILE,
    NAME_FILE,
    named_shelf,
    situation,
)
from loopx_kernel.core.store.database import TIMEOUT_SECONDS
from loopx_kernel.system import location, locks, private
from loopx_kernel.system.files import identity, inode, is_same, paths_in
from loopx_kernel.system.private import read, write

_PLACE_FILE = "project.json"
_GIT_FOLDER = "loopx-backups"


class Place(NamedTuple):
    root: str
    directory: str
    """Identifies the root directory, even after it is moved."""
    store: int
    """The store's inode."""
    is_named_in_git: bool


class Shelves:
    """The backup folder, which holds a shelf for each project, as seen from one project."""

    def __init__(self, root: str, backup_folder: str) -> None:
        self.root, self.folder, self.store = root, os.path.abspath(backup_folder), _store_of(root)
        self._name_file = os.path.join(root, location.STATE_FOLDER, NAME_FILE)
        self._top = location.outermost(root)
        self._names_in_git = os.path.join(self._top, ".git", _GIT_FOLDER)

    def find(self) -> str | None:
        """The project's shelf, if it has one. Nothing is written."""
        directory = identity(self.root)
        if (named := self._named()) and not self._is_anothers(named, directory):
            return named
        in_git = {os.path.basename(path): read(path) for path in paths_in(self._names_in_git)}
        here, by_path = os.path.relpath(self.root, self._top), None
        for shelf, place in self._places().items():
            path = in_git.get(os.path.basename(shelf))
            if place.directory == directory and (path or not place.is_named_in_git):
                return shelf
            if path == here and not self._is_anothers(shelf, directory):
                by_path = by_path or shelf
        return by_path

    def claim(self, now: float) -> str:
        """Find or make the shelf, and bring it up to date after a move or with a new store."""
        shelf = self._named()
        if shelf and _place(shelf) == self._here(shelf) and named_shelf(self.store, self.folder):
            return shelf
        private.make_folders(self.folder)
        with locks.holding(os.path.join(self.folder, ".lock"), TIMEOUT_SECONDS):
            name = f"{os.path.basename(self.root)[:40]}-{os.urandom(6).hex()}"
            shelf = self.find() or os.path.join(self.folder, name)
            private.make_folder(shelf)
            self._take_over(shelf, now)
            name = os.path.basename(shelf)
            with suppress(OSError):  # There may be no repository, or it may be read-only.
                # An empty `.git` is a sandbox's placeholder, and writing in it would stop its
                # removal.
                os.stat(os.path.join(self._top, ".git", "HEAD"))
                with suppress(FileExistsError):
                    os.mkdir(self._names_in_git)
                write(f"{self._names_in_git}/{name}", os.path.relpath(self.root, self._top))
            write(os.path.join(shelf, _PLACE_FILE), json.dumps(self._here(shelf)))
            write(self._name_file, f"{name}/{situation(self.store, self.folder)}")
        return shelf

    def once_at_this_path(self) -> list[str]:
        """The shelves that were last used from this path, by any project."""
        here = [shelf for shelf, place in self._places().items() if place.root == self.root]
        return [*here, self._by_path()]

    def left_by_first_release(self) -> list[copies.Backup]:
        """The backups that release 0.1 made at this path, for a project that has lost its store.

        They count as this project's only if it was here then: its parent folder has not changed
        since, and it has a file that is older than the backup.
        """
        made = copies.listed(self._by_path())
        with suppress(OSError):
            if made and os.path.getctime(os.path.dirname(self.root)) < made[0].made_at:
                own = paths_in(self.root) + paths_in(os.path.join(self.root, ".git"))
                if any(os.lstat(path).st_ctime < made[0].made_at for path in own):
                    return made
        return []

    def unclaimed(self) -> list[str]:
        """The shelves that do not say whose they are, as release 0.1 made them."""
        return [shelf for shelf in paths_in(self.folder) if _place(shelf) is None]

    def _by_path(self) -> str:
        key = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:12]
        return os.path.join(self.folder, f"{os.path.basename(self.root)[:40]}-{key}")

    def _take_over(self, shelf: str, now: float) -> None:
        before, link = _place(shelf), os.path.join(shelf, LINK_FILE)
        if before and inode(_store_of(before.root)) != before.store:
            await_copier(shelf)
        if inode(link) and not is_same(link, self.store):
            copies.put_away(link, "replaced", now)
        for old in copies.of_store(self.store, self.unclaimed()):
            os.rename(old.path, os.path.join(shelf, os.path.basename(old.path)))
            with suppress(OSError):
                os.rmdir(os.path.dirname(old.path))

    def _named(self) -> str | None:
        name = read(self._name_file).partition("/")[0]
        return os.path.join(self.folder, name) if name.strip(".") and "\0" not in name else None

    def _here(self, shelf: str) -> Place:
        is_named = os.path.exists(os.path.join(self._names_in_git, os.path.basename(shelf)))
        return Place(self.root, identity(self.root), inode(self.store), is_named)

    def _is_anothers(self, shelf: str, directory: str) -> bool:
        """Whether the shelf belongs to another project, as when this project is a copy of that
        one."""
        place, link = _place(shelf), os.path.join(shelf, LINK_FILE)
        if place is None or place.directory == directory or is_same(link, self.store):
            return False
        is_in_use = inode(link) != 0 and os.stat(link).st_nlink > 1
        return is_in_use or identity(place.root) == place.directory

    def _places(self) -> dict[str, Place]:
        """Each shelf's record of its project, most recently used first."""
        places = {shelf: place for shelf in paths_in(self.folder) if (place := _place(shelf))}
        return {s: places[s] for s in sorted(places, key=os.path.getmtime, reverse=True)}


def await_copier(shelf: str) -> None:
    """Wait for the copier to exit. If its store was deleted, it first saves what it has open."""
    locks.is_held(os.path.join(shelf, COPIER_LOCK), TIMEOUT_SECONDS)


def _store_of(root: str) -> str:
    return os.path.join(root, location.STATE_FOLDER, location.DATABASE_FILE)


def _place(shelf: str) -> Place | None:
    with suppress(ValueError, TypeError):
        return Place(*json.loads(read(os.path.join(shelf, _PLACE_FILE))))
    return None
