"""The figures that Claude Code and Codex write into their own records of a conversation.

A record can run to hundreds of megabytes, so it is read from its end, and only as far back as the
mark that the last reading left. One that has no mark is read back to a time.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

Json = dict[str, Any]

_CLAUDE_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
_COST_STATE_COUNTS = (
    "inputTokens",
    "outputTokens",
    "cacheCreationInputTokens",
    "cacheReadInputTokens",
)
_DAY = 86_400
_MENTION_BYTES = 4 << 20


def _records(path: str, needle: bytes, start: int = 0, end: int | None = None) -> Iterator[Json]:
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


def _is_before(record: Json, moment: float) -> bool:
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))
    return str(record.get("timestamp") or "~") < f"{stamp}.{int(moment % 1 * 1000):03}"


def _sum(counts: Any, names: tuple[str, ...]) -> int:
    values = map(counts.get, names) if isinstance(counts, dict) else ()
    return sum(value for value in values if isinstance(value, int) and value > 0)


def size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except (OSError, ValueError):
        return 0


def mentions(path: str, text: str) -> bool:
    """Whether the text is near the end of the record."""
    return any(_records(path, text.encode(), max(size(path) - _MENTION_BYTES, 0)))


def claude_files(path: str) -> list[str]:
    """The transcript, and those of its subagents and of its compactions."""
    folders = os.walk(os.path.join(path.removesuffix(".jsonl"), "subagents"))
    found = (os.path.join(folder, name) for folder, _, names in folders for name in names)
    return [path, *(each for each in found if each.endswith((".jsonl", ".jsonl.record")))]


def claude_replies(
    path: str, mark: int | None, end: int | None, since: float
) -> Iterator[tuple[str, int]]:
    """Each reply's id and tokens. A reply has a line for each of its blocks, so ids repeat."""
    for record in _records(path, b'"usage"', mark or 0, end):
        match record:
            case {"type": "assistant", "message": {"usage": usage} as message}:
                name = message.get("id") or record.get("uuid")
            case {"attachment": {"type": "model_call", "came": {"usage": usage}}}:
                name = record.get("uuid")
            case _:
                continue
        if mark is None and _is_before(record, since):
            return  # A fork begins with a copy of its parent's history.
        yield str(name or os.urandom(8).hex()), _sum(usage, _CLAUDE_COUNTS)


def claude_closings(path: str, mark: int = 0) -> Iterator[tuple[float, int]]:
    """The conversation's whole cost and tokens each time that Claude Code closed it, last first."""
    for record in _records(path, b'"cost-state"', mark):
        match record:
            case {"totalCostUSD": float(cost) | int(cost), "modelUsage": dict(models)}:
                yield cost, sum(_sum(usage, _COST_STATE_COUNTS) for usage in models.values())


def claude_price(path: str) -> float | None:
    """What a token cost on average, between the last two times that the conversation closed."""
    match [*islice(claude_closings(path), 2), (0.0, 0)]:
        case [(cost, tokens), (earlier_cost, earlier_tokens), *_] if (
            tokens > earlier_tokens and cost > earlier_cost
        ):
            return (cost - earlier_cost) / (tokens - earlier_tokens)
    return None


def codex_total(path: str, before: float = float("inf")) -> int | None:
    """All the tokens that a thread has used, or had used before a time."""
    for record in _records(path, b'"token_count"'):
        match record:
            case {"payload": {"info": {"total_token_usage": dict(usage)}}} if before == float(
                "inf"
            ) or _is_before(record, before):
                spent = _sum(usage, ("input_tokens", "output_tokens"))
                return spent or _sum(usage, ("total_tokens",))
    return None


def codex_subagents(path: str, since: float) -> Iterator[tuple[str, str]]:
    """The id and rollout of each thread below this one that has written since that time."""
    folder, name = os.path.split(path)
    sessions, now = os.path.normpath(os.path.join(folder, "../../..")), time.time()
    # Rollouts are kept in a folder for each day, and their names end in the thread's id.
    days = range(int(max(since, now - 30 * _DAY)) - _DAY, int(now) + _DAY, _DAY)
    dated = (os.path.join(sessions, time.strftime("%Y/%m/%d", time.localtime(day))) for day in days)
    root = name.removesuffix(".jsonl")[-36:]
    for each in {folder, *dated}:
        with suppress(OSError, ValueError), os.scandir(each) as entries:
            for entry in entries:
                if entry.path != path and entry.stat().st_mtime >= since - 1:
                    yield from _thread_below(root, entry.path)


def _thread_below(root: str, path: str) -> Iterator[tuple[str, str]]:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        match json.loads(file.readline(1 << 20)):
            case {"payload": {"id": str(thread)} as meta} if root in (
                meta.get("session_id"),
                meta.get("parent_thread_id"),
            ):
                yield thread, path
