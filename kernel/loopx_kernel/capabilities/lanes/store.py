"""Lanes that have been started."""

from typing import Any, NamedTuple

from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query, encode


class StartedLane(NamedTuple):
    id: int
    goal_id: str
    name: str
    origin: Any
    round_of: int | None
    schedule: int | None
    digest: str | None
    inputs: dict[str, str]
    steps: dict[str, dict[str, Any]]
    """Each step's state, by name.

    The keys are `todo`, `has_gate`, `gate`, `asked` (the question and hash), `tree` (as the
    previous step left it), `returns` (times sent back) and `is_ruled_out`.
    """
    source: str
    facts: dict[str, list[Any]]
    """What its placeholders stand for."""


_select = Query(StartedLane._make, StartedLane._fields, "lanes")


def latest(db: Database, limit: int = 1, **columns: object) -> list[StartedLane]:
    """The latest lanes that match these columns. Rounds of presets are left out by default."""
    columns = {"round_of": None} | columns
    where = " AND ".join(f"{name} IS ?" for name in columns)
    values = map(encode, columns.values())
    return _select(db, f"WHERE {where} ORDER BY id DESC LIMIT ?", *values, limit)


def step_key(lane_id: int, step: str) -> str:
    return f"{lane_id}/{step}"


def parse_step_key(todo: Todo) -> tuple[int, str]:
    lane_id, _, step = (todo.step or "").partition("/")
    return int(lane_id), step


def get(db: Database, lane_id: int) -> StartedLane:
    return _select(db, "WHERE id = ?", lane_id)[0]


def insert(db: Database, **columns: object) -> StartedLane:
    return get(db, db.insert("lanes", columns))


def update(db: Database, lane_id: int, **columns: object) -> None:
    db.update("lanes", {"id": lane_id}, columns)


def needs_approval(db: Database, todo: Todo) -> bool:
    """Whether the todo is a step that has a gate, and is otherwise free to run."""
    if todo.step is None or todo.stage in ("waiting", "done"):
        return False
    lane_id, step = parse_step_key(todo)
    sql = "SELECT json_extract(steps, ?) FROM lanes WHERE id = ?"
    return bool(db.value(sql, f'$."{step}".has_gate', lane_id))


def last_round(db: Database, preset: StartedLane) -> StartedLane | None:
    rounds = latest(db, round_of=preset.id, goal_id=preset.goal_id, name=preset.name)
    return rounds[0] if rounds else None


def was_allowed(db: Database, name: str, source: str) -> bool:
    """Whether the owner has let this very file run its commands before."""
    sql = "SELECT 1 FROM lanes WHERE round_of IS NULL AND name = ? AND has_commands AND source = ?"
    return bool(db.value(sql, name, source))


def todo_of(db: Database, started: StartedLane, step: str) -> Todo | None:
    """The step's card, or the one that has replaced it."""
    number, todo = started.steps[step].get("todo"), None
    while number is not None:
        todo = todos.get(db, number)
        number = todo.superseded_by
    return todo


def completed_since(db: Database, goal_id: str, time: float, limit: int) -> list[Todo]:
    """Completed work, latest first, without gates, monitors and the owner's steps of a lane."""
    return todos.select(
        db,
        "INDEXED BY todos_closed WHERE goal_id = ? AND closed_at > ? AND status = 'done' "
        "AND (kind = 'agent' OR kind = 'owner' AND step IS NULL) ORDER BY closed_at DESC LIMIT ?",
        *(goal_id, time, limit),
    )


def lapsed(db: Database, goal_id: str, now: float, limit: int) -> list[Todo]:
    where = "WHERE goal_id = ? AND holder IS NOT NULL AND lease_expires <= ?"
    clauses = f"INDEXED BY todos_by_expiry {where} ORDER BY lease_expires LIMIT ?"
    return todos.select(db, clauses, goal_id, now, limit)
