from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import RUNNER, RunSettings, Work
from loopx_kernel.capabilities.runs.views import Demands
from loopx_tui.opening import project_at
from loopx_tui.runner.restoring import put_back_rejected
from loopx_tui.runner.worktrees.place import WorktreePlace, recover
from loopx_tui.runner.worktrees.pool import Pool
from tests.support.git_repository import commit, git, init
from tests.support.packages import write


class Fleet:
    def __init__(self, folder):
        self.project = Project.connect(folder)
        self.owner = self.project.as_owner()
        self.owner.goals.start("Ship it", "ship")
        self.owner.goals.configure(jobs=2)
        self.todos = [self.owner.todos.add(title) for title in ("One", "Two")]
        settings = RunSettings("command", "command", worker="true", critic="true")
        self.run = self.owner.runs.queue(Work("All"), settings)
        self.pool = Pool(self.project.root, self.project.workdir)

    @contextmanager
    def place(self):
        with self.pool.worktree() as tree, project_at(self.project.root, tree.folder) as there:
            self.there = there.as_owner()
            yield WorktreePlace(there, self.run, tree)

    def begin(self, place, todo):
        baseline = place.begin(todo)
        begin = partial(self.there.cycles.begin, on_claim=place.on_claim)
        return begin(self.run, todo.number, baseline, f"{RUNNER}/1").cycle

    def changed(self, todo):
        return [file.path for file in self.owner.changes.diff(todo.number).files]


@pytest.fixture
def fleet(folder, base):
    fleet = Fleet(folder)
    with fleet.project:
        yield fleet


def after(place, files, scope=(), role="worker"):
    write(Path(place.folder), files)
    place.survey.expire()
    return place.take_stock(Demands(scope, False, frozenset()), role)


def text(place, name):
    return Path(place.folder, name).read_text()


def test_todos_take_turns_and_each_keeps_its_files_and_notes(folder, fleet):
    one, two = fleet.todos
    write(folder, {"PLAN.md": "uncommitted plan"})
    with fleet.place() as place:
        place.begin(one)
        place.on_claim()
        assert (text(place, "PLAN.md"), place.rubric()[:8]) == ("uncommitted plan", "# Rubric")
        assert after(place, {"src/one.py": "1", "STATE.md": "Half of one"}) is None
        place.end()
        place.begin(two)
        place.on_claim()
        assert not place.has("src/one.py")
        assert after(place, {"STATE.md": "Two"}) is None
        place.end()
        with fleet.place() as other:
            other.begin(one)
            other.on_claim()
            assert (text(other, "src/one.py"), text(other, "STATE.md")) == ("1", "Half of one")
            assert fleet.changed(one) == ["src/one.py"]
            other.end()
    assert git(folder, "status", "--short") == "?? PLAN.md"
    assert git(folder, "for-each-ref", "refs/loopx/kept") == ""


@pytest.mark.parametrize(
    ("files", "role", "found"),
    [
        ({"src/new.py": "", "STATE.md": "", "build/out": "", "__pycache__/a": ""}, "worker", None),
        ({"docs/a": "", "src/app.py": ""}, "worker", ("docs/a",)),
        ({"GUIDELINES.md": "Pass it"}, "worker", ("GUIDELINES.md",)),
        ({"src/app.py": "mended"}, "critic", ("src/app.py",)),
        ({"t/.gitignore": "*", "t/conftest.py": ""}, "worker", ("t/.gitignore", "t/conftest.py")),
    ],
)
def test_what_is_a_trespass(fleet, files, role, found):
    with fleet.place() as place:
        place.begin(fleet.todos[0])
        place.on_claim()
        outcome = after(place, files, ["src/**"], role)
        assert (outcome and outcome.trespasses) == found
        if "GUIDELINES.md" in files:
            assert outcome.stops_goal
            assert "+Pass it" in outcome.output
        place.end()
        place.begin(fleet.todos[1])
        place.on_claim()
        assert not place.has("t/conftest.py")


def test_what_the_set_up_made_is_no_trespass_and_no_work_but_a_file_beside_it_is(fleet):
    setup = """mkdir -p .husky/_ data many; echo '*' > .husky/_/.gitignore; touch .husky/_/h data/db
    cd many; touch $(seq 101)"""
    fleet.pool = Pool(fleet.project.root, fleet.project.workdir, setup)
    for todo in fleet.todos:
        with fleet.place() as place:
            place.begin(todo)
            place.on_claim()
            assert [place.has(name) for name in ("data/db", "many/1", "data/new")] == [1, 1, 0]
            assert after(place, {"data/new": "", "many/more": ""}, ["data/**"]) is None
            place.end()
        assert fleet.changed(todo) == ["data/new"]


def test_neither_a_commit_nor_a_mark_in_the_index_hides_a_change(fleet):
    with fleet.place() as place:
        place.begin(one := fleet.todos[0])
        place.on_claim()
        write(Path(place.folder), {"committed": "1"})
        commit(place.folder, "By the worker")
        git(place.folder, "update-index", "--assume-unchanged", "src/app.py")
        outcome = after(place, {"src/app.py": "hidden"}, ["docs/**"])
        assert outcome.trespasses == ("committed", "src/app.py")
        place.end()
    assert fleet.changed(one) == ["committed", "src/app.py"]


def test_a_copied_secret_stays_out_of_the_change_though_its_rule_goes(folder, base):
    write(folder, {".env": "KEY=1", ".worktreeinclude": ".env"})
    fleet = Fleet(folder)
    with fleet.project, fleet.place() as place:
        place.begin(one := fleet.todos[0])
        place.on_claim()
        assert after(place, {".gitignore": ""}) is None
        place.end()
        assert fleet.changed(one) == [".gitignore"]


def test_a_rejection_takes_only_the_trespass_out_of_the_change(fleet):
    one = fleet.todos[0]
    with fleet.place() as place:
        place.begin(one)
        place.on_claim()
        after(place, {"docs/earlier": "allowed then"})
        cycle = fleet.begin(place, one)
        files = dict.fromkeys(("src/app.py", "docs/a", "docs/earlier", ".gitignore"), "new")
        outcome = after(place, files, ["src/**"])
        gate = fleet.there.cycles.end(fleet.run, cycle, outcome).gate
        place.end()
    fleet.owner.gates.reject(gate)
    assert put_back_rejected(fleet.project) == []
    assert "docs/a" in put_back_rejected(fleet.project, "ship")[0]
    assert fleet.changed(one) == ["docs/earlier", "src/app.py"]
    assert b"+allowed then" in fleet.owner.changes.diff(one.number).patch()
    with pytest.raises(Refusal, match="changed no file of yours"):
        fleet.owner.run_views.checkpoint()


def test_after_a_crash_the_work_is_set_aside_and_its_trespass_found(folder, fleet):
    one = fleet.todos[0]
    with suppress(InterruptedError), fleet.place() as place:
        cycle = fleet.begin(place, one)
        write(Path(place.folder), {"half": "1", "PLAN.md": "mine"})
        raise InterruptedError
    assert recover(fleet.project, fleet.run, cycle, place.folder).trespasses == ("PLAN.md",)
    fleet.pool.trim(0)
    assert fleet.changed(one) == ["half"]
    assert git(folder, "for-each-ref", "refs/loopx/kept") == ""


def test_what_could_not_land_fails_the_worker_and_is_kept(tmp_path, folder, base):
    write(library := init(tmp_path / "library"), {"lib.py": "1"})
    commit(library, "Begin")
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "src/vendor")
    commit(folder, "Add it")
    fleet = Fleet(folder / "src")
    with fleet.project, fleet.place() as place:
        place.begin(one := fleet.todos[0])
        place.on_claim()
        Path(place.folder, "build").symlink_to(folder)
        outcome = after(place, {"app.py": "2", "../outside": "out", "vendor/lib.py": "inner"})
        assert outcome.result == "worker_failed"
        assert outcome.notes.endswith("- outside\n- src/build\n- src/vendor")
        place.end()
        assert fleet.changed(one) == ["src/app.py"]
        place.begin(one)
        place.on_claim()
        assert text(place, "vendor/lib.py") == "1"
        assert after(place, {"docs": ""}, ["app.py"]).trespasses == ("docs",)
    copies = {path.read_text() for path in place.copies.glob("*/*") if path.is_file()}
    assert copies == {"out", "inner"}
