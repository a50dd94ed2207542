"""The doctor, the review packet and backups: time should be linear and memory flat."""

import statistics

from tests.benchmarks.harness import (
    SIZES,
    build_project,
    print_table,
    scratch,
    time_and_memory,
)

COMMANDS = (["doctor"], ["review-packet"], ["ready-score"], ["backup"], ["restore", "--replace"])
SHAPES = ("done", "gated", "agents")
RUNS = 3


def measure(folder, arguments):
    """The median milliseconds, and the highest peak of memory in MB."""
    runs = [time_and_memory(folder, *arguments) for _ in range(RUNS)]
    times, peaks = zip(*runs, strict=True)
    return statistics.median(times), max(peaks)


def main():
    cells = {(" ".join(arguments), shape): [] for arguments in COMMANDS for shape in SHAPES}
    for shape in SHAPES:
        for size in SIZES:
            with scratch() as parent:
                folder = build_project(parent / "project", size, shape)
                for arguments in COMMANDS:
                    ms, mb = measure(folder, arguments)
                    cells[" ".join(arguments), shape].append(f"{ms:,.0f} ms, {mb:.0f} MB")
    print_table(
        "Reports and backups: wall time and peak memory",
        ["Command", "Shape", *(f"{size:,} todos" for size in SIZES)],
        [[f"`{name}`", shape, *row] for (name, shape), row in cells.items()],
    )


if __name__ == "__main__":
    main()
