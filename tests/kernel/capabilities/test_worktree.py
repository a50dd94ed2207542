import os
import time

import pytest

from loopx_kernel import Refusal
from loopx_kernel.system import known_digests
from loopx_kernel.system import survey as worktree
from loopx_kernel.system.survey import fingerprint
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


def remembered(tree):
    """The fingerprint, once every file is old enough for its digest to be kept."""
    (tree / ".loopx").mkdir(exist_ok=True)
    while not all(worktree.Survey(str(tree)).stamps().values()):
        time.sleep(0.01)
    return fingerprint(str(tree), remember=True)


@pytest.fixture
def files_read(monkeypatch):
    names, file_digest = [], worktree.file_digest

    def noting(path, status):
        names.append(os.path.basename(path))
        return file_digest(path, status)

    monkeypatch.setattr(worktree, "file_digest", noting)
    return names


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
    before = remembered(tree)
    change(tree)
    assert before != fingerprint(str(tree)) == remembered(tree)


def test_a_shared_survey_follows_the_tree_and_reads_only_what_changed(tree, files_read):
    (tree / "src/b.py").write_text("one")
    before, survey = remembered(tree), worktree.Survey(str(tree))
    with survey.shared():
        assert fingerprint(str(tree)) == before
        edit_keeping_size_and_time(tree)
        (tree / "src/b.py").rename(tree / "c.py")
        survey.expire()
        files_read.clear()
        after = fingerprint(str(tree))
        assert sorted(files_read) == ["a.py", "c.py"]
    assert before != after == fingerprint(str(tree))


def test_only_the_files_touched_since_are_read_again(tree, files_read):
    (tree / "src/b.py").write_text("one")
    remembered(tree)
    (tree / "src/b.py").write_text("two")
    files_read.clear()
    fingerprint(str(tree))
    assert files_read == ["b.py"]


def test_a_file_that_could_change_again_unseen_is_not_remembered(tree, files_read, monkeypatch):
    (tree / ".loopx").mkdir()
    monkeypatch.setattr(time, "time_ns", lambda: (tree / "src/a.py").stat().st_ctime_ns + 1)
    fingerprint(str(tree), remember=True)
    fingerprint(str(tree))
    assert files_read == ["a.py", "a.py"]


@pytest.mark.parametrize("left", [b"", b'{"1 2 3', b"\xff\0", b"7", b"[1]"])
def test_spoilt_digests_cost_only_time(tree, left):
    before = remembered(tree)
    (kept,) = (tree / ".loopx/digests").iterdir()
    kept.write_bytes(left)
    assert fingerprint(str(tree)) == before


def test_the_digests_of_only_so_many_trees_are_kept(project, folder):
    for number in range(known_digests.KEPT_TREES + 2):
        known_digests.save(str(folder / str(number)), {})
    assert len(os.listdir(folder / ".loopx/digests")) == known_digests.KEPT_TREES


def test_a_check_leaves_digests_that_a_view_uses_and_never_writes(owner, folder, files_read):
    (folder / "a.py").write_text("one")
    time.sleep(0.05)  # A file that is newer than one tick of its clock is not remembered.
    todo = owner.todos.add("Work", check_command="true")
    check = owner.completion.check(todo.id)
    kept = known_digests.load(str(folder))
    (folder / "b.py").write_text("two")
    files_read.clear()
    assert (owner.views.stale([check]), files_read) == ({check.id}, ["b.py"])
    assert known_digests.load(str(folder)) == kept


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


def write(tree, *names):
    for name in names:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text("x")


def test_what_the_system_editors_and_tools_leave_does_not_count(tree):
    before = fingerprint(str(tree))
    write(tree, ".DS_Store", "src/Thumbs.db", "src/._a.py", "src/.a.py.swp", "src/a.py~")
    write(tree, "src/#a.py#", "src/.#a.py", "src/4913", ".idea/workspace.xml", "a.py.bak")
    write(tree, "src/__pycache__/a.pyc", ".pytest_cache/v/x", "out/CACHEDIR.TAG", "out/a.o")
    assert fingerprint(str(tree)) == before


@in_git
@pytest.mark.parametrize(
    ("name", "counts"), [(".cache/fixture", True), ("src/new.py", True), (".DS_Store", False)]
)
def test_a_folder_that_git_tracks_is_no_cache(tree, name, counts):
    write(tree, ".cache/fixture", ".DS_Store")
    commit(tree, "Second")
    write(tree, "src/CACHEDIR.TAG")
    before = fingerprint(str(tree))
    (tree / name).write_text("changed")
    assert (fingerprint(str(tree)) != before) == counts


@pytest.mark.parametrize("inner", [".", "sub"])
def test_ignored_files_do_not_count_where_there_are_no_others(tmp_path, inner):
    (init(tmp_path) / ".git/info/exclude").write_text(".env")
    write(tmp_path / inner, ".env")
    assert worktree.Survey(str(tmp_path / inner)).stamps() == {}


@in_git
@pytest.mark.parametrize("inner", [".", "src"])
def test_a_checkout_that_git_will_not_read_is_refused_with_its_remedy(
    tree, home, monkeypatch, inner
):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Refusal, match=r"git config --global --add safe\.directory"):
        fingerprint(str(tree / inner))
    (home / ".gitconfig").write_text(f"[safe]\ndirectory = {tree}\n")
    assert fingerprint(str(tree / inner))
