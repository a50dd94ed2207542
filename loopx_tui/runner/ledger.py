"""What the runner has seen happen in a folder.

It is saved with the checkpoints, to survive a crash.
"""

import hashlib
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from loopx_kernel.capabilities.runs.folders import way_to
from loopx_tui.runner.checkpoints import Changed, Checkpoints
from loopx_tui.runner.unwatched import IgnoreRules, Unwatched
from loopx_tui.user_files import write_own


class Look(NamedTuple):
    """The folder as it was when a process began."""

    baseline: str
    """The baseline of the cycle that the process belongs to."""
    checkpoint: str
    at_ns: int
    unreadable: frozenset[str]
    unwatched: Unwatched
    rules: IgnoreRules


class Ledger:
    def __init__(self, root: str, checkpoints: Checkpoints) -> None:
        # The name does not use the folder's path, which changes when the folder is moved.
        name = hashlib.sha256(ascii(way_to(root, checkpoints.workspace)).encode()).hexdigest()[:16]
        self._path = Path(checkpoints.git_folder, "ledgers", name)
        try:
            stored: dict[str, Any] = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            stored = {}
        self.made: dict[str, list[str]] = stored.get("made", {})
        """Files that a run's process created, with each version that a run wrote.

        No other file may be deleted.
        """
        self.moved_from: dict[str, list[str]] = stored.get("moved_from", {})
        """For created files that are really the owner's files moved: their earlier names."""
        self.doubted: dict[str, str | None] = stored.get("doubted", {})
        """Versions that came after a runner died, and so may be the owner's. None is a deletion."""
        self.look: Look | None = None
        if stored.get("look"):
            baseline, checkpoint, at_ns, unreadable, unwatched, rules = stored["look"]
            unreadable, unwatched = frozenset(unreadable), Unwatched(*map(frozenset, unwatched))
            self.look = Look(
                baseline, checkpoint, at_ns, unreadable, unwatched, IgnoreRules(*rules)
            )

    def enter(
        self,
        changed: Changed,
        doubted: set[str],
        moves: dict[str, str],
        was_there: Callable[[str], bool],
    ) -> None:
        """Record what one process did."""
        arrivals = {
            name: [*self.moved_from.get(source, ()), source]
            for name, source in moves.items()
            if source in self.moved_from or changed[source][0] not in self.made.get(source, ())
        }
        for name, (old, new) in changed.items():
            self.doubted.pop(name, None)
            if old is None or new is None:
                self.moved_from.pop(name, None)
            if name in doubted:
                self.doubted[name] = new
            elif new is None:
                self.made.pop(name, None)
            elif old in self.made.get(name, ()):
                self.made[name].append(new)
            elif old is None and not was_there(name):
                self.made[name] = [new]
        self.moved_from |= arrivals

    def deletable(self, wanted: Collection[str]) -> dict[str, list[str]]:
        """The files that a restore may delete.

        A moved file counts only if its old name is restored.
        """
        moved = self.moved_from
        stay = {name for name in moved if not any(earlier in wanted for earlier in moved[name])}
        return {name: versions for name, versions in self.made.items() if name not in stay}

    def save(self) -> None:
        stored = {name: getattr(self, name) for name in ("made", "moved_from", "doubted", "look")}
        write_own(self._path, json.dumps(stored, default=list).encode())
