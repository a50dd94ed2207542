import time

import pytest

from loopx_kernel import OverBudget, Stopped
from tests.support.state import DAY, HOUR, MINUTE, refused


def take_turn(agent, number, **spend):
    assert agent.turns.start().should_run
    return agent.turns.finish(f"step {number}", **spend)


@pytest.fixture(autouse=True)
def todo(owner):
    return owner.todos.add("Encode")


def test_a_new_goal_has_a_finite_budget(alice):
    budget = alice.turns.should_run().quota.budget
    assert (budget.allowed_slots, budget.window_seconds) == (100, DAY)


def test_the_window_rolls_and_says_when_budget_returns(project, owner, alice, clock):
    owner.goals.configure(slots=3)
    first = clock.now
    for number in range(3):
        take_turn(alice, number)
        clock.advance(HOUR + 7)
    decision = alice.turns.should_run()
    assert (decision.state, decision.quota.returns_at) == ("throttled", first + DAY)
    with refused(project, "throttled", OverBudget):
        alice.leases.claim()
    clock.now = first + DAY - 1
    assert alice.turns.should_run().hint.wait_seconds == 2
    clock.advance(1)
    assert alice.turns.should_run().quota.spent_slots == 2


def test_a_change_of_time_zone_grants_no_second_budget(owner, alice, monkeypatch):
    """Failure case: Missed or doubled wake-ups."""
    owner.goals.configure(slots=1)
    take_turn(alice, 1)
    try:
        for zone in ("Pacific/Kiritimati", "Etc/GMT+12"):
            monkeypatch.setenv("TZ", zone)
            time.tzset()
            assert alice.turns.should_run().state == "throttled"
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.mark.parametrize("name", ["slots", "compute", "max_turns", "max_tokens", "max_cost"])
def test_a_limit_of_zero_allows_nothing(project, owner, alice, name):
    owner.goals.configure(**{name: 0})
    assert alice.turns.should_run().state == "capped"
    with refused(project, "capped"):
        alice.completion.complete(1, "done without a claim")


@pytest.mark.parametrize(
    ("cap", "spend"),
    [
        ({"max_turns": 10}, {}),
        ({"max_tokens": 1000}, {"tokens": 100}),
        ({"max_cost": 1}, {"cost": 0.1}),
        ({"compute": 0.1}, {}),
    ],
)
def test_each_cap_stops_the_loop_exactly(owner, alice, cap, spend):
    owner.goals.configure(**cap)
    for number in range(10):
        take_turn(alice, number, **spend)
    assert not alice.turns.should_run().should_run
    assert [event.kind for event in owner.views.history()].count("loop_stopped") == 1


def test_no_turn_starts_after_the_deadline(owner, alice, clock):
    owner.goals.configure(deadline=clock.now + MINUTE)
    alice.turns.start()
    clock.advance(MINUTE)
    alice.turns.finish("made it")
    assert alice.turns.should_run().state == "capped"


def test_every_claim_reserves_a_slot_unless_it_repeats_a_turn_id(project, owner, alice):
    named = project.as_agent("alice", turn_instance_id="turn-1")
    first = named.leases.claim()
    assert named.leases.claim().turn == first.turn
    assert alice.leases.claim().turn != first.turn
    quota = alice.turns.should_run().quota
    assert (quota.spent_slots, quota.unsettled_slots) == (2, 2)
    another = owner.todos.add("Another")
    with refused(project, "turn_instance_reused"):
        named.leases.claim(another.id)


def test_a_settled_turns_id_buys_no_further_turn(project, owner):
    owner.goals.configure(slots=1)
    named = project.as_agent("alice", turn_instance_id="turn-1")
    named.turns.start()
    assert named.turns.start().should_run
    named.turns.finish("done for now")
    owner.goals.configure(slots=5)
    assert not named.turns.start().should_run


def test_a_turn_is_settled_once_and_only_after_a_writeback(project, alice):
    with refused(project, "no_turn"):
        alice.turns.settle()
    alice.leases.claim()
    with refused(project, "writeback_required"):
        alice.turns.settle()
    alice.evidence.report(observation="wrote it")
    assert not alice.turns.settle(slots=2).is_replay
    again = alice.turns.settle(slots=9)
    assert again.is_replay
    assert (again.quota.spent_slots, again.quota.unsettled_slots) == (2, 0)


def test_a_turn_that_was_let_in_settles_at_its_true_cost_whatever_happened(owner, alice):
    owner.goals.configure(slots=1)
    alice.turns.start()
    owner.goals.pause()
    owner.gates.ask("Stop?", whole_goal=True)
    assert alice.turns.finish("ran long", slots=50).quota.spent_slots == 50


def test_an_agent_left_off_the_roster_in_mid_turn_can_settle_and_no_more(project, owner, alice):
    alice.turns.start()
    owner.agents.register(["bob"])
    assert alice.turns.record_outcome().brief.startswith("Do not run.")
    with refused(project, "agent_not_registered"):
        alice.turns.finish("all done", done=True)
    assert alice.turns.finish("got this far", cost=2).quota.budget.cost == 2


def test_turns_that_never_report_count_and_end_in_a_gate(project, owner, alice, todo, clock):
    """Failure case: Turns that report nothing."""
    for number in range(3):
        assert project.as_agent(f"agent-{number}").turns.start().should_run
        clock.advance(HOUR)
    decision = alice.turns.should_run()
    assert (decision.state, decision.quota.unsettled_slots) == ("gated", 3)
    assert "3 brought no new evidence" in decision.gate.question
    owner.gates.approve(decision.gate.id)
    take_turn(alice, 1)
    assert alice.turns.finish("step 1").quota.spent_slots == 4


def test_claiming_again_and_again_is_stuck_too(project, owner, alice, todo):
    for _ in range(3):
        alice.leases.claim(todo.id)
    with pytest.raises(Exception, match="stuck after 3 turns"):
        alice.leases.claim(todo.id)
    assert len(owner.views.open_gates()) == 1


def test_repeating_old_evidence_is_no_progress(owner, alice):
    for text in ("a", "b", "a", "b", "a"):
        assert alice.turns.start().should_run
        alice.turns.finish(text)
    assert alice.turns.should_run().state == "gated"


def test_a_third_turn_in_progress_is_not_cut_short_by_a_peer(owner, alice, bob):
    for _ in range(3):
        alice.turns.start()
    assert bob.turns.should_run().state == "held"
    alice.turns.finish("at last", done=True)
    assert owner.views.open_gates() == []


def test_an_excused_turn_does_not_count_as_stuck(owner, alice):
    for _ in range(5):
        owner.turns.excuse(alice.turns.start().turn.id, "rate limited")
    assert alice.turns.should_run().should_run


def test_only_the_owner_refunds_and_only_once(project, owner, alice):
    turn = take_turn(alice, 1, slots=4, cost=2).turn
    with refused(project, "owner_only"):
        alice.turns.void(turn.id)
    owner.turns.void(turn.id, "The host crashed")
    again = owner.turns.void(turn.id)
    assert (again.is_replay, again.quota.spent_slots, again.quota.budget.cost) == (True, 0, 2)


def test_goals_that_agents_start_share_one_budget(project, owner, alice):
    def agent_in(goal_id):
        alice.goals.start("More work", goal_id)
        session = project.as_agent("alice", goal_id)
        session.todos.add("Work")
        return session

    first, second = agent_in("first"), agent_in("second")
    take_turn(first, 1, slots=100)
    assert second.turns.should_run().state == "throttled"
    with refused(project, "owner_only"):
        alice.goals.start("Rich", "third", slots=1000)
    project.as_owner("first").goals.configure(slots=150)
    assert first.turns.should_run().quota.spent_slots == 100
    assert second.turns.should_run().should_run


def test_a_pause_holds_until_the_owner_resumes(project, owner, alice, todo):
    """Failure case: Stop did not stop."""
    old_wake_up = project.as_agent("alice", turn_instance_id="turn-1")
    old_wake_up.turns.start()
    alice.goals.pause("Something looks wrong")
    assert not old_wake_up.turns.start().should_run
    for attempt in (
        old_wake_up.leases.claim,
        lambda: alice.leases.claim(todo.id),
        lambda: alice.completion.complete(todo.id, "done"),
    ):
        with refused(project, "paused", Stopped):
            attempt()
    with refused(project, "owner_only"):
        alice.goals.resume()
    assert alice.goals.start("A way round", "fresh").status == "paused"
    assert len(owner.goals.resume()) == 2


def test_the_wait_grows_while_nothing_changes_and_resets_on_a_change(owner, alice, todo, clock):
    """Failure case: Waiting as a hot loop."""
    owner.lifecycle.block(todo.id, "Vendor")
    waits = []
    for _ in range(4):
        hint = alice.turns.should_run().hint
        assert alice.agents.acknowledge_schedule(hint.rrule) == hint.apply_needed
        assert not alice.turns.should_run().hint.apply_needed
        waits.append(hint.wait_seconds // MINUTE)
        clock.advance(hint.wait_seconds)
    assert waits == [15, 30, 60, 60]
    owner.evidence.report(todo.id, note="The vendor replied")
    reset = alice.turns.should_run().hint
    assert (reset.wait_seconds, reset.rrule) == (15 * MINUTE, "FREQ=MINUTELY;INTERVAL=15")
    assert reset.reset_token != hint.reset_token
