"""Pages of the board's columns, and the search across them."""

from typing import NamedTuple

from loopx_kernel.capabilities.board.records import Card
from loopx_kernel.capabilities.board.search import Condition, Search, todo_condition
from loopx_kernel.capabilities.looks.store import IS_UNSEEN
from loopx_kernel.core.model.records import STAGES, Stage, Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, encode

# Up to this many matches are sorted as a set. With more, walking the column's index is faster.
_FEW_MATCHES = 5_000

_TODO = ", ".join("''" if field == "description" else f"t.{field}" for field in Todo._fields)
_CARDS = f"""
    SELECT {_TODO},
        CASE WHEN t.open_gates THEN (SELECT gate FROM holds JOIN gates o ON o.number = gate
            WHERE todo = t.number AND o.answered_at IS NULL LIMIT 1) END,
        CASE WHEN t.unmet THEN (SELECT needs FROM dependencies JOIN todos o ON o.number = needs
            WHERE todo = t.number AND o.closed_at IS NULL LIMIT 1) END,
        CASE WHEN g.kind = 'review' THEN (SELECT todo FROM holds WHERE gate = t.number) END,
        g.options, g.decision, g.choice,
        c.passed, CASE WHEN NOT c.passed AND t.closed_at IS NULL THEN substr(c.output, -4000) END,
        (SELECT count(*) FROM turns WHERE todo = t.number),
        (SELECT total(cost) FROM turns WHERE todo = t.number),
        NOT EXISTS (SELECT 1 FROM turns WHERE todo = t.number AND NOT +has_cost),
        (SELECT failures FROM monitors WHERE number = t.number),
        {IS_UNSEEN},
        (SELECT substr(p.title, 1, 200) FROM todos p WHERE p.number = t.parent)
    FROM json_each(?) page CROSS JOIN todos t ON t.number = page.value
    LEFT JOIN gates g ON g.number = t.number
    LEFT JOIN evidence c ON c.id = (SELECT id FROM (SELECT id, kind FROM evidence
        WHERE todo = t.number ORDER BY id DESC LIMIT 20) WHERE kind = 'check' LIMIT 1)
    ORDER BY page.key"""


class Column(NamedTuple):
    """The todos of one stage that match a search: how many, and the SQL that finds them."""

    stage: Stage
    total: int
    source: str
    parameters: tuple[object, ...]

    @property
    def order(self) -> str:
        return "ORDER BY closed_at DESC, number DESC" if self.stage == "done" else todos.IN_ORDER


def _walk(goal_id: str, stage: Stage, total: int, match: Condition) -> Column:
    if stage == "done":
        source = "todos t INDEXED BY todos_closed WHERE goal_id = ? AND closed_at IS NOT NULL"
    else:
        source = f"todos t INDEXED BY todos_in_order WHERE goal_id = ? AND stage = '{stage}'"
    return Column(stage, total, f"{source} AND {match.sql}", (goal_id, *match.parameters))


def columns(db: Database, goal_id: str, search: Search, now: float) -> dict[Stage, Column]:
    match = todo_condition(search, now)
    if match.sql == "1":
        counts = todos.stage_counts(db, goal_id)
        return {stage: _walk(goal_id, stage, counts[stage], match) for stage in STAGES}
    # One pass over the table in its own order is several times quicker than five index walks.
    per_stage = ", ".join(
        f"count(*) FILTER (WHERE stage = '{stage}'), "
        f"json_group_array(number) FILTER (WHERE stage = '{stage}')"
        for stage in STAGES
    )
    sql = f"SELECT {per_stage} FROM todos t NOT INDEXED WHERE goal_id = ? AND {match.sql}"
    row = db.execute(sql, goal_id, *match.parameters).fetchone()
    listed = "todos NOT INDEXED WHERE number IN (SELECT value FROM json_each(?))"
    return {
        stage: Column(stage, total, listed, (numbers,))
        if total <= _FEW_MATCHES
        else _walk(goal_id, stage, total, match)
        for stage, total, numbers in zip(STAGES, row[::2], row[1::2], strict=True)
    }


def numbers(db: Database, column: Column, offset: int, limit: int) -> list[int]:
    sql = f"SELECT number FROM {column.source} {column.order} LIMIT ? OFFSET ?"
    return db.values(sql, *column.parameters, limit, offset) if column.total else []


def apart_among(db: Database, column: Column) -> int:
    """As `Page.apart`, by reading each of the column's cards."""
    sql = f"SELECT count(*) FROM {column.source} AND (children OR ending <> 'done')"
    apart: int = db.value(sql, *column.parameters)
    return apart


def place_of(db: Database, column: Column, number: int) -> int | None:
    """How many cards stand above this one, if it is in the column."""
    todo = todos.find(db, number)
    if todo is None or todo.stage != column.stage:
        return None
    if column.stage == "done":
        key: tuple[object, ...] = (todo.closed_at, number)
        above = "(closed_at, number) > (?, ?)"
    else:
        key = (todo.priority, todo.rank, number)
        above = "(priority, rank, number) < (?, ?, ?)"
    sql = f"SELECT count(*) FROM {column.source} AND {above}"
    place: int = db.value(sql, *column.parameters, *key)
    return place if numbers(db, column, place, 1) == [number] else None


def cards(db: Database, wanted: list[int]) -> tuple[Card, ...]:
    split = len(Todo._fields)
    rows = db.execute(_CARDS, encode(wanted))
    return tuple(Card(Todo._make(row[:split]), *row[split:]) for row in rows)
