"""What the critic is shown, and what prompts leave out."""

import pytest

from tests.runner.agents import DONE, PASS, result, results, verdict
from tests.support.git_repository import git


@pytest.fixture
def todos(owner):
    return [owner.todos.add(title) for title in ("Write the encoder", "Stream rows")]


def test_the_diff_is_the_todos_own_across_its_cycles(run, agents, owner, todos):
    agents.worker(
        f"echo first try > encoder; {result('question', 'Tabs?')}",
        f"echo streamed > stream; {DONE}",
        f"echo second try >> encoder; echo noted >> STATE.md; {DONE}",
    )
    run()
    owner.gates.approve(owner.views.open_gates()[0])
    run()

    streaming, encoding = (p.partition("## What this todo")[2] for p in agents.prompts("critic"))
    assert ("> +streamed" in streaming, "first try" in streaming) == (True, False)
    assert ["> +first try" in encoding, "> +second try" in encoding] == [True, True]
    assert ["streamed" in encoding, "noted" in encoding] == [False, False]


def test_a_huge_diff_is_cut_hides_no_small_file_and_can_be_read_in_full(run, agents, todos):
    agents.worker(f"seq 200000 > a.lock; echo small > z; {DONE}")
    whole = "$(grep -o '/[^ ]*change.diff' \"$PROMPT\")"
    agents.critic(f'grep -qx +200000 "{whole}" && {PASS}')

    assert results(run("--todo", 1)) == ["pass"]
    [prompt] = agents.prompts("critic")
    assert len(prompt) < 70_000
    assert "- a.lock (+200,000 −0)" in prompt
    assert "> +small" in prompt


def test_a_suite_that_ran_nothing_shows_beside_the_last_done_todos(run, agents, owner, todos):
    owner.goals.configure(check_command="cat count")
    agents.worker(f"echo Ran 12 tests > count; {DONE}", f"echo Ran 0 tests > count; {DONE}")
    agents.critic(PASS, verdict("FAIL - no"), PASS)
    run()
    for prompt in agents.prompts("critic")[1:]:
        assert "> Ran 0 tests\n\nAnd when it last passed, on #1:\n\n> Ran 12 tests" in prompt


def test_the_last_pass_is_shown_with_its_output_after_a_landing(run, agents, owner, folder):
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    owner.goals.configure(check_command="cat count")
    owner.todos.add("Stream rows", after=[owner.todos.add("Write the encoder")])
    agents.worker(f"echo Ran 12 tests > count; {DONE}", f"echo Ran 3 tests > count; {DONE}")
    run("--jobs", 2)
    assert "when it last passed, on #1:\n\n> Ran 12 tests" in agents.prompts("critic")[1]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_worktree_is_not_compared_with_work_that_it_lacks(
    run, agents, owner, folder, todos, jobs
):
    git(folder, "commit", "--allow-empty", "-m", "Begin")
    # A merge's check waits until the second todo's has run, so that one lacks the first's work.
    mark = folder.with_name("checked")
    wait = f"while test -e 1.test -a ! -e {mark}; do sleep 0.02; done"
    owner.goals.configure(
        check_command=f"ls; case $LOOPX_RUN_TODO in 1) ;; 2) touch {mark};; *) {wait};; esac"
    )
    agents.worker(f"touch $LOOPX_RUN_TODO.test; {DONE}")

    assert results(run("--jobs", jobs)) == ["pass", "pass"]
    assert all("no earlier pass" in prompt for prompt in agents.prompts("critic"))
    assert "STATE.md for the next worker on this todo." in agents.prompts("worker")[0]


def test_what_a_command_printed_with_no_result_line_is_for_the_critic(run, agents, loopx, todos):
    agents.worker("touch encoder; echo Loading /home/me/.tool; seq 300; echo The end", DONE)
    run()
    assert "Loading" not in loopx("review-packet").stdout
    assert "The end" in agents.prompts("critic")[0]


def test_both_roles_are_pointed_to_the_projects_rules(run, agents, folder, todos):
    (folder / ".cursor/rules").mkdir(parents=True)
    (folder / "AGENTS.md").write_text("Use tabs")
    run("--todo", 1)
    for role in ("worker", "critic"):
        assert ": AGENTS.md, .cursor/rules/." in agents.prompts(role)[0]


def test_a_worker_gets_each_note_once_and_a_long_description_whole(run, agents, owner):
    description = "Quote newlines. " * 3_000 + "The end."
    owner.todos.add("Encode", description=description, check_command="cat ../said; test -e done")
    (agents.folder.parent / "said").write_text("Row 7 is too wide")
    agents.worker(DONE, f"touch done; {DONE}")
    agents.critic(verdict("FAIL - name the constant"), PASS)
    run()
    _, after_check, after_critic = agents.prompts("worker")
    assert after_check.count("Row 7 is too wide") == after_check.count(description) == 1
    assert after_critic.count("name the constant") == 1


def test_a_hedged_pass_is_no_pass_and_its_condition_is_passed_on(run, agents, todos):
    hedged = verdict("PASS, provided that the README is mended")
    agents.critic(hedged, hedged, PASS)
    assert results(run("--todo", 1)) == ["no_verdict", "pass"]
    assert "README is mended" in agents.prompts("critic")[1]
    assert "README is mended" in agents.prompts("worker")[1]
