"""The board names cards by number, keys rather than commands, and agents so that they differ."""

import pytest

from loopx_tui.board.actions import Keymap
from loopx_tui.board.rewording import for_the_board
from loopx_tui.board.text import abridged
from tests.support.state import HOUR


async def test_the_header_and_refusals_name_cards_by_number_and_say_you(board, owner):
    work = owner.todos.add("Work")
    owner.gates.ask("May I?", todos=[work.number])
    async with board() as b:
        assert "waits for your answer to #2: May I?" in b.text.splitlines()[2]
        await b.press("e", "c", "enter")
        assert b.toasts == ["✗ Refused: #2 is a gate: only your answer ends it."]
        assert "✗ #2 is a gate: only your answer ends it." in b.text
        await b.press("escape", "l", "L", "4")
        assert b.toasts[-1] == "✗ Refused: #1 waits for your answer to #2: May I?"
        assert "todo_" not in b.text


async def test_the_header_names_the_key_that_the_user_has_for_a_remedy(board, owner, clock):
    owner.monitors.add("The build", "command", "true")
    clock.advance(24 * HOUR)
    async with board() as b:
        b.app.keymap = Keymap({"poll": ["P"]})
        await b.sync()
        assert "Monitor #1 is due: press P." in b.text


async def test_the_ready_score_gives_keys_for_remedies(board, owner):
    owner.todos.add("Work")
    async with board() as b:
        await b.press("%")
        assert "#1 is ready." in b.text
        assert "Press O." in b.text
        assert "configure-goal" not in b.text
        await b.press("O")
        await b.fill(write_scope="src/**")
        assert not b.has_dialog
    assert owner.views.goal().write_scope == ("src/**",)


async def test_a_hint_that_does_not_fit_its_field_is_seen_to_be_cut(board, owner):
    async with board(size=(50, 24)) as b:
        await b.press("n")
        await b.until("the paths that it may write: src…")


async def test_a_deferred_card_says_in_words_what_it_waits_for(board, owner):
    owner.todos.add("First")
    owner.todos.add("Second")
    async with board() as b:
        await b.press("j", "w")
        await b.fill(until="#1")
        assert "◔ until #1 is done" in b.text


@pytest.mark.parametrize(
    ("kernel", "ours"),
    [
        ("Monitor #3 is due: run `loopx monitor poll`.", "Monitor #3 is due: press M."),
        ("Add it with `loopx todo add`.", "Add it by pressing n."),
        ("Wait, or run `loopx configure-goal --quota-slots N --execute`.", "Wait, or press B."),
        ("Run `loopx doctor --fix`.", None),
        ("Keep it running, or run `loopx monitor poll` from cron.", None),
    ],
)
def test_only_a_command_that_has_a_key_is_replaced(kernel, ours):
    assert for_the_board(kernel, Keymap()) == (ours or kernel)


def test_a_command_stays_when_its_key_is_unbound():
    assert for_the_board("Run `loopx resume`.", Keymap({"pause": []})) == "Run `loopx resume`."


def test_an_id_is_numbered_by_looking_it_up_and_never_in_a_command_or_a_path(project, owner):
    owner.todos.add("Ours")
    imported = owner.todos.add("Imported")
    with project.writing():
        project.db.update("todos", {"number": imported.number}, {"alias": "todo_007"})
    assert owner.board.numbered("todo_001 comes after todo_007.") == "#1 comes after #2."
    kept = "todo_099, `loopx todo show todo_001`, /tmp/todo_001/x and todo_001.md"
    assert owner.board.numbered(kept) == kept


async def test_a_name_too_long_for_the_corner_has_its_own_line_and_a_wide_cell(
    board, project, owner
):
    agent = project.as_agent("scripted-sleeper", "ledger")
    agent.leases.claim(owner.todos.add("Work").number)
    agent.evidence.report(observation="Begun")
    async with board() as b:
        for view in "1234":
            await b.press(view)
            assert "scripted-sleeper" in "\n".join(b.text.splitlines()[:-2])


def test_a_name_that_must_be_cut_keeps_its_last_word_or_the_end_of_its_hash():
    assert abridged("scripted-sleeper", 13) == "scrip…sleeper"
    assert abridged("claude-code-1a2b3c4d", 17) == "claude-code-…3c4d"


async def test_agents_that_do_not_fit_above_the_footer_are_counted(board, project, owner, clock):
    for number in range(6):
        agent = project.as_agent(f"claude-code-{number:08}", "ledger")
        agent.leases.claim(owner.todos.add(f"Work {number}").number)
        clock.advance(HOUR * (number == 0))
    async with board(size=(80, 24)) as b:
        assert all(part in b.text.splitlines()[-2] for part in ("● 5 working", "! 1 lapsed"))


async def test_a_timeline_says_a_failed_check_once_and_leaves_out_bookkeeping(board, owner, alice):
    todo = owner.todos.add("Work", check_command="echo one; echo two; exit 3")
    alice.leases.claim(todo.number)
    alice.completion.check()
    async with board() as b:
        await b.press("enter")
        timeline = b.text.partition("TIMELINE")[2].partition("esc close")[0]
        assert timeline.count("check failed") == 1
        assert "proposal" not in timeline
        await b.press("escape", "3")
        assert "exit 3 · one · two" in b.text
