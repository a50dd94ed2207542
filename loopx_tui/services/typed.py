"""Parses values as people type them, and formats them back. The kernel checks their limits."""

import re
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from loopx_kernel import InvalidInput
from loopx_kernel.core.model.times import parse_time

Value = TypeVar("Value")

# Commas only as thousands, so that 1,5 is refused rather than read as 15.
_NUMBER = re.compile(r"\$?(\d{1,3}(?:,\d{3})+|\d*)(\.\d+)?", re.ASCII)


def items(typed: str) -> list[str]:
    """Split at spaces and commas, except inside double quotes."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^\s,]+)', typed)]


def listed(values: Iterable[str]) -> str:
    return ", ".join(f'"{item}"' if re.search(r"[\s,]", item) else item for item in values)


def number(typed: str) -> float:
    if not (match := _NUMBER.fullmatch(typed)) or not any(match.groups()):
        raise InvalidInput("invalid_number", f"{typed!r} is not a number of 0 or more, like 12.5.")
    value = float(match[1].replace(",", "") + (match[2] or ""))
    return int(value) if value.is_integer() else value


def duration(seconds: int) -> str:
    """The exact duration, in the largest unit that divides it."""
    units = ((86_400, "d"), (3_600, "h"), (60, "m"), (1, "s"))
    return next(f"{seconds // size}{unit}" for size, unit in units if seconds % size == 0)


def optional(parse: Callable[[str], Value]) -> Callable[[str], Value | None]:
    return lambda typed: parse(typed) if typed else None


def expiry(typed: str, now: float) -> float | Literal["never"]:
    return "never" if typed.strip().lower() == "never" else parse_time(typed, now)
