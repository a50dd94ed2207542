"""What has happened, and what has been spent, since a look."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.records import CHANGE_SENT_BACK
from loopx_kernel.capabilities.inbox.records import Look, News, NewsKind, Spend
from loopx_kernel.capabilities.runs.records import RUN_BECAME
from loopx_kernel.core.model import events
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.core.store.database import Database

MOST_EVENTS_READ = 20_000

# Each kind also checks the present state: a failure that has since been fixed is not news.
_KINDS = f"""
    SELECT e.id, e.at, e.todo, CASE
        WHEN e.kind = '{events.TODO_COMPLETED}' THEN
            CASE WHEN t.status <> 'done' OR t.closed_by = 'owner' OR t.children THEN NULL
            WHEN (SELECT phase = 'landed' FROM changes WHERE todo = t.number) THEN 'landed'
            ELSE 'done' END
        WHEN e.kind IN ('{events.TODO_DROPPED}', '{events.TODO_SUPERSEDED}') THEN
            iif(t.status = 'dropped' AND e.actor NOT IN ('owner', 'kernel'), 'dropped', NULL)
        WHEN e.kind = '{RUN_BECAME["failed"]}' THEN 'failed'
        WHEN e.kind IN ('{events.EVIDENCE_ADDED}', '{CHANGE_SENT_BACK}') THEN
            iif(t.closed_at IS NULL AND e.actor <> 'owner', 'failed', NULL)
        ELSE 'lapsed' END
    FROM events e NOT INDEXED LEFT JOIN todos t ON t.number = e.todo
    WHERE e.id > ? AND CASE e.kind
        WHEN '{events.EVIDENCE_ADDED}' THEN instr(e.data, '"passed":false')
            OR instr(e.data, '"of_kind":"blocker"') AND t.status = 'open'
        WHEN '{events.LEASE_CLAIMED}' THEN json_extract(e.data, '$.before.holder') <> e.actor
            AND json_extract(e.data, '$.before.lease_expires') > ?2
        WHEN '{events.LEASE_SUPERSEDED}' THEN json_extract(e.data, '$.before.lease_expires') > ?2
        ELSE e.kind IN ('{events.TODO_COMPLETED}', '{events.TODO_DROPPED}',
            '{events.TODO_SUPERSEDED}', '{RUN_BECAME["failed"]}', '{CHANGE_SENT_BACK}') END"""
_LAPSED = """
    SELECT NULL, lease_expires, number, 'lapsed' FROM goals CROSS JOIN todos
    INDEXED BY todos_by_expiry ON goal_id = goals.id AND holder IS NOT NULL
    WHERE lease_expires > ? AND lease_expires <= ? AND holder <> 'owner'"""


class _Found(NamedTuple):
    event: int | None
    """None for a lapsed lease, since a lapse logs no event."""
    at: float
    todo: int | None
    kind: NewsKind


def look_now(db: Database, now: float) -> Look:
    latest = log.event(db, log.last_event_id(db))
    tokens, cost = db.execute("SELECT total(tokens), total(cost) FROM budgets").fetchone()
    event, event_at = (latest.id, latest.at) if latest else (0, 0)
    return Look(now, event, event_at, turns.last_id(db), int(tokens), cost)


def look_at(db: Database, time: float) -> Look:
    """The `Look` that the owner would have had at an earlier time."""
    now = look_now(db, time)
    event = _last_before(db, "events", "at", now.event, time)
    turn = _last_before(db, "turns", "started_at", now.turn, time)
    later = "SELECT total(tokens), total(cost) FROM turns WHERE id > ?"
    tokens, cost = db.execute(later, turn).fetchone()
    return Look(time, event, _time_of(db, event), turn, now.tokens - int(tokens), now.cost - cost)


def _last_before(db: Database, table: str, column: str, last: int, time: float) -> int:
    """The last id before this time. Ids rise with time, so bisection needs no index."""
    sql = f"SELECT {column} FROM {table} WHERE id >= ? ORDER BY id LIMIT 1"
    return bisect_left(range(1, last + 1), time, key=lambda row: db.value(sql, row))


def _time_of(db: Database, event: int) -> float:
    return float(db.value("SELECT at FROM events WHERE id = ?", event) or 0)


def still_holds(db: Database, look: Look) -> bool:
    return _time_of(db, look.event) == look.event_at


def spent(db: Database, since: Look, now: Look) -> Spend:
    def all_have(figure: str) -> bool:
        return not db.value(
            f"SELECT 1 FROM budgets CROSS JOIN turns INDEXED BY turns_without_{figure} "
            f"ON budget_id = budgets.id WHERE turns.id > ? AND NOT has_{figure} LIMIT 1",
            since.turn,
        )

    tokens, cost = max(now.tokens - since.tokens, 0), max(round(now.cost - since.cost, 6), 0)
    return Spend(now.turn - since.turn, tokens, cost, all_have("tokens"), all_have("cost"))


def between(
    read: Reading, since: Look, now: Look, limit: int
) -> tuple[list[News], dict[NewsKind, int]]:
    """The latest news of each kind, and a count of each. A todo appears once for each kind."""
    db = read.db
    rows = db.execute(_KINDS, max(since.event, now.event - MOST_EVENTS_READ), since.at).fetchall()
    rows += db.execute(_LAPSED, since.at, now.at).fetchall()
    latest = {(kind, todo or -event): (event, at, todo, kind) for event, at, todo, kind in rows}
    found = sorted((_Found(*row) for row in latest.values() if row[-1]), key=lambda f: -f.at)
    return list(_told(read, found, limit)), Counter(each.kind for each in found)


def _told(read: Reading, found: list[_Found], limit: int) -> Iterator[News]:
    told = Counter[NewsKind]()
    for each in found:
        told[each.kind] += 1
        if told[each.kind] <= limit:
            yield _news(read, each)


def _news(read: Reading, found: _Found) -> News:
    db = read.db
    todo = todos.get(db, found.todo) if found.todo else None
    event = log.event(db, found.event) if found.event else None
    if event is None:
        assert todo
        return News("lapsed", todo.goal_id, found.at, todo, todo.holder or "", "")
    news = News(found.kind, event.goal_id, event.at, todo, event.actor, event.text)
    if todo is None:
        return news
    if found.kind == "lapsed":
        lease = event.data["before"]
        return news._replace(at=lease["lease_expires"], actor=lease["holder"], text="")
    if event.kind == events.EVIDENCE_ADDED:
        sql = "SELECT substr(output, -2000) FROM evidence WHERE id = ?"
        return news._replace(output=db.value(sql, event.data["evidence"]))
    if found.kind == "dropped":
        return news._replace(text=todo.reason)
    change = changes.find(read, todo.number)
    if found.kind == "failed":
        return news._replace(output=change and change.output and change.output[-2000:])
    return news._replace(actor=todo.closed_by or event.actor, change=change)
