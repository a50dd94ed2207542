import pytest

from loopx_kernel import CheckFailed, Successor, Unproven
from tests.support.cli import BIN
from tests.support.state import refused


def test_an_agent_completes_only_with_evidence(project, owner, alice, bob):
    todo = owner.todos.add("Encode")
    bob.leases.claim()
    bob.turns.finish("bob's own finding")
    bob.leases.release()
    alice.leases.claim()
    alice.evidence.report(note="starting")
    with refused(project, "evidence_required", Unproven):
        alice.completion.complete()
    alice.evidence.report(observation="15 tests pass")
    assert alice.completion.complete().todo.status == "done"
    assert owner.views.todo(todo.id).holder is None


def test_completing_an_unclaimed_todo_claims_it_and_is_charged(owner, alice):
    alice.completion.complete(owner.todos.add("Encode").id, "done")
    assert alice.turns.settle().quota.spent_slots == 1


def test_the_check_runs_in_the_project_and_must_exit_zero(folder, owner, alice):
    owner.goals.configure(check_command="echo looking; test -f done.txt")
    todo = owner.todos.add("Encode")
    with pytest.raises(CheckFailed) as caught:
        alice.completion.complete(todo.id, "I think so")
    assert "looking" in caught.value.output
    assert owner.views.todo(todo.id).stage == "running"
    with pytest.raises(CheckFailed):
        owner.completion.complete(todo.id)
    (folder / "done.txt").touch()
    assert alice.completion.complete(todo.id, "Now it is").check.passed


def test_a_todos_own_check_replaces_the_goals(owner):
    owner.goals.configure(check_command="false")
    for title, fields in {
        "Own": {"check_command": "true"},
        "Waived": {"check_command": ""},
        "The owner's": {"kind": "owner"},
    }.items():
        assert owner.completion.complete(owner.todos.add(title, **fields).id).todo.is_closed


def test_the_store_is_free_while_a_check_runs_and_the_rules_are_asked_again(owner, alice):
    ask = f"{BIN / 'loopx'} gate ask --text 'Sure?' --blocks-todo 1"
    todo = owner.todos.add("Encode", check_command=ask)
    with pytest.raises(Exception, match="waits for the owner's answer"):
        alice.completion.complete(todo.id, "done")
    assert not owner.views.todo(todo.id).is_closed


def test_a_check_that_was_changed_while_it_ran_proves_nothing(owner, alice):
    todo = owner.todos.add("Encode", check_command=f"{BIN / 'loopx'} todo update 1 --check false")
    with pytest.raises(Unproven, match="has not passed its check"):
        alice.completion.complete(todo.id, "done")


def test_no_check_runs_for_a_completion_that_is_refused_or_previewed(project, folder, owner, alice):
    todo = owner.todos.add("Encode", check_command="touch ran")
    with refused(project, "evidence_required"):
        alice.completion.complete(todo.id)
    with refused(project, "empty_text"):
        alice.completion.complete(todo.id, "done", successors=[Successor(" ")])
    with project.writing(preview=True):
        alice.completion.complete(todo.id, "done")
    assert not (folder / "ran").exists()


def test_a_passed_check_goes_stale_when_a_file_changes(project, folder, owner, alice):
    """Failure case: A verdict about other code."""
    todo = owner.todos.add("Encode", check_command="true")
    alice.leases.claim()
    passed = alice.completion.check()
    assert owner.views.stale([passed]) == set()
    (folder / "encoder.py").write_text("changed")
    assert owner.views.stale([passed]) == {passed.id}
    with refused(project, "stale_evidence"):
        alice.completion.complete(todo.id, "done", run_check=False)
    alice.completion.check()
    assert alice.completion.complete(todo.id, "done", run_check=False).todo.is_closed


def test_three_failing_checks_put_the_todo_behind_a_gate_and_others_go_on(owner, alice):
    failing = owner.todos.add("A", check_command="echo 2 tests fail; false")
    for number in range(3):
        assert alice.turns.start().todo.id == failing.id
        with pytest.raises(CheckFailed):
            alice.turns.finish(f"attempt {number}", done=True)
    (gate,) = owner.views.open_gates()
    assert "3 failed the check" in gate.question
    assert (gate.kind, gate.output) == ("stuck", "2 tests fail")
    for number in range(10):
        owner.todos.add(f"B{number}")
        alice.turns.start()
        alice.turns.finish("passes", done=True)
    assert owner.views.open_gates() == [gate]
    assert alice.turns.should_run().quota.unsettled_slots == 0


def test_nobody_reviews_their_own_work(project, folder, owner, alice, bob):
    """Failure case: The author reviews itself."""
    old = owner.todos.add("Encode")
    alice.leases.claim()
    todo = alice.lifecycle.supersede(old.id, "Encode better")
    with pytest.raises(Exception, match="cannot review"):
        alice.evidence.verdict(todo.id, True, "Looks great")
    assert owner.views.history()[-1].kind == "verdict_refused"
    alice.leases.claim()
    bob.evidence.verdict(todo.id, False, "Newlines break it")
    with refused(project, "verdict_not_passed"):
        alice.completion.complete(todo.id, "done")
    bob.evidence.verdict(todo.id, True, "Fixed")
    (folder / "encoder.py").write_text("changed")
    with refused(project, "stale_evidence"):
        alice.completion.complete(todo.id, "done")
    bob.evidence.verdict(todo.id, True, "Still fine")
    assert alice.completion.complete(todo.id, "done").todo.is_closed


def test_successors_are_made_with_the_completion_and_only_once(project, owner, alice, bob):
    todo = owner.todos.add("Encode", priority=0)
    successors = [
        Successor("Review it", review=True),
        Successor("Document it", assignee="bob"),
        Successor("Announce it", "owner"),
    ]
    first = alice.completion.complete(todo.id, "done", successors=successors)
    review, docs, announce = first.successors
    assert (review.excluded, review.priority) == (("alice",), 0)
    assert (docs.assignee, announce.stage) == ("bob", "needs_you")
    again = alice.completion.complete(todo.id, "done", successors=successors)
    assert (again.is_replay, again.successors) == (True, first.successors)
    with refused(project, "todo_closed"):
        alice.completion.complete(todo.id, "done", successors=[Successor("Another")])
    with refused(project, "owner_only"):
        alice.lifecycle.drop(review.id)
    with refused(project, "owner_only"):
        alice.lifecycle.supersede(review.id, "Skim it")
    assert not alice.turns.should_run().should_run
    assert "done" in bob.turns.start().brief


def test_repeating_a_finish_charges_once_and_touches_no_other_claim(owner, alice):
    first, second = owner.todos.add("One"), owner.todos.add("Two")
    alice.leases.claim(second.id)
    alice.leases.claim(first.id)
    alice.turns.finish("done", done=True)
    again = alice.turns.finish("done", done=True)
    assert (again.is_replay, again.quota.spent_slots) == (True, 2)
    assert not owner.views.todo(second.id).is_closed


def test_an_agent_cannot_shrink_the_goal(project, owner, alice):
    """Failure case: The goal shrank until it was done."""
    owner.goals.configure(check_command="make test")
    todo, other = owner.todos.add("Encode"), owner.todos.add("Hard part")
    owner.todos.link(other.id, todo.id)
    alice.leases.claim()
    for attempt in (
        lambda: alice.goals.configure(objective="Ship anything"),
        lambda: alice.goals.configure(check_command="true"),
        lambda: alice.goals.configure(notify_command="true"),
        lambda: alice.goals.configure(slots=1000),
        lambda: alice.goals.start("Mine", check_command="true"),
        lambda: alice.todos.edit(todo.id, check_command=""),
        lambda: alice.todos.edit(todo.id, write_scope=["**"]),
        lambda: alice.todos.add("Easy", check_command="true"),
        lambda: alice.todos.unlink(other.id, todo.id),
        lambda: alice.lifecycle.drop(todo.id),
        lambda: alice.lifecycle.drop(other.id),
        lambda: alice.agents.register(["alice"]),
        alice.goals.finish,
        alice.goals.archive,
    ):
        with refused(project, "owner_only"):
            attempt()
    replacement = alice.lifecycle.supersede(todo.id, "Encode a little")
    with refused(project, "owner_only"):
        alice.lifecycle.drop(replacement.id)
    for number in range(50):
        brief = alice.turns.start().brief
        alice.turns.finish(f"step {number} " * 200)
    assert "Ship CSV export without breaking imports" in brief
    assert "make test" in brief
