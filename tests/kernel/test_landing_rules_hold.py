"""A state machine over a real repository: agents, an owner and a queue that may die at any step."""

import shutil
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from subprocess import CalledProcessError
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from loopx_kernel import Project, Refusal
from loopx_kernel.system.repository import Repository
from tests.support.changes import Bench, land, worktree, write
from tests.support.git_repository import commit, git, init
from tests.support.invariants import check_derived_state, tables

pytestmark = pytest.mark.soak
BRANCH = "loopx/ship"
NAMES = st.sampled_from(["left", "right", "shared", "other", ".env"])
STOPS = st.sampled_from(["drop", "block", "unblock", "release", "gate", "send_back", "approve"])
MEDDLING = st.tuples(STOPS, st.integers(0, 3))


class Killed(BaseException):
    pass


class Landing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.folder, self.serial = init(self.scratch / "ship"), count()
        write(self.folder, {"shared": "0\n", ".gitignore": ".env\n"})
        commit(self.folder, "Start")
        self.project = Project.connect(self.folder)
        self.owner = self.project.as_owner()
        self.bench = Bench(self.folder, self.scratch / "bench")
        self.owners_files = {}

    def teardown(self):
        self.project.close()
        shutil.rmtree(self.scratch)

    @initialize(review=st.booleans(), is_checked_out=st.booleans())
    def start(self, review, is_checked_out):
        check = "! { test -e left && test -e right; }"
        self.owner.goals.start("Ship", branch=BRANCH, check_command=check, review=review)
        if is_checked_out:
            git(self.folder, "checkout", BRANCH)

    @rule(names=st.lists(NAMES, min_size=1, max_size=3))
    def agents_finish(self, names):
        for name in names:
            number = next(self.serial)
            self.owner.todos.add(f"Todo {number}")
            agent, folder = worktree(self.project, f"agent{number}", BRANCH)
            with agent.project, suppress(Refusal):
                agent.turns.start()
                write(
                    folder, {name: f"{number}\n"} | ({".gitignore": ""} if name == ".env" else {})
                )
                agent.turns.finish(f"Wrote {name} for {number}", done=True)

    @rule(name=NAMES)
    def the_owner_edits(self, name):
        self.owners_files[name] = f"mine {next(self.serial)}\n"
        write(self.folder, self.owners_files)

    @rule()
    def the_owner_commits(self):
        commit(self.folder, "Mine")
        self.owners_files = {}

    @rule(name=st.sampled_from(["main", BRANCH]))
    def the_owner_switches(self, name):
        if not self.owners_files:
            with suppress(CalledProcessError):
                git(self.folder, "checkout", name)

    @rule(meddling=MEDDLING)
    def the_owner_meddles(self, meddling):
        owner, (what, which) = self.owner, meddling
        cards = [todo for todo in owner.views.todos() if todo.kind == "agent"]
        with suppress(Refusal, IndexError):
            todo = cards[-1 - which]
            if what == "approve":
                for gate in owner.views.open_gates(9):
                    owner.gates.approve(gate)
            elif what == "gate":
                owner.gates.ask("Sure?", todos=todo)
            elif what == "send_back":
                owner.reviews.send_back(todo, "Again")
            else:
                getattr(owner.leases if what == "release" else owner.lifecycle, what)(todo)

    @rule(
        meddling=st.none() | MEDDLING, fatal=st.none() | st.integers(0, 25), is_after=st.booleans()
    )
    def the_queue_lands(self, meddling, fatal, is_after):
        calls, attempt = count(), Repository.attempt

        def mortal(repository, *arguments, **settings):
            is_fatal = next(calls) == fatal
            if is_fatal and not is_after:
                raise Killed
            was, wanted = self.tip(), self.may_land()
            answer = attempt(repository, *arguments, **settings)
            if arguments[0] in ("merge", "update-ref") and (now := self.tip()) != was:
                self.check_the_move(was, now, wanted)
            if is_fatal:
                raise Killed
            return answer

        self.bench.during = lambda: meddling and self.the_owner_meddles(meddling)
        with patch.object(Repository, "attempt", mortal), suppress(Killed, Refusal):
            land(self.owner, self.bench)

    def tip(self):
        return (self.folder / ".git/refs/heads" / BRANCH).read_text().strip()

    def may_land(self):
        (todos,) = tables(self.project, "todos")
        return {t.id for t in todos if t.holder == "kernel" and not t.open_gates}

    def todos_in(self, commits):
        trailers = git(self.folder, "log", "--format=%(trailers:key=LoopX-Todo,valueonly)", commits)
        return [line.removeprefix("ship/") for line in trailers.split()]

    def check_the_move(self, was, now, wanted):
        git(self.folder, "merge-base", "--is-ancestor", was, now)
        assert set(self.todos_in(f"{was}..{now}")) <= wanted, "rule 9"
        if self.todos_in(now):
            names = git(self.folder, "ls-tree", "--name-only", now).split()
            trees = git(
                self.folder, "rev-parse", *(f"{c}^{{tree}}" for c in (now, *self.bench.checked))
            )
            assert trees.split()[0] in trees.split()[1:], "rule 9"
            assert not {"left", "right"} <= set(names), "rule 9"

    @invariant()
    def done_means_landed(self):
        check_derived_state(self.project)
        todos, changes, events = tables(self.project, "todos", "changes", "events")
        on_branch, change_of = self.todos_in(BRANCH), {change.todo: change for change in changes}
        for todo in (todo for todo in todos if todo.number in change_of):
            change = change_of[todo.number]
            landings = sum(
                event.kind == "change_landed" and "null" not in event.data
                for event in events
                if event.todo == todo.number
            )
            assert landings <= on_branch.count(todo.id) <= landings + bool(change.intent), "rule 9"
            assert todo.status != "done" or change.phase == "landed" or not change.files, "rule 9"

    @invariant()
    def your_work_is_yours(self):
        for name, text in self.owners_files.items():
            assert (self.folder / name).read_text() == text, "rule 10"
        changed = git(self.folder, "status", "--porcelain", "--no-renames").splitlines()
        assert {line.split()[1] for line in changed} <= {*self.owners_files, ".env"}, "rule 10"
        assert not (self.folder / ".git/refs/stash").exists(), "rule 10"


TestLanding = Landing.TestCase
TestLanding.settings = settings(stateful_step_count=15, max_examples=settings().max_examples // 4)
