import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import Project, Refusal
from loopx_kernel.backups import Backups
from loopx_kernel.capabilities.backups import snapshots
from loopx_kernel.capabilities.backups.copies import KEPT
from loopx_kernel.core.store import migrations
from tests.support.damage import spoil
from tests.support.git_repository import git
from tests.support.state import DAY, dump, refused


@pytest.fixture
def backup_folder(tmp_path):
    return str(tmp_path / "backups")


@pytest.fixture
def backups(project, owner, backup_folder):
    owner.todos.add("Write the encoder")
    return Backups(project, backup_folder)


def titles(folder):
    with Project.open(folder) as project:
        return [todo.title for todo in project.as_owner().views.todos()]


def test_after_git_clean_a_restore_is_paused_and_keeps_the_spend(
    owner, alice, folder, backups, backup_folder, clock
):
    alice.turns.start()
    alice.turns.finish("A first slice")
    backups.make()
    git(folder, "clean", "-fdx")
    (folder / "src").mkdir()
    restored = Backups.of(folder / "src", backup_folder, clock).restore()
    assert (restored.paused_goals, restored.set_aside) == (["ledger"], None)
    decision = alice.turns.should_run()
    assert (decision.state, decision.quota.spent_slots) == ("paused", 1)
    assert "Restored from a backup" in decision.reason
    assert git(folder, "status", "--porcelain") == ""
    owner.goals.resume()
    assert alice.turns.should_run().todo.title == "Write the encoder"


@pytest.mark.parametrize(
    "damage",
    [
        spoil,
        lambda path: Path(path).write_bytes(b""),
        lambda path: Path(path).write_text("x" * 999),
    ],
)
def test_a_damaged_store_makes_no_backup_and_is_kept_when_replaced(
    project, folder, backups, damage
):
    sound = backups.make()
    damage(project.db.path)
    damaged = Path(project.db.path).read_bytes()
    with pytest.raises(Refusal, match="damaged"):
        backups.make()
    assert backups.every() == [sound]
    assert list(Path(backups.folder).glob("*.unfinished")) == []
    assert Path(backups.restore().set_aside).read_bytes() == damaged
    assert titles(folder) == ["Write the encoder"]


def test_a_sound_store_is_replaced_only_on_request_and_can_be_had_back(
    project, owner, folder, clock, backups
):
    backups.make()
    owner.todos.add("Newer work")
    clock.advance(1)
    with refused(project, "store_sound"):
        backups.restore()
    set_aside = backups.restore(replace=True).set_aside
    assert titles(folder) == ["Write the encoder"]
    clock.advance(1)
    backups.restore(os.path.basename(set_aside), replace=True)
    assert titles(folder) == ["Write the encoder", "Newer work"]


def test_a_damaged_backup_is_passed_over_or_refused_by_name(project, folder, clock, backups):
    older = backups.make()
    clock.advance(DAY)
    newer = backups.make()
    spoil(newer.path)
    with refused(project, "backup_damaged"):
        backups.restore(newer.path, replace=True)
    shutil.rmtree(folder / ".loopx")
    restored = backups.restore()
    assert (restored.source, restored.passed_over) == (older.path, [newer.path])


def test_a_large_store_lets_writers_in_while_it_is_copied_and_is_copied_all_the_same(
    project, owner, backups, monkeypatch
):
    with project.writing():
        for number in range(100):
            owner.todos.add(f"Todo {number}", description="x" * 60_000)
    giving_up, steps, added = snapshots._giving_up(), [], []

    def write_between_steps(*progress):
        steps.append(progress)
        if len(steps) % 4 == 0:
            added.append(owner.todos.add(f"Meanwhile {len(steps)}"))
        giving_up(*progress)

    monkeypatch.setattr(snapshots, "_giving_up", lambda: write_between_steps)
    assert backups.contents(backups.make()).todos == added[-1].number


def test_with_no_backup_nothing_is_created(folder, backup_folder):
    with pytest.raises(Refusal, match="no backup"):
        Backups.of(folder, backup_folder).restore()
    assert not (folder / ".loopx").exists()


def test_an_agent_can_neither_restore_nor_push_backups_out(project, alice, backups):
    backups.make()
    with refused(project, "owner_only"):
        backups.restore(actor=alice.actor, replace=True)
    with refused(project, "owner_only"):
        backups.make(actor=alice.actor)


def test_retention_is_bounded_for_each_reason_apart(clock, backups):
    before_migration = backups.make("migration")
    made = []
    for _ in range(KEPT["daily"] + 2):
        clock.advance(DAY)
        made.append(backups.make("daily"))
    assert backups.every() == [*made[:1:-1], before_migration]
    clock.advance(-100 * DAY)
    assert backups.make("daily") in backups.every()
    assert os.stat(backups.folder).st_mode & 0o077 == 0


def automatic(backups, clock, times):
    for _ in range(times):
        clock.advance(60)
        backups.make_automatic()
    return [backup.reason for backup in backups.every()]


def test_a_busy_day_pushes_out_no_earlier_days_backup(clock, backups):
    assert automatic(backups, clock, 6) == ["recent"] * 3 + ["daily"]
    clock.advance(DAY)
    assert automatic(backups, clock, 5) == ["recent"] * 3 + ["daily"] * 2


def test_starting_afresh_does_not_push_out_the_last_copy_of_what_was_lost(
    owner, folder, clock, backups, backup_folder
):
    automatic(backups, clock, 1)
    owner.todos.add("The afternoon's work")
    automatic(backups, clock, 1)
    git(folder, "clean", "-fdx")
    with Project.connect(folder, clock=clock) as afresh:
        afresh.as_owner().goals.start("Again")
        backups = Backups(afresh, backup_folder)
        assert automatic(backups, clock, 5) == ["recent"] * 3 + ["replaced", "daily"]
        backups.restore(backups.every()[3].path, replace=True)
    assert "The afternoon's work" in titles(folder)


def test_a_restore_sends_no_old_notice_again(owner, clock, folder, backups):
    owner.goals.configure(notify_command="false")
    owner.gates.ask("May I migrate?")
    backups.make()
    backups.restore(replace=True)
    assert owner.notices.next_send_at() is None


OPEN_WITH_ANOTHER_STEP = """
import sys
from loopx_kernel import Project
from loopx_kernel.core.store import migrations
migrations.STEPS.append(sys.argv[1])
project = Project.open(backup_folder=lambda: sys.argv[2])
print("ready", flush=True)
sys.stdin.read()
print(project.as_owner().views.todo(1).title)
"""


@pytest.fixture
def next_format(tmp_path):
    step = tmp_path / "step"
    step.mkdir()
    (step / "step.sql").write_text("CREATE TABLE migrated (x);\n")
    return str(step)


def test_eight_processes_migrate_once_after_one_backup(
    project, folder, backups, backup_folder, next_format
):
    """Failure case: The upgrade bricks the board."""
    before = dump(project)
    argv = [sys.executable, "-c", OPEN_WITH_ANOTHER_STEP, next_format, backup_folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    openers = [subprocess.Popen(argv, cwd=folder, **pipes) for _ in range(8)]
    assert [opener.stdout.readline() for opener in openers] == ["ready\n"] * 8
    for opener in openers:
        opener.stdin.close()
    for opener in openers:
        with opener:
            assert opener.stdout.read() == "Write the encoder\n"
    (backup,) = backups.every()
    assert (backup.reason, os.path.dirname(backup.path)) == ("migration", backups.folder)
    with closing(sqlite3.connect(backup.path)) as copy:
        assert list(copy.iterdump()) == before
    assert [line for line in dump(project) if "migrated" not in line] == before

    # To this process, which lacks the step, the store is now from a newer release.
    with refused(project, "store_newer"):
        titles(folder)
    with refused(project, "store_sound"):
        backups.restore()
    backups.restore(replace=True)
    assert titles(folder) == ["Write the encoder"]


def test_a_migration_that_cannot_reach_the_folder_backs_up_inside_the_project(
    folder, backups, backup_folder, next_format, monkeypatch
):
    Path(backup_folder).write_text("not a folder")
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, next_format])
    with Project.open(folder, backup_folder=lambda: backup_folder) as project:
        project.as_owner().views.goals()
    assert [os.path.dirname(b.path) for b in backups.every()] == [backups.inner_folder]


def test_no_backup_means_no_migration(project, folder, backups, next_format, monkeypatch):
    Path(backups.inner_folder).write_text("not a folder")
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, next_format])
    with refused(project, "backup_failed"):
        titles(folder)


def test_an_older_backup_is_migrated_and_a_newer_one_refused(
    project, folder, backups, next_format, monkeypatch
):
    older = backups.make()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "STEPS", [*migrations.STEPS, next_format])
        shutil.rmtree(folder / ".loopx")
        backups.restore()
        assert titles(folder) == ["Write the encoder"]
        newer = backups.make("daily")
    backups.restore(older.path, replace=True)
    with refused(project, "store_newer"):
        backups.restore(newer.path, replace=True)
