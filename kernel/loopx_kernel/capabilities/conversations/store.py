"""What a host's hooks last saw of each conversation."""

from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store.database import Database
from loopx_kernel.model.record import Record

# SQL for the agent `?1`, under its name in any worktree.
_IS_AGENT = "(agent = ?1 OR agent GLOB ?1 || '@????????')"


class Conversation(Record):
    seen_turn: int | None = None
    seen_settled: bool = False
    invited_from: int | None = None
    speaker: str | None = None
    continues: str | None = None
    home: str | None = None
    waits_for: tuple[str, ...] = ()
    waits_until: float | None = None


def get(db: Database, agent: str) -> Conversation:
    sql = f"SELECT {', '.join(Conversation._fields)} FROM conversations WHERE agent = ?"
    return Conversation(*(db.execute(sql, agent).fetchone() or ()))


def save(db: Database, agent: str, **fields: object) -> None:
    db.execute("INSERT OR IGNORE INTO conversations (agent) VALUES (?)", agent)
    db.update("conversations", {"agent": agent}, fields)


def turn_ids(db: Database, agent: str, after: int) -> list[int]:
    return db.values(f"SELECT id FROM turns WHERE id > ?2 AND {_IS_AGENT}", agent, after)


def unmetered_turn_ids(db: Database, agent: str) -> list[int]:
    """The agent's turns that lack a figure which a host may still report."""
    return db.values(
        "SELECT id FROM turns INDEXED BY turns_by_agent WHERE agent >= ?1 AND agent < ?1 || 'A' "
        f"AND {_IS_AGENT} AND files_since IS NOT NULL AND NOT (has_tokens AND has_cost)",
        agent,
    )


def writers(db: Database, after: int) -> list[str]:
    """Who has written to any todo since that event."""
    return db.values("SELECT DISTINCT actor FROM events WHERE id > ? AND +todo NOT NULL", after)


def holders(db: Database, prefix: str) -> list[str]:
    """The agents whose names begin with this, and that hold a todo."""
    sql = "SELECT DISTINCT holder FROM todos WHERE holder >= ?1 AND holder < ?1 || '~'"
    return db.values(sql, prefix)


def waits_in_a_row(db: Database, todo: Todo) -> int:
    """How many turns on this todo were excused since its last progress, or since the owner
    acted."""
    count: int = db.value(
        "SELECT count(*) FROM turns WHERE todo = ?1 AND excused AND id > (SELECT "
        "max(coalesce(max(id), 0), ?2) FROM turns WHERE todo = ?1 AND progressed AND NOT failed)",
        *(todo.number, todo.judged_after),
    )
    return count
