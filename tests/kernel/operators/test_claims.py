import pytest

from loopx_kernel import Conflict, Fence, NotAllowed
from tests.support.state import HOUR, MINUTE, refused


def test_the_best_todo_is_chosen_by_priority_and_then_by_rank(owner, alice, bob):
    owner.todos.add("Later", priority="P3")
    first, second = owner.todos.add("First", priority=1), owner.todos.add("Second", priority=1)
    assert alice.leases.claim().todo.id == first.id
    assert bob.leases.claim().todo.id == second.id


def test_an_agent_is_offered_its_own_claim_before_anything_else(owner, alice):
    mine = owner.todos.add("Mine", priority=4)
    alice.leases.claim()
    owner.todos.add("Urgent", priority=0)
    assert alice.turns.should_run().todo.id == mine.id


def test_a_live_lease_keeps_peers_out(project, owner, alice, bob):
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    for attempt in (
        lambda: bob.leases.claim(todo.id),
        lambda: bob.evidence.report(todo.id, observation="mine now"),
        lambda: bob.completion.complete(todo.id, "done"),
        lambda: bob.leases.release(todo.id),
        lambda: bob.leases.renew(todo.id),
        lambda: bob.leases.transfer(todo.id, "bob"),
        lambda: owner.leases.claim(todo.id),
    ):
        with refused(project, "todo_lease_conflict", Conflict):
            attempt()
    assert bob.turns.should_run().state == "held"


def test_a_lease_lapses_with_no_write_and_a_peer_can_then_claim(owner, alice, bob, clock):
    """Failure case: Stuck in progress."""
    todo = owner.todos.add("Encode")
    assert alice.leases.claim().todo.lease_expires == clock.now + 45 * MINUTE
    assert bob.turns.should_run().hint.wait_seconds == 10 * MINUTE
    clock.advance(45 * MINUTE)
    assert owner.views.todo(todo.id).live_holder(clock.now) is None
    assert bob.leases.claim().todo.holder == "bob"


def test_the_holders_writes_renew_its_lease(owner, alice, clock):
    owner.todos.add("Encode")
    alice.leases.claim(ttl_seconds=600)
    clock.advance(500)
    assert alice.evidence.report(note="halfway").lease_expires == clock.now + 600


def test_a_holder_that_slept_carries_on_unless_a_peer_has_claimed(
    project, owner, alice, bob, clock
):
    """Failure case: Sleep makes a live worker look dead."""
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    clock.advance(8 * HOUR)
    assert alice.evidence.report(observation="still here").live_holder(clock.now) == "alice"
    clock.advance(8 * HOUR)
    bob.leases.claim()
    spent = bob.turns.should_run().quota.spent_slots
    clock.advance(-16 * HOUR)
    with refused(project, "todo_lease_conflict"):
        alice.evidence.report(todo.id, observation="too late")
    assert bob.turns.should_run().quota.spent_slots == spent == 2


def test_a_turn_that_lost_its_todo_can_still_be_settled(owner, alice, bob, clock):
    owner.todos.add("Encode")
    alice.leases.claim()
    clock.advance(HOUR)
    expires = bob.leases.claim().todo.lease_expires
    alice.turns.record_outcome()
    assert alice.turns.settle(tokens=900).quota.budget.tokens == 900
    assert owner.views.todo(1).lease_expires == expires


def test_the_owner_takes_a_lease_back_and_its_holder_is_then_refused(project, owner, alice):
    todo = owner.todos.add("Encode")
    alice.leases.claim()
    assert owner.leases.release(todo.id).stage == "ready"
    with refused(project, "not_holder"):
        alice.evidence.report(observation="unaware")


def test_leases_never_overlap_in_write_scope(project, owner, alice, bob):
    owner.todos.add("All of src", write_scope=["src/**"])
    one_file = owner.todos.add("One file", write_scope=["src/a.py"])
    docs = owner.todos.add("Docs", write_scope=["docs/**"])
    alice.leases.claim()
    with refused(project, "write_scope_conflict"):
        bob.leases.claim(one_file.id)
    assert bob.leases.claim().todo.id == docs.id
    with refused(project, "write_scope_conflict"):
        owner.todos.edit(docs.id, write_scope=["**"])


def test_scopes_conflict_across_goals(project, owner, alice):
    owner.todos.add("Here", write_scope=["src/**"])
    alice.leases.claim()
    owner.goals.start("Another", "other")
    project.as_owner("other").todos.add("There", write_scope=["src/a.py"])
    assert project.as_agent("bob", "other").turns.should_run().state == "held"


def test_a_lapsed_lease_that_made_way_is_not_revived(project, owner, alice, bob, clock):
    wide = owner.todos.add("Wide", write_scope=["src/**"])
    narrow = owner.todos.add("Narrow", write_scope=["src/a.py"])
    alice.leases.claim(wide.id)
    clock.advance(HOUR)
    bob.leases.claim(narrow.id)
    clock.advance(-HOUR)
    with refused(project, "not_holder"):
        alice.evidence.report(wide.id, observation="woke up")


def test_a_goals_scope_bounds_its_todos_and_leases(project, owner, alice):
    owner.goals.configure(write_scope=["src/**"])
    todo = owner.todos.add("Inside", write_scope=["src/csv/*.py"])
    for attempt in (
        lambda: owner.todos.add("Outside", write_scope=["docs/**"]),
        lambda: alice.leases.claim(todo.id, write_scope=["**"]),
        lambda: owner.goals.configure(write_scope=["docs/**"]),
    ):
        with refused(project, "outside_goal_scope"):
            attempt()


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"assignee": "bob"}, "assigned_to_peer"),
        ({"excluded": ["alice"]}, "agent_excluded"),
        ({"capabilities": ["gpu"]}, "missing_capability"),
        ({"kind": "owner"}, "not_agent_work"),
    ],
)
def test_work_for_others_is_passed_over_and_refused(project, owner, alice, fields, code):
    theirs = [owner.todos.add(f"Theirs {n}", priority=0, **fields) for n in range(3)]
    assert not alice.turns.should_run().should_run
    mine = owner.todos.add("Mine", priority=4, capabilities=["shell"])
    owner.todos.add("Mine too", priority=4)
    assert alice.turns.should_run().todo.id == mine.id
    with refused(project, code, NotAllowed):
        alice.leases.claim(theirs[0].id)


def test_declaring_a_capability_opens_its_work_and_wakes_what_waited(owner, alice):
    training = owner.todos.add("Train", capabilities=["gpu"])
    sleeper = owner.lifecycle.defer(owner.todos.add("Tune").id, "capacity_available:gpu")
    alice.agents.declare(["gpu"])
    assert alice.leases.claim().todo.id == training.id
    assert owner.views.todo(sleeper.id).stage == "ready"


def test_a_first_claim_registers_an_agent_until_the_roster_is_fixed(project, owner, alice, bob):
    for title in ("One", "Two"):
        owner.todos.add(title)
    alice.leases.claim()
    assert [agent.id for agent in owner.views.agents()] == ["alice"]
    owner.agents.register(["alice"])
    for attempt in (bob.turns.should_run, bob.leases.claim, lambda: bob.todos.add("Mine")):
        with refused(project, "agent_not_registered"):
            attempt()
    owner.agents.unregister(["alice"])
    assert bob.leases.claim().todo.title == "Two"


def test_acquiring_with_the_same_key_changes_nothing(project, owner, alice, bob, clock):
    todo = owner.todos.add("Encode")
    first = alice.leases.acquire(todo.id, "job-1", ttl_seconds=60)
    clock.advance(5)
    again = alice.leases.acquire(todo.id, "job-1", ttl_seconds=60)
    assert again.is_replay
    assert (again.todo, again.turn) == (first.todo, first.turn)
    with refused(project, "idempotency_key_reuse"):
        alice.leases.acquire(todo.id, "job-1", ttl_seconds=90)
    for agent in (alice, bob):
        with refused(project, "todo_lease_conflict"):
            agent.leases.acquire(todo.id, "job-2")


def test_renewing_and_transferring_raise_the_version_that_fences_writes(project, owner, alice, bob):
    todo = owner.todos.add("Encode")
    alice.leases.acquire(todo.id, "job-1")
    assert alice.leases.renew().lease_version == 2
    with refused(project, "version_mismatch"):
        project.as_agent("alice", fence=Fence("job-1", 1)).evidence.report(note="stale")
    moved = alice.leases.transfer(todo.id, "bob", key="job-2")
    assert (moved.holder, moved.lease_version, moved.lease_key) == ("bob", 3, "job-2")
    bob.completion.complete(todo.id, "finished")
    assert bob.turns.should_run().quota.spent_slots == 2


def test_a_lease_cannot_be_handed_to_an_agent_that_could_not_claim(project, owner, alice):
    todo = owner.todos.add("Review", excluded=["bob"])
    alice.leases.claim()
    with refused(project, "agent_excluded"):
        alice.leases.transfer(todo.id, "bob")


@pytest.mark.parametrize("seconds", [0, -1, 86_401, 1.5, float("nan")])
def test_a_lease_has_a_bounded_length(project, owner, alice, seconds):
    owner.todos.add("Encode")
    with refused(project, "invalid_ttl"):
        alice.leases.claim(ttl_seconds=seconds)
