"""What was said and done in each cycle: one JSON-lines file a cycle, in `.loopx/transcripts/`.

Readers go by byte offset from either end, so a file's size never decides what opening it costs.
"""

import json
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.system import private

ENTRY_CHARACTERS = 16_000
FILE_BYTES = 128 * 2**20
KEPT_BYTES = 512 * 2**20
KEPT_FILES = 500


class Entry(NamedTuple):
    at: float
    role: str
    """worker, check or critic."""
    kind: str
    """prompt, message, tool, output, error or usage."""
    text: str
    tokens: int = 0
    """With `cost_usd`, on a usage entry: all that the cycle has used so far."""
    cost_usd: float = 0.0


def transcript_path(root: str, cycle_id: int) -> str:
    return os.path.join(root, ".loopx", "transcripts", f"cycle_{cycle_id:06}.jsonl")


def clipped(text: str, limit: int) -> str:
    """At most `limit` characters, from both ends, since the cause of a failure is at one."""
    if len(text) > limit:
        text = mask_output(text)  # Half a secret could no longer be recognised.
    if len(text) <= limit:
        return text
    gap = f"\n[cut from {len(text):,} characters]\n"
    half = (limit - len(gap)) // 2
    return text[:half] + gap + text[-half:]


class Transcript:
    """Appends to one cycle's file. Each entry is on disk at once, for the board and a restart."""

    def __init__(self, path: str) -> None:
        # Agents print what they read, secrets included, so the folder is the user's alone.
        private.make_folders(os.path.dirname(path))
        _prune(os.path.dirname(path))
        self._file = open(path, "wb", buffering=0, opener=private.opener)  # noqa: SIM115
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, role: str, kind: str, text: str, tokens: int = 0, cost_usd: float = 0) -> None:
        if self._size >= FILE_BYTES and kind != "usage":
            return
        self._append(Entry(time.time(), role, kind, text, tokens, cost_usd))
        if self._size >= FILE_BYTES and kind != "usage":
            full = f"This transcript is full at {FILE_BYTES // 2**20} MB; the rest is not kept."
            self._append(Entry(time.time(), role, "error", full))

    def _append(self, entry: Entry) -> None:
        fields = entry._replace(text=clipped(mask_output(entry.text), ENTRY_CHARACTERS))._asdict()
        if entry.kind != "usage":
            del fields["tokens"], fields["cost_usd"]
        self._size += self._file.write(json.dumps(fields).encode() + b"\n")


def entries_before(path: str, offset: int | None = None) -> Iterator[tuple[int, Entry]]:
    """Backwards from `offset` or the end: each entry, with the offset at which it starts."""
    with _mapped(path) as data:
        end = data.rfind(b"\n", 0, len(data) if offset is None else offset)
        while end >= 0:
            start = data.rfind(b"\n", 0, end) + 1
            if entry := _parsed(data[start:end]):
                yield start, entry
            end = start - 1


def entries_from(path: str, offset: int = 0) -> Iterator[tuple[int, Entry]]:
    """Forwards from `offset`: each whole entry, with the offset at which it starts."""
    with _mapped(path) as data:
        while (end := data.find(b"\n", offset)) >= 0:
            if entry := _parsed(data[offset:end]):
                yield offset, entry
            offset = end + 1


def last_usage(path: str) -> tuple[int, float]:
    """The tokens and cost of a cycle that did not live to report them."""
    used = (entry for _, entry in entries_before(path) if entry.kind == "usage")
    return next(((entry.tokens, entry.cost_usd) for entry in used), (0, 0.0))


@contextmanager
def _mapped(path: str) -> Iterator[mmap.mmap | bytes]:
    try:
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (FileNotFoundError, ValueError):  # Pruned, or still empty.
        yield b""
    else:
        with data:
            yield data


def _parsed(line: bytes) -> Entry | None:
    try:
        return Entry(**json.loads(line))
    except (ValueError, TypeError):
        return None


def _prune(folder: str) -> None:
    """Make room for one more file, oldest out first."""
    with os.scandir(folder) as listing:
        newest_first = sorted(listing, key=lambda file: (len(file.name), file.name), reverse=True)
    size = 0
    for count, file in enumerate(newest_first, start=1):
        with suppress(OSError):
            size += file.stat().st_size
            if count >= KEPT_FILES or size > KEPT_BYTES:
                os.unlink(file)
