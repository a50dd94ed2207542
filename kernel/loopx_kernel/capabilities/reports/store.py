"""What happened in a goal since some time: the latest of each kind, and how many there were."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from loopx_kernel.core.model.records import Gate, Todo
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.store.database import Database

_MOST = 50
_Item = TypeVar("_Item")


class Spend(NamedTuple):
    agent: str
    turns: int
    slots: int
    unsettled_slots: int
    tokens: int
    cost: float
    has_tokens: bool
    has_cost: bool
    """Whether every turn reported its cost. If not, `cost` is only the part that is known."""


def _page(
    db: Database, get: Callable[[Database, int], _Item], rows: str, order: str, *given: object
) -> tuple[list[_Item], int]:
    numbers = db.values(f"SELECT number FROM {rows} ORDER BY {order} LIMIT {_MOST}", *given)
    return [get(db, n) for n in numbers], db.value(f"SELECT count(*) FROM {rows}", *given)


def open_gates(db: Database, goal_id: str) -> tuple[list[Gate], int]:
    rows = "gates WHERE goal_id = ? AND answered_at IS NULL"
    return _page(db, gates.get, rows, "number", goal_id)


def answered(db: Database, goal_id: str, since: float) -> tuple[list[Gate], int]:
    rows = "gates WHERE goal_id = ? AND answered_at >= ?"
    return _page(db, gates.get, rows, "answered_at DESC, number DESC", goal_id, since)


def closed(db: Database, goal_id: str, since: float, status: str) -> tuple[list[Todo], int]:
    rows = "todos WHERE goal_id = ? AND closed_at >= ? AND status = ? AND kind <> 'gate'"
    return _page(db, todos.get, rows, "closed_at DESC, number DESC", goal_id, since, status)


def open_with_news(db: Database, goal_id: str, since: float) -> tuple[list[Todo], int]:
    """Open todos that have gained evidence, the latest first."""
    # Each is found by its last piece: grouping would take memory for every todo.
    rows = (
        "evidence e CROSS JOIN todos t ON t.number = e.todo "
        "WHERE e.goal_id = ? AND e.at >= ? AND t.closed_at IS NULL "
        "AND e.id = (SELECT max(id) FROM evidence WHERE todo = e.todo)"
    )
    return _page(db, todos.get, rows, "e.id DESC", goal_id, since)


def spend(db: Database, goal_id: str, since: float) -> list[Spend]:
    """By agent, the biggest first. A turn counts if it was still going at that time."""
    rows = db.execute(
        "SELECT agent, count(*), sum(charged), sum(charged * (settled_at IS NULL)), sum(tokens), "
        "total(cost), min(has_tokens), min(has_cost) FROM turns INDEXED BY turns_by_agent "
        "WHERE goal_id = ? AND coalesce(settled_at, started_at) >= ? "
        "GROUP BY agent ORDER BY 3 DESC, 1",
        *(goal_id, since),
    )
    return [Spend._make([*sums, bool(tokens), bool(cost)]) for *sums, tokens, cost in rows]


def total(spends: list[Spend]) -> Spend:
    sums = (sum(getattr(each, name) for each in spends) for name in Spend._fields[1:-2])
    are_whole = (all(each.has_tokens for each in spends), all(each.has_cost for each in spends))
    return Spend._make(["", *sums, *are_whole])


def has_fruitful_turn(db: Database, goal_id: str) -> bool:
    where = "goal_id = ? AND settled_at IS NOT NULL AND progressed AND NOT failed"
    return bool(db.value(f"SELECT 1 FROM turns WHERE {where} LIMIT 1", goal_id))
