from functools import partial

import pytest

from tests.support.board import running_board


@pytest.fixture
def board(folder, clock):
    """`async with board() as b:` opens the board on `folder`. Add the todos first."""
    return partial(running_board, folder, clock)
