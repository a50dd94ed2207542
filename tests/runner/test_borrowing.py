"""A large project's checkpoints take from git what it has, and must not come to need it."""

import os
import shutil
import time

import pytest

from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_kernel.system.survey import Survey
from loopx_tui.runner import contents
from loopx_tui.runner.restoring import Restoration
from loopx_tui.runner.workspace import Workspace
from tests.support.git_repository import commit, git


@pytest.fixture
def session(project, folder, monkeypatch):
    monkeypatch.setattr(contents, "LEAST_TO_BORROW", 1)
    (folder / ".gitattributes").write_text("crlf text eol=crlf\n")
    for name in ("a", "b", "hidden"):
        (folder / name).write_text(f"first {name}")
    (folder / "crlf").write_bytes(b"one\r\n")
    commit(folder, "Begin")
    git(folder, "update-index", "--assume-unchanged", "hidden")
    (folder / "hidden").write_text("other hidden")
    time.sleep(0.05)
    return project, project.as_owner().runs.queue(Work("All"), RunSettings("codex", "codex"))


def restore(session, checkpoint):
    restoration = Restoration(*session)
    return restoration.carry_out(restoration.to_checkpoint(checkpoint))


def is_copied(folder, name):
    blob = git(folder, "hash-object", "--no-filters", name)
    return (folder / ".loopx/checkpoints/objects" / blob[:2] / blob[2:]).exists()


def test_only_what_git_has_byte_for_byte_is_borrowed(folder, session):
    first = Workspace(*session).take_baseline()
    names = ("a", "crlf", "hidden")
    assert [is_copied(folder, name) for name in names] == [False, True, True]
    for name in names:
        (folder / name).write_text("spoilt")
    restore(session, first)
    assert [(folder / n).read_bytes() for n in names] == [b"first a", b"one\r\n", b"other hidden"]


def test_a_checkpoint_outlasts_a_rewritten_history(folder, session):
    first = Workspace(*session).take_baseline()
    (folder / "a").write_text("second")
    git(folder, "commit", "-a", "--amend", "-m", "Again")
    Workspace(*session).take_baseline()
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "--prune=now")
    restore(session, first)
    assert (folder / "a").read_text() == "first a"


def test_without_the_repository_all_that_was_not_lost_with_it_is_restored(folder, session):
    first = Workspace(*session).take_baseline()
    shutil.rmtree(folder / ".git")
    (folder / "a").write_text("lost with it")
    Workspace(*session).take_baseline()
    (folder / "b").write_text("second")
    done = restore(session, first)
    assert (done.written, list(done.left)) == (["b"], ["a"])
    assert "no longer" in done.left["a"]


def test_a_later_run_reads_no_file_again_and_proves_the_same_tree(folder, session, monkeypatch):
    (folder / "link").symlink_to("a")
    (folder / "large").write_bytes(os.urandom(3_000))
    (folder / "b").chmod(0o755)
    monkeypatch.setattr(contents, "_LARGE_BYTES", 2_000)
    time.sleep(0.05)
    first, tree = Workspace(*session).take_baseline(), Survey(str(folder)).fingerprint()
    monkeypatch.delattr(contents, "_content")
    workspace = Workspace(*session)
    assert (workspace.take_baseline(), workspace.survey.fingerprint()) == (first, tree)
    assert is_copied(folder, "large")
