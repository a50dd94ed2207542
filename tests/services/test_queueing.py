import os

import pytest

from loopx_kernel import InvalidInput
from loopx_kernel.capabilities.runs.records import RunSettings
from loopx_tui import projects
from loopx_tui.services.queueing import Order, queue, read_plan, request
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
    owner.in_goal(owner.goals.start("Another that is over").id).goals.finish()

    run = queue(owner, Order(plan=PLAN, check="make test"), CODEX)

    goal = project.as_owner(run.goal_id).views.goal()
    assert (goal.objective, goal.check_command) == ("Flags", "make test")


@pytest.mark.parametrize("order", [Order(task="Add a flag"), Order(plan=PLAN)])
def test_only_the_owner_starts_a_goal_by_naming_it(project, owner, order):
    owner.runs.open_to_agents(CODEX, ("codex",))

    with refused(project, "unknown_goal"):
        request(project.as_agent("alice", "flags"), order)
    assert queue(project.as_owner("flags"), order, CODEX).goal_id == "flags"


def test_a_plans_tick_stands_on_an_earlier_pass_as_an_imports_does(project, owner, folder):
    plan = "- [ ] Roof\n- [ ] Tarp\n- [ ] Door\n"
    queue(owner, Order(plan=plan, check="true"), CODEX)
    owner.completion.check(1)
    (folder / "roof.py").write_text("changed")
    owner.completion.check(2)

    with refused(project, "stale_evidence"):
        queue(owner, Order(plan=plan.replace("[ ] Roof", "[x] Roof")), CODEX)
    queue(owner, Order(plan=plan.replace("[ ] Tarp", "[x] Tarp")), CODEX)

    assert owner.views.todo(2).status == "done"


def test_a_plan_from_a_pipe_has_a_todo_for_each_step(owner):
    reading, writing = os.pipe()
    with open(reading), open(writing, "w") as pipe:
        pipe.write("- [ ] Roof\n- [ ] Tarp\n")
        pipe.close()
        path = f"/dev/fd/{reading}"
        queue(owner, read_plan(path), CODEX)

    assert [todo.title for todo in owner.views.todos()] == ["Roof", "Tarp"]


def test_a_fault_in_a_plan_with_no_file_names_no_file(owner):
    with pytest.raises(InvalidInput) as refusal:
        queue(owner, Order(plan="- [ ] Roof\n- [?] Tarp\n"), CODEX)

    assert refusal.value.message.startswith("The plan, line 2:")


@pytest.mark.parametrize("plan", ["- [x] Roof\n", "[]"])
def test_a_plan_that_leaves_no_todo_does_not_run_all_of_the_goals(project, owner, alice, plan):
    owner.todos.add("The owner's own, which no plan names")
    owner.runs.open_to_agents(CODEX, ("codex",))

    with refused(project, "nothing_to_run"):
        request(alice, Order(plan=plan))
