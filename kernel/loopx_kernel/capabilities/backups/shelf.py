"""Which folder of backups is a project's own. It follows the project, and not its path.

The shelf's name is kept in `.loopx/` and in `.git/`, which `git clean` spares. Failing both, the
shelf itself says which directory it serves, in a way that outlasts a move.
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
    """What the root is known by wherever it is moved to."""
    store: int
    """The inode."""
    is_named_in_git: bool


class Shelves:
    """The backup folder, as one project sees it."""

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
            with suppress(OSError):  # There may be no repository, or none that we can write.
                # An empty `.git` is a sandbox's placeholder, which a file of ours would keep there.
                os.stat(os.path.join(self._top, ".git", "HEAD"))
                with suppress(FileExistsError):
                    os.mkdir(self._names_in_git)
                write(f"{self._names_in_git}/{name}", os.path.relpath(self.root, self._top))
            write(os.path.join(shelf, _PLACE_FILE), json.dumps(self._here(shelf)))
            write(self._name_file, f"{name}/{situation(self.store, self.folder)}")
        return shelf

    def once_at_this_path(self) -> list[str]:
        """The shelves that were last used from this path, whoever's they are."""
        here = [shelf for shelf, place in self._places().items() if place.root == self.root]
        return [*here, self._by_path()]

    def left_by_first_release(self) -> list[copies.Backup]:
        """For a project with no store to compare them with: those made at its path, if it was here.

        It was, if nothing has been moved or made beside it since, and it has a file that is older.
        """
        made = copies.listed(self._by_path())
        with suppress(OSError):
            if made and os.path.getctime(os.path.dirname(self.root)) < made[0].made_at:
                own = paths_in(self.root) + paths_in(os.path.join(self.root, ".git"))
                if any(os.lstat(path).st_ctime < made[0].made_at for path in own):
                    return made
        return []

    def unclaimed(self) -> list[str]:
        """Release 0.1 kept backups by path, in folders that do not say whose they are."""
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
        """A copy of a project names the original's shelf, which is not for it to take."""
        place, link = _place(shelf), os.path.join(shelf, LINK_FILE)
        if place is None or place.directory == directory or is_same(link, self.store):
            return False
        is_in_use = inode(link) != 0 and os.stat(link).st_nlink > 1
        return is_in_use or identity(place.root) == place.directory

    def _places(self) -> dict[str, Place]:
        """The last to be used comes first."""
        places = {shelf: place for shelf in paths_in(self.folder) if (place := _place(shelf))}
        return {s: places[s] for s in sorted(places, key=os.path.getmtime, reverse=True)}


def await_copier(shelf: str) -> None:
    """One whose store has gone saves what it still has of it, and then leaves."""
    locks.is_held(os.path.join(shelf, COPIER_LOCK), TIMEOUT_SECONDS)


def _store_of(root: str) -> str:
    return os.path.join(root, location.STATE_FOLDER, location.DATABASE_FILE)


def _place(shelf: str) -> Place | None:
    with suppress(ValueError, TypeError):
        return Place(*json.loads(read(os.path.join(shelf, _PLACE_FILE))))
    return None
