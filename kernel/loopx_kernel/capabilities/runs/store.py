"""Runs, their cycles, and the owner's opening of the project to agents' runs."""

import os
from collections.abc import Iterable
from typing import Any

from loopx_kernel.capabilities.runs import folders
from loopx_kernel.capabilities.runs.records import (
    FILES_RESTORED,
    Cycle,
    CycleResult,
    Outcome,
    Run,
    RunSettings,
)
from loopx_kernel.capabilities.runs.rules import MAX_CYCLES
from loopx_kernel.core.model.decision import Tally
from loopx_kernel.core.model.events import TODO_COMPLETED
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.rules.proof import check_for
from loopx_kernel.core.store import family, goals, todos, waiting
from loopx_kernel.core.store.database import Database, Query

_MOST_WEIGHED = 500
_LONGEST_CHAIN = 100
_FIGURES = ("has_tokens", "has_cost")
_FROM_TURNS = {
    name: "NOT EXISTS (SELECT 1 FROM cycles c CROSS JOIN turns ON turns.id = c.turn "
    f"WHERE c.run = runs.id AND NOT {name})"
    for name in _FIGURES
}
_RUNS = f"SELECT root, way, {', '.join(_FROM_TURNS.get(f, f) for f in Run._fields)} FROM runs"
_FROM_OTHERS = {"todo_id": "t.id", "title": "t.title"} | {
    name: f"(SELECT {name} FROM turns WHERE id = c.turn)" for name in _FIGURES
}
_CYCLE_COLUMNS = (_FROM_OTHERS.get(name, f"c.{name}") for name in Cycle._fields)
_cycles = Query(Cycle._make, _CYCLE_COLUMNS, "cycles c CROSS JOIN todos t ON t.number = c.todo")
_ANSWER = "(SELECT decision FROM gates WHERE number = c.gate)"
_RESTORES = f"FROM events WHERE kind = '{FILES_RESTORED}'"
_UNDO = "json_extract(data, '$.undo')"


def _runs(db: Database, clauses: str, *parameters: object) -> list[Run]:
    found, root = [], os.path.dirname(os.path.dirname(db.path))
    for root_then, way, *fields, settings in db.execute(f"{_RUNS} {clauses}", *parameters):
        run = Run._make((*fields, RunSettings(**settings)))
        found.append(run._replace(workdir=folders.followed(root, run.workdir, root_then, way)))
    return found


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
    """Limit the run to these todos. A parent brings in all the todos below it."""
    for number in numbers:
        sql = f"{family.BELOW} INSERT OR IGNORE INTO run_todos SELECT ?, n FROM below"
        db.execute(sql, number, run_id)


def newcomers(db: Database, run_id: int) -> list[int]:
    """The open todos that were put under one of the run's todos after it was queued."""
    has = "EXISTS (SELECT 1 FROM run_todos WHERE run = ?1 AND todo = {})"
    return db.values(
        f"{family.PARENTS} SELECT number FROM parents CROSS JOIN todos ON parent = n "
        f"WHERE {has.format('n')} AND NOT {has.format('number')} AND closed_at IS NULL",
        run_id,
    )


def usual_check(db: Database, run: Run) -> str | None:
    """The commonest check among the run's todos. A run's `--check` is kept only on them."""
    command: str | None = db.value(
        "SELECT check_command FROM run_todos JOIN todos ON number = todo WHERE run = ? "
        "AND NOT children AND check_command IS NOT '' AND (closed_at IS NULL OR closed_at > ?) "
        "GROUP BY check_command ORDER BY count(*) DESC, check_command IS NULL LIMIT 1",
        *(run.id, run.created_at),
    )
    return command


def open_todos(db: Database, run_id: int, limit: int) -> list[Todo]:
    """The run's open todos: first those that are free to run, then those that only a gate holds."""
    where = "WHERE number IN (SELECT todo FROM run_todos WHERE run = ?) AND closed_at IS NULL"
    # Include a parent only if it is holding its children back.
    where += " AND (NOT children OR status <> 'open' OR open_gates)"
    is_after = "unmet > (children > 0)"
    order = f"ORDER BY stage = 'waiting', {is_after}, open_gates = 0, priority, rank, number"
    return todos.select(db, f"{where} {order} LIMIT ?", run_id, limit)


def _todos_of(run: Run) -> str:
    """A FROM and WHERE for the run's todos, to extend with AND. ?1 is the goal and ?2 the run."""
    if run.is_limited:
        return "run_todos CROSS JOIN todos ON number = todo WHERE run = ?2 AND goal_id = ?1"
    return "todos INDEXED BY todos_in_order WHERE goal_id = ?1"


def most_pressing(db: Database, run: Run) -> list[int]:
    """The first ready todos: by priority, then by how many open ones wait for them."""
    # Siblings that no todo depends on directly hold back the same work, so count it once for all.
    is_named = (
        "EXISTS (SELECT 1 FROM dependencies WHERE needs = number) OR EXISTS (SELECT 1 FROM todos s "
        "INDEXED BY todos_deferred WHERE s.status = 'deferred' "
        "AND s.resume_when = 'todo_done:' || todos.id)"
    )
    group = f"CASE WHEN {is_named} THEN number WHEN NOT is_optional THEN parent END"
    ready = db.execute(
        f"SELECT number, priority, {group} FROM {_todos_of(run)} AND stage = 'ready' "
        f"{todos.IN_ORDER} LIMIT ?3",
        *(run.goal_id, run.id, _MOST_WEIGHED),
    ).fetchall()
    samples = {group: number for number, _, group in ready if group and len(ready) > 1}
    most = waiting.most_counted(len(samples))
    weights = {g: min(len(waiting.behind(db, [n], most)), most) for g, n in samples.items()}
    return [row[0] for row in sorted(ready, key=lambda row: (row[1], -weights.get(row[2], 0)))]


def is_one_chain(db: Database, run: Run) -> bool:
    """Whether the run has several todos left, and each waits for the one before."""
    left = db.values(
        f"SELECT number FROM {_todos_of(run)} AND stage IN ('ready', 'waiting') "
        "AND kind = 'agent' AND NOT children LIMIT ?3",
        *(run.goal_id, run.id, _LONGEST_CHAIN + 1),
    )
    if not 1 < len(left) <= _LONGEST_CHAIN:
        return False
    # In a chain, each todo has a different number of the others waiting for it.
    counts = set[int]()
    for number in left:
        count = len(waiting.behind(db, [number], _MOST_WEIGHED).intersection(left))
        if count in counts:
            return False
        counts.add(count)
    return True


def cycles_in_progress(db: Database) -> list[Cycle]:
    sql = "SELECT id FROM cycles INDEXED BY cycles_in_progress WHERE ended_at IS NULL"
    return [cycle(db, cycle_id) for cycle_id in db.values(sql)]


def limited_until(db: Database, run: Run, roles: Iterable[str], now: float) -> float | None:
    """When the engines of these roles may be used again, whichever run met their limit."""
    accounts = set(map(run.settings.account, roles))
    where = "INDEXED BY runs_live WHERE ended_at IS NULL AND resumes_at > ?"
    limited = (r for r in _runs(db, where, now) if r.settings.account(r.limited_role) in accounts)
    return max((r.resumes_at for r in limited if r.resumes_at), default=None)


def cycle(db: Database, cycle_id: int) -> Cycle:
    return _cycles(db, "WHERE c.id = ?", cycle_id)[0]


def add_cycle(db: Database, **row: object) -> Cycle:
    """Insert a cycle, and clear the run's reason for waiting."""
    gone_on = "cycles = cycles + 1, reason = '', output = NULL, resumes_at = NULL"
    db.execute(f"UPDATE runs SET {gone_on} WHERE id = ?", row["run"])
    return cycle(db, db.insert("cycles", row))


def update_cycle(db: Database, cycle_id: int, **fields: object) -> None:
    db.update("cycles", {"id": cycle_id}, fields)


def end_cycle(db: Database, cycle: Cycle, outcome: Outcome, now: float) -> None:
    kept = {f: getattr(outcome, f) for f in ("result", "notes", "checkpoint", "tokens", "cost")}
    update_cycle(db, cycle.id, **kept, output=outcome.output or None, ended_at=now)
    spend = "UPDATE runs SET tokens = tokens + ?, cost = cost + ? WHERE id = ?"
    db.execute(spend, outcome.tokens, outcome.cost, cycle.run)


def began_under(db: Database, cycle_id: int) -> dict[str, Any]:
    """The watched fields as they were when the cycle began, or {} once it has ended."""
    return db.value("SELECT terms FROM cycles WHERE id = ? AND ended_at IS NULL", cycle_id) or {}


def cycles_of(db: Database, run_id: int, limit: int) -> list[Cycle]:
    """The run's latest cycles, oldest first."""
    return _cycles(db, "WHERE run = ? ORDER BY c.id DESC LIMIT ?", run_id, limit)[::-1]


def last_in_each_worktree(db: Database, run_id: int) -> list[Cycle]:
    sql = "SELECT max(id) FROM cycles WHERE run = ? AND workdir IS NOT NULL GROUP BY workdir"
    return [cycle(db, cycle_id) for cycle_id in db.values(sql, run_id)]


def results_of(db: Database, run_id: int, limit: int) -> list[CycleResult | None]:
    sql = "SELECT result FROM cycles WHERE run = ? ORDER BY id DESC LIMIT ?"
    return db.values(sql, run_id, limit)[::-1]


def last_passed(db: Database, run_id: int) -> Cycle | None:
    where = "WHERE run = ? AND result IN ('pass', 'ship') AND c.workdir IS NULL"
    return _cycles.first(db, f"{where} ORDER BY c.id DESC", run_id)


def cycles_on(db: Database, number: int) -> list[Cycle]:
    """The todo's ended cycles since it was last completed, latest first.

    Those that were interrupted or rate-limited are left out.
    """
    completed = f"SELECT max(at) FROM events WHERE todo = ?1 AND kind = '{TODO_COMPLETED}'"
    where = (
        f"WHERE c.todo = ?1 AND c.started_at > coalesce(({completed}), 0) "
        "AND result NOT IN ('rate_limited', 'interrupted')"
    )
    return _cycles(db, f"{where} ORDER BY c.id DESC LIMIT ?2", number, 3 * MAX_CYCLES)


def stretches_on(db: Database, number: int) -> list[tuple[str, str | None]]:
    """The checkpoints between which the todo was worked on, since it was last completed.

    Consecutive cycles form one stretch. The last has no end, as it goes on to the present.
    """
    completed = f"SELECT max(at) FROM events WHERE todo = ?1 AND kind = '{TODO_COMPLETED}'"
    where = f"todo = ?1 AND started_at >= coalesce(({completed}), 0)"
    found: list[tuple[str, str | None]] = []
    for start, end in db.execute(
        f"SELECT baseline, checkpoint FROM cycles WHERE {where} ORDER BY id", number
    ):
        goes_on = found and found[-1][1] in (start, None)
        found.append((found.pop()[0] if goes_on else start, end))
    return found


def with_rejected_trespass(db: Database) -> list[Cycle]:
    return _cycles(db, f"WHERE trespasses <> '[]' AND {_ANSWER} = 'reject' ORDER BY c.id DESC")


def approved_outputs(db: Database) -> frozenset[str]:
    where = f"WHERE trespasses <> '[]' AND is_checks_doing AND {_ANSWER} = 'approve'"
    return frozenset().union(*db.values(f"SELECT trespasses FROM cycles c {where}"))


def passed_since(db: Database, workdir: str, moment: float) -> list[int]:
    """The todos whose check has passed in this folder since `moment`."""
    earlier = "SELECT id FROM evidence WHERE at <= ?2 ORDER BY id DESC LIMIT 1"
    sql = (
        f"SELECT DISTINCT todo FROM evidence NOT INDEXED WHERE id > coalesce(({earlier}), 0) "
        "AND kind = 'check' AND passed AND workdir = ?1"
    )
    return db.values(sql, workdir, moment)


def check_of(db: Database, todo: Todo) -> str | None:
    goal = goals.get(db, todo.goal_id)
    return goal and check_for(todo, goal)


def shared_check(db: Database, todo: Todo) -> str | None:
    """The todo's check, or else its goal's, if another todo needs it too. None if waived."""
    goal, own = goals.get(db, todo.goal_id), check_of(db, todo)
    checks = filter(None, (own, goal and goal.check_command)) if own else ()
    return next((check for check in checks if others_need(db, todo, check)), None)


def starts_red(db: Database, run_id: int, todo: Todo) -> bool:
    """Whether the todo's check is its goal's, and is known to fail on the branch as it is."""
    sql = (
        "SELECT g.check_command FROM runs r CROSS JOIN goals g ON g.id = r.goal_id "
        "CROSS JOIN branches b ON (b.goal_id, b.name) = (g.id, g.branch) "
        "WHERE r.id = ? AND r.red_tip = b.tip"
    )
    return (red := db.value(sql, run_id)) is not None and red == check_of(db, todo)


def others_need(db: Database, todo: Todo, check: str | None, within: Run | None = None) -> bool:
    """Whether another open todo has this check: of the run, or else of the goal."""
    sql = (
        "SELECT 1 FROM todos t JOIN goals g ON g.id = t.goal_id "
        "WHERE t.goal_id = ?1 AND t.closed_at IS NULL AND t.status = 'open' AND t.kind = 'agent' "
        "AND t.number <> ?2 AND NOT t.children "
        "AND coalesce(t.check_command, g.check_command) = ?3 "
        "AND (?4 IS NULL OR t.number IN (SELECT todo FROM run_todos WHERE run = ?4)) LIMIT 1"
    )
    run_id = within.id if within and within.is_limited else None
    return bool(db.value(sql, todo.goal_id, todo.number, check, run_id))


def check_gate(db: Database, todo: Todo) -> int | None:
    """The latest gate about this todo's failing check.

    A gate older than the todo does not count, since the todo may have been added to fix the check.
    """
    number: int | None = db.value(
        "SELECT max(c.gate) FROM cycles c CROSS JOIN gates g ON g.number = c.gate "
        "WHERE c.failing_check = ? AND g.goal_id = ? AND c.gate > ?",
        *(check_of(db, todo), todo.goal_id, todo.number),
    )
    return number


def checkpoints_like(db: Database, prefix: str) -> list[tuple[str, int]]:
    """Each checkpoint with this prefix, and its run. Latest run first."""
    known = (
        "SELECT baseline AS checkpoint, run FROM cycles WHERE workdir IS NULL "
        "UNION SELECT checkpoint, run FROM cycles WHERE workdir IS NULL "
        f"UNION SELECT {_UNDO}, json_extract(data, '$.run') {_RESTORES}"
    )
    sql = f"SELECT * FROM ({known}) WHERE checkpoint GLOB ? || '*' ORDER BY run DESC"
    return db.execute(sql, prefix).fetchall()


def wanted_checkpoints(db: Database, latest: int, most: int) -> set[str]:
    """The checkpoints of the `latest` cycles and restores, and of cycles that may yet be undone."""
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


def sandboxed_engines(db: Database) -> tuple[str, ...]:
    """The engines that had a sandbox when the project was opened to agents' runs."""
    return db.value("SELECT sandboxed FROM run_opening") or ()


def set_opening(db: Database, settings: RunSettings | None, sandboxed: tuple[str, ...]) -> None:
    db.execute("DELETE FROM run_opening")
    if settings:
        db.insert("run_opening", {"id": 1, "settings": settings._asdict(), "sandboxed": sandboxed})


def endings_in_run(db: Database, run_id: int) -> Tally:
    rows = db.execute(
        "SELECT ending, count(*) FROM run_todos JOIN todos ON number = todo "
        "WHERE run = ? AND ending IS NOT NULL AND NOT children GROUP BY ending",
        run_id,
    )
    return Tally(**dict(rows))
