import os
import time
from pathlib import Path

import psutil
import pytest

from loopx_kernel import Project
from loopx_tui.demo import running_demo, story


def until(project, condition):
    deadline = time.monotonic() + 120
    while True:
        seen = project.last_event_id()
        if found := condition():
            return found
        assert time.monotonic() < deadline, project.as_owner().views.history()
        project.wait_for_event(seen, 1)


@pytest.mark.parametrize("choice", story.FOLLOW_UPS)
def test_scripted_agents_play_the_whole_story_and_follow_the_answer(choice, monkeypatch, project):
    monkeypatch.setenv("LOOPX_PROJECT", project.root)
    real_events = project.last_event_id()
    with running_demo(pace=0.01) as folder, Project.open(folder) as demo:
        owner = demo.as_owner()

        def titled(title):
            return next((todo for todo in owner.views.todos() if todo.title == title), None)

        gate = until(
            demo, lambda: [g for g in owner.views.open_gates() if g.question == story.QUESTION]
        )[0]
        owner.gates.choose(gate.id, choice)
        until(demo, lambda: titled(story.FOLLOW_UPS[choice]))
        until(demo, lambda: titled(story.QUOTING).is_closed and titled(story.GUIDE).is_closed)

        assert Path(folder, "delimiter.txt").read_text() == choice
        assert [title for title in story.FOLLOW_UPS.values() if titled(title)] == [
            story.FOLLOW_UPS[choice]
        ]
        evidence = reversed(owner.views.detail(titled(story.QUOTING).id).evidence)
        assert [piece.passed for piece in evidence if piece.kind == "check"] == [False, True]
        claims = [
            e for e in owner.views.history(titled(story.GUIDE).id) if e.kind == "lease_claimed"
        ]
        assert claims[0].actor == story.SLEEPER != claims[1].actor
        agents = psutil.Process().children()

    assert not os.path.exists(folder)
    assert len(agents) >= 2
    assert not [agent for agent in agents if agent.is_running() and agent.status() != "zombie"]
    assert project.last_event_id() == real_events
