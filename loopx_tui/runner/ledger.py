"""What the runner has seen happen in a folder. It outlasts a crash, beside the checkpoints."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from loopx_tui.runner.checkpoints import Checkpoints
from loopx_tui.runner.unwatched import IgnoreRules, Unwatched
from loopx_tui.user_files import write_own


class Look(NamedTuple):
    """The folder as a process found it."""

    baseline: str
    """Of the cycle that the process belongs to."""
    checkpoint: str
    at_ns: int
    unreadable: frozenset[str]
    unwatched: Unwatched
    rules: IgnoreRules


class Ledger:
    def __init__(self, checkpoints: Checkpoints) -> None:
        name = hashlib.sha256(os.fsencode(checkpoints.workspace)).hexdigest()[:16]
        self._path = Path(checkpoints.git_folder, "ledgers", name)
        try:
            stored: dict[str, Any] = json.loads(self._path.read_bytes())
        except (FileNotFoundError, ValueError):
            stored = {}
        self.made: dict[str, list[str]] = stored.get("made", {})
        """Files that a run's process made where there was none, and each version that one wrote.

        No other file may be deleted.
        """
        self.doubted: dict[str, str | None] = stored.get("doubted", {})
        """Versions that came after a runner died, and so may be the owner's. None is a deletion."""
        self.look: Look | None = None
        if stored.get("look"):
            baseline, checkpoint, at_ns, unreadable, unwatched, rules = stored["look"]
            others = (
                frozenset(unreadable),
                Unwatched(*map(frozenset, unwatched)),
                IgnoreRules(*rules),
            )
            self.look = Look(baseline, checkpoint, at_ns, *others)

    def save(self) -> None:
        stored = {"made": self.made, "doubted": self.doubted, "look": self.look}
        write_own(self._path, json.dumps(stored, default=list).encode())
