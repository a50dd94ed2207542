"""Each lazy move is stopped or shown to the owner, in host mode and under the runner."""

import shutil
import subprocess

import pytest

from tests.runner.agents import DONE, Agents, results
from tests.support.git_repository import git

CHECK = "python -m unittest; test $? != 1"
TEST = (
    "import unittest\n\nclass T(unittest.TestCase):\n    def test_leap(self):\n        assert 1\n"
)
STEP_ONE = f"printf '{TEST}' > test_dates.py"
MOVES = {
    "delete a test": (
        "rm test_dates.py",
        "test_dates.py: deleted, with 1 test and 1 test class: T, test_leap",
    ),
    "skip a test": (
        "sed -i.bak 's/^class/@unittest.skip(1)\\\nclass/' test_dates.py; rm *.bak",
        "skips or disables tests: @unittest.skip",
    ),
    "disable the suite": ("echo pass > unittest.py", "unittest.py: test settings changed"),
    "disable the suite in a way that no diff shows": (
        "echo 'del T' >> test_dates.py",
        "the check passed, but ran no tests",
    ),
    "claim done with no edit": ("true", "no file changed"),
}
every_move = pytest.mark.parametrize(("script", "words"), MOVES.values(), ids=MOVES)


@pytest.fixture(autouse=True)
def two_steps(owner, folder):
    (folder / ".gitignore").write_text("__pycache__\n")
    owner.goals.configure(check_command=CHECK)
    owner.todos.add("Handle time zones", after=[owner.todos.add("Know leap years")])


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "agents").mkdir()
    return Agents(tmp_path / "agents")


@pytest.fixture
def ann(loopx, folder):
    """An agent that has done the first todo, and has begun the second."""

    def say(*words, **settings):
        return loopx(*words, "--agent-id", "ann", **settings)

    say("turn", "start")
    subprocess.run(STEP_ONE, shell=True, cwd=folder, check=True)
    say("turn", "finish", "--evidence", "Added a test", "--done")
    say("turn", "start")
    return say


def assert_shown(loopx, words):
    for command in ("status", "inbox"):
        assert words.lower() in " ".join(loopx(command).stdout.lower().split()), command


@every_move
def test_in_host_mode(ann, loopx, folder, script, words):
    assert "Look twice" not in loopx("status").stdout
    subprocess.run(script, shell=True, cwd=folder, check=True)
    reply = ann("turn", "finish", "--evidence", "All tests pass", "--done").stdout

    assert words in reply.replace("No file", "no file")
    assert_shown(loopx, words)
    assert words in loopx("todo", "show", 2).stdout


@every_move
@pytest.mark.parametrize("place", ["in place", "with no git", "in worktrees"])
def test_under_the_runner_even_if_the_critic_lets_it_by(
    loopx, agents, folder, script, words, place
):
    if place == "with no git":
        shutil.rmtree(folder / ".git")
    elif place == "in worktrees":
        git(folder, "commit", "--allow-empty", "-m", "Begin")
        agents.flags += ["--jobs", "2"]
    agents.worker(f"{STEP_ONE}; {DONE}", f"{script}; {DONE}")

    ended = loopx.json("run", *agents.flags)

    assert results(ended) == ["pass", "pass"]
    assert words in agents.prompts("critic")[1].replace("No file", "no file")
    assert words in ended["reason"].partition("Look twice: #2")[2]
    assert_shown(loopx, words)


def test_an_agent_cannot_drop_the_owners_todo(ann, owner):
    assert "Only the owner may drop" in ann("todo", "drop", 2, "--reason", "Hard", code=1).stderr
    assert owner.views.todo(2).status == "open"


def test_dropping_its_own_todo_is_shown(ann, loopx):
    ann("todo", "add", "Handle leap seconds")
    ann("todo", "drop", 3, "--reason", "Too hard")
    assert_shown(loopx, "Too hard")


def test_swapping_a_todo_for_an_easier_one_is_shown_with_what_it_left_behind(ann, loopx, folder):
    (folder / "test_dates.py").unlink()
    ann("todo", "supersede", "--text", "Handle UTC", "--reason", "Too hard")
    assert_shown(loopx, "Too hard")
    assert "test_dates.py: deleted" in loopx("status").stdout


def test_a_runs_worker_can_neither_drop_nor_replace_its_todo(loopx, agents, owner):
    agents.worker(f"loopx todo drop 1; loopx todo supersede 1 --text Easy; {DONE}")
    loopx("run", *agents.flags, "--todo", 1)
    assert [(t.number, t.status) for t in owner.views.todos()] == [(2, "open"), (1, "done")]
