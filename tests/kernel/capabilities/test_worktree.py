import os

import pytest

from loopx_kernel.capabilities.worktree import fingerprint
from tests.support.git_repository import commit, git, init


@pytest.fixture(params=["in git", "outside git"])
def tree(request, tmp_path):
    folder = tmp_path / "tree"
    (folder / "src").mkdir(parents=True)
    (folder / "src/a.py").write_text("one")
    if request.param == "in git":
        commit(init(folder), "First")
    return folder


in_git = pytest.mark.parametrize("tree", ["in git"], indirect=True)


def edit_keeping_size_and_time(tree):
    before = (tree / "src/a.py").stat()
    (tree / "src/a.py").write_text("two")
    os.utime(tree / "src/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_keeping_size_and_time,
        lambda tree: (tree / "new\nfile é").write_text(""),
        lambda tree: (tree / "src/a.py").unlink(),
        lambda tree: (tree / "src/a.py").rename(tree / "src/b.py"),
        lambda tree: (tree / "src/a.py").chmod(0o755),
        lambda tree: (tree / "link").symlink_to("src"),
    ],
)
def test_any_change_to_a_file_changes_the_fingerprint(tree, change):
    before = fingerprint(str(tree))
    change(tree)
    assert fingerprint(str(tree)) != before


def test_the_state_folder_a_touch_and_a_pipe_do_not_count(tree):
    before = fingerprint(str(tree))
    (tree / ".loopx").mkdir()
    (tree / ".loopx/state").write_text("x")
    (tree / "src/a.py").touch()
    os.mkfifo(tree / "pipe")
    assert fingerprint(str(tree)) == before


@in_git
def test_staging_committing_and_ignored_files_change_nothing(tree):
    (tree / ".gitignore").write_text("build\n")
    (tree / "src/a.py").unlink()
    before = fingerprint(str(tree))
    git(tree, "add", "-A")
    assert fingerprint(str(tree)) == before
    commit(tree, "Second")
    (tree / "build").write_text("x")
    assert fingerprint(str(tree)) == before


@in_git
def test_git_is_neither_written_nor_made_to_run_anything(tree, tmp_path):
    mark = tmp_path / "ran"
    git(tree, "config", "core.fsmonitor", f"touch {mark}; false")
    git(tree, "config", "filter.mark.clean", f"touch {mark}; cat")
    (tree / ".gitattributes").write_text("* filter=mark\n")
    (tree / "src/a.py").write_text("two")

    def git_files():
        return {path: path.stat().st_mtime_ns for path in (tree / ".git").rglob("*")}

    before = git_files()
    fingerprint(str(tree))
    assert git_files() == before
    assert not mark.exists()


@in_git
@pytest.mark.parametrize("arrangement", ["nested repository", "ignored folder"])
def test_files_that_the_outer_repository_does_not_list_still_count(tree, arrangement):
    inner = tree / "inner"
    inner.mkdir()
    if arrangement == "nested repository":
        init(inner)
        workdir = str(tree)
    else:
        (tree / ".gitignore").write_text("inner\n")
        workdir = str(inner)
    before = fingerprint(workdir)
    (inner / "b.py").write_text("x")
    assert fingerprint(workdir) != before


def test_outside_git_the_caches_that_tests_leave_do_not_count(tmp_path):
    before = fingerprint(str(tmp_path))
    for name in ("__pycache__/a.pyc", ".pytest_cache/CACHEDIR.TAG"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("x")
    assert fingerprint(str(tmp_path)) == before
