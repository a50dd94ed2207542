"""Whatever owner and workers do in turn, the product loses nothing of the owner's."""

import os
import random
from contextlib import suppress

import pytest

from loopx_kernel.capabilities.runs.records import Outcome, RunSettings, Work
from loopx_tui.runner.locks import watchdog_file
from loopx_tui.runner.recovery import end_open_cycles
from loopx_tui.runner.restoring import Restoration, put_back_rejected
from loopx_tui.runner.workspace import Workspace

NAMES = ("a", "b", ".env", "src/a", "src/b", "data", "data/db", "data/deep/db", "docs/a", "a/inner")
RULE_FILES = (".gitignore", "docs/.gitignore", ".git/info/exclude")
RULES = (".env", "data/", "a", "b", "db", "docs", "*", "!a")
SEEDS = range(200 if os.environ.get("LOOPX_SOAK") else 10)


class Story:
    def __init__(self, project, folder, seed):
        self.project, self.owner, self.folder = project, project.as_owner(), folder
        self.random, self.writes = random.Random(seed), 0
        self.owner.goals.configure(write_scope=["src/**"])
        queued = self.owner.runs.queue(Work("All"), RunSettings("codex", "codex"))
        self.run = self.owner.runs.move(queued.id, "running")
        self.checkpoints = []
        self.of_the_owner = set()
        """The files that the owner has made or edited, for as long as they last."""
        self.trespassable = set()
        """Those that a worker was the last to touch."""

    def files(self):
        found = {}
        for top, folders, names in os.walk(self.folder):
            folders[:] = set(folders) - {".git", ".loopx"}
            for path in (self.folder / top / name for name in names):
                found[str(path.relative_to(self.folder))] = path.read_text()
        return found

    def edit(self, most):
        """Returns the files that it touched. No content is written twice."""
        before = self.files()
        for _ in range(self.random.randint(1, most)):
            name = self.random.choice(NAMES + RULE_FILES)
            path, self.writes = self.folder / name, self.writes + 1
            rules = self.random.sample(RULES, 2) if name in RULE_FILES else []
            with suppress(OSError):  # A file where it needs a folder, or the other way round.
                if self.random.random() < 0.25:
                    path.unlink()
                    path.parent.rmdir()
                else:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text("\n".join([f"# {self.writes}", *rules]))
        after = self.files()
        self.of_the_owner &= after.keys()
        return {name for name in before | after if before.get(name) != after.get(name)}

    def owner_edits(self, most=4):
        touched = self.edit(most)
        self.of_the_owner |= touched & self.files().keys()
        self.trespassable -= touched

    def cycle(self):
        workspace = Workspace(self.project, self.run)
        todo = self.owner.todos.add(f"Step {self.writes}")
        cycle = self.owner.cycles.begin(self.run, todo.number, workspace.take_baseline()).cycle
        self.trespassable = self.edit(5)
        if self.random.random() < 0.4:
            self.crash()
        else:
            workspace.checkpoints.survey.expire()
            outcome = workspace.take_stock(self.owner.run_views.demands(cycle), "worker")
            outcome = outcome or Outcome("interrupted", "Enough.")
            self.owner.cycles.end(
                self.run, cycle, outcome._replace(checkpoint=workspace.checkpoint)
            )
        self.checkpoints += [cycle.baseline, self.owner.run_views.detail().cycles[-1].checkpoint]
        if self.random.random() < 0.5:
            self.owner_edits()
        self.answer()

    def crash(self):
        last_sign = watchdog_file(self.project.root)
        open(last_sign, "w").close()
        while (self.folder / ".loopx/tick").touch() or (
            (self.folder / ".loopx/tick").stat().st_mtime_ns <= os.stat(last_sign).st_mtime_ns
        ):
            pass  # Until the file system's clock has moved on.
        self.owner_edits()
        end_open_cycles(self.project)

    def answer(self):
        for gate in self.owner.views.open_gates():
            self.owner.gates.answer(gate.number, self.random.choice(["approve", *2 * ["reject"]]))
            changed, _ = self.watching(lambda: put_back_rejected(self.project))
            assert changed <= self.trespassable
        for gate in self.owner.views.open_gates():
            self.owner.gates.approve(gate.number)

    def restore(self):
        before, checkpoint = self.files(), self.random.choice(self.checkpoints)
        changed, done = self.watching(lambda: self.go_to(checkpoint))
        assert changed == {*done.written, *done.deleted}
        if done.undo and self.random.random() < 0.5:
            self.go_to(done.undo)
            assert self.files() == before
        else:  # What the owner wrote there is a copy now, and the file is as a checkpoint had it.
            self.of_the_owner -= changed

    def go_to(self, checkpoint):
        restoration = Restoration(self.project, self.run)
        return restoration.carry_out(restoration.to_checkpoint(checkpoint))

    def watching(self, act):
        before, result, after = self.files(), act(), self.files()
        changed = {name for name in before | after if before.get(name) != after.get(name)}
        copies = {path.read_text() for path in self.folder.glob(".loopx/replaced/*/*")}
        assert {before[name] for name in changed & before.keys()} <= copies
        assert self.of_the_owner <= after.keys()
        return changed, result


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_of_the_owners_is_lost_and_nothing_else_is_changed(project, folder, seed):
    story = Story(project, folder, seed)
    story.owner_edits(12)
    for _ in range(4):
        story.cycle()
        story.owner_edits()
        story.restore()
