"""What was said and done in each cycle: one JSON-lines file a cycle, in `.loopx/transcripts/`.

Readers go by byte offset from either end, so a file's size never decides what opening it costs.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.system import private
from loopx_tui.json_records import Json, backwards, parse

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


class Progress(NamedTuple):
    """One line of the short account that a terminal or a log gets as a run goes."""

    subject: str
    """Empty for a command that an agent ran."""
    text: str
    tone: str | None = None
    """Set only for a step of a cycle."""
    worker: str = ""
    """Which worker it is about, if there are several."""


Tell = Callable[[Progress], None]


def transcript_path(root: str, cycle_id: int) -> str:
    return os.path.join(root, ".loopx", "transcripts", f"cycle_{cycle_id:06}.jsonl")


def clipped(text: str, limit: int) -> str:
    """Cut the middle out of a long text, since the cause of a failure is usually at one end."""
    if len(text) > limit:
        text = mask_output(text)  # Mask first, since half a secret would not be recognised.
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
    found = backwards(path, b'"kind"', end=offset)
    return ((start, entry) for start, record in found if (entry := _entry(record)))


def entries_from(path: str, offset: int = 0) -> Iterator[tuple[int, Entry]]:
    """Forwards from `offset`: each whole entry, with the offset at which it starts."""
    with suppress(FileNotFoundError), open(path, "rb") as file:  # It may have been pruned.
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n") and (entry := _entry(parse(line))):
                yield offset, entry
            offset += len(line)


def last_usage(path: str) -> tuple[int, float]:
    """The tokens and cost of a cycle that did not live to report them."""
    entries = (_entry(record) for _, record in backwards(path, b'"usage"'))
    return next(((e.tokens, e.cost_usd) for e in entries if e and e.kind == "usage"), (0, 0.0))


def _entry(record: Json) -> Entry | None:
    with suppress(TypeError, AttributeError):
        entry = Entry(**record)
        # Mask again: release 0.1 masked nothing, and the upgrade may not have known the secret.
        return entry._replace(text=mask_output(entry.text))
    return None


def _prune(folder: str) -> None:
    """Delete the oldest transcripts, to make room for one more."""
    with os.scandir(folder) as listing:
        newest_first = sorted(listing, key=lambda file: (len(file.name), file.name), reverse=True)
    size = 0
    for count, file in enumerate(newest_first, start=1):
        with suppress(OSError):
            size += file.stat().st_size
            if count >= KEPT_FILES or size > KEPT_BYTES:
                os.unlink(file)
