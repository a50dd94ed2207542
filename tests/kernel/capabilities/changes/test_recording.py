import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopx_kernel import NotFound, Project
from loopx_kernel.capabilities.changes import checkouts, tidying
from loopx_kernel.system import snapshots
from loopx_kernel.system.repository import Repository
from tests.support.changes import LINES, worktree, write
from tests.support.git_repository import commit, git, init


def paths(owner, todo, **asked):
    return [file.path for file in owner.changes.diff(todo, **asked).files]


def git_files(folder):
    return {p: p.read_bytes() for p in (folder / ".git").rglob("*") if p.is_file()}


def test_a_change_is_what_the_todo_did_and_git_is_not_written(owner, alice, folder):
    write(folder, {"a.txt": LINES + "the owner's\n", "notes.md": "mine\n"})
    git(folder, "add", "notes.md")
    before, todo = git_files(folder), owner.todos.add("Encode")
    alice.turns.start()
    write(folder, {"src/new.py": "x = 1\ny = 2\n", "src/b.txt": None, "notes.md": "mine\nhers\n"})
    write(folder, {".env": "ignored", "src/__pycache__/new.pyc": "litter"})
    assert (owner.changes.of(todo).state, len(paths(owner, todo))) == ("working", 3)
    alice.turns.finish("It works", done=True)
    write(folder, {"later.txt": "not hers"})
    change = owner.changes.of(todo)
    assert paths(owner, todo) == ["notes.md", "src/b.txt", "src/new.py"]
    assert (change.state, change.workdir, change.branch) == ("unlanded", str(folder), "main")
    assert (change.files, change.added, change.removed, change.is_shared) == (3, 3, 1, False)
    assert git_files(folder) == before


AWKWARD = {
    "sp ace/é 雪.txt": "x\n",
    'new\nline/"q"\\': "y",
    "bin.dat": bytes(range(256)),
    "crlf.txt": "a\r\nb\r\n",
    "-dash": "",
    "*": "star\n",
}


def test_the_patch_gives_the_same_files_whatever_they_are(project, owner, folder):
    todo, (carol, there) = owner.todos.add("Encode"), worktree(project, "carol")
    carol.turns.start()
    write(there, AWKWARD | {"src/b.txt": None})
    (there / "src").rmdir()
    write(there, {"src": "a folder became a file\n"})
    (there / "a.txt").rename(there / "moved.txt")
    (there / "-dash").chmod(0o755)
    (there / "link").symlink_to("nowhere")
    carol.turns.finish("It works", done=True)
    diff = owner.changes.diff(todo)
    subprocess.run(["git", "apply"], input=diff.patch(binary=True), cwd=folder, check=True)
    git(folder, "add", "-A")
    git(there, "add", "-A")
    assert git(folder, "write-tree") == git(there, "write-tree") == diff.after
    assert [f.old_path for f in diff.files if f.status == "renamed"] == ["a.txt"]


NAMES = st.sampled_from(["a", "a.b", "a-", "a0", "d/a", "d/e/f", "d.x", "d/e", "src/b.txt", "src"])


@settings(max_examples=15)
@given(st.lists(st.tuples(NAMES, st.sampled_from(["1", "2", None, "add", "commit"])), max_size=8))
def test_a_snapshot_is_the_tree_that_git_would_commit(tmp_path_factory, steps):
    folder, store = init(tmp_path_factory.mktemp("r")), tmp_path_factory.mktemp("objects")
    for name, step in steps:
        path = folder / name
        if step in ("add", "commit"):
            commit(folder, "Step") if step == "commit" else git(folder, "add", "-A")
            continue
        for above in (path, *path.relative_to(folder).parents[:-1]):
            if (folder / above).is_file():
                (folder / above).unlink()
        shutil.rmtree(path, ignore_errors=True)
        if step:
            write(folder, {name: step})
    taken = snapshots.take(Repository.at(str(folder))._replace(store=str(store)))
    git(folder, "add", "-A")
    assert taken.tree == git(folder, "write-tree")


@pytest.mark.parametrize("form", ["sha1", "sha256"])
def test_a_repository_with_no_commit_has_changes_too(tmp_path, form):
    git(tmp_path, "init", "-q", f"--object-format={form}", "new")
    with Project.connect(tmp_path / "new") as project:
        owner, alice = project.as_owner(), project.as_agent("alice")
        owner.goals.start("Begin")
        todo = owner.todos.add("Encode")
        alice.turns.start()
        write(tmp_path / "new", {"d/x": "1\n"})
        commit(tmp_path / "new", "First")
        alice.turns.finish("It works", done=True)
        assert paths(owner, todo) == ["d/x"]


def test_a_change_outlives_its_worktree_its_branch_and_gits_clean_up(project, owner, folder):
    todo, (carol, there) = owner.todos.add("Encode"), worktree(project, "carol")
    carol.turns.start()
    write(there, {"src/b.txt": "c\n"})
    made = commit(there, "Encode")
    carol.turns.finish("It works", done=True)
    git(folder, "worktree", "remove", there)
    git(folder, "branch", "-D", "carol")
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "--prune=now")
    assert owner.changes.diff(todo).patch().endswith(b"-b\n+c\n")
    assert (owner.changes.of(todo).branch, owner.changes.of(todo).commit) == ("carol", made)
    shutil.rmtree(folder / ".loopx/objects")
    with pytest.raises(NotFound, match="no longer in this repository"):
        owner.changes.diff(todo)


@pytest.mark.parametrize("how", ["merge", "rebase"])
@pytest.mark.parametrize("has_committed", [True, False])
def test_commits_that_the_agent_pulls_in_are_not_its_work(
    project, owner, folder, how, has_committed
):
    todo, (carol, there) = owner.todos.add("Encode"), worktree(project, "carol")
    write(there, {"earlier.txt": "an earlier todo's\n"})
    commit(there, "Earlier")
    carol.turns.start()
    if has_committed:
        write(there, {"one.txt": "1\n"})
        commit(there, "One")
    write(folder, {"theirs.txt": "main's\n"})
    commit(folder, "Theirs")
    git(there, how, "main")
    write(there, {"two.txt": "2\n"})
    carol.turns.finish("It works", done=True)
    assert paths(owner, todo) == (["one.txt", "two.txt"] if has_committed else ["two.txt"])


def test_work_in_a_worktree_made_after_the_claim_is_found(project, owner, alice, folder):
    todo = owner.todos.add("Encode")
    alice.turns.start()
    there_alice, there = worktree(project, "alice")
    write(there, {"one.txt": "1\n"})
    commit(there, "One")
    write(there, {"two.txt": "2\n"})
    there_alice.turns.finish("It works", done=True)
    assert paths(owner, todo) == ["one.txt", "two.txt"]
    assert owner.changes.of(todo).workdir == str(there)


def test_a_todo_completed_with_no_claim_has_what_is_uncommitted(owner, alice, folder):
    todo = owner.todos.add("Encode", check_command="echo $$ > report.out")
    write(folder, {"one.txt": "1\n"})
    alice.completion.complete(todo, "It works")
    assert paths(owner, todo) == ["one.txt"]


def test_a_change_in_a_shared_checkout_says_so(owner, alice, bob, folder):
    first, second, third = (owner.todos.add(title) for title in ("Encode", "Decode", "Ship"))
    alice.turns.start(first)
    bob.turns.start(second)
    for agent in (alice, bob):
        agent.turns.finish("It works", done=True)
    alice.turns.start(third)
    alice.turns.finish("It works too", done=True)
    assert [owner.changes.of(t).is_shared for t in (first, second, third)] == [True, True, False]


def test_a_reopened_todo_keeps_its_work_and_leaves_out_what_came_between(owner, alice, folder):
    first, second = owner.todos.add("Encode"), owner.todos.add("Decode")
    for todo, name in ((first, "one"), (second, "two")):
        alice.turns.start(todo)
        write(folder, {name: name})
        alice.turns.finish(f"Wrote {name}", done=True)
    owner.reviews.send_back(first, "Add a third")
    assert "sent back: Add a third" in alice.turns.start(first).brief
    write(folder, {"three": "3"})
    alice.turns.finish("Wrote three", done=True)
    assert paths(owner, first) == ["one", "three"]


def test_a_dependants_brief_says_how_to_get_the_work_that_its_tree_lacks(project, owner, alice):
    first = owner.todos.add("Write the encoder")
    later = [owner.todos.add(f"Use it {n}", after=[first]) for n in range(3)]
    carol, there = worktree(project, "carol")
    carol.turns.start(first)
    write(there, {"encoder.py": "def encode(): ...\n"})
    carol.turns.finish("It works", done=True)
    lacking = alice.turns.start(later[0]).brief
    assert "lacked the work of #1 (Write the encoder)" in lacking
    assert "`loopx todo diff todo_001 | git apply`" in lacking
    assert "lacked" not in carol.turns.start(later[1]).brief
    dave, elsewhere = worktree(project, "dave")
    write(elsewhere, {"encoder.py": "def encode(): ...\n"})
    assert "lacked" not in dave.turns.start(later[2]).brief


def test_only_what_git_lacks_is_stored_and_not_old_bulk(owner, alice, folder, monkeypatch):
    monkeypatch.setattr(snapshots, "_MOST_OLD_FILES", 3)
    write(folder, {"data.bin": os.urandom(5 * 2**20)})
    write(folder, {f"venv/{number}": os.urandom(1000) for number in range(50)})
    todo = owner.todos.add("Encode")
    alice.turns.start()
    write(folder, {"one.txt": "1\n"})
    alice.turns.finish("It works", done=True)
    assert paths(owner, todo) == ["one.txt"]
    assert sum(p.stat().st_size for p in folder.glob(".loopx/objects/*/*")) < 6_000


def test_the_files_of_a_nested_repository_are_work_like_any_other(owner, alice, folder):
    todo = owner.todos.add("Encode")
    alice.turns.start()
    write(init(folder / "app"), {"main.py": "1\n", ".gitignore": "out\n", "out": "x"})
    alice.turns.finish("It works", done=True)
    assert paths(owner, todo) == ["app/.gitignore", "app/main.py"]


def test_a_second_look_shows_only_what_is_new(owner, alice, folder):
    todo = owner.todos.add("Encode")
    alice.turns.start()
    write(folder, {"one.txt": "1\n"})
    seen = owner.changes.diff(todo)
    write(folder, {"two.txt": "2\n"})
    assert paths(owner, todo, since=(seen.before, seen.after)) == ["two.txt"]


def test_the_sweep_keeps_each_change_and_deletes_old_looks(owner, alice, folder):
    todo = owner.todos.add("Encode")
    alice.turns.start()
    for draft in range(3):
        write(folder, {"src/one.txt": f"draft {draft}\n"})
        owner.changes.diff(todo)
    alice.turns.finish("It works", done=True)
    stored = list(folder.glob(".loopx/objects/*/*"))
    for path in (*stored, *folder.glob(".loopx/objects/swept")):
        os.utime(path, (0, 0))
    tidying.sweep(owner.changes.tx, checkouts.repository_at(owner.changes.tx))
    assert sum(path.exists() for path in stored) == len(stored) - 6
    assert owner.changes.diff(todo).patch().endswith(b"+draft 2\n")


def test_only_a_first_claim_and_the_completion_run_git(owner, alice, folder, monkeypatch):
    owner.todos.add("Encode")
    started, spawn = [], os.posix_spawnp

    def counted(program, argv, *rest, **settings):
        child = spawn(program, argv, *rest, **settings)
        started.append(argv[argv.index("-C") + 2])
        return child

    monkeypatch.setattr(os, "posix_spawnp", counted)
    alice.turns.start()
    assert started == ["cat-file", "status"]
    write(folder, {"one.txt": "1\n"})
    alice.turns.finish("Half done")
    alice.turns.start()
    assert len(started) == 2
    alice.turns.finish("Done", done=True)
    assert started[2:] == ["cat-file", "status", "hash-object", "diff-tree"]
