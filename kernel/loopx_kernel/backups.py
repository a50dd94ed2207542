"""Copies of a project's store, kept outside it, and the way back from one."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopx_kernel import creation
from loopx_kernel.api import Project
from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.backups import copies, following, shelf, snapshots
from loopx_kernel.capabilities.backups.copies import KEPT as KEPT
from loopx_kernel.capabilities.backups.copies import Backup as Backup
from loopx_kernel.capabilities.backups.copies import Reason
from loopx_kernel.capabilities.notices import store as notices
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import OWNER, Actor
from loopx_kernel.core.model.refusals import Conflict, NotFound, StoreUnavailable
from loopx_kernel.core.model.times import iso
from loopx_kernel.core.project import Clock
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import authority
from loopx_kernel.core.rules.moves import GoalMove
from loopx_kernel.core.store import failures
from loopx_kernel.core.transaction import Joins, Transaction
from loopx_kernel.system import private
from loopx_kernel.system.location import locate


class Restored(NamedTuple):
    source: str
    paused_goals: list[str]
    set_aside: str | None
    """Where the store that was there has gone."""
    passed_over: list[str]
    """Newer backups that could not be read."""


class Backups:
    """One project's backups. They outlive `.loopx/`, and follow the project when it moves."""

    def __init__(self, project: Project, backup_folder: str | None) -> None:
        self.project = project
        self.inner_folder = os.path.join(project.state_folder, "backups")
        """For a migration that cannot reach the backup folder, as in a sandbox."""
        self._shelves = shelf.Shelves(project.root, backup_folder) if backup_folder else None

    @classmethod
    def of(
        cls, directory: str | os.PathLike[str], backup_folder: str, clock: Clock = time.time
    ) -> "Backups":
        """Of the project that this folder belongs to, or did before its state was deleted."""

        def at(root: str, workdir: str) -> "Backups":
            project = Project(root, workdir, clock, backup_folder=lambda: backup_folder)
            return cls(project, backup_folder)

        located = at(*locate(directory))
        if os.path.lexists(located.project.db.path):
            return located
        root = Path(located.project.root)
        for folder in (root, *root.parents):
            if (candidate := at(str(folder), str(folder))).every():
                return candidate
            if (folder / ".git").exists():
                break
        return located

    @property
    def folder(self) -> str:
        """Until the project has a folder of its own, the one that holds everyone's."""
        if self._shelves is None:
            return self.inner_folder
        return self._shelves.find() or self._shelves.folder

    def every(self) -> list[Backup]:
        """Latest first. A store that was deleted is itself the first, as the `latest`."""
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
        else:  # Nothing is left to tell the project by, except its path.
            found += copies.listed(_folder_by_path(self._shelves))
        return last + sorted(found, key=lambda backup: backup.made_at, reverse=True)

    def of_earlier_projects(self) -> list[Backup]:
        """The latest of each other project that was at this path. Only its name restores one."""
        if self._shelves is None:
            return []
        own = self.every()
        folders = [*self._shelves.once_at_this_path(), _folder_by_path(self._shelves)]
        held = [_deleted_store(f, self.project.db.path) + copies.listed(f) for f in folders]
        return [backups[0] for backups in held if backups and backups[0] not in own]

    def contents(self, backup: Backup) -> snapshots.Contents | None:
        """None if it cannot be read."""
        try:
            return snapshots.contents(backup.path)
        except StoreUnavailable:
            return None

    def is_linked(self) -> bool:
        """Whether the store would outlive its own deletion, with every write."""
        return shelf.is_same(os.path.join(self.folder, following.LINK_FILE), self.project.db.path)

    def last_failure(self) -> str:
        """Why the last copy in the background was not made. Empty if it was."""
        return following.last_failure(self.folder)

    def make(self, reason: Reason = "manual", *, actor: Actor = OWNER) -> Backup:
        """Copy the store. A damaged one is refused, so it never pushes out a sound backup."""
        authority.require_owner(actor, "make a backup, which pushes out an older one", hint="")
        return self._make(lambda store, folder, now: copies.save(store, folder, reason, now))

    def make_automatic(self) -> Backup:
        """The day's first is kept for a week, and the others until a few more have been made."""
        return self._make(copies.save_automatic)

    def make_before_migration(self) -> None:
        try:
            self.make("migration")
        except StoreUnavailable:
            Backups(self.project, None).make("migration")

    def _make(self, save: Callable[[str, str, float], Backup]) -> Backup:
        store, now = self.project.db.path, self.project.clock()
        snapshots.contents(store)
        try:
            folder = self._shelves.claim(now) if self._shelves else self.inner_folder
            private.make_folder(folder)
            version = os.stat(store)
        except OSError as error:
            raise copies.failure(self.folder, error) from error
        made = save(store, folder, self.project.clock())
        if self._shelves:
            following.note_attempt(folder, version)
        return made

    def restore(
        self, source: str | None = None, *, actor: Actor = OWNER, replace: bool = False
    ) -> Restored:
        """Bring back this file, or else the latest sound backup, with every goal paused.

        A store that still works is replaced only on request. Whatever was there is kept.
        """
        authority.require_owner(actor, "restore a backup", hint="Tell the owner.")
        project = self.project
        source, passed_over = self._choose(source)
        made_at = next((b.made_at for b in self.every() if b.path == source), None)
        reason = f"Restored from a backup of {iso(made_at or os.path.getmtime(source))}"
        paused: list[str] = []
        set_aside = None

        def pause(draft: Project) -> None:
            nonlocal set_aside
            paused.extend(_pause(draft, reason))
            # Only now that the source has been copied, since a new backup may prune it.
            set_aside = self._set_aside(is_sound)

        try:
            private.make_folder(project.state_folder)
            with project.db.locked():
                is_sound = os.path.lexists(project.db.path) and _is_sound(project.db.path)
                if is_sound and not replace:
                    message = f"The store {project.db.path} is sound, and a backup is older."
                    hint = "To go back anyway, pick one from `loopx backup list` and add --replace."
                    raise Conflict("store_sound", message, hint)
                creation.build(project, pause, copy_of=source)
        except OSError as error:
            raise failures.explain(project.db.path, error) from error
        creation.ignore_in_git(project.state_folder)
        registry.write(project.db, project.root)
        project.keep_backed_up()
        return Restored(source, paused, set_aside, passed_over)

    def _choose(self, source: str | None) -> tuple[str, list[str]]:
        if source is not None:
            named = (b.path for b in self.every() if os.path.basename(b.path) == source)
            path = next(named, os.path.abspath(source))
            if not os.path.isfile(path):
                hint = "See `loopx backup list`."
                raise NotFound("no_backup", f"There is no backup {source}.", hint)
            if not _is_sound(path):
                raise Conflict("backup_damaged", f"{path} is damaged, or is not a backup.")
            return path, []
        paths = [backup.path for backup in self.every()]
        for index, path in enumerate(paths):
            if _is_sound(path):
                return path, paths[:index]
        message = f"There is no {'sound ' * bool(paths)}backup of {self.project.root}."
        everyones = self._shelves.folder if self._shelves else self.inner_folder
        hint = f"To restore another project's, name a file under {everyones}."
        for earlier in self.of_earlier_projects()[:1]:
            hint = f"Another project was once at this path. If you mean it, name {earlier.path}"
        raise NotFound("no_backup", message, hint)

    def _set_aside(self, is_sound: bool) -> str | None:
        store = self.project.db.path
        if not os.path.exists(store):
            return None
        damaged = f"{store}.damaged-{copies.time_in_name(self.project.clock())}"
        kept = self.make("replaced").path if is_sound else shutil.copy(store, damaged)
        if self.is_linked():  # Or else it would be kept twice.
            os.remove(os.path.join(self.folder, following.LINK_FILE))
        return kept


def _pause(draft: Project, reason: str) -> list[str]:
    """Turns taken since the backup are forgotten, so to carry on would spend their slots again."""
    # They may have been sent since.
    notices.clear(draft.db)
    tx = Transaction(draft, Caller(OWNER), Joins())
    goals = [goal for goal in draft.as_owner().views.goals() if goal.is_open]
    for goal in goals:
        tx.move_goal(GoalMove((goal.status,), "paused", events.GOAL_RESTORED), goal, reason)
    return [goal.id for goal in goals]


def _is_sound(path: str) -> bool:
    try:
        snapshots.contents(path)
        # A store that was deleted after a crash has lost the journal that would have mended it.
        is_link = os.path.basename(path) == following.LINK_FILE
        return snapshots.damage(path, is_thorough=is_link) is None
    except StoreUnavailable as refusal:
        # A store that is merely busy, or out of reach, may be sound.
        if refusal.code != "store_damaged":
            raise
        return False


def _is_told_apart(store: str) -> bool:
    """Whether there is enough of the store to know its copies from another's."""
    with suppress(StoreUnavailable):
        return snapshots.begun_at(store) is not None
    return False


def _deleted_store(folder: str, store: str) -> list[Backup]:
    link = os.path.join(folder, following.LINK_FILE)
    is_apart = shelf.inode(link) and not shelf.is_same(link, store)
    return [Backup(link, os.path.getmtime(link), "latest")] if is_apart else []


def _folder_by_path(shelves: shelf.Shelves) -> str:
    """Where release 0.1 kept the backups of whatever project was at this path."""
    key = hashlib.sha256(os.fsencode(shelves.root)).hexdigest()[:12]
    return os.path.join(shelves.folder, f"{os.path.basename(shelves.root)[:40]}-{key}")
