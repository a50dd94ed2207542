"""Where the owner last left each goal's log. It is personal, so it is kept outside the project."""

import contextlib
import json
import os
from pathlib import Path

from loopx_kernel.system.location import user_folder
from loopx_tui import user_files


def _file() -> Path:
    return Path(user_folder("state")) / "last-look.json"


def _looks() -> dict[tuple[str, str], tuple[int, float]]:
    try:
        rows = json.loads(_file().read_bytes())
        return {(str(root), str(goal)): (int(event), float(at)) for root, goal, event, at in rows}
    except (OSError, ValueError, TypeError):
        return {}


def recall(root: str, goal_id: str) -> tuple[int, float] | None:
    """The last event that they saw, and when they left."""
    return _looks().get((root, goal_id))


def record(root: str, goal_id: str, event: int, time: float) -> None:
    """Save the owner's place, and forget projects that have gone, such as an earlier demo's."""
    looks = _looks() | {(root, goal_id): (event, time)}
    rows = [(*goal, *look) for goal, look in looks.items() if os.path.isdir(goal[0])]
    with contextlib.suppress(OSError):
        user_files.write_own(_file(), json.dumps(rows).encode())
