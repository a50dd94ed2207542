"""The diff view on a real pseudo-terminal at 160x45: opening it, and its keys."""

import os
import statistics

from loopx_kernel import Project
from tests.benchmarks import screen_timing as timing
from tests.benchmarks.harness import GOAL, LOOPX, environment, print_table, scratch
from tests.support import git_repository
from tests.support.edits import committed, work
from tests.support.terminal import Terminal


def code(rows, name="a", word="old", padding=""):
    """Python in which every tenth line changes, which makes `rows` rows of diff."""
    return "".join(
        f'{name}_{n} = compute("{word if n % 10 == 5 else "same"}", {n})  # a note{padding}\n'
        for n in range(rows // 9 * 10)
    )


SHAPES = {
    "900 rows": lambda word: {"a.py": code(900, word=word)},
    "90,000 rows in one file": lambda word: {"a.py": code(90_000, word=word)},
    "90,000 new lines in one hunk": lambda word: {
        "a.py": code(81_000) * (word == "new"),
        "b.py": code(900, "b", word),
    },
    "90,000 rows in 3,333 files": lambda word: {
        f"part{n // 100:02}/m{n:04}.py": code(27, f"m{n}", word) for n in range(3_333)
    },
    "900 rows of 10,000 characters": lambda word: {"a.py": code(900, "a", word, " x" * 5_000)},
    "a line of 2 MB, then 900 rows": lambda word: {
        "a.py": f'DATA = "{"x," * 10**6}{word}"\n' + code(900, word=word)
    },
}
KEYS = {
    "Line": "j" * 60,
    "Page": "\x04" * 10,
    "Hunk": "]" * 10,
    "First and last": "Gg" * 3,
}


def build(folder, shape):
    committed(git_repository.init(folder), SHAPES[shape]("old"))
    with Project.connect(folder) as project:
        owner = project.as_owner()
        owner.goals.start("Benchmark the diff view", GOAL)
        todo = owner.todos.add("card-1")
        work(project.as_agent("agent"), todo, folder, SHAPES[shape]("new"))


def open_ms(terminal):
    """From the key until changed code is on the screen."""
    timing.settle(terminal)
    sent = terminal.send("v")
    return (terminal.wait_for(r"\+ \w+ = ") - sent) * 1e3


def measure(folder):
    with Terminal([LOOPX], size=timing.SIZE, cwd=folder, env=environment(folder)) as terminal:
        terminal.wait_for("card-1")
        terminal.drain(1.5)
        first, later = open_ms(terminal), []
        timing.settle(terminal)
        keys = [timing.key_ms(terminal, presses, pause=0.08) for presses in KEYS.values()]
        memory = timing.memory_mb(terminal)
        for _ in range(3):
            terminal.send("q")
            terminal.wait_for("DONE 1")
            later.append(open_ms(terminal))
    times = [f"{ms:.0f} ms" for ms in (first, statistics.median(later))]
    return [*times, *(f"{ms:.1f} ms" for ms in keys), f"{memory:.0f} MB"]


def main():
    wanted = os.environ.get("BENCH_DIFFS", "")
    rows = []
    for shape in (shape for shape in SHAPES if wanted in shape):
        with scratch() as root:
            build(root / "project", shape)
            rows.append([shape, *measure(root / "project")])
    print_table(
        "Diff view (targets: 100 ms to open, 16 ms for a key; medians)",
        [
            "Change",
            "Opening, after resting on the card",
            "Opening with nothing read ahead",
            *KEYS,
            "Memory",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
