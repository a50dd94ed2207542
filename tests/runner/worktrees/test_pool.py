import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from loopx_kernel import Refusal
from tests.support.git_repository import commit, git, init
from tests.support.packages import write


def listed(folder):
    return git(folder, "worktree", "list").splitlines()[1:]


def kept(folder):
    return git(folder, "for-each-ref", "--format=%(refname)", "refs/loopx/kept").split()


def leave_in(pool, base, act):
    with pool.worktree() as tree:
        tree.move_to(base)
        act(Path(tree.folder))
    return tree


def test_a_worktree_is_outside_the_project_and_is_reused_clean(folder, base, pool_with):
    with pool_with().worktree() as first:
        first.move_to(base)
        write(Path(first.folder), {"src/app.py": "x", "new/file": "x", "build/cache": "x"})
        first.note_work_kept()
    with pool_with().worktree() as second:
        second.move_to(base)
        assert second.folder == first.folder
        assert not Path(second.folder).is_relative_to(folder)
        assert git(second.folder, "status", "--short", "--ignored") == "!! build/"
    assert (len(listed(folder)), kept(folder)) == (1, [])


def test_each_has_its_own_number_ports_and_temporary_folder(tmp_path, base, pool_with):
    commit(other := init(tmp_path / "other"), "Begin")
    pool = pool_with()
    holds = [pool.for_checks(), pool.worktree(), pool.worktree(), pool_with(None, other).worktree()]
    with ExitStack() as stack:
        trees = [stack.enter_context(hold) for hold in holds]
        for tree in trees:
            tree.move_to(tree.owners.commit_of("HEAD"))
        each = [tree.environment for tree in trees]
        assert len({v["TMPDIR"] for v in each if os.path.isdir(v["TMPDIR"])}) == 4
    assert [v["LOOPX_WORKTREE_NUMBER"] for v in each] == ["0", "1", "2", "1"]
    ports = [p for v in each for p in range(int(v["LOOPX_PORT"]), int(v["LOOPX_LAST_PORT"]) + 1)]
    assert len(set(ports)) == len(ports) == 80
    assert not any(os.path.exists(v["TMPDIR"]) for v in each)


def test_sixteen_made_at_once_are_whole_though_the_config_is_locked(folder, base, pool_with):
    (folder / ".git/config.lock").touch()
    pool = pool_with()
    with ExitStack() as stack, ThreadPoolExecutor(16) as threads:

        def make(_):
            tree = stack.enter_context(pool.worktree())
            tree.move_to(base)
            return tree.number, Path(tree.folder, "src/app.py").read_text()

        assert dict(threads.map(make, range(16))) == dict.fromkeys(range(1, 17), "WHERE = 'base'\n")


def test_no_hook_runs(tmp_path, folder, base, pool_with):
    for name in ("post-checkout", "reference-transaction", "post-index-change", "pre-commit"):
        write(folder, {f".git/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
        (folder / ".git/hooks" / name).chmod(0o755)
    leave_in(pool_with("true"), base, lambda there: write(there, {"loose": "x"}))
    pool_with().trim(0)
    assert not (tmp_path / "ran").exists()


def test_only_files_that_are_both_named_and_ignored_are_copied(folder, base, pool_with):
    files = {".env": "KEY=1", "build/a": "", "draft": "", ".worktreeinclude": ".env\r\ndraft\r\n"}
    write(folder, files)
    with pool_with().worktree() as tree:
        tree.move_to(base)
        there = Path(tree.folder)
        assert {path.name for path in there.iterdir()} == {".git", ".gitignore", ".env", "src"}
        (there / ".env").unlink()
        (there / ".env").symlink_to(folder / "draft")
        tree.move_to(base)
        assert ((there / ".env").read_text(), (folder / "draft").read_text()) == ("KEY=1", "")


def test_the_set_up_runs_once_and_again_when_a_lock_file_changes(tmp_path, folder, base, pool_with):
    log = tmp_path / "log"
    setup = f"ls build >> {log} 2>/dev/null; echo ran >> {log}; mkdir deps; touch deps/a"
    write(folder, {"other": "1"})
    unrelated = commit(folder, "Other")
    write(folder, {"web/package-lock.json": "{}"})
    locked = commit(folder, "Lock")
    for at, runs in ((base, 1), (base, 1), (unrelated, 1), (locked, 2)):
        with pool_with(setup).worktree() as tree:
            tree.move_to(at)
            assert log.read_text() == "ran\n" * runs  # It never saw what the worker left.
            assert Path(tree.folder, "deps/a").exists()
            write(Path(tree.folder), {"build/unreviewed": "x"})
    assert kept(folder) == []


def test_what_the_set_up_adds_to_a_copied_file_stays(folder, base, pool_with):
    write(folder, {".worktreeinclude": ".env"})
    for key in ("A", "BB"):
        write(folder, {".env": f"{key}\n"})
        with pool_with("echo $LOOPX_PORT >> .env").worktree() as tree:
            tree.move_to(base)
            tree.move_to(base)
            assert Path(tree.folder, ".env").read_text() == f"{key}\n20000\n"


def test_an_idle_worktree_of_a_project_that_is_gone_is_removed_unless_it_holds_work(
    tmp_path, folder, base, pool_with
):
    with (pool := pool_with()).worktree() as tidy, pool.worktree() as used:
        for tree in (tidy, used):
            tree.move_to(base)
        tidy.note_work_kept()
        write(Path(used.folder), {"loose": "x"})
    shutil.rmtree(folder)
    for tree in (tidy, used):
        os.utime(tree.home, (0, 0))
    commit(other := init(tmp_path / "other"), "Begin")
    pool_with(None, other).trim(4)
    assert sorted(path.name for path in pool.folder.glob("*/*/[ls]*")) == ["loose", "src"]


def test_a_failing_set_up_is_refused_with_its_output_and_tried_again(tmp_path, base, pool_with):
    pool = pool_with(f"cat {tmp_path}/needed")
    with (
        pytest.raises(Refusal, match="set-up command failed with exit 1") as failure,
        pool.worktree() as t,
    ):
        t.move_to(base)
    assert "No such file" in failure.value.output
    with pytest.raises(Refusal), pool.worktree() as tree:
        tree.move_to(base)
    (tmp_path / "needed").touch()
    with pool.worktree() as tree:
        tree.move_to(base)


def test_a_set_up_that_links_to_the_checkout_is_refused(folder, base, pool_with):
    pool = pool_with(f"ln -s {folder}/src build")
    with pytest.raises(Refusal, match="build is a link to"), pool.worktree() as tree:
        tree.move_to(base)


@pytest.mark.parametrize("how", ["removed", "reused"])
def test_a_ref_holds_the_commits_and_loose_files_that_were_left(folder, base, pool_with, told, how):
    def work(there):
        write(there, {"committed": "1"})
        commit(there, "By the worker")
        write(there, {"loose": "2", "inner/file": "3"})
        init(there / "inner")

    tree = leave_in(pool := pool_with(), base, work)
    if how == "removed":
        pool.trim(0)
        assert (listed(folder), os.path.exists(tree.top)) == ([], False)
    else:
        with pool.worktree() as tree:
            tree.move_to(base)
    [ref] = kept(folder)
    names = ("committed", "loose", "inner/file")
    assert [git(folder, "show", f"{ref}:{name}") for name in names] == ["1", "2", "3"]
    assert git(folder, "log", "-1", "--format=%s", f"{ref}^") == "By the worker"
    assert ref in told[-1]


def test_a_sweep_spares_a_live_worktree_and_a_lost_link_harms_no_other(home, base, pool_with):
    write(init(home), {"dotfile": "mine"})
    commit(home, "Dotfiles")
    write(home, {"dotfile": "edited"})
    with pool_with().worktree() as tree:
        tree.move_to(base)
        pool_with().trim(0)
        os.unlink(f"{tree.top}/.git")
        lost = subprocess.run(["git", "reset", "--hard"], cwd=tree.folder, env=tree.environment)
        tree.move_to(base)
        assert git(tree.folder, "rev-parse", "HEAD") == base
    assert (lost.returncode, (home / "dotfile").read_text()) == (128, "edited")


def test_removing_one_while_three_commit_loses_no_object(folder, base, pool_with):
    pool = pool_with()

    def commits(tree):
        for number in range(4):
            write(Path(tree.folder), {"file": f"{tree.number} {number}"})
            commit(tree.folder, "Work")

    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        trees = [stack.enter_context(pool.worktree()) for _ in range(3)]
        for tree in trees:
            tree.move_to(base)
        leave_in(pool, base, lambda there: write(there, {"loose": "x"}))
        working = threads.map(commits, trees)
        pool.trim(0)
        list(working)
        assert git(folder, "fsck", "--full", "--no-dangling") == ""
    assert len(listed(folder)) == 3


@pytest.mark.parametrize("gone", ["top", "home", "git's folder"])
def test_one_that_was_deleted_by_hand_is_made_again(folder, base, pool_with, gone):
    with pool_with().worktree() as tree:
        tree.move_to(base)
    shutil.rmtree({"top": tree.top, "home": tree.home}.get(gone, tree.own.git_folder))
    with pool_with().worktree() as tree:
        tree.move_to(base)
        assert Path(tree.folder, "src/app.py").exists()
    assert len(listed(folder)) == 1


@pytest.mark.parametrize("names", [["index"], ["loopx-index"], ["index", "loopx-index"]])
def test_an_index_that_a_power_cut_emptied_is_made_again(folder, base, pool_with, names):
    tree = leave_in(pool_with(), base, lambda there: write(there, {"src/app.py": "work"}))
    write(Path(tree.own.git_folder), dict.fromkeys(names, ""))
    with pool_with().worktree() as tree:
        tree.move_to(base)
        assert git(tree.folder, "status", "--short") == ""
    assert [git(folder, "show", f"{ref}:src/app.py") for ref in kept(folder)] == ["work"]


def test_work_is_kept_when_its_project_has_moved(tmp_path, folder, base, pool_with):
    leave_in(pool_with(), base, lambda there: write(there, {"loose": "x"}))
    moved = folder.rename(tmp_path / "moved")
    pool_with(None, moved).trim(4)
    assert (listed(moved), git(moved, "show", f"{kept(moved)[0]}:loose")) == ([], "x")


def test_submodules_are_filled_from_the_checkout(tmp_path, folder, base, pool_with):
    write(library := init(tmp_path / "library"), {"lib.py": "1"})
    commit(library, "Begin")
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor")
    tip = commit(folder, "Add it")
    shutil.rmtree(library)
    with pool_with().worktree() as tree:
        for _ in range(2):
            tree.move_to(tip)
            assert Path(tree.folder, "vendor/lib.py").read_text() == "1"
            write(Path(tree.folder), {"vendor/lib.py": "2"})
    assert git(folder, "status", "--short") == ""


def test_what_cannot_have_worktrees_is_refused(tmp_path, pool_with, monkeypatch):
    def code(*arguments):
        with pytest.raises(Refusal) as refusal:
            pool_with(*arguments)
        return refusal.value.code

    assert (code(), code(None, tmp_path)) == ("no_commit", "no_repository")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert code() == "no_git"
    write(tmp_path, {"git": "#!/bin/sh\necho git version 2.34.1\n"})
    (tmp_path / "git").chmod(0o755)
    assert code() == "old_git"


def test_a_worktree_has_every_file_though_the_owners_checkout_is_sparse(folder, base, pool_with):
    git(folder, "sparse-checkout", "set", "docs")
    with pool_with().worktree() as tree:
        tree.move_to(base)
        assert Path(tree.folder, "src/app.py").exists()
    assert not (folder / "src").exists()
    assert git(folder, "sparse-checkout", "list") == "docs"


def test_closing_goals_removes_the_worktrees_that_no_open_goal_needs(
    loopx, project, owner, folder, base, pool_with
):
    docs, pool = project.as_owner("docs"), pool_with()
    docs.goals.start("Write the manual", "docs", jobs=1)
    with ExitStack() as stack:
        holds = [pool.for_checks(), *(pool.worktree() for _ in range(4))]
        trees = [stack.enter_context(hold) for hold in holds]
        for tree in trees:
            tree.move_to(base)
        for tree in trees[:4]:
            tree.note_work_kept()
        write(Path(trees[4].folder), {"unlanded": "x"})
    write(Path(trees[3].folder), {"by-hand": "x"})

    said = loopx("goal", "finish", "--goal-id", "ledger").stdout
    [ref] = kept(folder)
    assert f"It is in {ref}.\nRemoved 2 idle worktrees." in said
    assert git(folder, "show", f"{ref}:by-hand") == "x"
    with pool.for_checks():
        assert "Removed 1 idle worktree." in loopx("goal", "archive", "--goal-id", "docs").stdout
    assert {line.split()[0] for line in listed(folder)} == {trees[0].top, trees[4].top}
    assert Path(trees[4].folder, "unlanded").exists()
