"""The files that todos were imported from."""

from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query
from loopx_kernel.model.record import Record


class Plan(Record):
    path: str | None
    title: str
    introduction: str


_select = Query(Plan._make, Plan._fields, "plans")


def of(db: Database, todo: Todo) -> Plan | None:
    """The todo's plan, or else that of the todo which it follows, or of its parent."""
    while not (plan := db.value("SELECT plan FROM todos WHERE number = ?", todo.number)):
        if (other := todo.follows or todo.parent) is None or other > todo.number:
            return None
        todo = todos.get(db, other)
    return _select.first(db, "WHERE id = ?", plan)


def save(db: Database, goal_id: str, plan: Plan) -> int:
    """Insert or update a plan. A file is identified by its path, and piped text by its content."""
    same = "path IS ?2 AND (path NOTNULL OR (title, introduction) = (?3, ?4))"
    known = db.value(f"SELECT id FROM plans WHERE goal_id = ?1 AND {same}", goal_id, *plan)
    if known is None:
        return db.insert("plans", {"goal_id": goal_id, **plan._asdict()})
    db.update("plans", {"id": known}, plan._asdict())
    return int(known)
