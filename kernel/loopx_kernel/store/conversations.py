"""What a host's hooks last saw of each conversation."""

from typing import NamedTuple

from loopx_kernel.store.database import Database


class Sighting(NamedTuple):
    seen_turn: int | None = None
    seen_settled: bool = False
    invited_after: int | None = None


def last_sighting(db: Database, agent: str) -> Sighting:
    sql = f"SELECT {', '.join(Sighting._fields)} FROM conversations WHERE agent = ?"
    return Sighting(*(db.execute(sql, agent).fetchone() or ()))


def save(db: Database, agent: str, sighting: Sighting) -> None:
    db.execute("INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?)", agent, *sighting)
