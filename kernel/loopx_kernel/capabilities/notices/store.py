"""The events that the notify command has yet to carry."""

from typing import NamedTuple

from loopx_kernel.core.store.database import Database


class Notice(NamedTuple):
    event: int
    due_at: float
    attempts: int
    failure: str


_SELECT = f"SELECT {', '.join(Notice._fields)} FROM notices"


def first_due(db: Database, now: float) -> Notice | None:
    """News comes before retries, so a notice that always fails holds up no other."""
    row = db.execute(f"{_SELECT} WHERE due_at <= ? ORDER BY attempts, event", now).fetchone()
    return Notice._make(row) if row else None


def next_due_at(db: Database) -> float | None:
    due_at: float | None = db.value("SELECT min(due_at) FROM notices")
    return due_at


def count(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM notices"))


def latest_failure(db: Database) -> str | None:
    """With what the command printed."""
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
