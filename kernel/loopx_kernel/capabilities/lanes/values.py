"""The types of a lane's inputs and evidence, and the messages for invalid values."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from loopx_kernel.capabilities.monitors.github_targets import parse_target
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.times import parse_duration
from loopx_kernel.system.location import is_anchored, slashed

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CONDITION = re.compile(r"(?P<name>[^<>]*)(?P<comparison>[<>]=?)(?P<limit>[^%]*)(?P<percent>%?)")
URL = re.compile(r"https?://[^\s/]+\S*", re.IGNORECASE)

Kind = str | tuple[str, ...]
"""The name of a type, or the choices."""
ANY_SITE = "any"
_SITE = re.compile(r"(?:[\w-]+(?:\.[\w-]+)*|\[[\da-f:]+\])(?::\d{1,5})?", re.ASCII)
_MOST_SITES_CHARACTERS = 2_000
LOOK = "look"
"""An argument that every judge gets: 1, plus the number of times it has sent its step back."""


class Value(NamedTuple):
    text: str
    """What a placeholder shows. For a file, its path in the working tree."""
    data: Any = None
    """What was kept of a file, as JSON."""


class Judgment(NamedTuple):
    outcome: str
    summary: str
    """One line, fit to quote in a gate."""
    details: tuple[str, ...] = ()


class Condition(NamedTuple):
    name: str
    comparison: str
    limit: float
    is_percent: bool

    def holds(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.limit))

    def __str__(self) -> str:
        limit = f"{self.limit:+g}%" if self.is_percent else f"{self.limit:g}"
        return f"{self.name} {self.comparison} {limit}".strip()


def quoted(text: object) -> str:
    """Quote a value for a message, cut so that the message stays one short line."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else f"{shown[:59]}…")


def unknown(what: str, name: str, known: Collection[str]) -> str:
    """Says that there is no such thing, and what was probably meant."""
    from difflib import get_close_matches

    if close := get_close_matches(name.lower()[:80], known, n=1):
        return f"unknown {what} {quoted(name)}; did you mean {close[0]}?"
    return f"unknown {what} {quoted(name)}; use {', '.join(known) or 'none here'}"


def sentence(problem: object) -> str:
    text = str(problem)
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", ".")) else ".")


def mistake(key: str, problem: object) -> ValueError:
    return ValueError(f"{key}: {problem}")


@contextmanager
def mistakes_in(key: str) -> Iterator[None]:
    """Add the key to the message of any ValueError raised inside."""
    try:
        yield
    except ValueError as error:
        raise mistake(key, error) from None


@contextmanager
def as_invalid_input(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidInput("invalid_input", f"{key}: {error}.") from None


def storable(text: object) -> str:
    """Remove what the store must not hold: NULs, lone surrogates and secrets."""
    return mask_prose(str(text).encode(errors="replace").decode().replace("\0", ""))


def number(text: str) -> float:
    if not _NUMBER.fullmatch(text.strip()) or not math.isfinite(value := float(text)):
        raise ValueError(f"{quoted(text)} is not a number written like 1234.5")
    return value


def integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(text)


def percent(text: str) -> float:
    value = number(text.removesuffix("%"))
    if value < 0:
        raise ValueError(f"{quoted(text)} is below zero")
    return value


def duration(text: str) -> int:
    try:
        seconds = parse_duration(text)
    except InvalidInput:
        raise ValueError(f"{quoted(text)} is not a duration such as 30m, 2h or 1d") from None
    if seconds < 1:
        raise ValueError(f"{quoted(text)} is under a second")
    return round(seconds)


def url(text: str) -> str:
    if not URL.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not an http or https address")
    return text


def sites(text: str) -> list[str]:
    """Parse a list of host names, each of which may be written as a URL."""
    words = text.lower().replace(",", " ").split()
    names = [re.sub(r"^https?://|^\*\.|/$", "", word) for word in words]
    for name in names or [text]:
        if not _SITE.fullmatch(name):
            raise ValueError(
                f"{quoted(name)} is neither a site, such as python.org, nor {ANY_SITE}"
            )
    if len(text) > _MOST_SITES_CHARACTERS:
        raise ValueError(f"the list is over {_MOST_SITES_CHARACTERS:,} characters")
    return names


def path(text: str) -> str:
    # A leading dash would make it an option of whatever command it is handed to.
    if text.startswith(("-", "~")) or is_anchored(text) or ".." in slashed(text).split("/"):
        raise ValueError(f"{quoted(text)} is not a relative path inside the project")
    return slashed(text)


def issue(text: str) -> str:
    """Spell an issue as the GitHub provider needs it.

    There a bare number is a pull request.
    """
    for spelling in text, f"issue:{text}":
        if (target := parse_target(spelling)) and target.kind == "issue":
            return spelling
    raise ValueError(f"{quoted(text)} is not an issue, such as 7, owner/repo#7 or its address")


def pull_request(text: str) -> str:
    if (target := parse_target(text)) and target.kind == "pr":
        return text
    raise ValueError(f"{quoted(text)} is not a pull request: 42, owner/repo#42 or its address")


def condition(text: str) -> Condition:
    parsed = _condition(text, ">= 50")
    if parsed.name or parsed.is_percent:
        raise ValueError(f"{quoted(text)} is not a bare comparison such as >= 50")
    return parsed


def guardrails(text: str) -> list[Condition]:
    if text.casefold() == "none":
        return []
    example = "latency_ms <= 120 or recall >= -1%"
    parsed = [_condition(part, example) for part in re.split(r"[,;]", text) if part.strip()]
    for guardrail in parsed:
        if not guardrail.name:
            raise ValueError(f"{quoted(guardrail)} names no metric, as in {example}")
    return parsed


def _condition(text: str, example: str) -> Condition:
    match = _CONDITION.fullmatch(text.strip().replace("≤", "<=").replace("≥", ">="))
    if not match or not _NUMBER.fullmatch(match["limit"].strip()):
        raise ValueError(f"{quoted(text.strip())} is not a comparison such as {example}")
    return Condition(
        match["name"].strip(), match["comparison"], number(match["limit"]), bool(match["percent"])
    )


WRITTEN_TYPES: dict[str, Callable[[str], object]] = {
    "text": str,
    "integer": integer,
    "number": number,
    "percent": percent,
    "url": url,
    "sites": sites,
    "path": path,
    "duration": duration,
    "issue": issue,
    "pull-request": pull_request,
    "condition": condition,
    "guardrails": guardrails,
}


def checked(text: str, kind: Kind) -> str:
    """Check that the text is of this kind, and return the form that is stored."""
    text = text.strip()
    if isinstance(kind, str):
        parsed = WRITTEN_TYPES.get(kind, str)(text)
        return parsed if isinstance(parsed, str) else text
    for choice in kind:
        if text.casefold() in (choice.casefold(), f"{choice.casefold()}."):
            return choice
    raise ValueError(f"{quoted(text)} is not one of {', '.join(kind)}")
