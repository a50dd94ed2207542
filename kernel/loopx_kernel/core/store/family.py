"""Parents, and the todos that they group."""

from loopx_kernel.core.model.decision import Parents
from loopx_kernel.core.model.records import Todo, TodoStatus
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, encode

_MOST_WEIGHED = 500
BELOW = (
    "WITH RECURSIVE below(n, depth) AS (SELECT ?, 0 "
    "UNION ALL SELECT number, depth + 1 FROM todos JOIN below ON parent = n)"
)
"""Selects a todo and all its descendants."""
PARENTS = (
    "WITH RECURSIVE parents(n) AS (SELECT 0 UNION ALL "
    "SELECT (SELECT min(parent) FROM todos WHERE parent > n) FROM parents WHERE n NOTNULL)"
)
"""Selects every parent. It steps from one to the next in the index, and so reads no child."""


def count_parents(db: Database, goal_id: str) -> Parents:
    counts = "count(*) FILTER (WHERE status = 'done'), count(*) FILTER (WHERE closed_at IS NULL)"
    sql = f"{PARENTS} SELECT {counts} FROM parents CROSS JOIN todos ON number = n WHERE goal_id = ?"
    return Parents._make(db.execute(sql, goal_id).fetchone())


def ancestors(db: Database, todo: Todo) -> list[Todo]:
    """Nearest first."""
    found = []
    while todo.parent is not None:
        todo = todos.get(db, todo.parent)
        found.append(todo)
    return found


def children(db: Database, number: int, limit: int) -> list[Todo]:
    return todos.select(db, "WHERE parent = ? ORDER BY rank, number LIMIT ?", number, limit)


def descendants(db: Database, number: int) -> list[int]:
    """Every todo under this one, children before their parents."""
    return db.values(f"{BELOW} SELECT n FROM below WHERE depth ORDER BY depth DESC, n", number)


def work_before(db: Database, todo: Todo, limit: int) -> list[Todo]:
    """The most recently closed todos that this todo, or one of its ancestors, depended on.

    A parent among them is replaced by its children.
    """
    has_needs = "SELECT 1 FROM dependencies WHERE todo = ? LIMIT 1"
    if todo.parent is None and not db.value(has_needs, todo.number):
        return []  # The query below is slow to prepare.
    line = encode([each.number for each in (todo, *ancestors(db, todo))])
    needed = (
        "WITH RECURSIVE needed(n) AS (SELECT needs FROM dependencies "
        "WHERE todo IN (SELECT value FROM json_each(?1)) "
        "UNION SELECT number FROM todos JOIN needed ON parent = n LIMIT ?3) SELECT n FROM needed"
    )
    where = f"WHERE number IN ({needed}) AND closed_at NOTNULL AND NOT children"
    order = "ORDER BY closed_at DESC, number DESC LIMIT ?2"
    return todos.select(db, f"NOT INDEXED {where} {order}", line, limit, _MOST_WEIGHED)[::-1]


def height(db: Database, number: int) -> int:
    """How many levels lie below the todo."""
    return int(db.value(f"{BELOW} SELECT max(depth) FROM below", number))


def due_status(db: Database, parent: Todo) -> TodoStatus:
    """The status that a parent's children call for: open, done, or dropped if none was done."""
    child = "SELECT 1 FROM todos WHERE parent = ? AND"
    is_needed = f"{child} status IN ('open', 'blocked', 'deferred') AND is_optional = 0"
    if not parent.closed_children or db.value(is_needed, parent.number):
        return "open"
    return "done" if db.value(f"{child} status = 'done'", parent.number) else "dropped"
