import os
import time

import pytest

from loopx_tui.runner.checkpoints import Checkpoints
from tests.support.git_repository import git


def contents(folder, *left_out):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not set(left_out) & set(path.parts)
    }


@pytest.fixture(params=["git", "no git"])
def folder(request, tmp_path):
    folder = tmp_path / "work"
    (folder / "src").mkdir(parents=True)
    (folder / "src/a.py").write_bytes(b"one\r\n")
    (folder / "src/[é] *.txt").write_text("odd name")
    (folder / ".gitattributes").write_text("* text=auto eol=lf\n")
    if request.param == "git":
        git(folder, "init")
    return folder


def checkpoints_of(folder, *always):
    return Checkpoints(str(folder), str(folder), always)


def test_restoring_brings_back_every_byte_and_can_itself_be_undone(folder):
    checkpoints = checkpoints_of(folder)
    original, passed = contents(folder, ".loopx"), checkpoints.take()
    (folder / "src/a.py").unlink()
    (folder / "src/a.py").mkdir()
    (folder / "src/a.py/b").write_text("a folder now")
    (folder / "src/[é] *.txt").write_text("changed")
    (folder / "new").write_text("new")
    regressed = contents(folder, ".loopx")

    undo = checkpoints.take()
    names = checkpoints_of(folder).restore(passed)
    assert contents(folder, ".loopx") == original
    assert names == ["new", "src/[é] *.txt", "src/a.py", "src/a.py/b"]
    checkpoints_of(folder).restore(undo)
    assert contents(folder, ".loopx") == regressed


def test_the_users_repository_is_left_exactly_as_it_was(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "a").write_text("committed")
    git(tmp_path, "add", "a")
    git(tmp_path, "commit", "-m", "first")
    (tmp_path / "a").write_text("staged")
    git(tmp_path, "add", "a")
    repository = contents(tmp_path / ".git")

    checkpoints = checkpoints_of(tmp_path)
    first = checkpoints.take()
    (tmp_path / "a").write_text("edited")
    checkpoints.restore(first)
    assert contents(tmp_path / ".git") == repository


def test_a_change_is_seen_even_with_size_and_time_kept_or_the_file_newly_ignored(folder):
    time.sleep(0.05)  # So that the file is old enough for its stamp to be trusted.
    checkpoints = checkpoints_of(folder)
    before, status = checkpoints.take(), (folder / "src/a.py").stat()
    (folder / "src/a.py").write_bytes(b"two\r\n")
    os.utime(folder / "src/a.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / ".gitignore").write_text("src\n")
    assert checkpoints.changed(before, checkpoints.take()) == [".gitignore", "src/a.py"]


def test_ignored_files_are_left_alone_unless_named(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("*.md\n")
    checkpoints = checkpoints_of(tmp_path, "PLAN.md")
    before = checkpoints.take()
    (tmp_path / "PLAN.md").write_text("x")
    (tmp_path / "notes.md").write_text("x")
    assert checkpoints.restore(before) == ["PLAN.md"]
    assert (tmp_path / "notes.md").exists()


def test_a_file_that_has_since_been_ignored_is_saved_before_it_is_replaced(tmp_path):
    git(tmp_path, "init")
    checkpoints = checkpoints_of(tmp_path)
    (tmp_path / ".env").write_text("old")
    old = checkpoints.take()
    (tmp_path / ".gitignore").write_text(".env")
    (tmp_path / ".env").write_text("new")
    checkpoints.take(afresh=True)

    undo, _ = checkpoints.compare(old)
    checkpoints.restore(old)
    checkpoints.restore(undo)
    assert (tmp_path / ".env").read_text() == "new"


def test_nested_repositories_links_and_pipes_do_not_stop_a_checkpoint(folder):
    checkpoints = checkpoints_of(folder)
    before = checkpoints.take()
    git(folder, "init", "vendor")
    (folder / "vendor/lib.py").write_text("x")
    (folder / "src").rename(folder / "moved")
    (folder / "src").symlink_to("moved")
    os.mkfifo(folder / "pipe")
    changed = checkpoints.changed(before, checkpoints.take())
    assert {"vendor/lib.py", "src", "src/a.py", "moved/a.py"} <= set(changed)


def test_a_folder_that_was_a_link_for_a_while_is_kept_again(folder):
    time.sleep(0.05)
    checkpoints = checkpoints_of(folder)
    before = checkpoints.take()
    (folder / "src").rename(folder / "moved")
    (folder / "src").symlink_to("moved")
    checkpoints.take()
    (folder / "src").unlink()
    (folder / "moved").rename(folder / "src")
    assert checkpoints.take() == before


def test_pruning_keeps_what_is_wanted_and_comes_once_a_day(folder):
    checkpoints = checkpoints_of(folder)

    def version(text):
        (folder / "src/a.py").write_text(text)
        return checkpoints.take()

    wanted, unwanted, latest = map(version, ("wanted", "unwanted", "latest"))
    checkpoints.prune_if_due(lambda: [wanted, "0" * 40])
    assert [checkpoints.has(each) for each in (wanted, unwanted, latest)] == [True, False, True]

    checkpoints.prune_if_due(list)
    checkpoints.restore(wanted)
    assert (folder / "src/a.py").read_text() == "wanted"
