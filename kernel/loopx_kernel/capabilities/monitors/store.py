"""Monitors, and the todos that wait on what they see."""

from loopx_kernel.capabilities.monitors.records import Monitor
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query

_CUT = len(Todo._fields)
_select = Query(
    lambda row: Monitor(Todo._make(row[:_CUT]), *row[_CUT:]),
    [*(f"t.{name}" for name in Todo._fields), *(f"m.{name}" for name in Monitor._fields[1:])],
    # CROSS JOIN keeps SQLite on the monitors, rather than walking a goal's todos.
    "monitors m CROSS JOIN todos t USING (number)",
)


def find(db: Database, number: int) -> Monitor | None:
    return _select.first(db, "WHERE m.number = ?", number)


def get(db: Database, number: int) -> Monitor:
    """A monitor that is known to exist."""
    return _select(db, "WHERE m.number = ?", number)[0]


def every(db: Database, goal_id: str | None, *, closed_too: bool = False) -> list[Monitor]:
    where = "WHERE coalesce(t.goal_id = ?, 1) AND (t.closed_at IS NULL OR ?)"
    return _select(db, f"{where} ORDER BY m.number", goal_id, closed_too)


def insert(db: Database, number: int, **fields: object) -> None:
    db.insert("monitors", {"number": number, **fields})


def update(db: Database, number: int, **fields: object) -> None:
    db.update("monitors", {"number": number}, fields)


def waiting_follow_up(db: Database, number: int, title: str) -> Todo | None:
    """An earlier follow-up that is open and unclaimed."""
    where = "WHERE follows = ? AND title = ? AND closed_at IS NULL AND holder IS NULL"
    return todos.select.first(db, f"INDEXED BY todos_following {where}", number, title)


def awaited(db: Database, kind: str) -> list[tuple[str, str]]:
    """Each (goal, condition) of this kind that a deferred todo waits for."""
    where = "status = 'deferred' AND resume_when > ?1 || ':' AND resume_when < ?1 || ';'"
    sql = f"SELECT DISTINCT goal_id, resume_when FROM todos INDEXED BY todos_deferred WHERE {where}"
    return db.execute(sql, kind).fetchall()


def expired(db: Database, goal_id: str, now: float) -> list[int]:
    sql = (
        "SELECT number FROM todos INDEXED BY todos_by_wake CROSS JOIN monitors USING (number) "
        "WHERE goal_id = ?1 AND wake_at <= ?2 AND status = 'open' AND expires_at <= ?2"
    )
    return db.values(sql, goal_id, now)
