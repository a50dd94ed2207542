"""Parses a patch into rows, a small piece at a time, so that only what is shown gets parsed."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from unidiff.patch import PatchSet

from loopx_tui.services.diffs import words
from loopx_tui.services.diffs.visible import Range, decoded, marked, visible

Kind = Literal["context", "added", "removed"]

SIGNS: dict[Kind, str] = {"context": " ", "added": "+", "removed": "-"}
_MOST_LINES = 60
_MOST_BYTES = 8_000
_KINDS = {sign: kind for kind, sign in SIGNS.items()}
_HEADER = re.compile(rb"-(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)\n")
_RUN = re.compile(rb"(-*)(\+*)")
_MARK_OF_UTF8 = "\ufeff"


class Row(NamedTuple):
    kind: Kind
    old: int | None
    new: int | None
    text: str
    """Safe to show. See `visible`."""
    signs: tuple[Range, ...]
    """Where a visible sign replaces a control or invisible character."""
    lacks_newline: bool = False


class Header(NamedTuple):
    old: range
    new: range
    heading: str
    """The function or section that the lines are in, as git guesses it."""


class Piece:
    """A hunk, or a part of a long one. `text` is git's, between its `@@ ` and its last newline."""

    def __init__(self, text: bytes, starts_hunk: bool = True) -> None:
        self.text, self.starts_hunk = text, starts_hunk

    @cached_property
    def header(self) -> Header:
        match = _HEADER.match(self.text)
        assert match
        heading = visible(decoded(match[5]).rstrip("\r"))
        return Header(_lines(match[1], match[2]), _lines(match[3], match[4]), heading)

    @cached_property
    def rows(self) -> list[Row]:
        (hunk,) = PatchSet(f"--- a\n+++ b\n@@ {decoded(self.text)}\n")[0]
        lines = [line for line in hunk if line.line_type in _KINDS]
        ends = {id(hunk[n - 1]) for n, line in enumerate(hunk) if line.line_type not in _KINDS}
        # Show CRLF endings and byte order marks only if the lines differ in having them.
        is_crlf = all(line.value.endswith("\r\n") or id(line) in ends for line in lines)
        firsts = [line for line in lines if 1 in (line.source_line_no, line.target_line_no)]
        has_mark = all(line.value.startswith(_MARK_OF_UTF8) for line in firsts)
        rows = []
        for line in lines:
            old, new, lacks_newline = line.source_line_no, line.target_line_no, id(line) in ends
            start = int(has_mark and 1 in (old, new))
            text = line.value[start : -2 if is_crlf and not lacks_newline else -1]
            rows.append(Row(_KINDS[line.line_type], old, new, *marked(text), lacks_newline))
        return rows

    @cached_property
    def pairs(self) -> list[words.Pair]:
        """The rows side by side, by their places in `rows`: old on the left, new on the right."""
        rows = self.rows
        found: list[words.Pair] = []
        for is_context, run in groupby(range(len(rows)), lambda n: rows[n].kind == "context"):
            places = list(run)
            if is_context:
                found += zip(places, places, strict=True)
                continue
            old, new = ([n for n in places if rows[n].kind == k] for k in ("removed", "added"))
            for a, b in words.pairs([rows[n].text for n in old], [rows[n].text for n in new]):
                found.append((None if a is None else old[a], None if b is None else new[b]))
        return found

    def change_starts(self) -> list[int]:
        """The first row of each run of changed rows."""
        if b"\n+" not in self.text and b"\n-" not in self.text:
            return []
        same = [True, *(row.kind == "context" for row in self.rows)]
        return [place for place in range(len(self.rows)) if same[place] and not same[place + 1]]

    @cached_property
    def _changed(self) -> dict[int, list[Range]]:
        return {}

    def changed_words(self, place: int) -> list[Range]:
        if place not in self._changed:
            old, new = next(pair for pair in self.pairs if place in pair)
            if old is None or new is None or old == new:
                return []
            both = words.changed(self.rows[old].text, self.rows[new].text)
            self._changed[old], self._changed[new] = both
        return self._changed[place]


def _lines(first: bytes, count: bytes | None) -> range:
    start = int(first) + (count == b"0")  # For an empty range, git gives the line before.
    return range(start, start + int(count or 1))


def _slices(body: bytes, size: int) -> Iterator[tuple[list[bytes], bytes]]:
    """Cut a hunk into (lines, signs).

    A change too long for one piece alternates old and new lines.
    """
    lines = body.split(b"\n")
    signs = bytearray([line[0] for line in lines])
    while (at := signs.rfind(b"\\")) > 0:  # "No newline at end of file" stays with its line.
        lines[at - 1 : at + 1] = [b"\n".join(lines[at - 1 : at + 1])]
        del signs[at]
    start = 0
    while start < len(lines):
        if end := signs.rfind(b" ", start, start + size) + 1:
            yield lines[start:end], bytes(signs[start:end])
        else:
            run = _RUN.match(signs, start)
            assert run
            old, new, end = lines[start : run.end(1)], lines[run.end(1) : run.end()], run.end()
            for at in range(0, max(len(old), len(new)), size):
                was, now = old[at : at + size], new[at : at + size]
                yield was + now, b"-" * len(was) + b"+" * len(now)
        start = end


def _cut(hunk: Piece, size: int) -> Iterator[Piece]:
    title, _, body = hunk.text.partition(b"\n")
    old, new, is_first = hunk.header.old.start, hunk.header.new.start, True
    for lines, signs in _slices(body, size):
        olds, news = len(signs) - signs.count(b"+"), len(signs) - signs.count(b"-")
        ranges = b"-%d,%d +%d,%d @@" % (old - (not olds), olds, new - (not news), news)
        heading = title.partition(b"@@")[2] if is_first else b""
        yield Piece(b"\n".join([ranges + heading, *lines]), is_first)
        old, new, is_first = old + olds, new + news, False


def read(patch: bytes) -> list[Piece]:
    """The pieces of one file's patch."""
    pieces: list[Piece] = []
    for text in patch.removesuffix(b"\n").split(b"\n@@ ")[1:]:
        count = text.count(b"\n")
        size = max(2, min(_MOST_LINES, _MOST_BYTES * count // len(text)))
        pieces += [Piece(text)] if count <= size else _cut(Piece(text), size)
    return pieces
