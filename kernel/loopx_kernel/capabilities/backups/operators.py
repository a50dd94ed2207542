"""Listing, making and restoring a project's backups."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.backups import copies, following, shelf, snapshots
from loopx_kernel.capabilities.backups.copies import Backup, Reason
from loopx_kernel.capabilities.notices import store as notices
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import OWNER, Actor
from loopx_kernel.core.model.refusals import Conflict, NotFound, StoreUnavailable
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.times import iso
from loopx_kernel.core.project import Clock, CoreProject
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import authority
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.rules.moves import GoalMove
from loopx_kernel.core.store import failures, goals
from loopx_kernel.core.transaction import Joins, Transaction
from loopx_kernel.system import drafts, files, private
from loopx_kernel.system.location import locate

MAKE = Act("make a backup, because that may delete an older one", remedy="")
RESTORE = Act("restore a backup", remedy="Tell the owner.")

LIST_BACKUPS = Remedy("list_backups", "See the list of backups.")
REPLACE_STORE = Remedy("replace_store", "To restore anyway, ask for the store to be replaced.")
NAME_BACKUP = Remedy(
    "name_backup", "An earlier project at this path has a backup. To restore it, name that backup."
)


class Restored(NamedTuple):
    source: str
    paused_goals: list[str]
    set_aside: str | None
    """Where the replaced store was moved to."""
    passed_over: list[str]
    """Newer backups that could not be read."""


class Backups:
    """One project's backups. They outlive `.loopx/`, and follow the project when it moves."""

    def __init__(self, project: CoreProject, backup_folder: str | None) -> None:
        self.project = project
        self.inner_folder = os.path.join(project.state_folder, "backups")
        """For a migration that cannot reach the backup folder, as in a sandbox."""
        self._shelves = shelf.Shelves(project.root, backup_folder) if backup_folder else None

    @classmethod
    def of(
        cls, directory: str | os.PathLike[str], backup_folder: str, clock: Clock = time.time
    ) -> Self:
        """The backups of this folder's project, even if its `.loopx/` has been deleted."""
        located = cls(CoreProject(*locate(directory), clock), backup_folder)
        if os.path.lexists(located.project.db.path):
            return located
        root = Path(located.project.root)
        for folder in (root, *root.parents):
            candidate = cls(CoreProject(str(folder), str(folder), clock), backup_folder)
            if candidate.every():
                return candidate
            if (folder / ".git").exists():
                break
        return located

    @property
    def folder(self) -> str:
        """The project's shelf or, until it has one, the backup folder that holds all shelves."""
        if self._shelves is None:
            return self.inner_folder
        return self._shelves.find() or self._shelves.folder

    def every(self) -> list[Backup]:
        """Every backup, latest first. The link to a deleted store comes first, as `latest`."""
        store, found = self.project.db.path, copies.listed(self.inner_folder)
        if self._shelves is None:
            return found
        own, last = self._shelves.find(), []
        if own:
            if not os.path.lexists(store):
                shelf.await_copier(own)
            found += copies.listed(own)
            last = _deleted_store(own, store)
        if own or _is_told_apart(store):
            found += copies.of_store(store, self._shelves.unclaimed())
        else:
            found += self._shelves.left_by_first_release()
        return last + sorted(found, key=lambda backup: backup.made_at, reverse=True)

    def of_earlier_projects(self) -> list[Backup]:
        """The latest backup of each earlier project at this path.

        These are restored only by name.
        """
        if self._shelves is None:
            return []
        own, folders = self.every(), self._shelves.once_at_this_path()
        held = [_deleted_store(f, self.project.db.path) + copies.listed(f) for f in folders]
        return [backups[0] for backups in held if backups and backups[0] not in own]

    def contents(self, backup: Backup) -> snapshots.Contents | None:
        """What the backup holds, or None if it cannot be read."""
        try:
            return snapshots.contents(backup.path)
        except StoreUnavailable:
            return None

    def is_linked(self) -> bool:
        """Whether a hard link would keep every write if the store were deleted."""
        return files.is_same(os.path.join(self.folder, following.LINK_FILE), self.project.db.path)

    def last_failure(self) -> str:
        """Why the last background copy failed, or "" if it succeeded."""
        return following.last_attempt(self.folder)[1]

    def make(self, reason: Reason = "manual", *, actor: Actor = OWNER) -> Backup:
        """Copy the store. A damaged one is refused, so it never pushes out a sound backup."""
        authority.require(MAKE, actor)
        return self._make(lambda store, folder, now: copies.save(store, folder, reason, now))

    def make_automatic(self) -> Backup:
        """Make a `daily` backup if it is the day's first, and otherwise a `recent` one."""
        return self._make(copies.save_automatic)

    def _make(self, save: Callable[[str, str, float], Backup]) -> Backup:
        store, now = self.project.db.path, self.project.clock()
        snapshots.contents(store)
        try:
            folder = self._shelves.claim(now) if self._shelves else self.inner_folder
            private.make_folder(folder)
            version = os.stat(store)
        except OSError as error:
            raise following.cannot_write(self.folder, error) from error
        made = save(store, folder, self.project.clock())
        if self._shelves:
            following.note_attempt(folder, version)
        return made

    def restore(
        self, source: str | None = None, *, actor: Actor = OWNER, replace: bool = False
    ) -> Restored:
        """Restore this file, or else the latest sound backup, with every goal paused.

        A store that still works is replaced only with `replace`. The old store is always kept.
        """
        authority.require(RESTORE, actor)
        project = self.project
        source, passed_over = self._choose(source)
        made_at = next((b.made_at for b in self.every() if b.path == source), None)
        reason = f"Restored from a backup of {iso(made_at or os.path.getmtime(source))}"
        store = project.db.path
        try:
            private.make_folder(project.state_folder)
            with project.db.locked():
                is_sound = os.path.lexists(store) and _is_sound(store)
                if is_sound and not replace:
                    message = (
                        f"Nothing was restored: the store {store} is undamaged, and going back to "
                        "a backup would lose newer work."
                    )
                    raise Conflict("store_sound", message, REPLACE_STORE)
                with drafts.replacing(store) as path:
                    snapshots.copy(source, path)
                    files.sync(path)
                    with CoreProject(project.root, project.workdir, project.clock, path) as draft:
                        paused = _pause(Transaction(draft, Caller(OWNER), Joins()), reason)
                    # Only after copying the source, since making a new backup may prune the source.
                    set_aside = self._set_aside(is_sound)
                    # The meters name turns, which an older copy may not have.
                    if os.path.basename(source) == following.LINK_FILE:
                        following.link_meters(os.path.dirname(source), project.state_folder)
        except OSError as error:
            raise failures.explain(store, error) from error
        registry.write(project.db, project.root)
        _catch_up_with_branches(Transaction(project, Caller(OWNER), Joins()))
        return Restored(source, paused, set_aside, passed_over)

    def _choose(self, source: str | None) -> tuple[str, list[str]]:
        if source is not None:
            named = (b.path for b in self.every() if os.path.basename(b.path) == source)
            path = next(named, os.path.abspath(source))
            if not os.path.isfile(path):
                raise NotFound("no_backup", f"There is no backup {source}.", LIST_BACKUPS)
            if not _is_sound(path):
                raise Conflict("backup_damaged", f"{path} is damaged, or is not a backup.")
            return path, []
        paths = [backup.path for backup in self.every()]
        for index, path in enumerate(paths):
            if _is_sound(path):
                return path, paths[:index]
        message = f"There is no {'undamaged backup' if paths else 'backup'} of {self.project.root}."
        for earlier in self.of_earlier_projects():
            raise NotFound("no_backup", message, NAME_BACKUP, earlier.path)
        everyones = self._shelves.folder if self._shelves else self.inner_folder
        advice = f"To restore another project's, name a file under {everyones}."
        raise NotFound("no_backup", message, advice)

    def _set_aside(self, is_sound: bool) -> str | None:
        store = self.project.db.path
        if not os.path.exists(store):
            return None
        damaged = f"{store}.damaged-{copies.time_in_name(self.project.clock())}"
        kept = self.make("replaced").path if is_sound else shutil.copy(store, damaged)
        self.project.db.close()  # Windows cannot replace a file that is open.
        if self.is_linked():  # Otherwise the old store would be kept twice.
            os.remove(os.path.join(self.folder, following.LINK_FILE))
        return kept


def _catch_up_with_branches(tx: Transaction) -> None:
    from loopx_kernel.capabilities.changes import catching_up

    catching_up.with_repository(tx)


def _pause(tx: Transaction, reason: str) -> list[str]:
    """Pause every open goal, since the budget has forgotten the turns taken after the backup."""
    with tx.writing():
        notices.clear(tx.db)  # They may have been sent after the backup was made.
        paused = [goal for goal in goals.every(tx.db) if goal.is_open]
        for goal in paused:
            tx.move_goal(GoalMove((goal.status,), "paused", events.GOAL_RESTORED), goal, reason)
    return [goal.id for goal in paused]


def _is_sound(path: str) -> bool:
    try:
        snapshots.contents(path)
        # A store that was deleted after a crash has lost the journal that would have repaired it.
        is_link = os.path.basename(path) == following.LINK_FILE
        snapshots.require_sound(path, is_thorough=is_link)
    except StoreUnavailable as refusal:
        # A store that is merely busy, or out of reach, may be sound.
        if refusal.code != "store_damaged":
            raise
        return False
    return True


def _is_told_apart(store: str) -> bool:
    """Whether enough of the store is readable to tell its backups from another store's."""
    with suppress(StoreUnavailable):
        return snapshots.begun_at(store) is not None
    return False


def _deleted_store(folder: str, store: str) -> list[Backup]:
    link = os.path.join(folder, following.LINK_FILE)
    is_apart = files.inode(link) and not files.is_same(link, store)
    return [Backup(link, os.path.getmtime(link), "latest")] if is_apart else []
