import pytest

from loopx_kernel.capabilities.runs.records import RunSettings
from loopx_tui import projects
from loopx_tui.services.queueing import Order, queue, request
from tests.support.state import refused

CODEX = RunSettings("codex", "codex")
PLAN = "# Flags\n- [ ] Add it\n"


def test_a_task_joins_the_open_goal_and_its_check_is_its_own(project, owner):
    run = queue(owner, Order(task="Add a flag", check="make flag"), CODEX)

    assert (run.goal_id, owner.views.goal().check_command) == ("ledger", None)
    assert owner.views.todo(1).check_command == "make flag"
    assert projects.connected() == [project.root]


def test_with_no_open_goal_a_plan_starts_one_that_keeps_its_check(project, owner):
    owner.goals.finish()

    run = queue(owner, Order(plan=PLAN, check="make test"), CODEX)

    goal = project.as_owner(run.goal_id).views.goal()
    assert (goal.objective, goal.check_command) == ("Flags", "make test")


@pytest.mark.parametrize("order", [Order(task="Add a flag"), Order(plan=PLAN)])
def test_only_the_owner_starts_a_goal_by_naming_it(project, owner, order):
    owner.runs.open_to_agents(CODEX, ("codex",))

    with refused(project, "unknown_goal"):
        request(project.as_agent("alice", "flags"), order)
    assert queue(project.as_owner("flags"), order, CODEX).goal_id == "flags"
