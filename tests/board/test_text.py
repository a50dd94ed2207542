"""Stored text stays text, and every line has the screen's width."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rich.cells import cell_len

from loopx_kernel import InvalidInput
from loopx_tui.board import attention
from loopx_tui.services import typed
from loopx_tui.services.drawing.lines import fit, spread, width_of, wrap
from loopx_tui.services.drawing.markdown import markdown

BRACKETS = '[/ [b x list[int] {"a": [true, false]} [@click=app.quit]q[/] $x'
UNRULY = "漢字の幅 👨‍👩‍👧 a\tb \x1b[31mred\x1b]0;title\x07 \x9b2J \u202eevil"
SCREENS = ("enter", "e", "s", "c", "a", "O", "R", "?", "2", "3", "4", "5", "z")
_TEXT = st.text(st.sampled_from("ab 漢é\u0301👨\u200d❤\ufe0f\t\n\r\x1b\x9b[/]"), max_size=60)


def fill_every_field(project, text):
    owner, alice = project.as_owner(), project.as_agent("alice")
    owner.goals.configure(objective=text, check_command=text)
    for kind in ("agent", "owner"):
        owner.todos.add(text, kind=kind, description=text, label=text, capabilities=[text])
    owner.lifecycle.block(owner.todos.add("Blocked").number, text)
    alice.leases.claim(owner.todos.add("Held").number)
    alice.evidence.report(observation=text)
    owner.evidence.report(1, note=text)
    alice.gates.ask(text, options=[text], context=text)


def assert_tidy(b):
    for strip in b.strips:
        assert cell_len(strip.text) == b.app.size.width
        assert not set(strip.text) & set("\x1b\x07\x9b\u202e\t\r\n")


async def test_brackets_show_as_they_were_typed(board, project):
    """Failure case: Brackets crash the app."""
    fill_every_field(project, BRACKETS)
    async with board(size=(200, 50), toasts=True) as b:
        assert BRACKETS in b.text.splitlines()[1]
        assert "list[int]" in b.text.split("READY")[1]
        for key in ("enter", "e", "a", "O", "3", "5"):
            await b.press(key)
            assert BRACKETS in b.text.replace("\n", "").split("Ship")[-1], key
            await b.press("escape", "1")
        await b.press("ctrl+p")
        await b.type("list[int] [/")
        await b.until(lambda: any("#1 " in row and "[/ [b x" in row for row in palette_rows(b)))
        await b.press("escape")
        project.as_agent("bob").gates.ask("[/ toast [b x")
        await b.until(
            lambda: any("[/ toast [b x" in str(t.render()) for t in b.app.screen.query("Toast"))
        )
        await b.press("a")
        b.app.screen.retitle("[/ title [b x")
        await b.until("─ [/ title [b x ─")


def palette_rows(b):
    return [str(option.prompt) for option in b.app.screen.query_one("CommandList").options]


@pytest.mark.parametrize("size", [(80, 24), (40, 12)])
async def test_every_line_has_the_screens_width_and_no_escape(board, project, size):
    """Failure case: Widths and escape codes."""
    fill_every_field(project, UNRULY)
    async with board(size=size) as b:
        assert "漢字" in b.text
        for key in SCREENS:
            await b.press(key)
            assert_tidy(b)
            await b.press(*["escape"] if b.has_dialog else ["1"])
            assert_tidy(b)


async def test_a_screen_too_small_for_anything_does_not_crash(board, project):
    fill_every_field(project, "Some words")
    async with board(size=(8, 4)) as b:
        for key in ("j", "l", "enter", "escape", "a", "escape", "n", "escape", "2", "4", "1"):
            await b.press(key)
            assert_tidy(b)


def test_stored_text_cannot_end_a_title_or_a_notification():
    for sequence in (attention.window_title(UNRULY), attention.notification(UNRULY)):
        assert not set(sequence[2:-2]) & set("\x1b\x07\x9b")


@given(_TEXT, _TEXT, st.integers(0, 30))
@example("", "\u200d\u200d[[[", 2)
def test_fitted_lines_are_exactly_as_wide_as_asked(left, right, width):
    assert width_of(fit([(left, ""), (right, "")], width)) == width
    assert width_of(spread([(left, "")], [(right, "")], width)) == width


@given(st.text("ab漢 \n", max_size=80), st.integers(2, 20))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    lines = wrap(text, width)
    assert all(width_of(line) <= width for line in lines)
    assert "".join(line[0][0] for line in lines).replace(" ", "") == "".join(text.split())
    assert len(wrap(text, width, most=2)) <= 2


def test_markdown_drops_no_text_that_looks_like_html():
    lines = markdown("Use `a[0]` in List<int> or <b>this</b> &#27;[31m", 80)
    assert "".join(text for text, _ in lines[0]).startswith("Use a[0] in List<int> or <b>this</b>")
    assert "\x1b" not in str(lines).encode().decode("unicode_escape")


@given(st.lists(st.text("ab*/ ,", min_size=1), max_size=5))
def test_a_list_reads_back_as_it_was_shown(items):
    assert typed.items(typed.listed(items)) == items


@given(st.text("0129,.$-e ", max_size=12))
def test_a_typed_number_is_what_it_looks_like_or_is_refused(text):
    try:
        value = typed.number(text)
    except InvalidInput:
        return
    assert value == float(text.replace(",", "").removeprefix("$")) >= 0
