"""Keeping a project's backups up to date, at almost no cost to the writer.

A hard link on the shelf keeps every write if the store is deleted. A link does not survive damage
and cannot always be made, so one background process also makes copies until it has caught up.
"""

import os
from contextlib import suppress

from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.system import locks, private

NAME_FILE = "backup-folder"
"""A file in the state folder that holds the shelf's name and the `situation` when it was found."""
LINK_FILE = "latest.db"
"""A hard link to the store, so that deleting the store loses nothing."""
METERS_FOLDER = "meters"
"""Spend that the hooks have yet to put in the store. The shelf has a link to each file in it."""
COPIER_LOCK = "copier.lock"
_ATTEMPT_FILE = "last-attempt"
_COPIER = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from loopx_kernel.capabilities.backups.copier import main; main(*sys.argv[2:])"
)


def situation(store: str, backup_folder: str) -> str:
    """A string that changes when the project is moved or copied, or gets another store."""
    root = os.path.dirname(os.path.dirname(store))
    return repr((root, os.stat(root).st_ino, os.stat(store).st_ino, backup_folder))


def named_shelf(store: str, backup_folder: str) -> str | None:
    """The project's shelf if its `situation` is unchanged.

    This is the cheap path that a tick takes.
    """
    name, _, then = private.read(os.path.join(os.path.dirname(store), NAME_FILE)).partition("/")
    folder = os.path.join(backup_folder, name)
    is_current = name.strip(".") and then == situation(store, backup_folder)
    return folder if is_current and os.path.isdir(folder) else None


def follow(store: str, shelf: str) -> str:
    """Link the store to the shelf, and start the copier. Returns why the last copy failed, or "".

    In a sandbox this fails early, and a later hook catches up.
    """
    with suppress(OSError):  # The link exists already, or the shelf is on another disk.
        os.link(store, os.path.join(shelf, LINK_FILE))
    tried, failure = last_attempt(shelf)
    if tried != _version(os.stat(store)):
        turn = private.opener(os.path.join(shelf, COPIER_LOCK), os.O_CREAT | os.O_WRONLY)
        try:
            if locks.take(turn):  # Otherwise a copier is running, and will see this write too.
                _start_copier(store, shelf, turn)
        finally:
            os.close(turn)
    return failure


def link_meters(source: str, target: str) -> None:
    """Make one folder's meters hard links to another's, if they can be."""
    source, target = os.path.join(source, METERS_FOLDER), os.path.join(target, METERS_FOLDER)
    with suppress(OSError):
        wanted = _inodes(source)
        private.make_folder(target)
        present = _inodes(target)
        for name, _ in present - wanted:
            os.unlink(os.path.join(target, name))
        for name, _ in wanted - present:
            os.link(os.path.join(source, name), os.path.join(target, name))


def _inodes(folder: str) -> set[tuple[str, int]]:
    with os.scandir(folder) as entries:
        return {(entry.name, entry.inode()) for entry in entries}


def _start_copier(store: str, shelf: str, turn: int) -> None:
    library = os.path.normpath(os.path.join(__file__, "..", "..", "..", ".."))
    # -I keeps the project's own files off the module path.
    arguments = ["-I", "-S", "-c", _COPIER, library, store, shelf]
    locks.hand_on(arguments, os.path.join(shelf, COPIER_LOCK), turn, store)


def _version(store: os.stat_result) -> str:
    return f"{store.st_ino} {store.st_size} {store.st_mtime_ns}"


def last_attempt(shelf: str) -> tuple[str, str]:
    """The version of the store that was last copied, and why that failed, if it did."""
    version, _, failure = private.read(os.path.join(shelf, _ATTEMPT_FILE)).partition("\n")
    return version, failure


def is_behind(shelf: str, store: os.stat_result) -> bool:
    return last_attempt(shelf)[0] != _version(store)


def note_attempt(shelf: str, store: os.stat_result, failure: str = "") -> None:
    with suppress(OSError):
        private.write(os.path.join(shelf, _ATTEMPT_FILE), f"{_version(store)}\n{failure}")


def cannot_write(folder: str, error: OSError) -> StoreUnavailable:
    message = f"Cannot write a backup in {folder}: {error.strerror}."
    return StoreUnavailable("backup_failed", message)
