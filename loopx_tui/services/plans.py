"""Importing a file, or seeing first what that would do, and the words for both."""

from collections.abc import Iterator
from typing import NamedTuple

from loopx_kernel import Session
from loopx_kernel.capabilities.transfer.records import Document, Imported
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.views.tree import Branch, Tree
from loopx_tui.services import todo_phrases

PREVIEW_ROWS = 300
_DOUBTS_SHOWN = 12


class Preview(NamedTuple):
    imported: Imported | None
    """None where the work does not come from a file's items."""
    tree: Tree


def preview(session: Session, document: Document, path: str, *, has_file: bool = True) -> Preview:
    proofs = session.imports.proofs()
    with session.project.writing(preview=True):
        done = session.imports.bring(document, path, has_file=has_file, proofs=proofs)
        return Preview(done, session.views.tree(done.numbers, limit=PREVIEW_ROWS))


def headline(done: Imported, *, is_preview: bool) -> str:
    parents = f" and {plural(done.parents, 'parent')}" if done.parents else ""
    return (
        f"{'Would add' if is_preview else 'Added'} {plural(done.added - done.parents, 'todo')}"
        f"{parents} to goal {done.goal_id}; {done.updated:,} updated, {done.unchanged:,} unchanged."
    )


def remarks(done: Imported) -> Iterator[str]:
    """Remarks on whatever was not imported exactly as the file has it."""
    if done.kept:
        yield f"{plural(done.kept, 'todo')} changed here too, and kept the change made here."
    if done.left_out:
        yield f"Left out {plural(done.left_out, 'finished item')}: a ticked box is not evidence."
    if done.retired:
        yield (
            f"Dropped {plural(done.retired, 'todo')} that an earlier version made of steps, "
            "criteria or notes."
        )
    yield from done.doubts[:_DOUBTS_SHOWN]
    if more := len(done.doubts[_DOUBTS_SHOWN:]):
        yield f"And {plural(more, 'more remark')} of that kind."


def what_is_left(tree: Tree) -> str:
    if not tree.to_do:
        return "Nothing is left for agents."
    left = f"{plural(tree.to_do, 'todo')} for agents, at a turn or more each"
    return f"{left}; {tree.ready_count:,} ready now."


def standing(branch: Branch, *, with_progress: bool = True) -> str:
    """What a row of the tree says after its title."""
    todo = branch.todo
    if todo.is_closed:
        return todo_phrases.ending(todo)
    running = todo_phrases.WAITS_TO_LAND if todo.is_handed_on else "running"
    facts = (
        with_progress and todo.children and todo_phrases.progress(todo),
        *todo_phrases.holds(todo, is_in_review=branch.is_in_review, after=branch.after),
        {"ready": "ready", "running": running, "needs_you": "for you"}.get(todo.stage),
        todo.is_optional and "optional",
    )
    return " · ".join(str(fact) for fact in facts if fact)


def preview_keys(seen: Preview, rows: int = PREVIEW_ROWS) -> dict[str, object]:
    """The todos are named by the numbers that they would get."""
    tree = seen.tree
    return {
        "to_do": tree.to_do,
        "ready_count": tree.ready_count,
        "ready": [{"number": todo.number, "text": summary(todo.title)} for todo in tree.ready],
        "tree": [
            {
                "number": todo.number,
                "text": summary(todo.title),
                "parent": todo.parent,
                "status": todo.status,
                "stage": todo.stage,
                "priority": f"P{todo.priority}",
                "after": after,
            }
            for _, todo, after, _ in tree.branches[:rows]
        ],
        "tree_count": tree.total,
    }


def imported_keys(done: Imported) -> dict[str, object]:
    keys = done._asdict() | {"doubts": done.doubts[:PREVIEW_ROWS]}
    return {name: value for name, value in keys.items() if name not in ("numbers", "first_touched")}
