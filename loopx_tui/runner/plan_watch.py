"""Lets an agent tick its own task in the plan without that counting as a trespass.

The tick is removed at once: the work may yet fail, and in worktrees the ticks of neighbouring lines
would conflict when they land.
"""

from collections.abc import Callable
from pathlib import Path

from loopx_kernel import Session
from loopx_tui import user_files


class PlanWatch:
    """The file that a todo was imported from, as one cycle found it."""

    def __init__(
        self,
        owner: Session,
        todo: int,
        folder: str,
        recall: Callable[[str], bytes | None] | None = None,
    ) -> None:
        """If the worker has run already, `recall` gives the file, by its name, as it was before."""
        self._owner, self._todo = owner, todo
        self.name = owner.imports.file_of(todo) or ""
        self._path = Path(folder, self.name)
        now = self._read()
        self._before = recall(self.name) if now and recall else now
        self._ticked: bytes | None = None

    def _read(self) -> bytes | None:
        is_inside = self.name and not Path(self.name).is_absolute()
        is_plain = is_inside and self._path.is_file() and not self._path.is_symlink()
        return user_files.read(self._path) if is_plain else None

    def _write(self, content: bytes) -> None:
        """It needs no backup, since only the worker's ticks differ."""
        user_files.write_own(self._path, content, self._path.stat().st_mode & 0o7777)

    def take_ticks_out(self) -> None:
        """Undo the agent's own tick.

        Any other edit to the plan stays, to be found as a trespass.
        """
        before, now = self._before, self._read()
        if before is None or now is None or now == before:
            return
        # The readers of plans take longer to load than all the rest of a run.
        from loopx_tui.exchange.ticks import has_only_own_ticks

        if has_only_own_ticks(self.name, before, now, self._owner.imports.test_for(self._todo)):
            self._write(before)
            self._ticked = now

    def put_ticks_back(self) -> bool:
        """Restore the tick once the todo is done, unless the plan has been edited since."""
        if self._ticked is None or self._owner.views.todo(self._todo).status != "done":
            return False
        if is_unedited := self._read() == self._before:
            self._write(self._ticked)
        return is_unedited
