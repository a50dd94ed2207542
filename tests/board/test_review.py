"""Judging a change on the board: marks, comments, accepting and sending back."""

import pytest

from loopx_tui.board.dialogs import gate as gate_dialog
from loopx_tui.board.dialogs.diff import screen
from tests.support.changes import write
from tests.support.edits import committed, numbered, work

BEFORE = {"a.txt": numbered(30), "b.txt": numbered(30)}
AFTER = {"a.txt": numbered(30, {5}), "b.txt": numbered(30, {20})}


@pytest.fixture
def todo(owner, folder):
    committed(folder, BEFORE)
    return owner.todos.add("Write the encoder")


@pytest.fixture
def in_review(todo, owner, alice, folder):
    owner.goals.configure(review=True)
    work(alice, todo, folder, AFTER)
    return todo


def state(owner, todo):
    return owner.changes.of(todo.number).state


def waiting(owner, todo):
    return [comment.text for comment in owner.looks.notes(todo.number).comments]


async def comment(b, key, text):
    await b.press(key)
    await b.type(text)
    await b.press("enter")


async def test_a_opens_a_reviews_diff_and_one_key_accepts_it(board, owner, in_review):
    async with board() as b:
        await b.press("a")
        assert "TO REVIEW" in b.text
        assert "line 5 changed" in b.text
        await b.press("y")
        assert owner.views.todo(in_review.number).status == "done"
        assert owner.views.open_gates() == []
        assert "Accepted #1" in b.text
        assert "not looked at" not in b.text


async def test_a_change_whose_edits_have_gone_is_not_accepted(board, owner, folder, in_review):
    write(folder, BEFORE)
    async with board() as b:
        await b.press("a")
        await b.press("y")
        assert state(owner, in_review) == "review"
        assert "git apply" in b.toasts[-1]


async def test_an_approval_covers_only_the_change_that_was_shown(
    board, owner, alice, folder, in_review
):
    async with board() as b:
        await b.press("a")
        owner.reviews.send_back(in_review.number, "Again.")
        work(alice, in_review, folder, {"c.txt": "slipped in\n"}, evidence="Redone.")
        await b.sync()
        await b.press("y")
        assert state(owner, in_review) == "review"
        assert "This change has been updated" in b.text
        assert "slipped in" not in b.text
        await b.press("r")
        assert "slipped in" in b.text
        await b.press("y")
        assert owner.views.todo(in_review.number).status == "done"


async def test_a_change_that_was_opened_for_approval_does_not_follow_its_next_worker(
    board, owner, alice, folder, in_review, monkeypatch
):
    monkeypatch.setattr(screen, "_LEAST_REST_SECONDS", 0)
    async with board() as b:
        await b.press("a")
        owner.reviews.send_back(in_review.number, "Again.")
        work(alice, in_review, folder, {"c.txt": "slipped in\n"}, evidence=None)
        await b.sync()
        b.app.screen.tick()
        await b.until("This change has been updated")
        alice.turns.finish("Redone.", done=True)
        await b.sync()
        await b.press("y")
        assert state(owner, in_review) == "review" and "slipped in" not in b.text


async def test_comments_go_back_with_their_paths_and_quotes_and_the_result_returns(
    board, owner, bob, folder, in_review
):
    async with board() as b:
        await b.press("a", "]")
        await comment(b, "c", "Keep this.")
        await b.press("]", "v", "j", "j")
        await comment(b, "c", "Too wordy.")
        await b.press("{")
        await comment(b, "c", "Rename the file.")
        await b.press("o")
        await b.type("Nearly.")
        await b.press("ctrl+j")
        await b.type("Thanks.")
        await b.press("enter")
        assert (state(owner, in_review), waiting(owner, in_review)) == ("sent_back", [])
        assert owner.views.todo(in_review.number).stage == "ready"
        assert owner.changes.of(in_review.number).reason == (
            "Nearly.\nThanks.\n\n"
            "a.txt, removed line 5\n> -line 5\nKeep this.\n\n"
            "b.txt\n> (the whole file)\nRename the file.\n\n"
            "b.txt:20-21\n> -line 20\n> +line 20 changed\n>  line 21\nToo wordy."
        )
        brief = bob.views.brief(in_review.number)
        assert all(part in brief for part in ("b.txt:20-21", "+line 20 changed", "Too wordy."))

        work(bob, in_review, folder, {"b.txt": numbered(30, {20}, "cut")}, evidence="Cut it.")
        await b.sync()
        await b.pilot.resize_terminal(120, 50)
        await b.press("a")
        assert "new since your last look" in b.text
        assert "You sent this on b.txt:20-21" in b.text
        assert "− line 20 changed" in b.text
        assert "line 5 changed" not in b.text
        await b.press("w")
        assert "line 5 changed" in b.text


async def test_a_second_look_still_shows_what_the_first_never_reached(
    board, owner, alice, folder, todo
):
    owner.goals.configure(review=True)
    work(alice, todo, folder, AFTER | {"m.txt": numbered(90), "z.txt": "unread\n"})
    async with board() as b:
        await b.press("a")
        await comment(b, "o", "Wrong.")
        work(alice, todo, folder, {"a.txt": numbered(30, {5, 25})}, evidence="Mended.")
        await b.sync()
        await b.press("a")
        assert [file.name for file in b.app.screen.review.files] == ["a.txt", "m.txt", "z.txt"]
        assert "line 5 changed" not in b.text
        assert "not read last time" in b.text


async def test_a_mark_lasts_between_sessions_until_its_file_changes(board, alice, folder, todo):
    work(alice, todo, folder, AFTER, evidence=None)
    async with board() as b:
        await b.press("v", "space", "space")
        assert "2 of 2 reviewed" in b.text
        assert "changed" not in b.text
    async with board() as b:
        await b.press("v")
        assert "2 of 2 reviewed" in b.text
    write(folder, {"b.txt": numbered(30, {20, 21})})
    async with board() as b:
        await b.press("v", "w")
        assert "1 of 2 reviewed" in b.text
        assert "line 21 changed" in b.text
        assert "line 5 changed" not in b.text
        await b.press("g", "}", "space")
        assert "0 of 2 reviewed" in b.text


@pytest.mark.parametrize("ending", [["escape"], ["ctrl+c"], []])
async def test_a_comment_is_kept_however_its_writing_ends(board, owner, in_review, ending):
    async with board() as b:
        await b.press("a", "]", "c")
        await b.type("Half a thou")
        await b.press(*ending)
    assert waiting(owner, in_review) == ["Half a thou"]
    async with board() as b:
        await b.press("a", "!")
        assert "Half a thou" in b.text
        await comment(b, "c", "ght.")
        assert waiting(owner, in_review) == ["Half a thought."]
        await b.press("x")
        assert waiting(owner, in_review) == []
        await b.press("u")
        assert waiting(owner, in_review) == ["Half a thought."]


async def test_a_comment_outlives_the_lines_that_it_is_on(board, alice, folder, todo):
    work(alice, todo, folder, AFTER, evidence=None)
    async with board() as b:
        await b.press("v", "]", "j")
        await comment(b, "c", "Why this?")
        write(folder, {"a.txt": BEFORE["a.txt"]})
        await b.press("r")
        assert "Comment on a.txt:5" in b.text
        assert "+line 5 changed" in b.text


async def test_sending_back_needs_a_reason_and_accepting_asks_about_unsent_comments(
    board, owner, in_review
):
    async with board() as b:
        await b.press("a", "o", "enter")
        assert "Say what should change." in b.text
        await b.type("On second thoughts")
        await b.press("escape", "y")
        assert "You have not sent 1 comment" in b.text
        assert state(owner, in_review) == "review"
        await b.press("y")
        assert owner.views.todo(in_review.number).status == "done"


async def test_a_secret_in_a_quoted_line_is_not_stored(
    board, owner, alice, folder, todo, monkeypatch
):
    secret = "sk-made-up-0123456789abcdef"
    monkeypatch.setenv("SERVICE_API_KEY", secret)
    work(alice, todo, folder, {"a.txt": f"{'x' * 225} = {secret}\n{BEFORE['a.txt']}"})
    async with board() as b:
        await b.press("v", "]")
        await comment(b, "c", "Take it out.")
        await b.press("o", "enter")
    assert "Take it out." in owner.changes.of(todo.number).reason
    assert secret[:10].encode() not in (folder / ".loopx/state.db").read_bytes()


async def test_reviews_and_other_gates_follow_each_other_and_a_doubled_key_answers_one(
    board, owner, bob, folder, in_review, monkeypatch
):
    other = owner.todos.add("Write the decoder")
    work(bob, other, folder, {"c.txt": "decoded\n"})
    owner.gates.ask("Ship on Friday?", todos=[owner.todos.add("Ship").number])
    monkeypatch.setattr(gate_dialog, "READING_SECONDS", 60)
    async with board() as b:
        await b.go_to(owner.views.todo(owner.changes.of(in_review.number).gate))
        await b.press("a", "y", "y")
        assert "decoded" in b.text
        assert state(owner, other) == "review"
        await b.press("S")
        assert "Ship on Friday?" in b.text
        await b.press("s")
        assert "decoded" in b.text


async def test_done_marks_what_the_owner_has_not_looked_at(board, owner, alice, folder, todo):
    work(alice, todo, folder, AFTER, evidence=None)
    async with board() as b:
        await b.press("v", "q")
        write(folder, {"c.txt": "later\n"})
        alice.completion.complete(todo.number, "Done.")
        await b.sync()
        assert "not looked at" in b.text
        await b.press("v", "q")
        assert "not looked at" not in b.text
    async with board() as b:
        assert "not looked at" not in b.text


async def test_o_asks_why_and_takes_the_waiting_comments_along(board, owner, alice, folder, todo):
    work(alice, todo, folder, AFTER)
    async with board() as b:
        await b.press("v", "]", "j")
        await comment(b, "c", "Off by one.")
        await b.press("q", "o")
        assert owner.views.todo(todo.number).is_closed
        await b.type("It fails on Sundays.")
        await b.press("enter")
    assert owner.views.todo(todo.number).stage == "ready"
    brief = alice.views.brief(todo.number)
    assert all(part in brief for part in ("It fails on Sundays.", "a.txt:5", "Off by one."))


async def test_o_asks_why_of_cards_that_have_no_change(board, owner, alice):
    todos = [owner.todos.add(title) for title in ("One", "Two")]
    for todo in todos:
        owner.completion.complete(todo.number)
    async with board() as b:
        await b.press("ctrl+a")
        await comment(b, "o", "The customer disagrees.")
    for todo in todos:
        assert "The customer disagrees." in alice.views.brief(todo.number)


async def test_comments_on_a_running_card_reach_its_agent(board, owner, alice, folder, todo):
    work(alice, todo, folder, AFTER, evidence=None)
    async with board() as b:
        await b.press("v", "]", "j")
        await comment(b, "c", "Do not use memoize.")
        await b.press("o", "enter")
        assert "IN PROGRESS" in b.text
    assert owner.views.todo(todo.number).holder == "alice"
    assert "a.txt:5\n> +line 5 changed\nDo not use memoize." in [
        piece.text for piece in owner.views.detail(todo.number).evidence
    ]


async def test_undo_leaves_a_verdict_alone_and_says_what_to_do(board, owner, in_review):
    async with board() as b:
        await b.press("a", "y", "u")
        assert "send it back instead" in b.toasts[-1]
        assert owner.views.todo(in_review.number).status == "done"
        await comment(b, "o", "After all, no.")
        await b.press("u")
        assert "add a note instead" in b.toasts[-1]
        assert state(owner, in_review) == "sent_back"


async def test_a_comment_on_a_blank_line_quotes_the_line_above(board, owner, alice, folder, todo):
    work(alice, todo, folder, {"c.py": "import os\n\n\nx = 1\n"})
    async with board() as b:
        await b.press("v", "]", "j", "j")
        await comment(b, "c", "A constant belongs here.")
    spot = owner.looks.notes(todo.number).comments[0].spot
    assert (spot.first, spot.last, spot.quote) == (3, 3, "+import os\n+\n+")
