"""An import's items, staged in temporary tables so that memory does not grow with the file."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from loopx_kernel.capabilities.transfer.records import ImportedStatus, ImportedTodo
from loopx_kernel.core.model import events, times
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database


class Item(NamedTuple):
    line: int
    ref: str
    parent: str | None
    key: str
    likeness: str | None
    short_key: str | None
    own_id: str | None
    title_digest: str
    description_digest: str
    is_described: bool
    priority: int | None
    status: ImportedStatus
    title: str
    description: str
    created_at: float
    closed_at: float | None
    is_optional: bool
    reason: str
    wake_at: float | None
    sort_key: str | None


class Change(NamedTuple):
    """An item that differs from what its file said the last time."""

    line: int
    todo: int
    title: str
    description: str
    priority: int | None
    status: ImportedStatus
    reason: str
    is_described: bool
    is_group: bool
    wake_at: float | None
    old_title_digest: str | None
    """None, like the other old values, for a todo that was added here and not by an import."""
    old_description_digest: str | None
    old_priority: int | None
    old_status: ImportedStatus | None
    old_reason: str | None


_EVENT_CHARS = 130
_STAGING = (
    f"CREATE TEMP TABLE incoming ({', '.join(Item._fields)}, "
    "todo INTEGER, is_new DEFAULT 0, is_own DEFAULT 0, is_group DEFAULT 0, under INTEGER, "
    "former_key, former_likeness, unmet DEFAULT 0)",
    "CREATE TEMP TABLE remnants (line, key, likeness, is_open, held_its_heirs, todo INTEGER)",
    "CREATE TEMP TABLE heirs (remnant INTEGER, heir)",
    "CREATE TEMP TABLE incoming_blockers (item INTEGER, ref, key, finished, needs INTEGER)",
    "CREATE TEMP TABLE incoming_notes (item INTEGER, text)",
    # The items whose file says nothing of what they wait for.
    "CREATE TEMP TABLE incoming_silent (item INTEGER PRIMARY KEY)",
    """CREATE TEMP TABLE incoming_links (
        todo INTEGER, needs INTEGER, PRIMARY KEY (todo, needs)) WITHOUT ROWID""",
)
FINISHED = "('done', 'dropped')"
_STAGE = (
    f"INSERT INTO incoming ({', '.join(Item._fields)}) VALUES (?{', ?' * (len(Item._fields) - 1)})"
)


def digest(text: str) -> str:
    return text and blake2b(text.encode(), digest_size=10).hexdigest()


def begin(db: Database) -> None:
    db.connection.create_function("digest", 1, digest)
    for statement in _STAGING:
        db.execute(statement)


def end(db: Database) -> None:
    for statement in _STAGING:
        db.execute(f"DROP TABLE {statement.split()[3]}")


def stage(db: Database, batch: Sequence[tuple[int, Item, ImportedTodo]]) -> None:
    """Stage a batch of (position in the file, row, item with its blockers and notes)."""
    many = db.connection.executemany
    many(_STAGE, (row for _, row, _ in batch))
    many("INSERT INTO incoming_silent VALUES (?)", ([n] for n, _, i in batch if i.after is None))
    many(
        "INSERT INTO incoming_blockers VALUES (?, ?, NULL, ?, NULL)",
        ((n, *blocker) for n, _, item in batch for blocker in item.after or ()),
    )
    many("INSERT INTO incoming_notes VALUES (?, ?)", ((n, t) for n, _, i in batch for t in i.notes))


def repeated_ref(db: Database) -> tuple[int, str] | None:
    """The line and name of an item that the file has twice."""
    db.execute("CREATE INDEX incoming_by_ref ON incoming (ref)")
    sql = "SELECT max(line), ref FROM incoming GROUP BY ref HAVING count(*) > 1 LIMIT 1"
    found: tuple[int, str] | None = db.execute(sql).fetchone()
    return found


def number_new(db: Database, first: int, *, with_finished: bool) -> int:
    """Number the unpaired items, by sort key and then in the file's order. Returns how many."""
    return db.execute(
        "UPDATE incoming SET todo = number, is_new = 1 FROM ("
        "SELECT rowid AS item, ?1 - 1 + row_number() "
        "OVER (ORDER BY sort_key NULLS LAST, line, rowid) AS number "
        f"FROM incoming WHERE todo IS NULL AND (?2 OR status NOT IN {FINISHED})) "
        "WHERE incoming.rowid = item",
        *(first, with_finished),
    ).rowcount


def resolve_blockers(db: Database, goal_id: str) -> None:
    """Resolve blockers' names to todo numbers. An item with an unknown blocker comes in blocked."""
    db.execute(
        "UPDATE incoming_blockers AS b SET needs = i.todo, finished = 1 "
        "FROM incoming i WHERE i.ref = b.ref"
    )
    db.execute("UPDATE incoming_blockers SET key = digest(ref) WHERE needs IS NULL")
    db.execute("CREATE INDEX blockers_by_key ON incoming_blockers (key) WHERE needs IS NULL")
    db.execute(
        "UPDATE incoming_blockers AS b SET needs = number FROM imports JOIN todos ON number = todo "
        "WHERE b.needs IS NULL AND imports.key = b.key AND goal_id = ?",
        goal_id,
    )
    db.execute(
        "UPDATE incoming SET status = 'blocked', "
        "reason = 'It waits for ' || substr(refs, 1, 1000) || ', not imported' "
        "FROM (SELECT item, group_concat(ref, ', ') AS refs FROM incoming_blockers "
        "WHERE needs IS NULL AND NOT finished GROUP BY item) "
        "WHERE incoming.rowid = item AND status = 'open'"
    )
    db.execute(
        "INSERT OR IGNORE INTO incoming_links "
        "SELECT todo, needs FROM incoming_blockers JOIN incoming ON incoming.rowid = item "
        "WHERE todo IS NOT NULL AND needs IS NOT NULL "
        # A dependency on a gate would be met by a rejection too.
        "AND NOT EXISTS (SELECT 1 FROM gates WHERE number IN (todo, needs))"
    )


def link_new(db: Database) -> int:
    """Link the new todos before they are inserted, so that each todo is written only once."""
    db.execute(
        "UPDATE incoming SET unmet = open FROM (SELECT l.todo AS waiting, count(*) AS open "
        "FROM incoming_links l LEFT JOIN todos old ON old.number = needs WHERE iif(old.number, "
        "old.closed_at, (SELECT closed_at FROM incoming WHERE todo = needs)) IS NULL GROUP BY 1) "
        "WHERE todo = waiting AND is_new"
    )
    links = "SELECT todo, needs FROM incoming_links WHERE todo >= ?"
    return db.execute(f"INSERT INTO dependencies {links}", todos.next_number(db)).rowcount


def insert_new(db: Database, goal_id: str, plan: int, actor: str, now: float) -> None:
    db.connection.create_function("iso", 1, times.iso)
    db.execute(
        "INSERT INTO todos (number, goal_id, title, description, priority, rank, status, reason, "
        "stopped_by, created_by, created_at, closed_by, closed_at, "
        "parent, is_optional, plan, unmet, wake_at, resume_when) "
        "SELECT todo, ?1, title, description, coalesce(priority, 2), todo, status, "
        "iif(closed_at, '', reason), iif(status IN ('blocked', 'deferred'), ?2, NULL), ?2, "
        "created_at, iif(closed_at NOTNULL, ?2, NULL), closed_at, under, is_optional, ?3, unmet, "
        "iif(status = 'deferred', wake_at, NULL), "
        "iif(status = 'deferred', 'resume_at:' || iso(wake_at), NULL) "
        "FROM incoming WHERE is_new AND todo NOTNULL ORDER BY todo",
        *(goal_id, actor, plan),
    )
    db.execute(
        "INSERT INTO events (at, goal_id, todo, actor, kind, text) "
        "SELECT ?, ?, todo, ?, ?, substr(title, 1, ?) "
        "FROM incoming WHERE is_new AND todo NOTNULL ORDER BY todo",
        *(now, goal_id, actor, events.TODO_ADDED, _EVENT_CHARS),
    )
    db.execute(
        "INSERT INTO evidence (goal_id, todo, kind, author, at, text) "
        "SELECT ?, todo, 'note', ?, ?, text FROM incoming_notes n "
        "JOIN incoming ON incoming.rowid = item WHERE is_new ORDER BY n.rowid",
        *(goal_id, actor, now),
    )


_NEW_LINKS = (
    "FROM incoming_links l JOIN incoming i USING (todo) WHERE NOT is_new AND NOT EXISTS "
    "(SELECT 1 FROM imported_dependencies d WHERE (d.todo, d.needs) = (l.todo, l.needs)) "
    "AND NOT EXISTS (SELECT 1 FROM dependencies d WHERE (d.todo, d.needs) = (l.todo, l.needs))"
)
# A file can remove only links between its own items.
_ENDED_LINKS = (
    "FROM imported_dependencies d JOIN incoming i USING (todo) "
    "WHERE NOT is_own AND i.rowid NOT IN incoming_silent "
    "AND EXISTS (SELECT 1 FROM incoming WHERE incoming.todo = d.needs "
    # Keep a link to finished work: it blocks nothing, and matters if that work is reopened.
    f"AND (status NOT IN {FINISHED} OR under = d.todo)) AND NOT EXISTS "
    "(SELECT 1 FROM incoming_links l WHERE (d.todo, d.needs) = (l.todo, l.needs))"
)


def changed_links(db: Database, *, ended: bool) -> Iterator[tuple[int, int, int]]:
    """The line, todo and need of each link that older todos have gained, or lost."""
    which = _ENDED_LINKS if ended else _NEW_LINKS
    # Sorting makes SQLite read them all before the caller starts to change the tables.
    return db.execute(f"SELECT line, todo, needs {which} ORDER BY line")


def link(db: Database) -> int:
    """Returns how many dependencies the older todos have gained."""
    added = db.execute(f"INSERT INTO dependencies SELECT todo, needs {_NEW_LINKS}").rowcount
    db.execute(
        "DELETE FROM imported_dependencies "
        f"WHERE (todo, needs) IN (SELECT todo, needs {_ENDED_LINKS})"
    )
    db.execute("INSERT OR IGNORE INTO imported_dependencies SELECT * FROM incoming_links")
    return added


def item_of(db: Database, number: int) -> tuple[int, str] | None:
    """The line and title of the item that is paired with this todo."""
    sql = "SELECT line, title FROM incoming WHERE todo = ?"
    found: tuple[int, str] | None = db.execute(sql, number).fetchone()
    return found


_OLD = "o.title_digest, o.description_digest, o.priority, o.status, o.reason"
_CHANGED = (
    "FROM incoming i LEFT JOIN imports o ON o.todo = i.todo AND NOT is_own "
    "WHERE i.todo NOTNULL AND NOT is_new AND "
    "(i.title_digest, i.description_digest, i.priority, i.status, i.reason) IS NOT "
    f"({_OLD})"
)


def count_changes(db: Database) -> int:
    return int(db.value(f"SELECT count(*) {_CHANGED}"))


def changes(db: Database, depths: Sequence[int]) -> Iterator[Change]:
    """The changed items, dependencies first, so that one import can complete a whole chain."""
    db.connection.create_function("depth", 1, depths.__getitem__)
    rows = db.execute(
        "SELECT line, i.todo, title, description, i.priority, i.status, i.reason, is_described, "
        f"is_group, wake_at, {_OLD} {_CHANGED} ORDER BY depth(i.todo), line"
    )
    return map(Change._make, rows)


def remember(db: Database, plan: int) -> None:
    names = ("key", "short_key", "likeness", "title_digest", "description_digest")
    columns = (*names, "priority", "status", "reason", "is_optional", "parent")
    ours, theirs = (", ".join(f"{side}{c}" for c in columns) for side in ("", "excluded."))
    db.execute(
        f"INSERT INTO imports (todo, {ours}) SELECT todo, {', '.join(columns[:-1])}, under "
        "FROM incoming WHERE todo NOTNULL AND NOT is_own ORDER BY todo "
        f"ON CONFLICT (todo) DO UPDATE SET ({ours}) = ({theirs}) WHERE ({ours}) IS NOT ({theirs})"
    )
    db.execute(
        "UPDATE todos SET plan = ?1 WHERE plan IS NOT ?1 "
        "AND number IN (SELECT todo FROM incoming WHERE NOT (is_new OR is_own))",
        plan,
    )


def numbers(db: Database) -> Iterator[int]:
    sql = "SELECT todo FROM incoming WHERE todo NOTNULL ORDER BY line, rowid"
    return (number for (number,) in db.execute(sql))


def todos_with_events_after(db: Database, event_id: int, below: int) -> Iterator[int]:
    sql = "SELECT DISTINCT todo FROM events NOT INDEXED WHERE id > ? AND todo < ? ORDER BY todo"
    return (number for (number,) in db.execute(sql, event_id, below))
