"""The reports, the doctor and backups, from the command line."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from loopx_kernel.backups import Backups
from loopx_tui.backups import back_up_if_due
from tests.support.git_repository import git
from tests.support.mounts import needs_mounts, read_only, small_disk
from tests.support.state import DAY, HOUR, dump


def backups(loopx):
    return loopx.json("backup", "list")["backups"]


def test_the_packet_and_the_score_carry_loopxs_keys(owner, loopx):
    owner.gates.ask("May I migrate?")
    packet = loopx.json("review-packet", "--goal-id", "ledger", "--since", "1d")
    assert (packet["kind"], packet["question"]) == ("user_gate", "May I migrate?")
    assert "- `todo_001` May I migrate?" in loopx("review-packet").stdout
    assert loopx.json("review-packet", "--since", "soon", code=1)["error_code"] == "invalid_time"
    ready = loopx.json("ready-score", "--goal-id", "ledger", "--agent-id", "alice")
    assert (ready["score"], ready["grade"], len(ready["recommendations"])) == (0, "not_ready", 6)


def test_the_packet_suggests_the_owners_next_step_and_never_an_answer(owner, loopx):
    def suggested():
        return loopx.json("review-packet")["suggested_decision"]

    assert "loopx todo add" in suggested()
    owner.todos.add("Work")
    assert suggested() == "Nothing: work can go on."
    owner.gates.ask("May I migrate?")
    assert suggested() == "Answer todo_002; see `loopx gate list`."


def test_the_handoff_is_the_next_turns_brief_and_opens_no_turn(project, owner, loopx):
    owner.todos.add("Write the encoder")
    before = dump(project)
    handoff = loopx.json("review-packet", "--handoff-only")["handoff_text"]
    assert "Write the encoder" in handoff and "### Spend" not in handoff
    assert loopx("review-packet", "--handoff-only").stdout == f"{handoff}\n"
    assert dump(project) == before
    loopx("review-packet", "--handoff-only", "--since", "1d", code=2)


def test_the_doctor_passes_with_no_project_and_creates_none(loopx, folder):
    report = loopx.json("doctor", "--agent-type", "codex-cli")
    assert (report["ok"], "start-goal" in report["fix"]) == (True, True)
    assert not (folder / ".loopx").exists()


def test_the_doctor_fails_on_a_damaged_store_and_its_remedy_works(project, loopx):
    loopx("backup")
    Path(project.db.path).write_bytes(b"")
    assert "loopx restore" in loopx("doctor", code=1).stdout
    loopx("restore")
    assert loopx.json("doctor")["ok"] is True


def let_pass(folder, seconds):
    for path in (folder / ".loopx").iterdir():
        os.utime(path, (0, path.stat().st_mtime - seconds))


def await_backup(loopx):
    deadline = time.monotonic() + 60
    while not (made := backups(loopx)):
        assert time.monotonic() < deadline
    return made[0]


def test_backups_follow_the_owners_work_outside_the_project(owner, loopx, folder, home):
    for number in range(9):
        owner.goals.configure(slots=number)
    loopx("status")
    loopx("todo", "add", "--text", "Within the minute")
    (first,) = backups(loopx)
    assert first["reason"] == "daily" and first["path"].startswith(str(home))
    let_pass(folder, 61)
    loopx("status")
    assert [(b["reason"], b["todos"]) for b in backups(loopx)] == [("recent", 1), ("daily", 0)]
    let_pass(folder, HOUR)
    loopx("status")
    assert len(backups(loopx)) == 2
    let_pass(folder, DAY)
    loopx("status")
    assert len(backups(loopx)) == 3


def test_a_projects_first_minute_is_not_lost(loopx, folder):
    loopx("start-goal", "--goal-text", "Ship it")
    for title in ("One", "Two"):
        loopx("todo", "add", title)
    git(folder, "clean", "-fdx")
    assert "1 goal and 2 cards" in loopx("restore").stdout


def test_a_tick_makes_no_backup(project, loopx, folder):
    loopx("status", "--agent-id", "alice")
    loopx("quota", "should-run")
    assert (backups(loopx), (folder / ".loopx/backup.stamp").exists()) == ([], False)


def test_a_backup_in_the_background_runs_no_code_of_the_project(
    project, loopx, folder, monkeypatch
):
    (folder / "loopx_tui.py").write_text("raise SystemExit")
    monkeypatch.chdir(folder)
    back_up_if_due(project, in_background=True)
    assert await_backup(loopx)["goals"] == 1


def test_a_large_store_is_copied_by_another_process(project, owner, loopx, monkeypatch):
    with project.writing():
        for number in range(40):
            owner.todos.add(f"Todo {number}", description="x" * 60_000)
    monkeypatch.delattr(Backups, "make_automatic")
    back_up_if_due(project)
    assert await_backup(loopx)["todos"] == 40


def test_a_project_may_go_without_backups(project, loopx, folder):
    (folder / ".loopx/no-backups").touch()
    loopx("status")
    assert backups(loopx) == []


def test_a_backup_that_fails_warns_and_fails_no_command(project, loopx, tmp_path):
    (tmp_path / "file").touch()
    result = loopx("status", env={"HOME": str(tmp_path / "file")})
    assert "Cannot write a backup" in result.stderr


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
