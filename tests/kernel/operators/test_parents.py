import random
from contextlib import suppress

import pytest

from loopx_kernel import Refusal, Successor
from loopx_kernel.capabilities.health import store as health
from loopx_kernel.capabilities.runs.records import RunSettings, Work
from loopx_kernel.capabilities.transfer import tables
from loopx_kernel.core.store import family


@pytest.fixture
def plan(owner):
    """1 groups 2 and 3, and 3 groups 4. 5 comes after 1."""
    for title, parent in (("Phase", None), ("Parse", 1), ("Write", 1), ("Quote", 3)):
        owner.todos.add(title, parent=parent)
    owner.todos.add("Publish", after=1)


def ready(session):
    return sorted(todo.number for todo in session.views.todos("ready"))


def statuses(session):
    return [todo.status for todo in sorted(session.views.todos())]


def code_of(call, *args, **kwargs):
    with pytest.raises(Refusal) as refused:
        call(*args, **kwargs)
    return refused.value.code


def finish(agent, number, **more):
    agent.completion.complete(number, f"did {number}", **more)


def test_a_parent_is_never_offered_and_is_done_when_its_children_are(plan, owner, alice):
    assert ready(owner) == [2, 4]
    for session in (owner, alice):
        assert code_of(session.leases.claim, 1) == "is_parent"
        assert code_of(session.completion.complete, 1, "trust me") == "is_parent"
    assert code_of(owner.lifecycle.supersede, 1, "Other") == "is_parent"
    finish(alice, 4)
    assert statuses(owner) == ["open", "open", "done", "done", "open"]
    finish(alice, 2)
    assert ready(owner) == [5]
    owner.lifecycle.reopen(4)
    assert (statuses(owner), ready(owner)) == (["open", "done", "open", "open", "open"], [4])


@pytest.mark.parametrize(
    ("stop", "lift", "code"),
    [
        (lambda o: o.lifecycle.block(1, "no"), lambda o: o.lifecycle.unblock(1), "todo_blocked"),
        (lambda o: o.lifecycle.defer(1), lambda o: o.lifecycle.unblock(1), "todo_deferred"),
        (lambda o: o.gates.ask("May we?", todos=1), lambda o: o.gates.approve(6), "gated"),
        (lambda o: o.todos.edit(1, risk="production"), lambda o: o.gates.approve(6), "gated"),
        (
            lambda o: o.todos.link(1, o.todos.add("First", kind="owner")),
            lambda o: o.completion.complete(6),
            "unmet_dependency",
        ),
    ],
)
def test_whatever_stops_a_parent_stops_all_under_it(plan, owner, alice, stop, lift, code):
    stop(owner)
    late = owner.todos.add("Added since", parent=3)
    assert ready(owner) == []
    assert code_of(alice.leases.claim, 4) == code_of(finish, alice, late.number) == code
    lift(owner)
    assert ready(owner) == [2, 4, late.number]


def test_dropping_a_parent_drops_what_is_left_and_reopening_brings_that_back(plan, owner, clock):
    owner.completion.complete(2)
    clock.advance(1)
    owner.lifecycle.drop(1, "not now")
    assert statuses(owner) == ["dropped", "done", "dropped", "dropped", "open"]
    owner.lifecycle.reopen(1)
    assert (statuses(owner), ready(owner)) == (["open", "done", "open", "open", "open"], [4])
    owner.completion.complete(4)
    assert code_of(owner.lifecycle.reopen, 1) == "is_parent"


def test_a_parent_of_dropped_todos_is_dropped_but_not_past_an_open_gate(plan, owner):
    gate = owner.gates.ask("May we?", todos=3)
    owner.lifecycle.drop(4)
    assert owner.views.todo(3).status == "open"
    owner.gates.approve(gate)
    assert owner.views.todo(3).status == "dropped"


def test_an_optional_child_holds_nothing_up(plan, owner):
    owner.todos.edit(3, is_optional=True)
    owner.completion.complete(2)
    assert (owner.views.todo(1).status, ready(owner)) == ("done", [4, 5])


def test_a_replacement_and_a_successor_stay_under_the_parent(plan, owner, alice):
    owner.lifecycle.drop(3)
    owner.lifecycle.defer(owner.todos.add("Celebrate"), "todo_done:1")
    new = owner.lifecycle.supersede(2, "Parse less")
    finish(alice, new.number, successors=[Successor("Review it")])
    assert [(todo.title, todo.parent) for todo in owner.views.todos("ready")] == [("Review it", 1)]


def test_a_run_of_a_parent_takes_its_children_and_stops_when_it_is_blocked(plan, owner):
    run = owner.runs.queue(Work("The phase", (1,)), RunSettings("codex", "codex"))
    assert owner.run_views.step(run.id).todo.number == 2
    owner.lifecycle.block(1, "Not yet")
    step = owner.run_views.step(run.id)
    assert (step.state, step.reason) == ("stopped", "#1 is blocked: Not yet.")


def test_no_todo_may_come_to_wait_for_itself(plan, owner):
    for number, after in ((4, 1), (1, 4), (4, 5)):
        assert code_of(owner.todos.link, number, after) == "dependency_cycle"
    for number, parent in ((1, 1), (1, 4), (5, 3), (1, 5)):
        assert code_of(owner.todos.edit, number, parent=parent) == "dependency_cycle"
    assert code_of(owner.lifecycle.defer, 4, "todo_done:1") == "dependency_cycle"
    owner.todos.link(3, 2)
    assert ready(owner) == [2]


def test_a_parent_is_no_way_round_a_check_or_a_stop(plan, owner, alice):
    assert code_of(alice.todos.add, "Nothing", parent=2) == "owner_only"
    own = alice.todos.add("Mine", parent=1)
    assert code_of(alice.todos.edit, own, parent=None) == "owner_only"
    assert code_of(alice.todos.edit, own, is_optional=True) == "owner_only"
    alice.leases.claim(own)
    assert code_of(alice.todos.add, "Nothing", parent=own) == "owner_only"
    assert code_of(owner.todos.add, "Part", parent=own) == "todo_lease_conflict"
    owner.todos.edit(2, check_command="false")
    assert code_of(owner.todos.add, "Part", parent=2) == "is_parent"
    assert code_of(owner.todos.edit, 1, check_command="false") == "is_parent"


def test_a_todo_can_be_handed_to_the_owner_and_given_a_risk(plan, owner, alice):
    alice.leases.claim(2)
    handed = alice.todos.edit(2, kind="owner")
    assert (handed.stage, handed.holder) == ("needs_you", None)
    assert code_of(alice.todos.edit, 2, kind="agent") == "owner_only"
    assert owner.todos.edit(2, kind="agent").stage == "ready"
    alice.leases.claim(4)
    assert alice.todos.edit(4, risk="dangerous").open_gates == 1
    assert code_of(owner.todos.edit, 4, risk=None) == "risk_stays"


@pytest.mark.parametrize(
    "move",
    [
        lambda o: o.completion.complete(4),
        lambda o: o.lifecycle.drop(1),
        lambda o: o.todos.edit(4, parent=2),
        lambda o: o.todos.add("Part", parent=2),
    ],
)
def test_undo_puts_a_family_back(plan, owner, project, move):
    def picture():
        return [(t.status, t.stage, t.parent, t.children) for t in sorted(owner.views.todos())[:5]]

    before, since = picture(), project.last_event_id()
    move(owner)
    owner.undo.undo(owner.undo.move_since(since), "it")
    assert picture() == before


def test_undoing_a_completion_reopens_a_parent_that_has_closed_since(plan, owner, alice, project):
    since = project.last_event_id()
    owner.completion.complete(2)
    move = owner.undo.move_since(since)
    finish(alice, 4)
    owner.undo.undo(move, "it")
    assert (owner.views.todo(1).status, ready(owner)) == ("open", [2])


def test_counts_stay_true_through_any_moves_an_export_and_a_repair(owner, project):
    draw, db = random.Random(16), project.db
    moves = [
        lambda a, b: owner.todos.edit(a, parent=b),
        lambda a, b: owner.todos.edit(a, parent=b),
        lambda a, b: owner.todos.edit(a, parent=None, is_optional=b < 3),
        lambda a, b: owner.todos.link(a, b),
        lambda a, b: owner.todos.unlink(a, b),
        lambda a, _: owner.lifecycle.block(a),
        lambda a, _: owner.lifecycle.unblock(a),
        lambda a, _: owner.lifecycle.drop(a),
        lambda a, _: owner.lifecycle.reopen(a),
        lambda a, _: owner.lifecycle.reopen(a),
    ]
    with project.writing():
        for number in range(12):
            owner.todos.add(f"Todo {number}")
        for _ in range(400):
            with suppress(Refusal):
                draw.choice(moves)(draw.randint(1, 12), draw.randint(1, 12))
            assert health.miscounted(db) == []
            for todo in owner.views.todos():
                assert not todo.children or todo.is_closed != (
                    family.due_status(db, todo) == "open"
                )
        facts = "SELECT number, stage, unmet, children, closed_children, stops_above FROM todos"
        kept = db.execute(facts).fetchall()
        assert any(row[-1] for row in kept)
        with tables.scratch(2) as copy:
            columns = tables.every(copy)
            for table, row in tables.rows(db.connection):
                row.pop("id") if table == "todos" else None
                tables.Loader(copy, table, columns[table]).insert(row)
            assert copy.execute(facts).fetchall() == kept
        db.execute("UPDATE todos SET unmet = number % 3, stops_above = number % 2, children = 1")
        health.recount(db)
        assert db.execute(facts).fetchall() == kept
