"""Reads and loads the whole store as rows, going by its schema, so a new table needs no code.

A table or column whose line in the schema ends in `-- derived` is left out. Triggers recompute it
as the other rows are loaded, in the order in which their tables were created. A column added by
ALTER TABLE is marked `/* derived */` before its semicolon, since SQLite drops what follows.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.store import migrations
from loopx_kernel.core.store.database import Database, encode

_DERIVED = re.compile(r"^\s*(\w+).*-- derived$", re.MULTILINE)
_ADDED_DERIVED = re.compile(r", (\w+) [^,]*/\* derived \*/")


def every(connection: sqlite3.Connection) -> dict[str, dict[str, str]]:
    """Each table's columns, with their declared types."""
    listed = connection.execute(
        "SELECT name, sql FROM sqlite_master "
        "WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid"
    ).fetchall()
    found, places = {}, migrations.table_places(format_version(connection))
    for name, sql in sorted(listed, key=lambda table: places.get(table[0], len(places))):
        derived = _DERIVED.findall(sql) + _ADDED_DERIVED.findall(sql)
        if "CREATE" not in derived:
            columns = connection.execute("SELECT name, type FROM pragma_table_info(?)", (name,))
            found[name] = {c: kind for c, kind in columns if c not in derived}
    return found


@contextmanager
def snapshot(db: Database) -> Iterator[sqlite3.Connection]:
    """A private copy, on disk, so that a slow reader of an export holds up no writer."""
    with closing(sqlite3.connect("", detect_types=sqlite3.PARSE_DECLTYPES)) as copy:
        with db.reading():
            db.connection.backup(copy)
        yield copy


@contextmanager
def scratch(version: int) -> Iterator[sqlite3.Connection]:
    """An empty store of this format, on disk, that is gone when it is closed."""
    with closing(sqlite3.connect("", detect_types=sqlite3.PARSE_DECLTYPES)) as connection:
        connection.execute("BEGIN")
        migrations.migrate(connection, 0, version)
        yield connection


def upgraded_rows(connection: sqlite3.Connection) -> Iterator[tuple[str, dict[str, Any]]]:
    """Migrate a scratch store, and read it back as an export of the current format."""
    try:
        migrations.migrate(connection, format_version(connection))
    except sqlite3.IntegrityError as error:
        raise InvalidInput("invalid_row", f"A row cannot be upgraded ({error}).") from None
    return rows(connection)


def format_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def rows(connection: sqlite3.Connection) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every row, with its table's name and without its null values."""
    for table, columns in every(connection).items():
        names = ["id", *columns] if table == "todos" else list(columns)
        for row in connection.execute(f"SELECT {_quoted(names)} FROM {table}"):
            yield (
                table,
                {n: value for n, value in zip(names, row, strict=True) if value is not None},
            )


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -(2**63) < value < 2**63


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


# SQLite would store any value in any column, and the next reader would trip over it.
_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "INTEGER": ("a whole number", lambda value: type(value) is int and _is_number(value)),
    "REAL": ("a number", _is_number),
    "TEXT": ("text", lambda value: type(value) is str),
    "TEXT_LIST": ("a list of texts", _is_list),
    "TEXT_JSON": ("an object", lambda value: isinstance(value, dict | list)),
    "INT_FLAG": ("true or false", lambda value: type(value) is bool),
}


class Loader:
    """Checks and inserts the rows of one table."""

    def __init__(self, connection: sqlite3.Connection, table: str, columns: dict[str, str]) -> None:
        self._execute, self.table = connection.execute, table
        self._checks = {name: _TYPES[kind] for name, kind in columns.items()}
        self._encoded = {name for name, kind in columns.items() if kind.startswith("TEXT_")}
        self._statements: dict[tuple[str, ...], str] = {}

    def check(self, row: dict[str, Any]) -> None:
        if not row:
            raise InvalidInput("invalid_row", "This row is empty.")
        for name, value in row.items():
            if name not in self._checks:
                raise InvalidInput("invalid_row", f"{self.table} has no column {name!r:.80}.")
            expected, fits = self._checks[name]
            if not fits(value):
                raise InvalidInput("invalid_row", f"{name} should be {expected}.")

    def insert(self, row: dict[str, Any]) -> None:
        """Insert a row, modifying the dict. Check the row first, since its keys go into the SQL."""
        names = tuple(row)
        if names not in self._statements:
            marks = ", ".join("?" * len(names))
            self._statements[names] = (
                f"INSERT INTO {self.table} ({_quoted(names)}) VALUES ({marks})"
            )
        for name in self._encoded.intersection(names):
            # A shortcut, since most are empty.
            empty = "{}" if isinstance(row[name], dict) else "[]"
            row[name] = encode(row[name]) if row[name] else empty
        try:
            self._execute(self._statements[names], [*row.values()])
        except (sqlite3.IntegrityError, UnicodeEncodeError) as error:
            raise InvalidInput("invalid_row", f"This row cannot be stored ({error}).") from None
