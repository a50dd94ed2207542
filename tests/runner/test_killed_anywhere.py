"""The runner is killed at each of its steps, and the next run finishes with nothing lost.

`make test` takes the last time that each place in the code writes a file. `make soak` takes every
step.
"""

import os
import signal
import subprocess
import sys

import pytest

from loopx_tui.runner.place import SEEDS
from tests.runner.agents import DONE, PASS
from tests.runner.fleet import BRANCH
from tests.support import mortal
from tests.support.backups import dismiss_copiers
from tests.support.cli import Cli
from tests.support.git_repository import commit, git, init
from tests.support.packages import write

pytestmark = pytest.mark.soak
PLAN = "- [ ] Dig\n"
OWNERS_FILES = {
    "tasks.md": PLAN,
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
    ".env": "KEY=made-up\n",
}
TICKS = "sed -i 's/ ]/x]/' tasks.md; echo deep > hole"


class Scene:
    """A repository of its own, with a plan of one task."""

    def __init__(self, place):
        (place / "home").mkdir(parents=True)
        self.place, self.folder = place, init(place / "project")
        write(self.folder, OWNERS_FILES)
        commit(self.folder, "Begin")
        self.loopx = Cli(self.folder, place / "home")
        self.loopx.environment["TMPDIR"] = str(place)
        roles = ("--worker", f"{self.worker}; {DONE}", "--critic", PASS, "--check", "test -s .env")
        self.command = ["run", "--plan", "tasks.md", "--engine", "command", *roles, *self.flags]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        dismiss_copiers(self.place / "home")

    def play(self, fatal_step=""):
        """Returns the steps that it took. A race may lead it past the fatal one."""
        journal = self.place / "journal"
        argv = [sys.executable, "-P", mortal.__file__, journal, fatal_step, *self.command]
        ended = subprocess.run(
            argv, cwd=self.folder, env=self.loopx.environment, capture_output=True, timeout=120
        )
        steps = journal.read_text().splitlines()
        assert ended.returncode == (-signal.SIGKILL if fatal_step in steps else 0), ended
        return steps

    def finish(self):
        self.loopx(*self.command)
        todos = self.loopx.json("todo", "list")["todos"]
        assert [(todo["text"], todo["status"]) for todo in todos] == [("Dig", "done")]

    def files(self):
        names = git(self.folder, "ls-files", "-co", "--exclude-standard").splitlines()
        names = [name for name in names if not name.endswith("~")]  # A draft may be left.
        return {name: (self.folder / name).read_bytes().decode() for name in [*names, ".env"]}


class InPlace(Scene):
    worker, flags = TICKS, ()

    def audit(self):
        files = self.files()
        assert files.pop("tasks.md").replace("[x]", "[ ]") == PLAN
        assert files | {"tasks.md": PLAN} == OWNERS_FILES | SEEDS | {"hole": "deep\n"}
        assert (self.folder / ".loopx/checkpoints/info/attributes").read_text()


class InWorktrees(Scene):
    worker, flags = f"{TICKS}; git add hole", ("--jobs", "2", "--branch", BRANCH)

    def audit(self):
        assert self.files() == OWNERS_FILES
        assert git(self.folder, "log", "--format=", "--name-only", f"main..{BRANCH}") == "hole"
        assert git(self.folder, "show", f"{BRANCH}:hole") == "deep"
        ever_committed = git(self.folder, "log", "--all", "--format=", "--name-only").split()
        assert {*ever_committed}.isdisjoint({".env", *SEEDS})


@pytest.mark.parametrize("kind", [InPlace, InWorktrees])
def test_the_next_run_finishes_wherever_the_last_was_killed(kind, tmp_path, subtests):
    with kind(tmp_path / "whole") as scene:
        steps = scene.play()
        scene.audit()
    if not os.environ.get("LOOPX_SOAK"):
        steps = {step.partition("#")[0]: step for step in steps if "open@" in step}.values()
    assert len(steps) > 20
    for number, step in enumerate(steps):
        with subtests.test(step), kind(tmp_path / str(number)) as scene:
            scene.play(step)
            scene.finish()
            scene.audit()
