"""Telling a todo's edits from those of others that were worked on in the same folder meanwhile."""

from contextlib import suppress

from loopx_kernel.capabilities.changes import store
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.system.merging import Diff, FileChange


def own_part(
    read: Reading, number: int, workdir: str, began: float, diff: Diff
) -> tuple[Diff, str]:
    """The diff without the edits that write scopes assign to others, and any doubt about the
    rest."""
    with read.db.reading():
        todo, company = read.todo(number), store.company(read, number, workdir, began)
        if not company or store.is_being_run(read, todo):
            return diff, ""
        peers = [(read.todo(change.todo), change) for change in company]
    open_to_all = {file for file in diff.listing() if not _reserves(todo, diff, file)}
    others, doubted = set[str](), list[tuple[Todo, set[str]]]()
    for peer, change in peers:
        theirs = _edits(change, diff)
        # Remove only an edit that the other change has in full, or it would end up in neither.
        same = {f[:7] for f in theirs if _reserves(peer, diff, f)}
        others |= {file.path for file in open_to_all if file[:7] in same}
        if change.state != "landed":
            doubted.append((peer, {f.path for f in theirs} & {f.path for f in open_to_all}))
    doubt = next((_doubt(peer, paths - others) for peer, paths in doubted if paths - others), "")
    return diff.without(others) if others else diff, doubt


def _reserves(todo: Todo, diff: Diff, file: FileChange) -> bool:
    from loopx_kernel.core.rules import scope

    globs = todo.lease_scope or todo.write_scope
    paths = map(diff.path_in_project, (file.path, file.old_path))
    return bool(globs) and all(scope.allows(globs, path) for path in paths)


def _edits(change: Change, now: Diff) -> list[FileChange]:
    is_open = change.state == "working"
    before, after = (change.origin, now.after) if is_open else (change.base, change.tree)
    with suppress(Refusal):  # Git has lost the change's objects.
        return Diff(now.repository, before or now.before, after or now.after).listing()
    return []


def _doubt(peer: Todo, paths: set[str]) -> str:
    return (
        f"{peer.name} was worked on in the same folder, so the edits to "
        f"{summary(', '.join(sorted(paths)), 600)} may be its work, and unfinished. "
        "To avoid this question, give each agent a worktree, or each todo a write scope."
    )
