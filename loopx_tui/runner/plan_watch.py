"""Agents tick their task in the plan out of habit, and that is no trespass."""

from pathlib import Path

from loopx_kernel import Session, Todo
from loopx_tui import user_files
from loopx_tui.exchange.ticks import has_only_own_ticks


class PlanWatch:
    """The file that a todo was imported from, as one cycle found it."""

    def __init__(self, owner: Session, todo: Todo, folder: str) -> None:
        self._owner, self.todo = owner, todo
        self.name = owner.imports.file_of(todo.number) or ""
        self._path = Path(folder, self.name)
        self._before = self._read()
        self._ticked: bytes | None = None

    def _read(self) -> bytes | None:
        is_inside = self.name and not Path(self.name).is_absolute()
        is_plain = is_inside and self._path.is_file() and not self._path.is_symlink()
        return user_files.read(self._path) if is_plain else None

    def is_only_ticked(self) -> bool:
        before, now = self._before, self._read()
        if before is None or now is None or now == before:
            return False
        is_own = self._owner.imports.test_for(self.todo.number)
        if now != self._ticked and not has_only_own_ticks(self.name, before, now, is_own):
            return False
        self._ticked = now
        return True

    def untick(self) -> bool:
        """False if there is no tick, or the file has changed in some other way since."""
        if self._before is None or self._ticked is None or self._read() != self._ticked:
            return False
        self._path.write_bytes(self._before)
        return True
