"""Turns, and what they add up to."""

from collections.abc import Sequence

from loopx_kernel.core.model.records import Budget, Todo, Turn
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query

select = Query(Turn._make, Turn._fields, "turns")


def _latest(db: Database, where: str, *parameters: object) -> Turn | None:
    return select.first(db, f"{where} ORDER BY id DESC", *parameters)


def find(db: Database, turn_id: int | None) -> Turn | None:
    return _latest(db, "WHERE id = ?", turn_id)


def with_instance_id(
    db: Database, goal_id: str | None, agent: str, instance_id: str
) -> Turn | None:
    where = "WHERE agent = ? AND instance_id = ? AND coalesce(goal_id = ?, 1)"
    return _latest(db, f"INDEXED BY turns_by_instance {where}", agent, instance_id, goal_id)


def latest_by(db: Database, goal_id: str | None, agent: str) -> Turn | None:
    """The agent's latest turn in this goal, or in any."""
    if goal_id is not None:
        return _latest(db, "WHERE agent = ? AND goal_id = ?", agent, goal_id)
    per_goal = "SELECT max(id) FROM turns WHERE agent = ? AND goal_id = goals.id"
    return _latest(db, f"WHERE id IN (SELECT ({per_goal}) FROM goals)", agent)


def latest_on(db: Database, number: int, agent: str) -> Turn | None:
    return _latest(db, "INDEXED BY turns_by_todo WHERE todo = ? AND agent = ?", number, agent)


def under_judgment(db: Database, todo: Todo, limit: int) -> list[Turn]:
    """The latest turns that count towards the todo being stuck, latest first."""
    found: list[Turn] = []
    for number in todos.lineage(db, todo):
        where = "WHERE todo = ? AND id > ? AND NOT excused ORDER BY id DESC LIMIT ?"
        found += select(db, where, number, todo.judged_after, limit - len(found))
    return found


def ended_without(db: Database, budget: Budget, figure: str, now: float) -> list[Turn]:
    """The first few ended turns that have not reported this figure, `tokens` or `cost`.

    A turn has ended once it is settled, or once its lease has lapsed or passed to a later turn.
    """
    is_going = (
        "SELECT 1 FROM todos WHERE number = todo AND last_turn = turns.id AND lease_expires > ?"
    )
    where = (
        f"INDEXED BY turns_without_{figure} WHERE budget_id = ? AND NOT has_{figure} AND id > ? "
        f"AND voided_at IS NULL AND (settled_at IS NOT NULL OR NOT EXISTS ({is_going})) LIMIT 10"
    )
    return select(db, where, budget.id, budget.metered_after, now)


def last_agent_on(db: Database, numbers: Sequence[int]) -> str | None:
    turns = (_latest(db, "INDEXED BY turns_by_todo WHERE todo = ?", n) for n in numbers)
    return next((turn.agent for turn in turns if turn), None)


def places_of(db: Database, numbers: Sequence[int], agent: str) -> list[tuple[str, float]]:
    """The folders where the agent worked on these todos, latest first, each with when it began."""
    among = f"todo IN ({', '.join(map(str, numbers))}) AND workdir NOT NULL"
    sql = (
        f"SELECT workdir, min(since) FROM (SELECT workdir, id AS place, files_since AS since "
        f"FROM turns INDEXED BY turns_by_todo WHERE {among} AND agent = ?1 UNION ALL "
        f"SELECT workdir, turn + 0.5, at FROM evidence WHERE {among} AND author = ?1) "
        "GROUP BY workdir ORDER BY max(place) DESC"
    )
    return list(db.execute(sql, agent))


def alongside(db: Database, turn: Turn, workdir: str) -> list[Todo]:
    """The todos that other agents have worked on in this folder since the turn began."""
    lately = "SELECT * FROM turns ORDER BY id DESC LIMIT 500"
    is_going = "settled_at IS NULL AND last_turn = t.id AND lease_expires > ?3"
    return todos.select(
        db,
        f"WHERE EXISTS (SELECT 1 FROM ({lately}) t WHERE t.todo = number AND t.agent <> ?1 "
        f"AND t.workdir = ?2 AND (t.id > ?4 OR t.settled_at > ?3 OR {is_going})) "
        f"AND number IN (SELECT todo FROM ({lately})) AND number <> ?5",
        *(turn.agent, workdir, turn.started_at, turn.id, turn.todo),
    )


def trees_on(db: Database, number: int) -> list[str]:
    return db.values("SELECT tree FROM turns WHERE todo = ? AND tree NOT NULL", number)


def last_id(db: Database) -> int:
    return int(db.value("SELECT max(id) FROM turns") or 0)


def settled_between(db: Database, goal_id: str, start: float, end: float) -> list[Turn]:
    where = "WHERE goal_id = ? AND settled_at >= ? AND settled_at < ?"
    return select(db, where, goal_id, start, end)


def agents_on(db: Database, number: int) -> list[str]:
    return db.values("SELECT DISTINCT agent FROM turns WHERE todo = ?", number)


def update(db: Database, turn: Turn, **fields: object) -> Turn:
    if any(value != getattr(turn, name) for name, value in fields.items()):
        db.update("turns", {"id": turn.id}, fields)
    return turn._replace(**fields)  # type: ignore[arg-type]


def spent_since(db: Database, budget_id: str, start: float) -> tuple[int, int]:
    """The slots charged since `start`: (all, unsettled).

    There is no upper bound on the time, so setting the clock back refunds nothing.
    """
    slots, unsettled = db.execute(
        "SELECT total(slots), total(unsettled) FROM ("
        "SELECT slots, unsettled FROM spend WHERE budget_id = ?1 AND minute > ?3 UNION ALL "
        "SELECT charged, charged * (settled_at IS NULL) FROM turns "
        "WHERE budget_id = ?1 AND started_at > ?2 AND started_at < (?3 + 1) * 60)",
        *(budget_id, start, int(start / 60)),
    ).fetchone()
    return int(slots), int(unsettled)


def start_of_slot(db: Database, budget_id: str, start: float, nth: int) -> float | None:
    """When the turn began that holds the nth oldest slot after `start`."""
    sql = "SELECT started_at, charged FROM turns WHERE budget_id = ? AND started_at > ?"
    for started_at, charged in db.execute(f"{sql} ORDER BY started_at", budget_id, start):
        nth -= charged
        if nth <= 0:
            return float(started_at)
    return None
