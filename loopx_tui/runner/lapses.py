"""Records when a runner died or was suspended, to tell the worker's edits from the owner's.

What changed while the runner was alive is its worker's, and what changed after its processes had
ended is the owner's. A change in between may be anyone's.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from loopx_kernel import Refusal
from loopx_kernel.system import locks
from loopx_kernel.system.survey import FINE_TICK_NS, Survey
from loopx_tui.runner.locks import lapse_file, lapse_lock_file, watchdog_file
from loopx_tui.runner.processes import end_marked

_PATIENCE_SECONDS = 30


class Lapse(NamedTuple):
    alive_ns: int
    ended_ns: int
    files: list[str]
    """The files that existed when the processes ended.

    Needed because a deletion has no timestamp.
    """


def begin(root: str, fleet: str | None, mark: str, workdir: str) -> None:
    """End the run's processes and record the lapse, unless one is recorded already."""
    path, alive_ns, files = Path(lapse_file(root, fleet)), 0, []
    with suppress(OSError):
        alive_ns = os.stat(watchdog_file(root, fleet)).st_mtime_ns
    try:
        with locks.holding(lapse_lock_file(root, fleet), _PATIENCE_SECONDS):
            # Create the file first, so that a runner that wakes now knows why its worker has gone.
            path.touch(0o600)
            end_marked(mark)
            booted_ns = int(psutil.boot_time() * 10**9)
            ended_ns = booted_ns if 0 < alive_ns < booted_ns else time.time_ns()
            if not path.stat().st_size:
                with suppress(OSError, Refusal):
                    # Nobody but its worker edits a worktree.
                    files = [] if fleet else list(Survey(workdir).stamps())
                # Whatever changes once the record can be read must bear a later time.
                time.sleep(FINE_TICK_NS / 10**9)
                path.write_text(json.dumps(Lapse(alive_ns, ended_ns, files)))
    except OSError:
        end_marked(mark)


def noted(root: str, fleet: str | None = None) -> Lapse | None:
    path = lapse_file(root, fleet)
    if not os.path.exists(path):
        return None
    locks.is_held(lapse_lock_file(root, fleet), _PATIENCE_SECONDS)  # Wait for its writer.
    try:
        return Lapse(*json.loads(Path(path).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):  # Its writer was killed, so everything is in doubt.
        return Lapse(0, time.time_ns(), [])


def forget(root: str, fleet: str | None = None) -> bool:
    """Delete the record of a lapse, and return whether there was one."""
    was_noted = noted(root, fleet) is not None
    Path(lapse_file(root, fleet)).unlink(missing_ok=True)
    return was_noted
