"""Todos, their leases and their dependencies."""

from collections.abc import Iterator, Sequence

from loopx_kernel.core.model import events
from loopx_kernel.core.model.decision import Tally
from loopx_kernel.core.model.records import STAGES, Stage, Todo, TodoKind, TodoStatus
from loopx_kernel.core.store.database import Database, Query

select = Query(Todo._make, Todo._fields, "todos")
IN_ORDER = "ORDER BY priority, rank, number"
# News sorts after every gate and owner's todo. If the owner raises its priority, it is work.
NEWS_PRIORITY = 4
_LAPSED = (
    "INDEXED BY todos_by_expiry "
    "WHERE goal_id = ? AND holder IS NOT NULL AND lease_expires <= ? AND stage = 'running'"
)


def find(db: Database, number: int) -> Todo | None:
    return select.first(db, "WHERE number = ?", number)


def get(db: Database, number: int) -> Todo:
    """A todo that is known to exist."""
    return select(db, "WHERE number = ?", number)[0]


def with_alias(db: Database, alias: str) -> list[Todo]:
    return select(db, "WHERE alias = ?", alias)


def open_with_title(db: Database, goal_id: str, title: str, kind: TodoKind) -> list[Todo]:
    clauses = "WHERE goal_id = ? AND title = ? AND closed_at IS NULL AND kind = ?"
    return select(db, f"INDEXED BY todos_by_title {clauses}", goal_id, title, kind)


def next_number(db: Database) -> int:
    return int(db.value("SELECT max(number) FROM todos") or 0) + 1


def stage_counts(db: Database, goal_id: str) -> dict[Stage, int]:
    rows = db.execute("SELECT stage, todos FROM stage_counts WHERE goal_id = ?", goal_id)
    return dict.fromkeys(STAGES, 0) | dict(rows)


def tally(db: Database, goal_id: str, now: float) -> Tally:
    rows = db.execute(
        "SELECT stage, todos FROM stage_counts WHERE goal_id = ?1 AND stage <> 'done' UNION ALL "
        "SELECT ending, todos FROM ending_counts WHERE goal_id = ?1",
        goal_id,
    )
    kept = Tally(**dict(rows))
    if not kept.running:
        return kept
    sql = f"SELECT count(*), count(nullif(kind, 'agent')) FROM todos {_LAPSED}"
    lapsed, owners = db.execute(sql, goal_id, now).fetchone()
    return kept._replace(
        needs_you=kept.needs_you + owners, running=kept.running - lapsed, lapsed=lapsed - owners
    )


def in_stage(
    db: Database,
    goal_id: str,
    stage: Stage,
    limit: int = -1,
    *,
    kinds: Sequence[TodoKind] = (),
    status: TodoStatus | None = None,
) -> list[Todo]:
    """A page of one column: in working order, or latest first for what is done."""
    where = "WHERE goal_id = ? AND stage = ?"
    if stage == "done":
        where = f"INDEXED BY todos_closed {where} AND closed_at IS NOT NULL"
    order = "ORDER BY closed_at DESC, number DESC" if stage == "done" else IN_ORDER
    if kinds:
        where += f" AND kind IN ({', '.join('?' * len(kinds))})"
    if status:
        # LoopX's programs know a superseded todo as a done one.
        where += " AND (status = ? OR superseded_by)" if status == "done" else " AND status = ?"
    clauses = f"{where} {order} LIMIT ?"
    return select(db, clauses, goal_id, stage, *kinds, *([status] if status else []), limit)


def ready_candidates(db: Database, goal_id: str, agent: str | None) -> Iterator[Todo]:
    """The first ready todo of each `fit`, in working order, except those assigned to others.

    Todos with the same fit can be claimed by the same agents. The column is read from the top until
    a fit repeats. After that it is cheaper to jump through the index from fit to fit.
    """
    seen: set[str] = set()
    in_order = (
        "SELECT number, fit, coalesce(assignee = ?2, 1) FROM todos INDEXED BY todos_in_order "
        f"WHERE goal_id = ?1 AND stage = 'ready' {IN_ORDER}"
    )
    for number, fit, is_open_to_agent in db.execute(in_order, goal_id, agent):
        if fit in seen or not is_open_to_agent:
            break
        seen.add(fit)
        yield get(db, number)
    else:
        return
    ready = "FROM todos INDEXED BY ready_by_fit WHERE goal_id = ?1 AND stage = 'ready'"
    first_of_each = (
        f"WITH RECURSIVE fits(name) AS (SELECT min(fit) {ready} UNION ALL "
        f"SELECT (SELECT min(fit) {ready} AND fit > name) FROM fits WHERE name IS NOT NULL) "
        "SELECT number, fit FROM todos WHERE coalesce(assignee = ?2, 1) AND number IN "
        f"(SELECT (SELECT number {ready} AND fit = name {IN_ORDER} LIMIT 1) FROM fits) {IN_ORDER}"
    )
    for number, fit in db.execute(first_of_each, goal_id, agent):
        if fit not in seen:
            yield get(db, number)


def lapsed(db: Database, goal_id: str, now: float, kind: TodoKind) -> Iterator[Todo]:
    """Todos whose lease has lapsed, in working order."""
    sql = f"SELECT number FROM todos {_LAPSED} AND kind = ? {IN_ORDER}"
    return (get(db, number) for number in db.values(sql, goal_id, now, kind))


def best_held_by(db: Database, goal_id: str, holder: str) -> Todo | None:
    where = "INDEXED BY todos_by_holder WHERE holder = ? AND goal_id = ? AND stage = 'running'"
    return select.first(db, f"{where} {IN_ORDER}", holder, goal_id)


def leased(db: Database, goal_id: str, limit: int = -1) -> list[Todo]:
    """Live and lapsed leases, latest expiry first."""
    where = "INDEXED BY todos_by_expiry WHERE goal_id = ? AND holder IS NOT NULL"
    return select(db, f"{where} ORDER BY lease_expires DESC LIMIT ?", goal_id, limit)


def with_scoped_lease(db: Database) -> list[Todo]:
    """The todos whose leases reserve paths, in any goal, since all goals share one working tree."""
    return select(db, "INDEXED BY todos_with_scoped_lease WHERE lease_scope <> '[]'")


def open_scopes(db: Database, goal_id: str) -> list[Todo]:
    """One open todo for each distinct write scope."""
    where = "WHERE goal_id = ? AND closed_at IS NULL AND (write_scope <> '[]' OR holder NOT NULL)"
    return select(db, f"{where} GROUP BY write_scope, lease_scope", goal_id)


def open_step(db: Database, goal_id: str) -> Todo | None:
    return select.first(db, "WHERE goal_id = ? AND closed_at IS NULL AND step NOT NULL", goal_id)


def next_wake(db: Database, goal_id: str, now: float) -> float | None:
    """The next time at which the clock alone changes something: a lapse, a wake or a due poll."""
    time: float | None = db.value(
        "SELECT min(time) FROM ("
        "SELECT min(wake_at) AS time FROM todos WHERE goal_id = ?1 AND wake_at > ?2 UNION ALL "
        "SELECT min(lease_expires) FROM todos "
        "WHERE goal_id = ?1 AND holder IS NOT NULL AND lease_expires > ?2)",
        *(goal_id, now),
    )
    return time


def due_to_wake(db: Database, goal_id: str, now: float) -> list[Todo]:
    where = "goal_id = ? AND wake_at <= ? AND status = 'deferred'"
    return select(db, f"INDEXED BY todos_by_wake WHERE {where}", goal_id, now)


def due_monitor(db: Database, goal_id: str, now: float) -> Todo | None:
    where = "goal_id = ? AND wake_at <= ? AND status = 'open' AND NOT unmet AND NOT open_gates"
    return select.first(db, f"INDEXED BY todos_by_wake WHERE {where}", goal_id, now)


def unread_news(db: Database, goal_id: str) -> int:
    """How many cards in Needs you are only news, and so do not count as open work."""
    sql = (
        "SELECT count(*) FROM todos INDEXED BY todos_in_order "
        "WHERE goal_id = ? AND stage = 'needs_you' AND priority = ? "
        "AND EXISTS (SELECT 1 FROM events WHERE todo = number AND kind = ?)"
    )
    return int(db.value(sql, goal_id, NEWS_PRIORITY, events.MESSAGE_SENT))


def deferred_until(db: Database, condition: str) -> list[Todo]:
    return select(db, "WHERE status = 'deferred' AND resume_when = ?", condition)


def stuck(db: Database, goal_id: str) -> list[Todo]:
    where = "WHERE goal_id = ? AND stuck AND stage IN ('ready', 'running')"
    return select(db, f"INDEXED BY todos_stuck {where}", goal_id)


def successors(db: Database, number: int) -> list[Todo]:
    return select(db, "WHERE follows = ?", number)


def neighbours(db: Database, todo: Todo, direction: int) -> list[Todo]:
    """The next two todos below (1) or above (-1) this one in its column."""
    sign, way = (">", "ASC") if direction > 0 else ("<", "DESC")
    return select(
        db,
        f"WHERE goal_id = ? AND stage = ? AND (priority, rank, number) {sign} (?, ?, ?) "
        f"ORDER BY priority {way}, rank {way}, number {way} LIMIT 2",
        *(todo.goal_id, todo.stage, todo.priority, todo.rank, todo.number),
    )


def dependencies(db: Database, number: int) -> list[Todo]:
    return select(db, "WHERE number IN (SELECT needs FROM dependencies WHERE todo = ?)", number)


def dependants(db: Database, number: int) -> list[Todo]:
    return select(db, "WHERE number IN (SELECT todo FROM dependencies WHERE needs = ?)", number)


def _comes_after(
    db: Database, later: tuple[int, bool], earlier: tuple[int, bool], moved: int = 0
) -> bool:
    """Whether one point must come after another, however indirectly.

    A point is a todo's start (False) or end (True), since a parent starts before its children and
    ends after them. The `moved` todo counts as having left its parent.
    """
    return bool(
        db.value(
            "WITH RECURSIVE later(n, is_end) AS (VALUES (?3, ?4) "
            "UNION SELECT n, 1 FROM later "
            "UNION SELECT number, 0 FROM later JOIN todos ON parent = n "
            "WHERE NOT is_end AND number <> ?5 "
            "UNION SELECT parent, 1 FROM later JOIN todos ON number = n "
            "WHERE is_end AND parent AND n <> ?5 "
            "UNION SELECT todo, 0 FROM later JOIN dependencies ON needs = n WHERE is_end "
            "UNION SELECT sleeper.number, 0 FROM later JOIN todos t ON t.number = n "
            "JOIN todos sleeper ON sleeper.status = 'deferred' "
            "AND sleeper.resume_when = 'todo_done:' || t.id WHERE is_end) "
            "SELECT 1 FROM later WHERE n = ?1 AND is_end = ?2 LIMIT 1",
            *(*later, *earlier, moved),
        )
    )


def depends_on(db: Database, number: int, other: int) -> bool:
    """Whether `number` cannot be done before `other` may start, however indirectly."""
    return _comes_after(db, (number, True), (other, False))


def would_wait_for_itself(db: Database, child: int, parent: int) -> bool:
    """Whether putting `child` under `parent` would make a cycle."""
    ways = (((parent, False), (child, False)), ((child, True), (parent, True)))
    return any(_comes_after(db, later, earlier, child) for later, earlier in ways)


def lineage(db: Database, todo: Todo) -> list[int]:
    """The todo and those that it replaced, whose record it carries on. Latest first."""
    numbers = [todo.number]
    while todo.follows is not None and (todo := get(db, todo.follows)).superseded_by == numbers[-1]:
        numbers.append(todo.number)
    return numbers


def link(db: Database, number: int, needs: int) -> bool:
    sql = "INSERT OR IGNORE INTO dependencies VALUES (?, ?)"
    return db.execute(sql, number, needs).rowcount > 0


def unlink(db: Database, number: int, needs: int) -> bool:
    sql = "DELETE FROM dependencies WHERE todo = ? AND needs = ?"
    return db.execute(sql, number, needs).rowcount > 0


def update(db: Database, number: int, **fields: object) -> Todo:
    db.update("todos", {"number": number}, fields)
    return get(db, number)
