"""A plan that is imported again while it runs."""

import time

import pytest

from tests.runner.agents import eventually
from tests.runner.fleet import ONCE_TOLD, WRITES

PLAN = "## Phase 1\n- [ ] Dig\n{}## Phase 2\n- [ ] Pour\n"


@pytest.fixture
def clock():
    return time.time


def test_a_task_added_under_a_phase_joins_the_run_with_its_check(
    loopx, background, fleet, owner, folder, tmp_path
):
    plan = tmp_path / "tasks.md"
    plan.write_text(PLAN.format(""))
    for number in range(1, 8):
        (fleet.folder / f"{number}-0.sh").write_text(f"{ONCE_TOLD}; {WRITES}")
    run = background("run", *fleet.flags, "--plan", plan, "--check", "test -s base")
    eventually(lambda: fleet.order)

    plan.write_text(PLAN.format("- [ ] Drain\n"))
    loopx("import", plan)
    fleet.go()

    assert run.wait(60) == 0
    worked = [owner.views.todo(number) for number in fleet.order]
    assert [todo.title for todo in worked] == ["Dig", "Drain", "Pour"]
    assert {(todo.status, todo.check_command) for todo in worked} == {("done", "test -s base")}
