"""Files that count only because a worker added them to git."""

import time

import pytest

from loopx_tui.runner.worktrees import staging
from loopx_tui.runner.worktrees.pool import Pool
from tests.runner.agents import DONE
from tests.runner.fleet import BRANCH, WRITES
from tests.support.changes import write
from tests.support.git_repository import commit, git

MAKES = "mkdir -p dist; echo 1 | tee dist/app.js dist/junk old.bak junk.bak"
ADDS = f"{MAKES}; git add -f dist/app.js old.bak"
COMMITS = "git -c user.name=W -c user.email=w@example.com commit -qm Mine"


@pytest.fixture
def clock():
    return time.time


@pytest.fixture
def landed(loopx, fleet, folder):
    """Runs the fleet. Returns the files that landed, and what the run said."""
    write(folder, {".gitignore": "dist/\n.env\n", ".worktreeinclude": ".env\n", ".env": "KEY=1\n"})
    commit(folder, "Ignore")

    def landed():
        said = loopx("run", *fleet.flags, "--jobs", 1)
        return git(folder, "diff", "--name-only", "main", BRANCH).split(), said

    return landed


@pytest.mark.parametrize("then", ["true", COMMITS])
def test_what_a_worker_adds_lands_but_no_copied_secret(fleet, landed, then):
    fleet.add(f"{ADDS} .env STATE.md; {then}; {DONE}")
    files, said = landed()
    assert files == ["dist/app.js", "old.bak"]
    assert "never lands: .env" in str(said)


def test_they_last_into_the_next_cycle_unless_they_are_taken_out(fleet, landed, owner):
    owner.goals.configure(check_command="test ! -e wrong")
    fleet.add(f"{ADDS}; touch wrong; {DONE}", f"rm wrong; git rm -q --cached old.bak; {DONE}")
    assert landed()[0] == ["dist/app.js"]


def test_they_do_not_pass_to_the_next_todo_in_the_worktree(fleet, folder, owner, loopx):
    write(folder, {".gitignore": "dist/\n"})
    commit(folder, "Ignore")
    owner.goals.configure(check_command="test ! -e dist/app.js")
    fleet.add(f"{ADDS}; {DONE}")
    fleet.add(WRITES)
    loopx.json("run", *fleet.flags, "--jobs", 1, "--max-cycles", 1, code=None)
    assert fleet.landed() == {".gitignore", "file2"}
    assert owner.changes.diff(1).paths() == {"dist/app.js", "old.bak"}


def test_git_is_not_asked_about_an_index_that_was_only_refreshed(fleet, folder, monkeypatch):
    asked = []
    monkeypatch.setattr(staging, "forced", lambda *_: asked.append(1) or [])
    with Pool(str(folder), str(folder)).worktree() as tree:
        tree.move_to(git(folder, "rev-parse", "HEAD"))
        git(tree.top, "update-index", "--force-write-index")
        tree.mend()
        assert not asked
        git(tree.top, "rm", "-q", "base")
        tree.mend()
        assert asked
