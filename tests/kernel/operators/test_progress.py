"""Healthy work is never called stuck, and a loop that gets nowhere still is."""

import time

import pytest

from loopx_kernel import CheckFailed
from tests.support.state import dump


@pytest.fixture(autouse=True)
def todo(owner):
    return owner.todos.add("Write the encoder")


def kinds(owner):
    return [gate.kind for gate in owner.views.open_gates()]


def test_widening_the_scope_is_part_of_the_turn(owner, alice):
    turn = alice.turns.start().turn
    for folder in "abc":
        claim = alice.leases.claim(1, write_scope=[f"{folder}/**"])
        assert claim.turn.id == turn.id
    assert claim.todo.lease_scope == ("a/**", "b/**", "c/**")
    assert alice.turns.should_run().should_run
    assert alice.turns.finish("All written").quota.spent_slots == 1


def test_claiming_the_same_scope_again_and_again_is_stuck(owner, alice):
    for _ in range(3):
        alice.leases.claim(1, write_scope=["a/**"])
    assert alice.turns.should_run().state == "gated"


@pytest.mark.parametrize(("words", "gates"), [("{} fail", []), ("Some fail", ["stuck"])])
def test_trying_the_check_is_no_failure_and_no_progress(owner, alice, words, gates):
    owner.goals.configure(check_command="date +%N >> check.log; false")
    for failures in (40, 30, 20, 10):
        alice.turns.start()
        assert alice.completion.check().passed is False
        alice.turns.finish(words.format(failures))
    assert kinds(owner) == gates


@pytest.mark.parametrize("writes_back", [True, False])
def test_changed_files_are_progress_whatever_the_words(owner, alice, folder, writes_back):
    for number in range(8):
        assert alice.turns.start().should_run
        (folder / f"part{number}").write_text("code")
        if writes_back:
            alice.turns.finish("All tests pass")
    for _ in range(3):
        assert alice.turns.start().should_run
        if writes_back:
            alice.turns.finish("All tests pass")
    assert not alice.turns.start().should_run
    assert kinds(owner) == ["stuck"]


def test_writing_the_same_file_again_is_no_progress(owner, alice, folder):
    turns = 0
    while alice.turns.start().should_run and (turns := turns + 1) < 20:
        (folder / "encoder.py").write_text("code")
        alice.turns.finish("Done")
    assert turns < 8


@pytest.mark.parametrize("peers_scope", [(), ("docs/**",)])
def test_a_peers_files_are_not_ones_own_progress(owner, alice, bob, folder, peers_scope):
    owner.todos.add("Write the guide", write_scope=peers_scope)
    (folder / "docs").mkdir()
    bob.turns.start(2)
    for number in range(4):
        alice.turns.start(1)
        (folder / f"docs/page{number}").write_text("words")
        alice.turns.finish("Thinking")
    assert kinds(owner) == ["stuck"]


def fail(agent, words):
    with pytest.raises(CheckFailed) as caught:
        agent.turns.finish(words, done=True)
    return caught.value.message


def test_quick_retries_are_one_try_but_not_for_ever(owner, alice):
    owner.goals.configure(check_command="false")
    alice.turns.start()
    assert all("2 tries are left" in fail(alice, f"try {n}") for n in range(3))
    assert kinds(owner) == []
    assert all("1 try is left" in fail(alice, f"try {n}") for n in range(3, 6))
    assert "No tries are left" in fail(alice, "try 6")
    assert kinds(owner) == ["stuck"]


def test_slow_retries_each_count(owner, alice, clock):
    owner.goals.configure(check_command="false")
    alice.turns.start()
    for number in range(3):
        fail(alice, f"try {number}")
        clock.advance(300)
    assert kinds(owner) == ["stuck"]


def test_only_a_gate_that_showed_a_failed_review_overrules_it(owner, alice, bob):
    risky = owner.todos.add("Deploy", risk="production")
    owner.gates.approve(owner.views.open_gates()[0])
    alice.turns.start(risky)
    alice.evidence.report(observation="Deployed")
    bob.evidence.verdict(risky, False, "It drops a table")
    again = alice.lifecycle.supersede(risky, "Deploy it")
    assert kinds(owner) == ["risk"]
    owner.gates.approve(owner.views.open_gates()[0])
    with pytest.raises(Exception, match="was not a pass"):
        alice.completion.complete(again, "Deployed again")

    while alice.turns.start(again).should_run:
        pass
    (stuck,) = owner.views.open_gates()
    assert "It drops a table" in stuck.context
    owner.gates.approve(stuck)
    assert alice.completion.complete(again, "Deployed at last").todo.status == "done"


@pytest.fixture(params=[True, False])
def has_worked(request, alice, folder):
    """Alice's third turn in a row that says nothing is about to be settled."""
    for _ in range(2):
        alice.turns.start()
        alice.evidence.report()
        alice.turns.settle()
    alice.turns.start()
    if request.param:
        time.sleep(0.02)  # Files keep a coarser clock.
        (folder / "encoder.py").write_text("code")
    alice.evidence.report()
    return request.param


def test_a_batch_is_judged_by_its_files_once_it_has_committed(project, owner, alice, has_worked):
    with project.writing():
        alice.turns.settle()
    assert kinds(owner) == ([] if has_worked else ["stuck"])


def test_a_preview_of_the_spend_foresees_the_gate(project, alice, has_worked):
    before = dump(project)
    assert alice.turns.settle(preview=True).todo.open_gates == (not has_worked)
    assert dump(project) == before
