"""Lets a run's processes work only while their runner does.

If the runner is suspended, the watchdog ends them. If it dies, even by `kill -9`, the watchdog also
records the state of the files at once, so that the owner's later edits are not blamed on the
worker. A shell does the waiting, and runs this module only when there is something to do.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.system import locks, private
from loopx_tui.runner import lapses
from loopx_tui.runner.locks import lapse_file, watchdog_file
from loopx_tui.runner.processes import Brood, mark_of

# The runner writes a line when it exits cleanly, so end of input without one means it died.
_SCRIPT = """
runner=$0 last_sign=$1; shift
while sleep 0.2; do
    read -r state < "/proc/$runner/stat" || state=") $(ps -o stat= -p "$runner")"
    case "${state##*) }" in
        "" | Z*) exit;;
        T*) [ "$is_known" ] || "$@" suspended; is_known=yes;;
        *) is_known=; touch -c "$last_sign";;
    esac
done &
read -r _ || { kill $!; touch -c "$last_sign"; "$@" died; }
kill 0
"""


class Watch:
    """Tells a run that it was suspended, or is about to be. Its workers must then stop."""

    def __init__(self, lapse: str) -> None:
        self._lapse, self.has_ctrl_z = lapse, False

    @property
    def is_suspended(self) -> bool:
        return self.has_ctrl_z or os.path.exists(self._lapse)


@contextmanager
def watching(root: str, run: Run) -> Iterator[Watch]:
    """Run the watchdog during the block.

    Ctrl+Z takes effect as the block ends, so that no thread is stopped with the store locked.
    """
    path, mark, quiet = watchdog_file(root, run.fleet), mark_of(root, run), subprocess.DEVNULL
    watch = Watch(lapse_file(root, run.fleet))

    def on_ctrl_z(*_: object) -> None:
        """End the processes before the owner gets the prompt back, so that no edit is in doubt."""
        watch.has_ctrl_z = True
        # Leave the stop pending, so that a SIGCONT which arrives meanwhile cancels it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        with suppress(OSError):
            os.utime(path)
        lapses.begin(root, run.fleet, mark, run.workdir)

    lapses.forget(root, run.fleet)
    # -P keeps the project, which a worker writes, off the module path.
    program = [sys.executable, "-P", "-m", __name__, root, run.fleet or "", mark, run.workdir]
    with open(path, "w", opener=private.opener) as lock:
        locks.wait_for(lock.fileno())
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, str(os.getpid()), path, *program],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
            pass_fds=[lock.fileno()],
        )
    with ExitStack() as leaving:
        leaving.callback(watchdog.communicate, b"\n")
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGTSTP, on_ctrl_z)
            leaving.callback(signal.signal, signal.SIGTSTP, usual)
            leaving.callback(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGTSTP])
        leaving.callback(Brood(mark).end)
        yield watch


def _step_in(root: str, fleet: str, mark: str, workdir: str, what_happened: str) -> None:
    lapses.begin(root, fleet or None, mark, workdir)
    if what_happened == "died":
        # Imported here, since these are slow to load.
        from loopx_tui.opening import project_at
        from loopx_tui.runner.recovery import end_open_cycles

        with project_at(root, root) as project:
            end_open_cycles(project, fleet or None)


if __name__ == "__main__":
    _step_in(*sys.argv[1:])
