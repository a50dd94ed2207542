"""Ignored files and backups that an agent adds to git by hand."""

import pytest

from loopx_kernel import Refusal
from tests.support.changes import write
from tests.support.git_repository import commit, git


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize("private", [".env", ".loopx/note"])
def test_they_are_in_the_change_but_private_ones_are_refused(
    owner, alice, folder, commits, private
):
    write(folder, {".gitignore": ".env\ndist/\n", ".worktreeinclude": ".env*\n"})
    commit(folder, "Ignore")
    owner.goals.configure(branch="loopx/ledger")
    todo = alice.turns.start(owner.todos.add("Build")).todo
    names = {"dist/app.js", "old.bak", ".env.example"}
    write(folder, dict.fromkeys([*names, private, "dist/junk", "junk.bak"], "1\n"))
    git(folder, "add", "-f", *names, private)
    if commits:
        git(folder, "commit", "-qm", "Mine")

    with pytest.raises(Refusal, match=f"private files are in git: {private}"):
        alice.turns.finish("Built", done=True)
    git(folder, "rm", "-q", "--cached", private)
    alice.turns.finish("Built", done=True)

    assert owner.changes.diff(todo).paths() == names
