"""The store's format versions. `user_version` says how many of the steps have been applied."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

from loopx_kernel.core.model import secrets
from loopx_kernel.core.model.text import compact_json
from loopx_kernel.system import files, private

APPLICATION_ID = 0x4C705854  # "LpXT"

_SCHEMA = os.path.normpath(os.path.join(__file__, "..", "..", "..", "schema"))
# One folder of SQL files per format version, leading to it from the one before.
# A released folder is never edited; a change of format is a new one.
STEPS = [os.path.join(_SCHEMA, name) for name in ("1", "2")]


def _statements(folder: str) -> Iterator[str]:
    # executescript() would commit the open transaction, and racing migrations would interleave.
    names = [name for name in os.listdir(folder) if name.endswith(".sql")]
    for name in sorted(names, key=lambda name: (name != "core.sql", name == "secrets.sql", name)):
        with open(os.path.join(folder, name), encoding="utf-8") as sql:
            statement = ""
            for line in sql:
                statement += line
                if sqlite3.complete_statement(statement):
                    yield statement
                    statement = ""


def _teach_masking(connection: sqlite3.Connection) -> None:
    """Define the SQL function `masked(text, how)`, where `how` is 'prose', 'output' or 'json'."""
    known = secrets.values()

    def masked(text: str | None, how: str) -> str | None:
        if not (text and any(secret in text for secret in known)):
            return text
        if how == "json":  # A command is stored exactly, since it has to run.
            data = secrets.mask_within(json.loads(text), lambda key: key.endswith("_command"))
            return compact_json(data)
        return secrets.mask_output(text) if how == "output" else secrets.mask_prose(text)

    connection.create_function("masked", 2, masked)


def _mask_transcripts(state_folder: str) -> None:
    """Mask the secrets in transcripts from the time of store format 1, which masked none."""
    known = [json.dumps(secret)[1:-1] for secret in secrets.values()]

    def masked(line: str) -> str:
        if not any(secret in line for secret in known):
            return line
        try:
            entry = json.loads(line)
            return json.dumps(entry | {"text": secrets.mask_output(entry["text"])}) + "\n"
        except (ValueError, LookupError, TypeError):  # Half written, by a runner that died.
            return secrets.mask_output(line)

    for path in files.paths_in(os.path.join(state_folder, "transcripts")):
        with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
            old = file.read()
            if any(secret in old for secret in known):
                private.write(path, "".join(map(masked, old.splitlines(keepends=True))))


def migrate(connection: sqlite3.Connection, version: int, target: int | None = None) -> None:
    """Bring a store from this version to the current one, inside the caller's transaction."""
    _teach_masking(connection)
    if version == 1 and (store := connection.execute("PRAGMA database_list").fetchone()[2]):
        _mask_transcripts(os.path.dirname(store))
    for folder in STEPS[version:target]:
        for statement in _statements(folder):
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {target or len(STEPS)}")


def is_as_made(connection: sqlite3.Connection) -> bool:
    """Whether the store has exactly the tables, columns, indexes and triggers of its format."""
    parts = (
        "SELECT m.name, c.name FROM sqlite_master m LEFT JOIN pragma_table_xinfo(m.name) c "
        "WHERE m.name NOT LIKE 'sqlite%'"
    )
    with closing(sqlite3.connect(":memory:")) as fresh:
        migrate(fresh, 0, connection.execute("PRAGMA user_version").fetchone()[0])
        return set(connection.execute(parts)) == set(fresh.execute(parts))


def table_places(version: int) -> dict[str, int]:
    """The order in which tables were first created. A rebuilt or renamed table keeps its place."""
    places: dict[str, int] = {}
    naming = r'^\s*(?:CREATE TABLE|ALTER TABLE "?(\w+)"?\s+RENAME TO) "?(\w+)'
    for folder in STEPS[:version]:
        for old, new in re.findall(naming, "".join(_statements(folder)), re.MULTILINE):
            places.setdefault(new, places.get(old, len(places)))
    return places
