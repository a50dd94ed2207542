"""Runs, their cycles, and the owner's opening of the project to agents' runs."""

from collections.abc import Iterable

from loopx_kernel.capabilities.runs.records import Cycle, CycleResult, Run, RunSettings
from loopx_kernel.core.model.decision import Tally
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database

_FIGURES = ("has_tokens", "has_cost")
_FROM_TURNS = {
    name: "NOT EXISTS (SELECT 1 FROM cycles c CROSS JOIN turns ON turns.id = c.turn "
    f"WHERE c.run = runs.id AND NOT {name})"
    for name in _FIGURES
}
_RUNS = f"SELECT {', '.join(_FROM_TURNS.get(name, name) for name in Run._fields)} FROM runs"
_FROM_OTHERS = {"todo_id": "t.id", "title": "t.title"} | {
    name: f"(SELECT {name} FROM turns WHERE id = c.turn)" for name in _FIGURES
}
_CYCLES = (
    f"SELECT {', '.join(_FROM_OTHERS.get(name, f'c.{name}') for name in Cycle._fields)} "
    "FROM cycles c CROSS JOIN todos t ON t.number = c.todo"
)
_ANSWER = "(SELECT decision FROM gates WHERE number = c.gate)"
_RESTORES = "FROM events WHERE kind = 'files_restored'"
_UNDO = "json_extract(data, '$.undo')"


def _runs(db: Database, clauses: str, *parameters: object) -> list[Run]:
    rows = db.execute(f"{_RUNS} {clauses}", *parameters)
    return [Run._make((*row[:-1], RunSettings(**row[-1]))) for row in rows]


def _cycles(db: Database, clauses: str, *parameters: object) -> list[Cycle]:
    return [Cycle._make(row) for row in db.execute(f"{_CYCLES} {clauses}", *parameters)]


def find(db: Database, run_id: int) -> Run | None:
    return next(iter(_runs(db, "WHERE id = ?", run_id)), None)


def get(db: Database, run_id: int) -> Run:
    return _runs(db, "WHERE id = ?", run_id)[0]


def live(db: Database) -> list[Run]:
    """Oldest first."""
    return _runs(db, "INDEXED BY runs_live WHERE ended_at IS NULL ORDER BY id")


def ended(db: Database, goal_id: str | None, limit: int) -> list[Run]:
    """Latest first."""
    where = "goal_id = ?1" if goal_id else "?1 IS NULL"
    clauses = f"WHERE {where} AND ended_at IS NOT NULL ORDER BY id DESC LIMIT ?2"
    return _runs(db, clauses, goal_id, limit)


def update(db: Database, run_id: int, **fields: object) -> Run:
    db.update("runs", {"id": run_id}, fields)
    return get(db, run_id)


def plan_text(db: Database, run_id: int) -> str | None:
    text: str | None = db.value("SELECT plan_text FROM runs WHERE id = ?", run_id)
    return text


def limit_to(db: Database, run_id: int, numbers: Iterable[int]) -> None:
    for number in numbers:
        db.execute("INSERT OR IGNORE INTO run_todos VALUES (?, ?)", run_id, number)


def open_todos(db: Database, run_id: int, limit: int) -> list[Todo]:
    """Those that nothing holds back first, then those that only a gate does."""
    where = "WHERE number IN (SELECT todo FROM run_todos WHERE run = ?) AND closed_at IS NULL"
    order = "ORDER BY stage = 'waiting', unmet > 0, open_gates = 0, priority, rank, number"
    return todos.select(db, f"{where} {order} LIMIT ?", run_id, limit)


def cycle(db: Database, cycle_id: int) -> Cycle:
    return _cycles(db, "WHERE c.id = ?", cycle_id)[0]


def cycles_of(db: Database, run_id: int, limit: int) -> list[Cycle]:
    """The latest ones, oldest first."""
    return _cycles(db, "WHERE run = ? ORDER BY c.id DESC LIMIT ?", run_id, limit)[::-1]


def results_of(db: Database, run_id: int, limit: int) -> list[CycleResult | None]:
    sql = "SELECT result FROM cycles WHERE run = ? ORDER BY id DESC LIMIT ?"
    return db.values(sql, run_id, limit)[::-1]


def last_passed(db: Database, run_id: int) -> Cycle | None:
    where = "WHERE run = ? AND result IN ('pass', 'ship') ORDER BY c.id DESC LIMIT 1"
    return next(iter(_cycles(db, where, run_id)), None)


def cycles_on(db: Database, number: int, limit: int) -> list[Cycle]:
    """The ended ones that had their chance, since the todo was last completed. Latest first."""
    completed = "SELECT max(at) FROM events WHERE todo = ?1 AND kind = 'todo_completed'"
    where = (
        f"WHERE c.todo = ?1 AND c.started_at > coalesce(({completed}), 0) "
        "AND result NOT IN ('rate_limited', 'interrupted')"
    )
    return _cycles(db, f"{where} ORDER BY c.id DESC LIMIT ?2", number, limit)


def with_rejected_trespass(db: Database) -> list[Cycle]:
    return _cycles(db, f"WHERE trespasses <> '[]' AND {_ANSWER} = 'reject' ORDER BY c.id DESC")


def shares_check(db: Database, todo: Todo, check: str | None, run_id: int | None) -> bool:
    """Whether another open todo has this check: of the run, or with None of the goal."""
    sql = (
        "SELECT 1 FROM todos t JOIN goals g ON g.id = t.goal_id "
        "WHERE t.goal_id = ?1 AND t.closed_at IS NULL AND t.status = 'open' AND t.kind = 'agent' "
        "AND t.number <> ?2 AND coalesce(t.check_command, g.check_command) = ?3 "
        "AND (?4 IS NULL OR t.number IN (SELECT todo FROM run_todos WHERE run = ?4)) LIMIT 1"
    )
    return bool(db.value(sql, todo.goal_id, todo.number, check, run_id))


def check_gate(db: Database, todo: Todo, check: str | None) -> int | None:
    """The latest gate on this check. A todo added after it, perhaps to mend it, is left out."""
    number: int | None = db.value(
        "SELECT max(c.gate) FROM cycles c CROSS JOIN gates g ON g.number = c.gate "
        "WHERE c.failing_check = ? AND g.goal_id = ? AND c.gate > ?",
        *(check, todo.goal_id, todo.number),
    )
    return number


def checkpoints_like(db: Database, prefix: str) -> list[tuple[str, int]]:
    """Each checkpoint that starts so, with its run. Latest run first."""
    known = (
        "SELECT baseline AS checkpoint, run FROM cycles UNION SELECT checkpoint, run FROM cycles "
        f"UNION SELECT {_UNDO}, json_extract(data, '$.run') {_RESTORES}"
    )
    sql = f"SELECT * FROM ({known}) WHERE checkpoint GLOB ? || '*' ORDER BY run DESC"
    return db.execute(sql, prefix).fetchall()


def wanted_checkpoints(db: Database, latest: int, most: int) -> set[str]:
    """Of the `latest` cycles and restores, and of cycles that the owner may yet go back on."""
    where = (
        "WHERE c.id > (SELECT max(id) FROM cycles) - ? OR t.closed_at IS NULL "
        f"OR (trespasses <> '[]' AND {_ANSWER} IS NOT 'approve')"
    )
    cycles = _cycles(db, f"{where} ORDER BY c.id DESC LIMIT ?", latest, most)
    undone = db.values(f"SELECT {_UNDO} {_RESTORES} ORDER BY id DESC LIMIT ?", latest)
    return {*undone, *(c.baseline for c in cycles), *(c.checkpoint for c in cycles if c.checkpoint)}


def opening(db: Database) -> RunSettings | None:
    settings = db.value("SELECT settings FROM run_opening")
    return None if settings is None else RunSettings(**settings)


def set_opening(db: Database, settings: RunSettings | None) -> None:
    db.execute("DELETE FROM run_opening")
    if settings:
        db.insert("run_opening", {"id": 1, "settings": settings._asdict()})


def endings_in_run(db: Database, run_id: int) -> Tally:
    rows = db.execute(
        "SELECT ending, count(*) FROM run_todos JOIN todos ON number = todo "
        "WHERE run = ? AND ending IS NOT NULL GROUP BY ending",
        run_id,
    )
    return Tally(**dict(rows))
