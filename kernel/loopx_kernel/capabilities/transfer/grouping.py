"""Works out which of an import's staged items are parents, and links their children."""

from loopx_kernel.capabilities.transfer.records import Place
from loopx_kernel.capabilities.transfer.staging import FINISHED
from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.refusals import InvalidInput, Refusal
from loopx_kernel.core.operators import parents
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Transaction

_CHILD = "SELECT 1 FROM incoming c WHERE c.parent = incoming.ref AND"
# Older todos that the file has put under another parent, and that have not been moved here.
_MOVED = (
    "FROM incoming i JOIN todos t ON t.number = i.todo LEFT JOIN imports o ON o.todo = i.todo "
    "WHERE NOT (is_new OR is_own) AND t.kind <> 'gate' AND t.parent IS o.parent "
    "AND (i.under, i.is_optional) IS NOT (o.parent, coalesce(o.is_optional, 0))"
)


def arrange(db: Database, place: Place, now: float) -> None:
    """Mark the items that group others, and give each the status that its children make."""
    db.execute("CREATE INDEX incoming_by_parent ON incoming (parent) WHERE parent NOTNULL")
    unplaced = "ref IN (SELECT parent FROM incoming WHERE parent NOTNULL) AND NOT is_group"
    # From here on, `is_group` is a parent's level: 1 for the topmost.
    is_below = "parent IS NULL OR parent NOT IN (SELECT ref FROM incoming)"
    levels = 0
    while db.execute(
        f"UPDATE incoming SET is_group = ? WHERE {unplaced} AND ({is_below})", levels + 1
    ).rowcount:
        inputs.require_shallow(levels := levels + 1)
        is_below = f"parent IN (SELECT ref FROM incoming WHERE is_group = {levels})"
        db.execute(
            "UPDATE incoming SET status = 'dropped', closed_at = ? WHERE closed_at IS NULL AND "
            "parent IN (SELECT ref FROM incoming WHERE is_group = ? AND status = 'dropped')",
            *(now, levels),
        )
    if line := db.value(f"SELECT line FROM incoming WHERE {unplaced}"):
        place.line = line
        raise InvalidInput(
            "dependency_cycle", "This todo would be its own parent: that is a cycle."
        )
    for level in range(levels, 0, -1):
        is_over = (
            f"EXISTS ({_CHILD} c.closed_at) "
            f"AND NOT EXISTS ({_CHILD} c.closed_at IS NULL AND NOT c.is_optional)"
        )
        db.execute(
            f"UPDATE incoming SET closed_at = iif({is_over}, coalesce(closed_at, ?), NULL), "
            f"status = CASE WHEN NOT ({is_over}) THEN iif(status IN {FINISHED}, 'open', status) "
            f"WHEN EXISTS ({_CHILD} c.status = 'done') THEN 'done' ELSE 'dropped' END "
            "WHERE is_group = ?",
            *(now, level),
        )


def resolve_parents(tx: Transaction, goal_id: str) -> int:
    """Resolve each item's parent to a todo's number.

    An existing todo that is being worked on or has a check cannot become a parent, and depends on
    its children instead. Returns how many of those there are.
    """
    db = tx.db
    db.execute("UPDATE incoming AS c SET under = p.todo FROM incoming p WHERE p.ref = c.parent")
    db.execute(
        "CREATE TEMP TABLE absent AS SELECT rowid AS item, digest(parent) AS key FROM incoming "
        "WHERE parent NOTNULL AND under IS NULL"
    )
    db.execute("CREATE INDEX absent_by_key ON absent (key)")
    db.execute(
        "UPDATE incoming SET under = number FROM absent JOIN imports o USING (key) "
        "JOIN todos ON number = o.todo WHERE incoming.rowid = item AND goal_id = ?",
        goal_id,
    )
    db.execute("DROP TABLE absent")
    # Trackers let an epic and its tasks block each other. Grouping makes those links redundant.
    db.execute(
        "DELETE FROM incoming_links WHERE (todo, needs) IN (SELECT todo, under FROM incoming "
        "WHERE under NOTNULL UNION ALL SELECT under, todo FROM incoming WHERE under NOTNULL)"
    )
    unfit = []
    for number in db.values(
        "SELECT DISTINCT under FROM incoming i JOIN todos p ON p.number = under "
        "LEFT JOIN imports o ON o.todo = i.todo WHERE i.todo NOTNULL AND under IS NOT o.parent"
    ):
        try:
            parents.require_may_group(tx, todos.get(db, number), goal_id)
        except Refusal:
            unfit.append(number)
    if unfit:
        strays = "under IN (SELECT value FROM json_each(?1)) AND todo NOTNULL"
        links = f"SELECT under, todo FROM incoming WHERE {strays}"
        db.execute(f"INSERT OR IGNORE INTO incoming_links {links}", str(unfit))
        db.execute(f"UPDATE incoming SET under = NULL WHERE {strays}", str(unfit))
        lone = "todo IN (SELECT value FROM json_each(?))"
        db.execute(f"UPDATE incoming SET is_group = 0 WHERE {lone}", str(unfit))
    return len(unfit)


def has_groups(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM incoming WHERE under NOTNULL AND is_new"))


def count_new(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM incoming WHERE is_group AND is_new"))


def count_moves(db: Database) -> int:
    return int(db.value(f"SELECT count(*) {_MOVED}"))


def move(tx: Transaction, place: Place) -> bool:
    """Move existing todos to the parents that the file gives them.

    The caller checks for a cycle.
    """
    sql = f"SELECT line, i.todo, under, i.is_optional {_MOVED} ORDER BY line"
    moved = tx.db.execute(sql).fetchall()
    for place.line, number, parent, is_optional in moved:
        todo = todos.get(tx.db, number)
        is_loosened = todo.parent is not None or is_optional
        tx.require(authority.REGROUP if is_loosened else authority.EDIT, todo)
        tx.change(events.TODO_EDITED, todo, parent=parent, is_optional=bool(is_optional))
    return bool(moved)


def follow(tx: Transaction) -> None:
    """Close or reopen each parent that has gained or lost a child."""
    moves = "FROM incoming i LEFT JOIN imports o USING (todo) WHERE (i.parent NOTNULL OR o.parent)"
    moves += " AND NOT is_own AND todo AND (under, i.is_optional) IS NOT (o.parent, o.is_optional)"
    for number in tx.db.values(f"SELECT under {moves} UNION SELECT o.parent {moves}"):
        tx.follow_children(number)
