"""Reading the JSON lines in which a host records a conversation.

A record can run to hundreds of megabytes, so it is read from its end, and only as far back as the
mark that the last reading left. One that has no mark is read back to a time.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_MENTION_BYTES = 4 << 20


def records(
    path: str, needle: bytes, start: int = 0, end: int | None = None
) -> Iterator[dict[str, Any]]:
    """The whole lines of JSON between these offsets that contain the needle, last first."""
    import mmap

    # A file that is missing or empty has none.
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        start = text.rfind(b"\n", 0, start) + 1  # A line may have been half written at the mark.
        end = text.rfind(b"\n", 0, len(text) if end is None else end) + 1
        while (found := text.rfind(needle, start, end)) >= 0:
            end = text.rfind(b"\n", 0, found) + 1
            with suppress(ValueError, RecursionError):
                if isinstance(record := json.loads(text[end : text.find(b"\n", found)]), dict):
                    yield record


def is_before(record: dict[str, Any], moment: float) -> bool:
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))
    return str(record.get("timestamp") or "~") < f"{stamp}.{int(moment % 1 * 1000):03}"


def total(counts: Any, *names: str) -> int:
    values = map(counts.get, names) if isinstance(counts, dict) else ()
    return sum(value for value in values if isinstance(value, int) and value > 0)


def size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0


def mentions(path: str, text: str) -> bool:
    """Whether the text is near the end of the record."""
    return any(records(path, text.encode(), max(size(path) - _MENTION_BYTES, 0)))
