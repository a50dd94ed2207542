"""Stored text as Markdown that is safe to publish: it reads as written, and names no local path."""

import os
import re
from collections.abc import Iterable

from loopx_kernel.core.model.markup import without_bold
from loopx_kernel.core.model.text import summary
from loopx_kernel.system.location import slashed

# An underscore inside a word, as in todo_012, is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# On GitHub `@name` summons someone, and `fixes #12` closes an issue. Escaping stops neither.
_REFERENCE = re.compile(r"(?<!\w)@(?=\w)|#(?=\d)")
_ZERO_WIDTH_SPACE = "&#8203;"
_CODE = re.compile(r"(?<!`)(`(?:[^`#]|#(?!\d))+`)(?!`)")
_NAME = r"""[^\s/\\'"`<>|,;:()\[\]]+"""
_PATH = re.compile(
    rf"(?:file://|(?<![\w./~…])(?:~|[A-Za-z]:)?|(?<=\s-\w))(?:[/\\]{_NAME})+(?<!\.)/?"
)
# Text may come from another machine, so these count as paths even if they do not exist here.
_TOPS = {"home", "Users", "root", "tmp", "var", "private", "mnt", "media", "Volumes", "workspace"}


def literal(text: str, max_bytes: int) -> str:
    """Escape text for the middle of a Markdown line, keeping its `code` spans.

    With its escapes it is at most twice `max_bytes` long.
    """
    escaped = _escape(summary(text, max_bytes))
    return escaped if len(escaped) <= 2 * max_bytes else _escape(summary(text, max_bytes // 3))


def _escape(text: str) -> str:
    return "".join(
        part
        if place % 2
        else _REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", part))
        for place, part in enumerate(_CODE.split(text))
    )


class Prose:
    """`folders` are the project's checkouts. A path inside one is made relative to it."""

    def __init__(self, folders: Iterable[str]) -> None:
        spellings = {each for folder in folders for each in (folder, slashed(folder))}
        longest_first = sorted(spellings - {"/"}, key=len, reverse=True)
        known = "|".join(map(re.escape, longest_first)) or "(?!)"
        self._checkout = re.compile(rf"(?:file://)?(?:{known})(?:([/\\])(?=[\w.])|/|(?!\.?[\w-]))")

    def __call__(self, text: str, max_bytes: int = 400) -> str:
        return literal(self._without_paths(text[: 8 * max_bytes]), max_bytes)

    def title(self, text: str, max_bytes: int = 400) -> str:
        return self(without_bold(text), max_bytes)

    def code(self, text: str, max_bytes: int = 400) -> str:
        return literal(f"`{summary(self._without_paths(text), max_bytes)}`", max_bytes + 2)

    def _without_paths(self, text: str) -> str:
        return _PATH.sub(_last_name, self._checkout.sub(lambda m: "" if m[1] else ".", text))


def _last_name(found: re.Match[str]) -> str:
    """Shorten a local path to its last name. A lookalike, such as the route `/api/users`, stays."""
    start, top, *rest = re.split(r"[/\\]", found[0].removeprefix("file://").rstrip("/"))
    is_here = top != "dev" and found[0][0] == "/" and os.path.isdir(f"/{top}")
    if not (start or found[0].startswith("file:") or (rest and (is_here or top in _TOPS))):
        return found[0]
    is_home = top in ("home", "Users") and len(rest) == 1
    return "~" if is_home else f"…/{[top, *rest][-1]}"
