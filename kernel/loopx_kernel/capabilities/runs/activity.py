"""What each worker is doing now. That changes many times a second, so it is kept outside the store.

It is only for display: nothing is decided by it, and a worker goes on if it cannot be written.
"""

import json
import os
from contextlib import suppress
from typing import Literal, NamedTuple

from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.system import private
from loopx_kernel.system.location import STATE_FOLDER

WorkerStep = Literal["worker", "check", "critic", "waiting"]


class Activity(NamedTuple):
    step: WorkerStep = "worker"
    action: str = ""
    tokens: int = 0
    cost: float = 0


def note(root: str, cycle_id: int, activity: Activity) -> None:
    path, action = _path(root, cycle_id), mask_output(activity.action)
    shown = summary(action.encode(errors="replace").decode())
    with suppress(OSError):
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700)
        private.write(path, json.dumps(activity._replace(action=shown)))


def noted(root: str, cycle_id: int) -> Activity:
    try:
        return Activity(*json.loads(private.read(_path(root, cycle_id))))
    except (ValueError, TypeError):
        return Activity()


def forget(root: str, cycle_id: int) -> None:
    with suppress(OSError):
        os.unlink(_path(root, cycle_id))


def _path(root: str, cycle_id: int) -> str:
    return os.path.join(root, STATE_FOLDER, "workers", f"{cycle_id}.json")
