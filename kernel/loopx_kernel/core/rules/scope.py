"""Write scopes: globs relative to the project's root.

`*`, `?` and `[...]` match inside one path segment and `**` matches any number of segments. A plain
path also stands for everything beneath it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache

from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.system.location import folded


def _parts(glob: str) -> list[str]:
    return [part for part in folded(glob).split("/") if part not in ("", ".")]


def _is_plain(segment: str) -> bool:
    return not any(character in segment for character in "*?[")


def _segments(glob: str) -> list[str]:
    parts = _parts(glob)
    is_folder = (
        not parts or glob.endswith("/") or (_is_plain(parts[-1]) and "." not in parts[-1][1:])
    )
    return [*parts, "**"] if is_folder else parts


def _is_beneath(inner: str, outer: str) -> bool:
    """Whether `inner` is under the plain path `outer`, even one that looks like a file."""
    folder = _parts(outer)
    return all(map(_is_plain, folder)) and _parts(inner)[: len(folder)] == folder


def _intersect(
    left: Sequence[str], right: Sequence[str], star: str, meet: Callable[[str, str], bool]
) -> bool:
    """Whether something matches both patterns, where `star` matches any run of items."""
    pending, seen = [(0, 0)], set()
    while pending:
        i, j = position = pending.pop()
        if position in seen or i > len(left) or j > len(right):
            continue
        seen.add(position)
        if position == (len(left), len(right)):
            return True
        if star in (*left[i : i + 1], *right[j : j + 1]):
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(left) and j < len(right) and meet(left[i], right[j]):
            pending.append((i + 1, j + 1))
    return False


def _characters_meet(left: str, right: str) -> bool:
    if _is_plain(left) or _is_plain(right):
        return fnmatchcase(left, right) or fnmatchcase(right, left)
    return True


def _segments_meet(left: str, right: str) -> bool:
    if left == right or (_is_plain(left) and _is_plain(right)):
        return left == right
    left_items, right_items = (re.findall(r"\[.[^]]*\]|.", side, re.S) for side in (left, right))
    return _intersect(left_items, right_items, "*", _characters_meet)


def _globs_overlap(left: str, right: str) -> bool:
    return (
        _is_beneath(left, right)
        or _is_beneath(right, left)
        or _intersect(_segments(left), _segments(right), "**", _segments_meet)
    )


def overlap(left: Iterable[str], right: Sequence[str]) -> bool:
    """Whether some path lies in both scopes. An empty scope overlaps nothing."""
    return any(_globs_overlap(one, other) for one in left for other in right)


def _contains(outer: Sequence[str], inner: Sequence[str], is_path: bool) -> bool:
    @cache
    def rest(i: int, j: int) -> bool:
        if i == len(outer):
            return j == len(inner)
        if outer[i] == "**":
            return rest(i + 1, j) or (j < len(inner) and rest(i, j + 1))
        if j == len(inner) or (inner[j] == "**" and not is_path):
            return False
        # Only a star can stand for whatever another wildcard matches.
        comparable = is_path or _is_plain(inner[j]) or _is_plain(outer[i].replace("*", ""))
        fits = outer[i] == inner[j] or (comparable and fnmatchcase(inner[j], outer[i]))
        return fits and rest(i + 1, j + 1)

    return rest(0, 0)


def allows(scope: Sequence[str], path: str) -> bool:
    """Whether a file, relative to the root, may be written. An empty scope allows any."""
    return not scope or any(
        _is_beneath(path, glob) or _contains(_segments(glob), _parts(path), True) for glob in scope
    )


def require_within(globs: Iterable[str], bound: Sequence[str]) -> None:
    """Refuse globs that reach outside the goal's write scope."""
    for glob in globs:
        if bound and not any(
            _is_beneath(glob, outer) or _contains(_segments(outer), _segments(glob), False)
            for outer in bound
        ):
            raise InvalidInput(
                "outside_goal_scope",
                f"{glob} reaches outside the goal's write scope ({', '.join(bound)}).",
            )
