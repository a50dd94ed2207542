"""A worker that ticks boxes in the plan."""

import os
import signal
import time

import psutil
import pytest

from loopx_tui.runner.locks import watchdog_file
from tests.runner.agents import DONE, survivors, verdict
from tests.runner.fleet import BRANCH
from tests.support.git_repository import commit, git

PLAN = "- [ ] Dig\n- [ ] Pour\n"
TICKS_OWN = f'sed -i "${{LOOPX_RUN_TODO}}s/ ]/x]/" tasks.md; touch "made$LOOPX_RUN_TODO"; {DONE}'


@pytest.fixture
def clock():
    return time.time


@pytest.fixture
def plan(folder):
    (folder / "tasks.md").write_text(PLAN)
    commit(folder, "Plan")
    return folder / "tasks.md"


def test_in_place_its_own_tick_stays_once_the_todo_is_done(run, agents, plan, owner):
    agents.worker(TICKS_OWN)
    agents.critic(verdict("PASS"), verdict("FAIL"))
    ended = run("--plan", "tasks.md", "--max-cycles", 1, code=None)
    assert [gate.kind for gate in owner.views.open_gates()] == ["out_of_cycles"], ended
    assert plan.read_text() == "- [x] Dig\n- [ ] Pour\n"


def test_anothers_box_is_a_trespass(run, agents, plan, owner):
    agents.worker(f"sed -i 's/ ]/x]/' tasks.md; {DONE}")
    run("--plan", "tasks.md", code=None)
    assert [gate.kind for gate in owner.views.open_gates()] == ["trespass"]


@pytest.mark.parametrize("how", [("--plan", "tasks.md"), ()])
def test_in_a_fleet_ticks_neither_trespass_nor_conflict(
    run, loopx, agents, plan, owner, folder, how
):
    loopx("import", "tasks.md")
    agents.worker(TICKS_OWN)
    assert run("--jobs", 2, *how)["state"] == "finished"
    assert len(agents.prompts("worker")) <= 2
    assert git(folder, "diff", "--name-only", "main", BRANCH).split() == ["made1", "made2"]
    assert plan.read_text() == PLAN


def test_a_phase_is_done_when_its_last_change_has_landed(run, agents, folder, owner):
    (folder / "tasks.md").write_text("## Phase 1\n- [ ] Dig\n## Phase 2\n- [ ] Pour\n")
    commit(folder, "Plan")
    agents.worker(f"touch hole; {DONE}", f"cp hole slab && {DONE}")
    assert run("--plan", "tasks.md", "--jobs", 2)["state"] == "finished"
    assert {todo.status for todo in owner.views.todos()} == {"done"}


@pytest.mark.parametrize("flags", [(), ("--jobs", 1)], ids=["in place", "in worktrees"])
@pytest.mark.parametrize("source", [("--plan", "tasks.md"), ()], ids=["plan", "imported"])
def test_a_tick_is_taken_out_though_the_runner_is_killed(
    background, run, loopx, agents, plan, owner, folder, source, flags
):
    loopx("import", "tasks.md")
    agents.worker(f"sed -i '1s/ ]/x]/' tasks.md; {agents.HANG}", f"touch made; {DONE}")
    process = background("run", *agents.flags, *(source or ("--todo", 1)), *flags)
    agents.hanging()
    process.kill()
    process.wait()

    assert run(*source)["state"] == "finished"
    assert (owner.views.open_gates(), plan.read_text()) == ([], PLAN)
    if flags:
        assert git(folder, "diff", "--name-only", "main", BRANCH) == "made"


def test_a_tick_that_the_owner_made_after_a_kill_stays(background, loopx, agents, plan, owner):
    agents.worker(agents.HANG)
    process = background("run", *agents.flags, "--plan", "tasks.md")
    pids = agents.hanging()
    [watchdog] = [
        it for it in psutil.Process(process.pid).children() if "watchdog" in str(it.cmdline())
    ]
    os.killpg(watchdog.pid, signal.SIGKILL)
    process.kill()
    process.wait()
    os.utime(watchdog_file(owner.project.root), (time.time() - 60,) * 2)
    plan.write_text(ticked := PLAN.replace("[ ]", "[x]", 1))

    loopx("runs", "cancel")
    assert (survivors(pids), plan.read_text()) == ([], ticked)
