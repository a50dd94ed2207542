"""Times and durations, to and from the text that people and programs use."""

from datetime import UTC, datetime

from loopx_kernel.core.model.inputs import MAX_TIME, amount
from loopx_kernel.core.model.refusals import InvalidInput

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def iso(time: float, timespec: str = "seconds") -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def span(seconds: float) -> str:
    """A duration at a glance: 40s, 12m, 3h 5m, 2d 4h."""
    minutes, rest = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h" if hours else f"{days}d"
    if hours:
        return f"{hours}h {minutes}m" if minutes else f"{hours}h"
    return f"{minutes}m" if minutes else f"{rest}s"


def parse_duration(text: str) -> float:
    """Seconds in ``90s``, ``30m``, ``1.5h``, ``2d`` or ``1w``."""
    cleaned = text.strip().lower()
    try:
        seconds = float(cleaned[:-1]) * _UNIT_SECONDS[cleaned[-1:]]
    except (KeyError, ValueError):
        raise InvalidInput(
            "invalid_time", f"{text[:80]!r} is not a duration.", "Write it like 90s, 30m, 2h or 1d."
        ) from None
    return amount(seconds, "duration in seconds", 0, 3_650 * _UNIT_SECONDS["d"])


def parse_time(text: str, now: float, *, past: bool = False) -> float:
    """An ISO 8601 time (local unless it has a zone), or a duration after or before now."""
    cleaned = text.strip()
    if cleaned[-1:].lower() in _UNIT_SECONDS:
        seconds = parse_duration(cleaned)
        return max(now - seconds, 0) if past else now + seconds
    try:
        return amount(datetime.fromisoformat(cleaned.upper()).timestamp(), "time", 0, MAX_TIME)
    except (ValueError, OverflowError, InvalidInput):
        raise InvalidInput(
            "invalid_time",
            f"{text[:80]!r} is not a time.",
            "Write it like 2027-03-01T09:00:00Z, 2027-03-01 or 2h.",
        ) from None
