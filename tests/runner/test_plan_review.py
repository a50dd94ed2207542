"""The one review of a whole plan."""

import pytest

from loopx_tui.services import change_phrases
from tests.runner.agents import DONE, PASS, results, verdict
from tests.support.git_repository import git

GAPS = "printf 'No step wired them up.\\nVERDICT: FAIL\\n- Call the encoder\\n- Add the flag\\n'"
REVIEW = "Review the whole against the plan"


@pytest.fixture
def plan(run, agents, folder):
    (folder / "PLAN.md").write_text("# Export\n\n- [ ] Write the encoder\n- [ ] Stream rows\n")
    agents.worker(f"echo $n >> work; {DONE}")
    return lambda *flags: run("--plan", "PLAN.md", *flags)


def titles(owner, status):
    return [todo.title for todo in sorted(owner.views.todos()) if todo.status == status]


def test_gaps_become_todos_under_the_runs_check_and_are_not_reviewed_again(plan, agents, owner):
    agents.critic(PASS, PASS, GAPS, PASS)

    ended = plan("--check", "test -e work")

    assert (ended["state"], results(ended)) == (
        "finished",
        ["pass", "pass", "fail", "pass", "pass"],
    )
    assert titles(owner, "done")[2:] == [REVIEW, "Call the encoder", "Add the flag"]
    assert owner.views.detail(4).check_command == "test -e work"
    assert owner.views.decision().quota.spent_slots == 5
    assert "- #2 Stream rows (done; 1 file, +1 −0): Did it." in agents.prompts("critic")[2]
    assert "No step wired them up." in agents.prompts("worker")[2]
    assert len(agents.prompts("worker")) == 4


def test_the_review_is_told_of_a_step_that_changed_nothing(plan, agents):
    agents.worker(f"touch encoder; {DONE}", DONE)
    plan()
    assert "- #2 Stream rows (done; no file changed)" in agents.prompts("critic")[2]


def test_running_a_reviewed_plan_again_costs_nothing(plan, owner):
    assert results(plan()) == ["pass"] * 3
    assert results(plan()) == []


def test_it_waits_for_budget_and_a_later_run_takes_it_up(plan, agents, owner):
    owner.goals.configure(max_turns=2)
    assert results(plan()) == ["pass"] * 2
    assert titles(owner, "open") == [REVIEW]
    owner.goals.configure(max_turns=9)
    assert results(plan()) == ["pass"]
    assert titles(owner, "open") == []


def test_a_plan_that_was_stopped_before_its_last_step_is_still_reviewed(plan, owner):
    owner.goals.configure(max_turns=1)
    plan()
    owner.goals.configure(max_turns=9)
    plan()
    assert REVIEW in titles(owner, "done")


def test_however_many_gaps_are_named_five_todos_carry_them_all(plan, agents, owner):
    agents.critic(PASS, PASS, f"{verdict('FAIL')}; seq -f '- Gap %g' 40", PASS)
    plan()
    assert titles(owner, "done")[6:] == ["Gap 4", "Close the last 36 gaps that #3 lists"]
    assert "Gap 40" in agents.prompts("worker")[-1]


def test_with_no_verdict_it_is_given_up_and_the_ending_says_so(plan, agents, owner):
    agents.critic(PASS, PASS, "echo Hm")
    ended = plan()
    assert (results(ended)[2:], titles(owner, "dropped")) == (["no_verdict"], [REVIEW])
    assert "1 dropped" in ended["reason"]


def test_in_worktrees_it_reads_the_branch_and_its_gaps_land(plan, agents, owner, folder):
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    agents.worker(f"echo $n > $n; {DONE}")
    agents.critic(PASS, PASS, f"cat 0 1 && {GAPS}", PASS)

    ended = plan("--jobs", 1)

    assert (ended["state"], ended["reason"]) == ("finished", "Its todos are done.")
    assert git(folder, "ls-tree", "--name-only", owner.views.goal().branch).split() == list("0123")
    review = next(todo for todo in owner.views.todos() if todo.title == REVIEW)
    assert change_phrases.cautions(owner.changes.of(review), review) == ()
