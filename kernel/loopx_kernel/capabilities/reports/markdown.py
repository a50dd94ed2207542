"""Stored text inside Markdown that will be published."""

import re

from loopx_kernel.core.model.text import summary

# An underscore inside a word, as in todo_012, is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# On GitHub `@name` summons someone, and `fixes #12` closes an issue. Escaping stops neither.
_REFERENCE = re.compile(r"(?<!\w)@(?=\w)|#(?=\d)")
_ZERO_WIDTH_SPACE = "&#8203;"


def literal(text: str, max_bytes: int) -> str:
    """The text on one line, to read as it was written. It must not begin a line.

    With its escapes it is at most twice `max_bytes` long.
    """
    escaped = _escape(summary(text, max_bytes))
    return escaped if len(escaped) <= 2 * max_bytes else _escape(summary(text, max_bytes // 3))


def _escape(text: str) -> str:
    return _REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _MARKUP.sub(r"\\\g<0>", text))
