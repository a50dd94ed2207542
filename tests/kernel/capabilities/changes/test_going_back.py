"""Changes when the store goes back in time, and when their todo is reopened, split or replaced."""

import json
import shutil

import pytest

from loopx_kernel import Project
from loopx_kernel.backups import Backups
from loopx_tui.exchange.exporting import records
from loopx_tui.exchange.importing import import_export
from tests.support.changes import land, subjects, worktree, write
from tests.support.git_repository import git

BRANCH = "loopx/ledger"


@pytest.fixture
def backups(project, tmp_path):
    return Backups(project, str(tmp_path / "backups"))


@pytest.fixture
def hand_in(project):
    def hand_in(todo, files, name="carol", start=BRANCH):
        agent, folder = worktree(project, name, start)
        with agent.project:
            agent.turns.start(todo)
            write(folder, files)
            agent.turns.finish(f"Wrote {list(files)}", done=True)
        git(project.root, "worktree", "remove", "--force", str(folder))

    return hand_in


def stages(owner, *todos):
    return [owner.views.todo(todo.number).stage for todo in todos]


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_backup_from_before_the_goal_had_its_branch_does_not_land_work_twice(
    owner, folder, backups, hand_in, bench, clock, is_merged
):
    first, second = map(owner.todos.add, ("Encode", "Ship"))
    old = backups.make()
    owner.goals.configure(branch=BRANCH)
    hand_in(first, {"one": "1\n"})
    land(owner, bench)
    if is_merged:
        git(folder, "merge", "--no-ff", "-m", "Merge", BRANCH)
        git(folder, "branch", "-d", BRANCH)
    backups.restore(old.path, replace=True)
    with Project.open(folder, clock=clock) as restored:
        owner = restored.as_owner()
        owner.goals.resume()
        owner.goals.configure(branch=BRANCH)
        assert stages(owner, first, second) == ["done", "ready"]
        assert git(folder, "show", f"{owner.landing.tip()}:one") == "1"


def test_an_export_from_before_a_landing_does_not_land_work_twice(
    owner, folder, hand_in, bench, clock, tmp_path
):
    owner.goals.configure(branch=BRANCH)
    first, second = map(owner.todos.add, ("Encode", "Ship"))
    export = tmp_path / "export.jsonl"
    export.write_text("".join(f"{json.dumps(row)}\n" for row in records(owner)))
    hand_in(first, {"one": "1\n"})
    land(owner, bench)
    shutil.rmtree(folder / ".loopx")
    with Project.connect(folder, clock=clock) as rebuilt:
        import_export(rebuilt.as_owner(), str(export))
        assert stages(rebuilt.as_owner(), first, second) == ["done", "ready"]


def test_commits_of_an_earlier_project_close_no_todo_of_a_new_one(
    owner, folder, hand_in, bench, clock
):
    owner.goals.configure(branch=BRANCH)
    hand_in(owner.todos.add("Encode"), {"one": "1\n"})
    land(owner, bench)
    shutil.rmtree(folder / ".loopx")
    clock.advance(3_600)
    with Project.connect(folder, clock=clock) as fresh:
        fresh.as_owner().goals.start("Start again", "ledger")
        todo = fresh.as_owner().todos.add("Encode")
        fresh.as_owner().goals.configure(branch=BRANCH)
        assert stages(fresh.as_owner(), todo) == ["ready"]


def test_a_reopened_todo_stays_open_on_a_new_branch_that_has_its_commit(
    owner, folder, hand_in, bench
):
    owner.goals.configure(branch=BRANCH)
    hand_in(todo := owner.todos.add("Encode"), {"one": "1\n"})
    land(owner, bench)
    owner.reviews.send_back(todo, "Wrong")
    git(folder, "branch", "other", BRANCH)
    owner.goals.configure(branch="other")
    assert stages(owner, todo) == ["ready"]


def test_a_restore_saves_newer_changes_from_todos_that_will_reuse_their_numbers(
    owner, folder, backups, hand_in
):
    owner.goals.configure(branch=BRANCH)
    hand_in(owner.todos.add("Known"), {"known": "1\n"})
    old = backups.make()
    hand_in(owner.todos.add("Newer"), {"newer": "2\n"}, "dave")
    backups.restore(old.path, replace=True)
    (kept,) = git(folder, "for-each-ref", "--format=%(refname)", "refs/loopx/kept").split()
    assert git(folder, "show", f"{kept}:newer") == "2"


def test_a_change_in_review_outlives_the_object_folder_and_lands_on_a_later_branch(
    owner, folder, hand_in, bench
):
    owner.goals.configure(review=True)
    hand_in(todo := owner.todos.add("Encode"), {"one": "1\n"}, start="HEAD")
    shutil.rmtree(folder / ".loopx/objects")
    git(folder, "gc", "--quiet", "--prune=now")
    assert [file.path for file in owner.changes.diff(todo).files] == ["one"]
    owner.goals.configure(branch=BRANCH)
    owner.reviews.accept(todo)
    assert owner.changes.of(todo).branch == BRANCH
    land(owner, bench)
    assert subjects(folder, BRANCH) == ["Start", "Encode"]


def test_the_packet_accounts_for_the_commits_of_a_reopened_todo(owner, folder, hand_in, bench):
    owner.goals.configure(branch=BRANCH)
    hand_in(todo := owner.todos.add("Encode"), {"one": "1\n"})
    land(owner, bench)
    commit = git(folder, "rev-parse", "--short=10", BRANCH)
    owner.reviews.send_back(todo, "Is it right?")
    hand_in(todo, {}, "dave")
    markdown = owner.reports.review_packet().markdown
    assert f"1 commit landed on `{BRANCH}`." in markdown
    assert f"**Encode** ({commit})" in markdown

    warning = f"- Encode: not done, but earlier work on it landed as {commit}"
    assert warning not in markdown
    owner.reviews.send_back(todo, "It is wrong")
    assert warning in owner.reports.review_packet().markdown
    owner.lifecycle.drop(todo, "Not wanted")
    assert warning in owner.reports.review_packet().markdown


def test_a_new_file_is_not_executable_where_git_does_not_trust_that_bit(owner, alice, folder):
    git(folder, "config", "core.fileMode", "false")
    alice.turns.start(todo := owner.todos.add("Encode"))
    write(folder, {"one": "1\n"})
    (folder / "one").chmod(0o777)
    assert b"new file mode 100644" in owner.changes.diff(todo).patch()
