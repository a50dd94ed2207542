"""A worktree as the place of a cycle. Todos take turns in it, and each brings its own files."""

import difflib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.cycles import Assignment
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.capabilities.runs.views import Demands
from loopx_kernel.core.model.records import Todo
from loopx_kernel.system import private, snapshots
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.survey import files_in
from loopx_tui import user_files
from loopx_tui.opening import project_at
from loopx_tui.runner.place import SEEDS, STATE, Overtaken, Place, listed
from loopx_tui.runner.worktrees.includes import make_way
from loopx_tui.runner.worktrees.looks import Differences
from loopx_tui.runner.worktrees.pool import Pool
from loopx_tui.runner.worktrees.worktree import Worktree

_CANNOT_LAND = (
    "These cannot land, so they were taken out: each is outside the project's folder, is in a "
    "submodule, or is a link to the owner's checkout. Do without them, or ask the owner."
)
_CYCLE_FILE = "cycle.json"
_OWNERS_COPY = "Workers are always given your own copy, so to keep this edit, make it there."


class WorktreePlace(Place):
    survey: Differences

    def __init__(self, project: Project, run: Run, tree: Worktree) -> None:
        """`project` is opened in the worktree's folder."""
        super().__init__(project, run, tree.folder)
        self._tree, self._owners_folder = tree, Path(run.workdir)
        self._owner = project.as_owner(run.goal_id)
        self._own_files = [STATE, *self.guarded]
        self.survey = Differences(tree, self._own_files)
        self._todo: int | None = None
        self._baseline = self._fresh_tree = ""
        self._seen: dict[str, str] = {}
        self._ignored: set[str] = set()
        self._laid: dict[str, bytes] = {}
        self._hidden: list[str] = []

    @property
    def environment(self) -> dict[str, str]:
        return self._tree.environment

    def confine(self, argv: Sequence[str]) -> list[str]:
        return self._tree.confine(argv, is_sandboxed=self.is_sandboxed, protected=self.guarded)

    def for_later_workers(self, words: str) -> str:
        """They work in other worktrees, where a path into this one would mislead."""
        return re.sub(re.escape(self.folder) + r"/(?=[\w.])", "", words)

    def begin(self, todo: Todo) -> str:
        tree, changes = self._tree, self._owner.changes
        self.end()
        self.forked_at = self._project.now
        # Before the todo's work is laid in, so that the set-up never sees it.
        tree.move_to(self._owner.landing.tip())
        earlier = changes.of(todo.number)
        self._fresh_tree = "" if earlier else tree.own.tree_of(tree.record.commit)
        if earlier:
            tree.note_work_kept()  # Until a worker starts, this is only a copy of the change.
            changes.resume(todo.number, chosen=todo)
            tree.mend()
            earlier = changes.of(todo.number)  # Resuming may have found work in another folder.
        self._todo = todo.number
        self._lay_own_files(todo.number)
        if earlier and earlier.is_kept:
            self.survey.expire()
            self._baseline = self._snapshot()
        else:
            self.survey.start(is_known=not tree.has_unseen_files)
            self._baseline = self._part_of(tree.record.commit)
        self.checkpoint = self._baseline
        self._note()
        tree.has_unseen_files = False
        stored = [todo.number, self._baseline, self._seen, list(self._ignored)]
        private.write(str(tree.home / _CYCLE_FILE), json.dumps(stored))
        return self._baseline

    def on_claim(self) -> None:
        if self._todo is None:
            return
        changes, here = self._owner.changes, self._project.workdir
        change = changes.of(self._todo)
        if change is None:
            changes.begin_at(self._todo, self._tree.record.commit, self._fresh_tree)
        elif self._fresh_tree or (change.state, change.workdir) != ("working", here):
            raise Overtaken

    def on_start(self) -> None:
        self._tree.note_work_begun()

    def take_over(self, cycle: Cycle) -> bool:
        """Pick up a dead runner's cycle.

        False if the worktree has been used for other work since.
        """
        if start := _start_of(cycle, self._tree.home):
            self._todo, self._baseline = cycle.todo, cycle.baseline
            self._laid, (self._seen, self._ignored) = self._owners_copies(), start
        return bool(start)

    def _before_the_crash(self, name: str) -> bytes | None:
        return self._laid.get(name) or self._tree.git(
            "cat-file", "blob", f"{self._baseline}:{name}"
        )

    def end(self) -> None:
        """Save the notes and any work that was not handed on, so that any worker can continue."""
        if self._todo is None:
            return
        notes, kept = Path(self.folder, STATE), notes_file(self._project, self._todo)
        if notes.is_file() and not notes.is_symlink():
            text = notes.read_bytes()
            if text != self._laid.get(STATE):
                user_files.write_own(kept, text)
        for name in self._hidden:  # These are in no change, and `git clean` would miss them.
            user_files.replace(Path(self.folder, name), None, self.copies)
            self._tree.has_unseen_files = True
        self._tree.mend()
        self._owner.changes.set_aside(self._todo)
        # If git ignores one of these, it would be left for the next todo.
        for name in self._own_files:
            if os.path.lexists(path := Path(self.folder, name)):
                make_way(path, self._tree.top)
        self._tree.note_work_kept()
        (self._tree.home / _CYCLE_FILE).unlink(missing_ok=True)
        self._todo, self._hidden = None, []

    def _lay_own_files(self, todo: int) -> None:
        self._laid = self._owners_copies()
        if notes := user_files.read(notes_file(self._project, todo)):
            self._laid[STATE] = notes
        self._tree.leave_out(self._own_files)
        lay(self._tree, self._laid)

    def _owners_copies(self) -> dict[str, bytes]:
        return owners_copies(self._owners_folder, self._own_files)

    def _note(self) -> None:
        self.survey.fingerprint()
        self._seen, self._ignored = self.survey.digests(), self.survey.ignored

    def look_again(self) -> None:
        self.survey.expire()
        self._note()

    def patch(self, work: Assignment) -> str:
        return self._owner.changes.diff(work.todo).patch(context=5).decode(errors="replace")

    def _compare(self, demands: Demands, role: str) -> Outcome | None:
        is_forbidden = partial(self._is_forbidden, demands, role)
        before, ignored = self._seen, self._ignored
        self._note()
        changed = {name for name, _ in before.items() ^ self._seen.items()}
        hidden = list(filter(is_forbidden, self.survey.hidden_by_new_rules(changed, ignored)))
        self._hidden += hidden
        if changed:
            self.checkpoint = ""
        strays = self._take_out_strays(changed, ignored) if role == "worker" else []
        names = {*filter(is_forbidden, changed), *hidden}
        if names := names - self._outputs_among(names, demands, role):
            self.checkpoint = self._snapshot()
            found = self._trespass(names, set(), set(), demands.write_scope, role)
            return (
                found._replace(notes=f"{found.notes}\n\n{_OWNERS_COPY}")
                if found.stops_goal
                else found
            )
        return Outcome("worker_failed", f"{_CANNOT_LAND}\n{listed(strays)}") if strays else None

    def _take_out_strays(self, changed: set[str], ignored_before: set[str]) -> list[str]:
        """Remove files that the check would see but that cannot land. A copy of each is kept."""
        tree = self._tree
        new = [
            *(tree.owners.prefix + name for name in changed),
            *self.survey.ignored - ignored_before,
        ]
        paths = {name: f"{tree.top}/{name}" for name in new}
        links = {name for name, at in paths.items() if os.path.islink(at) and tree.twins.of(at)}
        for name in (strays := sorted(self.survey.strays | links)):
            path = Path(tree.top, name)
            is_folder = path.is_dir() and not path.is_symlink()
            for each in [path / inner for inner in files_in(str(path))] if is_folder else [path]:
                user_files.replace(each, None, self.copies)
        return strays

    def _snapshot(self) -> str:
        """Snapshot the files into the owner's repository, where the board and a rejection look."""
        store = os.path.join(self._project.state_folder, "objects")
        private.make_folders(store)
        repository = self._tree.own._replace(store=store)
        taken = snapshots.take(repository, snapshots.Horizon(0)).tree
        Objects(repository, taken).publish(taken)
        return self._part_of(taken)

    def _part_of(self, tree: str) -> str:
        """The subtree at the project's folder, which is where a checkpoint starts."""
        own = self._tree.own
        return (
            own.prefix and own.ask("rev-parse", "--verify", "-q", f"{tree}:{own.prefix}")
        ) or tree

    def _diff(self, names: list[str]) -> str:
        lines: list[str] = []
        for name in names:
            now = Path(self.folder, name).read_bytes() if self.has(name) else b""
            old, new = (
                t.decode(errors="replace").splitlines() for t in (self._laid.get(name, b""), now)
            )
            lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=0, lineterm="")
        return "\n".join(lines)


def notes_file(project: Project, todo: int) -> Path:
    return Path(project.state_folder, "notes", f"{todo}.md")


def owners_copies(folder: Path, names: Sequence[str]) -> dict[str, bytes]:
    """The owner's current copies, committed or not. The notes and the rubric have defaults."""
    seeds = {name: text.encode() for name, text in SEEDS.items()}
    return seeds | {
        name: (folder / name).read_bytes() for name in names if (folder / name).is_file()
    }


def lay(tree: Worktree, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = Path(tree.folder, name)
        if not (path.is_file() and path.read_bytes() == content and not tree.twins.of(str(path))):
            make_way(path, tree.top)
            path.write_bytes(content)


def _start_of(cycle: Cycle, home: Path) -> tuple[dict[str, str], set[str]] | None:
    """The files' digests and the ignored files as the cycle began, if its work is still here."""
    with suppress(OSError, ValueError):
        todo, baseline, seen, ignored = json.loads((home / _CYCLE_FILE).read_bytes())
        if (todo, baseline) == (cycle.todo, cycle.baseline):
            return seen, set(ignored)
    return None


def recover(project: Project, run: Run, cycle: Cycle, folder: str) -> Outcome | None:
    """After a runner died: set the cycle's work aside, and return its trespass."""
    pool = Pool(project.root, run.workdir)
    # Look before waiting for the lock, which another goal's run may hold by now.
    if not ((home := pool.home_of(folder)) and _start_of(cycle, home)):
        return None
    with (
        pool.worktree(int(home.name)) as tree,
        project_at(project.root, folder, project.clock) as there,
    ):
        place = WorktreePlace(there, run, tree)
        if not place.take_over(cycle):
            return None
        found = place.take_stock_of_crash(cycle)
        place.end()
    if found and found.result == "trespass":
        return found._replace(checkpoint=place.checkpoint or None)
    return None
