"""What the runner adds to a cycle, how soon an answer starts a worker, and opening a transcript.

The worker, check and critic are shell one-liners, and their own time is taken off.
"""

import json
import statistics
import subprocess
import time
from itertools import islice, pairwise

from loopx_kernel import Project
from loopx_tui.runner.transcripts import entries_before
from tests.benchmarks.harness import (
    LOOPX,
    SIZES,
    build_project,
    environment,
    print_table,
    scratch,
    time_ms,
)
from tests.runner.agents import DONE, PASS, eventually, result
from tests.support.git_repository import git

CYCLES = 20
ANSWERS = 9
WORKER = f"cat > /dev/null; echo $$ > work; {DONE}"
CHECK = "test -s work"


def engine(worker):
    return ["--engine", "command", "--worker", worker, "--critic", f"cat > /dev/null; {PASS}"]


def add_files(folder, count):
    for number in range(count):
        path = folder / f"src/part{number % 50}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 300)
    git(folder, "-c", "core.bigFileThreshold=1", "add", "src")  # Packed, as in a clone.
    time.sleep(1)  # Or git would read each file again at every look, being as new as the index.
    git(folder, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Add the files")


def first_cycle(folder):
    """Seconds for a whole run of one cycle, and the megabytes that it leaves on the disk."""
    argv = [LOOPX, "run", "--task", "Work", "--check", CHECK, *engine(WORKER)]
    seconds = time_ms(argv, folder)[0] / 1e3
    kept = (folder / ".loopx").rglob("*")
    return seconds, sum(path.lstat().st_blocks for path in kept) * 512 / 1e6


def cycle_ms(folder):
    """From the start of one cycle to the start of the next, less the three commands."""
    with Project.open(folder) as project:
        project.as_owner().goals.configure(check_command=CHECK, max_turns=CYCLES)
        time_ms([LOOPX, "run", *engine(WORKER)], folder)
        cycles = project.as_owner().run_views.detail().cycles
        project.as_owner().goals.configure(max_turns=None)
    assert [cycle.result for cycle in cycles] == ["pass"] * CYCLES
    whole = statistics.median(b.started_at - a.started_at for a, b in pairwise(cycles)) * 1e3
    own = (time_ms(["sh", "-c", line], folder, input=b"")[0] for line in (WORKER, CHECK, PASS))
    return whole - sum(own)


def answer_ms(folder, *, by_daemon):
    """From just before the owner's answer is written until the next worker's first command."""
    started = folder.parent / "started"
    worker = f": > {started}; {result('question', 'May I go on?')}"
    argv = [LOOPX, "run", "--task", f"Ask, {by_daemon}", *engine(worker)]
    if by_daemon:
        time_ms([*argv, "--queue"], folder)
    argv = [LOOPX, "daemon"] if by_daemon else [*argv, "--wait"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    waits = []
    with (
        Project.open(folder) as project,
        subprocess.Popen(argv, cwd=folder, env=environment(folder), **quiet) as runner,
    ):
        owner = project.as_owner()
        try:
            for _ in range(ANSWERS):
                eventually(lambda: [run.state for run in owner.run_views.live()] == ["waiting"])
                time.sleep(0.3)  # So that it is really asleep.
                started.unlink()
                answered = time.time()
                owner.gates.approve(owner.views.open_gates()[-1].number)
                eventually(started.exists)
                waits.append((started.stat().st_mtime - answered) * 1e3)
            owner.runs.cancel()
        finally:
            runner.terminate()
    return statistics.median(waits)


def transcript_ms(folder, megabytes):
    path = folder / "transcript.jsonl"
    entry = json.dumps({"at": 0, "role": "worker", "kind": "output", "text": "x" * 940}) + "\n"
    with path.open("w") as file:
        file.writelines([entry] * 1_000 * megabytes)
    start = time.perf_counter()
    assert len(list(islice(entries_before(str(path)), 50))) == 50
    return (time.perf_counter() - start) * 1e3


def main():
    rows = []
    for todos, files in [*((size, 100) for size in SIZES), (SIZES[0], 2_000), (SIZES[0], 20_000)]:
        with scratch() as place:
            folder = build_project(place / "project", todos)
            add_files(folder, files)
            times = [cycle_ms(folder), *(answer_ms(folder, by_daemon=d) for d in (False, True))]
        rows.append([f"{todos:,}", f"{files:,}", *(f"{ms:.0f} ms" for ms in times)])
    header = ["Todos", "Files", "Added to a cycle (target 100 ms)"]
    header += ["Answer to worker, `run --wait` (500 ms)", "Answer to worker, daemon (500 ms)"]
    print_table("The runner, medians", header, rows)
    with scratch() as place:
        add_files(folder := build_project(place / "project", SIZES[0]), 50_000)
        seconds, megabytes = first_cycle(folder)
    header = ["Files", "The whole run (target 1.5 s)", "Size of `.loopx` (20 MB)"]
    print_table("A first cycle", header, [["50,000", f"{seconds:.1f} s", f"{megabytes:.0f} MB"]])
    with scratch() as place:
        rows = [[f"{size} MB", f"{transcript_ms(place, size):.1f} ms"] for size in (1, 100)]
    print_table("Reading the last screen of a transcript", ["Size", "Time"], rows)


if __name__ == "__main__":
    main()
