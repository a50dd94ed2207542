"""Stored text inside Markdown that will be published."""

import re

from loopx_kernel.model.text import summary

# An underscore inside a word, as in todo_012, is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
# On GitHub `@name` summons someone, and `fixes #12` closes an issue. Escaping stops neither.
_REFERENCE = re.compile(r"(?<!\w)@(?=\w)|#(?=\d)")
_ZERO_WIDTH_SPACE = "&#8203;"


def literal(text: str, max_bytes: int) -> str:
    """The text on one line, to read as it was written. It must not begin a line."""
    escaped = _MARKUP.sub(r"\\\g<0>", summary(text, max_bytes))
    return _REFERENCE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", escaped)
