"""`loopx inbox`, from any folder."""

import shlex

import pytest


@pytest.fixture
def morning(loopx, tmp_path):
    (site := tmp_path / "my site").mkdir()
    loopx("start-goal", "--goal-text", "Ship CSV", "--todo", "Encode", "--todo", "Stream")
    loopx("todo", "complete", "1", "--agent-id", "alice", "--evidence", "41 tests pass")
    loopx("start-goal", "--goal-text", "Ship the site", "--todo", "Deploy", cwd=site)
    loopx("gate", "ask", "--text", "May I \x1b[2Jdeploy?", "--blocks-todo", "1", cwd=site)


def test_it_prints_commands_that_work_from_anywhere(loopx, morning, home):
    text = loopx("inbox", cwd=home).stdout
    for part in ("unblocks 1", "May I ␛[2Jdeploy?", "1 todo is ready", "#1 Encode", "loopx run"):
        assert part in text
    answer = shlex.split(text.partition("as in: loopx ")[2].splitlines()[0])
    loopx(*answer, cwd=home)
    assert "Nothing needs you." in loopx("inbox", cwd=home).stdout


def test_only_a_plain_look_uses_up_the_news(loopx, morning):
    def done(*options):
        return loopx.json("inbox", *options)["news_counts"]["done"]

    assert [done("--peek"), done("--since", "1h"), done(), done(), done("--since", "1h")] == [
        1,
        1,
        1,
        0,
        1,
    ]


def test_json_names_each_entrys_project(loopx, morning, folder):
    found = loopx.json("inbox")
    (need,), (idle,), (news,) = found["needs"], found["idle"], found["news"]
    assert (need["project"], need["kind"], need["todo_id"], need["unblocks"]) == (
        "my site",
        "gate",
        "todo_002",
        1,
    )
    assert (idle["root"], idle["ready"], news["actor"]) == (str(folder), 1, "alice")
    assert (found["spent"], found["unreadable"]) == (
        {"turns": 1, "tokens": None, "cost_usd": None},
        [],
    )


def test_it_is_the_owners_and_checks_its_input(loopx):
    assert "No project is connected" in loopx("inbox").stdout
    assert loopx.json("inbox", "--agent-id", "alice", code=1)["error_code"] == "owner_only"
    assert loopx.json("inbox", "--since", "soon", code=1)["error_code"] == "invalid_time"
    loopx("inbox", "--limit", "0", code=1)
