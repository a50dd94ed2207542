"""Which removed line became which added line, and which of their words changed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, zip_longest

from loopx_tui.services.diffs.visible import Range

Pair = tuple[int | None, int | None]

_WORD = re.compile(r"\w+|\s+|.")
_NAME = re.compile(r"\w+")
_LEAST_LIKENESS = 0.4
_LINES_AHEAD = 8
_START_COMPARED = 300
# Matching is quadratic, so a longer stretch is marked as a whole.
_MOST_WORDS = 80


def pairs(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Pair old and new lines for a side-by-side view, in order, with similar lines facing."""
    if min(len(old), len(new)) == 0 or len(old) == len(new) == 1:
        return list(zip_longest(range(len(old)), range(len(new))))
    was, now = ([set(_NAME.findall(line[:_START_COMPARED])) for line in s] for s in (old, new))
    found: list[Pair] = []
    left = right = 0
    for index, names in enumerate(was):
        ahead = range(right, min(len(new), right + index - left + _LINES_AHEAD))
        best = max(ahead, key=lambda other: _likeness(names, now[other]), default=None)
        if best is None or (likeness := _likeness(names, now[best])) < _LEAST_LIKENESS:
            continue
        if any(_likeness(rival, now[best]) > likeness for rival in was[index + 1 : index + 4]):
            continue
        found += [*zip_longest(range(left, index), range(right, best)), (index, best)]
        left, right = index + 1, best + 1
    return [*found, *zip_longest(range(left, len(old)), range(right, len(new)))]


def _likeness(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _shared_start(old: str, new: str) -> int:
    """The length of the common prefix, by binary search since a line may be megabytes long."""
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if old[low:middle] == new[low:middle] else (low, middle - 1)
    return low


def _whole_words(old: str, new: str) -> int:
    """How far two lines agree, stopping short of a word in which they differ."""
    end = _shared_start(old, new)
    if _NAME.match(old[end : end + 1]) or _NAME.match(new[end : end + 1]):
        begun = _NAME.match(old[max(0, end - _START_COMPARED) : end][::-1])
        return end - (begun.end() if begun else 0)
    return end


def changed(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """The ranges that differ in each line.

    Both are empty if the lines have too little in common.
    """
    start = _whole_words(old, new)
    tail = _whole_words(old[start:][::-1], new[start:][::-1])
    middles = (old[start : len(old) - tail], new[start : len(new) - tail])
    was, now = (_WORD.findall(middle[: _MOST_WORDS * 20]) for middle in middles)
    found: tuple[list[Range], list[Range]] = ([], [])
    if max(len(was), len(now)) > _MOST_WORDS or "".join(was + now) != "".join(middles):
        for ranges, middle in zip(found, middles, strict=True):
            _add(ranges, "", start, start + len(middle))
    else:
        at_old, at_new = ([*accumulate(map(len, words), initial=start)] for words in (was, now))
        for kind, a, b, c, d in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
            if kind != "equal":
                _add(found[0], old, at_old[a], at_old[b])
                _add(found[1], new, at_new[c], at_new[d])
    indent = min(start, len(old) - len(old.lstrip()))
    kept = len(old) - sum(end - begin for begin, end in found[0]) - indent
    shorter = min(len(old.strip()), len(new.strip()))
    return found if kept >= shorter * _LEAST_LIKENESS else ([], [])


def _add(ranges: list[Range], line: str, start: int, end: int) -> None:
    """Changed words with only a space between them read better as one stretch."""
    if start == end:
        return
    if ranges and not line[ranges[-1][1] : start].strip():
        start = ranges.pop()[0]
    ranges.append((start, end))
