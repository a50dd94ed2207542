"""The `record.json` beside each worktree."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from loopx_kernel.system import private


@dataclass
class Record:
    """A worktree's state, saved on disk for the next process that holds it."""

    root: str
    top: str
    first_port: int
    git_folder: str = ""
    commit: str = ""
    """Empty until the files are all there."""
    may_hold_work: bool = True
    """Whether its files may be the only copy of some work."""
    temporary: str = ""
    set_up_for: str = ""
    installed: list[str] = field(default_factory=list)
    """What the set-up made and git does not ignore. A large folder ends in a slash."""
    adapted: dict[str, str] = field(default_factory=dict)
    """Copied files that the set-up then edited, each with a signature of the copy and the original.
    """
    is_tidy: bool = False
    """Whether it was put away with no work in it."""

    @classmethod
    def load(cls, home: Path) -> "Record | None":
        try:
            return cls(**json.loads((home / "record.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, home: Path) -> None:
        private.write(str(home / "record.json"), json.dumps(asdict(self)))
