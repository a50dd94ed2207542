"""How the board spends its room, and what a card's face says."""

from itertools import combinations

import pytest

from loopx_kernel import STAGES
from loopx_tui.board.widths import arrange
from loopx_tui.services.drawing import titles


def widths(b):
    return {stage: column.size.width for stage, column in b.app.board.kanban.columns.items()}


def one_in_each_column(owner, alice):
    owner.todos.add("Mine to do", kind="owner")
    owner.lifecycle.block(owner.todos.add("Held back").number)
    owner.todos.add("Free to take")
    alice.leases.claim(owner.todos.add("Under way").number)
    owner.completion.complete(owner.todos.add("Long finished").number)


def test_at_every_width_an_open_column_is_readable_and_nothing_overflows():
    for width in range(30, 300):
        for wanted in (some for n in range(1, 6) for some in combinations(STAGES, n)):
            folded, preview, _ = arrange(width, wanted)
            assert wanted[0] not in folded
            assert (width - preview - sum(folded.values())) // (5 - len(folded)) >= 21


async def test_empty_columns_give_their_room_to_a_preview_that_follows_the_cursor(board, owner):
    owner.todos.add("First", description="About the **first**")
    owner.todos.add("Second", description="About the second")
    async with board(size=(160, 45)) as b:
        assert sum(widths(b).values()) - widths(b)["ready"] < 160 * 0.3
        await b.until("About the first")
        await b.press("j")
        assert "About the second" in b.text and "About the first" not in b.text
        owner.evidence.report(2, note="Mind the commas")
        await b.sync()
        assert "Mind the commas" in b.text


async def test_a_tall_board_with_no_spare_width_previews_under_the_columns(board, owner, alice):
    one_in_each_column(owner, alice)
    owner.todos.edit(3, description="Said only in the description")
    async with board(size=(160, 45)) as b:
        await b.until("Said only in the description")
        assert min(widths(b).values()) >= 30


async def test_at_80_cells_two_columns_fold_and_open_when_the_cursor_comes(board, owner, alice):
    one_in_each_column(owner, alice)
    async with board(size=(80, 24)) as b:
        assert sorted(widths(b).values())[2] >= 21
        assert "#5" in b.text and "▏Long finished" not in b.text
        await b.press("l", "l")
        assert "▌Long finished" in b.text


async def test_needs_you_stays_open_wherever_the_cursor_has_been(board, owner, alice):
    one_in_each_column(owner, alice)
    async with board(size=(80, 24)) as b:
        for key in "llllhhhh":
            await b.press(key)
            assert widths(b)["needs_you"] >= 21


async def test_what_a_filter_finds_is_never_folded_for_an_empty_column(board, owner, alice):
    one_in_each_column(owner, alice)
    async with board(size=(80, 24)) as b:
        await b.press("/", *"long")
        assert "Long finished" in b.text.partition("DONE")[2].rpartition("● alice")[0]
        assert widths(b)["ready"] < 10


async def test_a_column_that_was_just_emptied_keeps_its_width_a_while(board, owner, alice, clock):
    owner.todos.add("Work")
    alice.leases.claim()
    async with board() as b:
        alice.leases.release()
        await b.sync()
        assert widths(b)["running"] > 20
        clock.advance(30)
        await b.sync()
        assert widths(b)["running"] < 12


async def test_a_card_shows_its_cost_and_its_failing_line_and_no_usual_priority(
    board, owner, alice
):
    check = "echo '..F [100%]'; echo 'FAILED test_a.py::test_crlf - 2 rows'; seq 40; exit 1"
    owner.todos.add("Write the `csv` **encoder**", check_command=check)
    owner.todos.add("Later", priority=3)
    alice.turns.start(1)
    alice.completion.check()
    alice.turns.finish("Half done", cost=0.31)
    async with board(size=(100, 24)) as b:
        cards = b.text.partition("READY")[2].rpartition("● alice")[0]
        assert all(
            s in cards for s in ("Write the csv encoder", "test_crlf - 2 rows", "$0.31", "P3")
        )
        assert not any(noise in b.text for noise in ("P2", "**", "`", "[100%]", "slot"))
        await b.press("3")
        assert "FAILED test_a.py::test_crlf" in b.text.partition("SAYS")[2].partition("────")[0]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("**Parser:** read `a*b` and *all* of [the spec](https://x.org/a).", None),
        ("~~Drop~~ _keep_ **`it`**", "Drop keep it"),
        *(
            (literal, literal)
            for literal in (
                "Move src/** and docs/**",
                "Ignore *.pyc and *.log",
                "Fix __init__ in _private_name and 2*3*4",
                "Pass *args and **kwargs",
                "Call handlers[name](event) with ` alone",
            )
        ),
    ],
)
def test_a_title_loses_its_markdown_and_keeps_its_code(typed, shown):
    shown = shown or "Parser: read a*b and all of the spec."
    assert titles.plain(typed) == shown
    rows = ["".join(text for text, _ in row) for row in titles.wrapped(typed, 16)]
    assert "".join(rows).replace(" ", "") == shown.replace(" ", "")
