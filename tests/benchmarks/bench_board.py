"""The board on a real pseudo-terminal at 160x45: every row of its speed table."""

import os
import re
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from loopx_kernel import Project
from tests.benchmarks import screen_timing as timing
from tests.benchmarks.harness import (
    GOAL,
    LOOPX,
    SIZES,
    bare_ms,
    build_project,
    environment,
    print_table,
    scratch,
)
from tests.support.terminal import Terminal

SHAPES = os.environ.get("BENCH_SHAPES", "plain").split(",")
WRITERS = 32
_CARD = r"card-\d+"
_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("card-0")
Empty().run()
"""
_WRITER = """
import itertools, os, sys
from loopx_kernel import Project
agent = Project.open(".").as_agent(sys.argv[1], sys.argv[2])
print(flush=True)
for count in itertools.count():
    if os.path.exists("stop"):
        break
    agent.todos.add(f"{sys.argv[1]} wrote {count}", priority=4)
"""


def first_frames(folder, runs=7):
    """Ours and an empty Textual app's, taken in turn so that both meet the same load."""
    commands = ([LOOPX, "--goal-id", GOAL], [sys.executable, "-c", _EMPTY_APP])
    place = {"cwd": folder, "env": environment(folder)}
    times = [[timing.first_frame_ms(c, _CARD, **place) for c in commands] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def _headings(terminal):
    return re.search(r"NEEDS YOU.*", terminal.text)[0].split()


def search_ms(terminal):
    """The median and the worst time from a keystroke until the columns' counts have changed."""
    times = []
    # Each last letter changes the result: to a fifth of the cards, one, many, and none.
    for start, letter in (("", "x"), ("card-0004", "2"), ("priority:", "1"), ("tune", "q")) * 3:
        terminal.send("/", start)
        timing.settle(terminal)
        before = _headings(terminal)
        sent = terminal.send(letter)
        times.append(terminal.wait_until(lambda old=before: _headings(terminal) != old) - sent)
        terminal.send("escape")
        timing.settle(terminal)
    return statistics.median(times) * 1e3, max(times) * 1e3


def under_writers(terminal, folder, owner):
    """The median key while the writers write flat out, and the catch-up once they have stopped."""
    with ExitStack() as running:
        writers = [
            running.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", _WRITER, f"writer-{number}", GOAL],
                    cwd=folder,
                    env=environment(folder),
                    stdout=subprocess.PIPE,
                )
            )
            for number in range(WRITERS)
        ]
        running.callback((folder / "stop").touch)
        for writer in writers:
            writer.stdout.readline()
        key = timing.key_ms(terminal, "jk" * 15, watch=_cursor)
    owner.todos.add("The last write", kind="owner", priority=0)
    stopped = time.perf_counter()
    ready = owner.views.counts()["ready"]
    caught_up = terminal.wait_for(rf"(?s)READY {ready:,} .*The last write")
    return key, max(0, caught_up - stopped) * 1e3


def _cursor(terminal):
    """Where the selected card is drawn, which the writers' cards do not change."""
    return [y for y, line in enumerate(terminal.text.splitlines()) if "▌" in line]


def measure(folder):
    ours, empty = first_frames(folder)
    command = [LOOPX, "--goal-id", GOAL]
    with (
        Project.open(folder) as project,
        Terminal(command, size=timing.SIZE, cwd=folder, env=environment(folder)) as terminal,
    ):
        owner = project.as_owner(GOAL)
        terminal.wait_for(_CARD)
        if owner.views.counts()["ready"] < 20:
            terminal.send("h")
        timing.settle(terminal)
        key = timing.key_ms(terminal, "jk" * 10)
        scroll = timing.key_ms(terminal, "j" * 19 + "g")
        search, worst_search = search_ms(terminal)
        write = timing.outside_write_ms(
            terminal, lambda mark: owner.todos.add(mark, kind="owner", priority=0), times=7
        )
        memory, idle = timing.memory_mb(terminal), timing.idle_cpu_percent(terminal)
        busy_key, catch_up = under_writers(terminal, folder, owner)
    return [
        f"{ours:.0f} ms, {ours / empty:.2f}x",
        f"{key:.1f} ms",
        f"{scroll:.1f} ms",
        f"{write:.0f} ms",
        f"{search:.0f} ms (worst {worst_search:.0f})",
        f"{memory:.0f} MB",
        f"{idle:.1f}%",
        f"{busy_key:.0f} ms",
        f"{catch_up:.0f} ms",
    ]


TARGETS = {
    "First frame, against an empty Textual app's": "1.5x",
    "Key to redraw, median": "16 ms",
    "Key to redraw while scrolling, median": "16 ms",
    "Outside write to screen, median": "40 ms",
    "Search keystroke to result, median": "100 ms",
    "Memory": "65 MB",
    "Idle CPU": "1%",
    f"Key to redraw under {WRITERS} writers, median": "responsive",
    "Catch-up after they stop": "1,000 ms",
}


def main():
    with scratch() as root:
        folder = root / "project"
        for shape in SHAPES:
            results = [measure(build_project(folder, size, shape)) for size in SIZES]
            print_table(
                f"Board, shape {shape} (a bare interpreter starts in {bare_ms(folder):.1f} ms)",
                ["Measure", "Target", *(f"{size:,} cards" for size in SIZES)],
                zip(TARGETS, TARGETS.values(), *results, strict=True),
            )


if __name__ == "__main__":
    main()
