"""Times any terminal program by what its screen shows. Memory and CPU come from Linux's /proc."""

import os
import statistics
import time
from glob import glob
from pathlib import Path

from tests.support.terminal import Terminal

SIZE = (160, 45)


def _read(path):
    """Empty for a process or a thread that has just ended."""
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _family(pid):
    listings = glob(f"/proc/{pid}/task/*/children")
    children = (int(child) for listing in listings for child in _read(Path(listing)).split())
    return [pid, *(descendant for child in children for descendant in _family(child))]


def _status_fields(terminal):
    lines = (_read(Path(f"/proc/{pid}/stat")) for pid in _family(terminal.process.pid))
    return [line.rpartition(")")[2].split() for line in lines if line]


def cpu_seconds(terminal):
    ticks = sum(int(fields[11]) + int(fields[12]) for fields in _status_fields(terminal))
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb(terminal):
    pages = sum(int(fields[21]) for fields in _status_fields(terminal))
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def settle(terminal, timeout=60):
    """Wait until the program has all but stopped using the processor."""
    deadline = time.perf_counter() + timeout
    while time.perf_counter() < deadline:
        before = cpu_seconds(terminal)
        terminal.drain(0.4)
        if cpu_seconds(terminal) - before < 0.03:
            return


def first_frame_ms(command, marker, *, cwd=None, env=None, timeout=60):
    """From starting the command until the pattern `marker` is on screen."""
    with Terminal(command, size=SIZE, cwd=cwd, env=env) as terminal:
        return (terminal.wait_for(marker, timeout) - terminal.started) * 1000


def key_ms(terminal, keys, *, watch=Terminal.cells, pause=0.12):
    """The median time from a key to the first output that changes `watch(terminal)`."""
    times = []
    for key in keys:
        before = watch(terminal)
        sent = terminal.send(key)
        times.append(terminal.wait_until(lambda old=before: watch(terminal) != old) - sent)
        terminal.drain(pause)
    return statistics.median(times) * 1000


def outside_write_ms(terminal, write, *, times=15, then_key=None):
    """The median time from the return of `write(mark)` until the mark is on screen."""
    taken = []
    for attempt in range(times):
        mark = f"LIVE{attempt}x"
        write(mark)
        written = time.perf_counter()
        if then_key:
            terminal.send(then_key)
        taken.append(max(0, terminal.wait_for(mark) - written))
        settle(terminal)
    return statistics.median(taken) * 1000


def idle_cpu_percent(terminal, seconds=10):
    settle(terminal)
    before = cpu_seconds(terminal)
    terminal.drain(seconds)
    return (cpu_seconds(terminal) - before) / seconds * 100
