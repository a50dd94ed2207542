import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import Conflict, Project, StoreUnavailable
from loopx_kernel.backups import Backups
from tests.support.mounts import needs_mounts, read_only, small_disk


def sql(statement):
    def run(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)

    return run


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda path: path.write_bytes(b""), "store_damaged"),
        (lambda path: path.write_bytes(b"not a database " * 500), "store_damaged"),
        (lambda path: os.truncate(path, 8_192), "store_damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:4_096].ljust(path.stat().st_size)),
            "store_damaged",
        ),
        (sql("DROP TABLE todos"), "store_damaged"),
        (sql("PRAGMA application_id = 7"), "store_damaged"),
        (sql("PRAGMA user_version = 99"), "store_newer"),
    ],
    ids=["emptied", "garbage", "truncated", "blanked", "no table", "foreign", "newer"],
)
def test_a_bad_store_is_refused_untouched_and_never_looks_empty(loopx, project, owner, harm, code):
    owner.todos.add("Encode")
    path = Path(project.db.path)
    harm(path)
    before = path.read_bytes()
    for line in (["status"], ["todo", "list"], ["turn", "start"], ["todo", "add", "X"]):
        assert loopx.json(*line, code=1)["error_code"] == code
    loopx("connect", code=None)
    assert path.read_bytes() == before


@pytest.mark.parametrize("mistake", ["SELECT colour FROM todos", "SELECT * FROM cards", "SELEC 1"])
def test_a_mistake_in_our_own_sql_does_not_send_the_owner_to_a_backup(project, owner, mistake):
    for transaction in (project.reading, project.writing):
        with pytest.raises(StoreUnavailable) as caught, transaction():
            project.db.execute(mistake)
        assert caught.value.code == "query_failed"
    sql("DROP TABLE holds")(project.db.path)
    with pytest.raises(StoreUnavailable, match="damaged"), project.reading():
        project.db.execute("SELECT * FROM holds")


def test_an_open_project_notices_that_its_store_is_gone(project, owner):
    owner.todos.add("Encode")
    shutil.rmtree(project.state_folder)
    for attempt in (owner.views.status, lambda: owner.todos.add("Lost?")):
        with pytest.raises(StoreUnavailable, match="missing"):
            attempt()


def test_a_writer_that_never_finishes_times_the_others_out(project, owner, folder):
    with Project.open(folder) as other:
        other.db.timeout = 0.05
        with project.writing(), pytest.raises(StoreUnavailable, match="Another process"):
            other.as_owner().todos.add("Late")
        other.db.timeout = 30
        assert other.as_owner().todos.add("In time").number == 1


def test_the_kernel_alone_leaves_loopx_state_untouched(folder):
    (folder / ".loopx").mkdir()
    (folder / ".loopx/registry.json").write_text('{"schema_version": "0.1", "goals": []}')
    with pytest.raises(Conflict, match="original LoopX"):
        Project.connect(folder)
    assert os.listdir(folder / ".loopx") == ["registry.json"]


@needs_mounts
def test_a_read_only_store_can_be_read_and_never_says_run(loopx, project, owner, folder):
    """Failure case: The sandbox cannot reach the shared database."""
    owner.todos.add("Encode")

    def sandboxed(*args):
        argv = [*read_only(project.state_folder), *loopx.argv("--json", *args)]
        result = subprocess.run(argv, cwd=folder, env=loopx.environment, capture_output=True)
        return json.loads(result.stdout)

    assert sandboxed("todo", "list")["todo_count"] == 1
    for line in (["quota", "should-run"], ["turn", "start"], ["todo", "add", "X"]):
        reply = sandboxed(*line)
        assert (reply["error_code"], reply.get("should_run", False)) == ("store_read_only", False)
        assert project.state_folder in reply["error"]
        assert "writable_roots" in reply["hint"]
    assert list(folder.rglob("*.db")) == [Path(project.db.path)]


@needs_mounts
def test_a_full_disk_is_named_and_loses_nothing(loopx, tmp_path):
    script = """
        cd "$1"; loopx start-goal --goal-text Ship --todo First >/dev/null
        cat /dev/zero > ballast 2>/dev/null
        loopx --json todo add Second; loopx --json todo list
        rm ballast; loopx --json todo add Second
    """
    disk = tmp_path / "disk"
    disk.mkdir()
    argv = [*small_disk(disk, 2**21), "sh", "-c", script, "sh", disk]
    result = subprocess.run(argv, env=loopx.environment, capture_output=True, check=True)
    refusal, listing, retry = map(json.loads, result.stdout.splitlines())
    assert (refusal["error_code"], listing["todo_count"], retry["added"]) == ("store_full", 1, True)


def test_an_old_sqlite_is_not_taken_for_a_damaged_store(project, folder, tmp_path, monkeypatch):
    backups = Backups(project, str(tmp_path / "backups"))
    backups.make()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    for attempt in (
        lambda: Project.open(folder).last_event_id(),
        lambda: Project.connect(tmp_path),
        backups.restore,
    ):
        with pytest.raises(StoreUnavailable, match=r"has SQLite 3\.31\.1.*needs 3\.33") as refusal:
            attempt()
        assert refusal.value.code == "sqlite_too_old"
    assert not (tmp_path / ".loopx/state.db").exists()


def test_a_commit_asks_for_the_fullest_sync(project):
    with project.writing():
        assert [project.db.value(f"PRAGMA {p}") for p in ("synchronous", "fullfsync")] == [3, 1]
