"""A view of rows whose cells line up under their headings, at any width."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from textual.app import ComposeResult

from loopx_kernel.core.model.text import money, token_count
from loopx_tui.board.canvas import Document, RowList
from loopx_tui.board.views.base import View
from loopx_tui.services.drawing.lines import Line, Span, abridged, fit, joined, width_of
from loopx_tui.services.spending import Spender

Item = TypeVar("Item")

NAMES = -1
"""As a width: fit the longest name, or as much of it as the table can spare."""
_GAP = 2
_LEAST_FOR_NAMES = 12


class Cell(NamedTuple, Generic[Item]):
    heading: str
    width: int
    """0 for a cell that shares whatever is left."""
    paint: Callable[[Item], Line]
    right: bool = False
    shown_from: int = 0
    """The narrowest table that has room for it."""
    shown_below: float = math.inf
    """Show it only in tables narrower than this, where it replaces a wider cell."""


def _fit_name(line: Line, width: int) -> Line:
    name, tone = line[-1]
    return fit((*line[:-1], (abridged(name, width - width_of(line[:-1])), tone)), width)


def _table(cells: Sequence[Cell[Item]], key: Callable[[Item], object], empty: str) -> RowList[Item]:
    longest: dict[str, int] = {}

    def measure(items: Sequence[Item]) -> None:
        for cell in (cell for cell in cells if cell.width == NAMES):
            widths = map(width_of, set(map(cell.paint, items)))
            longest[cell.heading] = max([len(cell.heading), *widths])

    def line(width: int, paint: Callable[[Cell[Item]], Line]) -> Line:
        most = max(_LEAST_FOR_NAMES, width // 5)
        shown = [cell for cell in cells if cell.shown_from <= width < cell.shown_below]
        sizes = [min(longest[c.heading], most) if c.width == NAMES else c.width for c in shown]
        share = (width - sum(sizes) - _GAP * (len(sizes) - 1)) // max(1, sizes.count(0))
        return joined(
            (
                _fit_name(paint(cell), size)
                if cell.width == NAMES
                else fit(paint(cell), size or share, right=cell.right)
                for cell, size in zip(shown, sizes, strict=True)
            ),
            (" " * _GAP, ""),
        )

    return RowList(
        lambda item, width: line(width, lambda cell: cell.paint(item)),
        key,
        head=lambda width: line(width, lambda cell: ((cell.heading, "bold muted"),)),
        measure=measure,
        empty=empty,
    )


class TableView(View, Generic[Item]):
    """By default, the selected row is previewed under the table."""

    def __init__(
        self, cells: Sequence[Cell[Item]], key: Callable[[Item], object], empty: str = ""
    ) -> None:
        super().__init__()
        self.rows = _table(cells, key, empty)
        self.preview = Document(self._write_preview).add_class("preview")

    def compose(self) -> ComposeResult:
        yield from (self.rows.add_class("previewed"), self.preview)

    def _write_preview(self, width: int) -> list[Line]:
        return [] if self.rows.selected is None else self.describe(self.rows.selected, width)

    def describe(self, row: Item, width: int) -> list[Line]:
        return []

    def tick(self) -> None:
        self.rows.redraw()

    def performers(self) -> Sequence[object]:
        return (self, self.rows, self.card_actions)

    def on_row_list_chosen(self) -> None:
        self.app.perform("open")


def figure(value: float) -> Line:
    """A count, with a dash for zero."""
    return ((f"{value:,}", ""),) if value else (("–", "muted"),)


def tokens_of(spender: Spender) -> Line:
    return ((token_count(spender.tokens, spender.has_tokens), "" if spender.tokens else "muted"),)


def cost_of(spender: Spender) -> Line:
    return ((money(spender.cost, spender.has_cost), "" if spender.cost else "muted"),)


def symbol(state: Span) -> Line:
    """Only the symbol of a state, for a narrow table."""
    return ((state[0][0], state[1]),)
