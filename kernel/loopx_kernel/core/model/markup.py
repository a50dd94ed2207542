"""The inline Markdown in titles, which come from plans and issues.

Only marks around whole words count, so `src/**`, `2*3*4` and `__init__.py` stay as typed.
"""

import re

LONGEST = 600
"""Marks are looked for in this many characters."""

MARKED = re.compile(
    r"(?P<ticks>`+)(?P<code>[^`]+)(?P=ticks)"
    r"|\[(?P<link>[^\[\]]+)\]\([^\s()]*[./#][^\s()]*\)"
    r"|(?<![^\s(\"'])(?P<mark>\*\*|\*|~~|_)(?P<inner>(?=[^\W_]|[`\[]).*?(?<![\s*/_]))(?P=mark)"
    r"(?=[.,:;!?)\"']*(?:\s|$))"
)


def without_bold(title: str) -> str:
    """For commits and pull requests. Other marks stay, since `_name_` may be a name."""
    start = MARKED.sub(lambda m: m["inner"] if m["mark"] == "**" else m[0], title[:LONGEST])
    return start + title[LONGEST:]
