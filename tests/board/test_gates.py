"""Answering and asking gates."""

import pytest

from loopx_tui.board.dialogs import gate as gate_dialog


@pytest.fixture
def asked(owner, alice):
    todo = owner.todos.add("Migrate the table")
    alice.leases.claim(todo.number)
    alice.evidence.report(observation="The dry run took 40 s")
    return alice.gates.ask("May I run it on staging?", options=["now", "tonight"])


@pytest.fixture
def quick_reader(monkeypatch):
    monkeypatch.setattr(gate_dialog, "READING_SECONDS", 0)


async def test_the_dialog_has_what_a_decision_needs(board, asked, clock):
    clock.advance(720)
    async with board(size=(80, 24)) as b:
        assert "1 needs you" in b.text
        await b.press("a")
        for part in ("May I run it on staging?", "alice asked 12m ago", "2  tonight"):
            assert part in b.text
        assert "#1 Migrate the table" in b.text.split("HOLDS BACK")[1]
        assert "The dry run took 40 s" in b.text.split("RECENT EVIDENCE")[1]


@pytest.mark.parametrize(
    ("key", "answer", "stage"),
    [("n", "rejected", "waiting"), ("2", "tonight", "ready")],
)
async def test_two_keys_answer_a_gate_and_undo_asks_it_again(
    board, owner, asked, key, answer, stage
):
    async with board() as b:
        await b.press("a", key)
        assert (owner.views.gate(2).answer, owner.views.todo(1).stage) == (answer, stage)
        assert not b.has_dialog
        await b.press("u")
    assert owner.views.open_gates() == [asked]
    assert (owner.views.todo(1).stage, owner.views.todo(1).status) == ("waiting", "open")


async def test_y_on_a_question_with_choices_needs_words(board, owner, asked):
    async with board() as b:
        await b.press("a")
        assert "y approve" not in b.text
        await b.press("y")
        assert "approving alone does not answer it" in b.text
        assert owner.views.open_gates() == [asked]
        await b.press("tab")
        await b.type("at noon")
        await b.press("enter")
        assert "y approve" in b.text
        await b.press("y")
    assert owner.views.gate(2).note == "at noon"


async def test_in_agents_the_highlighted_agents_gate_opens(board, owner, alice, bob):
    for agent in (alice, bob):
        agent.leases.claim(owner.todos.add(f"Work for {agent.actor.id}").number)
        agent.gates.ask(f"May {agent.actor.id} go on?")
    async with board() as b:
        await b.press("2", "j", "a")
        assert "May bob go on?" in b.text.partition("Gate #")[2]


async def test_a_gates_output_is_shown_beside_its_question(board, owner):
    with owner.project.writing():
        gate = owner.gates.tx.open_gate(
            "broken_check", "Go on?", output="\x1b[31mE  no module\x1b[0m\n"
        )
    async with board() as b:
        await b.press("a")
        assert "│ E  no module" in b.text.partition("OUTPUT")[2]
        await b.press("y")
        await b.go_to(gate)
        await b.press("enter")
        assert "│ E  no module" in b.text.partition("OUTPUT")[2]


async def test_a_click_on_a_choice_picks_it(board, owner, asked):
    async with board() as b:
        await b.press("a")
        y = next(y for y, row in enumerate(b.text.split("\n")) if " 2  tonight" in row)
        await b.pilot.click(offset=(30, y))
        await b.settle()
    assert owner.views.gate(2).choice == "tonight"


async def test_a_note_is_typed_without_answering_and_reaches_the_agent(board, owner, alice, asked):
    async with board() as b:
        await b.press("a", "tab")
        await b.type("yes, but not before 9")
        assert owner.views.open_gates() == [asked]
        await b.press("enter", "9")
        assert "has no option" in b.text
        await b.press("1")
    assert "now: yes, but not before 9" in alice.views.brief(1)


async def test_the_selected_gate_comes_first_and_then_the_next(board, owner, asked, quick_reader):
    second, third = (owner.gates.ask(question, agent="bob") for question in ("Second?", "Third?"))
    async with board() as b:
        await b.go_to(second)
        await b.press("a")
        assert "Gate #3 · 2 of 3" in b.text
        await b.press("y")
        assert "Gate #2 · 1 of 2" in b.text
        await b.press("s", "n", "escape")
    assert owner.views.open_gates() == [asked]
    assert owner.views.gate(third.number).decision == "reject"


async def test_a_key_pressed_twice_does_not_answer_the_next_gate(board, owner, asked, monkeypatch):
    monkeypatch.setattr(gate_dialog, "READING_SECONDS", 600)
    second = owner.gates.ask("May I drop the production table?", whole_goal=True)
    async with board() as b:
        await b.press("a", "1", "y")
    assert owner.views.open_gates() == [second]


async def test_a_gate_that_arrives_never_takes_the_keystroke(board, owner, bob, asked):
    async with board() as b:
        await b.press("a")
        late = bob.gates.ask("May I force-push?")
        await b.until("1 of 2")
        await b.press("1", "escape", "n", "y")
        later = bob.gates.ask("May I delete it?")
        await b.sync()
        await b.press("y", "enter")
    assert owner.views.open_gates() == [late, later]
    assert owner.views.todos("ready")[-1].title == "yy"


async def test_a_gate_answered_elsewhere_is_not_answered_again(board, owner, asked):
    async with board() as b:
        await b.press("a")
        owner.gates.reject(asked.number)
        await b.until("Answered meanwhile: rejected")
        await b.press("y")
        assert "answered already" in b.text
    assert owner.views.gate(asked.number).decision == "reject"


async def test_a_new_gate_raises_a_toast_and_counts_in_the_title(board, owner, bob, asked):
    async with board() as b:
        assert (b.toasts, b.app.title) == ([], "(1) ledger · LoopX")
        bob.gates.ask("Which region?")
        await b.until(lambda: b.toasts)
        await b.sync()
        assert b.toasts == ["◆ Gate #3 from bob (and 1 more): Which region?\nPress a to answer."]
        assert b.app.title == "(2) ledger · LoopX"


async def test_a_gate_of_another_goal_is_announced_and_can_be_answered(board, owner, project):
    owner.goals.start("Write the manual", "manual")
    async with board(goal_id="ledger") as b:
        project.as_agent("bob", "manual").gates.ask("In which language?")
        await b.until("1 in other goals")
        assert "in manual" in b.toasts[0]
        await b.press("a", "y")
    assert project.as_owner("manual").views.open_gates() == []


async def test_the_owner_asks_a_gate_over_the_selected_cards(board, owner):
    owner.todos.add("One"), owner.todos.add("Two")
    async with board() as b:
        await b.press("ctrl+a", "A")
        await b.fill(question="Is legal content?", options="yes, with changes")
        await b.sync()
        assert b.toasts == []
        await b.press("u")
        assert "A gate cannot be withdrawn" in b.toasts[-1]
    (gate,) = owner.views.open_gates()
    assert gate.options == ("yes", "with changes")
    assert [todo.number for todo in owner.views.held_by(gate)] == [1, 2]


async def test_a_planners_message_shows_and_one_key_files_it(board, owner, project):
    async with board() as b:
        project.as_agent("planner").messages.send("The plan has six steps", "results")
        await b.until("✉ results")
        assert b.toasts == ["✉ Message #1 from planner: The plan has six steps"]
        await b.press("h", "h", "L")
    assert owner.views.todo(1).status == "done"


async def test_enter_on_a_gate_opens_it_for_an_answer(board, owner):
    gate = owner.gates.ask("May I?")
    async with board() as b:
        await b.press("enter", "y")
    assert owner.views.gate(gate.number).decision == "approve"


@pytest.mark.parametrize(("size", "kept"), [((120, 35), 3), ((80, 24), 2)])
async def test_a_toast_leaves_the_lines_at_the_foot_whole(board, owner, alice, size, kept):
    async with board(size=size, toasts=True) as b:
        alice.gates.ask("May I?")
        await b.until("Press a to answer.")
        assert "╰" in b.text.splitlines()[-kept - 1]


async def test_a_gate_on_a_card_shows_no_evidence_about_other_cards(board, owner, alice):
    alice.leases.claim(owner.todos.add("Other work").number)
    alice.evidence.report(observation="Beside the point")
    owner.todos.add("Publish the notes", risk="publishing")
    async with board() as b:
        await b.press("a")
        assert "LoopX asked" in b.text
        assert "RECENT EVIDENCE" not in b.text
        await b.press("ctrl+c")
        assert not b.has_dialog
        assert b.app.is_running
