"""Other users of the machine can read none of our state."""

import os

import pytest

from tests.formats.test_formats import unpack


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return [str(path) for path in paths if not path.is_symlink() and path.stat().st_mode & 0o077]


def test_new_state_is_the_owners_alone(loopx, folder, home):
    (folder / "notes.txt").write_text("The owner's")
    loopx("start-goal", "--goal-text", "Ship it", "--todo", "One", "--check", "true")
    done = 'echo LOOP_RESULT {\\"status\\": \\"done\\", \\"summary\\": \\"Added\\"}'
    loopx("run", "--engine", "command", "--worker", done, "--critic", "echo VERDICT: PASS")
    loopx("backup")
    loopx("restore", "--replace")
    (folder / ".claude").mkdir()
    (folder / ".claude/settings.json").write_text("{}")
    (folder / ".claude/settings.json").chmod(0o600)  # The copy that is kept of it has its mode.
    loopx("install", "claude-code", "--execute")
    assert open_to_others(folder / ".loopx", *home.glob("**/loopx-tui")) == []
    assert (folder / "notes.txt").stat().st_mode & 0o077


def test_old_state_is_closed_at_first_use_but_not_what_it_links_to(loopx, folder, home):
    unpack(1, folder)
    data = home / ".local/share/loopx-tui"
    for old in (folder / ".loopx/runs/1.log", data / "daemon.lock", folder / "src/code.py"):
        old.parent.mkdir(parents=True)
        old.touch()
    (folder / ".loopx/link").symlink_to(folder / "src")
    loopx("status")
    assert open_to_others(folder / ".loopx", data) == []
    assert len(open_to_others(folder / "src")) == 2
