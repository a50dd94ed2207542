"""A check that many todos share, and that fails whichever of them is tried."""

import pytest

from tests.runner.agents import DONE, result, results

CHECKBOXES = "- [ ] One\n- [ ] Two\n- [ ] Three\n"
IN_ORDER = "1. One\n2. Two\n3. Three\n"


@pytest.fixture
def run_plan(run, folder):
    def run_plan(check, plan=CHECKBOXES):
        (folder / "PLAN.md").write_text(plan)
        return run("--plan", "PLAN.md", "--check", check, "--max-cycles", 2)

    return run_plan


@pytest.mark.parametrize("work", [DONE, result("failed", "A test was red already.")])
def test_one_todo_is_tried_and_the_run_stops_at_one_gate(run_plan, agents, owner, work):
    agents.worker(work)
    ended = run_plan("echo red; false")
    assert (ended["state"], [c["todo_id"] for c in ended["cycles"]]) == (
        "stopped",
        ["todo_001"] * 2,
    )
    assert results(run_plan("echo red; false")) == []
    [gate] = owner.views.open_gates()
    assert (gate.kind, gate.output.endswith("red")) == ("broken_check", True)


def test_a_todo_that_fails_while_the_check_passes_holds_up_no_other(run_plan, agents, owner):
    agents.worker(*[result("failed", "Too hard.")] * 2, DONE)
    assert results(run_plan("true")) == ["worker_failed", "worker_failed", "pass", "pass"]
    assert [gate.kind for gate in owner.views.open_gates()] == ["out_of_cycles"]


def test_a_new_task_may_mend_it_and_the_answer_lets_the_rest_go_on(run, run_plan, agents, owner):
    run_plan("test -e mended")
    agents.worker(f"touch mended; {DONE}")
    assert results(run("--task", "Mend it")) == ["pass"]
    owner.gates.choose(owner.views.open_gates()[0].number, "Try again")
    assert results(run_plan("test -e mended")) == ["pass"] * 4


@pytest.mark.parametrize("plan", [CHECKBOXES, IN_ORDER])
def test_a_plan_whose_check_passes_only_at_its_end_goes_on_by_the_owners_choice(
    run_plan, agents, owner, plan
):
    run_plan("test -e whole", plan)
    owner.gates.choose(owner.views.open_gates()[0].number, "Check only the last todo")
    agents.worker(DONE, DONE, DONE, f"touch whole; {DONE}")

    ended = run_plan("test -e whole", plan)
    assert results(ended) == ["pass", "pass", "check_failed", "pass", "pass"]
    assert ended["state"] == "finished"
    assert "check has passed" not in agents.prompts("critic")[0]


@pytest.mark.parametrize(
    ("work", "expected"),
    [("touch broken", ["question"]), ("touch fine", ["question", "pass", "pass"])],
)
def test_nothing_starts_on_files_that_a_todo_broke_before_it_asked(
    run_plan, agents, owner, work, expected
):
    agents.worker(f"{work}; {result('question', 'Tabs?')}", f"rm -f broken; {DONE}")
    assert results(run_plan("test ! -e broken")) == expected
    [gate] = owner.views.open_gates()
    assert ("runs restore" in gate.context) == ("broken" in work)

    owner.gates.approve(gate.number, "Commas")
    assert run_plan("test ! -e broken")["state"] == "finished"


def test_nor_when_the_parked_todo_has_a_check_of_its_own(run, agents, owner):
    owner.goals.configure(check_command="test ! -e broken")
    owner.todos.add("One", check_command="false")
    owner.todos.add("Two")
    agents.worker(f"touch broken; {DONE}")
    assert results(run("--max-cycles", 1)) == ["check_failed"]
    assert [gate.kind for gate in owner.views.open_gates()] == ["broken_check"]
