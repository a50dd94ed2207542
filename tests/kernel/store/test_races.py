"""Real processes against one file. `make soak` runs these at full length."""

import os
import random
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.support.invariants import check_derived_state

pytestmark = pytest.mark.soak
IS_SOAK = bool(os.environ.get("LOOPX_SOAK"))
RACERS, CLAIMS = (32, 2_000) if IS_SOAK else (8, 120)
KILLS = 1_000 if IS_SOAK else 25

RACER = """
import sys
from loopx_kernel import OverBudget, Project
agent = Project.open().as_agent(sys.argv[1])
sys.stdin.read()
try:
    while True:
        todo = agent.leases.claim().todo
        print(todo.number)
        agent.turns.finish("done", done=True)
except OverBudget:
    pass
"""

# It writes once before it is killed, so that each kill lands in a write and not in start-up.
WRITER = """
import os, sys
from loopx_kernel import Project
owner = Project.open().as_owner()
for number in range(10**9):
    title = f"{sys.argv[1]}-{number}"
    owner.todos.add(title, description="x" * 5_000)
    os.write(1, f"{title}\\n".encode())
"""


def python(script, *args, loopx):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    argv = [sys.executable, "-c", script, *args]
    return subprocess.Popen(argv, cwd=loopx.folder, env=loopx.environment, **pipes)


def test_of_twenty_processes_that_claim_one_todo_one_wins(loopx, owner):
    """Failure case: Two winners."""
    owner.todos.add("Encode")
    racers = [loopx.start("--json", "todo", "claim", "1", f"--agent-id=a{n}") for n in range(20)]
    replies = [racer.communicate()[0] for racer in racers]
    assert Counter(racer.returncode for racer in racers) == {0: 1, 1: 19}
    assert sum("todo_lease_conflict" in reply for reply in replies) == 19


def test_racing_connects_make_one_project(loopx):
    line = ("connect", "--goal-id", "ledger", "--objective", "Ship")
    racers = [loopx.start("--json", *line) for _ in range(6)]
    replies = [racer.communicate()[0] for racer in racers]
    assert [racer.returncode for racer in racers] == [0] * 6
    assert sum('"registry_goal_action":"created"' in reply for reply in replies) == 1


def test_racers_never_share_a_todo_overspend_or_meet_a_lock(loopx, project, owner):
    with project.writing():
        owner.goals.configure(slots=CLAIMS)
        for number in range(CLAIMS + 50):
            owner.todos.add(f"Item {number}")
    racers = [python(RACER, f"agent-{n}", loopx=loopx) for n in range(RACERS)]
    for racer in racers:
        racer.stdin.close()
    claimed = []
    for racer in racers:
        with racer:
            claimed += racer.stdout.read().split()
        assert racer.returncode == 0
    assert len(claimed) == len(set(claimed)) == CLAIMS
    assert owner.views.decision().quota.spent_slots == owner.views.counts()["done"] == CLAIMS
    check_derived_state(project)


def _await(path, patience):
    """Every other kill waits for a transaction, which may be a small part of a write."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline and not os.path.exists(path):
        pass


def test_kill_9_in_mid_write_loses_no_acknowledged_write(loopx, project, owner):
    chance, acknowledged, journals = random.Random(9), set(), 0
    journal = f"{project.db.path}-journal"
    for kill in range(KILLS):
        with python(WRITER, str(kill), loopx=loopx) as writer:
            acknowledged.add(writer.stdout.readline().strip())
            time.sleep(chance.uniform(0, 0.003))
            _await(journal, patience=kill % 2)
            writer.kill()
            acknowledged.update(line.strip() for line in writer.stdout)
        journals += os.path.exists(journal)
    assert journals, "no kill landed inside a transaction"
    stored = {todo.title for todo in owner.views.todos()}
    logged = {e.text for e in owner.views.history(limit=10**6) if e.kind == "todo_added"}
    assert acknowledged <= stored == logged
    check_derived_state(project)
