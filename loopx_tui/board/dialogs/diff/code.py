"""How a line of code looks: its breaks, its colours and its gutter."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

from rich.cells import cell_len, chop_cells

from loopx_tui.services.diffs.pieces import Kind, Row
from loopx_tui.services.diffs.syntax import Role, Runs
from loopx_tui.services.diffs.visible import Range
from loopx_tui.services.drawing.lines import Line, Span

LONG_LINE = 1_000
"""A longer line is folded to the part around its first change."""

_SEARCH_FOR_SPACE = 16
_ROLE_TONES: dict[Role, str] = {
    "": "",
    "keyword": "waiting",
    "string": "gate",
    "number": "running",
    "comment": "italic muted",
    "function": "ready",
    "type": "running",
}
_KIND_TONES: dict[Kind, str] = {"context": "muted", "added": "good", "removed": "bad"}
_SIGNS: dict[Kind, str] = {"context": " ", "added": "+", "removed": "−"}


def breaks(text: str, width: int) -> list[Range]:
    """The stretches of a line that go on each row of the screen."""
    if len(text) > LONG_LINE:
        step = width if text.isascii() else max(1, width // 2)
        return [(at, min(at + step, len(text))) for at in range(0, len(text), step)]
    if cell_len(text) <= width:
        return [(0, len(text))]
    if not text.isascii():
        return list(pairwise(accumulate(map(len, chop_cells(text, width)), initial=0)))
    cuts = [0]
    while (end := cuts[-1] + width) < len(text):
        cuts.append(text.rfind(" ", max(cuts[-1], end - _SEARCH_FOR_SPACE), end) + 1 or end)
    return list(pairwise([*cuts, len(text)]))


def _within(ranges: Sequence[Range], start: int, end: int) -> Sequence[Range]:
    first = bisect_right(ranges, start, key=lambda each: each[1])
    return ranges[first : bisect_left(ranges, end, key=lambda each: each[0])]


class Palette:
    """The diff's colours.

    If the theme has no background shades, changed lines get coloured text.
    """

    def __init__(self, has_shades: bool) -> None:
        self.has_shades = has_shades

    def gutter(self, kind: Kind, numbers: str, is_first: bool, has_cursor: bool) -> Line:
        tone = _KIND_TONES[kind]
        ground = "" if kind == "context" else f" on {kind}"
        sign = _SIGNS[kind] if is_first else "↪"
        return (
            (numbers, "bold on cursor" if has_cursor else tone + ground),
            (f"{sign} ", (f"bold {tone}" if is_first else "muted") + ground),
        )

    def text(
        self,
        row: Row,
        stretch: Range,
        width: int,
        runs: Runs,
        words: Sequence[Range],
        found: Sequence[Range],
    ) -> Line:
        """A stretch of the row's text, padded to the width."""
        (start, end), kind = stretch, row.kind
        ground = "" if kind == "context" else f" on {kind}"
        plain = "" if self.has_shades or kind == "context" else _KIND_TONES[kind]
        word = f"on {kind}_word" if self.has_shades else f"reverse {plain}"
        layers = [
            (_within(ranges, start, end), tone)
            for ranges, tone in (
                (row.signs, "bold reverse bad on ground"),
                (found, "bold reverse gate on ground"),
                (words, word),
            )
            if ranges
        ]
        roles = {max(at, start): role for at, role in runs if at < end and not plain}
        edges = {at for ranges, _ in layers for each in ranges for at in each if start < at < end}
        spans: list[Span] = []
        role: Role = ""
        for begin, stop in pairwise(sorted({start, *roles, *edges, end})):
            role = roles.get(begin, role)
            over = (tone for ranges, tone in layers if _within(ranges, begin, stop))
            tone = next(over, "") or (plain or _ROLE_TONES[role]) + ground
            spans.append((row.text[begin:stop], tone))
        return (*spans, (" " * (width - cell_len(row.text[start:end])), ground))
