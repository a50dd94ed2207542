"""Ends every process that a run started, however it has detached itself.

Agent hosts put their commands in new process groups, so a group kill misses them. Instead each
process of a run inherits a mark in its environment. Run as a program, this module is the
sentinel: it waits for the runner to go, by `kill -9` too, and then ends what is marked.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import psutil

from loopx_kernel.model.runs import Run

MARK = "LOOPX_RUN_MARK"
_GRACE_SECONDS = 2
# A shell does the waiting, so that a run costs no second interpreter unless it crashes.
_SENTINEL = 'read -r _ || exec "$@"'


def mark_of(root: str, run: Run) -> str:
    """The same after a restart, and different for a copy of the project."""
    return f"{run.name}@{root}"


def under_a_parent(argv: Sequence[str]) -> list[str]:
    """A command that clears its environment can then still be found, by descent."""
    return ["/bin/sh", "-c", '"$@"; exit', "sh", *argv]


def is_inside_a_run(root: str) -> bool:
    """Whether a run of this project started the calling process."""
    me = psutil.Process()
    for process in (me, *me.parents()):
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(MARK, "").partition("@")[2] == root:
                return True
    return False


def end_marked(mark: str) -> bool:
    """Ask the marked processes and their descendants to stop, then make them. False if none."""
    doomed = _marked(mark)
    if not doomed:
        return False
    _signal(doomed, psutil.Process.terminate)
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(0.01)
    # Look again each time, since a process can fork while it is being ended.
    deadline += _GRACE_SECONDS
    while doomed and time.monotonic() < deadline:
        doomed = set(filter(_is_alive, doomed | _marked(mark)))
        _signal(doomed, psutil.Process.kill)
    return True


@contextlib.contextmanager
def sentinel(mark: str) -> Iterator[None]:
    """Within this, marked processes cannot outlive the calling process."""
    # -P keeps the project, which a worker writes, off the module path.
    argv = ["/bin/sh", "-c", _SENTINEL, "-", sys.executable, "-P", "-m", __name__, mark]
    quiet = subprocess.DEVNULL
    waiting = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        yield
    finally:
        end_marked(mark)
        waiting.communicate(b"\n")


def _marked(mark: str) -> set[psutil.Process]:
    found = set()
    for pid in set(psutil.pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process not in found and process.environ().get(MARK) == mark:
                found |= {process, *process.children(recursive=True)}
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(processes: set[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    # All stand still first, or a shell would see its child die and run its next command.
    for step in (psutil.Process.suspend, send, psutil.Process.resume):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                step(process)


if __name__ == "__main__":
    end_marked(sys.argv[1])
