import shutil
import subprocess

import pytest

from loopx_kernel import Conflict, Gated, InvalidInput, NotAllowed, Refusal, Successor
from loopx_kernel.capabilities.changes import branches
from tests.support.changes import LINES, land, subjects, worktree, write
from tests.support.git_repository import commit, git

BRANCH = "loopx/ledger"
# Each file passes alone.
CHECK = "! test -e bad && ! { test -e left && test -e right; }"


@pytest.fixture(autouse=True)
def goal(owner, first_commit):
    owner.goals.configure(branch=BRANCH, check_command=CHECK)


def states(owner, *todos):
    return [(owner.views.todo(t).stage, owner.changes.of(t).state) for t in todos]


def test_a_todo_is_done_and_frees_its_dependants_only_once_it_has_landed(
    owner, alice, folder, finish, bench
):
    todo = finish("Write the encoder", {"encoder.py": "1\n"}, write_scope=["encoder.py"])
    later = owner.todos.add("Use it", after=[todo])
    rival = owner.todos.add("Rewrite it", write_scope=["*.py"])
    assert states(owner, todo) == [("running", "queued")]
    for other in (todo, later, rival):
        assert not alice.turns.should_run(other).should_run
    assert land(owner, bench) == [("landed", 1)]
    assert states(owner, todo) == [("done", "landed")]
    assert owner.views.todo(todo).closed_by == "agent1"
    assert bench.checked == [git(folder, "rev-parse", BRANCH)] == [owner.changes.of(todo).commit]
    assert git(folder, "log", "-1", "--format=%an%n%B", BRANCH).splitlines() == [
        *("Test", "Write the encoder", "", "Did Write the encoder.", ""),
        *("LoopX-Todo: ledger/todo_001", "LoopX-Agent: agent1"),
    ]
    assert git(folder, "show", "--format=", "--name-only", BRANCH) == "encoder.py"
    assert git(folder, "for-each-ref", "refs/loopx") == git(folder, "status", "-s") == ""
    assert f"git merge {bench.checked[0][:12]}" in alice.turns.start(later).brief
    git(folder, "fsck", "--strict")
    write(folder.with_name("ledger-agent1"), {"next.py": "another todo's"})
    evidence = owner.views.detail(todo).evidence
    assert (evidence[0].text, owner.views.stale(evidence)) == (f"check passed on {BRANCH}", set())
    owner.lifecycle.reopen(todo)
    shutil.rmtree(folder.with_name("ledger-agent1"))
    assert owner.completion.complete(todo).todo.status == "done"


def test_what_waits_together_is_checked_once_and_lands_as_a_commit_each(
    owner, folder, finish, bench
):
    for number in range(5):
        finish(f"Part {number}", {f"part{number}": "x"})
    assert len(land(owner, bench)) == 5
    assert len(bench.checked) == 1
    assert subjects(folder, BRANCH) == ["Start", *(f"Part {number}" for number in range(5))]


def test_a_red_batch_is_halved_and_only_the_change_at_fault_goes_back(
    owner, alice, folder, finish, bench
):
    """Failure case: A failed merge counts as success."""
    names = ["left", "b", "c", "d", "e", "right", "g", "h"]
    todos = [finish(name, {name: "x"}) for name in names]
    reports = land(owner, bench)
    assert [number for kind, number in reports if kind != "landed"] == [6]
    assert subjects(folder, BRANCH)[1:] == [name for name in names if name != "right"]
    assert states(owner, todos[5]) == [("ready", "sent_back")]
    assert len(bench.checked) < len(names)
    assert f"failed once it was merged with {BRANCH}" in alice.turns.start().brief
    assert set(git(folder, "reflog", "--format=%H", BRANCH).split()[:-1]) <= set(bench.checked)


def test_a_conflict_goes_back_and_both_sides_land(project, owner, folder, finish, bench):
    """Failure case: A resolver drops the other side."""
    todo, (carol, there) = owner.todos.add("Second"), worktree(project, "carol", BRANCH)
    carol.turns.start(todo)
    finish("First", {"a.txt": "first\n" + LINES})
    write(there, {"a.txt": "second\n" + LINES})
    carol.turns.finish("Put it in", done=True)
    assert land(owner, bench) == [("landed", 2), ("sent_back", 1)]
    assert f"conflicts with what has landed on {BRANCH}, in a.txt" in carol.turns.start().brief
    commit(there, "Second")
    with pytest.raises(Exception, match="exit status 1"):
        git(there, "merge", BRANCH)
    write(there, {"a.txt": "first\nsecond\n" + LINES})
    commit(there, "Merge")
    carol.turns.finish("Kept both", done=True)
    assert land(owner, bench) == [("landed", 1)]
    assert git(folder, "show", f"{BRANCH}:a.txt").startswith("first\nsecond\nline 0")
    assert (owner.changes.of(todo).added, owner.changes.of(todo).removed) == (1, 0)


def test_only_a_conflict_that_its_worker_could_have_known_of_counts_towards_stuck(
    project, owner, finish, bench, clock
):
    owner.goals.configure(stuck_limit=1)
    todo, (carol, there) = owner.todos.add("Second"), worktree(project, "carol", BRANCH)
    carol.turns.start(todo)
    clock.advance(1)
    finish("First", {"a.txt": "first\n" + LINES})
    for is_stuck in (False, True):  # She never merges.
        if is_stuck:
            carol.turns.start(todo)
        write(there, {"a.txt": f"second {is_stuck}\n" + LINES})
        carol.turns.finish(f"Put it in: {is_stuck}", done=True)
        assert ("sent_back", 1) in land(owner, bench)
        clock.advance(1)
        owner.housekeeping.catch_up()
        assert bool(owner.views.open_gates()) == is_stuck


def test_status_says_why_a_change_cannot_land(owner, folder, finish, bench, loopx):
    owner.goals.configure(branch=git(folder, "branch", "--show-current"))
    finish("Add the flags", {"flags.py": "theirs\n"})
    write(folder, {"flags.py": "mine\n"})
    assert land(owner, bench) == [("waiting", 1)]
    assert "Needs you  #1 cannot land yet." in loopx("status").stdout
    assert "overwrite your flags.py" in loopx.json("status")["cannot_land"][0]["reason"]


def test_another_agent_cannot_finish_a_todo_and_leave_its_work_behind(
    project, owner, folder, finish, bench
):
    todo = finish("Encode", {"one": "1\n"})
    owner.reviews.send_back(todo, "Add two")
    carol, there = worktree(project, "carol", BRANCH)
    assert "`loopx todo diff todo_001 | git apply --3way`" in carol.turns.start().brief
    with pytest.raises(Refusal, match="earlier work on it has not landed"):
        carol.turns.finish("It was done already", done=True)
    patch = carol.changes.diff().patch(binary=True)
    subprocess.run(["git", "apply", "--3way"], input=patch, cwd=there, check=True)
    write(there, {"two": "2\n"})
    carol.turns.finish("Added two", done=True)
    land(owner, bench)
    assert git(folder, "show", "--format=", "--name-only", BRANCH).split() == ["one", "two"]


def test_a_change_that_keeps_coming_back_goes_to_the_owner(project, owner, finish, bench):
    todo, (carol, there) = owner.todos.add("Second"), worktree(project, "carol", BRANCH)
    finish("First", {"left": "x"})
    for attempt in range(3):
        carol.turns.start(todo)
        write(there, {"right": f"attempt {attempt}"})
        carol.turns.finish(f"Attempt {attempt}", done=True)
        assert land(owner, bench)[-1] == ("sent_back", 1)
    assert carol.turns.should_run().gate.kind == "stuck"


def test_one_agent_lands_todo_after_todo_from_one_uncommitted_tree(project, owner, folder, bench):
    carol, there = worktree(project, "carol", BRANCH)
    for number in range(3):
        owner.todos.add(f"Step {number}")
        carol.turns.start()
        write(there, {"a.txt": f"version {number}\n"})
        carol.turns.finish(f"Step {number} works", done=True)
    assert [kind for kind, _ in land(owner, bench)] == ["landed"] * 3
    assert git(folder, "show", f"{BRANCH}:a.txt") == "version 2"


@pytest.mark.parametrize("stop", ["drop", "block", "release", "gate", "pause", "send_back", "fail"])
@pytest.mark.parametrize("when", ["queued", "checking"])
def test_a_todo_that_is_stopped_does_not_land(owner, bob, folder, finish, bench, stop, when):
    """Failure case: Closed work lands after a crash."""
    todo = finish("Encode", {"one": "1"})
    act = {
        "drop": lambda: owner.lifecycle.drop(todo),
        "block": lambda: owner.lifecycle.block(todo),
        "release": lambda: owner.leases.release(todo),
        "gate": lambda: owner.gates.ask("Really?", todos=todo),
        "fail": lambda: bob.evidence.verdict(todo, False, "No"),
        "pause": owner.goals.pause,
        "send_back": lambda: owner.reviews.send_back(todo, "No"),
    }[stop]
    if when == "queued":
        act()
    else:
        bench.during = act
    assert land(owner, bench) == []
    assert subjects(folder, BRANCH) == ["Start"]
    assert owner.views.todo(todo).status != "done"
    assert [file.path for file in owner.changes.diff(todo).files] == ["one"]


def test_a_check_that_is_changed_meanwhile_is_the_one_that_counts(owner, folder, finish, bench):
    finish("Encode", {"one": "1"})
    bench.during = lambda: owner.goals.configure(check_command="! test -e one")
    assert land(owner, bench) == [("sent_back", 1)]


def test_a_commit_to_the_branch_during_the_check_survives(project, owner, folder, finish, bench):
    """Failure case: A model's merge reverts newer work."""
    finish("Encode", {"a.txt": LINES + "hers\n"})

    def commit_meanwhile():
        bench.during, there = lambda: None, worktree(project, "mine", BRANCH)[1]
        write(there, {"a.txt": "mine\n" + LINES})
        git(folder, "branch", "--force", BRANCH, commit(there, "Mine"))

    bench.during = commit_meanwhile
    assert land(owner, bench) == [("landed", 1)]
    assert git(folder, "show", f"{BRANCH}:a.txt") == f"mine\n{LINES}hers"
    assert bench.checked[-1] == git(folder, "rev-parse", BRANCH)


def test_a_red_branch_blames_no_todo(project, owner, folder, finish, bench):
    todo, there = finish("Encode", {"one": "1"}), worktree(project, "mine", BRANCH)[1]
    write(there, {"bad": "x"})
    git(folder, "branch", "--force", BRANCH, commit(there, "Break it"))
    assert land(owner, bench) == [("waiting", 1)]
    assert f"fails on {BRANCH} both with and without this change" in owner.changes.of(todo).reason
    assert states(owner, todo) == [("running", "queued")]
    finish("Mend it", {"bad": None})
    land(owner, bench)
    land(owner, bench)
    assert states(owner, todo) == [("done", "landed")]


@pytest.mark.parametrize("name", ["a.txt", "new.txt", ".env"])
@pytest.mark.parametrize("when", ["queued", "checking"])
def test_a_checked_out_branch_waits_rather_than_overwrite_a_file(
    owner, folder, finish, bench, name, when
):
    """Failure case: Uncommitted edits overwritten."""
    blocked = finish("Encode", {name: "hers\n", ".gitignore": ""})
    finish("Decode", {"other.txt": "his\n"})
    git(folder, "checkout", "-q", BRANCH)
    git(folder, "config", "merge.autoStash", "true")
    git(folder, "config", f"branch.{BRANCH}.mergeOptions", "--no-ff")
    write(folder / ".git/hooks", dict.fromkeys(HOOKS, "#!/bin/sh\ntouch ran\n"))
    for hook in HOOKS:
        (folder / ".git/hooks" / hook).chmod(0o755)
    write(folder, {"src/b.txt": "unrelated\n"})
    bench.during = lambda: write(folder, {name: "mine\n"})
    if when == "queued":
        bench.during()
    assert sorted(land(owner, bench)) == [("landed", 2), ("waiting", 1)]
    assert name in owner.changes.of(blocked).reason
    assert [(folder / n).read_text() for n in (name, "other.txt")] == ["mine\n", "his\n"]
    bench.during = lambda: None
    write(folder, {name: LINES if name == "a.txt" else None})
    assert land(owner, bench) == [("landed", 1)]
    assert git(folder, "status", "--porcelain") == "M src/b.txt"
    assert git(folder, "stash", "list") == ""


def test_work_done_in_the_checkout_that_has_the_branch_becomes_its_commits(
    owner, alice, folder, bench
):
    owner.goals.configure(branch="main")
    write(folder, {"notes.txt": "mine"})
    for files in ({"a.txt": "1", "new/one": "1"}, {"a.txt": "2", "src/b.txt": None}, {"c": "3"}):
        owner.todos.add(f"Write {' '.join(files)}")
        alice.turns.start()
        write(folder, files)
        if "c" in files:
            assert land(owner, bench) == [("landed", 1), ("landed", 2)]
        alice.turns.finish(f"Wrote {files}", done=True)
    assert land(owner, bench) == [("landed", 3)]
    assert git(folder, "show", "--format=", "--name-only") == "c"
    assert git(folder, "status", "--porcelain") == "?? notes.txt"


def test_a_change_waits_for_the_one_that_it_was_built_on(project, owner, bench):
    owner.goals.configure(review=True)
    (carol, there), todos = worktree(project, "carol", BRANCH), []
    for number in range(2):
        todos.append(owner.todos.add(f"Step {number}"))
        carol.turns.start()
        write(there, {"a.txt": f"version {number}\n"})
        carol.turns.finish(f"Step {number} works", done=True)
    owner.reviews.accept(todos[1])
    assert land(owner, bench) == [("waiting", todos[1].number)]
    owner.reviews.accept(todos[0])
    assert land(owner, bench) + land(owner, bench) == [("landed", todo.number) for todo in todos]


HOOKS = ("post-merge", "reference-transaction", "post-index-change")


def test_sending_back_leaves_the_owners_files_alone(owner, folder, finish, bench):
    """Failure case: A rejection wipes untracked files."""
    write(folder, {"notes.txt": "mine", ".env": "secret", "a.txt": "edited"})
    owner.goals.configure(review=True)
    finish("Encode", {"notes.txt": "hers"})
    owner.gates.reject(2, "Not like that")
    assert land(owner, bench) == []
    assert [(folder / n).read_text() for n in ("notes.txt", ".env", "a.txt")] == [
        *("mine", "secret", "edited")
    ]


def test_the_owners_later_commits_are_taken_in_through_the_check(owner, folder, finish, bench):
    finish("Encode", {"left": "x"})
    land(owner, bench)
    write(folder, {"mine": "1"})
    commit(folder, "Mine")
    assert land(owner, bench) == [("caught_up", None)]
    assert bench.checked[-1] == (tip := git(folder, "rev-parse", BRANCH))
    for files, why in (({"right": "x"}, "check failed"), ({"left": "y"}, "conflict in left")):
        write(folder, files)
        commit(folder, "Trouble")
        assert land(owner, bench) == [("behind", None)]
        assert why in owner.changes.branch().reason
        assert git(folder, "rev-parse", BRANCH) == tip
    finish("Decode", {"two": "2"})
    assert land(owner, bench) == [("landed", 2)]


@pytest.mark.parametrize("how", ["merged", "squashed"])
def test_a_branch_deleted_after_it_was_merged_starts_again(owner, folder, finish, bench, how):
    finish("Encode", {"one": "1"})
    land(owner, bench)
    git(folder, "merge", *(["--squash"] if how == "squashed" else []), BRANCH)
    head = commit(folder, "All of it")
    git(folder, "branch", "-D", BRANCH)
    assert owner.landing.tip() == head == git(folder, "rev-parse", BRANCH)


@pytest.mark.parametrize("harm", [("-D", BRANCH), ("--force", BRANCH, "main")])
@pytest.mark.parametrize("is_restored", [True, False])
def test_a_branch_that_lost_landed_work_asks_the_owner(
    owner, folder, finish, bench, harm, is_restored
):
    finish("Encode", {"one": "1"})
    land(owner, bench)
    finish("Decode", {"two": "2"})
    git(folder, "branch", *harm)
    for _ in range(2):
        with pytest.raises(Gated, match="work that had landed on it may be missing"):
            land(owner, bench)
    gate = owner.views.decision().gate
    if is_restored:
        git(folder, *gate.context.partition(": git ")[2].split())
    else:
        owner.gates.approve(gate)
    assert land(owner, bench) == [("landed", 2)]
    assert subjects(folder, BRANCH)[1:] == ["Encode", "Decode"][not is_restored :]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("has_moved", [False, True])
@pytest.mark.parametrize("is_dropped", [False, True])
def test_after_a_crash_the_branch_says_what_landed(
    owner, folder, finish, bench, monkeypatch, has_moved, is_dropped
):
    todos, move = [finish(name, {name: "x"}) for name in ("one", "two")], branches.move

    def crash(*arguments):
        if has_moved:
            move(*arguments)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(branches, "move", crash)
        land(owner, bench)
    if is_dropped:
        owner.lifecycle.drop(todos[1])
    land(owner, bench)
    is_on_branch = has_moved or not is_dropped
    assert subjects(folder, BRANCH) == ["Start", "one", "two"][: 2 + is_on_branch]
    assert [owner.changes.of(todo).is_landed for todo in todos] == [True, is_on_branch]
    assert owner.views.todo(todos[0]).status == "done"


def test_a_queued_change_outlasts_its_worktree_and_our_own_objects(owner, folder, finish, bench):
    finish("Encode", {"deep/one": "1"})
    git(folder, "worktree", "remove", "--force", f"{folder}-agent1")
    shutil.rmtree(folder / ".loopx/objects")
    git(folder, "gc", "--prune=now")
    assert land(owner, bench) == [("landed", 1)]


def test_a_review_covers_the_change_that_was_shown(project, owner, folder, bench):
    owner.goals.configure(review=True)
    todo, (carol, there) = owner.todos.add("Encode"), worktree(project, "carol", BRANCH)
    shown = []
    for version in ("first", "second"):
        carol.turns.start(todo)
        write(there, {version: "x"})
        carol.turns.finish(f"The {version} try", done=True, successors=[Successor("Ship")])
        assert states(owner, todo) == [("waiting", "review")]
        assert land(owner, bench) == []
        shown.append(owner.changes.of(todo).tree)
        if version == "first":
            with pytest.raises(InvalidInput, match="needs a reason"):
                owner.gates.reject(owner.changes.of(todo).gate)
            owner.gates.reject(owner.changes.of(todo).gate, "Use a table")
            assert "sent back: Use a table" in carol.views.brief(todo)
    with pytest.raises(Conflict, match="has changed"):
        owner.reviews.accept(todo, shown=shown[0])
    with pytest.raises(NotAllowed):
        carol.reviews.accept(todo)
    assert [t.title for t in owner.views.todos("waiting")] == ["Encode", "Ship"]
    owner.reviews.accept(todo, shown=shown[1])
    assert land(owner, bench) == [("landed", 1)]
    assert git(folder, "show", "--format=", "--name-only", BRANCH).split() == ["first", "second"]
    assert carol.turns.start().todo.title == "Ship"


def test_with_no_branch_an_accepted_change_is_done(owner, alice, folder):
    owner.goals.configure(branch=None, review=True)
    kept, dropped = owner.todos.add("Encode"), owner.todos.add("Decode")
    for todo in (kept, dropped):
        alice.turns.start(todo)
        assert alice.turns.finish("It works", done=True).todo.status == "open"
        assert alice.turns.finish("It works", done=True).is_replay
    owner.reviews.accept(kept)
    owner.lifecycle.drop(dropped)
    assert (owner.views.todo(kept).status, owner.views.todo(kept).closed_by) == ("done", "alice")
    assert owner.views.todos("needs_you") == []


def test_a_landed_change_that_is_sent_back_gets_a_commit_on_top(
    project, owner, folder, finish, bench
):
    todo = finish("Encode", {"one": "1\n"})
    land(owner, bench)
    assert owner.reviews.send_back(todo, "Say two").stage == "ready"
    carol, there = worktree(project, "carol", BRANCH)
    assert "Say two" in carol.turns.start().brief
    write(there, {"one": "2\n"})
    carol.turns.finish("Said two", done=True)
    land(owner, bench)
    assert subjects(folder, BRANCH) == ["Start", "Encode", "Encode (revision 2)"]


def test_the_set_up_never_runs_on_a_change_that_the_owner_has_not_reviewed(
    owner, folder, finish, bench, first_commit
):
    owner.goals.configure(setup_command="install")
    todo = finish("Add a package", {"deps.lock": "left-pad"})
    finish("Decode", {"two": "2"})
    assert land(owner, bench) == [("waiting", 1), ("landed", 2)]
    assert bench.set_up == [first_commit]
    finish("Unreviewed", {"three": "3"})
    owner.reviews.accept(todo)
    finish("Unreviewed too", {"four": "4"})
    assert len(land(owner, bench)) == 3
    landed = [owner.changes.of(n).commit for n in (2, 1)]
    assert bench.set_up[1:] == landed


def test_the_owner_completing_a_change_that_was_set_aside_lands_it(owner, finish, bench, folder):
    todo = finish("Encode", {"one": "1"})
    owner.leases.release(todo)
    write(folder.parent / "ledger-agent1", {"bad": "another todo's"})
    assert owner.completion.complete(todo).todo.is_handed_on
    assert land(owner, bench) == [("landed", 1)]


def test_a_parked_change_comes_back_on_the_new_tip(project, owner, finish, bench):
    todo, (carol, there) = owner.todos.add("Second"), worktree(project, "carol", BRANCH)
    lender = carol.project.as_owner()
    assert lender.changes.resume(todo) == ()
    carol.turns.start(todo)
    write(there, {"a.txt": "second\n" + LINES, "new/one": "1", "src/b.txt": None, "stray": "x"})
    assert lender.changes.set_aside(todo, without=["stray"]).files == 3
    finish("First", {"a.txt": "first\n" + LINES, "two": "2"})
    land(owner, bench)
    git(there, "clean", "-fd")
    git(there, "reset", "--hard", BRANCH)
    assert lender.changes.resume(todo) == ("a.txt",)
    assert git(there, "status", "--porcelain").split() == [
        "M",
        "a.txt",
        "A",
        "new/one",
        "D",
        "src/b.txt",
    ]
    assert {"first", "second", "======="} <= set((there / "a.txt").read_text().split())
    carol.turns.start(todo)
    with pytest.raises(Refusal, match=r"conflict markers.*a\.txt"):
        carol.turns.finish("Did nothing", done=True)


@pytest.mark.parametrize(
    "name", ["a b", "-x", "a..b", "x.lock", "HEAD", "a/", "a/.b", "a~", "a\\b"]
)
def test_a_branch_needs_a_name_that_git_allows(owner, name):
    with pytest.raises(InvalidInput):
        owner.goals.configure(branch=name)


def test_an_agent_cannot_get_round_the_branch(owner, alice, finish):
    finish("Encode", {"one": "1"})
    for act in (lambda: alice.goals.configure(branch=None), alice.landing.tip):
        with pytest.raises(NotAllowed):
            act()
    with pytest.raises(Conflict, match="waiting to land"):
        owner.goals.configure(branch=None)
    assert alice.goals.start("Another").branch == BRANCH


def test_an_agents_words_in_a_commit_close_no_issue_and_the_owners_title_may(
    owner, folder, finish, bench
):
    finish("Fixes #12", {"encoder.py": "1\n"})  # Its agent reports "Did Fixes #12."
    land(owner, bench)
    said = git(folder, "log", "-1", "--format=%B", BRANCH).splitlines()
    assert said[:3] == ["Fixes #12", "", "Did Fixes (#12)."]


def test_a_commit_carries_the_correction_of_its_report(project, owner, folder, finish, bench):
    todo = finish("Write the encoder", {"encoder.py": "1\n"})
    project.as_agent("agent1").evidence.report(todo, note="It cannot stream yet.")
    land(owner, bench)
    assert "Correction: It cannot stream yet." in git(folder, "log", "-1", "--format=%B", BRANCH)
