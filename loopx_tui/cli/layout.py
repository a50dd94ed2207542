"""Text for people. Every piece is made printable here, so stored text cannot act on a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from loopx_kernel.core.model.text import printable

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
_CODES["reverse"] = 7


class Styled(str):
    """A piece of a line, with styles from `_CODES` for when it is on a terminal."""

    style: str


Line = str | Sequence[str]
"""One piece, or several that are joined with nothing between."""


def styled(text: str, style: str) -> Styled:
    piece = Styled(text)
    piece.style = style
    return piece


def _codes(style: str) -> str:
    return ";".join(str(_CODES[word]) for word in style.split())


def render(line: Line, colour: bool) -> str:
    return "".join(
        f"\x1b[{_codes(piece.style)}m{printable(piece)}\x1b[0m"
        if colour and piece and isinstance(piece, Styled)
        else printable(piece)
        for piece in ([line] if isinstance(line, str) else line)
    ).rstrip(" ")


def table(rows: Iterable[Sequence[str]], width_of: Callable[[str], int] = len) -> Iterator[Line]:
    """Rows in aligned columns. Put free text last: that column is not measured."""
    listed = list(rows)
    columns = max(map(len, listed), default=1) - 1
    widths = [
        max((width_of(row[i]) for row in listed if i < len(row) - 1), default=0)
        for i in range(columns)
    ]
    for row in listed:
        pieces: list[str] = []
        for cell, width in zip(row[:-1], widths, strict=False):
            pieces += [cell, " " * (width - width_of(cell) + 2)] if width else []
        yield [*pieces, *row[-1:]]


def labelled(rows: Iterable[tuple[str, Line]]) -> Iterator[Line]:
    """Values beside their labels. Further lines of a value stay under it."""
    listed = list(rows)
    width = max((len(label) for label, _ in listed), default=0) + 2
    for label, value in listed:
        pieces = [value] if isinstance(value, str) else value
        hanging = [
            piece.replace("\n", "\n" + " " * width) if "\n" in piece else piece for piece in pieces
        ]
        yield [styled(label.ljust(width), "dim"), *hanging]
