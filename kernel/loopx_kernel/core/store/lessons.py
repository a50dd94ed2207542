"""What a goal's turns have learnt."""

from loopx_kernel.core.model.summaries import Lesson
from loopx_kernel.core.store.database import Database, Query

_select = Query(Lesson._make, Lesson._fields, "lessons")


def find(db: Database, lesson_id: int) -> Lesson | None:
    return _select.first(db, "WHERE id = ?", lesson_id)


def with_text(db: Database, goal_id: str, text: str) -> Lesson | None:
    return _select.first(db, "WHERE goal_id = ? AND text = ? ORDER BY id DESC", goal_id, text)


def kept(db: Database, goal_id: str, limit: int = -1) -> list[Lesson]:
    """The owner's first, and then the latest first."""
    where = "WHERE goal_id = ? AND dropped_at IS NULL"
    return _select(db, f"{where} ORDER BY is_owners DESC, id DESC LIMIT ?", goal_id, limit)
