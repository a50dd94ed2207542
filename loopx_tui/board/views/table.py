"""Rows whose cells line up under their headings, at any width."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from loopx_tui.board.canvas import RowList
from loopx_tui.board.text import Line, fit

Item = TypeVar("Item")

_GAP = 2


class Cell(NamedTuple, Generic[Item]):
    heading: str
    width: int
    """0 for a cell that shares whatever is left."""
    paint: Callable[[Item], Line]
    right: bool = False
    shown_from: int = 0
    """The narrowest table that has room for it."""
    shown_below: float = math.inf
    """For a cell that stands in for a wider one."""


def table(cells: Sequence[Cell[Item]], key: Callable[[Item], object], empty: str) -> RowList[Item]:
    def line(width: int, paint: Callable[[Cell[Item]], Line]) -> Line:
        shown = [cell for cell in cells if cell.shown_from <= width < cell.shown_below]
        left = width + _GAP - sum(cell.width + _GAP for cell in shown)
        share = left // max(1, sum(not cell.width for cell in shown))
        return tuple(
            span
            for cell in shown
            for span in ((" " * _GAP, ""), *fit(paint(cell), cell.width or share, right=cell.right))
        )[1:]

    return RowList(
        lambda item, width: line(width, lambda cell: cell.paint(item)),
        key,
        head=lambda width: line(width, lambda cell: ((cell.heading, "bold muted"),)),
        empty=empty,
    )


def figure(value: float, words: str = "") -> Line:
    """A count, with nothing to read where it is zero."""
    return ((words or f"{value:,}", ""),) if value else (("–", "muted"),)
