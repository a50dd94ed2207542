"""A worker that ticks boxes in the plan."""

import time

import pytest

from tests.runner.agents import DONE, verdict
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
