"""Undo puts back what a move changed, unless an agent has acted on it."""

import pytest

from loopx_kernel import Conflict
from tests.support.state import refused


def move(owner, act):
    with owner.project.writing():
        start = owner.project.last_event_id()
        act(owner)
        return owner.undo.move_since(start)


def state(owner):
    """What the owner and agents can see, without the counters that only ever rise."""
    counters = {"version": 0, "lease_version": 0, "last_turn": None, "judged_after": 0}
    todos = [todo for todo in owner.views.todos() if todo.reason != "undone"]
    goal = owner.views.goal()._replace(version=0, last_change=0)
    return (
        sorted(todo._replace(**counters) for todo in todos),
        owner.views.open_gates(),
        goal,
        owner.views.decision().quota.budget,
    )


@pytest.fixture
def owner(project, alice):
    """1 is ready, 2 comes after it, 3 sleeps on it, 4 is held, 5 is behind gate 6, 7 is done."""
    owner = project.as_owner("ledger")
    owner.todos.add("Ready")
    owner.todos.add("After", after=[1])
    owner.lifecycle.defer(owner.todos.add("Asleep").number, "todo_done:1")
    alice.leases.claim(owner.todos.add("Held", write_scope=["src/**"]).number)
    owner.gates.ask("May it?", todos=[owner.todos.add("Gated").number])
    owner.completion.complete(owner.todos.add("Done").number)
    owner.todos.add("Also ready", priority=3)
    return owner


MOVES = {
    "add": lambda o: o.todos.add("New", after=[1]),
    "edit": lambda o: o.todos.edit(1, title="Other", priority=0, write_scope=["a/**"]),
    "reorder": lambda o: o.todos.reorder(1, 1),
    "link": lambda o: o.todos.link(1, 4),
    "unlink": lambda o: o.todos.unlink(2, 1),
    "block a held todo": lambda o: o.lifecycle.block(4, "No"),
    "defer": lambda o: o.lifecycle.defer(1, "resume_at:2h"),
    "unblock": lambda o: o.lifecycle.unblock(3),
    "claim": lambda o: o.leases.claim(1),
    "take back": lambda o: o.leases.release(4),
    "complete": lambda o: o.completion.complete(1, "Seen"),
    "drop": lambda o: o.lifecycle.drop(1),
    "supersede": lambda o: o.lifecycle.supersede(1, "Instead"),
    "reopen": lambda o: o.lifecycle.reopen(7),
    "approve": lambda o: o.gates.approve(6, "Fine"),
    "reject": lambda o: o.gates.reject(6),
    "pause": lambda o: o.goals.pause(),
    "finish": lambda o: o.goals.finish(),
    "configure": lambda o: o.goals.configure(slots=5, write_scope=["src/**"], max_cost=2),
}


@pytest.mark.parametrize("name", MOVES)
def test_undo_restores_what_was_there_and_is_logged(owner, project, name):
    before = state(owner)
    made = move(owner, MOVES[name])
    assert state(owner) != before
    owner.undo.undo(made, name)
    assert state(owner) == before
    assert owner.views.history()[-1][5:8] == ("owner", "move_undone", name)
    if name not in ("link", "unlink"):
        with pytest.raises(Conflict):
            owner.undo.undo(made, name)


@pytest.mark.parametrize(
    ("name", "claimed"),
    [("edit", 1), ("take back", 4), ("complete", 2), ("complete", 3), ("approve", 5), ("add", 1)],
)
def test_undo_is_refused_once_an_agent_has_acted_on_the_move(owner, project, bob, name, claimed):
    made = move(owner, MOVES[name] if name != "add" else lambda o: o.todos.add("New"))
    bob.leases.claim(9 if name == "add" else claimed)
    with refused(project, "cannot_undo") as caught:
        owner.undo.undo(made, name)
    assert "bob has acted" in caught.value.message


def test_a_raised_budget_that_was_spent_from_stays(owner, project, bob):
    made = move(owner, lambda o: o.goals.configure(slots=200))
    bob.leases.claim(1)
    with refused(project, "cannot_undo"):
        owner.undo.undo(made, "")


def test_work_elsewhere_does_not_stand_in_the_way(owner, bob):
    made = move(owner, MOVES["defer"])
    bob.leases.claim(8)
    owner.undo.undo(made, "")
    assert owner.views.todo(1).stage == "ready"


def test_an_agent_whose_lease_came_back_carries_on(owner, alice):
    owner.undo.undo(move(owner, MOVES["take back"]), "")
    assert alice.completion.complete(4, "Done after all").todo.status == "done"


def test_a_lease_does_not_come_back_over_one_given_since(owner, project, bob):
    made = move(owner, MOVES["take back"])
    bob.leases.claim(1, write_scope=["src/app.py"])
    with refused(project, "write_scope_conflict"):
        owner.undo.undo(made, "")


def test_undo_does_not_close_a_todo_that_has_been_gated(owner, project):
    """Failure case: A side door round the gate."""
    made = move(owner, MOVES["reopen"])
    owner.gates.ask("Is it really done?", todos=[7])
    with refused(project, "gated"):
        owner.undo.undo(made, "")


def test_a_later_change_is_not_overwritten(owner, project):
    made = move(owner, MOVES["edit"])
    owner.todos.edit(1, title="From another terminal")
    with refused(project, "cannot_undo"):
        owner.undo.undo(made, "")


def test_only_the_owner_may_undo(owner, project, alice):
    made = move(owner, MOVES["pause"])
    with refused(project, "owner_only"):
        alice.undo.undo(made, "")


def test_undoing_a_rewording_tells_the_holder_the_old_words(owner, alice):
    todo = alice.turns.start(owner.todos.add("Write the encoder")).todo
    owner.undo.undo(move(owner, lambda o: o.todos.edit(todo, title="Write the decoder")), "Edited")
    assert alice.receive_notes()[-1].text == "This todo now reads: Write the encoder"
