import os
import time

import psutil

from loopx_kernel import Project
from loopx_tui import projects
from loopx_tui.demo import moved_in, running_demo, story
from loopx_tui.runner.locks import daemon_is_serving
from tests.support.git_repository import git
from tests.support.terminal import Terminal

BRANCH = f"loopx/{story.GOAL}"


def until(project, condition):
    deadline = time.monotonic() + 120
    while True:
        seen = project.last_event_id()
        if found := condition():
            return found
        assert time.monotonic() < deadline, project.as_owner().views.history()
        project.wait_for_event(seen, 1)


def test_a_fleet_plays_a_failed_check_a_conflict_a_question_and_a_review(
    monkeypatch, project, home
):
    monkeypatch.setenv("LOOPX_PROJECT", project.root)
    real_events, choice = project.last_event_id(), story.DELIMITERS[0]
    with running_demo(pace=0.01) as folder, Project.open(folder) as demo:
        owner = demo.as_owner()

        def titled(title):
            return next(todo for todo in owner.views.todos() if todo.title == title)

        def gates(kind):
            return [gate for gate in owner.views.open_gates() if gate.kind == kind]

        until(demo, lambda: len(gates("review")) == 2 and gates("question"))
        evidence = reversed(owner.views.detail(titled(story.QUOTING).id).evidence)
        assert [piece.passed for piece in evidence if piece.kind == "check"][:2] == [False, True]
        histories = [owner.views.history(titled(title).id) for title in story.FLAGS]
        assert sum(event.kind == "change_sent_back" for h in histories for event in h) == 1
        assert "'--header', '--encoding'" in git(folder, "show", f"{BRANCH}:flags.py")

        owner.gates.choose(gates("question")[0].id, choice)
        until(demo, lambda: len(gates("review")) == 3)
        owner.reviews.accept(titled(story.DELIMITER).number)
        until(demo, lambda: titled(story.DELIMITER).is_closed)
        assert git(folder, "show", f"{BRANCH}:delimiter.txt") == choice
        processes = psutil.Process().children(recursive=True)

    assert not os.path.exists(folder)
    assert len(processes) >= 2
    assert not [each for each in processes if each.is_running() and each.status() != "zombie"]
    assert project.last_event_id() == real_events
    assert not list(home.glob(".local/state/loopx-tui/worktrees"))


def test_the_demo_is_listed_only_to_itself_and_needs_no_daemon(monkeypatch, project, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", dict(os.environ))
        (folder := tmp_path / "scratch/demo").joinpath(".loopx").mkdir(parents=True)
        projects.remember(project.root)
        with moved_in(str(folder)):
            assert projects.connected() == [str(folder)]
            assert daemon_is_serving()
    assert projects.connected() == [project.root]


def test_the_demos_board_writes_nothing_in_the_users_home(loopx, tmp_path):
    (home := tmp_path / "new-home").mkdir()
    env = loopx.environment | {"HOME": str(home), "TERM": "xterm-256color"}
    with Terminal(loopx.argv("demo"), cwd=tmp_path, env=env) as demo:
        demo.wait_for("runner/1", 120)
        demo.send("6", "1", "q")
        assert demo.exit_code() == 0
    assert list(home.iterdir()) == []
