"""The owner, who keeps a model of their own files. A step with nothing to do returns False."""

from collections import namedtuple

from tests.runner.agents import eventually
from tests.simulation import work
from tests.simulation.world import BRANCH, BY_HAND, CHECK, GOAL, PATIENCE

Belongings = namedtuple("Belongings", "files staged stashes branch main")
_HOOKS = ("pre-commit", "post-commit", "post-checkout", "post-merge", "reference-transaction")
_TRACKED = ("docs/guide", "docs/faq")
_LOOSE = ("scratch", "docs/draft", ".env", "build/cache")
# The fleet may have moved the todo or the gate since the owner looked.
_OVERTAKEN = ("gate_answered", "change_landing", "todo_closed", "not_steerable")


class Owner:
    def __init__(self, world):
        self.world, self.git = world, world.git
        self.files, self.loose, self.staged, self.commits = {}, set(), set(), []
        self.branch, self.tasks, self.words = "main", 0, 0
        self.is_paused = self.is_capped = False
        self.reviews = True

    def begin(self):
        world = self.world
        self.git("init", "--initial-branch=main")
        self.git("init", "--bare", str(world.folder / "origin"))
        self.git("remote", "add", "origin", str(world.folder / "origin"))
        for name in _HOOKS:
            hook = world.root / ".git/hooks" / name
            is_by_hand = f'[ "$GIT_COMMITTER_NAME" = "{BY_HAND}" ]'
            hook.write_text(f'#!/bin/sh\n{is_by_hand} || echo {name} >> "$HOME/hooks"\n')
            hook.chmod(0o755)
        start = {".gitignore": ".env\nbuild/\n", "check.sh": CHECK, "PLAN.md": "# Parts\n"}
        for name, text in (start | dict.fromkeys((*_TRACKED, "parts/README"), "Text\n")).items():
            self._save(name, text)
        for name in work.SHARED_LISTS:
            (world.root / name).write_text("Parts\n")
        self.git("add", ".")
        self._commit("Begin")
        (world.root / "docs/faq").write_text("An idea for later\n")
        self.git("stash")
        self.stashes = self.git("stash", "list")
        goal = ("--goal-id", GOAL, "--goal-text", f"Build the parts {work.HOSTILE}")
        settings = ("--check", world.check, "--quota-slots", 10_000, "--jobs", 2, "--review")
        world.read("start-goal", *goal, *settings)
        self.plan()

    def belongings(self):
        """As they are, and as they should be."""
        paths = {name: self.world.root / name for name in self.files}
        files = {name: path.read_text() for name, path in paths.items() if path.exists()}
        staged = set(self.git("diff", "--cached", "--name-only", "--", *self.files).split())
        branch, main = self.git("branch", "--show-current"), self.git("rev-parse", "main")
        return (
            Belongings(files, staged, self.git("stash", "list"), branch.strip(), main.strip()),
            Belongings(self.files, self.staged, self.stashes, self.branch, self.main),
        )

    def todos(self):
        """The open ones that agents work on."""
        listed = self.world.read("todo", "list", "--kind", "agent")["todos"]
        return [todo for todo in listed if not (todo["done"] or todo.get("children"))]

    def gates(self, *, reviews):
        listed = self.world.read("gate", "list")["gates"]
        return [gate for gate in listed if (gate["kind"] == "review") == reviews]

    # Files and git

    def _save(self, name, text):
        path = self.world.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        self.files[name] = text

    def _edit(self, name):
        self.world.say(f"edits {name}")
        self._save(name, f"{self.files.get(name, '')}Step {len(self.world.steps)}\n")

    def _commit(self, message):
        self.git("commit", "--all", "--allow-empty", "--message", message)
        self.commits.append(self.git("rev-parse", "HEAD").strip())
        self.main = self.git("rev-parse", "main").strip()
        self.staged.clear()

    def _may_use_git(self):
        """Two gits in one checkout race each other, and no product can help that."""
        return self.branch == "main" or not self.world.is_running()

    def edit_tracked(self):
        if self.branch == "main":
            self._edit(self.world.dice.choice(_TRACKED))
        else:
            self._edit("parts/README")

    def edit_untracked(self, names=_LOOSE[:2]):
        self.loose.add(name := self.world.dice.choice(names))
        self._edit(name)

    def edit_ignored(self):
        self.edit_untracked(_LOOSE[2:])

    def stage(self):
        if self.branch != "main":
            return False
        self._edit(name := self.world.dice.choice(_TRACKED))
        self.git("add", name)
        self.staged.add(name)
        return True

    def commit(self):
        if not self._may_use_git():
            return False
        if self.branch == "main" and self.world.dice.random() < 0.3:
            with (self.world.root / "INDEX").open("a") as index:
                print(f"Owner {len(self.commits)}", file=index)
        self.edit_tracked()
        self._commit(f"Step {len(self.world.steps)}")
        return True

    def merge(self):
        if self.branch != "main" or not self.git("rev-list", f"main..{BRANCH}"):
            return False
        self._commit("Before merging")
        self._merge(BRANCH)
        return True

    def _merge(self, other):
        if self.git("merge", "--no-edit", other, code=None) is None:
            assert self.git("diff", "--name-only", "--diff-filter=U") == "INDEX\n"
            work.keep_both_sides(self.world.root / "INDEX")
        self._commit(f"Merged {other}")

    def visit_branch(self):
        """Check the goal's branch out, so that changes land among the owner's files."""
        if self.branch != "main" or self.world.is_running():
            return False
        self._switch(BRANCH)
        self._merge("main")
        return True

    def leave_branch(self):
        if self.branch == "main" or self.world.is_running():
            return False
        self.make_way()
        self._switch("main")
        self._merge(BRANCH)
        return True

    def _switch(self, branch):
        self._commit(f"Before switching to {branch}")
        self.git("switch", branch)
        self.branch = branch

    def get_in_the_way(self):
        """Write a file just where an accepted change is about to put one."""
        gates = self.gates(reviews=True) if self.branch == BRANCH else []
        for gate in gates[:1]:
            name = f"parts/{gate['question'].split()[2]}"
            self.loose.add(name)
            self._edit(name)
            self._answer(gate, "--approve")
            self.land()
        return bool(gates)

    def make_way(self):
        in_the_way = [name for name in self.loose if name.startswith("parts/")]
        for name in in_the_way:
            assert (self.world.root / name).read_text() == self.files[name], name
            (self.world.root / name).unlink()
            self._forget(name)
        return bool(in_the_way)

    def _forget(self, name):
        self.loose.remove(name)
        del self.files[name]

    def clean(self):
        # Git gives up on a folder in which a run is still making files.
        eventually(lambda: self.git("clean", "-xfd", code=None) is not None, PATIENCE)
        for name in list(self.loose):
            self._forget(name)

    def restore(self):
        self.world.record("order", kind="goal_restored")
        self.world.read("restore")
        self.is_paused = True

    # The goal

    def _order(self, event, *command, todo=None, word="", may_meet=()):
        """A command that only the owner may give. The ledger says if it was acknowledged."""
        facts = {"kind": event, "todo": todo and int(todo[5:]), "word": word}
        self.world.record("order", **facts)
        reply = self.world.write(*command, may_meet=(*may_meet, *_OVERTAKEN))
        if reply and reply["ok"] and reply.get("changed", True):
            self.world.record("acknowledged", **facts)
        return reply

    def _word(self):
        self.words += 1
        return f"WORD-{self.words}"

    def plan(self):
        """Add a phase to the plan, which comes after the last, and import it again."""
        if self.tasks and len(self.todos()) > 5:
            return False
        world, first = self.world, self.tasks + 1
        self.tasks += world.dice.randint(7, 9)
        parts = [f"T{n:03}" for n in range(first, self.tasks + 1)]
        tasks = [f"- [ ] {part} [P] Build part {part[1:]}\n" for part in parts]
        tasks[-1] = tasks[-1].replace("\n", f" (depends on {parts[0]})\n")
        phase = f"\n## Phase {self.files['PLAN.md'].count('## ') + 1}: From {first}\n"
        self._save("PLAN.md", self.files["PLAN.md"] + phase + "".join(tasks))
        while not world.write("import", "PLAN.md"):
            pass
        for todo in self.todos():
            if (part := todo["title"][:4]) in parts and work.shares(world.seed, part) == "REGISTER":
                scope = ("--write-scope", f"parts/{part}", "--write-scope", "REGISTER")
                world.write("todo", "update", todo["todo_id"], *scope, may_meet=_OVERTAKEN)
        return True

    def _answer(self, gate, *how, word=""):
        said = ("--text", f"={word} {work.HOSTILE}") if word else ()
        command = ("gate", "answer", gate["todo_id"], *how, *said)
        self._order("gate_answered", *command, todo=gate["todo_id"], word=word)

    def accept(self):
        gates = self.gates(reviews=True)
        for gate in gates[: self.world.dice.randint(1, 3)]:
            assert "+++ b/parts/T" in self.world.text("todo", "diff", *gate["holds"]), gate
            self._answer(gate, "--approve")
        return bool(gates)

    def send_back(self):
        if gates := self.gates(reviews=True):
            self._answer(self.world.dice.choice(gates), "--reject", word=self._word())
        return bool(gates)

    def answer(self):
        if gates := self.gates(reviews=False):
            gate = self.world.dice.choice(gates)
            assert gate["kind"] in ("question", "stuck", "out_of_cycles", "broken_check"), gate
            how = ("--choose", 1) if gate["options"] else ("--approve",)
            self._answer(gate, *how, word=self._word() if gate["kind"] == "question" else "")
        return bool(gates)

    def steer(self):
        if begun := [todo["todo_id"] for todo in self.todos() if todo.get("change")]:
            todo, word = self.world.dice.choice(begun), self._word()
            how = self.world.dice.choice([(), ("--interrupt",)])
            command = ("todo", "update", todo, "--note", f"{word} {work.HOSTILE}", *how)
            self._order("evidence_added", *command, todo=todo, word=word)
        return bool(begun)

    def pause(self):
        if self.is_paused:
            return False
        self.is_paused = True
        self._order("goal_paused", "pause")
        return True

    def resume(self):
        if not self.is_paused:
            return False
        self.world.record("order", kind="goal_resumed")
        self.is_paused = not self.world.write("resume")
        return True

    def _configure(self, *settings):
        return self._order("goal_configured", "configure-goal", *settings, "--execute")

    def cap_turns(self):
        if self.is_capped:
            return False
        self.is_capped = True
        self._configure("--max-turns", self.world.read("status")["quota"]["spent_slots"] + 1)
        return True

    def lift_cap(self):
        if not self.is_capped:
            return False
        self.is_capped = not self._configure("--clear", "max-turns")
        return True

    def stop_reviewing(self):
        if not self.reviews:
            return False
        self.reviews = False
        self._configure("--clear", "review")
        return True

    def start_reviewing(self):
        if self.reviews:
            return False
        self.reviews = bool(self._configure("--review"))
        return True

    def run(self):
        if self.world.is_running() or self.is_paused:
            return False
        self.world.start_run("--wait", "--jobs", self.world.dice.randint(2, 3))
        return True

    def land(self):
        if self.world.is_running():
            return False
        self.world.write("land", "--no-sandbox", may_meet=["landing_busy", "paused"])
        return True
