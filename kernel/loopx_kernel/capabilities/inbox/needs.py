"""What needs the owner, and how much work waits for each such thing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.inbox.records import Need, NeedKind
from loopx_kernel.core.model import events
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.store import gates, log, todos
from loopx_kernel.core.store.database import Database, encode

# With these bounds an inbox costs the same however many cards there are.
MOST_RANKED = 500
_MOST_COUNTED, _LEAST_COUNTED, _COUNTED_IN_ALL = 1_000, 20, 10_000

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
# A todo that is not done keeps its parent from being done, but does not stop the other children.
_WAITING_FOR = """
    WITH RECURSIVE stopped(n) AS (SELECT value FROM json_each(?1)),
    undone(n) AS (SELECT n FROM stopped UNION SELECT parent FROM undone
        CROSS JOIN todos ON number = n WHERE parent IS NOT NULL AND NOT is_optional)
    SELECT DISTINCT number, children FROM (
        SELECT todo AS later FROM stopped CROSS JOIN holds ON gate = n
        UNION ALL SELECT number FROM stopped CROSS JOIN todos ON parent = n
        UNION ALL SELECT todo FROM undone CROSS JOIN dependencies ON needs = n
        UNION ALL SELECT sleeper.number FROM undone CROSS JOIN todos t ON t.number = n
            CROSS JOIN todos sleeper INDEXED BY todos_deferred
            ON sleeper.status = 'deferred' AND sleeper.resume_when = 'todo_done:' || t.id)
    CROSS JOIN todos ON number = later WHERE closed_at IS NULL LIMIT ?2"""
_OF_AGENT = """
    SELECT number FROM todos INDEXED BY todos_by_holder WHERE holder = ?2 AND goal_id = ?1
    UNION ALL SELECT number FROM todos INDEXED BY ready_by_fit WHERE goal_id = ?1
        AND stage = 'ready' AND fit > ?2 || '[' AND fit < ?2 || '\\' LIMIT ?3"""


class _Weighed(NamedTuple):
    unblocks: int
    unblocks_more: bool
    created_at: float
    number: int


def of(db: Database, decisions: Sequence[Decision], limit: int) -> tuple[list[Need], int]:
    """The needs of these goals that unblock most, and how many there are in all."""
    found = [
        (decision, row)
        for decision in decisions
        for row in db.execute(_CANDIDATES, decision.goal.id, MOST_RANKED, decision.at).fetchall()
    ]
    most = min(_MOST_COUNTED, max(_LEAST_COUNTED, _COUNTED_IN_ALL // max(len(found), 1)))
    weighed = [
        _Weighed(*_weight(db, decision, number, covers, agent, most), created_at, number)
        for decision, (number, created_at, covers, agent) in found
    ]
    weighed.sort(key=lambda each: (-each.unblocks, each.created_at, each.number))
    stopped = list(_stopped_goals(db, decisions))
    blocked = (db.value(f"SELECT count(*) FROM {_BLOCKED}", d.goal.id) for d in decisions)
    count = len(stopped) + sum(blocked) + sum(d.tally.needs_you for d in decisions)
    return sorted([*stopped, *(_need(db, each) for each in weighed[:limit])], key=rank), count


def rank(need: Need) -> tuple[object, ...]:
    """What unblocks most comes first, and then what has waited longest. News can wait."""
    return (-need.unblocks, need.kind == "message", need.since)


def _stopped_goals(db: Database, decisions: Sequence[Decision]) -> Iterator[Need]:
    """Time lifts neither a cap nor a pause. The owner knows of a pause that is their own."""
    for decision in decisions:
        goal, tally = decision.goal, decision.tally
        if decision.state not in ("paused", "capped") or not tally.ready + tally.lapsed:
            continue
        pause = decision.state == "paused" and log.last_of_kind(db, goal.id, events.GOAL_PAUSED)
        if not (pause and pause.actor == OWNER.id):
            since = pause.at if pause else goal.changed_at
            yield Need("stopped", goal.id, since, _open(decision), False, decision=decision)


def _open(decision: Decision) -> int:
    tally = decision.tally
    return tally.waiting + tally.ready + tally.running + tally.lapsed


def _weight(
    db: Database, decision: Decision, number: int, covers: str | None, agent: str | None, most: int
) -> tuple[int, bool]:
    if covers == "goal":
        return _open(decision), False
    own = db.values(_OF_AGENT, decision.goal.id, agent, most + 1) if covers == "agent" else []
    seen, latest, count = {number, *own}, [number, *own], len(own)
    while latest and count <= most:
        rows = db.execute(_WAITING_FOR, encode(latest), len(seen) + most + 1).fetchall()
        latest = [later for later, _ in rows if later not in seen]
        count += sum(later not in seen and not children for later, children in rows)
        seen.update(latest)
    return min(count, most), count > most


def _need(db: Database, weighed: _Weighed) -> Need:
    todo = todos.get(db, weighed.number)
    gate = gates.get(db, todo.number) if todo.kind == "gate" else None
    kind: NeedKind = "todo"
    since = todo.created_at
    if gate:
        kind = "gate"
    elif todo.status == "blocked":
        kind, since = "blocked", _last(db, todo.number, events.TODO_BLOCKED) or since
    elif todo.priority == todos.NEWS_PRIORITY and _last(db, todo.number, events.MESSAGE_SENT):
        kind = "message"
    # A todo that is blocked is itself among those that would go ahead.
    unblocks = weighed.unblocks + (kind == "blocked" and not weighed.unblocks_more)
    return Need(kind, todo.goal_id, since, unblocks, weighed.unblocks_more, todo, gate)


def _last(db: Database, number: int, kind: str) -> float | None:
    sql = "SELECT at FROM events WHERE todo = ? AND kind = ? ORDER BY id DESC LIMIT 1"
    at: float | None = db.value(sql, number, kind)
    return at
