"""Whole copies of a store, and whether one is sound."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from loopx_kernel.core.store import failures, lock, migrations
from loopx_kernel.core.store.database import TIMEOUT_SECONDS, connect
from loopx_kernel.system import private

_PAGES_AT_ONCE = 256
_MOST_RESTARTS = 3


class Contents(NamedTuple):
    format_version: int
    goals: int
    todos: int


@contextmanager
def _opened(path: str, timeout: float = TIMEOUT_SECONDS) -> Iterator[sqlite3.Connection]:
    """A bare connection: unlike a Database, it neither migrates nor waits for the writers' lock."""
    try:
        with closing(connect(path, timeout)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise failures.explain(path, error) from error


@contextmanager
def _reading(path: str) -> Iterator[sqlite3.Connection]:
    with _opened(path) as connection:
        connection.execute("BEGIN")
        lock.take_for_reading(connection, os.path.dirname(path), TIMEOUT_SECONDS)
        yield connection


def copy(source: str, destination: str) -> None:
    """Fill a file with one consistent moment of a store that may be in use."""
    with suppress(InterruptedError), _opened(source, 0.1) as origin, _fresh(destination) as target:
        origin.backup(target, pages=_PAGES_AT_ONCE, progress=_giving_up(), sleep=0)
        return
    with _fresh(destination) as target, _reading(source) as origin:
        origin.backup(target)


@contextmanager
def _fresh(path: str) -> Iterator[sqlite3.Connection]:
    # Truncate first: with no journal, an abandoned copy leaves the file inconsistent.
    os.close(private.opener(path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC))
    with _opened(path) as connection:
        # Writers may wait for the copy, so the caller syncs the file afterwards.
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        yield connection


def _giving_up() -> Callable[[int, int, int], None]:
    """A progress callback that abandons the copy once writers have restarted it too often."""
    setbacks, least = 0, float("inf")

    def on_step(status: int, remaining: int, _total: int) -> None:
        nonlocal setbacks, least
        setbacks, least = setbacks + (remaining >= least), remaining
        if status == sqlite3.SQLITE_BUSY or setbacks > _MOST_RESTARTS:
            raise InterruptedError

    return on_step


def contents(path: str) -> Contents:
    with _reading(path) as store:
        if store.execute("PRAGMA application_id").fetchone()[0] != migrations.APPLICATION_ID:
            raise failures.damaged(path, "it is empty or not a LoopX TUI store")
        counts = "(SELECT count(*) FROM goals), (SELECT coalesce(max(number), 0) FROM todos)"
        sql = f"SELECT user_version, {counts} FROM pragma_user_version"
        return Contents._make(store.execute(sql).fetchone())


def begun_at(path: str) -> float | None:
    """The time of the store's first event, which identifies it and its copies."""
    with _reading(path) as store:
        first = store.execute("SELECT at FROM events ORDER BY id LIMIT 1").fetchone()
        return first[0] if first else None


def require_sound(path: str, *, copy_of: str | None = None, is_thorough: bool = False) -> None:
    """Read every page, and if thorough compare the indexes too."""
    check = "integrity_check" if is_thorough else "quick_check"
    with _reading(path) as store:
        try:
            verdict: str = store.execute(f"PRAGMA {check}(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
                raise
            verdict = str(error)
    if verdict != "ok":
        raise failures.damaged(copy_of or path, verdict.splitlines()[-1])
