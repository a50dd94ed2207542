"""Turns a piece of a patch, a file's title or a comment into rows of the screen."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from rich.cells import cell_len

from loopx_kernel.capabilities.looks.records import Comment
from loopx_kernel.core.model.text import plural
from loopx_tui.board.dialogs.diff.code import LONG_LINE, breaks
from loopx_tui.services.diffs import comments
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.pieces import Piece
from loopx_tui.services.diffs.visible import Range
from loopx_tui.services.drawing.lines import (
    BLANK,
    Line,
    Span,
    fit,
    joined,
    on,
    spread,
    width_of,
    wrap,
)

_ROWS_OF_FOLDED_LINE = 3
_WIDEST_COMMENT = 90
_STATUS = {
    "added": ("A", "good"),
    "deleted": ("D", "bad"),
    "renamed": ("R", "waiting"),
    "modified": ("M", "gate"),
}


class Cell(NamedTuple):
    """A stretch of one of a piece's rows."""

    place: int
    stretch: Range
    is_first: bool


class ScreenRow(NamedTuple):
    kind: Literal["gap", "summary", "title", "alert", "hunk", "code", "long", "comment"]
    line: Line = BLANK
    """Set for every kind but code, which is painted only once it is in sight."""
    cells: tuple[Cell | None, ...] = ()
    """One, or in the split view the old side and the new."""
    places: tuple[int, ...] = ()
    """The rows of the piece that it belongs to."""
    comment: Comment | None = None
    is_stop: bool = True
    """Whether the cursor rests on it."""


GAP = ScreenRow("gap", is_stop=False)


def status(file: File) -> Span:
    letter, tone = _STATUS[file.status]
    return (letter, f"bold {tone}")


def counts(added: int, removed: int) -> Line:
    both = ((added, "+", "good"), (removed, "−", "bad"))
    return joined((((f"{sign}{n:,}", tone),) for n, sign, tone in both if n), (" ", ""))


def ending(name: str, width: int) -> str:
    """Cut a path from the left, since its end says more than its start."""
    if cell_len(name) <= width:
        return name
    name = name[-max(width, 1) :]
    while name and cell_len(name) >= width:
        name = name[1:]
    return f"…{name}"


def title(file: File, width: int, *, is_folded: bool, is_reviewed: bool) -> Line:
    facts: list[Line] = [((remark, "muted"),) for remark in file.remarks]
    facts += [counts(file.added, file.removed), (("✓ reviewed", "good"),) * is_reviewed]
    right = (*joined(facts, ("  ", "")), (" ", ""))
    if width_of(right) > width * 2 // 3:
        right = (*joined(facts[-2:], ("  ", "")), (" ", ""))
    room = width - width_of(right) - 5
    folder, slash, name = ending(file.name, room).rpartition("/")
    left = [("▸ " if is_folded else "▾ ", "muted"), status(file), (f" {folder}{slash}", "muted")]
    left += [(name, "muted" if is_reviewed else "bold")]
    left += [(f" ← {file.old_name}", "muted")] if file.status == "renamed" else []
    return on("card", spread(left, right, width))


def hunk(piece: Piece, before: Piece | None, width: int) -> ScreenRow:
    skipped = piece.header.new.start - (before.header.new.stop if before else 1)
    words = [("⋯ ", "ready"), (f"{plural(skipped, 'line')}  ", "muted")]
    words += [(piece.header.heading, "italic ready")]
    return ScreenRow("hunk", fit([("  ", ""), *words], width), is_stop=False)


def comment_rows(comment: Comment, width: int, *, quoting: bool = False) -> list[ScreenRow]:
    """The rows of a comment. With `quoting` it is shown away from its lines, and quotes them."""
    width, spot = min(width, _WIDEST_COMMENT), comment.spot
    tone, words = ("gate", "Comment") if comment.sent_at is None else ("muted", "You sent this")
    place = comments.where(spot)
    if spot.first and not quoting:
        place = (
            f"line {spot.last}" if spot.first == spot.last else f"lines {spot.first}-{spot.last}"
        )
        place = f"removed {place}" if spot.side == "old" else place
    lines: list[Line] = [((f"✎ {words}", f"bold {tone}"), (f" on {place}", "muted"))]
    lines += [((text, "muted"),) for text in spot.quote.split("\n") if text and quoting]
    lines += wrap(comment.text, width - 3)
    return [
        ScreenRow(
            "comment",
            on("card", fit((("┃ ", tone), *line), width)),
            comment=comment,
            is_stop=not index or len(lines) > 8,
        )
        for index, line in enumerate(lines)
    ]


def _cells(piece: Piece, place: int | None, width: int, is_whole: bool) -> list[Cell]:
    if place is None:
        return []
    text = piece.rows[place].text
    if len(text) <= LONG_LINE or is_whole:
        stretches = breaks(text, width)
    else:
        changed = piece.changed_words(place)
        start = max(0, changed[0][0] - width) if changed else 0
        part = breaks(text[start : start + width * _ROWS_OF_FOLDED_LINE], width)
        stretches = [(start + a, start + b) for a, b in part[:_ROWS_OF_FOLDED_LINE]]
    return [Cell(place, stretch, not index) for index, stretch in enumerate(stretches)]


def _afterwords(
    piece: Piece, places: tuple[int, ...], is_whole: bool, key: str
) -> Iterator[ScreenRow]:
    rows = [piece.rows[place] for place in places]
    longest = max(len(row.text) for row in rows)
    if longest > LONG_LINE and not is_whole:
        words = f"⋯ part of a line of {longest:,} characters; {key} shows it all"
        yield ScreenRow("long", ((words, "italic muted"),), places=places)
    for row in rows:
        if row.lacks_newline:
            whose = {"removed": "the old", "added": "the new", "context": "the"}[row.kind]
            words = f"no newline at the end of {whose} file"
            yield ScreenRow("gap", ((words, "italic muted"),), is_stop=False)


def code_rows(
    piece: Piece,
    sides: Iterable[Sequence[int | None]],
    width: int,
    unfolded: Collection[int],
    key: str,
) -> Iterator[tuple[tuple[int, ...], list[ScreenRow], list[ScreenRow]]]:
    """For each line, or pair of lines: its places, its rows and the remarks to go under them."""
    for pair in sides:
        places = tuple(dict.fromkeys(place for place in pair if place is not None))
        is_whole = any(place in unfolded for place in places)
        stacks = list(zip_longest(*(_cells(piece, place, width, is_whole) for place in pair)))
        rows = [
            ScreenRow("code", BLANK, cells, places, None, not index or len(stacks) > 8)
            for index, cells in enumerate(stacks)
        ]
        yield places, rows, list(_afterwords(piece, places, is_whole, key))
