"""Takes stock as soon as a runner dies, so that nothing the owner does later is laid to its worker.

Run as a program, this module is the witness. Where that dies too, the runner's last sign of life
is all there is to go by.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopx_kernel.system import private
from loopx_tui.runner.locks import witness_file
from loopx_tui.runner.processes import end_marked

# A shell does the waiting, and notes the moment sooner than an interpreter could start.
_WAIT = 'read -r _ || { : > "$0"; exec "$@"; }'
_BEAT_SECONDS = 0.2


@contextmanager
def witnessed(root: str, mark: str) -> Iterator[None]:
    path, is_over, quiet = witness_file(root), threading.Event(), subprocess.DEVNULL

    def beat() -> None:
        while not is_over.wait(_BEAT_SECONDS):
            with suppress(OSError):
                os.utime(path)

    with open(path, "w", opener=private.opener) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # -P keeps the project, which a worker writes, off the module path.
        argv = ["/bin/sh", "-c", _WAIT, path, sys.executable, "-P", "-m", __name__, root, mark]
        waiting = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
            pass_fds=[lock.fileno()],
        )
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
        waiting.communicate(b"\n")


def _testify(root: str, mark: str) -> None:
    end_marked(mark)
    ended_ns = time.time_ns()
    # Only now, since these take a while to load.
    from loopx_tui.opening import project_at
    from loopx_tui.runner.recovery import end_open_cycles

    with project_at(root, root) as project:
        end_open_cycles(project, ended_ns)


if __name__ == "__main__":
    _testify(*sys.argv[1:])
