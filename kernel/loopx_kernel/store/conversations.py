"""What a host's hooks last saw of each conversation."""

from typing import NamedTuple

from loopx_kernel.store.database import Database


class Sighting(NamedTuple):
    seen_turn: int | None = None
    seen_settled: bool = False
    invited_from: int | None = None


def last_sighting(db: Database, agent: str) -> Sighting:
    sql = f"SELECT {', '.join(Sighting._fields)} FROM conversations WHERE agent = ?"
    return Sighting(*(db.execute(sql, agent).fetchone() or ()))


def save(db: Database, agent: str, sighting: Sighting) -> None:
    _upsert(db, agent, sighting._asdict())


def speaker(db: Database, agent: str) -> str | None:
    name: str | None = db.value("SELECT speaker FROM conversations WHERE agent = ?", agent)
    return name


def save_speaker(db: Database, agent: str, conversation: str) -> None:
    _upsert(db, agent, {"speaker": conversation})


def _upsert(db: Database, agent: str, values: dict[str, object]) -> None:
    db.execute("INSERT OR IGNORE INTO conversations (agent) VALUES (?)", agent)
    db.update("conversations", {"agent": agent}, values)
