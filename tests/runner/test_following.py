import mmap
import os
import random
import shutil
import sys
import time
from contextlib import suppress

import pytest

from loopx_kernel.system import snapshots
from loopx_kernel.system.repository import Repository
from loopx_kernel.system.snapshots import Horizon
from loopx_kernel.system.survey import Survey
from loopx_tui.runner import following
from loopx_tui.runner.following import Follower
from loopx_tui.runner.unwatched import Finder, RuleSources
from tests.support.git_repository import commit, git

FOLDERS = ("", "a", "a/b", "c", "build", ".idea", "empty/deep")
NAMES = ("x.py", "y.log", "z.bak", "b")


@pytest.fixture
def follower(folder, monkeypatch):
    monkeypatch.setattr(following, "LEAST_FILES", 1)
    for inner in FOLDERS:
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for inner in FOLDERS[:-1]:
        (folder / inner / "x.py").write_text("first")
    (folder / ".gitignore").write_text("build/\n*.log\n")
    commit(folder, "Begin")
    follower = Follower(str(folder), RuleSources(str(folder)).files)
    for _ in range(2):
        look(follower)
    return follower


def look(survey):
    time.sleep(0.025)  # So that every stamp has settled.
    survey.expire()
    return survey.stamps()


def change_something(folder, dice):
    def path():
        return folder / dice.choice(FOLDERS) / dice.choice(NAMES)

    def inner():
        return folder / dice.choice(FOLDERS[1:])

    rules = dice.choice(["", "build/\n", "*.log\nc/\n", "empty/\n", "x.py\n"])
    changes = [
        *[lambda: path().write_text(str(dice.random()))] * 5,
        lambda: path().unlink(),
        lambda: path().chmod(0o755),
        lambda: path().rename(path()),
        lambda: path().symlink_to(inner()),
        lambda: inner().rename(inner()),
        lambda: inner().mkdir(parents=True),
        lambda: shutil.rmtree(inner()),
        lambda: (inner() / "CACHEDIR.TAG").touch(),
        lambda: (inner() / "CACHEDIR.TAG").unlink(),
        lambda: (folder / dice.choice(FOLDERS) / ".gitignore").write_text(rules),
        lambda: (folder / ".git/info/exclude").write_text(rules),
        lambda: git(folder, "add", "--force", "--all"),
        lambda: git(folder, "commit", "--allow-empty", "--message", "More"),
    ]
    with suppress(OSError):
        dice.choice(changes)()


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_just_what_a_plain_survey_would(tmp_path, folder, follower, seed):
    dice, finder = random.Random(seed), Finder(str(folder))
    repository = Repository.at(str(folder))._replace(store=str(tmp_path))
    for _ in range(30):
        for _ in range(dice.randrange(3)):
            change_something(folder, dice)
        assert (stamps := look(follower)) == Survey(str(folder)).stamps()
        assert finder.unwatched(stamps) == Finder(str(folder)).unwatched(stamps)
        with follower.shared():
            quick = snapshots.take(repository, Horizon(0))
        assert quick == snapshots.take(repository, Horizon(0))


def test_a_write_by_a_link_from_outside_or_through_memory_is_seen(tmp_path, folder, follower):
    before = look(follower)
    os.link(folder / "a/x.py", tmp_path / "link")
    (tmp_path / "link").write_text("other")
    with open(folder / "c/x.py", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:1] = b"F"
    assert {name for name, _ in before.items() ^ look(follower).items()} == {"a/x.py", "c/x.py"}


def test_a_nested_repository_is_followed_by_its_own_rules(folder, follower):
    git(folder, "init", "vendor")
    (folder / "vendor/lib.py").touch()
    assert ["vendor/lib.py" in look(follower) for _ in range(3)] == [True] * 3
    (folder / "vendor/.git/info/exclude").write_text("lib.py")
    assert "vendor/lib.py" not in look(follower)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of changes")
def test_a_look_asks_only_after_the_files_that_were_touched(folder, follower, monkeypatch):
    asked, lstat = [], os.lstat
    (folder / "a/x.py").write_text("other")
    monkeypatch.setattr(os, "lstat", lambda name, **how: asked.append(name) or lstat(name, **how))
    look(follower)
    assert [name for name in asked if str(name).endswith("x.py")] == ["a/x.py"]
