"""Sorts the lines of a Markdown file into headings, list items, code and the rest.

A full Markdown parser holds the whole document, and alone takes longer than a large import may.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from loopx_kernel.capabilities.transfer.records import ImportedStatus, Unreadable
from loopx_tui.exchange.reading import read_lines

_MARKS: dict[str, ImportedStatus] = {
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
_HEADING = re.compile(r"(#{1,6})(?:\s++(.*))?$")
_FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}")
_RULE = re.compile(r"([-*_=])(?:\s*+\1){2,}+$")
_QUOTE = re.compile(r"(?:> ?)++")
_PRIORITY = re.compile(r"\**+(?:\[p(\d)\](?!\()|\(p(\d)\)|p(\d)\**+:)\**+\s*+", re.IGNORECASE)
_COMMENT_CHARS = 1 << 18


class Line(NamedTuple):
    number: int
    kind: Literal["heading", "box", "numbered", "bullet", "text", "code", "comment", "blank"]
    depth: int  # A heading's level, or else the indent in columns.
    text: str  # Without its marker.
    raw: str
    mark: str = ""


def _blocks(path: str) -> Iterator[tuple[int, str, bool]]:
    """Each line's number and text, and whether it is fenced code. A comment comes as one line.

    A fence or comment that never closes would silently hide the rest of the file, so it is refused.
    """
    fence, comment, opened = "", "", 0
    for number, raw in read_lines(path):
        text = (raw.lstrip("> ") if raw.startswith(">") else raw).lstrip()
        if fence:
            if text.startswith(fence) and not text.strip(fence[0]):
                fence = ""
            yield number, raw, True
        elif comment:
            if len(comment) < _COMMENT_CHARS:
                comment += " " + text.partition("-->")[0]
            if "-->" in raw:
                yield opened, comment + " -->", False
                comment = ""
        elif text.startswith("<!--") and "-->" not in text:
            comment, opened = text, number
        elif found := _FENCE.match(text.removeprefix("- ")):
            fence, opened = found[0], number
            yield number, raw, True
        else:
            yield number, raw, False
    if fence or comment:
        raise Unreadable(path, opened, f"this {'code fence' if fence else 'comment'} never closes")


def scan(path: str) -> Iterator[Line]:
    for number, raw, is_code in _blocks(path):
        if not is_code and (quote := _QUOTE.match(raw)) and _has_box(raw[quote.end() :].lstrip()):
            raw = raw[quote.end() :]
        text = raw.lstrip()
        indent = len(raw[: len(raw) - len(text)].expandtabs(4))
        raw = " " * indent + text
        if not text:
            yield Line(number, "blank", 0, "", "")
        elif is_code:
            yield Line(number, "code", indent, text, raw)
        elif text.startswith("<!--") and text.endswith("-->"):
            yield Line(number, "comment", indent, text[4:-3].strip(), raw)
        elif indent < 4 and (heading := _HEADING.match(text)):
            yield Line(number, "heading", len(heading[1]), (heading[2] or "").strip(), raw)
        elif _RULE.match(text):
            yield Line(number, "code", indent, text, raw)
        elif text.startswith("<<<<<<< "):
            raise Unreadable(path, number, "this is an unresolved merge conflict")
        else:
            yield _list_line(number, indent, text, raw)


def _has_box(text: str) -> bool:
    return _list_line(0, 0, text, text).kind == "box"


def _list_line(number: int, indent: int, text: str, raw: str) -> Line:
    item = _ITEM.match(text)
    assert item  # Every part of the pattern is optional.
    mark = item["mark"]
    if mark is not None and (mark in _MARKS or item["number"] or item["bullet"]):
        return Line(number, "box", indent, text[item.end() :], raw, mark)
    if item["gap"] and (item["number"] or item["bullet"]):
        kind: Literal["numbered", "bullet"] = "numbered" if item["number"] else "bullet"
        return Line(number, kind, indent, text[item.end() :], raw)
    return Line(number, "text", indent, text, raw)


def box_status(path: str, line: Line) -> ImportedStatus:
    if line.mark not in _MARKS:
        raise Unreadable(
            path,
            line.number,
            f"[{line.mark}] is not a known checkbox",
            "Use [ ] for open, [x] for done, [!] for blocked or [-] for dropped.",
        )
    return _MARKS[line.mark]


def split_priority(text: str) -> tuple[int | None, str]:
    """A leading [P1], (P1) or P1: and the title that follows it."""
    if not (found := _PRIORITY.match(text)):
        return None, text
    # The stars of a title that is bold as a whole belong to the title.
    return int(found[found.lastindex or 0]), "*" * (found[0].count("*") % 4) + text[found.end() :]
