"""Messages that wait on the board."""

from loopx_kernel.core.store.database import Database

# Behind every gate and every todo of the owner's own. One that the owner raises is work again.
NEWS_PRIORITY = 4


def unread(db: Database, goal_id: str) -> int:
    """How many of the cards that need the owner are only news, and so no work of the goal's."""
    sql = (
        "SELECT count(*) FROM todos INDEXED BY todos_in_order "
        "WHERE goal_id = ? AND stage = 'needs_you' AND priority = ? "
        "AND EXISTS (SELECT 1 FROM events WHERE todo = number AND kind = 'message_sent')"
    )
    return int(db.value(sql, goal_id, NEWS_PRIORITY))
