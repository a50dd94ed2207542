import json

import pytest


def test_the_brief_has_all_that_a_fresh_agent_needs(owner, alice, bob):
    owner.goals.configure(write_scope=["src/**"], check_command="make test")
    todo = owner.todos.add("Quote newlines", description="See RFC 4180")
    bob.turns.start()
    bob.turns.record_outcome(next_action="Try the csv module")
    bob.turns.finish("Commas work")
    bob.leases.release()
    brief = alice.turns.start().brief
    for fact in (
        *("Ship CSV export without breaking imports", "src/**", "make test", "Quote newlines"),
        *("See RFC 4180", "Commas work", "Try the csv module"),
        f"loopx turn finish --goal-id ledger --agent-id alice --todo-id {todo.id} --evidence",
    ):
        assert fact in brief


@pytest.mark.parametrize("letter", ["x", "語", '"', "\x1b"])
def test_the_brief_stays_small_whatever_is_stored_and_says_what_it_cut(owner, alice, letter):
    owner.goals.configure(objective=letter * 4_000, check_command=letter * 4_000)
    todo = owner.todos.add(letter * 4_000, description=letter * 20_000)
    for number in range(8):
        gate = owner.gates.ask(f"{number}{letter * 3_999}", todos=[todo.id])
        owner.gates.approve(gate.id, letter * 4_000)
        owner.evidence.report(todo.id, observation=f"{number}{letter * 20_000}")
    brief = alice.turns.start().brief
    assert len(json.dumps(brief, ensure_ascii=False).encode()) <= 7_000
    for part in ("Objective", "Check", "The owner was asked", "The owner answered", "Report back"):
        assert part in brief
    assert f"loopx todo show {todo.id}" in brief


def test_a_long_objective_and_answer_come_whole_before_any_evidence(owner, alice):
    objective, question = "o" * 3_500, "q" * 2_000
    owner.goals.configure(objective=objective)
    todo = owner.todos.add("Encode", description="d" * 60_000)
    owner.gates.approve(owner.gates.ask(question, todos=[todo.id]).id, "Go ahead")
    brief = alice.turns.start().brief
    assert objective in brief
    assert f"{question}\nThe owner answered: approved: Go ahead" in brief


def test_a_huge_description_leaves_room_for_the_latest_evidence(owner, alice):
    todo = owner.todos.add("Encode", description="d" * 60_000)
    owner.evidence.report(todo.id, observation="Row 7 breaks the importer")
    assert "Row 7 breaks the importer" in alice.turns.start().brief
