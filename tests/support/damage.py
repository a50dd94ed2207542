"""Damage to a store that only a reading of every page finds."""

import sqlite3
from contextlib import closing


def spoil(path, table="events"):
    """Overwrite one table's first page, which opening the store never reads."""
    with closing(sqlite3.connect(path)) as db:
        page = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()[
            0
        ]
        size = db.execute("PRAGMA page_size").fetchone()[0]
    with open(path, "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
