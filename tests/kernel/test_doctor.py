import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import StoreUnavailable, doctor
from loopx_kernel.backups import Backups
from loopx_tui.services.shell_remedies import hint
from tests.support.damage import spoil
from tests.support.git_repository import git
from tests.support.state import DAY, HOUR, dump, refused


@pytest.fixture
def troubles(project, owner, alice, tmp_path):
    """What the doctor finds amiss in a project that began healthy, by id."""
    first = owner.todos.add("First")
    owner.todos.add("Second", after=[first.id])
    owner.todos.add("Deploy", risk="production")
    alice.turns.start()
    alice.turns.finish("A slice", tokens=10, cost=0.1)
    folder = str(tmp_path / "backups")
    Backups(project, folder).make()

    def troubles():
        found = {f.id: f for f in doctor.examine(project, folder) if f.level != "ok"}
        assert all(finding.remedy for finding in found.values())
        return found

    return troubles


def test_a_healthy_project_has_no_trouble_and_looking_changes_nothing(project, troubles):
    before = dump(project)
    assert (troubles(), dump(project)) == ({}, before)


def test_damage_that_a_tick_would_not_meet_is_found_and_left_alone(project, troubles):
    spoil(project.db.path)
    damaged = Path(project.db.path).read_bytes()
    assert troubles()["store"].level == "error"
    assert "loopx restore" in hint(troubles()["store"])
    with pytest.raises(StoreUnavailable, match="damaged"):
        project.as_owner().health.repair()
    assert Path(project.db.path).read_bytes() == damaged


@pytest.mark.parametrize(
    ("tampering", "named"),
    [
        ("UPDATE todos SET unmet = 0", "todos.unmet"),
        ("UPDATE todos SET open_gates = 0", "todos.open_gates"),
        ("UPDATE budgets SET cost = 0", "budgets.cost"),
        ("UPDATE stage_counts SET todos = 9", "stage_counts"),
        ("DELETE FROM spend", "spend"),
    ],
)
def test_counts_that_have_drifted_are_found_and_fixed(project, alice, troubles, tampering, named):
    decision = alice.turns.should_run()
    with closing(sqlite3.connect(project.db.path)) as db, db:
        db.execute(tampering)
    assert named in troubles()["counts"].detail
    with refused(project, "owner_only"):
        alice.health.repair()
    project.as_owner().health.repair()
    mended = alice.turns.should_run()
    assert (troubles(), mended.counts, mended.quota) == ({}, decision.counts, decision.quota)


@pytest.mark.parametrize(
    ("name", "content", "id"),
    [
        ("registry.json", None, "projection"),
        ("registry.json", b"\xff{}", "projection"),
        (".gitignore", None, "git_ignore"),
    ],
)
def test_a_lost_or_edited_file_is_found_and_fixed(project, folder, troubles, name, content, id):
    path = folder / ".loopx" / name
    path.write_bytes(content) if content else path.unlink()
    assert list(troubles()) == [id]
    project.as_owner().health.repair()
    assert troubles() == {}


def test_a_tracked_store_is_an_error_whose_remedy_works(folder, troubles):
    git(folder, "add", "--force", ".loopx")
    finding = troubles()["git_ignore"]
    assert finding.level == "error"
    git(folder, *hint(finding).split("`")[1].split()[1:])
    assert troubles() == {}


def test_a_loop_that_nothing_drives_is_found(clock, troubles):
    clock.advance(DAY)
    assert "the last turn was 1d ago" in troubles()["loop_driver"].detail


def test_monitors_that_fail_or_go_unpolled_are_found(owner, clock, troubles):
    failing = owner.monitors.add("Broken", "command", "echo no route; false").monitor.todo
    assert "exit 1: no route" in troubles()["monitors"].detail
    owner.lifecycle.drop(failing.id)
    owner.monitors.add("Unpolled", "file", "a")
    assert troubles() == {}
    clock.advance(HOUR)
    assert "loopx monitor poll" in hint(troubles()["monitors"])


def test_a_failing_notify_command_is_found(owner, troubles):
    owner.goals.configure(notify_command="echo no route; false")
    owner.gates.ask("May I migrate?")
    assert "no route" in troubles()["notify"].detail


def test_a_checkout_that_git_refuses_is_reported_and_its_proof_is_stale(owner, loopx, monkeypatch):
    check = owner.completion.check(owner.todos.add("Work", check_command="true").number)
    refusing = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert "safe.directory" in loopx("doctor", env=refusing, code=1).stdout
    monkeypatch.setenv(*refusing.popitem())
    assert owner.views.stale([check]) == {check.id}
