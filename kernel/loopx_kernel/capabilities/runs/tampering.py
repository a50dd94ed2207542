"""Detects writes to the store that bypassed the kernel during a cycle.

An operator that changes a watched field also raises its record's version. Plain SQL does not.
"""

from typing import Any, NamedTuple

from loopx_kernel.capabilities.runs import store
from loopx_kernel.capabilities.runs.records import Cycle
from loopx_kernel.core.store import goals, todos
from loopx_kernel.core.store.database import Database

_WATCHED = {
    "goals": (
        *("objective", "write_scope", "check_command", "notify_command", "budget_id"),
        *("setup_command", "branch", "review"),
    ),
    "budgets": ("slots", "window_seconds", "max_tokens", "max_cost", "max_turns", "deadline"),
    "todos": (
        *("title", "description", "write_scope", "check_command"),
        *("status", "closed_at", "closed_by"),
    ),
}


class Tampering(NamedTuple):
    table: str
    key: dict[str, object]
    field: str
    was: object
    now: object


def watched(db: Database, number: int) -> dict[str, Any]:
    todo = todos.get(db, number)
    goal = goals.get(db, todo.goal_id)
    assert goal is not None
    records = {
        "goals": ({"id": goal.id}, goal.version, goal),
        "budgets": ({"id": goal.budget_id}, goal.version, goals.budget(db, goal.budget_id)),
        "todos": ({"number": number}, todo.version, todo),
    }
    return {
        table: [key, version, {field: getattr(record, field) for field in _WATCHED[table]}]
        for table, (key, version, record) in records.items()
    }


def found(db: Database, cycle: Cycle) -> list[Tampering]:
    current, changes = watched(db, cycle.todo), []
    for table, (key, version, fields) in store.began_under(db, cycle.id).items():
        if current[table][:2] != [key, version]:
            continue
        for field, stored in fields.items():
            was = tuple(stored) if isinstance(stored, list) else stored
            if was != (now := current[table][2][field]):
                changes.append(Tampering(table, key, field, was, now))
    return changes


def put_back(db: Database, changes: list[Tampering]) -> None:
    for table in _WATCHED:
        # Restore a row's fields in one update, since constraints tie some of them together.
        if own := [change for change in changes if change.table == table]:
            db.update(table, own[0].key, {change.field: change.was for change in own})
