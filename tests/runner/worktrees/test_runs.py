"""Whole runs, for what goes wrong with worktrees over time."""

import os
import signal
import subprocess
import time

import pytest

from loopx_tui.runner.worktrees.pool import pools_folder
from tests.runner.agents import DONE, PASS, eventually
from tests.support.git_repository import commit, git
from tests.support.mounts import needs_mounts, small_disk
from tests.support.packages import write

TODOS = 100 if os.environ.get("LOOPX_SOAK") else 8


@pytest.fixture
def clock():
    return time.time


def flags(worker):
    return ["run", "--engine", "command", "--worker", f"{worker}; {DONE}", "--critic", PASS]


def start(owner, todos, **settings):
    owner.goals.configure(**settings)
    for number in range(todos):
        owner.todos.add(f"Part {number}")


def test_four_workers_keep_their_notes_though_the_file_is_committed(loopx, owner, folder, base):
    write(folder, {"STATE.md": "Mine\n"})
    commit(folder, "Notes")
    start(owner, 4, jobs=4)
    ended = loopx.json(*flags('echo "On $LOOPX_RUN_TODO" | tee -a STATE.md > f$LOOPX_RUN_TODO'))
    assert [cycle["result"] for cycle in ended["cycles"]] == ["pass"] * 4
    assert git(folder, "diff", "--name-only", "main", "loopx/ledger") == "f1\nf2\nf3\nf4"
    notes = [(folder / f".loopx/notes/{n}.md").read_text() for n in range(1, 5)]
    assert notes == [f"Mine\nOn {n}\n" for n in range(1, 5)]


def test_after_many_todos_and_a_crash_few_worktrees_and_no_refs_remain(
    tmp_path, loopx, background, owner, folder, base
):
    start(owner, TODOS, jobs=3, check_command="test -s src/app.py", slots=1_000)
    hang = f"[ $LOOPX_RUN_TODO = 4 ] && mkdir {tmp_path}/hung && sleep 600"
    worker = f"echo more >> f$LOOPX_RUN_TODO; {hang}"
    runner = background(*flags(worker))
    eventually((tmp_path / "hung").exists)
    runner.send_signal(signal.SIGKILL)
    runner.wait()
    owner.goals.configure(jobs=2)

    assert loopx.json(*flags(worker))["state"] == "finished"
    assert git(folder, "show", "loopx/ledger:f4") == "more\nmore"
    assert len(git(folder, "diff", "--name-only", "main", "loopx/ledger").split()) == TODOS
    assert len(git(folder, "worktree", "list").splitlines()[1:]) == 3
    assert len(list(pools_folder().glob("*/*/*/.git"))) == 3
    assert git(folder, "for-each-ref", "refs/loopx") == ""


@pytest.mark.parametrize(("answer", "landed"), [("approve", "out\nsrc/in"), ("reject", "src/in")])
def test_a_trespass_lands_only_if_it_is_approved(loopx, owner, folder, base, answer, landed):
    start(owner, 1, jobs=1, write_scope=["src/**"])
    assert loopx.json(*flags("touch out src/in"))["cycles"][0]["result"] == "trespass"
    loopx("gate", "answer", 2, f"--{answer}")
    if answer == "reject":
        assert "- out" in loopx("runs", "put-back").stdout
        loopx("todo", "unblock", 1)
    loopx(*flags("true"))
    assert git(folder, "diff", "--name-only", "main", "loopx/ledger") == landed


def test_a_failing_set_up_costs_no_turn(loopx, owner, base):
    start(owner, 1, jobs=2, setup_command="echo no registry; exit 3")
    told = loopx(*flags("true"), code=1).stderr
    assert "set-up command failed with exit 3" in told
    assert "no registry" in map(str.strip, told.splitlines())
    assert owner.run_views.run().cycles == 0


@needs_mounts
@pytest.mark.parametrize("megabytes", [1, 34])
def test_a_full_disk_costs_no_turn(loopx, owner, folder, base, megabytes):
    (folder / "large").write_bytes(b"x" * 20 * 2**20)
    commit(folder, "Large")
    start(owner, 1, jobs=1)
    pools_folder().mkdir(parents=True)
    argv = [*small_disk(pools_folder(), megabytes * 2**20), *loopx.argv("--json", *flags("true"))]
    ran = subprocess.run(argv, cwd=folder, env=loopx.environment, capture_output=True, text=True)
    assert (ran.returncode, owner.run_views.run().cycles) == (1, 0)
    assert "is full" in ran.stdout

    assert loopx.json(*flags("true"))["state"] == "finished"
    assert len(git(folder, "worktree", "list").splitlines()[1:]) == 2
