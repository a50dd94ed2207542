"""What happened in a goal since some time: the latest of each kind, and how many there were."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from loopx_kernel.core.model.records import Gate, Todo
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.store.database import Database

_MOST, _MOST_LEFT = 100, 10
# Other kinds of gate are about running the loop, not about the work.
_ABOUT_THE_WORK = "kind IN ('question', 'risk', 'approval')"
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
    db: Database,
    get: Callable[[Database, int], _Item],
    rows: str,
    order: str,
    *given: object,
    most: int = _MOST,
) -> tuple[list[_Item], int]:
    numbers = db.values(f"SELECT number FROM {rows} ORDER BY {order} LIMIT {most}", *given)
    return [get(db, n) for n in numbers], db.value(f"SELECT count(*) FROM {rows}", *given)


def work_done(db: Database, goal_id: str, since: float) -> tuple[list[Todo], int]:
    """Done todos that an agent did or that changed files. Parents are left out."""
    rows = (
        "todos WHERE goal_id = ? AND closed_at >= ? AND status = 'done' AND NOT children AND "
        "(kind = 'agent' AND closed_by IS NOT 'kernel' OR "
        "EXISTS (SELECT 1 FROM changes WHERE todo = number AND files))"
    )
    return _page(db, todos.get, rows, "closed_at DESC, number DESC", goal_id, since)


def work_left(db: Database, goal_id: str) -> tuple[list[Todo], int]:
    rows = "todos WHERE goal_id = ? AND closed_at IS NULL AND kind = 'agent' AND NOT children"
    order = "last_turn IS NULL, priority, rank, number"
    return _page(db, todos.get, rows, order, goal_id, most=_MOST_LEFT)


def given_up(db: Database, goal_id: str, since: float, ending: str) -> tuple[list[Todo], int]:
    rows = "todos WHERE goal_id = ? AND closed_at >= ? AND ending = ? AND kind = 'agent'"
    return _page(db, todos.get, rows, "closed_at DESC, number DESC", goal_id, since, ending)


def decisions(db: Database, goal_id: str, since: float) -> tuple[list[Gate], int]:
    rows = f"gates WHERE goal_id = ? AND answered_at >= ? AND {_ABOUT_THE_WORK}"
    return _page(db, gates.get, rows, "answered_at DESC, number DESC", goal_id, since)


def open_questions(db: Database, goal_id: str) -> tuple[list[Gate], int]:
    rows = f"gates WHERE goal_id = ? AND answered_at IS NULL AND {_ABOUT_THE_WORK}"
    return _page(db, gates.get, rows, "number", goal_id)


def lessons_since(db: Database, goal_id: str, since: float) -> tuple[list[str], int]:
    """The latest that are kept, oldest first."""
    rows = "lessons WHERE goal_id = ? AND dropped_at IS NULL AND at >= ?"
    latest = db.values(f"SELECT text FROM {rows} ORDER BY id DESC LIMIT {_MOST}", goal_id, since)
    return latest[::-1], db.value(f"SELECT count(*) FROM {rows}", goal_id, since)


def workdirs(db: Database, goal_id: str) -> list[str]:
    """Where the goal has lately been worked on."""
    lately = "SELECT workdir FROM evidence WHERE goal_id = ? ORDER BY id DESC LIMIT 2000"
    return db.values(f"SELECT DISTINCT workdir FROM ({lately}) WHERE workdir GLOB '/*'", goal_id)


def totals(db: Database, goal_id: str, since: float) -> dict[str, int]:
    closed = "todos WHERE goal_id = ?1 AND closed_at >= ?2 AND kind <> 'gate' AND status ="
    rows = {
        "open_gates": "gates WHERE goal_id = ?1 AND answered_at IS NULL",
        "decisions": "gates WHERE goal_id = ?1 AND answered_at >= ?2",
        "completed": f"{closed} 'done'",
        "open_with_evidence": "todos WHERE goal_id = ?1 AND closed_at IS NULL AND "
        "(SELECT at >= ?2 FROM evidence WHERE todo = number ORDER BY id DESC LIMIT 1)",
        "dropped": f"{closed} 'dropped'",
    }
    counts = ", ".join(f"(SELECT count(*) FROM {each})" for each in rows.values())
    return dict(zip(rows, db.execute(f"SELECT {counts}", goal_id, since).fetchone(), strict=True))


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
