"""A pass stands for the files that hold the work, as they were when they were tested."""

import subprocess

import pytest

from loopx_kernel import CheckFailed, Project, Unproven
from tests.support.state import refused


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def todo(owner, folder):
    (folder / "a").write_text("good")
    git(folder, "add", "a")
    git(folder, "commit", "-m", "Begin")
    owner.goals.configure(check_command="grep -q good a")
    return owner.todos.add("Write the encoder")


@pytest.fixture
def worktree(folder, clock):
    """Opens the project from a new linked worktree."""
    opened = []

    def add(name="wt"):
        git(folder, "worktree", "add", folder.parent / name)
        opened.append(Project.open(folder.parent / name, clock=clock))
        return opened[-1], folder.parent / name

    yield add
    for project in opened:
        project.close()


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize("claims_there", [False, True])
def test_the_check_runs_in_the_worktree_that_has_the_work(alice, worktree, claims_there, commits):
    there, path = worktree()
    claimer, finisher = (alice, there.as_agent("alice"))[:: -1 if claims_there else 1]
    claimer.turns.start()
    (path / "a").write_text("broken")
    if commits:
        git(path, "commit", "-am", "Break it")
    with pytest.raises(CheckFailed):
        finisher.turns.finish("Done", done=True)


def test_a_clean_worktree_does_not_stand_in_for_work_in_the_main_checkout(alice, worktree, folder):
    alice.turns.start()
    subprocess.run("sleep 0.02; echo broken > a", shell=True, cwd=folder, check=True)
    with pytest.raises(CheckFailed):
        worktree()[0].as_agent("alice").turns.finish("Done", done=True)


def test_the_owner_checks_an_agents_work_where_it_is_and_its_author_stays(owner, worktree):
    there, path = worktree()
    there.as_agent("alice").turns.start()
    (path / "a").write_text("broken")
    with pytest.raises(CheckFailed):
        owner.completion.complete(1)
    (path / "a").write_text("good again")
    done = owner.completion.complete(1)
    assert (done.todo.closed_by, done.check.workdir) == ("alice", str(path))


def test_work_that_was_merged_from_a_removed_worktree_is_checked_where_the_caller_is(
    alice, worktree, folder
):
    there, path = worktree()
    there.as_agent("alice").turns.start()
    (path / "b").write_text("new")
    git(path, "add", "b")
    git(path, "commit", "-m", "Add b")
    git(folder, "merge", "wt")
    git(folder, "worktree", "remove", path)
    assert alice.completion.complete(1, "Merged").check.workdir == str(folder)


def test_work_that_went_with_its_worktree_is_not_checked_elsewhere(alice, worktree, folder):
    there, path = worktree()
    there.as_agent("alice").turns.start()
    git(folder, "worktree", "remove", path)
    with pytest.raises(Unproven, match="which is gone"):
        alice.completion.complete(1, "Done")
    alice.turns.start()
    assert alice.completion.complete(1, "Done here").check.workdir == str(folder)


def test_work_from_format_1_is_not_checked_in_a_guessed_worktree(project, owner, worktree):
    there, path = worktree()
    there.as_agent("alice").turns.start()
    (path / "a").write_text("broken")
    with project.db.writing():
        project.db.execute("UPDATE turns SET workdir = NULL, files_since = NULL")
    with refused(project, "workplace_unknown"):
        owner.completion.complete(1)
    with pytest.raises(CheckFailed):
        there.as_owner().completion.complete(1)


def test_a_worktree_that_was_moved_is_followed(alice, worktree, folder):
    there, path = worktree()
    there.as_agent("alice").turns.start()
    (path / "a").write_text("broken")
    git(folder, "worktree", "move", path, folder.parent / "elsewhere")
    with pytest.raises(CheckFailed):
        alice.completion.complete(1, "Done")


def test_a_worktree_inside_the_project_is_no_part_of_its_files(owner, alice, folder):
    git(folder, "worktree", "add", "trees/peer")
    owner.goals.configure(check_command="echo >> ../runs; date +%N > trees/peer/a")
    alice.completion.complete(1, "Done")
    assert (folder.parent / "runs").read_text() == "\n"


def on_run(number, command):
    """A check that passes and, as a peer might, then does something on one of its runs."""
    counted = "grep -q good a && echo >> ../runs"
    return f"{counted} && case $(wc -l < ../runs) in {number}) {command};; esac"


@pytest.mark.parametrize(
    "check",
    [
        on_run(1, "echo broken > a"),
        on_run(1, "rm a"),
        on_run(1, "echo good 2 > a;; 2) echo broken > a"),
        "test ! -e failing_test && touch failing_test",
        # It is good only while the check looks, and ends as it began.
        "test -e ../once || { touch ../once; cp b ../b; echo good > b; cp ../b b; exit; }; false",
    ],
)
def test_a_file_that_changes_during_the_check_is_tested_again(owner, alice, folder, check):
    subprocess.run("echo broken > b; sleep 0.03", shell=True, cwd=folder, check=True)
    owner.goals.configure(check_command=check)
    with pytest.raises(CheckFailed):
        alice.completion.complete(1, "Done")


def test_files_that_will_not_hold_still_prove_nothing(owner, alice):
    owner.goals.configure(check_command=on_run(1, "touch x.py;; 2) touch y.md;; 3) echo bad > a"))
    with pytest.raises(Unproven, match="a changed as it ran"):
        alice.completion.complete(1, "Done")
    assert not alice.views.turn().failed


@pytest.mark.parametrize("writes", ["date +%N > report", "touch run-$(date +%N).log"])
def test_a_check_may_write_its_own_files_and_is_soon_known_to(owner, alice, folder, writes):
    owner.goals.configure(check_command=f"echo >> ../runs; {writes}; sleep 0.03")
    owner.todos.add("Stream rows")
    assert alice.completion.complete(1, "Done").todo.status == "done"
    (folder.parent / "runs").unlink()
    assert alice.completion.complete(2, "Done").todo.status == "done"
    assert (folder.parent / "runs").read_text() == "\n"


@pytest.mark.parametrize("name", ["a", "new.py"])
def test_a_source_file_is_never_remembered_as_the_checks_own(owner, alice, folder, name):
    (folder / "old.py").touch()
    git(folder, "add", "old.py")
    (folder / name).write_text("good")
    peer = f"test -e ../breaks && echo broken > {name} || echo good $$ > {name}"
    owner.goals.configure(check_command=f"grep -q good {name} && {{ {peer}; sleep 0.03; }}")
    owner.todos.add("Stream rows")
    assert alice.completion.complete(1, "Done").todo.status == "done"
    (folder.parent / "breaks").touch()
    with pytest.raises(CheckFailed):
        alice.completion.complete(2, "Done")


def test_an_interrupted_check_has_not_failed(owner, alice):
    owner.goals.configure(check_command="kill -TERM $$")
    with pytest.raises(Unproven, match="interrupted"):
        alice.completion.complete(1, "Done")
    assert owner.views.detail(1).evidence[0].passed is None
    assert not alice.views.turn().failed
