"""Learning from git what a restored or rebuilt store has missed, so that nothing lands twice."""

from contextlib import suppress

from loopx_kernel.capabilities.changes import checkouts, handover, recording, records, store
from loopx_kernel.capabilities.changes.accounts import account
from loopx_kernel.capabilities.changes.outcomes import Outcomes, Stacked
from loopx_kernel.capabilities.changes.owners_checkout import HEADS
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.store import goals
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.model.record import Record
from loopx_kernel.system.merging import Diff
from loopx_kernel.system.repository import Repository, names_in


class _Landed(Record):
    commit: str
    at: int


def with_repository(tx: Transaction) -> None:
    """Record what landed after the backup or export. A paused goal's queue closes it later."""
    with tx.db.reading():
        every = goals.every(tx.db)
    with suppress(Refusal):
        _keep_newer_work(tx, checkouts.repository_at(tx))
    for goal in every:
        _with_branch(tx.as_kernel(goal.id), goal)


def with_new_branch(tx: Transaction, goal: Goal) -> None:
    """A store from before the goal had this branch learns of its landings when it gets it again."""
    with tx.db.reading():
        is_new = goal.branch and store.branch(tx, goal.id, goal.branch) is None
    if is_new:
        _with_branch(tx, goal)


def _keep_newer_work(tx: Transaction, repository: Repository) -> None:
    """Copy the refs of changes that the store does not know, since their numbers will be reused."""
    folder = records.refs_of(repository.prefix)
    listed = repository.git("for-each-ref", "--format=%(refname) %(tree) %(objectname)", folder)
    rows = [line.removeprefix(folder).split(" ") for line in listed.decode().splitlines()]
    with tx.db.reading():
        changes = store.among(tx, (int(name) for name, _, _ in rows if name.isdigit()))
    known = {(str(change.todo), change.tree) for change in changes}
    if asked := "".join(
        f"update {records.KEPT_REFS}/todo-{name}-{commit[:7]} {commit}\n"
        for name, tree, commit in rows
        if (name, tree) not in known
    ):
        repository.git("update-ref", "--stdin", stdin=asked.encode())


def _with_branch(tx: Transaction, goal: Goal) -> None:
    if not goal.branch:
        return
    with tx.db.reading():
        known = store.branch(tx, goal.id, goal.branch)
    with suppress(Refusal):  # If the branch has lost work, the queue will ask the owner.
        repository = checkouts.repository_at(tx)
        # A branch that was merged and deleted starts again from HEAD.
        tip = repository.commit_of(HEADS + goal.branch) or repository.commit_of("HEAD")
        if not tip or (known and not repository.is_ancestor(known.tip, tip)):
            return
        begun = f"--max-age={int(goal.created_at)}"
        since = ["--first-parent", f"^{known.tip}"] if known else [begun]
        for todo_id, landed in _landed(repository, goal, tip, *since).items():
            with suppress(Refusal):  # The todo is newer than the store.
                if known or _is_news(tx, todo_id, landed):
                    _note(tx, repository, todo_id, landed.commit)
        # Save the tip, since new todos will reuse the numbers of those that were skipped.
        with tx.writing():
            if store.branch(tx, goal.id, goal.branch):
                store.save_branch(tx, goal.id, goal.branch, tip=tip)


def _landed(repository: Repository, goal: Goal, *revisions: str) -> dict[str, _Landed]:
    """The latest commit of each todo, in the order of landing."""
    shape = "--format=%H %at %(trailers:key=LoopX-Todo,valueonly)"
    asked = ("log", "-z", "--topo-order", "--reverse", shape, *revisions, "--")
    rows = (row.replace("/", " ").split() for row in names_in(repository.git(*asked)))
    return {row[3]: _Landed(row[0], int(row[1])) for row in rows if row[2:-1] == [goal.id]}


def _is_news(tx: Transaction, ref: str, landed: _Landed) -> bool:
    """False for the commit of an earlier todo with this number, or from before a reopening."""
    with tx.db.reading():
        todo = tx.todo(ref)
        return landed.at >= int(todo.created_at) and not account(tx.db, todo.number).commits


def _note(tx: Transaction, repository: Repository, ref: str, commit: str) -> None:
    diff = Diff(repository, repository.tree_of(f"{commit}^"), repository.tree_of(commit))
    figures = recording.figures(diff)
    with tx.writing():
        if (todo := tx.todo(ref)).status != "open":
            return
        handover.withdraw_review(tx, todo, "It has landed already.")
        change = store.save(tx, todo.number, **figures)
        handover.hand_on(tx, tx.todo(ref), change.author)
        Outcomes(tx).landed([Stacked(change, diff.before, diff.after, commit)], commit)
