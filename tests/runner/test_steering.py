"""The owner's note reaches a run's worker in the next prompt, or at once by interrupting."""

import json

import pytest

from tests.runner.agents import DONE, PASS, eventually, results, survivors
from tests.support.git_repository import commit

NOTE = "Do not use memoize"
PAUSE = 'touch "$OUT/paused"; until [ -e "$OUT/go" ]; do sleep 0.02; done'


@pytest.fixture(autouse=True)
def todo(loopx):
    loopx("start-goal", "--goal-text", "Ship CSV export", "--todo", "Write the encoder")


def outcome(running):
    return json.loads(running.communicate(timeout=120)[0])


def delivered_to(loopx):
    return [note["delivered_to"] for note in loopx.json("todo", "show", "1")["notes"]]


@pytest.mark.parametrize("step", ["worker", "check", "critic"])
def test_a_note_during_any_step_brings_another_worker_and_uses_no_cycle(
    loopx, agents, background, step
):
    if step == "check":
        loopx("configure-goal", "--check", f"OUT={agents.folder}; {PAUSE}", "--execute")
    else:
        getattr(agents, step)(f"{PAUSE}; {DONE if step == 'worker' else PASS}")
    running = background("run", *agents.flags, "--max-cycles", "1", "--json")
    eventually((agents.folder / "paused").exists)

    assert "next worker gets it" in loopx("todo", "update", "1", "--note", NOTE).stdout
    if step == "worker":
        assert delivered_to(loopx) == [None]
    (agents.folder / "go").touch()

    assert results(outcome(running)) == ["interrupted", "pass"]
    first, second = agents.prompts("worker")
    assert (first.count(NOTE), second.count(NOTE)) == (0, 1)
    assert "Did it." in second
    assert NOTE in agents.prompts("critic")[-1]
    assert len(agents.prompts("critic")) == 1 + (step == "critic")
    assert delivered_to(loopx) == ["runner"]


@pytest.mark.parametrize("in_worktrees", [False, True])
def test_an_interrupting_note_ends_the_worker_and_the_next_has_its_files(
    loopx, agents, background, folder, in_worktrees
):
    commit(folder, "Start")
    if in_worktrees:
        loopx("configure-goal", "--jobs", "2", "--execute")
    agents.worker(f"echo half > encoder; {agents.HANG}", f"grep -q half encoder && {DONE}")
    running = background("run", *agents.flags, "--max-cycles", "1", "--json")
    pids = agents.hanging()

    loopx("todo", "update", "1", "--note", NOTE, "--interrupt")

    assert results(outcome(running)) == ["interrupted", "pass"]
    assert survivors(pids) == []
    assert NOTE in agents.prompts("worker")[1]
    assert loopx.json("todo", "show", "1")["status"] == "done"


def test_a_note_too_long_for_the_brief_is_whole_in_the_prompt(loopx, agents, run):
    loopx("todo", "update", "1", "--note", long := "word " * 4_000 + "end")
    assert results(run()) == ["pass"]
    assert long in agents.prompts("worker")[0]


def test_a_note_on_the_review_of_a_whole_plan_reaches_another_critic(
    loopx, agents, background, folder
):
    (folder / "PLAN.md").write_text("- [ ] Quote newlines\n- [ ] Stream rows\n")
    agents.critic(PASS, PASS, f"{PAUSE}; {PASS}", PASS)
    running = background("run", *agents.flags, "--plan", "PLAN.md", "--json")
    eventually((agents.folder / "paused").exists)
    loopx("todo", "update", "4", "--note", NOTE)
    (agents.folder / "go").touch()

    assert results(outcome(running)) == ["pass", "pass", "interrupted", "pass"]
    assert NOTE in agents.prompts("critic")[3]
