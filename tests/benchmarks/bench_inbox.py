"""The inbox with many projects and many cards, and what steering costs a tick."""

import json
import os
import statistics
import time
from functools import partial
from unittest.mock import patch

from loopx_kernel import Project
from loopx_tui import projects
from loopx_tui.hosts.install.target import IF_NOTE_WAITS
from loopx_tui.services.inbox import Doorbell, Reader
from tests.benchmarks.harness import (
    LOOPX,
    SIZES,
    build_project,
    environment,
    print_table,
    scratch,
    time_ms,
)

SHAPES = os.environ.get("BENCH_SHAPES", "plain,gated,chain,agents,goals").split(",")
PROJECT_COUNTS = (1, 10, 100)
RUNS = 7


def median_ms(work, runs=RUNS):
    def once():
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(runs))


def connect(folder):
    """With a gate on its first todo, so that there is something to weigh."""
    with Project.open(folder) as project:
        project.as_owner().gates.ask("May the first go ahead?", todos=[1])
    projects.remember(str(folder))


def inbox_cells(folder):
    reader, doorbell = Reader(), Doorbell()
    reader.read()
    times = (
        median_ms(partial(time_ms, [LOOPX, "inbox", "--peek"], folder)),
        median_ms(lambda: Reader().read()),
        median_ms(reader.read),
        median_ms(doorbell.listen),
    )
    return [f"{ms:,.1f} ms" for ms in times]


def inbox_rows():
    for shape in SHAPES:
        for size in SIZES:
            with scratch() as parent, patch.dict(os.environ, environment(parent / "p"), clear=True):
                connect(folder := build_project(parent / "project", size, shape))
                yield [f"1 project, {size:,} todos, {shape}", *inbox_cells(folder)]
    with scratch() as parent, patch.dict(os.environ, environment(parent / "p"), clear=True):
        for count in range(1, max(PROJECT_COUNTS) + 1):
            connect(folder := build_project(parent / f"project-{count}", 100, "gated"))
            if count in PROJECT_COUNTS:
                yield [f"{count} projects of 100 todos", *inbox_cells(folder)]


def steering_cells(folder):
    event = json.dumps({"hook_event_name": "PostToolUse", "session_id": "one"}).encode()
    hook = partial(time_ms, ["sh", "-c", f"{IF_NOTE_WAITS}{LOOPX} hook codex"], folder, input=event)
    should_run = partial(time_ms, [LOOPX, "quota", "should-run", "--agent-id", "alice"], folder)
    with Project.open(folder) as project:
        alice = project.as_agent("alice")
        todo = alice.turns.start().todo
        quiet = [median_ms(alice.receive_notes, 200), median_ms(should_run), median_ms(hook)]

        def noted(work):
            project.as_owner().steering.send(todo, "Do not use memoize")
            return median_ms(work, 1)

        loud = [statistics.median(noted(work) for _ in range(RUNS)) for work in (should_run, hook)]
    return [f"{ms:,.2f} ms" for ms in (*quiet, *loud)]


def main():
    print_table(
        "The inbox: median time of a first look, which reads a day's news",
        ["Projects", "`loopx inbox`", "The service", "Again, unchanged", "The board's bell"],
        list(inbox_rows()),
    )
    with scratch() as parent:
        columns = [steering_cells(build_project(parent / "project", size)) for size in SIZES]
    labels = (
        "Looking for a note, when there is none",
        "`quota should-run`, with no note",
        "The hook after a tool call, with no note",
        "`quota should-run`, delivering one",
        "The hook after a tool call, while one waits",
    )
    print_table(
        "Steering: median time",
        ["Step", *(f"{size:,} todos" for size in SIZES)],
        [[label, *cells] for label, *cells in zip(labels, *columns, strict=True)],
    )


if __name__ == "__main__":
    main()
