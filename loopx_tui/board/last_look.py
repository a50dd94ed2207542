"""Where the owner last left each goal's log. It is theirs, so it is kept outside the project."""

import contextlib
import hashlib
import os
from pathlib import Path

from platformdirs import user_state_path


def _file(root: str, goal_id: str) -> Path:
    name = hashlib.sha256(os.fsencode(f"{root}\0{goal_id}")).hexdigest()[:16]
    return user_state_path("loopx-tui") / "last-look" / name


def recall(root: str, goal_id: str) -> tuple[int, float] | None:
    """The last event that they saw, and when they left."""
    try:
        event, time = _file(root, goal_id).read_text(encoding="ascii").split()
        return int(event), float(time)
    except (OSError, ValueError):
        return None


def record(root: str, goal_id: str, event: int, time: float) -> None:
    file = _file(root, goal_id)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{event} {time}", encoding="ascii")
