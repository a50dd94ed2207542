"""The merge queue. A branch moves only to a commit that passed the check.

Waiting changes are stacked on the tip, one commit for each todo, and the top is checked once. A
batch that fails is halved until the change at fault is found.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from loopx_kernel.capabilities.changes import (
    branches,
    commits,
    conflicts,
    owners_checkout,
    store,
    tidying,
)
from loopx_kernel.capabilities.changes.checking import Checker, Failure, Workshop
from loopx_kernel.capabilities.changes.outcomes import Outcomes, Stacked
from loopx_kernel.capabilities.changes.owners_checkout import HEADS, MustWait
from loopx_kernel.capabilities.changes.records import Branch, Change, Report
from loopx_kernel.capabilities.changes.taking_in import Intake
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.rules import proof
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.merging import Diff
from loopx_kernel.system.repository import Repository

_MOST_IN_A_BATCH = 32
Batch = list[Change]


class Queue:
    """Made by `Landing.serving`, which holds the goal's lock."""

    def __init__(self, tx: Transaction, repository: Repository, workshop: Workshop) -> None:
        self._tx, self._repository, self._workshop = tx, repository, workshop
        self._commits, self._outcomes = commits.Commits(repository), Outcomes(tx)
        self._checker = Checker(workshop, self._commits)
        self._intake = Intake(tx, self._commits, self._checker)

    def step(self) -> Iterator[Report]:
        """Land what can land now, and yield reports.

        A wait that has not changed is not reported again.
        """
        yield from self.prepare()
        waiting = self._outcomes.ready()
        while waiting:
            starts = range(0, len(waiting), _MOST_IN_A_BATCH)
            pending = [waiting[start : start + _MOST_IN_A_BATCH] for start in starts]
            has_landed = False
            while pending:
                pending[:1] = filter(None, self._land(pending[0]))
                news = self._outcomes.news()
                has_landed |= any(report.kind == "landed" for report in news)
                yield from news
            # A change that had to wait may have needed only what has just landed.
            waiting = self._outcomes.ready(waiting) if has_landed else []

    def prepare(self) -> Iterator[Report]:
        """Finish what a crash cut short, and take in the owner's later commits."""
        with self._tx.db.reading():
            goal = self._tx.goal()
            waiting = store.handed_on(self._tx, goal.id)
        for change in waiting:
            if change.intent or change.state == "landing":
                self._settle(change)
        self._outcomes.close_landed()
        yield from self._outcomes.news()
        if goal.status == "active" and (report := self._intake.take_in(goal)):
            yield report

    def _settle(self, change: Change) -> None:
        """Resolve a landing that a crash interrupted, by looking for its commit on the branch."""
        tip = change.intent and self._repository.commit_of(f"{HEADS}{change.branch}")
        if change.intent and tip and self._repository.is_ancestor(change.intent, tip):
            before, tree = map(self._commits.tree, (f"{change.intent}^", change.intent))
            self._record([Stacked(change, before, tree, change.intent)], tip)
        else:
            self._outcomes.requeue([change])

    def _land(self, batch: Batch) -> list[Batch]:
        """Try to land this batch. Returns the batches to try next."""
        if not (batch := self._outcomes.ready(batch)):
            return []
        with self._tx.db.reading():
            goal = self._tx.goal()
        branch = branches.current(self._tx, goal, self._repository)
        tried, later = batch, Batch()
        try:
            stack, later = self._stack(goal, branch, batch)
            if not (tried := [each.change for each in stack]):
                return [later]
            if blocked := self._in_the_way(branch, stack):
                # A change may be blocked only by another's edit to the same file, so retry each
                # alone.
                alone = [[change] for change in blocked if len(tried) > 1]
                return [[change for change in tried if change not in blocked] + later, *alone]
            if (failure := self._check(goal, branch, stack)) is None:
                return [later if self._advance(branch, stack) else tried + later]
            if len(tried) == 1:
                self._blame(goal, branch, tried[0], failure)
        except MustWait as wait:
            if len(tried) == 1:
                self._outcomes.delay(tried[0], wait.message)
        half = len(tried) // 2
        return [tried[:half], tried[half:] + later] if half else [later]

    def _stack(self, goal: Goal, branch: Branch, batch: Batch) -> tuple[list[Stacked], Batch]:
        """Split the batch into the changes that stack on the tip now, and those that wait for
        them."""
        stack, later = list[Stacked](), Batch()
        head, below = branch.tip, self._commits.tree(branch.tip)
        for place, change in enumerate(batch):
            try:
                tree, clashes = conflicts.merged_with(self._repository, change, head, below)
            except Refusal as refusal:
                self._outcomes.delay(change, refusal.message)
                continue
            installs = self._read_by_setup(goal, below, tree)
            doubt = "" if change.is_reviewed else self._doubt(change, installs, below, tree)
            if stack and (clashes or installs or doubt):
                later.append(change)
            elif clashes:
                self._refuse(change, branch, Diff(self._repository, below, tree), clashes)
            elif doubt:
                self._outcomes.ask_review(change, doubt)
            else:
                message = commits.message(self._tx, change)
                commit = None if tree == below else self._commits.write(tree, [head], message)
                stack.append(Stacked(change, below, tree, commit))
                head, below = commit or head, tree
                if installs:  # The set-up runs on this commit, so nothing unreviewed may join it.
                    return stack, later + batch[place + 1 :]
        return stack, later

    def _doubt(self, change: Change, installs: Sequence[str], before: str, after: str) -> str:
        """Why the owner must review the change before it lands, or ""."""
        doubts = [_new_setup(installs)] if installs else []
        with suppress(Refusal):  # The commit that it began on has gone.
            if change.head and self._commits.tree(change.head) != change.base:
                doubts.append(conflicts.tidied_away(change, Diff(self._repository, before, after)))
        return " ".join(filter(None, doubts))

    def _refuse(self, change: Change, branch: Branch, merged: Diff, paths: Sequence[str]) -> None:
        reason = conflicts.reason(change, branch.name, merged, paths)
        lacking = conflicts.lacking_under(change, branch.name, merged, paths)
        lost = self._was_overtaken(change, merged.before, paths)
        self._outcomes.fault(change, reason, conflicts=paths, lacking=lacking, was_overtaken=lost)

    def _was_overtaken(self, change: Change, tree: str, paths: Sequence[str]) -> bool:
        """Whether other work on these paths has landed since the change's last turn began.

        Its worker could not have known of that, so the conflict is not held against the todo.
        """
        with self._tx.db.reading():
            first = store.first_landed_since_turn(self._tx, change)
        with suppress(Refusal):  # History was rewritten, and that tree has gone.
            return bool(first and first.base and self._paths(first.base, tree) & set(paths))
        return False

    def _read_by_setup(self, goal: Goal, before: str, after: str) -> list[str]:
        if not (command := goal.setup_command):
            return []
        paths = sorted(self._paths(before, after))
        return [path for path in paths if self._workshop.is_read_by_setup(command, path)]

    def _paths(self, before: str, after: str) -> set[str]:
        return Diff(self._repository, before, after).paths()

    def _in_the_way(self, branch: Branch, stack: list[Stacked]) -> Batch:
        """The changes that would overwrite the owner's files.

        Finding them now saves running the check.
        """
        checkout, blocked = owners_checkout.find(self._repository, branch.name), Batch()
        if checkout and (yours := checkout.overlap(branch.tip, _top(branch, stack))[0]):
            for change, before, tree, _ in stack:
                if paths := yours & self._paths(before, tree):
                    blocked.append(change)
                    if len(stack) == 1:
                        self._outcomes.delay(change, checkout.why_not(paths))
        return blocked

    def _commands(self, goal: Goal, changes: Sequence[Change]) -> list[str]:
        with self._tx.db.reading():
            cards = [self._tx.todo(change.todo) for change in changes]
        return list(filter(None, dict.fromkeys(proof.check_for(todo, goal) for todo in cards)))

    def _check(self, goal: Goal, branch: Branch, stack: list[Stacked]) -> Failure | None:
        top, changes = _top(branch, stack), [each.change for each in stack]
        reviewed = top if all(change.is_reviewed for change in changes) else branch.tip
        for command in self._commands(goal, changes):
            if not self._checker.knows(goal, top, command):
                self._outcomes.begin_checking(stack)
            if failure := self._checker.run(goal, top, command, reviewed):
                return failure
        return None

    def _blame(self, goal: Goal, branch: Branch, change: Change, failure: Failure) -> None:
        """Send back a change that failed, unless the goal's check also fails without it.

        A todo's own check is expected to fail without the change, so it is not tried that way.
        """
        command = self._commands(goal, [change])[:1]
        if command == [goal.check_command] and self._checker.run(goal, branch.tip, command[0]):
            reason = f"The check fails on {branch.name} both with and without this change"
            self._outcomes.delay(change, f"{reason}: {failure.text}.", failure.output)
        else:
            reason = (
                f"Its check passed, but failed once it was merged with {branch.name}: "
                f"{failure.text}."
            )
            if change.base == self._commits.tree(branch.tip):
                reason += " Nothing else has landed, so the check may need a file that git ignores."
            self._outcomes.fault(change, reason, failure.output)

    def _advance(self, branch: Branch, stack: list[Stacked]) -> bool:
        """Move the branch.

        Returns False if the branch, the goal or a todo has changed meanwhile.
        """
        tx, top, changes = self._tx, _top(branch, stack), [each.change for each in stack]
        with tx.writing():
            goal = tx.goal()
            passed = (self._checker.has_passed(goal, top, c) for c in self._commands(goal, changes))
            if not all(passed) or (self._outcomes.ready(changes), goal.branch) != (
                changes,
                branch.name,
            ):
                self._outcomes.requeue(changes)
                return False
            for each in stack:
                store.save(tx, each.change.todo, intent=each.commit, branch=branch.name)
        try:
            has_moved = branches.move(self._repository, branch, top)
        except MustWait:
            self._outcomes.requeue(changes)
            raise
        if has_moved:
            self._record(stack, top)
        else:
            self._outcomes.requeue(changes)
        return has_moved

    def _record(self, stack: list[Stacked], tip: str) -> None:
        self._outcomes.landed(stack, tip)
        tidying.drop_refs(self._repository, [each.change.todo for each in stack])


def _top(branch: Branch, stack: Sequence[Stacked]) -> str:
    return next((each.commit for each in reversed(stack) if each.commit), branch.tip)


def _new_setup(paths: Sequence[str]) -> str:
    return (
        f"It changes {summary(', '.join(paths))}, so your set-up command would run again, on its "
        "files and outside any sandbox."
    )
