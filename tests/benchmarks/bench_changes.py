"""What recording a change adds to a first claim and to a completion, and what landing takes."""

import shutil
import statistics
import subprocess
from collections import defaultdict

from tests.benchmarks.harness import LOOPX, environment, print_table, scratch, time_ms

FILES = (100, 5_000, 20_000)
ROUNDS = 9
TARGET_MS = 25


def run(folder, *argv):
    subprocess.run(argv, cwd=folder, env=environment(folder), check=True, capture_output=True)


def build(folder, files):
    for number in range(files):
        path = folder / f"src/{number // 100}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    run(folder, "git", "init", "-q")
    run(folder, "git", "add", "-A")
    run(folder, "git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "Start")
    # Until the index is a second newer than the files, git reads them all at each look.
    run(folder, "sh", "-c", "sleep 1.1; git status")


def start_goal(folder):
    todos = [word for number in range(2 * ROUNDS) for word in ("--todo", f"Part {number}")]
    run(folder, LOOPX, "start-goal", "--goal-text", "Bench", *todos)


def take_turn(folder, number):
    start = time_ms([LOOPX, "turn", "start", "--agent-id", "alice"], folder)[0]
    (folder / f"part{number}.py").write_text(f"part = {number}\n")
    argv = [LOOPX, "turn", "finish", "--agent-id", "alice", "--evidence", f"{number}", "--done"]
    return start, time_ms(argv, folder)[0]


def measure(root, files):
    with_git, without = root / "with", root / "without"
    without.mkdir()
    build(with_git, files)
    start_goal(with_git)
    start_goal(without)
    times = defaultdict(list)
    for number in range(ROUNDS):
        status = time_ms(["git", "--no-optional-locks", "status", "-suall"], with_git)[0]
        pairs = zip(take_turn(with_git, number), take_turn(without, number), strict=True)
        for name, (recorded, plain) in zip(("claim", "done"), pairs, strict=True):
            times[name].append(recorded - plain - status)
        times["status"].append(status)
        times["diff"].append(time_ms([LOOPX, "todo", "diff", f"{number + 1}"], with_git)[0])
    run(with_git, LOOPX, "configure-goal", "--branch", "work", "--execute")
    for number in range(ROUNDS, 2 * ROUNDS):
        take_turn(with_git, number)
        times["land"].append(time_ms([LOOPX, "land"], with_git)[0])
    shutil.rmtree(with_git)
    shutil.rmtree(without)
    medians = (
        statistics.median(times[name]) for name in ("status", "claim", "done", "diff", "land")
    )
    return [f"{files:,}", *(f"{ms:.0f}" for ms in medians)]


def main():
    with scratch() as root:
        rows = [measure(root, files) for files in FILES]
    header = ["Files", "git status", "First claim adds", "Completion adds", "todo diff", "land"]
    print_table("Changes, in ms; what is added is beyond one git status", header, rows)
    print(f"\nThe target for what is added is {TARGET_MS} ms.")
