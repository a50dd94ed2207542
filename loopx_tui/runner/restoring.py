"""Putting files back as a checkpoint holds them. The caller holds the project's lock.

Only a file that a run's process made, and that nobody has edited since, is ever deleted.
"""

import json
import os
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import UNKNOWN_FILES, Cycle, Run
from loopx_kernel.capabilities.runs.rules import storable
from loopx_kernel.system.repository import Repository
from loopx_kernel.system.survey import stamps_of
from loopx_tui import user_files
from loopx_tui.runner.checkpoints import Versions
from loopx_tui.runner.place import listed
from loopx_tui.runner.workspace import Workspace

# An undo checkpoint holds only the files that the restore replaced, and this list of the files that
# it added. No project file can have this name.
_UNDO_NOTE = ".loopx/undo.json"
_EDITED = "it was edited since"
_LOST = "only your git repository had that version, and it no longer does"
_NOT_OURS = "no run was seen to make it"


class Changes(NamedTuple):
    written: list[str]
    deleted: list[str]
    left: dict[str, str]
    """The files that still differ, each with the reason."""
    undo: str | None = None
    """The checkpoint that undoes the restore, once it is carried out."""

    def lines(self) -> list[str]:
        verbs = ("Put back", "Deleted") if self.undo else ("Would put back", "Would delete")
        reasons = [f"{name} ({why})" for name, why in sorted(self.left.items())]
        groups = {verbs[0]: self.written, verbs[1]: self.deleted, "Left alone": reasons}
        return [f"{heading}:\n{listed(names)}" for heading, names in groups.items() if names]


class Restoration:
    """Works out what would change, for `carry_out` to do."""

    def __init__(self, project: Project, run: Run) -> None:
        self._cycles, self._run = project.as_owner().cycles, run
        self._workspace = Workspace(project, run)
        self.checkpoints, self._ledger = self._workspace.checkpoints, self._workspace.ledger
        self._checkpoint = ""
        self._wanted: Versions = {}
        self._present: Versions = {}
        self._once_made: dict[str, list[str]] = {}

    def to_checkpoint(self, checkpoint: str) -> Changes:
        self._checkpoint, self._wanted = checkpoint, self.checkpoints.versions(checkpoint)
        if note := self._wanted.pop(_UNDO_NOTE, None):
            deletable, self._once_made = json.loads(self.checkpoints.read(note))
            self._look_at(self._wanted.keys() | deletable.keys())
            return self._plan(self._wanted.keys() | deletable.keys(), deletable)
        made = self._ledger.made
        counted = self.checkpoints.stamps(made).keys()
        # Leave files that are now ignored, such as a database saved before its ignore rule existed.
        ignored = stamps_of(self._workspace.folder, self._wanted.keys() - counted).keys()
        names = (self._wanted.keys() - ignored) | counted
        self._look_at((self._wanted.keys() - ignored) | made.keys())
        changes = self._plan(names, self._ledger.deletable(self._wanted))
        changes.left.update(dict.fromkeys(ignored, "it is ignored now"))
        return changes

    def before_trespass(self, cycle: Cycle) -> Changes:
        """Plan the undoing of a trespass.

        A file edited since may hold the owner's work, and is left.
        """
        if not all(at and self.checkpoints.has(at) for at in (cycle.baseline, cycle.checkpoint)):
            return Changes([], [], dict.fromkeys(cycle.trespasses, "its checkpoint is gone"))
        self._checkpoint, self._wanted = cycle.baseline, self.checkpoints.versions(cycle.baseline)
        changed = self.checkpoints.changed(cycle.baseline, cycle.checkpoint or "")
        rejected = set(cycle.trespasses)
        then = {name: new for name, (_, new) in changed.items() if storable(name) in rejected}
        self._look_at(then)
        names = {name for name in then if self._present.get(name) == then[name]}
        doubted = {name for name in names if self._ledger.doubted.get(name, "") == then[name]}
        changes = self._plan(names - doubted, self._ledger.deletable(self._wanted))
        changes.left.update(dict.fromkeys(doubted, "it may be your own work"))
        edited = (n for n in then.keys() - names if self._present.get(n) != self._wanted.get(n))
        changes.left.update(dict.fromkeys(edited, _EDITED))
        return changes

    def _look_at(self, names: Collection[str]) -> None:
        now = self.checkpoints.take(stamps_of(self._workspace.folder, names))
        self._present = self.checkpoints.versions(now)

    def _plan(self, names: Collection[str], deletable: dict[str, list[str]]) -> Changes:
        changes = Changes([], [], {})
        unwanted = (name for name in names if name not in self._wanted)
        for name in sorted(stamps_of(self._workspace.folder, unwanted)):
            if self._present.get(name) in deletable.get(name, ()):
                changes.deleted.append(name)
            else:
                changes.left[name] = _EDITED if name in deletable else _NOT_OURS
        going = set(changes.deleted)
        for name in sorted(self._wanted.keys() & set(names)):
            if name not in self._present and (obstacle := self._obstacle(name, going)):
                changes.left[name] = f"{obstacle} is in its way"
            elif self._present.get(name) != self._wanted[name]:
                changes.written.append(name)
        return changes

    def _obstacle(self, name: str, going: set[str]) -> str | None:
        """A file or link that is in the way of writing `name`, and is not among those `going`."""
        top = self._workspace.folder
        for step in map(str, [*Path(name).parents[-2::-1], name]):
            path = os.path.join(top, step)
            if os.path.islink(path) or not os.path.isdir(path):
                return step if os.path.lexists(path) and step not in going else None
        for folder, subfolders, files in os.walk(path):
            links = [each for each in subfolders if os.path.islink(os.path.join(folder, each))]
            for each in (*files, *links):
                if (inner := os.path.relpath(os.path.join(folder, each), top)) not in going:
                    return inner
        return None

    def carry_out(self, plan: Changes) -> Changes:
        """Apply the plan. A file that cannot be changed is skipped and reported."""
        if not (plan.written or plan.deleted):
            return plan
        done = Changes([], [], dict(plan.left), self._keep_undo(plan))
        self._cycles.record_restore(self._run, self._checkpoint, done.undo or "")
        self._permissions = self.checkpoints.permissions(self._checkpoint)
        with tempfile.TemporaryDirectory(dir=self.checkpoints.git_folder) as staged:
            self.checkpoints.unpack({name: self._wanted[name] for name in plan.written}, staged)
            for name in plan.deleted:
                if self._replace(name, None, done):
                    done.deleted.append(name)
                    self._ledger.made.pop(name, None)
            for name in plan.written:
                if not os.path.lexists(Path(staged, name)):
                    done.left[name] = _LOST
                elif self._replace(name, Path(staged, name), done):
                    done.written.append(name)
                    if name in self._once_made and name not in self._present:
                        self._ledger.made[name] = self._once_made[name]
        self._ledger.save()
        self.checkpoints.survey.expire()
        return done if done.written or done.deleted else done._replace(undo=None)

    def _keep_undo(self, plan: Changes) -> str:
        added = {name: [self._wanted[name]] for name in plan.written if name not in self._present}
        made = {name: self._ledger.made[name] for name in plan.deleted if name in self._ledger.made}
        replaced = {n: self._present[n] for n in (*plan.written, *plan.deleted) if n not in added}
        note = self.checkpoints.store(json.dumps([added, made]).encode())
        return self.checkpoints.compose(replaced | {_UNDO_NOTE: note})

    def _replace(self, name: str, new: Path | None, done: Changes) -> bool:
        path = Path(self._workspace.folder, name)
        try:
            # Check again, since a link that could not be deleted must not be written through.
            if name not in self._present and (obstacle := self._obstacle(name, set())):
                raise OSError(f"{obstacle} is in its way")
            if new and path.is_dir() and not path.is_symlink():
                for folder, _, _ in os.walk(path, topdown=False):
                    os.rmdir(folder)
            for inner in Path(name).parents[-2::-1]:
                mode = self._permissions.get(str(inner), 0o777) | 0o700
                Path(self._workspace.folder, inner).mkdir(mode, exist_ok=True)
            if new and name in self._permissions:
                new.chmod(self._permissions[name])
            user_files.replace(
                path, new, self._workspace.copies, self._permissions.get(name, 0o7777)
            )
        except OSError as error:
            done.left[name] = error.strerror or str(error)
        return name not in done.left


def put_back_rejected(project: Project, fleet: str | None = None) -> list[str]:
    """Undo each trespass that the owner has rejected, and return what to tell them.

    It covers one goal's worktrees (`fleet`), or else the runs in place.
    """
    owner, told = project.as_owner(), []
    for run, cycle in owner.run_views.rejected_trespasses():
        if run.fleet != fleet:
            continue
        if fleet:
            told.append(_take_out_of_change(project, run, cycle))
            continue
        if refusal := owner.run_views.wrong_folder(run.workdir):
            told.append(refusal.message)
            there = cycle.trespasses if os.path.isdir(run.workdir) else ()
            changes = Changes([], [], dict.fromkeys(there, "its folder is not this project's"))
        else:
            restoration = Restoration(project, run)
            changes = restoration.carry_out(restoration.before_trespass(cycle))
            # With the ignore rules restored, a file that the worker merely un-ignored is ignored
            # again.
            counted = restoration.checkpoints.stamps()
            left = {
                n: why for n, why in changes.left.items() if n in counted or why is not _NOT_OURS
            }
            changes = changes._replace(left=left)
        lines = changes.lines()
        if changes.undo:
            lines.append(f"To undo: {owner.run_views.restore_command(run, changes.undo)}")
        put_back = [*changes.written, *(f"{name} (deleted)" for name in changes.deleted)]
        owner.cycles.close_trespass(cycle, put_back, changes.left)
        told += lines or ["There was nothing left to put back."]
    return told


def _take_out_of_change(project: Project, run: Run, cycle: Cycle) -> str:
    """Undo a trespass in the todo's saved change, since its worktree has moved on to other work."""
    owner, repository = project.as_owner(run.goal_id), Repository.at(project.root)
    prefix, left = repository.prefix if repository else "", {}
    try:
        if cycle.trespasses == UNKNOWN_FILES:
            left = dict.fromkeys(UNKNOWN_FILES, "they could not be compared")
        elif (change := owner.changes.of(cycle.todo)) and change.is_kept:
            paths = owner.changes.diff(cycle.todo).paths()
            rejected = {path for path in paths if storable(path[len(prefix) :]) in cycle.trespasses}
            owner.changes.set_aside(cycle.todo, rejected, as_in=cycle.baseline)
    except Refusal as refusal:
        left = dict.fromkeys(cycle.trespasses, refusal.message)
    names = [name for name in cycle.trespasses if name not in left]
    owner.cycles.close_trespass(cycle, names, left)
    about = f"the change of {owner.views.todo(cycle.todo).name}"
    return f"Could not put back {about}." if left else f"Taken out of {about}:\n{listed(names)}"
