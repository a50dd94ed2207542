"""The two append-only tables: events and evidence."""

from collections.abc import Iterable

from loopx_kernel.core.model.records import Event, Evidence, EvidenceKind, Turn
from loopx_kernel.core.store.database import Database, Query

_TODO_ID = "(SELECT t.id FROM todos t WHERE t.number = todo)"
select_events = Query(
    Event._make, [_TODO_ID if f == "todo_id" else f for f in Event._fields], "events"
)
_evidence = Query(Evidence._make, Evidence._fields, "evidence")


def _where(conditions: dict[str, object]) -> tuple[str, list[object]]:
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return f"WHERE {' AND '.join(given) or 1}", list(given.values())


def events(
    db: Database,
    limit: int,
    *,
    goal_id: str | None = None,
    todo: int | None = None,
    after: int | None = None,
    before: int | None = None,
) -> list[Event]:
    """Oldest first: the first ones after an id if one is given, or else the latest ones."""
    where, values = _where(
        {"goal_id = ?": goal_id, "todo = ?": todo, "id > ?": after, "id < ?": before}
    )
    if after is None:
        return select_events(db, f"{where} ORDER BY id DESC LIMIT ?", *values, limit)[::-1]
    return select_events(db, f"{where} ORDER BY id LIMIT ?", *values, limit)


def event(db: Database, event_id: int) -> Event | None:
    return select_events.first(db, "WHERE id = ?", event_id)


def last_of_kind(db: Database, goal_id: str, kind: str) -> Event | None:
    return select_events.first(db, "WHERE goal_id = ? AND kind = ? ORDER BY id DESC", goal_id, kind)


def last_event_id(db: Database) -> int:
    return int(db.value("SELECT max(id) FROM events") or 0)


def evidence(
    db: Database,
    limit: int = -1,
    *,
    goal_id: str | None = None,
    todo: int | None = None,
    kind: EvidenceKind | None = None,
) -> list[Evidence]:
    """Latest first."""
    where, values = _where({"goal_id = ?": goal_id, "todo = ?": todo, "kind = ?": kind})
    return _evidence(db, f"{where} ORDER BY id DESC LIMIT ?", *values, limit)


def piece(db: Database, evidence_id: int) -> Evidence | None:
    return _evidence.first(db, "WHERE id = ?", evidence_id)


def latest(db: Database, numbers: Iterable[int], kind: EvidenceKind) -> Evidence | None:
    """The latest piece of this kind on the first of these todos that has one."""
    return next((piece for n in numbers for piece in evidence(db, 1, todo=n, kind=kind)), None)


def report_on(db: Database, number: int) -> tuple[Evidence | None, Evidence | None]:
    """The todo's latest observation, and the latest correction that was made after it."""
    said, correction = latest(db, [number], "observation"), latest(db, [number], "correction")
    return said, None if said and correction and correction.id < said.id else correction


def writes_of_check(db: Database, goal_id: str, command: str) -> tuple[str, ...]:
    """The files that this check wrote when it last passed, if that was recently."""
    lately = "SELECT id FROM evidence WHERE goal_id = ? ORDER BY id DESC LIMIT 200"
    where = f"id IN ({lately}) AND command = ? AND passed"
    sql = f"SELECT writes FROM evidence WHERE {where} ORDER BY id DESC LIMIT 1"
    return db.value(sql, goal_id, command) or ()


def pass_before(db: Database, check: Evidence, done_by: float | None) -> Evidence | None:
    lately = "SELECT id FROM evidence WHERE goal_id = ? AND id < ? ORDER BY id DESC LIMIT 500"
    is_done = "(SELECT status = 'done' FROM todos WHERE number = todo)"
    # The merge queue records that a check passed, without what it printed.
    is_like = "command = ? AND passed AND output IS NOT NULL"
    is_in_time = f"{is_done} AND (SELECT closed_at FROM todos WHERE number = todo) <= ?4"
    where = f"id IN ({lately}) AND {is_like} AND (?4 IS NULL OR todo = ?5 OR {is_in_time})"
    values = (check.goal_id, check.id, check.command, done_by, check.todo)
    return _evidence.first(db, f"WHERE {where} ORDER BY {is_done} DESC, id DESC", *values)


def has_asked(db: Database, turn: Turn) -> bool:
    """Whether the turn's agent has asked a gate about its todo, or a wider one, since it began."""
    asked = (
        "SELECT gate FROM holds WHERE todo = ?1 UNION ALL "
        "SELECT number FROM gates WHERE goal_id = ?2 AND binding AND covers IN ('goal', 'agent')"
    )
    sql = f"SELECT 1 FROM todos WHERE number IN ({asked}) AND created_by = ?3 AND created_at >= ?4"
    return bool(db.value(sql, turn.todo, turn.goal_id, turn.agent, turn.started_at))


def has_report(db: Database, turn: Turn) -> bool:
    where = "todo = ? AND turn = ? AND author = ? AND kind IN ('observation', 'note')"
    return bool(db.value(f"SELECT 1 FROM evidence WHERE {where}", turn.todo, turn.id, turn.agent))


def last_evidence_id(db: Database) -> int:
    return int(db.value("SELECT max(id) FROM evidence") or 0)


def was_said_lately(db: Database, todo: int, text: str) -> bool:
    lately = "SELECT text FROM evidence WHERE todo = ? ORDER BY id DESC LIMIT 50"
    return bool(db.value(f"SELECT 1 FROM ({lately}) WHERE text = ?", todo, text))
