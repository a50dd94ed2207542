"""Sending a note from the board, and seeing that it was delivered."""

import pytest

NOTE = "Do not use memoize"


async def test_i_sends_a_note_and_the_card_says_when_it_has_arrived(board, owner, alice, bob):
    todo = owner.todos.add("Write the encoder")
    alice.turns.start()
    async with board() as b:
        await b.go_to(todo)
        await b.press("i")
        assert "alice gets it" in b.text and "Deliver" not in b.text
        await b.type(NOTE)
        await b.press("enter")
        assert "✉ note waiting" in b.text
        assert [note.text for note in alice.receive_notes()] == [NOTE]
        await b.sync()
        assert "✉ note delivered" in b.text

        alice.leases.transfer(todo, "bob")
        await b.sync()
        assert "✉ note waiting" in b.text
        await b.press("enter")
        assert "not yet to bob" in b.text


@pytest.mark.parametrize(("keys", "interrupts"), [((), False), (("tab", "right"), True)])
async def test_a_runs_worker_can_be_interrupted(board, owner, project, keys, interrupts):
    todo = owner.todos.add("Write the encoder")
    project.as_agent("runner").turns.start()
    async with board() as b:
        await b.go_to(todo)
        await b.press("i")
        await b.type(NOTE)
        await b.press(*keys, "ctrl+s")
    assert [(n.text, n.interrupts) for n in owner.steering.notes(todo)] == [(NOTE, interrupts)]


async def test_a_note_that_comes_too_late_says_so_and_keeps_its_words(board, owner, alice):
    todo = owner.todos.add("Write the encoder")
    alice.turns.start()
    async with board() as b:
        await b.go_to(todo)
        await b.press("i")
        await b.type(NOTE)
        alice.turns.finish("Written", done=True)
        await b.press("enter")
        assert "No agent would get a note on #1: it is done" in b.text and NOTE in b.text
    assert owner.steering.notes(todo) == []
