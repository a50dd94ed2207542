"""What a brief says of a todo's change, and of those that it builds on."""

from collections.abc import Iterator

from loopx_kernel.capabilities.changes import store
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.text import clip_start, summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import todos


def lines(read: Reading, todo: Todo) -> Iterator[str]:
    change = store.find(read, todo.number)
    if change:
        yield from _own_lines(read, todo, change)
    # A todo that was split up or replaced never lands, so its work is in nobody's files.
    for other in store.among(read, filter(None, (todo.parent, todo.follows))):
        is_told = change is not None and str(other.todo) in change.lacks
        if other.is_aside and other.is_kept and not (other.is_handed_on or is_told):
            earlier = todos.get(read.db, other.todo)
            yield (
                f"The work done on {earlier.name} has not landed. To use any of it, read "
                f"`loopx todo diff {earlier.id}`, which `git apply --3way` accepts."
            )


def _own_lines(read: Reading, todo: Todo, change: Change) -> Iterator[str]:
    for other in store.among(read, set(map(int, change.lacks)) - {todo.number}):
        done = todos.get(read.db, other.todo)
        lacks = f"Your files lacked the work of {done.name} ({summary(done.title, 60)})"
        if other.commit:
            how = f"git merge {other.commit[:12]}"
        else:
            how = f"loopx todo diff {done.id} | git apply"
        yield f"{lacks} when you claimed this. To get it: `{how}`"
    # A run's prompt has more room than a tick's. In a worktree, it applies the earlier work itself.
    is_run = store.is_being_run(read, todo)
    if change.reason and not change.is_handed_on:
        yield f"This todo's change was sent back: {change.reason}"
        if change.output:
            most = 100_000 if is_run else 2_000
            yield f"The check printed: {clip_start(change.output, most)}"
    if change.is_kept and (not is_run or str(todo.number) in change.lacks):
        how = f"loopx todo diff {todo.id} | git apply --3way"
        yield f"Earlier work on it is kept. If your files lack it, start with `{how}`"
        if change.reason and (branch := read.goal(todo.goal_id).branch):
            yield f"To take in what has landed since, commit your work and `git merge {branch}`."
    if change.conflicts:
        files = summary(", ".join(change.conflicts), 600)
        yield f"Resolve the conflicts in {files} so that the work of both sides stays."
