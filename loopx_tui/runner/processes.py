"""Ends every process that a run started, even those that have detached.

A run's "mark" identifies its processes in two ways. Each command runs under a shell with the mark
on its command line, and that shell's group and descendants are ended. Since agent hosts detach
commands, each process also inherits the mark in its environment, though macOS hides that for its
own programs.
"""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Sequence

import psutil

from loopx_kernel.capabilities.runs.records import Run

MARK = "LOOPX_RUN_MARK"
_GRACE_SECONDS = 2
# Process ids are assumed not to be reused within this time.
_IDS_STAND_SECONDS = 5
_PARENT = ["/bin/sh", "-c", '"$@"; exit']


def mark_of(root: str, run: Run, agent: str = "") -> str:
    """The string that identifies a run's processes. A run's mark also matches its agents' marks.

    It is the same after a restart, and different for a copy of the project.
    """
    return f"{run.name}{agent and f'/{agent}'}@{root}"


class Brood:
    """The processes that start with this mark from now on.

    Older processes are skipped, since inspecting them all would cost more than a short command
    does.
    """

    def __init__(self, mark: str) -> None:
        self._mark, self._began, self._elders = mark, time.monotonic(), frozenset(psutil.pids())

    def end(self) -> bool:
        is_recent = time.monotonic() - self._began < _IDS_STAND_SECONDS
        return end_marked(self._mark, self._elders if is_recent else ())


def under_a_parent(argv: Sequence[str], mark: str) -> list[str]:
    """Wrap a command in a marked shell, so it can be found even if its environment is hidden."""
    return [*_PARENT, mark, *argv]


def is_inside_a_run(root: str) -> bool:
    """Whether a run of this project started the calling process."""
    me = psutil.Process()
    for process in (me, *me.parents()):
        with contextlib.suppress(psutil.Error, OSError):
            if _mark_on(process).partition("@")[2] == root:
                return True
    return False


def end_marked(mark: str, elders: Collection[int] = ()) -> bool:
    """Terminate the marked processes and their descendants, then kill them. False if none."""
    doomed = _marked(mark, elders)
    if not doomed:
        return False
    _signal(doomed, psutil.Process.terminate)
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_alive, doomed)) and time.monotonic() < deadline:
        time.sleep(0.01)
    # Look again each time, since a process can fork while it is being ended.
    deadline += _GRACE_SECONDS
    while doomed and time.monotonic() < deadline:
        doomed = set(filter(_is_alive, doomed | _marked(mark, elders)))
        _signal(doomed, psutil.Process.kill)
    return True


def _mark_on(process: psutil.Process) -> str:
    words = process.cmdline()
    if words[:-1][: len(_PARENT)] == _PARENT:
        return words[len(_PARENT)]
    return process.environ().get(MARK, "")


def _covers(mark: str, other: str) -> bool:
    (name, _, root), (other_name, _, other_root) = mark.partition("@"), other.partition("@")
    return root == other_root and name in (other_name, other_name.partition("/")[0])


def _marked(mark: str, elders: Collection[int]) -> set[psutil.Process]:
    found, groups = set(), {}
    for pid in set(psutil.pids()).difference(elders, [os.getpid()]):
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            groups[process] = os.getpgid(pid)
            if process not in found and _covers(mark, _mark_on(process)):
                found |= {process, *process.children(recursive=True)}
    leaders = {process.pid for process in found}
    return found | {process for process, group in groups.items() if group in leaders}


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(processes: set[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    # Suspend them all first, or a shell would see its child die and run its next command.
    for step in (psutil.Process.suspend, send, psutil.Process.resume):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                step(process)
