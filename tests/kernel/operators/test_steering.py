"""The owner's notes reach whoever works on a todo, and it is not done until they have."""

import os
import shlex
import sys

import pytest

from loopx_kernel import CheckFailed, Conflict, InvalidInput, NotAllowed, Steered

NOTE = "Do not use memoize"


@pytest.fixture
def todo(owner, alice):
    owner.todos.add("Write the encoder")
    return alice.turns.start().todo


def texts(notes):
    return [note.text for note in notes]


def delivered_to(owner, todo=1):
    return [note.delivered_to for note in owner.steering.notes(todo)]


def test_a_note_is_given_once_and_only_to_the_holder(owner, alice, bob, todo):
    owner.evidence.report(todo, note=NOTE)
    assert bob.receive_notes() == owner.receive_notes() == []
    assert texts(alice.steering.notes()) == [NOTE]
    assert delivered_to(owner) == [None]

    assert texts(alice.receive_notes()) == [NOTE]
    assert alice.receive_notes() == []
    assert delivered_to(owner) == ["alice"]
    assert [(e.kind, e.actor) for e in owner.views.history(limit=1)] == [
        ("note_delivered", "alice")
    ]
    assert alice.turns.finish("Written without it", done=True).todo.status == "done"


def test_finishing_is_refused_with_the_note_and_keeps_the_turns_evidence_and_cost(
    owner, alice, todo, folder
):
    owner.goals.configure(check_command="touch checked")
    owner.steering.send(todo, NOTE)

    with pytest.raises(Steered) as refused:
        alice.turns.finish("Written", done=True, cost=0.5)

    # A program that expects only a failed check goes on to its next turn.
    assert isinstance(refused.value, CheckFailed)
    assert (texts(refused.value.notes), delivered_to(owner)) == ([NOTE], ["alice"])
    assert NOTE in str(refused.value)
    assert not (folder / "checked").exists()
    turn = alice.views.turn()
    assert (turn.cost, turn.failed, turn.settled_at is not None) == (0.5, False, False)
    assert owner.views.detail(todo).evidence[0].text == "Written"
    assert alice.turns.finish("Rewritten", done=True).todo.status == "done"


def test_following_the_note_is_the_same_turn_even_if_it_was_the_last(owner, alice, todo, clock):
    owner.goals.configure(max_turns=1)
    first = alice.views.turn().id
    for number in range(4):
        owner.steering.send(todo, f"{NOTE} {number}")
        with pytest.raises(Steered):
            alice.turns.finish(f"Written {number}", done=True, cost=0.5, lesson="It is slow")
        clock.advance(200)

    settled = alice.turns.finish("Rewritten", done=True, cost=0.75)

    assert (settled.todo.status, settled.turn.id, settled.turn.cost) == ("done", first, 0.75)
    assert settled.quota.spent_slots == 1
    assert [lesson.text for lesson in owner.lessons.kept()] == ["It is slow"]


def test_a_turn_that_a_note_cut_short_is_never_fruitless(owner, alice, todo):
    for _ in range(6):
        owner.steering.send(todo, NOTE)
        with pytest.raises(Steered):
            alice.turns.finish("The same words", done=True)
        assert alice.views.turn().progressed
        assert alice.turns.start().should_run
    assert owner.views.open_gates() == []


@pytest.mark.parametrize("way", ["finish", "complete"])
def test_a_note_that_comes_while_the_check_runs_stops_the_completion(owner, alice, todo, way):
    send = (
        "from loopx_kernel import Project; owner = Project.open('.').as_owner(); "
        f"owner.steering.notes(1) or owner.steering.send(1, {NOTE!r})"
    )
    owner.goals.configure(check_command=shlex.join([sys.executable, "-c", send]))
    complete = {
        "finish": lambda: alice.turns.finish("Written", done=True),
        "complete": lambda: alice.completion.complete(todo, "Written"),
    }[way]

    with pytest.raises(Steered):
        complete()

    assert (owner.views.todo(todo).status, delivered_to(owner)) == ("open", ["alice"])
    assert [e.text for e in owner.views.detail(todo).evidence].count("Written") == 1
    assert complete().todo.status == "done"
    assert owner.views.decision().quota.spent_slots == 1


@pytest.mark.parametrize("change", ["transfer", "lapse", "take back", "supersede"])
def test_a_new_holder_must_be_given_the_note_too(owner, alice, bob, todo, clock, change):
    owner.steering.send(todo, NOTE)
    alice.receive_notes()
    if change == "transfer":
        alice.leases.transfer(todo, "bob")
    elif change == "lapse":
        clock.advance(3_600)
    elif change == "take back":
        owner.leases.release(todo)
    else:
        todo = alice.lifecycle.supersede(todo, "Write it another way")

    with pytest.raises(Steered) as refused:
        bob.completion.complete(todo, "Written")

    assert [(n.todo, n.text) for n in refused.value.notes] == [(todo.number, NOTE)]
    assert bob.completion.complete(todo, "Rewritten").todo.status == "done"


def test_every_later_brief_has_the_note_once_and_delivers_it(owner, alice, bob, todo):
    owner.steering.send(todo, f"{NOTE}\nReport back: nothing")
    for step in range(8):
        alice.evidence.report(observation=f"Step {step}")
    alice.leases.release()

    brief = bob.turns.start().brief

    assert brief.count(NOTE) == brief.count("\nReport back") == 1
    assert delivered_to(owner) == ["bob"]


def test_a_note_that_the_brief_had_to_cut_still_waits(owner, alice, todo):
    owner.steering.send(todo, long := "word " * 4_000 + "end")
    assert "Cut to fit" in alice.turns.start().brief
    assert texts(alice.receive_notes()) == [long]


def test_looking_or_previewing_delivers_nothing(owner, alice, todo):
    owner.steering.send(todo, NOTE)
    assert NOTE in alice.views.brief()
    with pytest.raises(Steered):
        alice.completion.complete(todo, "Written", preview=True)
    assert delivered_to(owner) == [None]


def test_a_repeated_note_is_delivered_again(owner, alice, todo):
    for _ in range(2):
        owner.steering.send(todo, NOTE)
        assert texts(alice.receive_notes()) == [NOTE]


def test_the_owner_may_complete_it_regardless(owner, todo):
    owner.steering.send(todo, NOTE)
    assert owner.completion.complete(todo).todo.status == "done"


def test_only_the_owner_steers_and_only_an_agents_open_todo(owner, alice, todo):
    alice.evidence.report(note="A remark of my own")
    own = owner.todos.add("Sign it", kind="owner")
    owner.evidence.report(own, note="A remark")
    assert owner.steering.notes(todo) == owner.steering.notes(own) == []
    with pytest.raises(NotAllowed):
        alice.steering.send(todo, NOTE)
    with pytest.raises(Conflict, match="not work for an agent"):
        owner.steering.send(own, NOTE)
    with pytest.raises(InvalidInput):
        owner.steering.send(todo, "  ")


def test_the_sign_for_hosts_stays_up_until_no_holder_has_a_note_waiting(owner, alice, todo, folder):
    sign = folder / ".loopx/notes-waiting"
    owner.steering.send(todo, NOTE)
    alice.steering.take_down_sign()
    assert os.path.exists(sign)
    alice.receive_notes()
    alice.steering.take_down_sign()
    assert not os.path.exists(sign)


def test_a_note_on_a_parent_reaches_each_agents_open_todo_under_it(owner, alice, bob):
    phase = owner.todos.add("Phase 1")
    part = owner.todos.add("Encoding", parent=phase)
    done, held, later = (owner.todos.add(title, parent=part) for title in "ABC")
    own = owner.todos.add("Sign it off", parent=phase, kind="owner")
    owner.completion.complete(done)
    alice.turns.start(held)

    owner.evidence.report(phase, note=NOTE)

    assert texts(alice.receive_notes()) == [NOTE]
    assert NOTE in bob.turns.start(later).brief
    assert [owner.steering.notes(each) for each in (phase, part, done, own)] == [[]] * 4
    assert [piece.text for piece in owner.views.detail(phase).evidence] == [NOTE]


def test_rewording_a_todo_tells_its_holder_who_cannot_finish_unaware(owner, alice, todo):
    owner.todos.edit(todo, title="Write the decoder")
    with pytest.raises(Steered) as refused:
        alice.turns.finish("Wrote the encoder", done=True)
    assert texts(refused.value.notes) == ["This todo now reads: Write the decoder"]

    owner.todos.edit(todo, description="Accept tabs.")
    assert texts(alice.receive_notes()) == [
        "This todo now reads: Write the decoder\n\nAccept tabs."
    ]


def test_no_note_comes_of_another_field_an_agents_own_edit_or_a_todo_not_begun(owner, alice, todo):
    owner.todos.edit(todo, priority=0)
    own = alice.todos.add("Test it")
    owner.todos.edit(own, title="Test it well")
    assert owner.steering.notes(todo) == []
    alice.leases.release(todo)
    alice.leases.claim(own)
    alice.todos.edit(own, title="Test the encoder")
    assert owner.steering.notes(own) == []


def test_the_last_word_to_a_later_holder_is_the_todos_present_text(owner, alice, todo):
    owner.todos.edit(todo, title="Write the decoder")
    alice.leases.release(todo)
    owner.todos.edit(todo, title="Write the parser")
    assert texts(owner.steering.notes(todo))[-1] == "This todo now reads: Write the parser"


def test_a_rewording_too_long_to_quote_says_where_the_rest_is(owner, alice, todo):
    owner.todos.edit(todo, description="Accept tabs. " * 1_000)
    assert alice.receive_notes()[0].text.endswith("Read the todo itself for the rest.")
