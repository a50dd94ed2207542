"""How the log reads: who did what, and when."""

import time

from loopx_kernel import Event
from loopx_kernel.capabilities.board.records import MOVE_UNDONE, PROOF_FAILED
from loopx_kernel.capabilities.board.views import MOST_EVENTS_COUNTED
from loopx_kernel.capabilities.changes import records as changes
from loopx_kernel.capabilities.runs.records import CYCLE_ENDED
from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import KERNEL, OWNER
from loopx_kernel.core.model.text import plural

_VERBS: dict[str, str] = {
    events.EVIDENCE_ADDED: "reported on",
    events.LEASE_TAKEN_BACK: "took {} back",
    events.LESSON_ADDED: "left a lesson on",
    events.TODO_WOKE: "woke",
    MOVE_UNDONE: "undid",
    events.MESSAGE_SENT: "sent",
    CYCLE_ENDED: "ended a cycle on",
    changes.CHANGE_HANDED_ON: "handed {} on",
    changes.CHANGE_SENT_BACK: "sent {} back",
    changes.BRANCH_CAUGHT_UP: "took your commits into the branch",
    changes.BRANCH_FELL_BEHIND: "could not take your commits into the branch",
    events.TURN_VOIDED: "gave back a turn on",
    events.TURN_SETTLED: "ended a turn on",
}
_NEWS = {
    events.TODO_COMPLETED: "{:,} done",
    changes.CHANGE_LANDED: "{:,} landed",
    changes.CHANGE_SENT_BACK: "{:,} sent back",
    events.GATE_ASKED: "{:,} asked",
    PROOF_FAILED: "{:,} failed a check or review",
    events.TODO_BLOCKED: "{:,} blocked",
    events.TODO_ADDED: "{:,} added",
    events.LEASE_CLAIMED: "{:,} claimed",
    events.GOAL_PAUSED: "paused",
}


def who(actor: str | None) -> str:
    return {OWNER.id: "you", KERNEL.id: "LoopX"}.get(actor or "", actor or "")


def clock_time(then: float, now: float) -> str:
    """The time of day, with the date if that is not today."""
    is_today = time.localtime(then)[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M" if is_today else "%b %d %H:%M", time.localtime(then))


def deed(event: Event, todo: str) -> str:
    """What was done, in words that follow the actor's name. `todo` is what to call its card."""
    subject, _, verb = event.kind.partition("_")
    verb = verb.replace("_", " ")
    if subject not in ("todo", "lease", "gate", "change"):
        verb = f"{verb} the {subject}" + (" for" if event.todo else "")
    words = _VERBS.get(event.kind, verb)
    return (words if "{}" in words else words + " {}").format(todo).strip()


def news(counts: dict[str, int]) -> str:
    """A summary of some events, from their counts by kind."""
    told = [words.format(counts[kind]) for kind, words in _NEWS.items() if kind in counts]
    if sum(counts.values()) >= MOST_EVENTS_COUNTED:
        told.append("and more before that")
    others = plural(sum(counts.values()), "small change") if counts else "nothing happened"
    return ", ".join(told) or others
