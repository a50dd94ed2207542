"""What needs the owner, and how much work waits for each such thing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.inbox.records import Need, NeedKind
from loopx_kernel.core.model import events
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import family, gates, log, todos, waiting
from loopx_kernel.core.store.database import Database

# With this bound an inbox costs the same however many cards there are.
MOST_RANKED = 500
_QUEUE_PATIENCE_SECONDS = 60

_BLOCKED = (
    "todos INDEXED BY todos_blocked_by_agents "
    "WHERE goal_id = ?1 AND status = 'blocked' AND stopped_by NOT IN ('owner', 'kernel')"
)
_CANDIDATES = f"""
    SELECT number, created_at, covers, agent FROM (
        SELECT * FROM (SELECT number, created_at FROM todos INDEXED BY todos_in_order
            WHERE goal_id = ?1 AND stage = 'needs_you' {todos.IN_ORDER} LIMIT ?2)
        UNION ALL SELECT number, created_at FROM todos INDEXED BY todos_by_expiry
            WHERE goal_id = ?1 AND holder IS NOT NULL AND lease_expires <= ?3
            AND stage = 'running' AND kind <> 'agent'
        UNION ALL SELECT * FROM (SELECT number, created_at FROM {_BLOCKED} LIMIT ?2))
    LEFT JOIN gates USING (number)"""
_OF_AGENT = """
    SELECT number FROM todos INDEXED BY todos_by_holder WHERE holder = ?2 AND goal_id = ?1
    UNION ALL SELECT number FROM todos INDEXED BY ready_by_fit WHERE goal_id = ?1
        AND stage = 'ready' AND fit > ?2 || '[' AND fit < ?2 || '\\' LIMIT ?3"""


class _Weighed(NamedTuple):
    unblocks: int
    unblocks_more: bool
    since: float
    number: int


def of(read: Reading, decisions: Sequence[Decision], limit: int) -> tuple[list[Need], int]:
    """The needs of these goals that unblock most, and how many there are in all."""
    db, found, count = read.db, [], 0
    for decision in decisions:
        goal_id, unlanded = decision.goal.id, _unlanded(read, decision)
        rows = db.execute(_CANDIDATES, goal_id, MOST_RANKED, decision.at).fetchall()
        found += [(decision, row) for row in (*rows, *unlanded[:MOST_RANKED])]
        blocked = db.value(f"SELECT count(*) FROM {_BLOCKED}", goal_id)
        count += decision.tally.needs_you + blocked + len(unlanded)
    most = waiting.most_counted(len(found))
    weighed = [
        _Weighed(*_weight(db, decision, number, covers, agent, most), since, number)
        for decision, (number, since, covers, agent) in found
    ]
    weighed.sort(key=lambda each: (-each.unblocks, each.since, each.number))
    stopped = list(_stopped_goals(db, decisions))
    listed = [*stopped, *(_need(read, each) for each in weighed[:limit])]
    return sorted(listed, key=rank), count + len(stopped)


def _unlanded(read: Reading, decision: Decision) -> list[tuple[int, float, None, None]]:
    """The changes that something keeps from landing, or that nobody has come to land."""
    goal = decision.goal
    handed = changes.handed_on(read, goal.id) if goal.branch and goal.status == "active" else []
    is_served = any(change.state == "landing" for change in handed)
    overdue = 0 if is_served else decision.at - _QUEUE_PATIENCE_SECONDS
    return [
        (change.todo, change.moved_at, None, None)
        for change in handed
        if change.state == "queued" and (change.reason or change.moved_at < overdue)
    ]


def rank(need: Need) -> tuple[object, ...]:
    """The sort key: what unblocks most, then anything before messages, then the longest wait."""
    return (-need.unblocks, need.kind == "message", need.since)


def _stopped_goals(db: Database, decisions: Sequence[Decision]) -> Iterator[Need]:
    """The goals that a cap or a pause has stopped, except those that the owner paused."""
    for decision in decisions:
        goal, tally = decision.goal, decision.tally
        if decision.state not in ("paused", "capped") or not tally.ready + tally.lapsed:
            continue
        pause = decision.state == "paused" and log.last_of_kind(db, goal.id, events.GOAL_PAUSED)
        if not (pause and pause.actor == OWNER.id):
            since = pause.at if pause else goal.changed_at
            yield Need("stopped", goal.id, since, _open(db, decision), False, decision=decision)


def _open(db: Database, decision: Decision) -> int:
    """The goal's open work. As in `waiting.behind`, parents are left out."""
    tally, parents = decision.tally, family.count_parents(db, decision.goal.id)
    return tally.waiting - parents.open + tally.ready + tally.running + tally.lapsed


def _weight(
    db: Database, decision: Decision, number: int, covers: str | None, agent: str | None, most: int
) -> tuple[int, bool]:
    if covers == "goal":
        return _open(db, decision), False
    own = db.values(_OF_AGENT, decision.goal.id, agent, most + 1) if covers == "agent" else []
    count = len(own) + len(waiting.behind(db, [number, *own], most - len(own)))
    return min(count, most), count > most


def _need(read: Reading, weighed: _Weighed) -> Need:
    db, change = read.db, None
    todo = todos.get(db, weighed.number)
    gate = gates.get(db, todo.number) if todo.kind == "gate" else None
    kind: NeedKind = "todo"
    since = todo.created_at
    if gate and gate.kind == "review":
        kind, change = "review", changes.find(read, gates.held_todos(db, gate.number, 1)[0].number)
    elif gate:
        kind = "gate"
    elif todo.is_handed_on:
        kind, since, change = "unlanded", weighed.since, changes.get(read, todo.number)
    elif todo.status == "blocked":
        kind, since = "blocked", _last(db, todo.number, events.TODO_BLOCKED) or since
    elif todo.priority == todos.NEWS_PRIORITY and _last(db, todo.number, events.MESSAGE_SENT):
        kind = "message"
    # A blocked or unlanded todo counts itself among those that would go ahead.
    unblocks = weighed.unblocks + (kind in ("blocked", "unlanded") and not weighed.unblocks_more)
    return Need(
        kind, todo.goal_id, since, unblocks, weighed.unblocks_more, todo, gate, None, change
    )


def _last(db: Database, number: int, kind: str) -> float | None:
    sql = "SELECT at FROM events WHERE todo = ? AND kind = ? ORDER BY id DESC LIMIT 1"
    at: float | None = db.value(sql, number, kind)
    return at
