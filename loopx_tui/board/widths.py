"""How the board's width is shared between its columns and the preview."""

from collections.abc import Sequence
from typing import NamedTuple

from loopx_kernel import STAGES, Stage

_NARROWEST_WITH_ALL = 74
_NARROWEST_OPEN = 21
_COMFORTABLE = 25
_FOLDED = 7
_NARROWEST_PREVIEW, _WIDEST_PREVIEW = 34, 100


class Arrangement(NamedTuple):
    folded: dict[Stage, int]
    """The widths of the columns that show no whole cards. The others share what is left.

    A column of width 0 is hidden, and is listed in an index instead.
    """
    preview: int = 0
    has_index: bool = False


def arrange(width: int, wanted: Sequence[Stage]) -> Arrangement:
    """`wanted` are the columns that have cards to show, those that matter most first."""
    has_index = width < _NARROWEST_WITH_ALL
    headed = {stage: len(f"{stage} 0  ") for stage in STAGES if stage not in wanted}
    spare = width - sum(headed.values()) - len(wanted) * _COMFORTABLE
    if spare >= 0 and not has_index:
        # Above their minimum widths, the preview grows twice as fast as a column.
        growth = (spare - _NARROWEST_PREVIEW) * 2 // (len(wanted) + 2)
        preview = min(_NARROWEST_PREVIEW + growth, _WIDEST_PREVIEW)
        return Arrangement(headed, preview if growth >= 0 else 0)
    each = 0 if has_index else _FOLDED
    count = max(1, (width - len(STAGES) * each) // (_NARROWEST_OPEN - each))
    return Arrangement({s: each for s in STAGES if s not in wanted[:count]}, 0, has_index)
