"""Ends every process that a run started, however it has detached itself.

Each command runs under a shell that names the run on its command line, which any system shows.
That shell's group and descendants are ended. Agent hosts also detach commands, so as a second net
each process inherits the run's mark in its environment, which macOS hides for its own programs.

Run as a program, this module ends what has the mark. The sentinel has it do that when the runner
cannot: when it is gone, by `kill -9` too, or suspended, as by Ctrl+Z.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import psutil

from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.system import private

MARK = "LOOPX_RUN_MARK"
_GRACE_SECONDS = 2
# A shell does the waiting, so that a run costs no second interpreter unless it crashes.
_SENTINEL = """
is_suspended() {
    read -r state < "/proc/$0/stat" || state=") $(ps -o stat= -p "$0")"
    case $state in *") T"*) return 0;; esac
    return 1
}
while sleep 0.5 && kill -0 "$0"; do
    if is_suspended; then
        echo; "$@"; echo
        while is_suspended; do sleep 0.5; done
    fi
done &
read -r _ || "$@"
kill 0
"""
_PARENT = ["/bin/sh", "-c", '"$@"; exit']


def mark_of(root: str, run: Run) -> str:
    """The same after a restart, and different for a copy of the project."""
    return f"{run.name}@{root}"


def ended_file(root: str) -> str:
    """Made when the sentinel has ended a run's processes, to say when that was."""
    return os.path.join(root, ".loopx", "processes-ended")


def under_a_parent(argv: Sequence[str], mark: str) -> list[str]:
    """A command whose environment is cleared or hidden can then still be found."""
    return [*_PARENT, mark, *argv]


def is_inside_a_run(root: str) -> bool:
    """Whether a run of this project started the calling process."""
    me = psutil.Process()
    for process in (me, *me.parents()):
        with contextlib.suppress(psutil.Error, OSError):
            if _mark_on(process).partition("@")[2] == root:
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
def sentinel(mark: str) -> Iterator[Callable[[], bool]]:
    """Within this, marked processes run only while the calling process does.

    It gives a function that says whether the caller has been suspended since it last asked.
    """
    # -P keeps the project, which a worker writes, off the module path.
    ending = [sys.executable, "-P", "-m", __name__, mark]
    with subprocess.Popen(
        ["/bin/sh", "-c", _SENTINEL, str(os.getpid()), *ending],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    ) as watching:
        assert watching.stdout
        reports = watching.stdout
        os.set_blocking(reports.fileno(), False)
        try:
            yield lambda: bool(reports.read())
        finally:
            end_marked(mark)
            os.set_blocking(reports.fileno(), True)
            watching.communicate(b"\n")


def _mark_on(process: psutil.Process) -> str:
    words = process.cmdline()
    if words[:-1][: len(_PARENT)] == _PARENT:
        return words[len(_PARENT)]
    return process.environ().get(MARK, "")


def _marked(mark: str) -> set[psutil.Process]:
    found, groups = set(), {}
    for pid in set(psutil.pids()) - {os.getpid()}:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            groups[process] = os.getpgid(pid)
            if process not in found and _mark_on(process) == mark:
                found |= {process, *process.children(recursive=True)}
    leaders = {process.pid for process in found}
    return found | {process for process, group in groups.items() if group in leaders}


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
    with contextlib.suppress(OSError):  # An earlier one stays, until more processes are started.
        open(ended_file(sys.argv[1].partition("@")[2]), "x", opener=private.opener).close()
