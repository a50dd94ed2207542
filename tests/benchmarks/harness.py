"""What the benchmarks share: projects of a given size and shape, timing, and tables."""

import os
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from loopx_kernel import Project
from tests.support.backups import dismiss_copiers
from tests.support.cli import BIN, clean_environment

SIZES = tuple(map(int, os.environ.get("BENCH_SIZES", "100,10000,100000").split(",")))
LOOPX = str(BIN / "loopx")
GOAL = "bench"
EVENTS_PER_TODO = 10
SHAPES = {
    "plain": "all ready, in three priorities",
    "chain": "each todo depends on the one before",
    "done": "90% done",
    "gated": "all but the last 20 gated or blocked",
    "assigned": "all but the last 20 assigned to 200 other agents",
    "goals": "spread over 50 goals",
    "agents": "200 agents with live leases, and a settled turn for each todo in the window",
    "evidence": "64 KB pieces of evidence on the first todos",
}
_VERBS = ("Fix parser", "Add retry", "Write docs", "Tune cache", "Test login")


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="loopx-bench-") as path:
        yield Path(path).resolve()
        dismiss_copiers(Path(path))


def environment(folder):
    home = folder.parent / "home"
    home.mkdir(exist_ok=True)
    return clean_environment(home)


def build_project(folder, size, shape="plain"):
    """A git repository with a goal `bench`, `size` todos and ten events for each.

    The rows are written straight into the store, whose triggers keep what is derived; a million
    operators would take half an hour.
    """
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["git", "init", "-q", folder], check=True)
    goals = [GOAL, *(f"goal-{n}" for n in range(49 if shape == "goals" else 0))]
    with Project.connect(folder) as project, project.writing():
        for goal in goals:
            project.as_owner().goals.start(f"Benchmark the {goal} backlog", goal, slots=10**7)
    with closing(sqlite3.connect(project.db.path)) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        _fill(db, goals, size, shape, time.time())
    return folder


def _fill(db, goals, size, shape, now):
    db.execute("CREATE TEMP TABLE n (i INTEGER PRIMARY KEY, goal)")
    db.executemany(
        "INSERT INTO n VALUES (?, ?)", ((i, goals[i % len(goals)]) for i in range(1, size + 1))
    )
    db.create_function("verb", 1, lambda i: _VERBS[i % 5])
    ahead = size - 20
    values = {"now": now, "size": size, "ahead": ahead, "goal": GOAL, "long": "x" * 65_000}
    values["description"] = "Some detail about the work to be done. " * 4
    priority = "i % 3" if shape in ("plain", "done", "goals", "agents") else "2"
    statements = [
        "INSERT INTO todos (number, goal_id, title, description, priority, rank, created_by, "
        "created_at) SELECT i, goal, printf('card-%05d %s', i, verb(i)), :description, "
        f"{priority}, i, 'owner', :now - 9000 FROM n",
        *_SHAPE_SQL.get(shape, ()),
        "INSERT INTO evidence (goal_id, todo, kind, author, at, text) SELECT goal, i, "
        "'observation', 'agent-' || (i % 200), :now - 600, 'Ran the suite for card ' || i FROM n",
        *(
            "INSERT INTO events (at, goal_id, todo, actor, kind, text) SELECT :now - 600, goal, i, "
            "'agent-' || (i % 200), 'evidence_added', 'Ran the suite for card ' || i FROM n"
            for _ in range(EVENTS_PER_TODO)
        ),
    ]
    for statement in statements:
        db.execute(statement, values)


_SHAPE_SQL = {
    "chain": ["INSERT INTO dependencies SELECT i, i - 1 FROM n WHERE i > 1"],
    "done": [
        "UPDATE todos SET status = 'done', closed_by = 'owner', closed_at = :now - 8000 + number "
        "* 0.01 WHERE number <= :size * 0.9"
    ],
    "gated": [
        "UPDATE todos SET status = 'blocked', reason = 'No fixture yet', stopped_by = 'owner' "
        "WHERE number <= :ahead AND number % 2",
        "INSERT INTO todos (number, goal_id, kind, title, priority, rank, created_by, created_at) "
        "SELECT :size + i / 20, goal, 'gate', 'May batch ' || (i / 20) || ' go ahead?', 0, "
        ":size + i / 20, 'owner', :now - 900 FROM n WHERE i % 20 = 0",
        "INSERT INTO gates (number, goal_id, covers) "
        "SELECT number, goal_id, 'todos' FROM todos WHERE kind = 'gate'",
        "INSERT INTO holds SELECT i, :size + 1 + (i - 1) / 20 FROM n "
        "WHERE i <= :ahead AND i % 2 = 0",
    ],
    "assigned": ["UPDATE todos SET assignee = 'agent-' || (number % 200) WHERE number <= :ahead"],
    "agents": [
        "INSERT INTO agents (goal_id, id, last_seen) "
        "SELECT DISTINCT goal, 'agent-' || (i % 200), :now FROM n",
        "INSERT INTO turns (goal_id, budget_id, todo, agent, started_at, settled_at, written_back, "
        "progressed, tokens, cost) SELECT goal, goal, i, 'agent-' || (i % 200), "
        ":now - 80000.0 * (:size - i) / :size, :now, 1, 1, 9000, 0.1 FROM n",
        "UPDATE todos SET holder = 'agent-' || (number % 200), leased_at = :now, lease_seconds = "
        "7200, lease_expires = :now + 7200, lease_version = 1, last_turn = number, "
        "lease_scope = '[\"src/part' || number || '/**\"]' WHERE number <= min(200, :size / 2)",
    ],
    "evidence": [
        "INSERT INTO evidence (goal_id, todo, kind, author, at, text) "
        "SELECT goal, 1 + i % 2, 'observation', 'agent-1', :now - 700, i || :long FROM n "
        "WHERE i <= 100"
    ],
}


def time_ms(argv, folder, **settings):
    """One run's wall time, and what it printed."""
    env = environment(folder)
    start = time.perf_counter()
    result = subprocess.run(argv, cwd=folder, env=env, capture_output=True, **settings)
    elapsed = (time.perf_counter() - start) * 1e3
    if result.returncode:
        raise SystemExit(f"{argv} exited {result.returncode}: {result.stdout + result.stderr}")
    return elapsed, result.stdout


# A child's peak starts from its parent's, so a small interpreter stands between us and it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"), check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print((time.perf_counter() - start) * 1e3, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def time_and_memory(folder, *args, output=os.devnull):
    """One `loopx` command's milliseconds and peak megabytes."""
    argv = [sys.executable, "-S", "-c", _MEASURE, output, LOOPX, *args]
    return tuple(map(float, time_ms(list(map(str, argv)), folder)[1].split()))


def bare_ms(folder, runs=15):
    """The median start of an interpreter that does nothing: the unit for commands."""
    return statistics.median(
        time_ms([sys.executable, "-c", "pass"], folder)[0] for _ in range(runs)
    )


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
