"""The inbox, over real projects."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopx_kernel import CheckFailed, NotAllowed, Project
from loopx_tui import projects
from loopx_tui.services import inbox as service
from loopx_tui.services.inbox import Doorbell, Reader, mark_as_seen
from loopx_tui.services.inbox_phrases import news_detail, since_words


@pytest.fixture(autouse=True)
def connected(project):
    projects.remember(project.root)


@pytest.fixture
def another(tmp_path, clock):
    """Makes a connected project with one goal, and gives its owner."""
    opened = []

    def make(name):
        (tmp_path / name).mkdir(parents=True)
        opened.append(Project.connect(tmp_path / name, clock=clock))
        opened[-1].as_owner().goals.start(f"Ship {name}", "main")
        projects.remember(opened[-1].root)
        return opened[-1].as_owner()

    yield make
    for each in opened:
        each.close()


def ranked(inbox):
    return [(p.name, n.kind, n.todo and n.todo.title, n.unblocks) for p, n in inbox.needs]


def news(inbox):
    return sorted((each.kind, each.todo.title) for _, each in inbox.news)


def test_needs_are_ranked_across_projects_by_all_the_work_behind_them(owner, alice, another, clock):
    key = owner.todos.add("Get the key", kind="owner")
    first = owner.todos.add("Call the API", after=[key])
    owner.todos.add("Cache it", after=[first, key])
    owner.lifecycle.defer(owner.todos.add("Announce it"), f"todo_done:{first.id}")
    owner.lifecycle.drop(owner.todos.add("Gone", after=[key]))
    alice.messages.send("FYI", "info")
    clock.advance(1)
    owner.todos.add("Read the paper", kind="owner")
    site = another("site")
    held = site.todos.add("Deploy")
    site.todos.add("Verify", after=[held])
    site.gates.ask("May I deploy?", todos=[held])

    assert ranked(Reader(clock).read()) == [
        ("ledger", "todo", "Get the key", 3),
        ("site", "gate", "May I deploy?", 2),
        ("ledger", "todo", "Read the paper", 0),
        ("ledger", "message", "FYI", 0),
    ]


def test_a_gate_on_a_parent_holds_its_children_and_one_on_a_child_no_sibling(owner, clock):
    parent = owner.todos.add("Export")
    child, _ = (owner.todos.add(title, parent=parent) for title in ("Encode", "Stream"))
    owner.todos.add("Announce", after=[parent])
    owner.gates.ask("All of it?", todos=[parent])
    owner.gates.ask("This part?", todos=[child])
    assert [row[2:] for row in ranked(Reader(clock).read())] == [
        ("All of it?", 3),
        ("This part?", 2),
    ]


def test_a_gate_in_one_phase_holds_back_the_todos_of_later_phases(owner, clock):
    before, todos = [], []
    for number in range(3):
        before = [owner.todos.add(f"Phase {number}", after=before)]
        todos += [owner.todos.add(title, parent=before[0]) for title in "AB"]
    owner.gates.ask("This part?", todos=todos[:1])
    assert [row[2:] for row in ranked(Reader(clock).read())] == [("This part?", 5)]


def test_wide_gates_blocked_todos_and_stopped_goals_need_the_owner(owner, alice, another, clock):
    stuck = owner.todos.add("Migrate")
    owner.todos.add("Then", after=[stuck])
    alice.leases.claim(stuck)
    alice.lifecycle.block(stuck, "No credentials")
    owner.lifecycle.block(owner.todos.add("I know about this one"))
    owner.todos.add("For Bob", assignee="bob")
    owner.todos.add("For Bobby", assignee="bobby")
    owner.gates.ask("May Bob?", agent="bob")
    owner.gates.ask("May anyone?", whole_goal=True)
    site = another("site")
    site.todos.add("Deploy")
    site.goals.configure(max_turns=0)
    resting = another("resting")
    resting.todos.add("Later")
    resting.goals.pause()
    clock.advance(1)

    inbox = Reader(clock).read()

    assert sorted(row[1:] for row in ranked(inbox)) == [
        ("blocked", "Migrate", 2),
        ("gate", "May Bob?", 1),
        ("gate", "May anyone?", 5),
        ("stopped", None, 1),
    ]
    assert (inbox.need_count, inbox.idle) == (4, [])


def test_a_long_chain_is_counted_only_so_far(owner, clock, monkeypatch):
    monkeypatch.setattr("loopx_kernel.core.store.waiting._MOST_COUNTED", 3)
    last = owner.todos.add("Decide", kind="owner")
    for step in range(5):
        last = owner.todos.add(f"Step {step}", after=[last])
    need = Reader(clock).read().needs[0].item
    assert (need.unblocks, need.unblocks_more) == (3, True)


def test_it_tells_what_happened_and_was_spent_once(owner, alice, bob, clock):
    owner.todos.add("Old")
    alice.turns.start()
    alice.turns.finish("Written", done=True, cost=5)
    clock.advance(2 * 86_400)
    for title, check in (("Good", ""), ("Bad", "echo no; false"), ("Slow", ""), ("Taken", "")):
        owner.todos.add(title, check_command=check)
    alice.turns.start(2)
    alice.turns.finish("Written", done=True, cost=1.25)
    alice.turns.start(3)
    with pytest.raises(CheckFailed):
        alice.turns.finish("Written", done=True, cost=0.5)
    alice.leases.release(3)
    alice.leases.claim(4), alice.leases.claim(5)
    alice.lifecycle.drop(alice.todos.add("Needless"), "It exists already")
    owner.completion.complete(owner.todos.add("Mine", kind="owner"))
    clock.advance(3_600)
    bob.leases.claim(5)

    first = Reader(clock).read()

    assert news(first) == [
        ("done", "Good"),
        ("dropped", "Needless"),
        ("failed", "Bad"),
        ("lapsed", "Slow"),
        ("lapsed", "Taken"),
    ]
    assert since_words(first).endswith(": 1 done, 1 failed, 2 lapsed, 1 dropped; 5 turns, $1.75+")
    mark_as_seen(first)
    clock.advance(60)
    assert since_words(Reader(clock).read()).endswith(": nothing happened")

    bob.turns.finish("Written", done=True, cost=2)  # Its turn began before the look.
    assert since_words(Reader(clock).read()).endswith(": 1 done; $2.00")


def test_a_store_that_was_replaced_is_read_from_the_time_of_the_last_look(
    owner, project, clock, folder
):
    for title in "ABC":
        owner.todos.add(title)
    mark_as_seen(Reader(clock).read())
    clock.advance(60)
    shutil.rmtree(folder / ".loopx")
    with Project.connect(folder, clock=clock) as anew:
        anew.as_owner().goals.start("Again")
        anew.as_agent("alice").completion.complete(anew.as_owner().todos.add("New"), "Done")
    assert news(Reader(clock).read()) == [("done", "New")]


def test_it_says_where_work_is_ready_and_nothing_is_running(owner, alice, clock):
    reader = Reader(clock)
    assert reader.read().idle == []
    owner.todos.add("Encode"), owner.todos.add("Stream")
    assert [decision.todo.title for _, decision in reader.read().idle] == ["Encode"]
    alice.turns.start()
    assert reader.read().idle == []
    clock.advance(3_600)
    assert len(reader.read().idle) == 1


def test_no_project_that_is_in_trouble_hides_another_or_is_written(
    owner, another, clock, monkeypatch
):
    monkeypatch.setattr(service, "_PATIENCE_SECONDS", 0.05)
    owner.gates.ask("Still here?")
    names = ("gone", "missing", "damaged", "garbled", "busy", "newer", "older")
    owners = {name: another(name) for name in names}
    stores = {name: Path(each.project.db.path) for name, each in owners.items()}
    owners["garbled"].gates.ask("Which?")
    shutil.rmtree(stores.pop("gone").parents[1])
    stores.pop("missing").unlink()
    stores["damaged"].write_bytes(b"not a database" * 100)
    for name, sql in (
        ("newer", "PRAGMA user_version = 99"),
        ("garbled", "UPDATE gates SET options = '['"),
    ):
        with closing(sqlite3.connect(stores[name])) as db, db:
            db.execute(sql)
    released = Path(__file__).parents[1] / "formats/format-1.db.gz"
    stores["older"].write_bytes(gzip.decompress(released.read_bytes()))
    before = {name: store.read_bytes() for name, store in stores.items()}

    with closing(sqlite3.connect(stores["busy"])) as db:
        db.execute("BEGIN EXCLUSIVE")
        inbox = Reader(clock).read()

    assert {place.name: refusal.code for place, refusal in inbox.troubles} == {
        "missing": "store_missing",
        "damaged": "store_damaged",
        "garbled": "store_damaged",
        "busy": "store_busy",
        "newer": "store_newer",
    }
    assert {place.name for place, _ in inbox.needs} == {"ledger", "older"}
    assert {name: store.read_bytes() for name, store in stores.items()} == before


def test_projects_of_one_name_are_told_apart(another, clock):
    for name in ("work/site", "play/site"):
        another(name).gates.ask("May I?")
    assert [place.name for place, _ in Reader(clock).read().needs] == ["play/site", "work/site"]


@pytest.mark.parametrize("content", [b"", b"[]", b'{"x": 1}', b'{"x": [1]}', b"\xff\xfe"])
def test_a_spoilt_record_of_looks_means_a_first_look(owner, clock, home, content):
    mark_as_seen(Reader(clock).read())
    next(home.rglob("inbox.json")).write_bytes(content)
    assert Reader(clock).read().since == clock() - 86_400


def test_the_doorbell_tells_of_each_new_gate_once(owner, another, clock):
    owner.gates.ask("Before?")
    clock.advance(1)
    doorbell = Doorbell(clock)
    assert doorbell.listen() == []
    owner.gates.ask("After?")
    another("site").gates.ask("In a new project?")
    assert [gate.question for _, gate in doorbell.listen()] == ["After?", "In a new project?"]
    owner.todos.add("Something else")
    assert doorbell.listen() == []


def test_an_agent_has_no_inbox(alice):
    with pytest.raises(NotAllowed):
        alice.inbox.digest(0)


def test_a_replaced_todo_names_what_replaced_it(owner, alice, clock):
    alice.leases.claim(owner.todos.add("Parse every format"))
    alice.lifecycle.supersede(1, "Parse one format", reason="Too hard")

    [(_, replaced)] = Reader(clock).read().news
    assert news_detail(replaced) == "alice replaced it with #2: Too hard"
