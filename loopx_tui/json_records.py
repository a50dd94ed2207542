"""Reading JSON that another process wrote, which may be huge, half written or of any shape."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

Json = dict[str, Any]


def backwards(
    path: str, needle: bytes, start: int = 0, end: int | None = None
) -> Iterator[tuple[int, Json]]:
    """The whole lines between the offsets that contain `needle`, last first, each with
    its offset.
    """
    import mmap

    # A file that is missing or empty has none.
    with (
        suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        start = text.rfind(b"\n", 0, start) + 1  # A line may have been half written at `start`.
        end = text.rfind(b"\n", 0, len(text) if end is None else end) + 1
        while (found := text.rfind(needle, start, end)) >= 0:
            end = text.rfind(b"\n", 0, found) + 1
            if record := parse(text[end : text.find(b"\n", found)]):
                yield end, record


def parse(text: str | bytes) -> Json:
    """Parse a JSON object. Anything else gives {}."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def dig(node: Any, kind: Any, *keys: str) -> Any:
    """The value under these nested keys, or an empty `kind` if it is missing or of another type."""
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, kind) else kind()


def total(counts: Any, *names: str) -> int:
    return sum(max(dig(counts, int, name), 0) for name in names)


def size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0
