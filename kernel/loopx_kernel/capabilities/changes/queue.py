"""The merge queue. A branch moves only to a commit that passed the check, and only then is a todo
done.

Whatever is waiting is stacked on the tip, one commit for each todo, and the top is checked once.
A red batch is halved, down to the change that is at fault.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from loopx_kernel.capabilities.changes import branches, commits, handover, records, store
from loopx_kernel.capabilities.changes.branches import MustWait
from loopx_kernel.capabilities.changes.checking import Checker, Failure, Workshop
from loopx_kernel.capabilities.changes.records import Branch, Change, Report
from loopx_kernel.capabilities.changes.taking_in import take_in
from loopx_kernel.core.model.records import OWNER, Goal, Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.completion import close
from loopx_kernel.core.rules import moves, proof
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.model.record import Record
from loopx_kernel.system.merging import Diff, merge
from loopx_kernel.system.repository import Repository

MOST_IN_A_BATCH = 32


class _Stacked(Record):
    change: Change
    before: str
    tree: str
    commit: str | None
    """None if the branch has all of the change already."""


class Queue:
    """Made by `Landing.serving`, which holds the goal's lock."""

    def __init__(self, tx: Transaction, repository: Repository, workshop: Workshop) -> None:
        self._tx, self._repository, self._workshop = tx, repository, workshop
        self._commits = commits.Commits(repository)
        self._checker = Checker(workshop, self._commits)
        self._reports: list[Report] = []

    def step(self) -> Iterator[Report]:
        """Land what can land now. Nothing comes if nothing has changed since the last step."""
        yield from self.prepare()
        with self._tx.db.reading():
            waiting = self._ready()
        starts = range(0, len(waiting), MOST_IN_A_BATCH)
        pending = [waiting[start : start + MOST_IN_A_BATCH] for start in starts]
        while pending:
            pending[:1] = self._land(pending[0])
            yield from self._drain()

    def prepare(self) -> Iterator[Report]:
        """Finish what a crash cut short, and take in the owner's later commits."""
        self._settle()
        yield from self._drain()
        with self._tx.db.reading():
            goal = self._tx.goal()
        if goal.status == "active" and (
            report := take_in(self._tx, goal, self._commits, self._checker)
        ):
            yield report

    def _drain(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    def _ready(self) -> list[Change]:
        tx = self._tx
        waiting = store.handed_on(tx, tx.goal().id)
        return [
            change for change in waiting if change.is_handed_on and self._may_close(change.todo)
        ]

    def _may_close(self, number: int) -> bool:
        todo = todos.get(self._tx.db, number)
        try:
            moves.require_goal_active(self._tx.goal())
            self._tx.require_unhindered(todo)
        except Refusal:
            return False
        return todo.is_handed_on

    def _settle(self) -> None:
        """After a crash, the branch itself says whether a landing took place."""
        tx = self._tx
        with tx.db.reading():
            goal = tx.goal()
            unsure = [c for c in store.handed_on(tx, goal.id) if c.intent or c.state == "landing"]
            unclosed = list(filter(self._may_close, store.landed_but_open(tx, goal.id)))
        for change in unsure:
            tip = change.intent and self._repository.commit_of(f"refs/heads/{change.branch}")
            if change.intent and tip and self._repository.is_ancestor(change.intent, tip):
                before, tree = map(self._commits.tree, (f"{change.intent}^", change.intent))
                self._record([_Stacked(change, before, tree, change.intent)], tip)
            else:
                with tx.writing():
                    store.requeue(tx, change.todo)
        for number in unclosed:
            with tx.writing():
                self._close(number)

    def _land(self, batch: list[Change]) -> list[list[Change]]:
        """Returns the batches to try next."""
        with self._tx.db.reading():
            goal, ready = self._tx.goal(), {(c.todo, c.tree) for c in self._ready()}
        if not (batch := [change for change in batch if (change.todo, change.tree) in ready]):
            return []
        branch = branches.current(self._tx, goal, self._repository)
        stack: list[_Stacked] = []
        later: list[Change] = []
        try:
            stack, later = self._stack(goal, branch, batch)
            failure = self._failure(goal, branch, stack)
            if failure is None:
                is_over = not stack or self._advance(goal, branch, stack)
                return [later if is_over else batch] if later or not is_over else []
            if len(stack) == 1:
                self._blame(goal, branch, stack[0].change, failure)
        except MustWait as wait:
            if len(stack) < 2:
                for change in [each.change for each in stack] or batch:
                    self._delay(change, wait.message)
        changes, half = [each.change for each in stack], len(stack) // 2
        return [changes[:half], changes[half:] + later] if half else [later] if later else []

    def _stack(
        self, goal: Goal, branch: Branch, batch: list[Change]
    ) -> tuple[list[_Stacked], list[Change]]:
        """Those that go on the tip together, and those that must wait until these have."""
        repository, stack, later = self._repository, list[_Stacked](), []
        head, tree = branch.tip, self._commits.tree(branch.tip)
        checkout = branches.checkout_of(repository, branch.name)
        edited = branches.edited_in(checkout) if checkout else set()
        for place, change in enumerate(batch):
            try:
                merged = merge(repository, change.base or "", tree, change.tree or "")
            except Refusal as refusal:
                self._delay(change, refusal.message)
                continue
            diff = Diff(repository, tree, merged.tree)
            installs = _read_by_setup(self._workshop, diff) if goal.setup_command else []
            if stack and (merged.conflicts or installs):
                later.append(change)
            elif merged.conflicts:
                self._send_back(
                    change, _conflict(branch.name, merged.conflicts), conflicts=merged.conflicts
                )
            elif installs and not self._is_reviewed(change):
                self._ask_review(change, installs)
            elif checkout and (yours := _overwritten(checkout, edited, diff)):
                self._delay(change, branches.in_the_way(checkout, branch.name, yours).message)
            else:
                commit = None if merged.tree == tree else self._commit(change, merged.tree, head)
                stack.append(_Stacked(change, tree, merged.tree, commit))
                head, tree = commit or head, merged.tree
                if installs:  # The set-up runs on this commit, so nothing unreviewed may join it.
                    return stack, later + batch[place + 1 :]
        return stack, later

    def _ask_review(self, change: Change, installs: list[str]) -> None:
        why = (
            f"It changes {summary(', '.join(installs))}, so your set-up command would run again, "
            "on its files and outside any sandbox."
        )
        with self._tx.writing():
            if todo := self._still_waiting(change):
                handover.ask_review(self._tx, todo, why)
                self._reports.append(Report("waiting", f"It needs your review. {why}", todo.number))

    def _commit(self, change: Change, tree: str, parent: str) -> str:
        return self._commits.write(tree, [parent], commits.message(self._tx, change))

    def _commands(self, goal: Goal, stack: Sequence[_Stacked]) -> list[str]:
        with self._tx.db.reading():
            cards = [todos.get(self._tx.db, each.change.todo) for each in stack]
        return list(filter(None, dict.fromkeys(proof.check_for(todo, goal) for todo in cards)))

    def _failure(self, goal: Goal, branch: Branch, stack: list[_Stacked]) -> Failure | None:
        tx, top, commands = self._tx, _top(branch, stack), self._commands(goal, stack)
        if not all(self._checker.knows(goal, top, command) for command in commands):
            with tx.writing():
                for each in stack:
                    if store.start_landing(tx, each.change):
                        tx.log(records.CHANGE_CHECKING, tx.todo(each.change.todo))
        reviewed = top if all(self._is_reviewed(each.change) for each in stack) else branch.tip
        return next(
            filter(None, (self._checker.run(goal, top, c, reviewed) for c in commands)), None
        )

    def _is_reviewed(self, change: Change) -> bool:
        """One in the queue that has had a review has passed it."""
        return change.gate is not None or change.author == OWNER.id

    def _blame(self, goal: Goal, branch: Branch, change: Change, failure: Failure) -> None:
        """If the branch is red without it, the change is not at fault."""
        with self._tx.db.reading():
            command = proof.check_for(todos.get(self._tx.db, change.todo), goal)
        if (
            command
            and command == goal.check_command
            and self._checker.run(goal, branch.tip, command)
        ):
            reason = f"The check fails on {branch.name} itself, and with this change too"
            self._delay(change, f"{reason}: {failure.text}.", failure.output)
        else:
            reason = (
                f"It passed alone, but not merged with {branch.name}: {failure.text}. Bring that "
                "branch's latest work into your files if they lack it, and mend what breaks."
            )
            self._send_back(change, reason, failure.output)

    def _advance(self, goal: Goal, branch: Branch, stack: list[_Stacked]) -> bool:
        """False if the branch, the goal or a todo has changed meanwhile."""
        tx, top = self._tx, _top(branch, stack)
        with tx.writing():
            now, ready = tx.goal(), {(change.todo, change.tree) for change in self._ready()}
            is_proven = all(
                self._checker.has_passed(now, top, command)
                for command in self._commands(now, stack)
            )
            is_wanted = all((each.change.todo, each.change.tree) in ready for each in stack)
            if not (is_proven and is_wanted and now.branch == goal.branch):
                return False
            for each in stack:
                store.save(tx, each.change.todo, intent=each.commit, branch=branch.name)
        has_moved = False
        try:
            has_moved = top == branch.tip or branches.move(
                self._repository, branch.name, branch.tip, top
            )
        except MustWait:
            self._requeue(stack)
            raise
        if has_moved:
            self._record(stack, top)
        else:
            self._requeue(stack)
        return has_moved

    def _requeue(self, stack: list[_Stacked]) -> None:
        with self._tx.writing():
            for each in stack:
                store.requeue(self._tx, each.change.todo)

    def _record(self, stack: list[_Stacked], tip: str) -> None:
        tx = self._tx
        with tx.writing():
            for change, before, tree, commit in stack:
                name = store.get(tx, change.todo).branch or ""
                fields = {"phase": "landed", "is_landed": True, "moved_at": tx.now, "intent": None}
                fields |= {"base": before, "tree": tree, "commit_id": commit}
                store.save(tx, change.todo, **fields, reason="", output=None)
                store.save_branch(tx, change.goal_id, name, tip=tip, has_landed=True)
                text = f"on {name} as {commit[:12]}" if commit else f"{name} had it already"
                event = tx.log(records.CHANGE_LANDED, tx.todo(change.todo), text, commit=commit)
                store.save(tx, change.todo, place=event)
                self._close(change.todo)
                self._reports.append(Report("landed", text, change.todo))
        folder = records.refs_of(self._repository.prefix)
        refs = "".join(f"delete {folder}{each.change.todo}\n" for each in stack)
        self._repository.attempt("update-ref", "--stdin", stdin=refs.encode())

    def _close(self, number: int) -> None:
        """One that was gated in the very moment that it landed waits for that answer."""
        tx = self._tx
        with suppress(Refusal):
            tx.require_unhindered(todo := todos.get(tx.db, number))
            if todo.is_handed_on:
                close(tx, todo, store.get(tx, number).author or tx.actor.id)

    def _still_waiting(self, change: Change) -> Todo | None:
        now = store.get(self._tx, change.todo)
        return self._tx.todo(change.todo) if now.is_handed_on and now.tree == change.tree else None

    def _send_back(
        self, change: Change, reason: str, output: str | None = None, conflicts: Sequence[str] = ()
    ) -> None:
        with self._tx.writing():
            if todo := self._still_waiting(change):
                handover.send_back(self._tx, todo, reason, output)
                store.save(self._tx, todo.number, conflicts=conflicts)
                self._reports.append(Report("sent_back", reason, change.todo, output))

    def _delay(self, change: Change, reason: str, output: str | None = None) -> None:
        tx = self._tx
        with tx.writing():
            if todo := self._still_waiting(change):
                store.requeue(tx, change.todo)
                if store.get(tx, change.todo).reason != reason:
                    store.save(tx, change.todo, reason=reason, output=mask_output(output or ""))
                    tx.log(records.CHANGE_DELAYED, todo, reason)
                    tx.log_stop(tx.goal(), f"{todo.name} cannot land yet. {reason}")
                    self._reports.append(Report("waiting", reason, change.todo, output))


def _top(branch: Branch, stack: Sequence[_Stacked]) -> str:
    return next((each.commit for each in reversed(stack) if each.commit), branch.tip)


def _overwritten(checkout: Repository, edited: set[str], diff: Diff) -> set[str]:
    """Git refuses these too, but only after the check has been paid for, and for a whole batch."""
    files = diff.listing()
    new = {file.path for file in files if file.status in ("added", "renamed")}
    there = {path for path in new if os.path.isfile(f"{checkout.top}/{path}")}
    return there | edited.intersection(path for file in files for path in file[:2])


def _read_by_setup(workshop: Workshop, diff: Diff) -> list[str]:
    return [file.path for file in diff.listing() if workshop.is_read_by_setup(file.path)]


def _conflict(name: str, paths: Sequence[str]) -> str:
    return (
        f"It conflicts with what has landed on {name}, in {summary(', '.join(paths), 1_000)}. "
        f"If those files hold no conflict markers yet, commit your work and run `git merge {name}`."
    )
