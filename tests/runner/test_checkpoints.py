import os
import time

import pytest

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_kernel.capabilities.runs.views import Demands
from loopx_tui.runner.restoring import Restoration
from loopx_tui.runner.workspace import Workspace
from tests.support.git_repository import commit, git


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


@pytest.fixture
def session(folder):
    with Project.connect(folder) as project:
        project.as_owner().goals.start("Keep the files")
        yield project, project.as_owner().runs.queue(Work("All"), RunSettings("codex", "codex"))


@pytest.fixture
def workspace(session):
    time.sleep(0.05)  # So that the files are old enough for their stamps to be trusted.
    return Workspace(*session)


def take_stock(workspace, scope=(), role="worker"):
    workspace.checkpoints.survey.expire()
    return workspace.take_stock(Demands(scope, False, frozenset()), role)


def after_a_process(workspace):
    take_stock(workspace)
    return workspace.checkpoint


def restore(session, checkpoint):
    restoration = Restoration(*session)
    return restoration.carry_out(restoration.to_checkpoint(checkpoint))


in_git = pytest.mark.parametrize("folder", ["git"], indirect=True)


def test_restoring_brings_back_every_byte_and_can_itself_be_undone(folder, session, workspace):
    original, passed = contents(folder, ".loopx"), workspace.take_baseline()
    (folder / "src/a.py").unlink()
    (folder / "src/a.py").mkdir()
    (folder / "src/a.py/b").write_text("a folder now")
    (folder / "src/[é] *.txt").write_text("changed")
    (folder / "new").symlink_to("src/a.py/b")
    after_a_process(workspace)
    regressed = contents(folder, ".loopx")

    done = restore(session, passed)
    assert contents(folder, ".loopx") == original
    assert (done.written, done.deleted) == (["src/[é] *.txt", "src/a.py"], ["new", "src/a.py/b"])
    restore(session, done.undo)
    assert contents(folder, ".loopx") == regressed
    assert restore(session, passed).deleted == done.deleted


@in_git
def test_the_users_repository_is_left_exactly_as_it_was(folder, session, workspace):
    commit(folder, "First")
    (folder / "src/a.py").write_text("staged")
    git(folder, "add", "src")
    repository = contents(folder / ".git")

    first = workspace.take_baseline()
    (folder / "src/a.py").write_text("edited")
    assert restore(session, first).written == ["src/a.py"]
    assert contents(folder / ".git") == repository


def test_a_change_is_seen_even_with_size_and_time_kept_or_the_file_newly_ignored(folder, workspace):
    before, status = workspace.take_baseline(), (folder / "src/a.py").stat()
    (folder / "src/a.py").write_bytes(b"two\r\n")
    os.utime(folder / "src/a.py", ns=(status.st_atime_ns, status.st_mtime_ns))
    (folder / ".gitignore").write_text("src\n")
    take_stock(workspace)
    assert list(workspace.checkpoints.changed(before, workspace.checkpoint)) == [
        ".gitignore",
        "src/a.py",
    ]


@in_git
def test_ignored_files_are_left_alone_but_for_the_plan(folder, session, workspace):
    (folder / ".gitignore").write_text("*.md\n")
    before = workspace.take_baseline()
    (folder / "PLAN.md").write_text("x")
    (folder / "notes.md").write_text("x")
    after_a_process(workspace)
    assert restore(session, before).deleted == ["PLAN.md"]
    assert (folder / "notes.md").exists()


@in_git
def test_a_file_that_has_since_been_ignored_is_not_replaced(folder, session, workspace):
    (folder / ".env").write_text("old")
    old = workspace.take_baseline()
    (folder / ".gitignore").write_text(".env")
    (folder / ".env").write_text("new")

    assert ".env" in restore(session, old).left
    assert (folder / ".env").read_text() == "new"


def test_nested_repositories_links_and_pipes_do_not_stop_a_checkpoint(folder, workspace):
    before = workspace.take_baseline()
    git(folder, "init", "vendor")
    (folder / "vendor/lib.py").write_text("x")
    (folder / "src").rename(folder / "moved")
    (folder / "src").symlink_to("moved")
    os.mkfifo(folder / "pipe")
    take_stock(workspace)
    changed = list(workspace.checkpoints.changed(before, workspace.checkpoint))
    assert {"vendor/lib.py", "src", "src/a.py", "moved/a.py"} <= set(changed)


@in_git
def test_a_project_below_the_top_of_its_repository_goes_by_the_rules_above_it(folder):
    (folder / ".gitignore").write_text("/src/build\n")
    with Project.connect(folder / "src") as project:
        project.as_owner().goals.start("Keep the files")
        run = project.as_owner().runs.queue(Work("All"), RunSettings("codex", "codex"))
        workspace = Workspace(project, run)
    workspace.take_baseline()
    (folder / ".gitignore").write_text("/src/build\nhidden\n")
    for name in ("build", "hidden"):
        (folder / "src" / name).touch()
    assert take_stock(workspace, role="critic").trespasses == ("hidden",)


@in_git
def test_breaking_the_repository_hides_no_trespass(folder, workspace):
    workspace.take_baseline()
    for name in (".git/index", "src/a.py", "new"):
        (folder / name).write_text("spoilt")
    assert take_stock(workspace, ["docs/**"]).trespasses == ("new", "src/a.py")


def test_a_folder_that_was_a_link_for_a_while_is_kept_again(folder, workspace):
    before = workspace.take_baseline()
    (folder / "src").rename(folder / "moved")
    (folder / "src").symlink_to("moved")
    after_a_process(workspace)
    (folder / "src").unlink()
    (folder / "moved").rename(folder / "src")
    assert after_a_process(workspace) == before


def test_pruning_keeps_what_is_wanted_and_comes_once_a_day(folder, session, workspace):
    checkpoints = workspace.checkpoints
    workspace.take_baseline()

    def version(text):
        (folder / "src/a.py").write_text(text)
        return after_a_process(workspace)

    wanted, unwanted, latest = map(version, ("wanted", "unwanted", "latest"))
    checkpoints.prune_if_due(lambda: [wanted, "0" * 40])
    assert [checkpoints.has(each) for each in (wanted, unwanted, latest)] == [True, False, True]

    checkpoints.prune_if_due(list)
    restore(session, wanted)
    assert (folder / "src/a.py").read_text() == "wanted"
