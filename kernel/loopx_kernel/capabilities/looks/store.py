"""The tables of looks, marks and comments."""

from loopx_kernel.capabilities.looks.records import Comment, Look, Spot
from loopx_kernel.core.store.database import Database, encode

_LOOKS_KEPT = 8

IS_UNSEEN = """t.status = 'done' AND t.last_turn NOT NULL AND EXISTS (
    SELECT 1 FROM changes made WHERE made.todo = t.number AND files AND gate IS NULL
    AND NOT EXISTS (SELECT 1 FROM looks
        WHERE todo = t.number AND (tree = made.tree OR turn = t.last_turn)))"""
"""SQL that is true if todo `t` has a finished change that the owner has not reviewed or opened."""


def looks(db: Database, todo: int) -> list[Look]:
    sql = "SELECT tree, base, at, unread FROM looks WHERE todo = ? ORDER BY rowid DESC"
    return list(map(Look._make, db.execute(sql, todo)))


def put_look(db: Database, todo: int, look: Look, turn: int | None) -> None:
    db.execute("DELETE FROM looks WHERE todo = ? AND tree = ?", todo, look.tree)
    db.insert("looks", {"todo": todo, "turn": turn, **look._asdict()})
    for old in looks(db, todo)[_LOOKS_KEPT:]:
        db.execute("DELETE FROM looks WHERE todo = ? AND tree = ?", todo, old.tree)


def reviewed(db: Database, todo: int) -> dict[str, str]:
    return dict(db.execute("SELECT path, version FROM reviewed_files WHERE todo = ?", todo))


def set_reviewed(db: Database, todo: int, path: str, version: str | None) -> None:
    db.execute("DELETE FROM reviewed_files WHERE todo = ? AND path = ?", todo, path)
    if version is not None:
        db.insert("reviewed_files", {"todo": todo, "path": path, "version": version})


def comments(db: Database, todo: int, sent_at: float | None) -> list[Comment]:
    """Comments on the whole change come first, then the rest by file and line."""
    rows = db.execute(
        f"SELECT id, text, sent_at, {', '.join(Spot._fields)} FROM comments "
        "WHERE todo = ? AND sent_at IS ? ORDER BY path, last, id",
        *(todo, sent_at),
    )
    return [Comment(row[0], row[1], row[2], Spot._make(row[3:])) for row in rows]


def last_sent_at(db: Database, todo: int) -> float | None:
    sent_at: float | None = db.value("SELECT max(sent_at) FROM comments WHERE todo = ?", todo)
    return sent_at


def add_comment(db: Database, todo: int, text: str, spot: Spot, now: float) -> int:
    db.insert("comments", {"todo": todo, "text": text, "at": now, **spot._asdict()})
    return int(db.value("SELECT last_insert_rowid()"))


def reword(db: Database, todo: int, comment: int, text: str) -> bool:
    sql = "UPDATE comments SET text = ? WHERE id = ? AND todo = ? AND sent_at IS NULL"
    return db.execute(sql, text, comment, todo).rowcount > 0


def remove_comment(db: Database, todo: int, comment: int) -> None:
    db.execute("DELETE FROM comments WHERE id = ? AND todo = ? AND sent_at IS NULL", comment, todo)


def set_sent(db: Database, todo: int, ids: list[int], now: float) -> None:
    sql = (
        "UPDATE comments SET sent_at = ? WHERE todo = ? AND id IN (SELECT value FROM json_each(?))"
    )
    db.execute(sql, now, todo, encode(ids))


def trespass(db: Database, gate: int) -> tuple[str, str, tuple[str, ...]] | None:
    """A trespass's checkpoints, before and after, and the files that it changed."""
    sql = (
        "SELECT baseline, checkpoint, trespasses FROM cycles INDEXED BY cycles_with_trespasses "
        "WHERE trespasses <> '[]' AND gate = ? AND checkpoint NOT NULL"
    )
    return next(db.execute(sql, gate), None)
