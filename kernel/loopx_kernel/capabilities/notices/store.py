"""The queue of notices that have yet to be sent."""

from loopx_kernel.core.store.database import Database


def insert(db: Database, event: int, due_at: float) -> None:
    db.insert("notices", {"event": event, "due_at": due_at})


def first_due(db: Database, now: float) -> tuple[int, int] | None:
    """The next notice's event and attempts. New ones go first, so a failing one blocks no other."""
    sql = "SELECT event, attempts FROM notices WHERE due_at <= ? ORDER BY attempts, event LIMIT 1"
    return next(db.execute(sql, now), None)


def next_due_at(db: Database) -> float | None:
    due_at: float | None = db.value("SELECT min(due_at) FROM notices")
    return due_at


def count(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM notices"))


def latest_failure(db: Database) -> str | None:
    """The latest failure to send, with what the command printed."""
    failure: str | None = db.value(
        "SELECT failure || coalesce(' ' || output, '') FROM notices WHERE failure <> '' "
        "ORDER BY event DESC LIMIT 1"
    )
    return failure


def update(db: Database, event: int, **fields: object) -> None:
    db.update("notices", {"event": event}, fields)


def remove(db: Database, event: int) -> None:
    db.execute("DELETE FROM notices WHERE event = ?", event)


def clear(db: Database) -> None:
    db.execute("DELETE FROM notices")
