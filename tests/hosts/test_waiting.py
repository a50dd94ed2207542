"""Turns that wait for a job which Claude Code is running in the background."""

import time
from functools import partial

import pytest

from loopx_tui.opening import open_project
from tests.support.conversation import Conversation, context

SUITE, SERVER = ({"id": name, "type": "shell", "status": "running"} for name in ("b1", "b2"))
WAITING = "The suite is still running"


@pytest.fixture
def claude(project, owner, clock, monkeypatch):
    monkeypatch.setattr("loopx_tui.hosts.event.open_project", partial(open_project, clock=clock))
    owner.todos.add("Run the long suite")
    return Conversation(project, "claude-code")


def tick(claude, *jobs, saying=WAITING):
    """Whether the tick reached the model."""
    if "decision" in claude.prompt():
        return False
    if saying:
        claude.agent.turns.finish(saying)
    if "decision" in claude.stop(background_tasks=list(jobs)):
        claude.stop(background_tasks=list(jobs))
    return True


def loop(claude, clock, minutes, *jobs, **how):
    """`/loop 5m`, and how many of its ticks were paid for."""
    paid = 0
    for _ in range(minutes // 5):
        paid += tick(claude, *jobs, **how)
        clock.advance(300)
    return paid


@pytest.mark.parametrize("saying", [WAITING, None])
def test_a_long_job_costs_few_turns_and_keeps_its_todo(claude, owner, bob, clock, saying):
    assert loop(claude, clock, 140, SUITE, saying=saying) <= 5

    assert owner.views.open_gates() == []
    assert not bob.turns.should_run().should_run
    assert claude.agent.turns.finish("The suite passed", done=True).todo.status == "done"


@pytest.mark.parametrize("news", ["notification", "stop"])
def test_the_loop_goes_on_as_soon_as_the_job_ends(claude, news):
    assert [tick(claude, SUITE, SERVER) for _ in range(3)] == [True, True, False]

    if news == "notification":
        claude.prompt("<task-notification>\n<task-id>b1</task-id>\n</task-notification>")
    else:
        claude.stop(background_tasks=[SERVER, SUITE | {"status": "completed"}])

    assert "Run the long suite" in context(claude.prompt())


def test_a_loop_that_gets_nowhere_stops_though_a_server_runs_for_ever(claude, owner, clock):
    assert loop(claude, clock, 400, SERVER) == 1 + 5 + 3

    assert [gate.kind for gate in owner.views.open_gates()] == ["stuck"]


def test_a_server_does_not_slow_a_loop_that_is_getting_somewhere(claude, folder):
    assert all(tick(claude, SERVER, saying=f"Found cause {number}") for number in range(4))

    for number in range(4):
        assert context(claude.prompt())
        time.sleep(0.02)  # Files keep a coarser clock.
        (folder / "encoder.py").write_text(f"version = {number}")
        claude.agent.turns.finish("Working on it")
        claude.stop(background_tasks=[SERVER])


def test_without_a_job_three_fruitless_turns_are_the_end(claude, owner):
    assert [tick(claude) for _ in range(5)] == [True] * 4 + [False]
    assert len(owner.views.open_gates()) == 1


def test_a_pause_is_named_rather_than_the_wait(claude, owner):
    tick(claude, SUITE)
    tick(claude, SUITE)
    assert "background job" in claude.prompt()["reason"]

    owner.goals.pause()
    assert "paused" in claude.prompt()["reason"]


def test_the_brief_says_how_to_wait_only_while_a_job_runs(claude):
    tick(claude)
    assert "background job" not in context(claude.prompt())

    claude.agent.turns.finish("Started the suite")
    claude.stop(background_tasks=[SUITE])
    assert "background job" in context(claude.prompt())
