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


def test_it_says_what_came_before_and_what_else_is_planned(owner, alice):
    first, hard = owner.todos.add("Write the encoder"), alice.todos.add("Handle UTF-16")
    alice.turns.start(first)
    alice.turns.finish("Added encode() in csv.py; 15 tests", done=True)
    alice.evidence.report(first, observation="It is 14 tests")
    alice.lifecycle.drop(hard, "Too hard")
    todo = owner.todos.add("Stream rows", after=[first, hard])
    owner.todos.add("Document the flags", after=[todo])
    lines = alice.turns.start().brief.splitlines()
    assert {
        "- #1 Write the encoder is done. alice: Added encode() in csv.py; 15 tests "
        "Corrected by alice: It is 14 tests",
        "- #2 Handle UTF-16 was dropped, and NOT done (Too hard).",
        "- #4 Document the flags",
    } <= set(lines)


def test_only_the_latest_checks_output_is_repeated(owner, alice):
    owner.todos.add(
        "Encode", check_command="echo run >> ../runs; echo row $(wc -l < ../runs); false"
    )
    alice.turns.start()
    for _ in range(3):
        alice.completion.check()
    brief = alice.views.brief(1)
    assert ["row 1" in brief, "row 2" in brief, "row 3" in brief] == [False, False, True]


@pytest.mark.parametrize("note", ["", "Use the csv module"])
def test_a_gate_that_only_restarted_the_loop_is_left_out_unless_it_has_words(owner, alice, note):
    owner.todos.add("Encode")
    for _ in range(4):
        gate = alice.turns.start().decision.gate
    owner.gates.approve(gate.id, note)
    brief = alice.turns.start().brief
    assert (gate.question in brief, note in brief) == (bool(note), True)
