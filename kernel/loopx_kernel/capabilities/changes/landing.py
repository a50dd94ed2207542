"""The way in to a goal's branch and its merge queue."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from loopx_kernel.capabilities.changes import branches, checkouts, records, store, tidying
from loopx_kernel.capabilities.changes.checking import Workshop
from loopx_kernel.capabilities.changes.queue import Queue
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.reading import view
from loopx_kernel.core.transaction import Operators
from loopx_kernel.system import locks, private


class Landing(Operators):
    def tip(self) -> str:
        """The commit that new work starts from. The branch is made if need be."""
        tx = self.tx
        tx.require(records.LAND)
        with self.db.reading():
            goal = tx.goal()
        return branches.current(tx, goal, checkouts.repository_at(tx)).tip

    @view
    def has_work(self) -> bool:
        """Whether a change is in the queue, though it may have to wait there."""
        goal = self.tx.goal()
        return goal.status == "active" and bool(goal.branch) and store.has_work(self.tx, goal.id)

    @view
    def engines(self) -> set[str | None]:
        """Of the runs that made the waiting changes. None stands for any other agent."""
        return store.engines_of_queue(self.tx, self.tx.goal().id)

    @contextmanager
    def serving(self, workshop: Workshop, patience: float = 0) -> Iterator[Queue]:
        """The goal's queue, for one server at a time."""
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
