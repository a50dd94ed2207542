"""The doctor, the review packet and backups: time should be linear and memory flat."""

import statistics
import subprocess
import sys

from tests.benchmarks.harness import LOOPX, SIZES, build_project, environment, print_table, scratch

COMMANDS = (["doctor"], ["review-packet"], ["ready-score"], ["backup"], ["restore", "--replace"])
SHAPES = ("done", "gated", "agents")
RUNS = 3
# A child's peak starts from its parent's, so a small interpreter stands between us and it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print((time.perf_counter() - start) * 1e3, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def measure(folder, arguments):
    """The median milliseconds, and the highest peak of memory in MB."""
    argv = [sys.executable, "-S", "-c", _MEASURE, LOOPX, *arguments, "--goal-id", "bench"]
    runs = [
        subprocess.check_output(argv, cwd=folder, env=environment(folder)).split()
        for _ in range(RUNS)
    ]
    return statistics.median(float(ms) for ms, _ in runs), max(float(mb) for _, mb in runs)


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
