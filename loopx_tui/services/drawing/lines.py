"""Lines of literal text: what everything on the board is painted from.

A span is some text and its tone, such as `("P0", "bold bad")` or `("#14", "muted on card")`. Every
span passes through `literal` on its way to the screen, and none is ever read as markup.
"""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size

from loopx_kernel.core.model.text import printable

Span = tuple[str, str]
Line = tuple[Span, ...]

BLANK: Line = ()
DOT: Span = (" · ", "muted")
_LONGEST_WORD = 7
_END_OF_HASH = 4
_LONGEST_REMEMBERED = 1_000


def literal(text: str) -> str:
    """The text on one line, with no character that a terminal would act on."""
    return text if text.isprintable() else printable(text).replace("\n", " ")


def width_of(line: Iterable[Span]) -> int:
    return sum(cell_len(literal(text)) for text, _ in line)


def clip(line: Iterable[Span], width: int) -> Line:
    """The line, cut with an ellipsis where it is wider than `width`."""
    spans = [(literal(text), tone) for text, tone in line if text]
    if sum(cell_len(text) for text, _ in spans) <= width:
        return tuple(spans)
    kept: list[Span] = []
    for text, tone in spans if width > 0 else ():
        if cell_len(text) >= width:
            start = set_cell_size(text, width - 1)
            # With stray joiners, Rich's cut can be wider than asked for.
            while cell_len(f"{start}…") > width:
                start = start[:-1]
            kept.append((f"{start}…", tone))
            break
        kept.append((text, tone))
        width -= cell_len(text)
    return tuple(kept)


def abridged(name: str, width: int) -> str:
    """A name cut in the middle, since agents' names often differ only in their last word."""
    if len(name) <= width:
        return name
    last = len(name.rpartition("-")[2])
    end = max(1, min(last if last <= _LONGEST_WORD else _END_OF_HASH, width - 3))
    return f"{name[: width - end - 1]}…{name[-end:]}"


def from_home(path: str) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~{path[len(home) :]}" if path.startswith(home + os.sep) else path


def fit(line: Iterable[Span], width: int, *, right: bool = False) -> Line:
    """The line, cut or padded to exactly `width` cells."""
    kept = clip(line, width)
    padding = (" " * (width - width_of(kept)), "")
    return (padding, *kept) if right else (*kept, padding)


def spread(left: Iterable[Span], right: Iterable[Span], width: int) -> Line:
    """One line with `right` at its far end. If both do not fit, `left` is cut."""
    right = clip(right, width)
    gap = min(1, width - width_of(right)) if right else 0
    return (*fit(left, width - width_of(right) - gap), (" " * gap, ""), *right)


def first_fitting(choices: Sequence[Line], width: int) -> Line:
    """The first way of saying something that fits whole, or else the last, cut."""
    return next((line for line in choices if width_of(line) <= width), clip(choices[-1], width))


def joined(parts: Iterable[Line], separator: Span = DOT) -> Line:
    return tuple(span for part in parts if part for span in (separator, *part))[1:]


def on(ground: str, line: Iterable[Span]) -> Line:
    """The line on another background, except for spans that bring their own."""
    return tuple((text, tone if "on " in tone else f"{tone} on {ground}") for text, tone in line)


def _rows(text: str, width: int) -> tuple[str, ...]:
    rows: list[str] = []
    for paragraph in printable(text).split("\n") if text else ():
        row, used = "", 0
        for word in re.findall(r" *[^ ]+", paragraph):
            size = cell_len(word)
            if used + size <= width:
                row, used = row + word, used + size
                continue
            if row:
                rows.append(row)
            *whole, row = chop_cells(word.lstrip(" "), width) or [""]
            rows += whole
            used = cell_len(row)
        rows.append(row)
    return tuple(rows)


_remembered_rows = lru_cache(512)(_rows)


def _wrapped(text: str, width: int) -> tuple[str, ...]:
    # Cache only short texts. A running check's output is long and new each time.
    return (_remembered_rows if len(text) <= _LONGEST_REMEMBERED else _rows)(text, width)


def wrap(text: str, width: int, tone: str = "", *, most: int | None = None) -> list[Line]:
    """Wrap text at words and line ends. With `most`, reflow it into at most that many lines."""
    width = max(width, 2)
    if most is None:
        return [((row, tone),) for row in _wrapped(text, width)]
    rows = _wrapped(" ".join(text[: (most + 1) * width * 8].split()), width)
    last = [clip([(" ".join(rows[most - 1 :]), tone)], width)] if len(rows) >= most else []
    return [((row, tone),) for row in rows[: most - 1]] + last


def hanging(lead: Line, lines: Sequence[Line]) -> list[Line]:
    """`lines` set to the right of `lead`, which stands on the first of them."""
    indent: Line = ((" " * width_of(lead), ""),)
    return [(*(indent if index else lead), *line) for index, line in enumerate(lines or [BLANK])]


def labelled(label: Span, width: int, lines: Sequence[Line]) -> list[Line]:
    """`lines`, if there are any, to the right of a label of this width."""
    return hanging(fit([label], width), lines) if lines else []


def centred(line: Line, width: int) -> Line:
    return ((" " * max(0, (width - width_of(line)) // 2), ""), *line)


def heading(title: str, width: int) -> Line:
    return ((f"{title} ", "bold muted"), ("─" * max(0, width - cell_len(title) - 1), "rule"))


def section(title: str, lines: Sequence[Line], width: int) -> list[Line]:
    """`lines`, if there are any, under a heading."""
    return [BLANK, heading(title, width), *lines] if lines else []
