"""A fleet in mid-flight on a real repository, for screenshots and snapshots."""

import os
from pathlib import Path

from loopx_kernel import Project, Session
from loopx_kernel.capabilities.runs import activity
from loopx_kernel.capabilities.runs.activity import Activity
from loopx_kernel.capabilities.runs.records import Outcome, RunSettings, Work
from loopx_tui.runner.transcripts import Transcript, transcript_path
from tests.support.changes import Bench, land, write
from tests.support.git_repository import commit, git, init
from tests.support.scene import NOW

GOAL = "csv-export"
_BRANCH = f"loopx/{GOAL}"
_MINUTE = 60
_EXPORT = '''\
"""Writes the ledger out."""

import sys


def export(entries, out=sys.stdout):
    for entry in entries:
        out.write("\\t".join(map(str, entry)) + "\\n")
'''
_ENCODER = '''\
"""One row of CSV, as RFC 4180 has it."""

DELIMITER = ","


def cell(value):
    text = str(value)
    if DELIMITER in text:
        return f'"{text}"'
    return text


def row(values):
    return DELIMITER.join(map(cell, values)) + "\\r\\n"
'''
_QUOTING = _ENCODER.replace("DELIMITER in text", "any(mark in text for mark in NEEDS_QUOTES)")
_QUOTING = _QUOTING.replace("""f'"{text}"'""", """'"' + text.replace('"', '""') + '"'""")
_QUOTING = _QUOTING.replace('","\n', """","\nNEEDS_QUOTES = (DELIMITER, '"', "\\r", "\\n")\n""")
_AT_WORK = (
    ("Add `--format csv` to the export command", "critic", "Reading src/cli.py", 0.47),
    ("Write timestamps with their time zone", "check", "$ sh check.sh", 0.34),
    ("Stream rows instead of buffering", "worker", "$ python -m pytest tests/test_export.py", 0.21),
)


def _tests(*names):
    return "\n\n".join(f"def test_{name}():\n    assert row(['{name}'])\n" for name in names)


class _Fleet:
    def __init__(self, project, clock):
        self.project, self.clock, self.owner = project, clock, project.as_owner(GOAL)
        self.owner.landing.tip()
        work = Work("Ship CSV export without breaking imports")
        run = self.owner.runs.queue(work, RunSettings("claude", "codex"))
        self.run = self.owner.runs.move(run.id, "running")
        self._worktrees = 0

    def begin(self, title, **fields):
        """A worker claims a new todo in a worktree at the branch's tip."""
        todo, number = self.owner.todos.add(title, **fields), self._worktrees % 4 + 1
        self._worktrees += 1
        root = self.project.root
        folder = os.path.join(f"{root}-worktrees-{self._worktrees}", str(number), "ledger")
        git(root, "worktree", "add", "-q", "--detach", folder, _BRANCH)
        there = Project.open(folder, clock=self.clock)
        began = there.as_owner(GOAL).cycles.begin(
            self.run, todo.number, "0", f"runner/{number}", tokens=True, cost=True
        )
        return there, began.cycle

    def finish(self, begun, files, said, cost):
        there, cycle = begun
        with there:
            self.clock.advance(3 * _MINUTE)
            write(Path(there.workdir), files)
            worker = Session(there, self.owner.cycles.holder(self.run, cycle.agent))
            worker.evidence.report(cycle.todo, observation=said)
            worker.completion.check(cycle.todo)
            critic = Session(there, self.owner.cycles.critic(self.run))
            critic.evidence.verdict(cycle.todo, True, "It does what the todo asks.")
            spent = {"tokens": int(cost * 90_000), "cost": cost, "has_tokens": True}
            outcome = Outcome("pass", said, has_cost=True, **spent)
            there.as_owner(GOAL).cycles.end(self.run, cycle, outcome)

    def accept(self):
        for gate in self.owner.views.open_gates():
            self.owner.gates.approve(gate.number)


def build_fleet(folder, clock):
    """Leaves the clock at NOW. The run counts as alive only while its lock is held."""
    init(folder)
    write(folder, {"src/export.py": _EXPORT, "check.sh": "echo '44 passed'\n"})
    commit(folder, "Start")
    clock.now = NOW - 26 * _MINUTE
    with Project.connect(folder, clock=clock) as project:
        project.as_owner(GOAL).goals.start(
            "Ship CSV export without breaking imports",
            GOAL,
            check_command="sh check.sh",
            max_cost=25,
            jobs=4,
            review=True,
        )
        fleet = _Fleet(project, clock)
        _hand_in(fleet, Bench(folder, folder.parent / "bench"))
        _set_to_work(fleet)
    clock.now = NOW


def _hand_in(fleet, bench):
    encoder, golden = map(fleet.begin, ("Write the CSV encoder", "Add golden files for the export"))
    files = {"src/encoder.py": _ENCODER, "tests/test_encoder.py": _tests("plain", "comma")}
    fleet.finish(encoder, files, "12 new tests pass", 0.58)
    fleet.finish(golden, {"tests/golden.csv": "1,2\n" * 40}, "The round trip is exact", 0.19)
    fleet.accept()
    land(fleet.owner, bench)
    typed, semicolon = map(
        fleet.begin, ("Name the delimiter's type", "Offer a semicolon for Excel")
    )
    for begun, line in ((typed, 'DELIMITER: str = ","'), (semicolon, 'DELIMITER = ";"')):
        files = {"src/encoder.py": _ENCODER.replace('DELIMITER = ","', line)}
        fleet.finish(begun, files, "The encoder's tests pass", 0.12)
    quoting = fleet.begin("Quote embedded newlines", priority=0)
    fleet.accept()
    land(fleet.owner, bench)
    manual = {"docs/export.md": "# Exporting\n\n" + "Run `ledger export`.\n" * 24}
    fleet.finish(fleet.begin("Document the export flags"), manual, "Each flag has an example", 0.09)
    fleet.accept()
    files = {"src/encoder.py": _QUOTING, "tests/test_encoder.py": _tests("plain", "crlf", "quote")}
    fleet.finish(quoting, files, "Cells with a quote or a line break are now quoted.", 0.44)


def _set_to_work(fleet):
    root, cycles = fleet.project.root, []
    for title, step, action, cost in _AT_WORK:
        there, cycle = fleet.begin(title)
        there.close()
        activity.note(root, cycle.id, Activity(step, action, int(cost * 90_000), cost))
        cycles.append(cycle)
        fleet.clock.advance(71)
    with Transcript(transcript_path(root, cycles[-1].id)) as transcript:
        transcript.write("worker", "prompt", "")
        transcript.write("worker", "message", "export() joins every row before it writes one.")
        transcript.write("worker", "tool", "python -m pytest tests/test_export.py")
        transcript.write("worker", "output", "....F\n1 failed, 4 passed in 0.31s")
    fleet.owner.todos.add("Time an export of a million rows", after=[cycles[-1].todo])
    for title in ("Keep the sign of negative zero", "Add a changelog entry"):
        fleet.owner.todos.add(title, priority=3)
