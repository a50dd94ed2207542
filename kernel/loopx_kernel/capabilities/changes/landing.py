"""The operators for a goal's branch and its merge queue."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel.capabilities.changes import branches, checkouts, records, store, tidying
from loopx_kernel.capabilities.changes.checking import Workshop
from loopx_kernel.capabilities.changes.owners_checkout import HEADS
from loopx_kernel.capabilities.changes.queue import Queue
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import view
from loopx_kernel.core.transaction import Operators
from loopx_kernel.system import locks, private
from loopx_kernel.system.merging import Diff, merge
from loopx_kernel.system.repository import GitFailed, Repository


class Landing(Operators):
    def tip(self) -> str:
        """The commit that new work starts from. The branch is made if need be."""
        tx = self.tx
        tx.require(records.LAND)
        with self.db.reading():
            goal = tx.goal()
        return branches.current(tx, goal, checkouts.repository_at(tx)).tip

    def require_earlier_work(self) -> None:
        """Refuse if the branch lacks the work of a done todo that an open one depends on.

        That happens when the todo was done before the goal had this branch: in place, or on
        another.
        """
        tx = self.tx
        tx.require(records.LAND)
        with self.db.reading():
            goal = tx.goal()
            earlier = store.needed_from_elsewhere(tx, goal.id, goal.branch or "")
        if not earlier:
            return
        repository = checkouts.repository_at(tx)
        branch = branches.current(tx, goal, repository)
        source = branch.source and repository.commit_of(HEADS + branch.source)
        trees = [repository.tree_of(commit) for commit in (branch.tip, source) if commit]
        for change in reversed(earlier):
            # If git has lost the work, the owner cannot be asked to bring it.
            with suppress(GitFailed):
                if all(_lacks(repository, tree, change) for tree in trees) and (
                    how := self._way_to_bring(repository, change, branch.name)
                ):
                    with self.db.reading():
                        todo = tx.todo(change.todo)
                    message = (
                        f"{branch.name} lacks the work of {todo.name} {summary(todo.title)}, "
                        "which other todos depend on."
                    )
                    advice = f"{how}, or remove those dependencies. Then run again."
                    raise Conflict("earlier_work_missing", message, advice, todo.id)

    def _way_to_bring(self, repository: Repository, change: Change, branch: str) -> str:
        """Advice on bringing the change onto the branch, or "" if the work has been thrown away."""
        if change.commit:
            return f"Merge {change.commit[:12]} into {branch}"
        if not os.path.isdir(change.workdir):
            return ""
        there = checkouts.repository_at(self.tx, change.workdir)
        if _lacks(repository, checkouts.look(self.tx, there, change.todo).tree, change):
            return ""
        return f"It is in the files of {change.workdir}. Commit it there"

    @view
    def has_work(self) -> bool:
        """Whether a change is in the queue, though it may have to wait there."""
        goal = self.tx.goal()
        return goal.status == "active" and bool(goal.branch) and store.has_work(self.tx, goal.id)

    @view
    def engines(self) -> set[str | None]:
        """The engines of the runs that made the waiting changes.

        None stands for any other agent.
        """
        return store.engines_of_queue(self.tx, self.tx.goal().id)

    @contextmanager
    def serving(self, workshop: Workshop, patience: float = 0) -> Iterator[Queue]:
        """Lock and yield the goal's merge queue. Only one process serves it at a time."""
        tx = self.tx
        tx.require(records.LAND)
        with self.db.reading():
            goal = tx.goal()
        path = os.path.join(tx.project.state_folder, f"landing-{goal.id}.lock")
        with open(path, "ab", opener=private.opener) as lock:
            if not locks.queue_for(lock.fileno(), patience):
                message = f"A run or the daemon is landing the changes of {goal.id} already."
                raise Conflict("landing_busy", message, subject=goal.id)
            repository = checkouts.repository_at(tx)._replace(lock=lock.fileno())
            yield Queue(tx.as_kernel(goal.id), repository, workshop)
            tidying.drop_old_refs(tx, repository)

    def drop_old_refs(self) -> None:
        """Delete the refs of changes that have landed, for a queue that died before it could."""
        self.tx.require(records.LAND)
        tidying.drop_old_refs(self.tx, checkouts.repository_at(self.tx))


def _lacks(repository: Repository, tree: str, change: Change) -> bool:
    merged = merge(repository, change.base or "", tree, change.tree or "")
    if not merged.conflicts:
        return merged.tree != tree
    # The conflict means that the tree built on the change, or that it lacks earlier work too.
    since = Diff(repository, change.head or change.base or "", tree).listing()
    return {file.path for file in since}.isdisjoint(merged.conflicts)
