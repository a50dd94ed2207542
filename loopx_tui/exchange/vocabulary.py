"""What the words that plans and trackers use for a status or a priority mean."""

import re
import unicodedata
from functools import lru_cache

from loopx_kernel.capabilities.transfer.records import ImportedStatus

_STATUSES: dict[str, ImportedStatus] = {
    **dict.fromkeys(("done", "complete", "completed", "finished", "implemented"), "done"),
    **dict.fromkeys(("closed", "resolved", "shipped", "merged", "released", "fixed"), "done"),
    **dict.fromkeys(("cancelled", "canceled", "dropped", "skipped", "abandoned"), "dropped"),
    **dict.fromkeys(("won t do", "wont do", "won t fix", "wontfix", "duplicate"), "dropped"),
    **dict.fromkeys(("rejected", "declined", "obsolete", "archived"), "dropped"),
    **dict.fromkeys(("blocked", "on hold", "waiting", "deferred", "postponed"), "blocked"),
    **dict.fromkeys(("open", "to do", "todo", "pending", "backlog", "new", "ready"), "open"),
    **dict.fromkeys(("in progress", "doing", "review", "in review", "not started"), "open"),
    **dict.fromkeys(("reopened", "selected for development", "triage", "planned"), "open"),
}
_PRIORITIES = {
    **{f"{prefix}{level}": level for prefix in ("", "p") for level in range(5)},
    **dict.fromkeys(("critical", "urgent", "highest", "blocker"), 0),
    **dict.fromkeys(("high", "major"), 1),
    **dict.fromkeys(("medium", "normal"), 2),
    **dict.fromkeys(("low", "lower", "minor"), 3),
    **dict.fromkeys(("lowest", "trivial", "backlog"), 4),
}


def plain(text: str) -> str:
    """Its letters and digits, in lower case."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


@lru_cache(maxsize=256)
def status_named(words: str) -> ImportedStatus | None:
    """What a tracker's or a plan's word for a status means."""
    return _STATUSES.get(plain(words))


@lru_cache(maxsize=256)
def priority_named(words: str) -> int | None:
    return _PRIORITIES.get(plain(words))


def status_or_blocked(name: str, said: str, doubts: list[str]) -> tuple[ImportedStatus, str]:
    """The status and any reason for a block.

    An unknown status is blocked, so that nothing is spent.
    """
    if status := status_named(said or "open"):
        return status, f"Its status is {said}." if status == "blocked" else ""
    doubts.append(f"{name} has the unknown status {said!r:.60}, and comes in blocked.")
    return "blocked", f"Its status is {said!r:.60}."


def described(parts: list[str], origin: str, labels: list[str]) -> str:
    footer = f"From {origin}" + (f" (labels: {', '.join(labels)})" if labels else "")
    return "\n\n".join(part for part in (*parts, footer) if part)
