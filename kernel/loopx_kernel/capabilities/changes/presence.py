"""Whether a change that will not land is still in the files, where alone it has any effect."""

import os
import re
import shlex
from contextlib import suppress

from loopx_kernel.capabilities.changes import checkouts, store
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.records import Gate
from loopx_kernel.core.model.refusals import Conflict, Refusal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import gates
from loopx_kernel.system import snapshots
from loopx_kernel.system.merging import Diff, FileChange, merge
from loopx_kernel.system.objects import Objects
from loopx_kernel.system.repository import names_in


def require_present(read: Reading, gate: Gate) -> None:
    """Refuse if a file's edits are on no branch, and in neither its folder nor the owner's."""
    with read.db.reading():
        todo = gates.held_todos(read.db, gate.number)[0]
        change, is_to_land = store.find(read, todo.number), read.goal(todo.goal_id).branch
    if is_to_land or not (change and change.is_kept and change.base and change.tree):
        return
    folders = filter(os.path.isdir, dict.fromkeys([change.workdir, read.project.root]))
    try:
        places = [checkouts.repository_at(read, folder) for folder in folders]
        diffs = [Diff(place, change.base, change.tree) for place in places]
        lost = _uncommitted(diffs[0], change.began)
        for diff in diffs:
            lost = lost and lost & _missing(diff, change)
    except (Refusal, OSError):
        return  # Git has lost the change, so there is nothing to compare or to bring back.
    if not lost:
        return
    paths = sorted(file.path for file in lost)
    literal = (re.sub(r"[][*?\\]", r"\\\g<0>", path) for path in paths)
    only = [f"--include={p}" for p in literal] if len(lost) < len(diffs[0].listing()) else []
    message = (
        f"{todo.name} is not accepted: its edits to {summary(', '.join(paths), 600)} are no "
        "longer in the files, as after `git stash` or `git clean`."
    )
    advice = (
        f"To bring them back, run `loopx todo diff {todo.number} | "
        f"{shlex.join(['git', 'apply', *only])}` in {places[0].top}, or `git stash pop` if you "
        "stashed them. Then accept again. If you removed them on purpose, send the change back, "
        "and then complete or drop the todo yourself."
    )
    raise Conflict("change_missing", message, advice, todo.id)


def _uncommitted(diff: Diff, since: float) -> set[FileChange]:
    """The files whose new content no branch has gained since then."""
    asked = ("log", "--branches", f"--max-age={int(since)}", "--format=", "--raw", "-z")
    fields = names_in(diff.repository.git(*asked, "--no-abbrev", "--no-renames", "--root", "--"))
    held = {(path, row.split()[3]) for row, path in zip(fields[::2], fields[1::2], strict=True)}
    return {file for file in diff.listing() if (file.path, file.blob) not in held}


def _missing(diff: Diff, change: Change) -> set[FileChange]:
    """The files that hold no trace of their edits. One that was edited further is not missing."""
    repository = diff.repository
    now = snapshots.take(repository, snapshots.Horizon(change.began, change.crowd)).tree
    since = Diff(repository, diff.after, now).listing()
    moved_on = {f.old_path for f in since if f.status == "renamed" and f.path not in diff.paths()}
    differing = {path for file in since for path in (file.path, file.old_path)} - moved_on
    if not (suspects := [file for file in diff.listing() if file.path in differing]):
        return set()
    undone = merge(repository, diff.after, now, diff.before)
    traces = Diff(repository, now, undone.tree).paths() | set(undone.conflicts)
    # A stash also takes what was uncommitted before, and undoing the change then conflicts.
    with suppress(Refusal):
        start = Objects(repository, now).tree_with(change.head, {})
        traces &= Diff(repository, start, now).paths()

    def is_there(file: FileChange) -> bool:
        """A new file that git ignores is in no snapshot."""
        return file.status == "added" and os.path.lexists(f"{repository.top}/{file.path}")

    return {file for file in suspects if file.path not in traces and not is_there(file)}
