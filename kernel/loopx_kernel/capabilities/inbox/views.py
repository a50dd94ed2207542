"""A project's part of the inbox. It only reads, and costs the same at any size."""

from loopx_kernel.capabilities.inbox import needs, news
from loopx_kernel.capabilities.inbox.records import Digest, Look
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import KERNEL, OWNER, Gate
from loopx_kernel.core.reading import Caller, Reader, view
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.store import gates, goals
from loopx_kernel.core.views.decision import decide

READ_INBOX = Act("read the inbox", remedy="")


class InboxViews(Reader):
    @view
    def digest(self, since: Look | float, limit: int = 50) -> Digest:
        """What needs the owner in any open goal, and what has happened since a look or a time."""
        db, read = self.db, self.read
        read.require(READ_INBOX)
        if not (isinstance(since, Look) and news.still_holds(db, since)):
            since = news.look_at(db, since.at if isinstance(since, Look) else since)
        look = news.look_now(db, read.now)
        decisions = [
            decide(read.acting_as(Caller(OWNER, goal.id)))
            for goal in goals.every(db)
            if goal.is_open
        ]
        return Digest(
            *needs.of(read, decisions, limit),
            [d for d in decisions if d.should_run and not self._is_worked_on(d)],
            *news.between(read, since, look, limit),
            look.event - since.event > news.MOST_EVENTS_READ,
            news.spent(db, since, look),
            since,
            look,
        )

    def _is_worked_on(self, decision: Decision) -> bool:
        """Whether an agent holds a running todo.

        Leases of the kernel and the owner do not count.
        """
        sql = (
            "SELECT 1 FROM todos INDEXED BY todos_by_expiry WHERE goal_id = ? "
            "AND lease_expires > ? AND holder IS NOT NULL AND holder NOT IN (?, ?) "
            "AND stage = 'running' LIMIT 1"
        )
        return bool(self.db.value(sql, decision.goal.id, decision.at, OWNER.id, KERNEL.id))

    @view
    def gates_since(self, time: float, limit: int = 50) -> list[Gate]:
        """The open gates that were asked at or after a time, latest first."""
        latest = (
            "SELECT number FROM goals CROSS JOIN gates INDEXED BY gates_by_answer "
            "ON goal_id = goals.id WHERE answered_at IS NULL AND status IN ('active', 'paused') "
            "ORDER BY number DESC LIMIT ?"
        )
        found = (gates.get(self.db, number) for number in self.db.values(latest, limit))
        return [gate for gate in found if gate.asked_at >= time]
