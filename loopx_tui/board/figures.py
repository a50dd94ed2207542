"""Numbers as pictures: meters, sparklines and bar plots."""

import math
from collections.abc import Sequence

from loopx_tui.board.text import Line

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def meter(part: float, whole: float, width: int, tone: str) -> Line:
    """A bar whose filled part is heavy, so that it reads without colour too."""
    filled = min(width, math.ceil(width * max(part, 0) / whole)) if whole > 0 else width
    return (("━" * filled, tone), ("─" * (width - filled), "rule"))


def sparkline(values: Sequence[float], tone: str) -> Line:
    peak = max(values, default=0)
    return tuple(
        (_EIGHTHS[max(2, math.ceil(8 * value / peak))], tone) if value else ("▁", "rule")
        for value in values
    )


def stacked_bars(bars: Sequence[tuple[float, float]], height: int, bar_width: int) -> list[Line]:
    """Bars of a solid lower part and a shaded upper part, scaled so that the tallest fills."""
    peak = max((solid + shaded for solid, shaded in bars), default=0) or 1
    thick = bar_width - (bar_width > 1)
    rows: list[Line] = []
    for row in reversed(range(height)):
        cells: list[tuple[str, str]] = []
        for solid, shaded in bars:
            eighths = math.ceil(solid / peak * height * 8)
            if shaded:  # Shading comes in whole cells only, so the solid part under it does too.
                top = max(1 + bool(solid), round((solid + shaded) / peak * height))
                eighths = 8 * min(top - 1, math.ceil(eighths / 8))
            if shaded and eighths <= row * 8 < top * 8:
                cell = ("▒" * thick, "gate")
            else:
                cell = (_EIGHTHS[max(0, min(8, eighths - row * 8))] * thick, "ready")
            cells += [cell, (" " * (bar_width - thick), "")]
        rows.append(tuple(cells))
    return rows
