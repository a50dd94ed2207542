"""The Python API: durable writes a second, and what each kind of call takes."""

import os
import sqlite3
import statistics
import time
from collections import defaultdict
from contextlib import closing

from loopx_kernel import Project
from tests.benchmarks.harness import GOAL, SIZES, build_project, print_table, scratch

WRITES = 1_000
ROUNDS = 30


def per_second(write):
    start = time.perf_counter()
    for number in range(WRITES):
        write(number)
    return f"{WRITES / (time.perf_counter() - start):,.0f}"


def disk_limit(root):
    """One-row commits with the same durability settings: what this disk allows."""
    with closing(sqlite3.connect(root / "floor.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("CREATE TABLE t (n)")
        return per_second(lambda number: db.execute("INSERT INTO t VALUES (?)", (number,)))


def latencies(owner, agent):
    times = defaultdict(list)

    def timed(name, call, *args, **kwargs):
        start = time.perf_counter()
        result = call(*args, **kwargs)
        times[name].append(time.perf_counter() - start)
        return result

    for number in range(ROUNDS):
        timed("turns.should_run", agent.turns.should_run)
        timed("turns.start", agent.turns.start)
        timed("turns.finish(done=True)", agent.turns.finish, f"step {number}", done=True)
        todo = timed("todos.add", owner.todos.add, f"Extra {number}")
        timed("todos.reorder", owner.todos.reorder, todo.id, -1)
        gate = timed("gates.ask", owner.gates.ask, f"May {number}?", todos=[todo.id])
        timed("gates.approve", owner.gates.approve, gate.id)
        timed("views.status", owner.views.status)
        timed("views.history", owner.views.history)
    return {name: f"{statistics.median(values) * 1e3:.2f}" for name, values in times.items()}


def measure(folder):
    os.sync()
    with Project.open(folder) as project:
        owner, agent = project.as_owner(GOAL), project.as_agent("alice", GOAL)
        figures = {f"{name}, ms": ms for name, ms in latencies(owner, agent).items()}
        figures["Todos added a second"] = per_second(lambda n: owner.todos.add(f"New {n}"))
        agent.leases.claim()
        report = agent.evidence.report
        figures["Writebacks a second"] = per_second(lambda n: report(observation=f"Fact {n}"))
    return figures


def main():
    with scratch() as root:
        columns = [measure(build_project(root / "project", size)) for size in SIZES]
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        print_table("Python API", ["", *(f"{size:,} todos" for size in SIZES)], rows)
        print(f"\nBare SQLite commits a second on this disk: {disk_limit(root)}.")
