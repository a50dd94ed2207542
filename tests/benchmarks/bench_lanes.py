"""Lanes and presets through the command line, as the project and the evidence grow."""

import json
import random
import statistics

from tests.benchmarks.harness import (
    LOOPX,
    SIZES,
    bare_ms,
    build_project,
    print_table,
    scratch,
    time_ms,
)
from tests.support.git_repository import commit

RUNS = 7
EXPERIMENT = ("lane", "start", "ml-experiment", "--set", "metric=acc", "--set", "better=higher")


def run(folder, *arguments):
    elapsed, printed = time_ms([LOOPX, "--json", *arguments], folder)
    return elapsed, json.loads(printed)


def save_runs(folder, seeds):
    draw = random.Random(1).gauss
    for name, mean in ("a.csv", 70), ("b.csv", 80):
        rows = "".join(f"{seed},{draw(mean, 1)}\n" for seed in range(seeds))
        (folder / name).write_text(f"seed,acc\n{rows}")


def one_experiment(folder, name):
    """The time to start it, to claim its first step, and to complete that with a judgment."""
    start, started = run(folder, *EXPERIMENT, "--set", f"candidate={name}", "--execute")
    step = ("--agent-id", "ada", "--todo-id", started["steps"][0]["todo_id"])
    claim, _ = run(folder, "todo", "claim", *step)
    evidence = "baseline: a.csv; candidate: b.csv"
    complete, _ = run(folder, "todo", "complete", *step, "--evidence", evidence)
    return start, claim, complete


def median_ms(folder, *arguments):
    return statistics.median(run(folder, *arguments)[0] for _ in range(RUNS))


def by_size(root, size):
    folder = build_project(root / "project", size, "gated")
    save_runs(folder, 10)
    steps = zip(*(one_experiment(folder, f"model {n}") for n in range(RUNS)), strict=True)
    times = [*map(statistics.median, steps), median_ms(folder, "lane", "status")]
    times.append(median_ms(folder, "preset", "apply", "daily-triage"))
    folder = build_project(root / "project", size, "done")
    commit(folder, "Add the ledger")
    return [*times, median_ms(folder, "preset", "apply", "changelog-draft")]


def at_the_limits(root):
    folder = build_project(root / "project", 100)
    commit(folder, "Add the ledger")
    save_runs(folder, 1000)
    yield "Judge 1,000 seeds", one_experiment(folder, "large")[2]
    draw = random.Random(1).lognormvariate
    baseline, candidate, _ = run(folder, "lane", "start", "benchmark", "--execute")[1]["steps"]
    for label, step in ("Take in", baseline), ("Take in and judge", candidate):
        results = [
            {"command": f"case {n}", "times": [draw(-4, 0.05) for _ in range(1000)]}
            for n in range(1000)
        ]
        (folder / "r.json").write_text(json.dumps({"results": results}))
        arguments = ("todo", "complete", step["todo_id"], "--evidence", "results: r.json")
        yield f"{label} 1,000 benchmarks of 1,000 runs", run(folder, *arguments)[0]


def main():
    labels = (
        "lane start --execute",
        "todo claim, of a step",
        "todo complete, with a judge and a gate",
        "lane status",
        "preset apply daily-triage, nearly all todos gated or blocked",
        "preset apply changelog-draft, 90% done",
    )
    with scratch() as root:
        columns = [by_size(root, size) for size in SIZES]
        bare = bare_ms(root / "project")
        print_table(
            f"Lanes: median ms (a bare interpreter starts in {bare:.1f})",
            ["Command", *(f"{size:,} todos" for size in SIZES)],
            [
                [label, *(f"{ms:.0f}" for ms in row)]
                for label, *row in zip(labels, *columns, strict=True)
            ],
        )
        rows = [[label, f"{ms:.0f}"] for label, ms in at_the_limits(root)]
        print_table("Lanes: evidence at its limits", ["Completion", "ms"], rows)


if __name__ == "__main__":
    main()
