"""All that the audit reads, gathered once the play is over. A test can copy it and damage it."""

import subprocess
from dataclasses import dataclass
from itertools import dropwhile

from tests.simulation import work
from tests.simulation.history import History, Row
from tests.simulation.world import BRANCH, BY_HAND, CHECK

_SCREENS = ("status", "history", "inbox", "review-packet", "todo list", "todo show 1", "runs show")


@dataclass
class Outcome:
    seed: int
    history: History
    ledger: list[Row]
    """What the actors say that they did."""
    planned: list[str]
    quota: dict
    diagnoses: list[dict]
    printed: dict[str, str]
    """What a terminal would have been sent, by each command."""
    traces: list[str]
    """The files that only a git hook, or text that was run as a command, would have made."""
    files: dict[str, str]
    """Those at the tip of the goal's branch."""
    landings: list[int]
    """The todo of each commit on the branch that names one."""
    moves: list[str]
    """Each tree that the product moved the branch to."""
    passes: set[str]
    belongings: tuple
    owners_commits: list[str]
    reachable: set[str]
    pushed: str

    @classmethod
    def of(cls, world, owner):
        git = world.git
        printed = {screen: world.text(*screen.split()) for screen in _SCREENS}
        printed |= {"run": (world.folder / "run.log").read_text(), "git log": git("log", BRANCH)}
        names = git("ls-tree", "-r", "--name-only", BRANCH).split()
        trailers = git("log", "--format=%(trailers:key=LoopX-Todo,valueonly)", BRANCH).split()
        reflog = git("reflog", "--format=%H %T %gn", BRANCH).splitlines()
        moves = (line.split()[:2] for line in reversed(reflog) if BY_HAND not in line)
        # Until something lands, the branch only follows the owner's commits to its starting point.
        moves = dropwhile(lambda move: move[0] in owner.commits, moves)
        return cls(
            seed=world.seed,
            history=History.of(world),
            ledger=list(map(Row, world.entries())),
            planned=[f"T{number + 1:03}" for number in range(owner.tasks)],
            quota=world.read("status")["quota"],
            diagnoses=world.read("doctor")["checks"],
            printed=printed,
            traces=[name for name in ("hooks", "ran") if (world.home / name).exists()],
            files={name: git("show", f"{BRANCH}:{name}") for name in names},
            landings=[int(trailer.rpartition("_")[2]) for trailer in trailers],
            moves=[tree for _, tree in moves],
            passes=set(work.lines(world.folder / "passes")),
            belongings=owner.belongings(),
            owners_commits=owner.commits,
            reachable=set(git("rev-list", "main", BRANCH).split()),
            pushed=git("ls-remote", "origin"),
        )

    def entries(self, what):
        return [entry for entry in self.ledger if entry.what == what]

    def run_check(self, folder):
        """The goal's check, on the branch's files alone."""
        for name, text in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        return subprocess.run(["sh", "-c", CHECK], cwd=folder, capture_output=True, text=True)
