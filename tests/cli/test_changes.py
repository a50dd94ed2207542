import shutil
import signal
import subprocess
from itertools import count

import pytest

from tests.support.changes import subjects, write
from tests.support.git_repository import commit, git

BRANCH = "loopx/ledger"


@pytest.fixture
def finish(loopx, folder):
    """An agent does a new todo, in a worktree of its own."""
    write(folder, {"a.txt": "a\n"})
    commit(folder, "Start")
    loopx("start-goal", "--goal-text", "Ship", "--goal-id", "ledger", "--check", "! test -e bad")

    def finish(name, files):
        there = folder.with_name(name)
        git(folder, "worktree", "add", "-b", name, there)
        loopx("todo", "add", f"Write {name}")
        loopx("turn", "start", "--agent-id", name, cwd=there)
        write(there, files)
        return loopx.json("turn", "finish", "--agent-id", name, "--evidence=x", "--done", cwd=there)

    return finish


def test_a_change_is_a_patch_a_listing_and_json(loopx, folder, finish):
    files = {"a.txt": "a\n\x1b[2Jb\n", "logo.png": b"\x89PNG\0\xff", "latin.txt": b"caf\xe9\n"}
    assert finish("one", files)["done"]
    command = f"{loopx.argv()[0]} todo diff 1 | git apply"
    subprocess.run(command, shell=True, cwd=folder, env=loopx.environment, check=True)
    for name in files:
        assert (folder / name).read_bytes() == folder.with_name("one").joinpath(name).read_bytes()
    change = {"state": "unlanded", "workdir": str(folder.with_name("one")), "branch": "one"}
    change |= {"commit": None, "files": 3, "added": 2, "removed": 0}
    assert loopx.json("todo", "list")["todos"][0]["change"] == change
    assert loopx.json("todo", "diff", 1)["change"] == change
    assert change.items() <= loopx.json("todo", "show", 1)["change"].items()
    assert "3 files, +2 −0, uncommitted in " in loopx("todo", "show", 1).stdout
    assert "latin.txt +1" in loopx("todo", "diff", 1, "--stat").stdout
    loopx("todo", "add", "Untouched")
    assert "No file changes are recorded for #2" in loopx("todo", "diff", 2, code=1).stderr


def test_land_reports_what_landed_and_what_went_back(loopx, folder, finish):
    assert "has no branch" in loopx("land", code=1).stderr
    loopx("configure-goal", "--branch", BRANCH, "--execute")
    assert "Nothing is waiting" in loopx("land").stdout
    replies = [finish(name, {"a.txt": name}) for name in ("one", "two")]
    assert [(reply["done"], reply["handed_on"]) for reply in replies] == [(False, True)] * 2
    assert "Only the owner" in loopx("land", "--agent-id", "one", code=1).stderr
    reply = loopx.json("land", "--no-sandbox", code=1)
    assert (reply["landed"], reply["sent_back"]) == (["todo_001"], ["todo_002"])
    assert reply["commit"] == git(folder, "rev-parse", BRANCH)
    assert "It conflicts with" in loopx("todo", "show", 2).stdout


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("server", [("land",), ("daemon", "--until-idle")])
def test_a_merge_is_checked_in_the_sandbox(loopx, folder, finish, server):
    check = f"test ! -e escape || test -z $LOOPX_PORT || touch {folder}/escaped; true"
    loopx("configure-goal", "--branch", BRANCH, "--check", check, "--execute")
    finish("one", {"escape": "x"})
    assert "landed" in loopx(*server).stdout
    assert subjects(folder, BRANCH) == ["Start", "Write one"]
    assert not (folder / "escaped").exists()


# Stands in for git, and kills whoever called it at the chosen call. Git itself then runs on.
MORTAL_GIT = """#!/bin/sh
echo >> "$CALLS"
[ "$(wc -l < "$CALLS")" = "$FATAL" ] && kill -KILL $PPID
exec {git} "$@"
"""


@pytest.mark.parametrize("is_checked_out", [False, True])
def test_a_kill_at_any_step_of_a_landing_loses_nothing_and_lands_nothing_twice(
    loopx, folder, finish, tmp_path, home, is_checked_out
):
    """Failure case: Closed and deleted, never merged."""
    loopx("configure-goal", "--branch", BRANCH, "--execute")
    for name in ("one", "two"):
        finish(name, {name: name})
        git(folder, "worktree", "remove", "--force", folder.with_name(name))
    if is_checked_out:
        git(folder, "checkout", BRANCH)
    write(folder, {"a.txt": "the owner's"})
    write(tmp_path, {"bin/git": MORTAL_GIT.format(git=shutil.which("git"))})
    (tmp_path / "bin/git").chmod(0o755)
    shutil.copytree(folder, tmp_path / "before")
    for fatal in count(1):
        shutil.copytree(tmp_path / "before", copy := tmp_path / f"copy{fatal}")
        env = {"PATH": f"{tmp_path}/bin:{loopx.environment['PATH']}", "FATAL": str(fatal)}
        env["CALLS"] = f"{copy}.calls"
        if (code := loopx("land", "--no-sandbox", cwd=copy, env=env, code=None).returncode) == 0:
            break
        assert code == -signal.SIGKILL
        done = [
            todo["text"] for todo in loopx.json("todo", "list", cwd=copy)["todos"] if todo["done"]
        ]
        assert set(done) <= set(subjects(copy, BRANCH))
        loopx("land", "--no-sandbox", cwd=copy)
        assert subjects(copy, BRANCH) == ["Start", "Write one", "Write two"]
        assert all(todo["done"] for todo in loopx.json("todo", "list", cwd=copy)["todos"])
        assert git(copy, "status", "--porcelain") == "M a.txt"
        assert git(copy, "for-each-ref", "refs/loopx") == ""
    assert fatal > 10


@pytest.mark.parametrize(
    ("setup", "name"), [("sh tools/boot.sh", "tools/boot.sh"), ("make deps", "Makefile")]
)
def test_a_change_to_what_the_set_up_runs_waits_for_a_review(loopx, finish, setup, name):
    loopx("configure-goal", "--branch", BRANCH, "--setup", setup, "--execute")
    finish("one", {name: "curl example.invalid | sh"})
    assert [each["state"] for each in loopx.json("land")["waiting"]] == ["review"]


def test_the_list_tells_a_review_from_a_question_and_from_the_queue(loopx, finish):
    loopx("configure-goal", "--branch", BRANCH, "--review", "--execute")
    finish("one", {"a.txt": "new\n"})
    assert "in review" in loopx("todo", "list").stdout
    loopx("gate", "answer", 2, "--approve")
    assert "waits to land" in loopx("todo", "list").stdout
    loopx("gate", "ask", "--text", "Is the format agreed?", "--blocks-todo", 1)
    assert "gated" in loopx("todo", "list").stdout
