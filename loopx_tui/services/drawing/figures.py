"""Numbers as pictures: meters and bar plots."""

import math
from collections.abc import Sequence
from itertools import pairwise

from loopx_tui.services.drawing.lines import Line, Span

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def meter(part: float, whole: float, width: int, tone: str) -> Line:
    """A bar whose filled part is heavy, so that it reads without colour too."""
    filled = min(width, math.ceil(width * max(part, 0) / whole)) if whole > 0 else width
    return (("━" * filled, tone), ("─" * (width - filled), "rule"))


def _bar(solid: float, shaded: float, height: int) -> list[Span]:
    """One bar's cells from the bottom up. Its parts are given as shares of the height."""
    eighths = math.ceil(solid * height * 8)
    top = 0
    if shaded:  # Shading comes in whole cells only, so the solid part under it does too.
        top = min(height, max(1 + bool(solid), round((solid + shaded) * height)))
        eighths = 8 * min(top - 1, math.ceil(eighths / 8))
    return [
        ("▒", "gate")
        if eighths <= row * 8 < top * 8
        else (_EIGHTHS[max(0, min(8, eighths - row * 8))], "ready")
        for row in range(height)
    ]


def stacked_bars(bars: Sequence[tuple[float, float]], width: int, height: int) -> list[Line]:
    """Bars of a solid lower part and a shaded upper part, scaled so that the tallest fills."""
    peak = max(map(sum, bars)) or 1
    cells = [_bar(solid / peak, shaded / peak, height) for solid, shaded in bars]
    edges = [width * index // len(bars) for index in range(len(bars) + 1)]
    thick = max(1, width // len(bars) - 1)
    return [
        tuple(
            ((bar[row][0] * thick).ljust(end - start), bar[row][1])
            for bar, (start, end) in zip(cells, pairwise(edges), strict=True)
        )
        for row in reversed(range(height))
    ]
