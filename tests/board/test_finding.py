"""The filter, the palette, the help, and the user's settings."""

import re
from pathlib import Path

import pytest

from loopx_kernel.capabilities.board.search import STATES
from loopx_tui import settings
from loopx_tui.board.actions import ACTIONS, DIFF, Keymap
from loopx_tui.settings import SettingsMistake
from tests.board.test_freshness import insert_cards


def write_settings(text):
    settings.path().parent.mkdir(parents=True, exist_ok=True)
    settings.path().write_text(text)


async def test_the_filter_reaches_cards_that_are_not_loaded(board, project, owner):
    insert_cards(project, 500)
    owner.lifecycle.block(owner.todos.add("A needle", priority=4).number)
    async with board() as b:
        await b.press("/")
        await b.type("d 499")
        assert b.column("ready") == [499]
        await b.press("escape")
        assert (b.selected, b.app.filter) == (499, "")
        await b.type("/NEEDLE priority:4 is:blocked")
        await b.press("enter")
        assert (b.selected, b.column("ready")) == (501, [])
        await b.type("/ haystack")
        assert "No match." in b.text


async def test_a_filter_that_cannot_match_says_why(board, owner):
    async with board() as b:
        await b.press("/")
        await b.type("is:purple")
        assert "is: takes gate, mine" in b.text


async def test_the_palette_runs_an_action_and_finds_a_card(board, owner):
    owner.todos.add("Write the encoder")
    async with board() as b:
        for words, found in (("pause loop", "Pause or resume"), ("encod", "○ #1")):
            await b.press("ctrl+p")
            await b.type(words)
            await b.until(lambda text=found: text in b.text and "New card" not in b.text)
            await b.press("enter")
            await b.until(lambda: "CommandPalette" not in b.app.screen._css_type_names)
            await b.settle()
        await b.until("╭─ #1 ─")
    assert owner.views.goal().status == "paused"


async def test_closing_the_palette_twice_leaves_the_board_open(board, owner):
    async with board() as b:
        await b.press("ctrl+p")
        palette = b.app.screen
        palette.dismiss(), palette.dismiss()
        await b.settle()
        assert "NEEDS YOU" in b.text


async def test_the_help_lists_every_action_and_each_has_a_handler(board, owner):
    owner.gates.ask("May I?")
    async with board(size=(200, 50)) as b:
        actions = [action for action in ACTIONS if action.group != DIFF]  # It has its own help.
        unhandled = {action.name for action in actions}
        for key in ("1", "a", "n", "2"):
            await b.press(key)
            unhandled -= {name for name in unhandled if b.app.screen.handler(name)}
            await b.press("escape")
        assert unhandled == {"cancel_check"}  # It has a test of its own, with a real check.
        shown = await whole_help(b)
        assert [action.name for action in actions if action.title[:30] not in shown] == []


async def whole_help(b):
    pages = []
    for key in ("?", *["pagedown"] * 5):
        await b.press(key)
        pages.append(b.text)
    return "".join(pages)


async def test_remapped_keys_act_and_show_in_the_footer_and_the_help(board, owner):
    write_settings('[keys]\nnew_card = "p"\npause = ["n", "Ctrl+Y"]\n')
    async with board() as b:
        assert all(hint in b.text for hint in ("p new", "n pause", "p adds a card"))
        await b.press("ctrl+y")
        assert owner.views.goal().status == "paused"
        assert "n ctrl+y" in await whole_help(b)


async def test_the_users_key_wins_over_a_default(board, owner):
    write_settings('theme = "nord"\n[keys]\npause = ["i", "v", "f", "P", "W", "7", "j"]\n')
    async with board() as b:
        assert (b.toasts, b.app.theme) == ([], "nord")
        assert (b.app.keymap.labels("show_plan"), b.app.keymap.labels("down")) == ([], ["↓"])
        await b.press("7")
        assert owner.views.goal().status == "paused"
        assert "i v f P W 7 j" in await whole_help(b)


def test_keys_for_the_agents_and_runs_views_open_the_workers_view():
    keymap = Keymap({"show_agents": ["f2"], "show_runs": ["f6"]})
    assert keymap.labels("show_workers") == ["f2", "f6"]


async def test_theme_and_density_are_saved_and_keep_the_users_keys(board, owner):
    write_settings('[keys]\nquit = "Q"\n')
    owner.todos.add("Work")
    async with board() as b:
        await b.press("z", "T")
        await b.type("loopx-light")
        await b.until(lambda: "loopx-light" in b.text and "nord" not in b.text)
        await b.press("enter")
        await b.until(lambda: b.app.settings.theme == "loopx-light")
    assert settings.load() == ("loopx-light", "compact", True, {"quit": ["Q"]})
    async with board() as b:
        assert b.app.theme == "loopx-light"
        assert "#1 Work" in b.text.split("READY")[1]


async def test_opening_the_board_writes_no_settings(board, owner):
    async with board():
        assert not settings.path().exists()


@pytest.mark.parametrize(
    ("text", "key"),
    [('theme = "mauve"', "theme"), ('[keys]\nundo = "qq"', "keys.undo"), ("colour = 1", "colour")],
)
async def test_a_mistake_in_the_settings_is_named_and_the_board_opens(board, owner, text, key):
    write_settings(text)
    async with board() as b:
        assert f"{settings.path()}: {key}: " in b.toasts[0]
        assert "NEEDS YOU" in b.text
    assert settings.path().read_text() == text


@pytest.mark.parametrize(
    ("remapped", "problem"),
    [
        ({"fly": ["f"]}, "no action"),
        ({"undo": ["ctrl+"]}, "not a key"),
        ({"edit": ["j"], "down": ["j"]}, "also the key"),
    ],
)
def test_a_wrong_remapping_is_refused(remapped, problem):
    with pytest.raises(SettingsMistake, match=problem):
        Keymap(remapped)


async def test_each_of_textuals_themes_paints_the_board(board, owner):
    owner.gates.ask("May I?", todos=[owner.todos.add("Work", description="**Bold**").number])
    async with board(size=(80, 24)) as b:
        await b.press("a")
        for theme in ("textual-light", "nord", "ansi-dark"):
            b.app.theme = theme
            await b.settle()
            assert "May I?" in b.text
        for theme in b.app.available_themes.values():
            b.app.set_reactive(type(b.app).theme, theme.name)
            b.app.get_css_variables()
            assert b.app.ink.style("bold gate on cursor").color


def test_the_manual_has_every_action_and_state_and_its_settings_are_valid():
    docs = Path(__file__).parents[2] / "docs"
    page = "".join((docs / name).read_text(encoding="utf-8") for name in ("board.md", "review.md"))
    for action in ACTIONS:
        keys = " ".join(f"`{key}`" for key in action.keys) or "palette"
        assert re.search(rf"\| {re.escape(keys)} \| .* \| `{action.name}` \|", page), action.name
    assert ", ".join(f"`{state}`" for state in STATES) in page
    write_settings(page.split("```toml")[1].split("```")[0])
    assert Keymap(settings.load().keys).labels("drop") == ["D", "ctrl+x"]
