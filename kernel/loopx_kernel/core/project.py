"""An open project: its store, its clock, and the transaction in progress."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Self

from loopx_kernel.core.model import secrets
from loopx_kernel.core.model.records import Event
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.store import log
from loopx_kernel.core.store.database import Database
from loopx_kernel.system.location import DATABASE_FILE, STATE_FOLDER

Clock = Callable[[], float]
_POLL_SECONDS = 0.02


class CoreProject:
    """An open project without capabilities. It serves one thread at a time."""

    def __init__(self, root: str, workdir: str, clock: Clock, database_file: str = DATABASE_FILE):
        self.root = os.path.realpath(root)
        self.workdir = os.path.realpath(workdir)
        """Where checks run: the root, or its counterpart in the caller's linked worktree."""
        self.state_folder = os.path.join(self.root, STATE_FOLDER)
        self.clock = clock
        self.db = Database(os.path.join(self.state_folder, database_file))
        self.is_previewing = False
        self.has_written = False
        secrets.reread()
        self._frozen_time: float | None = None
        self._after_commit: dict[str, Callable[[], object]] = {}

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def now(self) -> float:
        """The current time. It is frozen during a write, so that all the write's records agree."""
        return self.clock() if self._frozen_time is None else self._frozen_time

    def reading(self) -> AbstractContextManager[None]:
        """Make several views read the same state."""
        return self.db.reading()

    @contextmanager
    def writing(self, *, preview: bool = False) -> Iterator[None]:
        """Run several operators as one transaction. A preview runs them and keeps nothing."""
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
            self._committed()
            for follow_up in list(self._after_commit.values()):
                # The write is durable, so nothing that follows may report it as failed.
                with suppress(Refusal, OSError):
                    follow_up()

    def _committed(self) -> None:
        """A hook for subclasses, called after every committed write."""

    def after_commit(self, name: str, follow_up: Callable[[], object]) -> None:
        """Run `follow_up` once the current write has committed. Each name runs only once."""
        self._after_commit[name] = follow_up

    def last_event_id(self) -> int:
        with self.reading():
            return log.last_event_id(self.db)

    def events_after(self, event_id: int, goal_id: str | None = None) -> list[Event]:
        """The events after this id, oldest first, and at most 500."""
        with self.reading():
            return log.events(self.db, 500, goal_id=goal_id, after=event_id)

    def wait_for_event(self, after: int, timeout: float | None = None) -> bool:
        """Sleep until there is an event after this id. Returns False if the time runs out."""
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
