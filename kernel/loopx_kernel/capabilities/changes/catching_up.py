"""After a restore, learning from each branch what landed later, so that nothing lands twice."""

from contextlib import suppress

from loopx_kernel.capabilities.changes import checkouts, handover, recording, store
from loopx_kernel.capabilities.changes.outcomes import Outcomes, Stacked
from loopx_kernel.capabilities.changes.owners_checkout import HEADS
from loopx_kernel.capabilities.changes.records import Branch
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.merging import Diff
from loopx_kernel.system.repository import Repository, names_in


def with_branch(tx: Transaction, goal: Goal) -> None:
    """Record what landed after the backup. The queue closes those todos when the goal resumes."""
    with tx.db.reading():
        branch = store.branch(tx, goal.id, goal.branch) if goal.branch else None
    if branch is None:
        return
    with suppress(Refusal):  # If the branch is gone, the queue will ask the owner.
        repository = checkouts.repository_at(tx)
        tip = repository.commit_of(HEADS + branch.name)
        if tip and repository.is_ancestor(branch.tip, tip):
            for todo_id, commit in _landed_after(repository, branch, tip).items():
                with suppress(Refusal):  # The todo is newer than the backup.
                    _note(tx.as_kernel(goal.id), repository, branch, todo_id, commit)
            # Save the tip, since new todos will reuse the numbers of those that were skipped.
            with tx.writing():
                store.save_branch(tx, goal.id, branch.name, tip=tip)


def _landed_after(repository: Repository, branch: Branch, tip: str) -> dict[str, str]:
    """The latest commit of each todo, in the order of landing."""
    shape = "--format=%H %(trailers:key=LoopX-Todo,valueonly)"
    asked = ("log", "-z", "--first-parent", "--reverse", shape, f"{branch.tip}..{tip}", "--")
    rows = (row.replace("/", " ").split() for row in names_in(repository.git(*asked)))
    return {row[2]: row[0] for row in rows if row[1:-1] == [branch.goal_id]}


def _note(tx: Transaction, repository: Repository, branch: Branch, ref: str, commit: str) -> None:
    diff = Diff(repository, repository.tree_of(f"{commit}^"), repository.tree_of(commit))
    figures = recording.figures(diff)
    with tx.writing():
        if (todo := tx.todo(ref)).status != "open":
            return
        handover.withdraw_review(tx, todo, "It has landed already.")
        change = store.save(tx, todo.number, **figures)
        handover.hand_on(tx, tx.todo(ref), change.author)
        Outcomes(tx).landed([Stacked(change, diff.before, diff.after, commit)], commit)
