"""The reports, the doctor and backups, from the command line."""

import os
from pathlib import Path

from tests.support.git_repository import git
from tests.support.state import DAY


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


def test_the_owner_gets_one_backup_a_day_outside_the_project(owner, loopx, folder, home):
    owner.todos.add("Work")
    loopx("status", "--agent-id", "alice")
    loopx("quota", "should-run")
    assert backups(loopx) == []
    loopx("status")
    loopx("status")
    (first,) = backups(loopx)
    assert first["reason"] == "daily" and first["path"].startswith(str(home))
    stamp = folder / ".loopx/backup.stamp"
    os.utime(stamp, (0, stamp.stat().st_mtime - DAY))
    loopx("status")
    assert len(backups(loopx)) == 2


def test_a_backup_that_fails_warns_and_fails_no_command(project, loopx, tmp_path):
    (tmp_path / "file").touch()
    result = loopx("status", env={"HOME": str(tmp_path / "file")})
    assert "Cannot write a backup" in result.stderr


def test_restore_brings_the_project_back_after_git_clean(loopx, folder):
    loopx("start-goal", "--goal-text", "Ship it", "--todo", "Write the encoder")
    git(folder, "clean", "-fdx")
    assert "loopx restore" in loopx.json("doctor")["fix"]
    assert loopx.json("restore", "--agent-id", "alice", code=1)["error_code"] == "owner_only"
    assert "paused" in loopx("restore").stdout
    assert loopx.json("quota", "should-run")["state"] == "paused"
    loopx("resume")
    assert "Write the encoder" in loopx.json("quota", "should-run")["selected_todo"]["text"]
