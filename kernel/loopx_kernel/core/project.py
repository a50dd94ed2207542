"""An open project: its store, its clock, and the transaction in progress."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Self

from loopx_kernel.core.model import inputs, secrets
from loopx_kernel.core.model.records import OWNER, Actor, Event, Fence
from loopx_kernel.core.model.refusals import NotFound, StoreUnavailable
from loopx_kernel.core.store import log
from loopx_kernel.core.store.database import Database
from loopx_kernel.session import Confine, Session
from loopx_kernel.system import private
from loopx_kernel.system.location import DATABASE_FILE, REGISTRY_FILE, STATE_FOLDER, locate

Clock = Callable[[], float]
BackupFolder = Callable[[], str]
"""Where backups follow every write. Without one, only a migration makes one, inside `.loopx/`."""
NO_BACKUPS_FILE = "no-backups"
"""In the state folder of a project that is not worth keeping."""
_POLL_SECONDS = 0.02


class Project:
    """Use `open` or `connect`. One thread at a time may use it; open another for each thread."""

    def __init__(
        self,
        root: str,
        workdir: str,
        clock: Clock,
        database_file: str = DATABASE_FILE,
        *,
        backup_folder: BackupFolder | None = None,
    ):
        self.root = os.path.realpath(root)
        self.workdir = os.path.realpath(workdir)
        """Where checks run: the root, or its counterpart in the caller's linked worktree."""
        self.state_folder = os.path.join(self.root, STATE_FOLDER)
        self.clock = clock
        self.db = Database(os.path.join(self.state_folder, database_file))
        self.backup_folder = backup_folder
        if database_file == DATABASE_FILE:  # A draft is itself a copy.
            self.db.before_migration = self._back_up_before_migration
        self.is_previewing = False
        self.has_written = False
        secrets.reread()
        self._frozen_time: float | None = None
        self._after_commit: dict[Callable[[Project], object], None] = {}

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] = ".",
        *,
        clock: Clock = time.time,
        backup_folder: BackupFolder | None = None,
    ) -> Self:
        """The project that this folder belongs to. Nothing is ever created."""
        project = cls._at(directory, clock, backup_folder)
        if not os.path.lexists(project.db.path):
            raise project._absence()
        return project

    @classmethod
    def connect(
        cls,
        directory: str | os.PathLike[str] = ".",
        *,
        clock: Clock = time.time,
        backup_folder: BackupFolder | None = None,
        fill: Callable[["Project"], object] | None = None,
    ) -> Self:
        """Open the folder's project, creating it if there is none.

        `fill` writes a new project's first state. If it fails, no store is left behind.
        """
        from loopx_kernel.creation import create_store

        project = cls._at(directory, clock, backup_folder)
        if not os.path.lexists(project.db.path):
            create_store(project, fill)
            if fill:
                project.has_written = True
                project.keep_backed_up()
        with project.reading():  # A damaged store is refused now, not at first use.
            return project

    @classmethod
    def _at(
        cls, directory: str | os.PathLike[str], clock: Clock, backup_folder: BackupFolder | None
    ) -> Self:
        if not os.path.isdir(directory):
            raise NotFound("no_such_folder", f"{os.fspath(directory)} is not a folder.")
        return cls(*locate(directory), clock, backup_folder=backup_folder)

    def _back_up_before_migration(self) -> None:
        from loopx_kernel.backups import Backups

        Backups(self, self.backup_folder() if self.backup_folder else None).make_before_migration()

    @property
    def wants_backups(self) -> bool:
        is_declined = os.path.exists(os.path.join(self.state_folder, NO_BACKUPS_FILE))
        return self.backup_folder is not None and not is_declined

    def keep_backed_up(self) -> str:
        """Have the backups catch up, and do not wait. Returns why they fail, if they do."""
        if not (self.backup_folder and self.wants_backups and self.db.is_writable()):
            return ""
        from loopx_kernel.capabilities.backups import following

        store, folder = self.db.path, os.path.abspath(self.backup_folder())
        try:
            if not (shelf := following.named_shelf(store, folder)):
                # An empty or damaged store must not take the place of the one that was here.
                if not self.last_event_id():
                    return ""
                # A sandbox is found out here, before anything more is imported.
                private.make_folders(folder)
                os.utime(folder)
                from loopx_kernel.capabilities.backups.shelf import Shelves

                shelf = Shelves(self.root, folder).claim(self.clock())
            following.follow(store, shelf)
            return following.last_failure(shelf)
        except OSError as error:
            return f"Cannot write a backup in {folder}: {error.strerror}."
        except StoreUnavailable as refusal:
            return refusal.message

    def _absence(self) -> NotFound | StoreUnavailable:
        from loopx_kernel.capabilities import registry
        from loopx_kernel.core.store import failures

        if registry.is_foreign(self.state_folder):
            message = f"{self.root} holds state of the original LoopX."
            return NotFound("loopx_state", message, "The owner imports it with `loopx connect`.")
        if os.path.exists(os.path.join(self.state_folder, REGISTRY_FILE)):
            return failures.missing(self.db.path)
        hint = "Start one with `loopx start-goal --goal-text '...'`."
        return NotFound("not_connected", f"There is no LoopX project at {self.root}.", hint)

    def close(self) -> None:
        if self.db.is_open:  # An agent in a sandbox may have written, and cannot back up.
            self.keep_backed_up()
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def as_owner(self, goal_id: str | None = None) -> Session:
        """The goal may be left out while there is only one to choose."""
        return Session(self, OWNER, goal_id)

    def as_agent(
        self,
        agent_id: str,
        goal_id: str | None = None,
        *,
        turn_instance_id: str | None = None,
        fence: Fence | None = None,
        stuck_limit: int | None = None,
        confine: Confine | None = None,
    ) -> Session:
        """Act as an agent.

        Repeating a `turn_instance_id` replays that turn instead of opening another. `stuck_limit`
        replaces the goal's for this session's turns, and `confine` wraps a check in a sandbox.
        """
        session = Session(self, Actor(inputs.agent_id(agent_id)), goal_id)
        if turn_instance_id is not None:
            session.turn_instance_id = inputs.name(turn_instance_id, "turn instance id")
        if stuck_limit is not None:
            session.stuck_limit = inputs.count(stuck_limit, "stuck limit", 1, 1_000)
        session.fence, session.confine = fence, confine
        return session

    @property
    def now(self) -> float:
        """The time, which stands still for the length of a write."""
        return self.clock() if self._frozen_time is None else self._frozen_time

    def reading(self) -> AbstractContextManager[None]:
        """Several views of one moment."""
        return self.db.reading()

    @contextmanager
    def writing(self, *, preview: bool = False) -> Iterator[None]:
        """Several operators as one: all or nothing. A preview runs them and keeps nothing."""
        is_outermost, was_previewing = not self.db.is_writing, self.is_previewing
        self.is_previewing |= preview
        try:
            with self.db.writing(keep=not preview):
                if is_outermost:
                    self._frozen_time, self._after_commit = self.clock(), {}
                yield
        finally:
            self.is_previewing = was_previewing
            if is_outermost:
                self._frozen_time = None
        if is_outermost and not preview:
            self.has_written = True
            self.keep_backed_up()
            for follow_up in list(self._after_commit):
                # The write is durable, so nothing that follows may report it as failed.
                with suppress(StoreUnavailable, OSError):
                    follow_up(self)

    def after_commit(self, follow_up: Callable[["Project"], object]) -> None:
        """Run this once when the write in progress has committed."""
        self._after_commit[follow_up] = None

    def last_event_id(self) -> int:
        with self.reading():
            return log.last_event_id(self.db)

    def events_after(self, event_id: int, goal_id: str | None = None) -> list[Event]:
        """The next events, at most 500."""
        with self.reading():
            return log.events(self.db, 500, goal_id=goal_id, after=event_id)

    def wait_for_event(self, after: int, timeout: float | None = None) -> bool:
        """Sleep until the log has moved on from this event id. False if the time runs out."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        seen = None
        while True:
            try:
                stamp = os.stat(self.db.path).st_mtime_ns
            except OSError:
                stamp = -1  # The read below says what is wrong.
            if stamp != seen and self.last_event_id() != after:
                return True
            seen = stamp
            if (left := deadline - time.monotonic()) <= 0:
                return False
            time.sleep(min(_POLL_SECONDS, left))
