"""Whole copies of a store, and whether one is sound."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import quote

from loopx_kernel.store import failures, migrations
from loopx_kernel.store.database import TIMEOUT_SECONDS


class Contents(NamedTuple):
    format_version: int
    goals: int
    todos: int


@contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    """A bare connection: unlike a Database, it neither migrates nor waits for the writers' lock."""
    uri = f"file:{quote(path, errors='surrogateescape')}?mode=rw"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=TIMEOUT_SECONDS)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise failures.explain(path, error) from error


def copy(source: str, destination: str) -> None:
    """Fill an empty file with one consistent moment of a store that may be in use."""
    with _opened(source) as origin:
        # Without this read lock, backup() would wait for ever on a store that stays locked.
        origin.execute("BEGIN")
        origin.execute("SELECT count(*) FROM sqlite_master").fetchone()
        with _opened(destination) as target:
            # Writers wait for this, so the caller syncs the file afterwards.
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            origin.backup(target)


def contents(path: str) -> Contents:
    with _opened(path) as store:
        if store.execute("PRAGMA application_id").fetchone()[0] != migrations.APPLICATION_ID:
            raise failures.damaged(path, "it is empty or not a LoopX TUI store")
        counts = "(SELECT count(*) FROM goals), (SELECT coalesce(max(number), 0) FROM todos)"
        sql = f"SELECT user_version, {counts} FROM pragma_user_version"
        return Contents._make(store.execute(sql).fetchone())


def begun_at(path: str) -> float | None:
    """The time of the first event, which a store shares with its own copies and with no other."""
    with _opened(path) as store:
        first = store.execute("SELECT at FROM events ORDER BY id LIMIT 1").fetchone()
        return first[0] if first else None


def damage(path: str) -> str | None:
    """The first fault that SQLite finds on reading every page."""
    with _opened(path) as store:
        try:
            verdict: str = store.execute("PRAGMA quick_check(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
                raise
            verdict = str(error)
    return None if verdict == "ok" else verdict.splitlines()[-1]
