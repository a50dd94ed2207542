"""A store written by each format version, which every later release must open whole."""

import gzip
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import Project
from loopx_kernel.core.store import migrations
from tests.support.invariants import check_derived_state


def unpack(version, folder):
    (folder / ".loopx").mkdir(parents=True)
    packed = Path(__file__).with_name(f"format-{version}.db.gz").read_bytes()
    (folder / ".loopx/state.db").write_bytes(gzip.decompress(packed))
    return folder / ".loopx/state.db"


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def selects(path):
    """One query for each table, naming the columns that it has now."""
    for (table,) in query(path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        columns = query(path, f"SELECT name FROM pragma_table_info('{table}')")
        yield f"SELECT {', '.join(name for (name,) in columns)} FROM {table}"


RELEASED = range(1, len(list(Path(__file__).parent.glob("format-*.db.gz"))) + 1)


@pytest.mark.parametrize("version", RELEASED)
def test_a_store_of_each_format_opens_whole(version, folder, loopx):
    """Failure case: The upgrade bricks the board."""
    path = unpack(version, folder)
    stored = {sql: query(path, sql) for sql in selects(path)}
    assert [sql for sql, rows in stored.items() if not rows] == []

    openers = [loopx.start("--json", "todo", "show", "1") for _ in range(8)]
    assert all('"text":"Write the encoder"' in opener.communicate()[0] for opener in openers)

    assert {sql: query(path, sql) for sql in stored} == stored
    with Project.open(folder) as project:
        views = project.as_owner().views
        assert views.goal().objective == "Ship CSV export – 导出账本"
        assert views.gate(3).answer == "semicolon: For the German locale"
        assert [e.text for e in views.detail(1).evidence] == ["check passed", "15 tests pass"]
        assert (views.todo(2).excluded, views.todo(4).open_gates) == (("alice",), 1)
        assert views.decision().quota.budget.cost == 0.25
        check_derived_state(project)
    assert "Add a --quiet flag" in loopx("runs", "list").stdout


@pytest.mark.parametrize("version", RELEASED)
@pytest.mark.parametrize("command", ["export", "status", "review-packet"])
def test_any_read_may_be_the_first_after_an_upgrade(version, command, folder, loopx):
    unpack(version, folder)
    assert "Ship CSV export" in loopx(command).stdout


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_format_never_changes(version, tmp_path, monkeypatch):
    assert len(migrations.STEPS) <= len(RELEASED) + 1
    monkeypatch.setattr(migrations, "STEPS", migrations.STEPS[:version])
    with closing(sqlite3.connect(tmp_path / "new.db", isolation_level=None)) as db:
        migrations.migrate(db, 0)
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(tmp_path / "new.db", schema) == query(unpack(version, tmp_path / "old"), schema)


@pytest.mark.parametrize("version", RELEASED[1:])  # Format 1 recorded no changes.
def test_changes_and_checkpoints_of_each_format_can_be_read(version, folder, loopx):
    unpack(version, folder)
    files = Path(__file__).with_name(f"format-{version}.tar.gz")
    subprocess.run(["tar", "-xf", files, "--no-same-owner"], cwd=folder, check=True)

    assert '+COLUMNS = ("date", "amount")' in loopx("todo", "diff", 1).stdout
    assert "+FLAG = True" in loopx("todo", "diff", 16).stdout  # Landed by a fleet.
    (folder / "src/flags.py").write_text("Spoilt")
    loopx("runs", "restore", 1, "--execute")
    assert (folder / "src/flags.py").read_text() == "QUIET = True\n"


@pytest.mark.parametrize("version", RELEASED)
def test_a_backup_of_each_format_is_restored(version, folder, tmp_path, loopx):
    loopx("start-goal", "--goal-text", "Something else")
    loopx("restore", unpack(version, tmp_path / "backup"), "--replace")
    assert "Write the encoder" in loopx("todo", "show", 1).stdout
