"""Questions about a whole goal or store at once, which imports and exports ask."""

import json
import sqlite3
from array import array
from collections.abc import Iterator, Sequence

from loopx_kernel.capabilities.transfer.records import ListedTodo
from loopx_kernel.core.model.records import OWNER
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database

# The edges of the ordering graph. Todo n starts at point 2n and ends at 2n + 1, since a parent
# starts before its children and ends after them.
_CHILDREN = "todos INDEXED BY todos_by_parent WHERE parent NOTNULL"
_PRECEDENCE = f"""
SELECT 2 * needs + 1, 2 * todo FROM dependencies
UNION ALL SELECT DISTINCT 2 * todo, 2 * todo + 1 FROM dependencies
UNION ALL SELECT 2 * parent, 2 * number FROM {_CHILDREN}
UNION ALL SELECT 2 * number, 2 * number + 1 FROM {_CHILDREN}
UNION ALL SELECT 2 * number + 1, 2 * parent + 1 FROM {_CHILDREN}
"""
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
    """Each todo's depth in the dependencies, by number, and the todos of one cycle if any.

    It takes linear time and a few bytes a todo.
    """
    waits = array("I", bytes(8 * todos.next_number(db)))
    depth, first_edge, leads_to, next_edge = waits[:], waits[:], array("I", [0]), array("I", [0])
    for earlier, later in db.execute(_PRECEDENCE):
        waits[later] += 1
        leads_to.append(later)
        next_edge.append(first_edge[earlier])
        first_edge[earlier] = len(leads_to) - 1
    free = array("I", (point for point, edge in enumerate(first_edge) if edge and not waits[point]))
    while free:
        edge = first_edge[point := free.pop()]
        while edge:
            later, edge = leads_to[edge], next_edge[edge]
            depth[later] = max(depth[later], depth[point] + 1)
            waits[later] -= 1
            if not waits[later]:
                free.append(later)
    if not any(waits):
        return depth[::2], []
    # Any point that still waits is on or behind a cycle, so walking back from it finds one.
    waits_for = {later: earlier for earlier, later in db.execute(_PRECEDENCE) if waits[earlier]}
    trail: dict[int, int] = {}
    point = min(waits_for)
    while point not in trail:
        trail[point] = len(trail)
        point = waits_for[point]
    return depth[::2], [each // 2 for each in list(trail)[trail[point] :]]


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
    """An agent that holds a live lease, in any goal."""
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
