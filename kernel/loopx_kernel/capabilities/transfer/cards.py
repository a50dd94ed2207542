"""Every card as one flat record, for reports that leave the product."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from loopx_kernel.core.model.records import Stage, TodoKind, TodoStatus


class Card(NamedTuple):
    goal_id: str
    id: str
    kind: TodoKind
    title: str
    status: TodoStatus
    stage: Stage
    priority: int
    holder: str | None
    """Only while the lease is live."""
    reason: str
    created_at: float
    closed_at: float | None
    description: str
    answer: str
    evidence: str
    """The latest."""
    after: list[str]
    """The ids of the todos and open gates that it waits for."""


_SELECT = """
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


def every(connection: sqlite3.Connection, goal_id: str | None, now: float) -> Iterator[Card]:
    """Goal by goal, in working order, with the finished ones last."""
    for *values, after in connection.execute(_SELECT, (goal_id, now)):
        yield Card._make((*values, json.loads(after)))
