"""Where the queue meets a shared checkout, an agent's own commits, odd conflicts and backups."""

import shutil

import pytest

from loopx_kernel import Project, Refusal
from loopx_kernel.backups import Backups
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from tests.support.changes import LINES, land, subjects, worktree, write
from tests.support.git_repository import commit, git

BRANCH = "loopx/ledger"


@pytest.fixture(autouse=True)
def goal(owner, first_commit):
    owner.goals.configure(branch=BRANCH, check_command="true")
    owner.landing.tip()


def paths(owner, todo):
    return [file.path for file in owner.changes.diff(todo).files]


def test_another_agents_unfinished_files_do_not_land_unseen(owner, alice, bob, folder, bench):
    first, second = owner.todos.add("Encode"), owner.todos.add("Decode")
    alice.turns.start(first)
    bob.turns.start(second)
    write(folder, {"encoder": "whole\n", "decoder": "half\n"})
    alice.turns.finish("Wrote it", done=True)
    assert (land(owner, bench), owner.changes.of(first).state) == ([], "review")
    assert "#2 was worked on" in owner.views.gate(owner.changes.of(first).gate).context


def test_write_scopes_tell_apart_the_edits_in_one_checkout(owner, alice, bob, folder, bench):
    first, second = (owner.todos.add(name, write_scope=[name]) for name in ("encoder", "decoder"))
    alice.turns.start(first)
    bob.turns.start(second)
    write(folder, {"encoder": "whole\n", "decoder": "half\n"})
    alice.turns.finish("Wrote it", done=True)
    write(folder, {"decoder": "whole\n"})
    bob.turns.finish("Wrote it", done=True)
    assert land(owner, bench) == [("landed", 1), ("landed", 2)]
    assert (paths(owner, first), paths(owner, second)) == (["encoder"], ["decoder"])


def test_an_edit_in_a_finished_todos_scope_is_not_taken_for_its_work(
    owner, alice, bob, folder, bench
):
    first, second = owner.todos.add("Encode", write_scope=["encoder"]), owner.todos.add("Tidy")
    alice.turns.start(first)
    bob.turns.start(second)
    write(folder, {"encoder": "whole\n"})
    alice.turns.finish("Wrote it", done=True)
    write(folder, {"encoder": "tidy\n"})
    assert paths(owner, second) == ["encoder"]


def test_a_claim_that_lapsed_long_ago_holds_up_nobody(owner, alice, bob, folder, bench, clock):
    first, second = owner.todos.add("Encode"), owner.todos.add("Decode")
    alice.turns.start(first)
    clock.advance(7 * 86_400)
    bob.turns.start(second)
    write(folder, {"decoder": "whole\n"})
    bob.turns.finish("Wrote it", done=True)
    assert land(owner, bench) == [("landed", 2)]


@pytest.mark.parametrize("later", ["draft\nmore\n", None])
def test_a_change_goes_on_from_its_own_commits_that_the_branch_took_in(
    owner, alice, folder, bench, later
):
    alice.turns.start(owner.todos.add("Encode"))
    write(folder, {"draft": "draft\n"})
    commit(folder, "A draft")
    write(folder, {"draft": later, "encoder": "1\n"})
    alice.turns.finish("Wrote it", done=True)
    assert land(owner, bench) == [("caught_up", None), ("landed", 1)]
    git(folder, "add", "-A")
    assert git(folder, "diff", "--cached", BRANCH) == ""


def test_a_change_on_uncommitted_edits_waits_for_them_and_costs_no_turn(
    owner, alice, folder, bench
):
    write(folder, {"a.txt": "mine\n" + LINES})
    alice.turns.start(todo := owner.todos.add("Encode"))
    write(folder, {"a.txt": "mine\nhers\n" + LINES})
    alice.turns.finish("Wrote it", done=True)
    assert land(owner, bench) == [("waiting", 1)]
    assert "builds on edits to a.txt" in owner.changes.of(todo).reason
    commit(folder, "Both")
    assert land(owner, bench) == [("caught_up", None), ("landed", 1)]


def test_other_files_do_not_make_up_for_earlier_work_that_is_left_behind(project, owner, finish):
    owner.reviews.send_back(finish("Encode", {"one": "1\n"}), "Add two")
    carol, there = worktree(project, "carol", BRANCH)
    carol.turns.start()
    write(there, {"two": "2\n"})
    with pytest.raises(Refusal, match="earlier work on it has not landed"):
        carol.turns.finish("Added two", done=True)
    write(there, {"one": "1, done better\n"})
    carol.turns.finish("Added both", done=True)
    assert paths(owner, 1) == ["one", "two"]


def test_an_agent_that_has_its_earlier_work_may_replace_it(project, owner):
    carol, there = worktree(project, "carol", BRANCH)
    carol.turns.start(todo := owner.todos.add("Encode"))
    write(there, {"one": "1\n"})
    carol.turns.finish("Wrote it", done=True)
    owner.reviews.send_back(todo, "Not like that")
    carol.turns.start(todo)
    write(there, {"one": None, "two": "2\n"})
    carol.turns.finish("Did it another way", done=True)
    assert paths(owner, todo) == ["two"]


def test_a_conflict_with_no_markers_says_where_both_sides_are(owner, folder, finish, bench):
    finish("First", {"logo": b"\0first", "a.txt": "first\n" + LINES})
    second = finish("Second", {"logo": b"\0second", "a.txt": "second\n" + LINES})
    land(owner, bench)
    reason = owner.changes.of(second).reason
    assert "conflict markers in logo, so" in reason
    commands = [text.replace("PATH", "logo").split()[1:] for text in reason.split("`")[1::2]]
    assert [git(folder, *command) for command in commands] == ["\0second", "\0first"]


def test_a_name_that_git_made_up_for_a_conflict_never_lands(project, owner, finish, bench):
    finish("First", {"data": "a file\n"})
    second = finish("Second", {"data/one": "in a folder\n"})
    land(owner, bench)
    carol, there = worktree(project, "carol", BRANCH)
    (aside,) = carol.project.as_owner().changes.resume(second)
    carol.turns.start(second)
    with pytest.raises(Refusal, match="conflict"):
        carol.turns.finish("It is fine", done=True)
    (there / aside).rename(there / "data/file")
    carol.turns.finish("Kept both", done=True)
    assert land(owner, bench) == [("landed", 2)]


def test_a_run_on_a_new_branch_needs_what_landed_on_the_old_one(owner, folder, finish, bench):
    owner.todos.add("Use it", after=[finish("Encode", {"one": "1\n"})])
    land(owner, bench)
    owner.landing.require_earlier_work()
    owner.goals.configure(branch="other")
    with pytest.raises(Refusal, match="other lacks the work of #1"):
        owner.landing.require_earlier_work()
    git(folder, "branch", "--force", "other", BRANCH)
    owner.landing.require_earlier_work()


def test_what_landed_after_a_backup_is_not_done_again(
    project, owner, alice, folder, finish, bench, tmp_path, clock
):
    owner.goals.configure(review=True)
    first, second, third = finish("Encode", {"one": "1\n"}), *map(owner.todos.add, ("Use", "Ship"))
    backups = Backups(project, str(tmp_path / "backups"))
    old = backups.make()
    alice.turns.start(second)
    write(folder, {"two": "2\n"})
    alice.turns.finish("Wrote it", done=True)
    for todo in (first, second, finish("Newer", {"three": "3\n"})):
        owner.reviews.accept(todo, shown=owner.changes.of(todo).tree)
    land(owner, bench)
    backups.restore(old.path, replace=True)
    with Project.open(folder, clock=clock) as restored:
        owner = restored.as_owner()
        owner.goals.resume()
        owner.goals.configure(jobs=1)
        run = owner.runs.queue(Work("Encode", todos=(1,)), RunSettings("codex", "codex"))
        assert owner.run_views.step(run.id).state == "running"
        assert land(owner, bench) == []
        stages = [owner.views.todo(todo.number).stage for todo in (first, second, third)]
        assert stages == ["done", "done", "ready"]
        assert paths(owner, second.number) == ["two"]
    assert subjects(folder, BRANCH) == ["Start", "Encode", "Use", "Newer"]


def do(agent, todo, folder, files):
    agent.turns.start(todo)
    write(folder, files)
    agent.turns.finish(f"Wrote {files}", done=True)


@pytest.mark.parametrize("tidy", ["stash -u", "reset --hard", "clean -fd"])
def test_tidying_a_checkout_does_not_take_landed_work_off_the_branch(
    owner, alice, folder, bench, tidy
):
    do(alice, owner.todos.add("Encode"), folder, {"one": "1\n", "a.txt": "edited\n"})
    land(owner, bench)
    alice.turns.start(second := owner.todos.add("Decode"))
    git(folder, *tidy.split())
    write(folder, {"two": "2\n"})
    alice.turns.finish("Wrote it", done=True)
    assert land(owner, bench) == [("waiting", 2)]
    assert "undoes work that has landed" in owner.views.gate(owner.changes.of(second).gate).context
    assert subjects(folder, BRANCH) == ["Start", "Encode"]


@pytest.mark.parametrize("files", [{"one": None}, {"one": None, "two": None, "moved": "1\n"}])
def test_a_todo_may_delete_or_move_what_the_one_before_it_made(owner, alice, folder, bench, files):
    do(alice, owner.todos.add("Encode"), folder, {"one": "1\n", "two": "2\n"})
    do(alice, owner.todos.add("Rework"), folder, files)
    assert land(owner, bench) == [("landed", 1), ("landed", 2)]


def test_a_sent_back_todo_does_not_take_in_the_files_of_one_that_built_on_it(
    owner, alice, folder, bench
):
    first, second = owner.todos.add("Encode"), owner.todos.add("Decode")
    do(alice, first, folder, {"a.txt": "one\n"})
    do(alice, second, folder, {"a.txt": "two\n", "decoder": "2\n"})
    owner.reviews.send_back(first, "Add a test")
    do(alice, first, folder, {"test": "1\n"})
    assert paths(owner, first) == ["a.txt", "test"]
    assert land(owner, bench) == [("waiting", 2), ("landed", 1), ("landed", 2)]


@pytest.mark.parametrize("is_a_worker", [True, False])
def test_work_that_an_agent_left_in_its_worktree_goes_on_with_the_todo(project, owner, is_a_worker):
    (carol, hers), (dan, his) = (worktree(project, name, BRANCH) for name in ("carol", "dan"))
    carol.turns.start(todo := owner.todos.add("Encode"))
    write(hers, {"half": "1\n"})
    carol.turns.finish("Half of it")
    carol.leases.release(todo)
    if is_a_worker:
        dan.project.as_owner().changes.resume(todo)
        assert (his / "half").read_text() == "1\n"
    else:
        assert "Earlier work on it is kept" in dan.turns.start(todo).brief
        assert paths(owner, todo) == ["half"]


def test_a_check_that_needs_an_ignored_file_is_told_so(owner, finish, bench):
    todo = finish("Encode", {".env": "1\n", "one": "1\n"}, check_command="test -e .env")
    assert land(owner, bench) == [("sent_back", 1)]
    assert "a file that git ignores" in owner.changes.of(todo).reason


def test_the_owner_cannot_land_conflict_markers_that_were_set_aside(project, owner, finish, bench):
    finish("First", {"a.txt": "first\n" + LINES})
    second = finish("Second", {"a.txt": "second\n" + LINES})
    land(owner, bench)
    changes = worktree(project, "carol", BRANCH)[0].project.as_owner().changes
    changes.resume(second)
    changes.set_aside(second)
    with pytest.raises(Refusal, match=r"conflict markers in a\.txt"):
        owner.completion.complete(second)


def test_a_change_made_in_the_branchs_checkout_is_not_held_up_by_one_that_waits_for_it(
    owner, alice, folder, finish, bench
):
    git(folder, "switch", "-q", BRANCH)
    finish("Far", {"a.txt": LINES + "last\n"})
    do(alice, owner.todos.add("Near"), folder, {"a.txt": "first\n" + LINES})
    assert land(owner, bench) == [("waiting", 1), ("landed", 2), ("landed", 1)]
    assert (folder / "a.txt").read_text() == f"first\n{LINES}last\n"


@pytest.mark.parametrize("goes_on", [True, False])
def test_the_owner_hears_of_a_commit_that_was_dropped_after_the_branch_took_it_in(
    owner, folder, finish, bench, goes_on
):
    finish("Encode", {"one": "1\n"})
    write(folder, {"secret": "1\n"})
    commit(folder, "Oops")
    land(owner, bench)
    git(folder, "reset", "-q", "--hard", "HEAD~1")
    if goes_on:
        write(folder, {"more": "1\n"})
        commit(folder, "More")
    with owner.landing.serving(bench) as queue:
        (report,) = queue.step()
    assert "since removed from" in report.text and report.text.endswith(" Oops.")
    assert land(owner, bench) == []


def test_a_change_whose_files_are_gone_never_lands_and_can_be_done_again(
    project, owner, folder, finish, bench
):
    """As when an export is imported in another clone."""
    todo = finish("Encode", {"one": "1\n"})
    tip = git(folder, "rev-parse", BRANCH)
    git(folder, "update-ref", "-d", "refs/loopx/changes/1")
    git(folder, "prune", "--expire=now")
    shutil.rmtree(folder / ".loopx/objects")
    assert land(owner, bench) == [("waiting", 1)]
    assert "not in this repository" in owner.changes.of(todo).reason
    assert git(folder, "rev-parse", BRANCH) == tip
    owner.reviews.send_back(todo, "Do it again")
    carol, there = worktree(project, "carol", BRANCH)
    assert carol.project.as_owner().changes.resume(todo) == ()
    do(carol, todo, there, {"one": "again\n"})
    assert land(owner, bench) == [("landed", 1)]
    git(folder, "fsck", "--strict")


@pytest.mark.parametrize("commits", [False, True])
def test_a_todo_can_finish_though_the_record_of_its_start_was_cleaned_away(
    owner, alice, folder, commits
):
    write(folder, {"a.txt": "mine\n"})
    alice.turns.start(todo := owner.todos.add("Encode"))
    shutil.rmtree(folder / ".loopx/objects")
    write(folder, {"one": "1\n"})
    if commits:
        git(folder, "add", "one")
        git(folder, "commit", "-qm", "One")
    alice.turns.finish("Wrote it", done=True)
    assert (owner.changes.of(todo).state, paths(owner, todo)) == ("review", ["a.txt", "one"])


@pytest.mark.parametrize("attributes", ["", "* text=auto", "* text"])
def test_line_ends_land_as_git_would_commit_them(owner, alice, folder, attributes):
    write(folder, {"windows": "a\r\n", "unix": "a\n"})
    commit(folder, "Both kinds")
    git(folder, "config", "core.autocrlf", "true")
    alice.turns.start(todo := owner.todos.add("Encode"))
    write(folder, dict.fromkeys(["windows", "unix", "new"], "a\r\nb\r\n"))
    write(folder, {".gitattributes": attributes})
    alice.turns.finish("Wrote it", done=True)
    git(folder, "add", "-A")
    assert owner.changes.of(todo).tree == git(folder, "write-tree")


def test_a_filter_applies_to_a_file_that_was_committed_with_crlf(owner, alice, folder):
    git(folder, "config", "filter.up.clean", "tr a-z A-Z")
    write(folder, {"windows": "A\r\n", ".gitattributes": "windows filter=up\n"})
    commit(folder, "Filtered")
    do(alice, todo := owner.todos.add("Encode"), folder, {"windows": "b\r\n"})
    diff = owner.changes.diff(todo)
    assert diff.content(diff.files[0].blob) == b"B\r\n"


def test_landing_goes_on_after_history_was_rewritten_and_pruned(owner, alice, folder, bench):
    git(folder, "commit", "--amend", "--allow-empty", "-m", "Scrubbed")
    git(folder, "branch", "--force", BRANCH)
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "--prune=now")
    do(alice, owner.todos.add("Encode"), folder, {"encoder": "whole\n"})
    assert land(owner, bench) == [("landed", 1)]


def test_a_change_is_no_longer_being_checked_after_a_pause_stopped_its_landing(
    owner, finish, bench
):
    todo = finish("Encode", {"one": "1\n"})
    bench.during = owner.goals.pause
    assert land(owner, bench) == []
    assert owner.changes.of(todo).state == "queued"
