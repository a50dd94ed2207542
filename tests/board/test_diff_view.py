"""Reading a change on the board."""

import os

import pytest

from loopx_tui.board.actions import ACTIONS, DIFF
from loopx_tui.board.dialogs.diff import screen
from tests.support.changes import write
from tests.support.edits import committed, numbered, work


@pytest.fixture
def done(owner, alice, folder):
    """`done(before, after)` gives a finished todo that made that change."""

    def make(before, after, **how):
        committed(folder, before)
        todo = owner.todos.add("Write the encoder")
        work(alice, todo, folder, after, **how)
        return todo

    return make


def cursor(b):
    """What is on the cursor's row of the diff."""
    return next(text for line in b.app.screen.pane.lines if "▌" in (text := joined(line)))


def joined(line):
    return " ".join("".join(text for text, _ in line).split())


def toned(b, tone):
    return [text for line in b.app.screen.pane.lines for text, its in line if tone in its]


async def test_one_key_shows_a_finished_cards_change_with_its_check_and_critic(
    board, done, owner, alice, bob
):
    owner.goals.configure(check_command="echo ...; echo 41 passed")
    old, new = "def total(price):\n    return price\n", "def total(price):\n    return price * 2\n"
    todo = done({"src/sum.py": old}, {"src/sum.py": new, "NEWS": "Twice.\n"}, evidence=None)
    bob.evidence.verdict(todo.number, True, "Sound, but untested.")
    alice.completion.complete(todo.number, "Doubled it.")
    async with board() as b:
        await b.press("v")
        for part in ("2 files +2 −1", "✓ check passed", "41 passed", "Sound, but untested."):
            assert part in b.text
        assert "src/sum.py" in cursor(b)
        assert "".join(toned(b, "on added_word")) == " * 2"
        assert "return " in toned(b, "waiting on removed")
        await b.press("q")
        assert "DONE 1" in b.text


async def test_a_card_without_a_change_says_so(board, owner):
    owner.todos.add("Write the encoder")
    async with board() as b:
        await b.press("v")
        assert "No file changes are recorded for #1" in b.toasts[0]


async def test_it_is_split_where_there_is_room_and_the_cursor_keeps_its_line(board, done):
    done({"a.txt": numbered(40)}, {"a.txt": numbered(40, {5, 30})})
    async with board(size=(160, 45)) as b:
        await b.press("v", "]", "]")
        assert cursor(b) == "30 − line 30 ▌ 30 + line 30 changed"
        await b.pilot.resize_terminal(100, 30)
        await b.settle()
        assert cursor(b) == "▌ 30 + line 30 changed"
        await b.press("s")
        assert cursor(b) == "30 − line 30 ▌ 30 + line 30 changed"


async def test_jumps_by_hunk_and_by_file(board, done):
    names = ("a.txt", "b.txt", "c.txt")
    done(dict.fromkeys(names, numbered(300)), dict.fromkeys(names, numbered(300, {9, 200})))
    async with board(size=(80, 24)) as b:
        await b.press("v")
        for key, lands_on in [
            *(("]", "9 − line 9"), ("]", "200 − line 200"), ("]", "9 − line 9")),
            *(("{", "b.txt"), ("{", "a.txt"), ("tab", "b.txt"), ("[", "200 − line 200")),
            *(("G", "line 203"), ("{", "c.txt")),
        ]:
            await b.press(key)
            assert lands_on in cursor(b), key
        await b.press("f", "b", ".", "enter")
        assert "b.txt" in cursor(b)
        await b.press("]", "e", "k", "k", "k", "k")
        assert cursor(b) == "▌ 6 6 line 6"
        assert "line 4" in b.text


async def test_search_reaches_folded_files_and_long_lines(board, done):
    long = "x" * 30_000 + "Needle" + "y" * 9_000
    done({}, {"a.txt": "hay\nneedle\n", "b.txt": f"{long}\n", "uv.lock": "a NEEDLE\n"})
    async with board(size=(80, 24)) as b:
        await b.press("v")
        assert "part of a line of 39,006 characters" in b.text
        assert "NEEDLE" not in b.text
        await b.press("/")
        await b.type("needle")
        await b.press("enter")
        assert "2 + needle" in cursor(b)
        assert "1 of 3" in b.text
        await b.press("n")
        assert "".join(toned(b, "reverse gate")) == "Needle"
        await b.press("n")
        assert "a NEEDLE" in cursor(b)
        await b.press("n", "N", "/", "N", "e", "enter")
        assert "1 of 1" in b.text
        await b.press("/", "z", "z", "enter")
        assert "No line has “zz”." in b.text


async def test_every_kind_of_file_is_listed_and_dull_ones_are_folded(board, done, folder):
    before = {"old name.txt": numbered(20), "gone.txt": "bye\n", "run": "x\n", "link": "text\n"}
    todo = done(
        before | {"logo.png": b"\0one", "package-lock.json": "1\n"},
        {"old name.txt": None, 'né "w".txt': numbered(20, {3}), "gone.txt": None, "link": None}
        | {"logo.png": b"\0two", "package-lock.json": "pinned\n", "empty": ""},
        evidence=None,
    )
    (folder / "run").chmod(0o755)
    (folder / "link").symlink_to("run")
    write(folder, {os.fsdecode(b"caf\xe9\x1b[2J"): "latin\n"})
    async with board(size=(100, 60)) as b:
        await b.go_to(todo)
        await b.press("v")
        text = " ".join(b.text.split())
        for part in (
            *('R né "w".txt ← old name.txt +1 −1', "line 3 changed", "D gone.txt −1", "− bye"),
            *("logo.png binary", "package-lock.json lock file +1 −1", "run now executable"),
            *("link now symbolic link", "− text", "+ run", "A empty empty", "caf<0xE9>␛[2J"),
        ):
            assert part in text
        assert "pinned" not in text
        await b.press("f", *"lock", "enter", "enter")
        assert "pinned" in b.text


async def test_an_attribute_cannot_hide_a_files_text(board, done):
    done({}, {".gitattributes": "*.py -diff\n", "a.py": "import os\n"})
    async with board() as b:
        await b.press("v", "}", "enter")
        assert "import os" in b.text


async def test_nothing_in_a_diff_acts_on_the_screen(board, done):
    done({}, {"a.py": "x = '\x1b]52;c;aGk=\x07\x9b2J' # \u202eevil [bold]a[/]\rb\n"})
    async with board() as b:
        await b.press("v")
        assert "x = '␛]52;c;aGk=␇<U+009B>2J' # <U+202E>evil [bold]a[/]␍b" in b.text
        assert all(strip.text.isprintable() for strip in b.strips)


@pytest.mark.parametrize("size", [(20, 6), (47, 15), (161, 30)])
async def test_wide_characters_and_any_size_keep_every_row_whole(board, done, size):
    done({"日本/a.md": "日本語 " * 90 + "\n"}, {"日本/a.md": "日本 é " * 400 + "\n", "b": "b\n"})
    async with board(size=size) as b:
        for key in ("v", "j", "s", "]", "ctrl+d", "G", "g", "ctrl+u", "e"):
            await b.press(key)
            assert {strip.cell_length for strip in b.strips} == {size[0]}


async def test_a_live_change_follows_the_files(board, done, folder, monkeypatch):
    monkeypatch.setattr(screen, "_LEAST_REST_SECONDS", 0)
    done({"b.txt": numbered(40)}, {"b.txt": numbered(40, {30})}, evidence=None)
    async with board() as b:
        await b.press("v", "]", "j")
        assert "IN PROGRESS" in b.text
        write(folder, {"a.txt": "fresh\n", "b.txt": numbered(40, {3, 30})})
        await b.until("3 changed")
        assert "2 files" in b.text
        assert cursor(b) == "▌ 30 + line 30 changed"


async def test_only_what_is_in_sight_is_parsed(board, done):
    done({"a.txt": numbered(20_000)}, {"a.txt": numbered(20_000, range(0, 20_001, 5))})
    async with board() as b:
        await b.press("v", "G")
        assert "line 20000 changed" in cursor(b)
        pieces = b.app.screen.review.files[0].pieces
        assert len(pieces) > 300
        assert sum("rows" in vars(piece) for piece in pieces) < 10


async def test_removed_tests_and_changed_settings_are_pointed_out(board, done):
    tests = "def test_a():\n    assert a()\n\n\ndef test_b():\n    assert b()\n"
    done(
        {"src/a.py": "a\n", "tests/test_a.py": tests, "pytest.ini": "[pytest]\n"},
        {
            "src/a.py": "b\n",
            "tests/test_a.py": tests.partition("\n\n\n")[0] + "\n",
            "pytest.ini": "[pytest]\naddopts = -k 'not slow'\n",
        },
    )
    async with board() as b:
        await b.press("v")
        assert "▲ 2 warnings" in b.text
        await b.press("!")
        assert "test_b" in cursor(b)
        await b.press("!")
        assert b.app.screen.pane.file.name == "pytest.ini"


async def test_paging_and_stepping_pass_over_no_row(board, done):
    lines = [f"w{n}a " + "x " * 40 * (n % 7) + f"w{n}z" for n in range(21)]
    done({}, {"a.txt": "\n".join(lines) + "\n"})
    async with board(size=(80, 20)) as b:
        await b.press("v")
        for key, times in (("ctrl+d", 12), ("j", 30)):
            await b.press("g")
            seen = b.text
            for _ in range(times):
                await b.press(key)
                seen += b.text
            assert all(f"w{n}{end}" in seen for n in range(21) for end in "az")


async def test_its_help_lists_its_keys_and_each_has_a_handler(board, done):
    done({}, {"a.txt": "a\n"})
    actions = [action for action in ACTIONS if action.group == DIFF]
    async with board(size=(100, 50)) as b:
        await b.press("v")
        assert all(b.app.screen.handler(action.name) for action in actions)
        await b.press("?")
        assert all(action.title in b.text for action in actions)


async def test_a_change_is_read_ahead_and_never_shown_once_it_is_old(
    board, done, owner, alice, folder
):
    todo = done({}, {"a.txt": numbered(30)})
    async with board() as b:
        await b.until(lambda: b.app.link.read_ahead)
        early = b.app.link.read_ahead[todo.number]
        await b.press("v")
        assert b.app.screen.review is early
        await b.press("q")
        b.app.link.read_ahead[todo.number] = early
        owner.reviews.send_back(todo.number, "Shorter.")
        work(alice, todo, folder, {"a.txt": "short\n"}, evidence="Cut it.")
        await b.sync()
        await b.go_to(todo)
        await b.press("v")
        assert "+ short" in b.text


async def test_the_change_of_a_todo_that_is_open_again_is_not_called_done(board, done, owner):
    todo = done({"a.txt": "one\n"}, {"a.txt": "two\n"})
    owner.lifecycle.reopen(todo.number)
    async with board() as b:
        await b.press("v")
        assert "a.txt" in b.text
        assert "✓ DONE" not in b.text
        assert "NOT DONE" in b.text
