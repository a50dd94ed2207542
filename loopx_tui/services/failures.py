"""The one line of a failed command's output that says what went wrong."""

import re

from loopx_kernel.core.model.text import without_escapes

_TAIL_CHARACTERS = 32_000
# The most informative first. Within one kind the first line wins, as it often causes the rest.
_TELLING = tuple(
    re.compile(pattern)
    for pattern in (
        r"(FAILED|ERROR) \S+\.py\b",  # pytest's summary
        r"E {3}\S",  # pytest without one
        r"(FAIL|ERROR): \S|--- FAIL: |test \S+ \.\.\. FAILED|not ok ",  # unittest, Go, cargo, TAP
        r"● .+ › |[✕✖×] (?!\d+ problem|failing tests)\S|FAIL +\S+ > ",  # Jest, node --test, Vitest
        r"\S+[:(]\d+(?:[:,]\d+)?\)?:? (?:- )?(?:fatal )?error\b|error(\[\w+\])?: ",  # compilers
        r"[\w.]*(Error|Exception)( \[\w+\])?(: |$)",
        r"\S+\.\w+:\d+:\d+: \S",  # linters
        r"(?!make\b|npm ).*(?i:\b(error|fail(ed|ure)?|not found|no such|cannot|denied)\b)",
    )
)
_SAYS_NOTHING = re.compile(r"[\W_]*$|(\S+ )?[.FEsxX]+ *(\[ *\d+%\])?$|make(\[\d+\])?: ")


def _lines(output: str | None) -> list[str]:
    rows = without_escapes((output or "")[-_TAIL_CHARACTERS:]).split("\n")
    return [row.rstrip("\r").rpartition("\r")[2].strip()[:400] for row in rows]


def last_line(output: str | None) -> str:
    """The last line with any content: not a rule, a row of dots or make's closing message."""
    lines = _lines(output)
    said = next((line for line in reversed(lines) if not _SAYS_NOTHING.match(line)), "")
    return said.strip("= ")


def failing_line(output: str | None) -> str:
    lines = _lines(output)
    found = (line for pattern in _TELLING for line in lines if pattern.match(line))
    return next(found, None) or last_line(output)
