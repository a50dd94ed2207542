"""What happened in a goal since some time: the latest of each kind, and how many there were."""

from typing import NamedTuple

from loopx_kernel.core.model.records import Gate, Todo
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.store.database import Database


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


def _page(db: Database, rows: str, order: str, limit: int, *given: object) -> tuple[list[int], int]:
    numbers = db.values(f"SELECT number FROM {rows} ORDER BY {order} LIMIT {limit}", *given)
    return numbers, db.value(f"SELECT count(*) FROM {rows}", *given)


def open_gates(db: Database, goal_id: str, limit: int) -> tuple[list[Gate], int]:
    rows = "gates WHERE goal_id = ? AND answered_at IS NULL"
    numbers, total = _page(db, rows, "number", limit, goal_id)
    return [gates.get(db, number) for number in numbers], total


def answered(db: Database, goal_id: str, since: float, limit: int) -> tuple[list[Gate], int]:
    rows = "gates WHERE goal_id = ? AND answered_at >= ?"
    numbers, total = _page(db, rows, "answered_at DESC, number DESC", limit, goal_id, since)
    return [gates.get(db, number) for number in numbers], total


def closed(
    db: Database, goal_id: str, since: float, status: str, limit: int
) -> tuple[list[Todo], int]:
    rows = "todos WHERE goal_id = ? AND closed_at >= ? AND status = ? AND kind <> 'gate'"
    numbers, total = _page(db, rows, "closed_at DESC, number DESC", limit, goal_id, since, status)
    return [todos.get(db, number) for number in numbers], total


def open_with_news(db: Database, goal_id: str, since: float, limit: int) -> tuple[list[Todo], int]:
    """Open todos that have gained evidence, the latest first."""
    # Each is found by its last piece: grouping would take memory for every todo.
    rows = (
        "evidence e CROSS JOIN todos t ON t.number = e.todo "
        "WHERE e.goal_id = ? AND e.at >= ? AND t.closed_at IS NULL "
        "AND e.id = (SELECT max(id) FROM evidence WHERE todo = e.todo)"
    )
    numbers, total = _page(db, rows, "e.id DESC", limit, goal_id, since)
    return [todos.get(db, number) for number in numbers], total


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
