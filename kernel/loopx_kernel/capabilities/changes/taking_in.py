"""A goal's branch takes in the owner's later commits, from the branch that it began on."""

from loopx_kernel.capabilities.changes import branches, records, store
from loopx_kernel.capabilities.changes.checking import Checker, Failure
from loopx_kernel.capabilities.changes.commits import Commits
from loopx_kernel.capabilities.changes.records import Branch, Report
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.merging import merge_commits


def take_in(tx: Transaction, goal: Goal, commits: Commits, checker: Checker) -> Report | None:
    """A conflict or a red check leaves the branch as it is, and todos go on landing on it."""
    repository = commits.repository
    branch = branches.current(tx, goal, repository)
    theirs = branch.source and repository.commit_of(f"refs/heads/{branch.source}")
    if not theirs or theirs == branch.taken:
        return None
    if repository.is_ancestor(theirs, branch.tip):
        return _caught_up(tx, branch, theirs, branch.tip)
    top = theirs
    if not repository.is_ancestor(branch.tip, theirs):
        tree, conflicts = merge_commits(repository, branch.tip, theirs)
        if conflicts:
            how = f"Merge {branch.source} into it yourself, or it into {branch.source}"
            failure = Failure(f"they conflict in {summary(', '.join(conflicts))}. {how}")
            return _fell_behind(tx, branch, failure)
        message = f"Merge {branch.source} into {branch.name}\n"
        top = commits.write(tree, [branch.tip, theirs], message)
    # With nothing of its own on it, the branch only starts later than it did.
    is_new = top == theirs and not branch.has_landed
    if goal.check_command and not is_new and (red := checker.run(goal, top, goal.check_command)):
        return _fell_behind(tx, branch, red)
    try:
        has_moved = branches.move(repository, branch.name, branch.tip, top)
    except branches.MustWait as wait:
        return _fell_behind(tx, branch, Failure(wait.message.rstrip(".")))
    return _caught_up(tx, branch, theirs, top) if has_moved else None


def _caught_up(tx: Transaction, branch: Branch, theirs: str, tip: str) -> Report | None:
    text = f"{branch.name} took in your commits on {branch.source}."
    with tx.writing():
        fields = {"tip": tip, "taken": theirs, "reason": "", "output": None}
        store.save_branch(tx, branch.goal_id, branch.name, **fields)
        if tip == branch.tip:
            return None
        tx.log(records.BRANCH_CAUGHT_UP, tx.goal(), text)
    return Report("caught_up", text)


def _fell_behind(tx: Transaction, branch: Branch, failure: Failure) -> Report | None:
    reason = f"{branch.name} lacks your latest commits on {branch.source}: {failure.text}."
    if reason == branch.reason:
        return None
    output = mask_output(failure.output) or None
    with tx.writing():
        store.save_branch(tx, branch.goal_id, branch.name, reason=reason, output=output)
        tx.log(records.BRANCH_FELL_BEHIND, tx.goal(), reason)
    return Report("behind", reason, output=output)
