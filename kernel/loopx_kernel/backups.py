"""Copies of a project's store, kept outside it, and the way back from one."""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from loopx_kernel import creation
from loopx_kernel.model.records import OWNER, Actor
from loopx_kernel.model.refusals import Conflict, NotFound, StoreUnavailable
from loopx_kernel.model.times import iso
from loopx_kernel.project import Clock, Project
from loopx_kernel.rules import authority
from loopx_kernel.store import failures, notices, registry, snapshots
from loopx_kernel.store.location import locate

Reason = Literal["recent", "daily", "manual", "migration", "replaced"]

# Counted apart, so that no run of one kind pushes out another.
KEPT: dict[Reason, int] = {"recent": 3, "daily": 7, "manual": 5, "migration": 3, "replaced": 3}
_TIME_FORMAT = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}\.\d{{6}}Z)-({'|'.join(KEPT)})\.db")
_UNFINISHED = ".unfinished"
_DAY = 86_400


class Backup(NamedTuple):
    path: str
    made_at: float
    reason: str


class Restored(NamedTuple):
    source: str
    paused_goals: list[str]
    set_aside: str | None
    """Where the store that was there has gone."""
    passed_over: list[str]
    """Newer backups that could not be read."""


class Backups:
    """One project's backups. They are found by its path, so they outlive `.loopx/`."""

    def __init__(self, project: Project, backup_folder: str | None) -> None:
        self.project = project
        self.inner_folder = os.path.join(project.state_folder, "backups")
        """For a migration that cannot reach the backup folder, as in a sandbox."""
        key = hashlib.sha256(os.fsencode(project.root)).hexdigest()[:12]
        name = f"{os.path.basename(project.root)[:40]}-{key}"
        self.folder = os.path.join(backup_folder, name) if backup_folder else self.inner_folder

    @classmethod
    def of(
        cls, directory: str | os.PathLike[str], backup_folder: str, clock: Clock = time.time
    ) -> "Backups":
        """Of the project that this folder belongs to, or did before its state was deleted."""
        located = cls(Project(*locate(directory), clock), backup_folder)
        if os.path.lexists(located.project.db.path):
            return located
        root = Path(located.project.root)
        for folder in (root, *root.parents):
            candidate = cls(Project(str(folder), str(folder), clock), backup_folder)
            if candidate.every():
                return candidate
            if (folder / ".git").exists():
                break
        return located

    def every(self) -> list[Backup]:
        """Latest first."""
        found = _listed(self.folder)
        found += _listed(self.inner_folder) if self.folder != self.inner_folder else []
        return sorted(found, key=lambda backup: backup.made_at, reverse=True)

    def contents(self, backup: Backup) -> snapshots.Contents | None:
        """None if it cannot be read."""
        try:
            return snapshots.contents(backup.path)
        except StoreUnavailable:
            return None

    def make(self, reason: Reason = "manual", *, actor: Actor = OWNER) -> Backup:
        """Copy the store. A damaged one is refused, so it never pushes out a sound backup."""
        authority.require_owner(actor, "make a backup, which pushes out an older one", hint="")
        return self._make(self.folder, reason)

    def make_automatic(self) -> Backup:
        """The day's first is kept for a week, and the others until a few more have been made."""
        earlier = _listed(self.folder)
        if earlier and earlier[0].reason == "recent":
            self._spare_if_of_another_store(earlier[0].path)
        days = (abs(self.project.clock() - b.made_at) for b in earlier if b.reason == "daily")
        return self.make("recent" if any(age < _DAY for age in days) else "daily")

    def _spare_if_of_another_store(self, path: str) -> None:
        """Starting afresh after a `git clean` must not push out the last copy of what was lost."""
        with suppress(StoreUnavailable, OSError):
            if snapshots.begun_at(path) != snapshots.begun_at(self.project.db.path):
                spared = path.removesuffix("recent.db") + "replaced.db"
                os.rename(path, spared)
                _prune(self.folder, "replaced", spared)

    def make_before_migration(self) -> None:
        try:
            self.make("migration")
        except StoreUnavailable:
            self._make(self.inner_folder, "migration")

    def _make(self, folder: str, reason: Reason) -> Backup:
        store, now = self.project.db.path, self.project.clock()
        name = f"{datetime.fromtimestamp(now, UTC).strftime(_TIME_FORMAT)}-{reason}.db"
        path = os.path.join(folder, name)
        draft = f"{path}.{os.getpid()}{_UNFINISHED}"
        snapshots.contents(store)
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            os.close(os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600))
            snapshots.copy(store, draft)
            if fault := snapshots.damage(draft):
                raise failures.damaged(store, fault)
            creation.sync(draft)
            os.replace(draft, path)
            creation.sync(folder)
            _prune(folder, reason, path)
        except OSError as error:
            message = f"Cannot write a backup in {folder}: {error.strerror}."
            raise StoreUnavailable("backup_failed", message) from error
        finally:
            with suppress(OSError):
                os.remove(draft)
        return Backup(path, now, reason)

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
            os.makedirs(project.state_folder, exist_ok=True)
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
        hint = f"If the project has moved, name a file under {os.path.dirname(self.folder)}."
        raise NotFound("no_backup", message, hint)

    def _set_aside(self, is_sound: bool) -> str | None:
        store = self.project.db.path
        if is_sound:
            return self.make("replaced").path
        if not os.path.exists(store):
            return None
        stamp = datetime.fromtimestamp(self.project.clock(), UTC).strftime(_TIME_FORMAT)
        return shutil.copyfile(store, f"{store}.damaged-{stamp}")


def _pause(draft: Project, reason: str) -> list[str]:
    """Turns taken since the backup are forgotten, so to carry on would spend their slots again."""
    # They may have been sent since.
    notices.clear(draft.db)
    goals = [g for g in draft.as_owner().views.goals() if g.status in ("active", "paused")]
    for goal in goals:
        draft.as_owner(goal.id).goals._set_status("goal_restored", goal, "paused", reason)
    return [goal.id for goal in goals]


def _is_sound(path: str) -> bool:
    try:
        snapshots.contents(path)
        return snapshots.damage(path) is None
    except StoreUnavailable as refusal:
        # A store that is merely busy, or out of reach, may be sound.
        if refusal.code != "store_damaged":
            raise
        return False


def _listed(folder: str) -> list[Backup]:
    try:
        matches = filter(None, map(_NAME.fullmatch, sorted(os.listdir(folder), reverse=True)))
    except OSError:
        return []
    return [
        Backup(os.path.join(folder, m[0]), datetime.fromisoformat(m[1]).timestamp(), m[2])
        for m in matches
    ]


def _prune(folder: str, reason: Reason, newest: str) -> None:
    # The new one is spared by name: after the clock is set back, it does not look the newest.
    older = [b.path for b in _listed(folder) if b.reason == reason and b.path != newest]
    drafts = [os.path.join(folder, n) for n in os.listdir(folder) if n.endswith(_UNFINISHED)]
    for path in older[KEPT[reason] - 1 :] + drafts:
        with suppress(FileNotFoundError):
            if path not in drafts or os.path.getmtime(path) < time.time() - _DAY:
                os.remove(path)
