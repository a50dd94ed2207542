"""Merging the owner's later commits into a goal's branch, from the branch that it began on."""

from loopx_kernel.capabilities.changes import branches, records, store
from loopx_kernel.capabilities.changes.checking import Checker, Failure
from loopx_kernel.capabilities.changes.commits import Commits
from loopx_kernel.capabilities.changes.owners_checkout import HEADS, MustWait
from loopx_kernel.capabilities.changes.records import Branch, Report
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.merging import merge_commits


class Intake:
    def __init__(self, tx: Transaction, commits: Commits, checker: Checker) -> None:
        self._tx, self._commits, self._checker = tx, commits, checker
        self._red: str | None = None
        """The owner's commit that failed the check.

        Retrying it at every landing would double the checks.
        """

    def take_in(self, goal: Goal) -> Report | None:
        """Merge the owner's new commits.

        On a conflict or a failed check, the branch stays as it is.
        """
        repository = self._commits.repository
        branch = branches.current(self._tx, goal, repository)
        theirs = branch.source and repository.commit_of(HEADS + branch.source)
        if not theirs or theirs == branch.taken:
            return None
        if repository.is_ancestor(theirs, branch.tip):
            return self._caught_up(branch, theirs, branch.tip)
        if theirs == self._red:
            return None
        top, name, source = theirs, branch.name, branch.source
        if not repository.is_ancestor(branch.tip, theirs):
            tree, conflicts = merge_commits(repository, branch.tip, theirs)
            if conflicts:
                files, how = summary(", ".join(conflicts)), "Merge one into the other yourself"
                return self._fell_behind(branch, Failure(f"they conflict in {files}. {how}"))
            top = self._commits.write(tree, [branch.tip, theirs], f"Merge {source} into {name}\n")
        # A branch with no commits of its own just moves its starting point, which needs no check.
        command = goal.check_command if branch.has_landed or top != theirs else None
        if command and (failure := self._checker.run(goal, top, command)):
            self._red = theirs
            return self._fell_behind(branch, failure)
        try:
            has_moved = branches.move(repository, branch, top)
        except MustWait as wait:
            return self._fell_behind(branch, Failure(wait.message.rstrip(".")))
        return self._caught_up(branch, theirs, top) if has_moved else None

    def _caught_up(self, branch: Branch, theirs: str, tip: str) -> Report | None:
        tx, took = self._tx, f"{branch.name} took in your commits on {branch.source}."
        text = f"{took if tip != branch.tip else ''} {self._taken_back(branch, theirs)}".strip()
        with tx.writing():
            fields = {"tip": tip, "taken": theirs, "reason": "", "output": None}
            store.save_branch(tx, branch.goal_id, branch.name, **fields)
            if not text:
                return None
            tx.log(records.BRANCH_CAUGHT_UP, tx.goal(), text)
        return Report("caught_up", text)

    def _taken_back(self, branch: Branch, theirs: str) -> str:
        """A warning about commits that the owner has since removed from the source branch.

        They are not reverted here, because merging the same commits later would then bring nothing.
        """
        # Rewriting history may have pruned the commit.
        if not (branch.taken and self._commits.repository.commit_of(branch.taken)):
            return ""
        # Ignore commits that were only rebased, and landed commits that were merged and then reset.
        which = ("--cherry-pick", "--right-only", "--no-merges", "--invert-grep")
        asked = ("log", *which, "--grep=^LoopX-Todo: ", "--format=%h %s")
        gone = self._commits.repository.ask(*asked, f"{theirs}...{branch.taken}", "--")
        if not gone:
            return ""
        return (
            f"{branch.name} still has commits that you have since removed from {branch.source}, "
            f"and merging it would bring them back: {summary('; '.join(gone.splitlines()), 300)}."
        )

    def _fell_behind(self, branch: Branch, failure: Failure) -> Report | None:
        reason = f"{branch.name} lacks your latest commits on {branch.source}: {failure.text}."
        if reason == branch.reason:
            return None
        tx, output = self._tx, mask_output(failure.output) or None
        with tx.writing():
            store.save_branch(tx, branch.goal_id, branch.name, reason=reason, output=output)
            tx.log(records.BRANCH_FELL_BEHIND, tx.goal(), reason)
        return Report("behind", reason, output=output)
