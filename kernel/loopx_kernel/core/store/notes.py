"""The owner's notes, and who has been given each."""

from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query, encode

_COLUMNS = ["''" if field == "todo_id" else field for field in Note._fields]
_select = Query(Note._make, _COLUMNS, "evidence CROSS JOIN notes USING (id)")


def on(db: Database, todo: Todo) -> list[Note]:
    """The todo's notes, oldest first, including those on any todo that it replaced."""
    if not todo.steered:
        return []
    where = "WHERE todo IN (SELECT value FROM json_each(?)) ORDER BY id"
    found = _select(db, where, encode(todos.lineage(db, todo)))
    return [note._replace(todo=todo.number, todo_id=todo.id) for note in found]


def waiting(db: Database, todo: Todo, agent: str | None) -> list[Note]:
    return [note for note in on(db, todo) if note.is_waiting_for(agent)]


def waiting_for_holders(db: Database, holder: str | None = None) -> list[Note]:
    """The undelivered notes on todos that this agent holds, or with no agent given, that anyone
    does."""
    where = "WHERE steered AND holder IS NOT NULL AND coalesce(holder = ?, 1)"
    held = todos.select(db, f"INDEXED BY todos_steered {where}", holder)
    return [note for todo in held for note in waiting(db, todo, todo.holder)]


def add(db: Database, evidence_id: int, interrupts: bool) -> None:
    """Mark evidence as a note to deliver. A repeated note is delivered again."""
    sql = "INSERT OR REPLACE INTO notes (id, interrupts) VALUES (?, ?)"
    db.execute(sql, evidence_id, interrupts)


def mark_delivered(db: Database, note: Note, agent: str, now: float) -> None:
    db.update("notes", {"id": note.id}, {"delivered_to": agent, "delivered_at": now})
