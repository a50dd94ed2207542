"""Reads the last word of a worker (`LOOP_RESULT`) and of a critic (`VERDICT`).

Models decorate these lines, so decoration is ignored. They also quote and rehearse them, so
whatever is not plainly a conclusion reads as None: the cost of that is one retry, while the cost
of a wrong guess is bad work marked done.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopx_tui.json_records import dig, parse

STATUSES = ("done", "failed", "question")
_MAX_OPTIONS = 9

_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\ufeff\u200b]")
_FENCE = re.compile(r"\s*(```|~~~)[^`]*$")
_RESULT = re.compile(r"^[^\w\n>\"']*+LOOP\\?_RESULT[\s*_`:]*+(?:json\s*+)?(?=\{)", re.MULTILINE)
# Quotation marks and `>` are not decoration: they show that the words are someone else's.
_DECORATION = r"(?:[^\w>\"'“‘]|_)*+"
_VERDICT = re.compile(
    rf"{_DECORATION}(?:\d+[.)]{_DECORATION})?(?:final\s+)?verdict[\s*_`]*+[:：](.*)", re.IGNORECASE
)
_WORD = re.compile(
    rf"{_DECORATION}(pass|fail|improve|ship)(?:(?<=[sl])ed)?(?![^\W_])(.*)", re.IGNORECASE
)
_ALTERNATIVE = re.compile(r"[\s*_`]*+(?:or\b|[/|])\W*+(?:verdict|pass|fail|improve|ship)", re.I)
_SEPARATOR = re.compile(r"^[*_`]*\s*(?:--\s|[-–—:.,])?\**\s*")
_PLACEHOLDER = re.compile(r"<[^<>]*>")


class Report(NamedTuple):
    status: str
    summary: str
    options: tuple[str, ...] = ()


class Grade(NamedTuple):
    word: str
    """pass, fail, improve or ship."""
    notes: str


def read_report(message: str) -> Report | None:
    """The worker's last `LOOP_RESULT`. If that one is malformed, no earlier one stands in."""
    text = _plain(message)
    starts = [match.end() for match in _RESULT.finditer(text)]
    try:
        fields, _ = json.JSONDecoder(strict=False).raw_decode(text, starts[-1])
    except (IndexError, ValueError, RecursionError):
        return None
    status, summary = str(fields.get("status")).lower(), fields.get("summary", "")
    if status not in STATUSES or not isinstance(summary, str):
        return None
    if status == "question" and not summary.strip():
        return None
    named = [str(option).strip() for option in dig(fields, list, "options")]
    choices = tuple(dict.fromkeys(filter(None, named)))
    return Report(status, summary.strip(), choices[:_MAX_OPTIONS])


def read_grade(message: str) -> Grade | None:
    """The critic's last `VERDICT` outside a code fence."""
    lines = _plain(message).splitlines()
    found = [(at, match) for at in _unfenced(lines) if (match := _VERDICT.match(lines[at]))]
    if not found:
        return None
    at, match = found[-1]
    said = _WORD.match(match[1])
    if said is None or _ALTERNATIVE.match(said[2]):
        return None
    word, rest, after = said[1].lower(), said[2], "\n".join(lines[at + 1 :])
    if word in ("pass", "ship"):
        # Approval is unconditional and the last word, or it is not approval.
        is_qualified = re.search(r"[^\W_]|[?❌]|~~", rest + after)
        is_one_of_a_list = len(found) > 1 and found[-2][0] == at - 1 and found[-2][1][0] != match[0]
        if is_qualified or is_one_of_a_list:
            return None
        return Grade(word, "\n".join(lines[:at]).strip())
    fixes = _SEPARATOR.sub("", rest).rstrip(" \t*|")
    if _PLACEHOLDER.fullmatch(fixes):
        return None
    # With no fixes named, the reasons above the verdict are the best note there is.
    return Grade(word, f"{fixes}\n{after}".strip() or "\n".join(lines[:at]).strip())


def _plain(message: str) -> str:
    """Without colour codes, and out of the JSON envelope that `claude -p` can print."""
    text = _ESCAPE_CODE.sub("", message)
    inner = parse(text.strip().rpartition("\n")[2]).get("result")
    return _ESCAPE_CODE.sub("", inner) if isinstance(inner, str) else text


def _unfenced(lines: list[str]) -> Iterator[int]:
    is_fenced = False
    for at, line in enumerate(lines):
        if _FENCE.match(line):
            is_fenced = not is_fenced
        elif not is_fenced:
            yield at
