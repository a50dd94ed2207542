"""Matches each staged item with the existing todo that it stands for."""

from collections.abc import Iterable

from loopx_kernel.capabilities.transfer.staging import FINISHED
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.store.database import Database

_LIST_WITH_ADDRESSES = Remedy("list_with_addresses", "Export them with their URLs.")
UNPAIRED = (
    "NOT EXISTS (SELECT 1 FROM incoming WHERE incoming.todo = number) "
    "AND NOT EXISTS (SELECT 1 FROM remnants WHERE remnants.todo = number)"
)
_BY_NUMBER = "FROM incoming i JOIN imports o USING (todo) WHERE i.short_key IN (i.key, o.key)"
# Pairs of (item column, todo column) to match on, most reliable first.
_LIKENESSES = (
    *(("former_key", "key"), ("key", "key"), ("short_key", "key"), ("key", "short_key")),
    *(("former_likeness", "likeness"), ("likeness", "likeness")),
)
IMPORTED = "imports JOIN todos ON number = todo WHERE goal_id = ?"
OF_FORMAT_1 = f"{IMPORTED} AND plan IS NULL"


def pair(db: Database, goal_id: str, former_names: Iterable[tuple[str, str, str]]) -> None:
    """Match items with existing todos: by id, by key or by likeness."""
    db.execute("CREATE INDEX incoming_by_todo ON incoming (todo) WHERE todo IS NOT NULL")
    db.execute("CREATE INDEX remnants_by_todo ON remnants (todo) WHERE todo IS NOT NULL")
    if not db.value("SELECT 1 FROM todos WHERE goal_id = ?", goal_id):
        return
    if db.value("SELECT 1 FROM incoming WHERE own_id NOTNULL"):
        pair_by(db, "own_id || title", "id || title", "todos WHERE goal_id = ?", goal_id)
        # The file is an earlier export of these todos, so take only its ticks.
        db.execute(
            "UPDATE incoming SET is_own = 1, priority = NULL, "
            f"status = iif(status IN {FINISHED}, status, 'open') WHERE todo NOTNULL"
        )
    if db.value(f"SELECT 1 FROM {OF_FORMAT_1}", goal_id):
        db.connection.executemany(
            "UPDATE incoming SET former_key = digest(?2), former_likeness = digest(?3) "
            "WHERE ref = ?1",
            former_names,
        )
    for item_name, todo_name in _LIKENESSES:
        pair_by(db, item_name, todo_name, IMPORTED, goal_id)
    if _are_strangers(db):
        db.execute(f"UPDATE incoming SET todo = NULL WHERE rowid IN (SELECT i.rowid {_BY_NUMBER})")
        if db.value("SELECT 1 FROM incoming WHERE key = short_key"):
            message = (
                "These issues have the same numbers as issues imported earlier but different "
                "titles, so they may be from another repository."
            )
            raise Conflict("ambiguous_issues", message, _LIST_WITH_ADDRESSES)
    # Keep the full keys when the new listing has no addresses.
    db.execute(
        "UPDATE incoming AS i SET key = o.key FROM imports o "
        "WHERE o.todo = i.todo AND i.key = i.short_key"
    )


def pair_the_rest(db: Database, goal_id: str) -> None:
    """After the remnants are found, unpair a new plan from old todos, then match by title."""
    if not db.value("SELECT 1 FROM todos WHERE goal_id = ?", goal_id):
        return
    _part_from_finished_plans(db, goal_id)
    db.execute(
        "UPDATE incoming AS i SET description_digest = o.description_digest "
        "FROM imports o WHERE o.todo = i.todo AND NOT is_described"
    )
    # Work that is wanted again must not vanish into a finished todo of the same name.
    others = "todos WHERE goal_id = ? AND number NOT IN (SELECT todo FROM imports)"
    if_finished = f"CASE WHEN status IN {FINISHED} THEN title END"
    pair_by(db, if_finished, if_finished, others, goal_id)
    pair_by(db, "title", "title", f"{others} AND closed_at IS NULL", goal_id)


def _are_strangers(db: Database) -> bool:
    """Whether the issues that matched by number alone seem to be from another repository."""
    same, retitled, rewritten = db.execute(
        "SELECT total(i.title_digest = o.title_digest), total(i.title_digest <> o.title_digest), "
        f"total(is_described AND i.description_digest <> o.description_digest) {_BY_NUMBER}"
    ).fetchone()
    # One new title alone is an issue that was renamed.
    return bool(retitled > same and (retitled > 1 or rewritten))


def _part_from_finished_plans(db: Database, goal_id: str) -> None:
    """Unpair steps that a new plan repeats from a finished one, such as "Run the tests".

    A file with new items is a new plan if it has at most half of the old plan's todos, and none of
    its open ones. The todos of one plan are those with the same creation time.
    """
    if not db.value(
        "SELECT 1 FROM incoming WHERE todo IS NULL AND likeness NOTNULL AND NOT is_group "
        "AND ref NOT IN (SELECT heir FROM heirs JOIN remnants r ON r.rowid = remnant WHERE r.todo)"
    ):
        return
    repeated = db.values(
        "SELECT i.todo FROM incoming i JOIN todos t ON number = i.todo "
        f"WHERE i.likeness NOTNULL AND NOT is_own AND i.status NOT IN {FINISHED} "
        "AND t.created_at IN (SELECT old.created_at FROM imports o "
        "JOIN todos old ON old.number = o.todo LEFT JOIN incoming kept ON kept.todo = o.todo "
        "WHERE goal_id = ? GROUP BY old.created_at HAVING 2 * count(kept.todo) <= count(*) "
        "AND NOT total(kept.todo NOTNULL AND old.closed_at IS NULL))",
        goal_id,
    )
    for number in repeated:
        db.execute("UPDATE incoming SET todo = NULL WHERE todo = ?", number)
        db.execute("DELETE FROM imports WHERE todo = ?", number)


def pair_by(
    db: Database,
    item_value: str,
    todo_value: str,
    among: str,
    goal_id: str,
    table: str = "incoming",
) -> None:
    """Pair items and todos on a value. Where several share it, they are paired in order."""
    if not db.value(f"SELECT 1 FROM {table} WHERE todo IS NULL AND {item_value} NOTNULL"):
        return
    db.execute(
        f"CREATE TEMP TABLE candidates AS SELECT number, {todo_value} AS value, "
        f"row_number() OVER (PARTITION BY {todo_value} ORDER BY number) AS nth "
        f"FROM {among} AND {todo_value} IS NOT NULL AND {UNPAIRED}",
        goal_id,
    )
    db.execute("CREATE INDEX candidates_by_value ON candidates (value, nth)")
    db.execute(
        f"UPDATE {table} SET todo = number FROM ("
        f"SELECT rowid AS item, {item_value} AS value, "
        f"row_number() OVER (PARTITION BY {item_value} ORDER BY line, rowid) AS nth "
        f"FROM {table} WHERE todo IS NULL AND EXISTS (SELECT 1 FROM candidates)) "
        f"JOIN candidates USING (value, nth) WHERE {table}.rowid = item"
    )
    db.execute("DROP TABLE candidates")
