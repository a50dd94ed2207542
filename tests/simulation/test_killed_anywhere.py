"""A command is killed at each of its steps, and giving it again finishes with nothing lost.

`make test` takes the last time that each place in the code writes a file. `make soak` takes every
step.
"""

import json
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
IS_SOAK = bool(os.environ.get("LOOPX_SOAK"))
PLAN = "- [ ] Dig\n"
OWNERS_FILES = {
    "tasks.md": PLAN,
    ".gitignore": ".env\n",
    ".worktreeinclude": ".env\n",
    ".env": "KEY=made-up\n",
    ".claude/settings.json": '{"model": "mine"}\n',
}
CHECK = ("--check", "test -s .env")
TICKS = "sed -i 's/ ]/x]/' tasks.md; echo deep > hole"


class Scene:
    """A repository of its own, in which one step is fatal. A race may lead past that step."""

    def __init__(self, place, fatal_step=""):
        self.place, self._fatal_step, self.steps, self._given = place, fatal_step, [], 0
        (place / "home").mkdir(parents=True)
        self.folder = init(place / "project")
        write(self.folder, OWNERS_FILES)
        commit(self.folder, "Begin")
        self.loopx = Cli(self.folder, place / "home")
        self.loopx.environment["TMPDIR"] = str(place)

    def give(self, *command, cwd=None):
        """Give a command, and again if it is killed. It may then be refused as done already."""
        self._given += 1
        journal, (number, _, step) = self.place / f"{self._given}", self._fatal_step.partition(" ")
        fatal = step if number == journal.name else ""
        ended = subprocess.run(
            [sys.executable, "-P", mortal.__file__, journal, fatal, *command],
            cwd=cwd or self.folder,
            env=self.loopx.environment,
            capture_output=True,
            timeout=120,
        )
        steps = journal.read_text().splitlines()
        self.steps += [f"{journal.name} {step}" for step in steps]
        assert ended.returncode == (-signal.SIGKILL if fatal in steps else 0), ended
        if ended.returncode:
            print(self.loopx(*command, cwd=cwd, code=None))

    def run(self, worker, *flags):
        roles = ("--worker", f"{worker}; {DONE}", "--critic", PASS)
        self.give("run", "--plan", "tasks.md", "--engine", "command", *roles, *CHECK, *flags)

    def statuses(self):
        todos = self.loopx.json("todo", "list", "--kind", "agent")["todos"]
        return [todo["status"] for todo in todos]

    def files(self):
        """A draft, whose name ends in a tilde, may be left beside them."""
        names = [*git(self.folder, "ls-files", "-co", "--exclude-standard").splitlines(), ".env"]
        return {it: (self.folder / it).read_bytes().decode() for it in names if it[-1] != "~"}

    def landed(self):
        ever_committed = git(self.folder, "log", "--all", "--format=", "--name-only").split()
        assert {*ever_committed}.isdisjoint({".env", *SEEDS})
        assert git(self.folder, "for-each-ref", "refs/loopx") == ""
        names = git(self.folder, "log", "--format=", "--name-only", f"main..{BRANCH}").split()
        return [(name, git(self.folder, "show", f"{BRANCH}:{name}")) for name in names]


def a_run_in_place(scene):
    scene.run(TICKS)
    # A worker that has just started can tick its box after the kill, when the owner could too.
    for gate in scene.loopx.json("gate", "list")["gates"]:
        assert "subprocess.Popen@_ending_its_group" in scene.steps[-1]
        assert "may be your own work" in gate["context"]
        scene.loopx("gate", "answer", gate["todo_id"], "--approve")
        write(scene.folder, {"tasks.md": PLAN})  # A tick is no evidence, so the owner takes it out.
        scene.run(TICKS)
    files = scene.files()
    files["tasks.md"] = files["tasks.md"].replace("[x]", "[ ]")
    assert (scene.statuses(), files) == (["done"], OWNERS_FILES | SEEDS | {"hole": "deep\n"})
    assert (scene.folder / ".loopx/checkpoints/info/attributes").read_text()


def a_run_in_worktrees(scene):
    scene.run(f"{TICKS}; git add hole", "--jobs", "2", "--branch", BRANCH)
    assert (scene.statuses(), scene.files()) == (["done"], OWNERS_FILES)
    assert scene.landed() == [("hole", "deep")]


def a_worktree_that_is_set_up_and_reused(scene):
    write(scene.folder, plan := {"tasks.md": f"{PLAN}- [ ] Pour\n"})
    worker = 'test -s tool && echo "$LOOPX_RUN_TODO" > "part$LOOPX_RUN_TODO"'
    scene.run(worker, "--jobs", "1", "--branch", BRANCH, "--setup", "echo made > tool")
    assert ({*scene.statuses()}, scene.files()) == ({"done"}, OWNERS_FILES | plan)
    assert scene.landed() == [("part2", "2"), ("part1", "1")]


def a_second_cycle_that_builds_on_the_first(scene):
    first = "echo first > hole; echo Begun >> STATE.md; exit 1"
    second = "test -s hole && grep Begun STATE.md && echo second > hole"
    worker = f"if mkdir {scene.place}/begun; then {first}; fi; {second}"
    scene.run(worker, "--jobs", "1", "--branch", BRANCH)
    assert (scene.statuses(), scene.landed()) == (["done"], [("hole", "second")])


def a_turn_that_lands_in_the_owners_checkout(scene):
    goal = ("--goal-id", "hole", "--goal-text", "A hole", "--todo", "Dig")
    scene.give("start-goal", *goal, *CHECK, "--branch", BRANCH, "--review")
    git(scene.folder, "worktree", "add", "--detach", hers := scene.place / "alice")
    git(scene.folder, "switch", "-C", BRANCH)  # A kill may leave it for the queue to make.
    write(scene.folder, edit := {"tasks.md": "Mine\n"})
    turn = ("--agent-id", "alice", "--turn-instance-id", "1")
    scene.give("turn", "start", *turn, cwd=hers)
    write(hers, {"hole": "deep\n", ".env": "KEY=hers\n"})
    scene.give("turn", "finish", "1", *turn, "--evidence", "Dug", "--done", cwd=hers)
    scene.give("gate", "answer", "2", "--approve")
    scene.give("land")
    assert (scene.statuses(), scene.files()) == (["done"], OWNERS_FILES | edit | {"hole": "deep\n"})
    assert scene.landed() == [("hole", "deep")]


def upkeep(scene):
    scene.give("start-goal", "--goal-id", "hole", "--goal-text", "A hole")
    scene.give("import", "tasks.md")
    scene.give("install", "claude-code", "--execute")
    settings = json.loads((scene.folder / ".claude/settings.json").read_bytes())
    assert (settings["model"], "Stop" in settings["hooks"]) == ("mine", True)
    scene.give("backup")
    git(scene.folder, "clean", "-xdff", ".loopx")
    scene.give("restore")
    scene.give("uninstall", "claude-code", "--execute")
    assert (scene.statuses(), scene.files()) == (["open"], OWNERS_FILES)


STORIES = [
    a_run_in_place,
    a_run_in_worktrees,
    a_worktree_that_is_set_up_and_reused,
    a_second_cycle_that_builds_on_the_first,
    a_turn_that_lands_in_the_owners_checkout,
    upkeep,
]


@pytest.mark.parametrize("story", STORIES)
def test_nothing_is_lost_wherever_a_command_is_killed(story, tmp_path, subtests):
    def play(name, fatal_step=""):
        try:
            story(scene := Scene(tmp_path / name, fatal_step))
        finally:
            dismiss_copiers(tmp_path / name / "home")
        return scene.steps

    steps = play("whole")
    if not IS_SOAK:
        steps = {step.partition("#")[0]: step for step in steps if "open@" in step}.values()
    assert len(steps) > 20
    for number, step in enumerate(steps):
        with subtests.test(step):
            play(str(number), step)
