"""The store's format versions. `user_version` says how many of the steps have been applied."""

import os
import re
import sqlite3
from collections.abc import Iterator

APPLICATION_ID = 0x4C705854  # "LpXT"

_SCHEMA = os.path.normpath(os.path.join(__file__, "..", "..", "..", "schema"))
# One folder of SQL files per format version, leading to it from the one before.
# A released folder is never edited; a change of format is a new one.
STEPS = [os.path.join(_SCHEMA, name) for name in ("1", "2")]


def _statements(folder: str) -> Iterator[str]:
    # executescript() would commit the open transaction, and racing migrations would interleave.
    names = [name for name in os.listdir(folder) if name.endswith(".sql")]
    for name in sorted(names, key=lambda name: (name != "core.sql", name)):
        with open(os.path.join(folder, name), encoding="utf-8") as sql:
            statement = ""
            for line in sql:
                statement += line
                if sqlite3.complete_statement(statement):
                    yield statement
                    statement = ""


def migrate(connection: sqlite3.Connection, version: int, target: int | None = None) -> None:
    """Bring a store from this version to the current one, inside the caller's transaction."""
    for folder in STEPS[version:target]:
        for statement in _statements(folder):
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {target or len(STEPS)}")


def table_places(version: int) -> dict[str, int]:
    """When each table was first made. One that was rebuilt or renamed keeps its place."""
    places: dict[str, int] = {}
    naming = r'^\s*(?:CREATE TABLE|ALTER TABLE "?(\w+)"?\s+RENAME TO) "?(\w+)'
    for folder in STEPS[:version]:
        for old, new in re.findall(naming, "".join(_statements(folder)), re.MULTILINE):
            places.setdefault(new, places.get(old, len(places)))
    return places
