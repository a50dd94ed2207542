"""Reading changes, and moving them in and out of a worktree that several todos reuse."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from loopx_kernel.capabilities.changes import checkouts, recording, records, store
from loopx_kernel.capabilities.changes.records import Branch, Change
from loopx_kernel.core.model.records import Todo, TodoRef
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.operators.workplace import workplace
from loopx_kernel.core.reading import view
from loopx_kernel.core.store import log
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.system.merging import Diff, merge
from loopx_kernel.system.objects import Entry
from loopx_kernel.system.repository import GitFailed, Repository, names_in

_NO_TREE = "0" * 40


class Changes(Operators):
    @view
    def of(self, ref: TodoRef) -> Change | None:
        """The todo's change as stored. While it is `working`, its figures may be out of date."""
        return store.find(self.tx, self.tx.todo(ref).number)

    @view
    def among(self, numbers: Iterable[int]) -> dict[int, Change]:
        return {change.todo: change for change in store.among(self.tx, numbers)}

    @view
    def waiting(self) -> list[Change]:
        """The goal's changes in review or in the queue, in the order in which they came."""
        return [c for c in store.handed_on(self.tx, self.tx.goal().id) if c.is_handed_on]

    @view
    def landed(self, limit: int = -1) -> list[Change]:
        """The goal's landed changes, latest first."""
        return store.landed(self.tx, self.tx.goal().id, limit)

    @view
    def branch(self) -> Branch | None:
        goal = self.tx.goal()
        return store.branch(self.tx, goal.id, goal.branch) if goal.branch else None

    def diff(self, ref: TodoRef | None = None, since: tuple[str, str] | None = None) -> Diff:
        """The todo's change as a diff. While the todo is worked on, this reads the live files.

        Pass an earlier diff's `(before, after)` as `since` to get only what is new, leaving out
        what others have landed meanwhile.
        """
        with self.db.reading():
            todo = self.tx.todo_or_own(ref)
            change = store.find(self.tx, todo.number)
        diff = self._live(todo, change) or self._recorded(todo, change)
        if since is None:
            return diff
        merged = merge(diff.repository, since[0], diff.before, since[1])
        seen = Diff(diff.repository, diff.before, merged.tree)
        if merged.conflicts:
            # Conflicting files are shown in full. If the todo has dropped its edit to one, that
            # would show nothing, so that file is compared with the conflict instead.
            seen = seen.without({file.path for file in diff.listing()} & set(merged.conflicts))
        return Diff(diff.repository, seen.after, diff.after)

    def _live(self, todo: Todo, change: Change | None) -> Diff | None:
        if change is None or change.state != "working":
            return None
        folder = workplace(self.tx, todo) if todo.last_turn else change.workdir
        diff = checkouts.work_in(self.tx, folder, todo.number).diff
        return None if diff.before == diff.after and change.tree else diff

    def _recorded(self, todo: Todo, change: Change | None) -> Diff:
        repository = checkouts.repository_at(self.tx)
        if not (change and change.base and change.tree):
            advice = (
                "They are recorded in a git repository, from when a todo is claimed until it is "
                "completed."
            )
            raise NotFound(
                "no_change", f"No file changes are recorded for {todo.name}.", advice, todo.id
            )
        diff = Diff(repository, change.base, change.tree)
        try:
            diff.listing()
        except GitFailed:
            message = f"The change of {todo.name} is no longer in this repository."
            raise NotFound("change_gone", message, subject=todo.id) from None
        return diff

    def note_outside_git(self, ref: TodoRef, patch: str) -> None:
        """Record the size and warnings of a patch that the runner made, where there is no
        repository."""
        from loopx_kernel.capabilities.changes.cautions import warnings_about
        from loopx_kernel.capabilities.weakening import findings

        tx, files = self.tx, findings.files_in(patch)
        tx.require(records.LEND)
        if Repository.at(tx.project.workdir):
            return
        warnings = findings.as_warnings(findings.weakenings(patch))
        with self.db.reading():
            todo = tx.todo(ref)
            change = store.find(tx, todo.number)
            warnings += warnings_about(log.latest(self.db, [todo.number], "check"))
        if change or warnings or not files:
            counts = {
                "added": sum(f.added for f in files),
                "removed": sum(f.removed for f in files),
            }
            fields = {"files": len(files), "tree": _NO_TREE, "workdir": tx.project.workdir}
            with tx.writing():
                store.save(tx, todo.number, phase="unlanded", warnings=warnings, **counts, **fields)

    def resume(self, ref: TodoRef, chosen: Todo | None = None) -> tuple[str, ...]:
        """Apply the todo's earlier work to this worktree, which must be clean and at the tip.

        Call it before the claim. The tip becomes the change's base. Returns the files that now hold
        conflict markers. `chosen` is the todo as it was when it was picked. If it has been claimed
        or closed since, its change is no longer the caller's to move.

        The work is left staged, or a file of it that git ignores would drop out of the change.
        """
        tx = self.tx
        tx.require(records.LEND)

        def is_overtaken() -> bool:
            now = tx.todo(ref)
            return bool(chosen and (now.is_closed or now.lease_version != chosen.lease_version))

        with self.db.reading():
            todo = tx.todo(ref)
            change = store.find(tx, todo.number)
            if is_overtaken():
                return ()
        change = recording.with_unfinished_work(tx, change)
        repository, conflicts = checkouts.repository_at(tx), tuple[str, ...]()
        head, tip = repository.git("rev-parse", "HEAD", "HEAD^{tree}").decode().split()
        if change and change.is_kept:
            with suppress(NotFound):  # An export holds no files, so there the work starts again.
                diff = self._recorded(todo, change)
                tree, conflicts = merge(repository, diff.before, tip, diff.after)
                repository.git("read-tree", "--reset", "-u", tree)
        known = change.conflicts if change else ()
        with tx.writing():
            if not is_overtaken():
                self.begin_at(todo.number, head, tip, {*conflicts, *known})
        return conflicts

    @operator
    def begin_at(self, number: int, head: str, tree: str, conflicts: Collection[str] = ()) -> None:
        """Record that the work begins in this worktree, at this commit and tree. It runs no git."""
        self.tx.require(records.LEND)
        start: dict[str, object] = {"origin": tree, "head": head, "began": time.time()}
        start |= {"crowd": 0, "lacks": (), "conflicts": sorted(conflicts)}
        store.save(self.tx, number, phase="working", workdir=self.tx.project.workdir, **start)

    def set_aside(
        self, ref: TodoRef, without: Collection[str] = (), as_in: str | None = None
    ) -> Change | None:
        """Keep the todo's work under a ref, so that this worktree can be used for another todo.

        The paths in `without`, relative to the repository's top, are reverted. They take their
        content from `as_in`, a tree of the project's folder, or else from before the change.
        """
        tx = self.tx
        tx.require(records.LEND)
        with self.db.reading():
            todo = tx.todo(ref)
            change = store.find(tx, todo.number)
            is_here = store.is_working_in(tx, todo.number, tx.project.workdir)
        if not (change and (is_here or (without and change.is_kept))):
            return change
        if is_here:
            diff = checkouts.work_in(tx, tx.project.workdir, todo.number).diff
        else:
            diff = self._recorded(todo, change)
        if without:
            diff = _without(diff, without, as_in)
        if diff.files:
            recording.keep(diff, todo.number)
        fields = recording.figures(diff) if diff.files or not change.is_landed else {}
        with tx.writing():
            if store.get(tx, todo.number) == change or store.is_working_in(
                tx, todo.number, tx.project.workdir
            ):
                phase = {"phase": "unlanded", "ended": time.time()} if is_here else {}
                store.save(tx, todo.number, **fields, **phase, is_aside=True, moved_at=tx.now)
                tx.log(records.CHANGE_RECORDED, todo, "set aside")
            return store.get(tx, todo.number)


def _without(diff: Diff, paths: Collection[str], as_in: str | None) -> Diff:
    exit_code, rows, _ = diff.repository.attempt("ls-tree", "-rz", as_in) if as_in else (1, b"", "")
    if exit_code:
        return diff.without(paths)
    entries: dict[str, Entry | None] = dict.fromkeys(paths)
    for facts, _, name in (row.partition("\t") for row in names_in(rows)):
        if (path := diff.repository.prefix + name) in entries:
            entries[path] = (facts.split()[0], facts.split()[2])
    return diff.with_entries(entries)
