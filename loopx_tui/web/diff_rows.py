"""A stretch of a change that is short enough for a phone, as rows of HTML."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

from loopx_kernel.capabilities.looks.records import Comment
from loopx_tui.services.diffs import files, syntax
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.pieces import Piece, Row
from loopx_tui.services.diffs.review import Review

_MOST_ROWS = 400
_MOST_FILES = 30
_MOST_BYTES = 100_000
_LONGEST_LINE = 5_000


class Line(NamedTuple):
    row: Row
    key: str
    html: Markup
    heading: str | None
    """The heading of the hunk that begins here, if any."""
    comments: list[Comment]


class Shown(NamedTuple):
    number: int
    file: File
    lines: list[Line]
    is_folded: bool
    comments: list[Comment]
    """The comments that are not attached to a line on this page."""


class Stretch(NamedTuple):
    files: list[Shown]
    following: tuple[int, int] | None
    """The file and the piece with which the next page begins."""


def key_of(row: Row) -> str:
    return f"n{row.new}" if row.new else f"o{row.old}"


def _html(row: Row, runs: syntax.Runs, words: list[tuple[int, int]]) -> Markup:
    text, roles, parts = row.text[:_LONGEST_LINE], dict(runs), []
    marks = {"word": words, "sign": [pair for pair in row.signs if pair[0] < len(text)]}
    edges = {edge for pairs in marks.values() for pair in pairs for edge in pair}
    role, over = "", dict.fromkeys(marks, 0)
    ends = {name: dict(pairs) for name, pairs in marks.items()}
    for start, end in pairwise(sorted({0, len(text), *roles, *edges})):
        role = roles.get(start, role)
        over = {name: ends[name].get(start, until) for name, until in over.items()}
        classes = " ".join(filter(None, (role, *(n for n, until in over.items() if start < until))))
        part = escape(text[start:end])
        parts.append(
            Markup('<span class="{}">{}</span>').format(classes, part) if classes else part
        )
    if left_out := len(row.text) - len(text):
        note = Markup('<span class="sign"> … {:,} more characters, which the board shows</span>')
        parts.append(note.format(left_out))
    return Markup("").join(parts)


def _lines(review: Review, file: File, piece: Piece) -> Iterator[Line]:
    colours = syntax.colours(piece.rows, file.name)
    for place, row in enumerate(piece.rows):
        words = [] if row.kind == "context" else piece.changed_words(place)
        said = [
            comment
            for comment in review.comments_on(file)
            if (side := comment.spot.side)
            and (comment.spot.blob, comment.spot.last) == (file.blob(side), getattr(row, side))
        ]
        heading = piece.header.heading if piece.starts_hunk and not place else None
        yield Line(row, key_of(row), _html(row, colours[place], words), heading, said)


def stretch(review: Review, first: int, first_piece: int, unfolded: int | None) -> Stretch:
    listed = review.files[first : first + _MOST_FILES]
    files.load(listed)
    shown: list[Shown] = []
    rows = size = 0
    for index, file in enumerate(listed, first):
        if rows >= _MOST_ROWS or size >= _MOST_BYTES:
            return Stretch(shown, (index, 0))
        is_folded, start = review.is_folded(file) and index != unfolded, first_piece * (not shown)
        lines: list[Line] = []
        stop = None
        syntax.prepare(file.name)
        for at, piece in enumerate([] if is_folded else (file.pieces or [])[start:], start):
            if rows >= _MOST_ROWS or size >= _MOST_BYTES:
                stop = (index, at)
                break
            lines += _lines(review, file, piece)
            rows, size = rows + len(piece.rows), size + len(piece.text)
        placed = {comment.id for line in lines for comment in line.comments}
        loose = [comment for comment in review.comments_on(file) if comment.id not in placed]
        shown.append(Shown(index, file, lines, is_folded, loose))
        if stop:
            return Stretch(shown, stop)
    after = first + len(listed)
    return Stretch(shown, (after, 0) if after < len(review.files) else None)
