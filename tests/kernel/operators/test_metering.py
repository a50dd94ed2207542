"""A cap binds on the figures that come, however late, or the loop stops to ask."""

import pytest

from loopx_kernel import Gated
from tests.support.state import refused


@pytest.fixture(autouse=True)
def capped(owner):
    owner.goals.configure(max_cost=10)
    for number in range(40):
        owner.todos.add(f"Step {number}")


def turn(agent, **figures):
    if started := agent.turns.start().should_run:
        agent.turns.finish("Done", done=True, **figures)
    return started


def test_a_late_cost_counts_once(owner, alice):
    turn(alice)
    for _ in range(2):
        assert alice.turns.settle(cost=50).quota.budget.cost == 50
    assert alice.turns.settle().turn.cost == 50
    assert alice.turns.should_run().state == "capped"
    assert owner.views.open_gates() == []


def test_a_cost_of_zero_is_a_figure(alice):
    assert all(turn(alice, cost=0) for _ in range(6))


def test_a_turn_without_its_cost_stops_the_loop_once_and_the_answer_bounds_it(owner, alice, bob):
    assert [turn(alice, tokens=5), turn(alice), turn(bob)] == [True, False, False]
    (gate,) = owner.views.open_gates()
    assert gate.kind == "unmetered" and "cost" in gate.question
    owner.gates.choose(gate, "10 more turns")
    assert sum(turn(alice) for _ in range(20)) == 10
    assert (alice.turns.should_run().state, owner.views.open_gates()) == ("capped", [])


@pytest.mark.parametrize("words", ["2", "2 more turns", "2 Turns.", "2 more"])
def test_a_number_of_turns_may_be_given_in_words(owner, alice, words):
    owner.gates.approve(alice.metering.require(tokens=True, cost=False), words)
    assert sum(turn(alice) for _ in range(12)) == 2


@pytest.mark.parametrize("words", ["a few", "2 dollars", "not 2 more turns", "-2", "1.5"])
def test_words_that_give_no_number_of_turns_leave_the_gate_open(project, owner, alice, words):
    gate = alice.metering.require(tokens=True, cost=False)
    with refused(project, "choice_required"):
        owner.gates.approve(gate, words)


def test_working_on_without_a_claim_is_no_way_round(owner, alice):
    alice.turns.start()
    alice.turns.finish("Part 1")
    with pytest.raises(Gated):
        alice.turns.finish("Part 2")
    assert [gate.kind for gate in owner.views.open_gates()] == ["unmetered"]


def test_completing_without_a_claim_is_no_way_round(alice):
    alice.completion.complete(1, "Done")
    with pytest.raises(Gated):
        alice.completion.complete(2, "Done")


def test_a_new_name_for_each_turn_is_no_way_round(project):
    assert sum(turn(project.as_agent(f"agent-{number}")) for number in range(20)) == 5


def test_a_peers_figure_may_take_a_moment(owner, alice, bob, clock):
    turn(alice)
    assert turn(bob, cost=1)
    clock.advance(600)
    assert not turn(bob, cost=1)


def test_turns_from_before_the_cap_owe_nothing(owner, alice):
    owner.goals.configure(max_cost=None)
    turn(alice)
    owner.goals.configure(max_cost=5)
    assert turn(alice, cost=1)


def test_after_a_rejection_it_asks_again(owner, alice):
    gate = alice.metering.require(tokens=True, cost=False)
    owner.gates.reject(gate)
    owner.goals.resume()
    assert [turn(alice), turn(alice)] == [True, False]


def test_an_agent_meters_only_its_own_turns(project, alice, bob):
    opened = alice.turns.start().turn
    with refused(project, "owner_only"):
        bob.metering.record(opened.id, cost=99)
