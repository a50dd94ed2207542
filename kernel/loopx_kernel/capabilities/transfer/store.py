"""Questions about a whole goal or store at once, which imports and exports ask."""

import json
import sqlite3
from array import array
from collections.abc import Iterator, Sequence

from loopx_kernel.capabilities.transfer.records import ListedTodo
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database

_NEEDS = "SELECT needs FROM dependencies WHERE todo = ?"
_LISTING = """
SELECT t.goal_id, t.id, t.kind, title, status,
    iif(stage = 'running' AND lease_expires <= ?2,
        iif(t.kind = 'agent', 'ready', 'needs_you'), stage),
    priority, iif(lease_expires > ?2, holder, NULL), reason, created_at, closed_at, description,
    coalesce(coalesce(choice, decision) || iif(note = '', '', ': ' || note), ''),
    coalesce((SELECT text FROM evidence WHERE todo = t.number ORDER BY id DESC LIMIT 1), ''),
    (SELECT json_group_array(id) FROM todos WHERE number IN (
        SELECT needs FROM dependencies WHERE todo = t.number UNION ALL
        SELECT gate FROM holds JOIN gates g ON g.number = gate
        WHERE todo = t.number AND g.decision IS NULL))
FROM todos t NOT INDEXED LEFT JOIN gates USING (number)
WHERE coalesce(t.goal_id = ?1, 1) ORDER BY t.goal_id, closed_at NOTNULL, priority, rank, number
"""


def listed(copy: sqlite3.Connection, goal_id: str | None, now: float) -> Iterator[ListedTodo]:
    """Goal by goal, in working order, with the finished ones last."""
    for *values, after in copy.execute(_LISTING, (goal_id, now)):
        yield ListedTodo._make((*values, json.loads(after)))


def depths(db: Database) -> tuple[Sequence[int], list[int]]:
    """By number, how long a chain each todo waits behind; and the todos of one cycle, if any.

    It takes linear time and a few bytes a todo.
    """
    waits = array("I", bytes(4 * todos.next_number(db)))
    depth = waits[:]
    for number, count in db.execute("SELECT todo, count(*) FROM dependencies GROUP BY todo"):
        waits[number] = count
    needed = db.execute("SELECT DISTINCT needs FROM dependencies")
    free = array("I", (number for (number,) in needed if not waits[number]))
    while free:
        number = free.pop()
        for (later,) in db.execute("SELECT todo FROM dependencies WHERE needs = ?", number):
            depth[later] = max(depth[later], depth[number] + 1)
            waits[later] -= 1
            if not waits[later]:
                free.append(later)
    # Whatever still waits is on a cycle or behind one, so following its needs goes round.
    trail: dict[int, int] = {}
    number = next((number for number, count in enumerate(waits) if count), 0)
    while number and number not in trail:
        trail[number] = len(trail)
        number = next(needs for needs in db.values(_NEEDS, number) if waits[needs])
    return depth, list(trail)[trail.get(number, 0) :]


def dangling_reference(db: Database) -> tuple[str, str] | None:
    """A table with a row that points at nothing, and the table that it should point into."""
    row = db.execute("PRAGMA foreign_key_check").fetchone()
    return (row[0], row[2]) if row else None


def gate_passed_by(db: Database) -> int | None:
    """A card that is done although its gate is unanswered, or a gate card that has no gate."""
    number: int | None = db.value(
        "SELECT number FROM todos LEFT JOIN gates USING (number) "
        "WHERE (status = 'done' AND open_gates) OR (todos.kind = 'gate' AND (gates.number IS NULL "
        "OR (decision IS NULL) <> (closed_at IS NULL) OR (decision IS NULL AND NOT binding)))"
    )
    return number


def agent_at_work(db: Database, now: float) -> str | None:
    """One that holds a live lease, in any goal."""
    sql = "SELECT holder FROM todos WHERE holder NOTNULL AND holder <> ? AND lease_expires > ?"
    agent: str | None = db.value(sql, OWNER.id, now)
    return agent


def under_way(db: Database, goal_id: str) -> list[tuple[int, bool]]:
    """The open todos that had a turn or a pass, and whether a check or review has passed them."""
    sql = (
        "SELECT number, number IN passes FROM todos "
        "WHERE goal_id = ? AND closed_at IS NULL AND (last_turn NOTNULL OR number IN passes)"
    )
    passes = "WITH passes AS (SELECT todo FROM evidence WHERE passed)"
    return db.execute(f"{passes} {sql}", goal_id).fetchall()
