"""Backups follow every write, and belong to the project wherever it goes."""

import gzip
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import platformdirs
import psutil
import pytest

from loopx_kernel import Project
from loopx_kernel.backups import Backups
from loopx_kernel.capabilities.backups.copies import time_in_name
from loopx_kernel.capabilities.backups.shelf import await_copier
from loopx_tui.opening import backup_folder
from tests.formats import test_formats
from tests.support.backups import dismiss_copiers
from tests.support.damage import spoil
from tests.support.git_repository import git
from tests.support.mounts import needs_mounts, read_only, small_disk

AGENT = {"LOOPX_AGENT_ID": "alice"}


def backups(loopx, **settings):
    return loopx.json("backup", "list", **settings)["backups"]


def restored(loopx, folder):
    """The objective, and each todo's status."""
    loopx("restore", cwd=folder)
    with Project.open(folder) as project:
        views = project.as_owner().views
        return views.goal().objective, [views.todo(1).status, views.todo(2).status]


def work_alone(loopx, objective="A", **settings):
    loopx("start-goal", "--goal-text", objective, "--todo=1", "--todo=2", env=AGENT, **settings)
    loopx("turn", "start", env=AGENT, **settings)
    loopx("turn", "finish", "--evidence=Works", "--done", env=AGENT, **settings)
    return objective, ["done", "open"]


def lose(folder):
    if (folder / ".git").exists():
        git(folder, "clean", "-fdx")
    else:
        shutil.rmtree(folder / ".loopx")


def copiers(folder):
    store = str(folder / ".loopx/state.db")
    return [p for p in psutil.process_iter(["cmdline"]) if store in (p.info["cmdline"] or ())]


@pytest.fixture(params=["one disk", "two disks"])
def disks(request, loopx, folder):
    """No hard link reaches from one disk to another."""
    if request.param == "one disk":
        yield
        return
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == folder.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        loopx.environment["HOME"] = home
        yield
        dismiss_copiers(Path(home))


@pytest.fixture(params=["in git", "outside git"])
def is_in_git(request, folder):
    if request.param == "outside git":
        shutil.rmtree(folder / ".git")
    return request.param == "in git"


def test_what_agents_did_alone_survives_git_clean_straight_after(disks, loopx, folder):
    work = work_alone(loopx)
    lose(folder)
    assert restored(loopx, folder) == work


def test_what_agents_did_alone_survives_damage(disks, loopx, folder):
    work = work_alone(loopx)
    await_copier(loopx.json("backup", "list")["folder"])
    spoil(folder / ".loopx/state.db")
    assert restored(loopx, folder) == work


@pytest.mark.parametrize("mishap", [lose, lambda folder: spoil(folder / ".loopx/state.db")])
def test_the_owners_last_write_is_never_lost(disks, mishap, loopx, folder):
    loopx("start-goal", "--goal-text", "Ship it", "--todo", "One")
    loopx("configure-goal", "--check", "make test", "--execute")
    loopx("todo", "add", "Deploy", "--risk", "production")
    mishap(folder)
    loopx("restore")
    assert "make test" in loopx("configure-goal").stdout
    assert "Deploy" in loopx("gate", "list").stdout


def test_the_python_api_is_followed_where_it_has_a_backup_folder(loopx, folder):
    with Project.connect(folder, backup_folder=backup_folder) as project:
        project.as_owner().goals.start("A")
        for number in range(50):
            project.as_owner().todos.add(f"Todo {number}")
        assert len(copiers(folder)) <= 1
        lose(folder)
    assert "1 goal and 50 cards" in loopx("restore").stdout


def test_a_tick_leaves_the_copy_to_a_process_that_runs_no_code_of_the_project(
    project, owner, loopx, folder, monkeypatch
):
    (folder / "shutil.py").write_text("raise SystemExit")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", ".")
    owner.todos.add("One")
    with Project.open(folder, backup_folder=backup_folder) as ticking:
        ticking.as_agent("alice").turns.start()
    assert Backups(project, backup_folder()).every() == []
    await_copier(Backups(project, backup_folder()).folder)
    assert [backup["todos"] for backup in backups(loopx)] == [1]


def test_a_copier_catches_up_with_a_store_that_never_rests(loopx, folder):
    with Project.connect(folder, backup_folder=backup_folder) as project:
        owner, made = project.as_owner(), Backups(project, backup_folder())
        owner.goals.start("A")
        deadline = time.monotonic() + 60
        while not made.every():
            owner.todos.add(f"Todo {time.monotonic()}")
            assert time.monotonic() < deadline
        last = owner.todos.add("The last")
        await_copier(made.folder)
        await_copier(made.folder)  # It lets go for a moment between copies.
    assert backups(loopx)[0]["todos"] == last.number


@needs_mounts
def test_a_hook_backs_up_what_an_agent_did_in_a_sandbox(disks, loopx, folder):
    def sandboxed(*words, env):
        argv = [*read_only(loopx.environment["HOME"]), *loopx.argv(*words)]
        done = subprocess.run(argv, cwd=folder, env=loopx.environment | env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")

    work = work_alone(sandboxed)
    assert backups(loopx) == []
    loopx("hook", "codex", input=json.dumps({"hook_event_name": "Stop", "session_id": "1"}))
    lose(folder)
    assert restored(loopx, folder) == work


def test_a_moved_project_and_a_new_one_in_its_place_each_get_their_own(
    disks, is_in_git, loopx, folder
):
    first = work_alone(loopx)
    moved = folder.rename(folder.with_name("moved"))
    folder.mkdir()
    if is_in_git:
        git(folder, "init")
    assert loopx.json("restore", code=1)["error_code"] == "no_backup"
    second = work_alone(loopx, "B")
    for each in (folder, moved):
        lose(each)
    assert (restored(loopx, folder), restored(loopx, moved)) == (second, first)


def test_nothing_is_left_in_a_git_folder_that_is_no_repository(loopx, folder):
    """A sandbox may make one for a moment, as something to mount over."""
    (placeholder := folder.parent / ".git").mkdir()
    shutil.rmtree(folder / ".git", ignore_errors=True)
    work_alone(loopx)
    assert list(placeholder.iterdir()) == []


def test_a_project_moved_to_another_disk_finds_its_backups(loopx, folder):
    work = work_alone(loopx)
    moved = shutil.copytree(folder, folder.with_name("moved"))
    shutil.rmtree(folder)
    lose(moved)
    assert restored(loopx, moved) == work


def test_a_deleted_projects_backup_is_restored_at_its_path_only_by_name(loopx, folder):
    work_alone(loopx)
    shutil.rmtree(folder)
    git(folder.parent, "init", folder.name)
    listing = loopx.json("backup", "list")
    assert listing["backups"] == []
    assert listing["earlier_projects"][0] in loopx.json("restore", code=1)["hint"]
    assert "2 cards" in loopx("restore", listing["earlier_projects"][0]).stdout


def test_a_copy_of_a_project_leaves_the_originals_backups_alone(disks, loopx, folder):
    work = work_alone(loopx)
    copy = shutil.copytree(folder, folder.with_name("copy"))
    loopx("todo", "complete", "2", "--evidence=In the copy", cwd=copy)
    for each in (folder, copy):
        lose(each)
    assert (restored(loopx, folder), restored(loopx, copy)) == (work, ("A", ["done", "done"]))


def test_a_fresh_start_keeps_the_last_of_the_store_that_was_lost(disks, loopx, folder):
    work_alone(loopx)
    lose(folder)
    loopx("start-goal", "--goal-text", "Again")
    for number in range(4):
        loopx("todo", "add", f"Todo {number}")
    lost = next(b for b in backups(loopx) if b["reason"] != "recent" and b["todos"] == 2)
    loopx("restore", lost["path"], "--replace")
    assert "Works" in loopx("todo", "show", "1").stdout


def test_only_the_owner_starts_afresh_where_a_project_was_lost(is_in_git, loopx, folder):
    loopx("start-goal", "--goal-text", "Ship it", "--max-cost", "1")
    lose(folder)
    (folder / "src").mkdir()
    for words in (["start-goal", "--goal-text", "Again"], ["connect"]):
        for cwd in (folder, folder / "src"):
            assert "loopx restore" in loopx.json(*words, env=AGENT, cwd=cwd, code=1)["hint"]
    assert list(folder.rglob(".loopx")) == []
    loopx("connect")
    loopx("start-goal", "--goal-text", "Again", env=AGENT)


@pytest.fixture
def released_backup(folder):
    """A project and its backup, as release 0.1 left them."""
    test_formats.unpack(1, folder)
    os.makedirs(backup_folder(), exist_ok=True)
    key = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    path = Path(backup_folder(), f"ledger-{key}", f"{time_in_name(time.time())}-manual.db")
    path.parent.mkdir(parents=True)
    packed = Path(test_formats.__file__).with_name("format-1.db.gz")
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    return path.name


@pytest.fixture
def older_project(folder):
    git(folder.parent, "init", "older")
    return folder.with_name("older")


def names(loopx, **settings):
    return [os.path.basename(each["path"]) for each in backups(loopx, **settings)]


def test_a_backup_of_the_first_release_restores_after_git_clean(released_backup, loopx, folder):
    lose(folder)
    assert names(loopx) == [released_backup]
    assert restored(loopx, folder)[0] == "Ship CSV export – 导出账本"
    assert released_backup in names(loopx)


@pytest.mark.parametrize("newcomer", ["made", "moved in", "made in the same folder"])
def test_another_project_gets_a_backup_of_the_first_release_only_by_name(
    newcomer, older_project, released_backup, loopx, folder
):
    time.sleep(0.02)  # Files are stamped by a coarser clock.
    for entry in folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    if newcomer != "made in the same folder":
        folder.rmdir()
    if newcomer == "moved in":
        older_project.rename(folder)
    git(folder.parent, "init", folder.name)
    assert names(loopx) == []
    _, *words = shlex.split(loopx.json("restore", code=1)["hint"].split("`")[1])
    assert released_backup in loopx(*words).stdout


def test_a_backup_of_the_first_release_follows_its_project(released_backup, loopx, folder):
    moved = folder.rename(folder.with_name("moved"))
    git(folder.parent, "init", folder.name)
    work_alone(loopx, "B")
    assert released_backup not in names(loopx)
    assert names(loopx, cwd=moved) == [released_backup]
    loopx("status", cwd=moved)
    lose(moved)
    assert released_backup in names(loopx, cwd=moved)


@pytest.mark.parametrize("data_home", [None, "", "/somewhere"])
def test_backups_lie_beside_our_other_data(data_home, monkeypatch):
    if data_home is not None:
        monkeypatch.setenv("XDG_DATA_HOME", data_home)
    assert os.path.dirname(backup_folder()) == platformdirs.user_data_dir("loopx-tui")


def test_a_project_may_go_without_backups(project, loopx, folder):
    (folder / ".loopx/no-backups").touch()
    loopx("todo", "add", "One")
    lose(folder)
    assert backups(loopx) == []


@pytest.mark.parametrize("command", [["status"], ["todo", "add", "One"]])
def test_a_backup_that_fails_warns_the_owner_and_fails_no_command(command, owner, loopx, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write a backup" in loopx(*command, env={"HOME": str(tmp_path / "file")}).stderr


def test_the_owner_hears_of_a_copy_that_failed_in_the_background(project, loopx):
    with Project.open(project.root, backup_folder=backup_folder) as followed:
        followed.as_owner().todos.add("One")
    spoil(project.db.path)
    await_copier(Backups(project, backup_folder()).folder)
    findings = loopx.json("doctor", code=1)["checks"]
    assert "damaged" in next(each for each in findings if each["id"] == "backups")["detail"]


def test_restore_brings_the_project_back_after_git_clean(loopx, folder):
    loopx("start-goal", "--goal-text", "Ship it", "--todo", "Write the encoder")
    git(folder, "clean", "-fdx")
    assert "loopx restore" in loopx.json("doctor")["fix"]
    assert "loopx restore" in loopx.json("status", code=1)["hint"]
    assert loopx.json("restore", "--agent-id", "alice", code=1)["error_code"] == "owner_only"
    assert "paused" in loopx("restore").stdout
    assert loopx.json("quota", "should-run")["state"] == "paused"
    loopx("resume")
    assert "Write the encoder" in loopx.json("quota", "should-run")["selected_todo"]["text"]


@needs_mounts
@pytest.mark.parametrize("obstacle", ["read-only", "full"])
def test_a_restore_that_cannot_write_says_why_and_leaves_no_store(project, loopx, folder, obstacle):
    loopx("backup")
    shutil.rmtree(folder / ".loopx")
    mount = read_only(folder) if obstacle == "read-only" else small_disk(folder / ".loopx", 65_536)
    argv = [*mount, "sh", "-c", "loopx restore --json; find .loopx -type f"]
    result = subprocess.run(argv, cwd=folder, env=loopx.environment, capture_output=True)
    assert f"is {obstacle}" in json.loads(result.stdout)["error"]
