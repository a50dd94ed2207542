"""`loopx todo diff` on a real terminal."""

import re

import pytest

from tests.support.edits import committed, numbered, work
from tests.support.terminal import Terminal

HOSTILE = "x = 1  # \x1b]52;c;aGk=\x07\x9b2J\u202e\u200b\rhidden\n"


@pytest.fixture
def on_terminal(loopx, folder, owner, alice):
    committed(folder, {"a.py": "total = price\n", "long.txt": numbered(60)})
    after = {"a.py": "total = prices\n", "b\x1b[2J.py": HOSTILE, "long.txt": None, "z": b"\0"}
    work(alice, owner.todos.add("Write the encoder"), folder, after)

    def run(*words, rows=100, **variables):
        env = loopx.environment | variables
        argv = loopx.argv("todo", "diff", "1", *words)
        with Terminal(argv, size=(100, rows), cwd=folder, env=env) as terminal:
            assert terminal.exit_code() == 0
        return terminal

    return run


def test_it_is_coloured_and_nothing_in_it_acts(on_terminal):
    terminal = on_terminal()
    for part in ("4 files", "a.py +1 −1", "-total = price", "b␛[2J.py", "z  added, binary"):
        assert part in terminal.text
    assert "+x = 1  # ␛]52;c;aGk=␇<U+009B>2J<U+202E><U+200B>␍hidden" in terminal.text
    assert "\x1b[32;7mprices\x1b[0m" in terminal.output
    assert re.sub(r"\x1b\[[\d;]+m|\r\n", "", terminal.output).isprintable()


def test_with_no_color_and_as_a_list_it_is_plain_text(on_terminal):
    terminal = on_terminal("--stat", NO_COLOR="1")
    assert "long.txt −60  deleted" in terminal.text
    assert terminal.output.replace("\r\n", "").isprintable()


def test_a_long_one_goes_through_the_owners_pager_which_may_leave_early(on_terminal):
    assert on_terminal(rows=24, PAGER="head -n 1").output.count("\n") == 1
    assert "line 60" in on_terminal("--agent-id", "alice", rows=24, PAGER="head -n 1").text
