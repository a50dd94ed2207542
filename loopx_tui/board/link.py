"""The board's way to the kernel. Every call runs on another thread, so the keys never wait."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from loopx_kernel import Clock, Refusal, Session
from loopx_kernel.system.files import changed_ns
from loopx_tui.board.moves import Moves
from loopx_tui.opening import project_at

if TYPE_CHECKING:
    from loopx_tui.services.diffs.review import Review

Result = TypeVar("Result")

# SQLite's retries on a locked store get ever slower, so a short timeout and a new try is quicker.
_READ_PATIENCE_SECONDS = 0.1
_WATCH_STEP_MS = 10
# However fast agents write, the board reads no more often than this.
_REST_SECONDS = 0.06


def in_background(work: Callable[[], Result]) -> "asyncio.Future[Result]":
    """Run slow work on a thread that quitting does not wait for."""
    outcome: Future[Result] = Future()

    def run() -> None:
        outcome.set_running_or_notify_cancel()
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


class Link:
    """One goal of one project. Reads keep their order, and so do writes."""

    def __init__(self, root: str, workdir: str, goal_id: str | None, clock: Clock) -> None:
        self.root, self.workdir, self.goal_id, self._clock = root, workdir, goal_id, clock
        self._reading, self._writing = self._session(), self._session()
        self._reading.project.db.timeout = _READ_PATIENCE_SECONDS
        self._reader, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.moves = Moves()
        self.checks: dict[int, Callable[[], Awaitable[None]]] = {}
        """For each card whose check is running, how to show that check."""
        self.read_ahead: dict[int, Review] = {}
        """The change under the cursor, by its card, if it has been read already."""
        self._closed = threading.Event()
        self._watcher: threading.Thread | None = None

    def _session(self) -> Session:
        return project_at(self.root, self.workdir, self._clock).as_owner(self.goal_id)

    async def glance(self, view: Callable[[Session], Result]) -> Result:
        """Read, or raise `store_busy` at once."""
        return await asyncio.wrap_future(self._reader.submit(view, self._reading))

    async def read(self, view: Callable[[Session], Result]) -> Result:
        while True:
            try:
                return await self.glance(view)
            except Refusal as refusal:
                if refusal.code != "store_busy":
                    raise

    async def write(self, operate: Callable[[Session], Result]) -> Result:
        return await asyncio.wrap_future(self._writer.submit(operate, self._writing))

    async def apart(self, work: Callable[[Session], Result]) -> Result:
        """Run slow work, such as a check, on a thread and a connection of its own."""

        def run() -> Result:
            session = self._session()
            with session.project:
                return work(session)

        return await in_background(run)

    def stamp(self) -> object:
        """A value that changes whenever the store's file does, in case the file watcher
        misses it.
        """
        try:
            file = os.stat(self._reading.project.db.path)
        except OSError:
            return None
        return (file.st_ino, changed_ns(file), file.st_size, self._reading.project.db.is_writable())

    def read_only(self) -> str:
        """What to tell the owner if the store can be read but not written."""
        database = self._reading.project.db
        return (
            "" if database.is_writable() else f"{database.path} is read-only: nothing can change."
        )

    def watch(self, changed: Callable[[], object]) -> None:
        self._watcher = threading.Thread(target=self._watch, args=[changed], daemon=True)
        self._watcher.start()

    def _watch(self, changed: Callable[[], object]) -> None:
        try:
            from watchfiles import Change, watch
        except ImportError:  # Its native library does not load everywhere. `stamp` still works.
            return

        store = self._reading.project.db.path
        folder = os.path.dirname(store)
        while not self._closed.is_set():
            with contextlib.suppress(OSError, RuntimeError):
                for changes in watch(
                    folder,
                    watch_filter=lambda _, path: path in (store, folder),
                    debounce=1,
                    step=_WATCH_STEP_MS,
                    stop_event=self._closed,
                    recursive=False,
                ):
                    changed()
                    if any(change == Change.deleted for change, _ in changes):
                        break  # Watch afresh, in case the folder was deleted.
                    self._closed.wait(_REST_SECONDS)
            self._closed.wait(0.5)

    def close(self) -> None:
        """Close the link. Writes that the owner has already asked for are still made."""
        if self._closed.is_set():
            return
        self._closed.set()
        for thread, session in ((self._reader, self._reading), (self._writer, self._writing)):
            thread.submit(session.project.close)
        if self._watcher:
            self._watcher.join()
