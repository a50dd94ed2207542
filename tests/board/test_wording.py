"""The board leaves stored text alone, offers keys as remedies, and says what is so."""

import re

import pytest

from loopx_kernel import Stopped
from loopx_tui.board.actions import Keymap
from loopx_tui.services.drawing.lines import abridged
from tests.support.state import HOUR


@pytest.mark.parametrize(
    "words", ["May I run `loopx resume`?", "Is todo_001 what the owner said no to"]
)
async def test_stored_text_is_never_reworded(board, owner, words):
    work = owner.todos.add("Work")
    gate = owner.gates.ask(words, todos=[work.number])
    async with board() as b:
        assert f"waits for your answer to #2: {words}" in b.text.splitlines()[2]
        await b.press("l", "L")
        assert words in b.toasts[-1]
        owner.gates.approve(gate.id)
        owner.goals.pause(words)
        for keys in (["enter"], ["escape", "%"], ["escape", "4"], ["5"]):
            await b.press(*keys)
            assert f"is paused: {words}" in b.text


async def test_the_header_names_the_key_that_the_user_has_for_a_remedy(board, owner, clock):
    owner.monitors.add("The build", "command", "true")
    clock.advance(24 * HOUR)
    async with board() as b:
        b.app.keymap = Keymap({"poll": ["Z"]})
        await b.sync()
        assert "Monitor #1 is due. Press Z to poll it." in b.text


async def test_the_ready_score_gives_keys_for_remedies(board, owner):
    owner.todos.add("Work")
    async with board() as b:
        await b.press("%")
        assert "#1 is ready." in b.text
        assert "Press O to set a scope." in b.text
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


async def test_a_refusal_has_the_users_key_or_else_the_kernels_hint(board, owner, alice):
    owner.todos.add("Work")
    owner.goals.pause()
    async with board() as b:
        assert "is paused. Press p to resume." in b.text
        with pytest.raises(Stopped) as stopped:
            alice.leases.claim()
        assert b.app.explain(stopped.value).endswith("is paused. Press p to resume.")
        b.app.keymap = Keymap({"pause": []})
        assert b.app.explain(stopped.value) == str(stopped.value)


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
        assert "exit 3" in timeline
        assert "│ two" in timeline
        await b.press("escape", "3", "/", *"two", "enter")
        assert all(part in b.text for part in ("exit 3", "│ two"))


async def test_an_interrupted_check_is_not_called_failed(board, owner, alice):
    alice.leases.claim(owner.todos.add("Work", check_command="kill -TERM $$").number)
    assert alice.completion.check().passed is None
    async with board() as b:
        for keys in ([], ["enter"], ["escape", "3"]):
            await b.press(*keys)
            assert "failed" not in b.text
        assert "? check interrupted" in b.text


async def test_a_card_that_the_owner_completes_keeps_its_author(board, owner, alice):
    alice.leases.claim(owner.todos.add("Work").number)
    alice.evidence.report(observation="Written")
    async with board() as b:
        await b.press("L")
        assert b.column("done") == [1]
        assert re.search(r"#1 +alice", b.text)


async def test_a_refusal_numbers_its_cards_and_leaves_the_text_that_it_quotes(board, owner):
    work = owner.todos.add("Work")
    owner.gates.ask("Does todo_001 wait for todo_002?", todos=[work.number])
    async with board() as b:
        await b.go_to(work)
        await b.press("L")
        assert b.toasts[-1].endswith(
            "#1 waits for the owner's answer to #2: Does todo_001 wait for todo_002?"
        )


async def test_a_refusal_numbers_an_imported_card_whatever_its_id(board, project, owner):
    first = owner.todos.add("First")
    second = owner.todos.add("Second", after=[first.number])
    with project.writing():
        project.db.update("todos", {"number": first.number}, {"alias": "todo_9f3a"})
    async with board() as b:
        await b.go_to(second)
        await b.press("L")
        assert b.toasts[-1].endswith("#2 has to wait for #1 to be finished.")


async def test_a_remedy_is_a_key_and_not_a_command(board, owner):
    owner.gates.ask("Go on?", whole_goal=True)
    async with board() as b:
        await b.press("x")
        assert b.toasts[-1].endswith("not a piece of work. Press a to answer it.")


async def test_a_monitor_that_only_an_agent_can_report_on_offers_no_key(board, owner, clock):
    owner.monitors.add("The mailing list")
    clock.advance(24 * HOUR)
    async with board() as b:
        assert "Monitor #1 is due." in b.text
        assert "to poll it" not in b.text


async def test_a_monitors_card_shows_what_its_command_printed(board, owner):
    owner.monitors.add("The build", "command", r"printf '\033[32m%s\033[0m\n' 'all green'")
    async with board() as b:
        await b.press("enter")
        assert "│ all green" in b.text.partition("OUTPUT")[2]
