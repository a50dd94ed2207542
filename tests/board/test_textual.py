"""The board must run on every Textual that it allows, so it keeps to the public names."""

import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module

import pytest

import loopx_tui.board


@cache
def private_names(*classes):
    source = "".join(map(inspect.getsource, classes))
    return set(re.findall(r"(?:self\.|def )(_[a-z]\w*)", source))


def test_no_class_uses_or_shadows_a_private_name_of_textuals():
    for found in pkgutil.walk_packages(loopx_tui.board.__path__, "loopx_tui.board."):
        module = import_module(found.name)
        assert not re.search(r"(textual|rich)[\w.]*\._", inspect.getsource(module))
        for _, ours in inspect.getmembers(module, inspect.isclass):
            theirs = [base for base in ours.__mro__ if base.__module__.startswith("textual")]
            if ours.__module__ == found.name and theirs:
                assert not private_names(ours) & private_names(*theirs), ours


async def test_a_fault_in_a_handler_ends_the_board_with_its_error(board):
    with pytest.raises(ZeroDivisionError):
        async with board() as b:
            b.app.start(lambda: 1 / 0)
            await b.until(lambda: b.app.return_code == 1)
