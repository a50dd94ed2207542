"""Each tick command and `status`, as a multiple of a bare interpreter's start."""

import os
import statistics
import sys
from collections import defaultdict

from tests.benchmarks.harness import (
    GOAL,
    LOOPX,
    SHAPES,
    SIZES,
    build_project,
    print_table,
    scratch,
    time_ms,
)

TARGET = 4.5
TICKS = int(os.environ.get("BENCH_TICKS", "11"))
TICK = ("should-run", "claim", "update", "refresh-state", "spend-slot")
TURN = ("turn start", "turn finish")


def commands(number):
    evidence = ["--evidence", f"validated in turn {number}"]
    return {
        "should-run": ["quota", "should-run"],
        "claim": ["todo", "claim"],
        "update": ["todo", "update", *evidence],
        "refresh-state": ["refresh-state"],
        "spend-slot": ["quota", "spend-slot"],
        "turn start": ["turn", "start"],
        "turn finish": ["turn", "finish", *evidence, "--done"],
        "status": ["status"],
    }


def measure(folder, ticks=TICKS):
    """Median milliseconds for each command and for a bare interpreter, and bytes printed."""
    times, printed = defaultdict(list), {}
    for number in range(ticks):
        for name, args in commands(number).items():
            # Interleaved, so that the unit meets the same load as what it measures.
            times["bare"].append(time_ms([sys.executable, "-c", "pass"], folder)[0])
            argv = [LOOPX, "--json", "--goal-id", GOAL, "--agent-id", "alice", *args]
            elapsed, output = time_ms(argv, folder)
            assert b'"should_run":false' not in output, output
            times[name].append(elapsed)
            printed[name] = len(output)
    return {name: statistics.median(values) for name, values in times.items()}, printed


def main():
    rows, worst = [], 0
    with scratch() as root:
        for shape in os.environ.get("BENCH_SHAPES", ",".join(SHAPES)).split(","):
            for size in SIZES:
                # Each tick completes a todo, and some shapes leave few that can run.
                ticks = min(TICKS, 19, size // {"goals": 50, "done": 10}.get(shape, 1) - 1)
                folder = build_project(root / "project", size, shape)
                os.sync()
                median, _ = measure(folder, ticks)
                ratios = [median[name] / median["bare"] for name in commands(0)]
                worst = max(worst, *ratios)
                totals = (sum(median[name] for name in names) for names in (TICK, TURN))
                cells = [f"{ratio:.1f}" for ratio in ratios] + [f"{ms:.0f}" for ms in totals]
                rows.append([shape, f"{size:,}", f"{median['bare']:.1f}", *cells])
    header = ["Shape", "Todos", "Bare, ms", *commands(0), "Tick, ms", "Turn, ms"]
    print_table("Commands, in bare interpreter starts", header, rows)
    print(f"\nWorst: {worst:.1f}; the target is {TARGET}.")


if __name__ == "__main__":
    main()
