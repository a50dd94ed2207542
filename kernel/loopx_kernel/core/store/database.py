"""The connection to the store, and its transactions."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from typing import Any, Generic, TypeVar

from loopx_kernel.core.model.refusals import StoreUnavailable
from loopx_kernel.core.model.text import compact_json
from loopx_kernel.core.store import lock, migrations
from loopx_kernel.system import private

TIMEOUT_SECONDS = 30.0
OLDEST_SQLITE = (3, 33)
_Record = TypeVar("_Record")

sqlite3.register_converter("TEXT_LIST", lambda raw: () if raw == b"[]" else tuple(json.loads(raw)))
sqlite3.register_converter(
    "TEXT_JSON", lambda raw: {} if raw == b"{}" else json.loads(raw.decode())
)
sqlite3.register_converter("INT_FLAG", lambda raw: raw != b"0")


def encode(value: object) -> object:
    """A record's field as its column stores it."""
    return compact_json(value) if isinstance(value, tuple | list | dict) else value


def hide_output(action: int, _table: str | None, column: str | None, *_: str | None) -> int:
    """A SQLite authorizer that reads `output` columns as NULL. They may hold paths and secrets."""
    is_output = action == sqlite3.SQLITE_READ and column == "output"
    return sqlite3.SQLITE_IGNORE if is_output else sqlite3.SQLITE_OK


def connect(path: str, timeout: float) -> sqlite3.Connection:
    """A connection to a store or a copy of one. Nothing is read yet."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        from loopx_kernel.core.store import failures

        raise failures.old_sqlite(OLDEST_SQLITE)
    # mode=rw never creates the file, and unlike mode=ro can recover a crashed writer's journal.
    escaped = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    connection = sqlite3.connect(
        f"file:{escaped}?mode=rw",
        uri=True,
        timeout=timeout,
        isolation_level=None,
        detect_types=sqlite3.PARSE_DECLTYPES,
        check_same_thread=False,
    )
    # On macOS a plain fsync leaves the data in the drive's cache.
    connection.execute("PRAGMA fullfsync = ON")
    return connection


class Database:
    """One connection, for one thread at a time. Every query runs inside `reading` or `writing`."""

    def __init__(self, path: str, timeout: float = TIMEOUT_SECONDS) -> None:
        self.path, self._folder = path, os.path.dirname(path)
        self.timeout = timeout
        self.is_writing = False
        self.before_migration: Callable[[], object] | None = None
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._readers_sign: FileIO | None = None
        self._is_ours = False

    @property
    def connection(self) -> sqlite3.Connection:
        assert self._connection is not None, "no transaction has begun"
        return self._connection

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def create(self) -> None:
        """Write a new, empty store at the path."""
        with self._explained():
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self._connect_to_write()
            with self._transaction("BEGIN IMMEDIATE"):
                migrations.migrate(self.connection, 0)

    def queue_threads(self) -> None:
        """For a process whose threads all use the store, each through a connection of its own."""
        lock.queue_threads(self._folder)

    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(os.path.dirname(self.path), os.W_OK)

    def require_writable(self) -> None:
        if not self.is_writable():
            from loopx_kernel.core.store import failures

            raise failures.read_only(self.path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view. Keep it short: it holds up writers."""
        if self._connection is not None and self._connection.in_transaction:
            yield
            return
        with lock.turnstile(self._folder), self._explained():
            self._connect()
            with self._transaction("BEGIN"):
                if sign := lock.take_for_reading(self.connection, self._folder, self.timeout):
                    self._readers_sign = sign
                if self._format_version() == len(migrations.STEPS):
                    yield
                    return
        with self.writing():  # An older store migrates first.
            pass
        with self.reading():
            yield

    @contextmanager
    def writing(self, *, keep: bool = True) -> Iterator[None]:
        """A write transaction, or a savepoint inside another.

        With `keep=False` it is rolled back.
        """
        if self.is_writing:
            with self._explained(), self._savepoint(keep):
                yield
            return
        with self.locked():
            self._connect_to_write()
            version = self._format_version()
            if version < len(migrations.STEPS):
                self._migrate(version)
            with self._transaction("BEGIN IMMEDIATE", "COMMIT" if keep else "ROLLBACK"):
                self.is_writing = True
                try:
                    yield
                finally:
                    self.is_writing = False

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """A read that hides program output, for what is published, such as a notice."""
        with self.reading():
            self.connection.set_authorizer(hide_output)
            try:
                yield
            finally:
                # SQLite recompiles cached statements when given a new authorizer, but not when
                # given None.
                self.connection.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
                self.connection.set_authorizer(None)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out of the state folder."""
        if self._readers_sign:
            self._readers_sign.close()
        with lock.turnstile(self._folder), self._explained():
            descriptor = lock.acquire(self._folder, self.timeout)
            try:
                yield
            finally:
                os.close(descriptor)

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(sql, *parameters).fetchone()
        return None if row is None else row[0]

    def values(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.execute(sql, *parameters)]

    def insert(self, table: str, fields: Mapping[str, object]) -> int:
        marks = ", ".join("?" * len(fields))
        sql = f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({marks})"
        return self.execute(sql, *map(encode, fields.values())).lastrowid or 0

    def update(self, table: str, key: Mapping[str, object], fields: Mapping[str, object]) -> None:
        sql = f"UPDATE {table} SET {_equalities(fields, ', ')} WHERE {_equalities(key, ' AND ')}"
        self.execute(sql, *map(encode, fields.values()), *key.values())

    def _connect(self) -> None:
        # A long-lived connection would go on reading a file that was deleted or replaced.
        file, folder = os.stat(self.path), self._folder
        if self._connection is not None and file.st_ino == self._inode:
            return
        self.close()
        if (file.st_mode | os.stat(folder).st_mode) & private.OTHERS:
            private.close_to_others(folder)
        self._connection = connect(self.path, self.timeout)
        self._inode, self._is_ours = file.st_ino, False

    def _connect_to_write(self) -> None:
        self._connect()
        assert not self.connection.in_transaction, "a write cannot begin inside a read"
        lock.let_readers_in(self._folder)
        self.execute(f"PRAGMA busy_timeout = {int(self.timeout * 1000)}")
        self.execute("PRAGMA synchronous = EXTRA")

    def _format_version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        # A file's application id never changes, so it is read once for each connection.
        is_ours = self._is_ours or self.value("PRAGMA application_id") == migrations.APPLICATION_ID
        self._is_ours = is_ours
        if is_ours and 0 < version <= len(migrations.STEPS):
            return version
        from loopx_kernel.core.store import failures

        if is_ours and version > 0:
            raise failures.newer(self.path, version, len(migrations.STEPS))
        raise failures.damaged(self.path, "it is empty or not a LoopX TUI store")

    def _migrate(self, version: int) -> None:
        if self.before_migration:
            self.before_migration()
        with self._transaction("BEGIN IMMEDIATE"):
            migrations.migrate(self.connection, version)

    @contextmanager
    def _transaction(self, begin: str, end: str = "COMMIT") -> Iterator[None]:
        self.execute(begin)
        try:
            yield
            self.execute(end)
        finally:
            self.connection.rollback()

    @contextmanager
    def _savepoint(self, keep: bool) -> Iterator[None]:
        self.execute("SAVEPOINT nested")
        kept = False
        try:
            yield
            kept = keep
        finally:
            # On a full disk SQLite has already undone the whole transaction.
            if self.connection.in_transaction:
                if not kept:
                    self.execute("ROLLBACK TO nested")
                self.execute("RELEASE nested")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # A fault in our own SQL says nothing about the store.
        except (sqlite3.Error, OSError) as error:
            if isinstance(error, OSError) and not self._concerns_store(error):
                raise
            raise self._explain(error) from error

    def _concerns_store(self, error: OSError) -> bool:
        return str(error.filename).startswith(os.path.dirname(self.path))

    def _explain(self, error: sqlite3.Error | OSError) -> StoreUnavailable:
        from loopx_kernel.core.store import failures

        # SQLite says "no such column" both for a mistake of ours and for a damaged store.
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR and self._connection:
            with suppress(sqlite3.Error):
                if migrations.is_as_made(self._connection):
                    return failures.query_failed(self.path, error)
        return failures.explain(self.path, error)


class Query(Generic[_Record]):
    """The start of a SELECT, and a function that makes a record of each row.

    Callers add clauses.
    """

    def __init__(self, make: Callable[[Any], _Record], columns: Iterable[str], source: str) -> None:
        self._make, self._sql = make, f"SELECT {', '.join(columns)} FROM {source}"

    def __call__(self, db: Database, clauses: str, *parameters: object) -> list[_Record]:
        return list(map(self._make, db.execute(f"{self._sql} {clauses}", *parameters)))

    def first(self, db: Database, clauses: str, *parameters: object) -> _Record | None:
        return next(iter(self(db, f"{clauses} LIMIT 1", *parameters)), None)


def _equalities(columns: Iterable[str], joiner: str) -> str:
    return joiner.join(f"{column} = ?" for column in columns)
