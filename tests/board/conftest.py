from functools import partial

import pytest

from tests.support.board import running_board


@pytest.fixture
def board(folder, clock, monkeypatch):
    """`async with board() as b:` opens the board on `folder`. Add the todos first."""
    monkeypatch.setattr("loopx_tui.board.app.SETTLING_SECONDS", 0)
    return partial(running_board, folder, clock)
