"""The dated copies of a store in one folder: making them, listing them and keeping few."""

import os
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.backups import following, snapshots
from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.system import files, private

Reason = Literal["recent", "daily", "manual", "migration", "replaced"]

# How many of each kind to keep. Separate counts stop one kind from pushing out another.
KEPT: dict[Reason, int] = {"recent": 3, "daily": 7, "manual": 5, "migration": 3, "replaced": 3}
UNFINISHED = ".unfinished"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}\.\d{{6}}Z)-({'|'.join(KEPT)})\.db")
_DAY = 86_400


class Backup(NamedTuple):
    path: str
    made_at: float
    reason: str


def time_in_name(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def listed(folder: str) -> list[Backup]:
    """Latest first."""
    paths = sorted(files.paths_in(folder), reverse=True)
    return [
        Backup(path, datetime.fromisoformat(named[1]).timestamp(), named[2])
        for path in paths
        if (named := _NAME.fullmatch(os.path.basename(path)))
    ]


def save(store: str, folder: str, reason: Reason, now: float) -> Backup:
    """Copy the store into the folder.

    A damaged one is refused, so it never displaces a sound copy.
    """
    draft = os.path.join(folder, f"{os.urandom(6).hex()}{UNFINISHED}")
    snapshots.contents(store)
    try:
        snapshots.copy(store, draft)
        snapshots.require_sound(draft, copy_of=store)
        return put_away(draft, reason, now)
    except OSError as error:
        raise following.cannot_write(folder, error) from error
    finally:
        with suppress(OSError):
            os.remove(draft)


def save_automatic(store: str, folder: str, now: float) -> Backup:
    """Save a copy: as `daily` if it is the day's first, kept for a week, or else as `recent`."""
    earlier = listed(folder)
    # Starting afresh after a `git clean` must not push out the last copy of what was lost.
    with suppress(StoreUnavailable, OSError):
        last = earlier[0] if earlier and earlier[0].reason == "recent" else None
        if last and snapshots.begun_at(last.path) != snapshots.begun_at(store):
            put_away(last.path, "replaced", last.made_at)
    is_late = any(b.reason == "daily" and abs(now - b.made_at) < _DAY for b in earlier)
    return save(store, folder, "recent" if is_late else "daily", now)


def put_away(file: str, reason: Reason, now: float) -> Backup:
    """Rename this file to a dated copy, and delete the old copies that it displaces."""
    folder = os.path.dirname(file)
    path = os.path.join(folder, f"{time_in_name(now)}-{reason}.db")
    files.sync(file)
    private.replace(file, path)
    files.sync(folder)
    # Exclude the new copy by name, since it does not look the newest if the clock was set back.
    older = [b.path for b in listed(folder) if b.reason == reason and b.path != path]
    drafts = [each for each in files.paths_in(folder) if each.endswith(UNFINISHED)]
    for old in older[KEPT[reason] - 1 :] + drafts:
        with suppress(FileNotFoundError):
            if old not in drafts or os.path.getmtime(old) < time.time() - _DAY:
                os.remove(old)
    return Backup(path, now, reason)


def of_store(store: str, folders: list[str]) -> list[Backup]:
    """The copies in these folders that were made of this store, wherever it was then."""
    found = []
    with suppress(StoreUnavailable):
        begun = snapshots.begun_at(store)
        for backup in (backup for folder in folders for backup in listed(folder)):
            with suppress(StoreUnavailable):
                if begun and backup.made_at >= begun and snapshots.begun_at(backup.path) == begun:
                    found.append(backup)
    return found
