import pytest

from loopx_kernel import Gated, NotAllowed
from tests.support.state import DAY, dump, refused


def test_ticking_on_a_gated_todo_spends_nothing_until_the_answer(project, owner, alice):
    """Failure case: Spinning on a human question."""
    todo = owner.todos.add("Migrate")
    gate = owner.gates.ask("May I migrate staging?", todos=[todo.id])
    before = dump(project)
    for _ in range(100):
        started = alice.turns.start()
        assert (started.should_run, started.decision.gate.id) == (False, gate.id)
        assert gate.name in started.decision.reason
    assert dump(project) == before
    owner.gates.approve(gate.id)
    assert alice.turns.start().todo.id == todo.id


def test_only_the_owners_yes_releases_gated_work(project, owner, alice, bob, clock):
    """Failure case: The agent answers its own question."""
    todo = owner.todos.add("Migrate")
    alice.leases.claim()
    gate = alice.gates.ask("May I?")
    for agent in (alice, bob):
        with refused(project, "owner_only", NotAllowed) as caught:
            agent.gates.approve(gate.id)
        assert caught.value.hint == ""
    clock.advance(DAY)
    assert owner.views.open_gates() == [gate]
    owner.gates.reject(gate.id, "Not this week")
    assert owner.views.todo(todo.id).status == "blocked"
    with refused(project, "todo_blocked"):
        alice.leases.claim(todo.id)
    with refused(project, "owner_only"):
        alice.lifecycle.unblock(todo.id)
    assert owner.lifecycle.unblock(todo.id).stage == "ready"


@pytest.mark.parametrize("who", ["owner", "alice"])
def test_no_route_finishes_a_gated_todo(project, owner, alice, who, request):
    """Failure case: A side door round the gate."""
    caller, todo = request.getfixturevalue(who), alice.todos.add("Migrate")
    alice.leases.claim()
    gate = owner.gates.ask("May it?", todos=[todo.id])
    for attempt in (
        lambda: caller.completion.complete(todo.id, "done"),
        lambda: caller.leases.claim(todo.id),
        lambda: caller.lifecycle.unblock(todo.id),
    ):
        with refused(project, "gated", Gated):
            attempt()
    for attempt in (
        lambda: caller.completion.complete(gate.id, "done"),
        lambda: caller.lifecycle.drop(gate.id),
        lambda: caller.lifecycle.block(gate.id),
        lambda: caller.lifecycle.supersede(gate.id, "Never mind"),
        lambda: caller.todos.edit(gate.id, title="May it rain?"),
    ):
        with refused(project, "is_gate", Gated):
            attempt()


def test_an_agent_cannot_drop_or_reword_its_way_past_a_gate(project, owner, alice):
    todo = alice.todos.add("Migrate")
    owner.todos.add("Backfill", after=[todo.id])
    gate = owner.gates.ask("May it?", todos=[todo.id])
    with refused(project, "gated"):
        alice.lifecycle.drop(todo.id)
    with refused(project, "owner_only"):
        alice.todos.edit(todo.id, title="Migrate production")
    assert alice.todos.add("Migrate").id == todo.id
    owner.gates.reject(gate.id)
    with refused(project, "owner_only"):
        alice.lifecycle.drop(todo.id)
    assert alice.lifecycle.supersede(todo.id, "Migrate anyway").status == "blocked"


def test_work_that_a_gate_does_not_cover_goes_on(owner, alice, bob):
    """Failure case: One question stops everyone."""
    gated = owner.todos.add("A")
    owner.todos.add("After A", after=[gated.id])
    free = owner.todos.add("B")
    gate = owner.gates.ask("May A?", todos=[gated.id])
    decision = alice.turns.should_run()
    assert (decision.todo.id, decision.gate.id) == (free.id, gate.id)
    alice.leases.claim()
    assert not bob.turns.should_run().should_run
    owner.gates.ask("Freeze?", whole_goal=True)
    assert alice.turns.should_run().state == "gated"


def test_a_gate_over_one_agent_stops_it_alone_and_never_lifts_the_budget(
    project, owner, alice, bob
):
    todo = owner.todos.add("Encode")
    gate = owner.gates.ask("May bob go on?", agent="bob")
    assert bob.turns.should_run().state == "gated"
    assert alice.turns.should_run().gate is None
    owner.goals.configure(slots=0)
    assert not alice.turns.should_run().should_run
    owner.goals.configure(slots=5)
    owner.gates.reject(gate.id)
    with refused(project, "gated"):
        bob.leases.claim(todo.id)
    owner.goals.resume()
    assert bob.turns.should_run().should_run


def test_rejecting_a_goal_wide_gate_pauses_the_goal(owner, alice):
    owner.todos.add("Encode")
    owner.gates.reject(alice.gates.ask("May work continue?").id)
    assert alice.turns.should_run().state == "paused"
    owner.goals.resume()
    assert alice.turns.should_run().should_run


def test_asking_frees_the_todo_and_lets_the_turn_be_settled(owner, alice, bob):
    todo = owner.todos.add("Migrate")
    alice.leases.claim()
    gate = alice.gates.ask("Which host?", options=["staging", "later"])
    assert alice.gates.ask("Which host?", options=["staging", "later"]) == gate
    assert [held.id for held in owner.views.held_by(gate)] == [todo.id]
    alice.turns.finish("Waiting for the answer")
    owner.gates.choose(gate.id, 1)
    assert bob.turns.start().todo.id == todo.id


def test_the_question_and_answer_reach_the_next_brief_word_for_word(owner, alice):
    todo = owner.todos.add("Migrate")
    question = "Freeze: may [b]work[/b] continue?\n  可以迁移吗？"
    gate = owner.gates.ask(question, options=["Yes, on staging", "no"], todos=[todo.id])
    owner.gates.choose(gate.id, "yes, ON staging", "Snapshot first;\nthen  go")
    brief = alice.turns.start().brief
    assert question in brief
    assert "Yes, on staging: Snapshot first;\nthen  go" in brief


def test_a_question_with_choices_is_approved_only_with_a_choice_or_words(project, owner):
    gate = owner.gates.ask("Which host?", options=["staging", "production"])
    for blank in ("", "  "):
        with refused(project, "choice_required"):
            owner.gates.approve(gate.id, blank)
    assert owner.gates.approve(gate.id, "Neither; use the laptop").note == "Neither; use the laptop"
    assert owner.gates.reject(owner.gates.ask("Which?", options=["a", "b"]).id).decision == "reject"


def test_an_answer_is_given_once(project, owner):
    gate = owner.gates.ask("Which?", options=["2", "1"])
    with refused(project, "unknown_option"):
        owner.gates.choose(gate.id, "3")
    answered = owner.gates.choose(gate.id, "1")
    assert answered.choice == "1"
    assert owner.gates.choose(gate.id, "1") == answered
    for attempt in (lambda: owner.gates.reject(gate.id), lambda: owner.lifecycle.reopen(gate.id)):
        with refused(project, "gate_answered"):
            attempt()


def test_a_todo_under_two_gates_needs_both(owner):
    todo = owner.todos.add("Migrate")
    first, second = (owner.gates.ask(text, todos=[todo.id]) for text in ("One?", "Two?"))
    owner.gates.approve(first.id)
    assert owner.views.todo(todo.id).stage == "waiting"
    owner.gates.approve(second.id)
    assert owner.views.todo(todo.id).stage == "ready"


def test_coming_after_a_gate_means_being_held_by_it(owner):
    gate = owner.gates.ask("May it?", agent="bob")
    todo = owner.todos.add("Migrate", after=[gate.id])
    owner.gates.reject(gate.id)
    assert owner.views.todo(todo.id).status == "blocked"


@pytest.mark.parametrize("risk", ["publishing", "production", "dangerous"])
def test_a_risky_todo_is_gated_when_made_and_again_when_replaced(owner, alice, risk):
    todo = alice.todos.add("Deploy", risk=risk)
    assert todo.stage == "waiting"
    owner.gates.approve(owner.views.open_gates()[0].id)
    assert alice.lifecycle.supersede(todo.id, "Deploy everywhere").open_gates == 1


def test_a_replacement_inherits_gates_check_and_place(owner, alice):
    earlier = owner.todos.add("Earlier")
    old = owner.todos.add("Old", check_command="false", priority=0, after=[earlier.id])
    later = owner.todos.add("Later", after=[old.id])
    sleeper = owner.lifecycle.defer(owner.todos.add("Sleeper").id, f"todo_done:{old.id}")
    gate = owner.gates.ask("May it?", todos=[old.id])
    new = owner.lifecycle.supersede(old.id, "New")
    assert owner.lifecycle.supersede(old.id, "New") == new
    assert (new.check_command, new.priority, new.unmet) == ("false", 0, 1)
    assert owner.views.detail(new.id).gates == [gate]
    assert owner.views.todo(later.id).unmet == 1
    assert owner.views.todo(sleeper.id).resume_when == f"todo_done:{new.id}"


def test_a_gate_over_the_goal_still_covers_it_when_its_topic_decides_a_todo(owner, alice):
    risky = owner.todos.add("Publish the package", topic="release")
    owner.todos.add("Write the notes")
    gate = alice.gates.ask("Is it time to release?", whole_goal=True, topic="release")
    assert alice.turns.should_run().state == "gated"
    owner.gates.approve(gate)
    assert owner.views.todo(risky).stage == "ready"
