"""Sorts the lines of a Markdown file into headings, list items, code and the rest."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.transfer.records import ImportedStatus, Unreadable
from loopx_tui.exchange.markdown_blocks import blocks
from loopx_tui.exchange.reading import read_lines

MARKS: dict[str, ImportedStatus] = {
    **dict.fromkeys(("", "/", "~"), "open"),
    **dict.fromkeys("xXｘＸ×✓✔✅", "done"),
    **dict.fromkeys(">!", "blocked"),
    **dict.fromkeys("-–—", "dropped"),
}
_ITEM = re.compile(
    r"""(?:(?P<number>\d{1,9}[.)])|(?P<bullet>[-*+•◦▪‣·●○–—]))?(?P<gap>\s*+)
    (?:\\?\[\s*+(?P<mark>[^\s\d\]\\]?)\ufe0f?\s*+\\?\](?![(:]|(?<!\s\])\[(?![Pp]\d))\s*+)?""",
    re.VERBOSE,
)
_QUOTE = re.compile(r"(?:> ?)++")
_PRIORITY = re.compile(r"\**+(?:\[p(\d)\](?!\()|\(p(\d)\)|p(\d)\**+:)\**+\s*+", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    kind: Literal[
        "heading", "box", "numbered", "bullet", "text", "code", "rule", "comment", "blank"
    ]
    depth: int  # A heading's level, or else the indent in columns.
    text: str  # Without its marker.
    raw: str
    mark: str = ""


def scan(path: str, *, skip: int = 0, underlines: bool = False) -> Iterator[Line]:
    """Classify each line.

    A comment comes as one line, and the first `skip` lines count as blank.
    """
    number = 1
    for token, lines in blocks(path, ("" if n <= skip else raw for n, raw in read_lines(path))):
        kind, first = token.type if token else "", lines[0].lstrip()
        if kind == "html_block" and (len(lines) > 1 or first.endswith("-->")):
            said = " ".join(line.strip() for line in lines)[4:].rpartition("-->")[0]
            yield Line(number, "comment", len(lines[0]) - len(first), said.strip(), lines[0])
        elif token and kind == "heading_open" and _is_heading(lines, underlines):
            yield Line(number, "heading", int(token.tag[1]), token.content, lines[0])
        else:
            for place, raw in enumerate(lines, number):
                yield _line(path, place, raw, kind)
        number += len(lines)


def _is_heading(lines: list[str], underlines: bool) -> bool:
    """Whether these lines are really a heading.

    A rule under a long paragraph is seldom meant so.
    """
    if len(lines) == 1:
        return not lines[0].expandtabs(4).startswith("    ")
    return underlines and len(lines) == 2 and len(lines[1]) > 2 and not lines[0][0].isspace()


def _line(path: str, number: int, raw: str, block: str) -> Line:
    if (
        raw[:1] == ">"
        and block == "item"
        and (quote := _QUOTE.match(raw))
        and _has_box(raw[quote.end() :].lstrip())
    ):
        raw = raw[quote.end() :]
    text = raw.lstrip()
    indent = len(raw[: len(raw) - len(text)].expandtabs(4))
    if block in ("fence", "quoted_markdown"):
        return Line(number, "code", indent, text, raw)
    text = text.replace("\xa0", " ")  # As in what was copied from a web page.
    if not text:
        return Line(number, "blank", 0, "", "")
    if text.startswith("<<<<<<< "):
        raise Unreadable(path, number, "this is an unresolved merge conflict")
    if block == "item":
        return _list_line(number, indent, text, " " * indent + text)
    is_rule = block == "hr" or (block == "heading_open" and not text.strip("=-"))
    return Line(number, "rule" if is_rule else "text", indent, text, " " * indent + text)


def _has_box(text: str) -> bool:
    return _list_line(0, 0, text, text).kind == "box"


def _list_line(number: int, indent: int, text: str, raw: str) -> Line:
    item = _ITEM.match(text)
    assert item  # Every part of the pattern is optional.
    mark = item["mark"]
    if mark is not None and (mark in MARKS or item["number"] or item["bullet"]):
        return Line(number, "box", indent, text[item.end() :], raw, mark)
    if item["gap"] and (item["number"] or item["bullet"]):
        kind: Literal["numbered", "bullet"] = "numbered" if item["number"] else "bullet"
        return Line(number, kind, indent, text[item.end() :], raw)
    return Line(number, "text", indent, text, raw)


def box_status(path: str, number: int, mark: str) -> ImportedStatus:
    if mark not in MARKS:
        raise Unreadable(
            path,
            number,
            f"[{mark}] is not a known checkbox",
            "Use [ ] for open, [x] for done, [!] for blocked or [-] for dropped.",
        )
    return MARKS[mark]


def split_priority(text: str) -> tuple[int | None, str]:
    """A leading [P1], (P1) or P1: and the title that follows it."""
    if not (found := _PRIORITY.match(text)):
        return None, text
    # The stars of a title that is bold as a whole belong to the title.
    return int(found[found.lastindex or 0]), "*" * (found[0].count("*") % 4) + text[found.end() :]
