"""Who may watch what, how a poll's result is judged, and when a monitor is next due."""

from typing import NamedTuple

from loopx_kernel.capabilities.monitors.records import PRESET, REPORTED, Monitor, Transition
from loopx_kernel.core.model.times import span
from loopx_kernel.core.rules.authority import ANYONE, Act
from loopx_kernel.model.readback import Readback

WATCH_WITH_CODE = Act("add a monitor whose provider runs code")
WATCH_OUTSIDE = Act("watch a path outside the project")
RECUR_EARLY = Act("run a preset before it is due")
REPORT = Act("report on a monitor", ANYONE)
REPORT_FOR_ANOTHER = Act("report on {todo.name}, which is not this agent's")

# The longest interval, as a multiple of the cadence. It bounds how late a change is seen.
MAX_BACKOFF = 4


class Proposal(NamedTuple):
    """The judgment of a poll's result, which the kernel may still refuse."""

    transition: Transition
    text: str
    """The evidence: the outcome on the first line, then the detail."""
    calls_for_work: bool = False


def judge(monitor: Monitor, readback: Readback) -> Proposal:
    """Judge a poll's result.

    A provider that could not look has failed, and is never "unchanged".
    """
    facts = readback.facts
    if readback.status == "timed_out":
        return Proposal("timed_out", f"poll timed out after {span(monitor.timeout_seconds)}")
    if readback.status == "failed":
        return Proposal("failed", "poll failed")
    if monitor.provider == "command" and facts["exit_code"] != 0:
        return Proposal("failed", f"poll failed with exit {facts['exit_code']}")
    for fact in filter(None, (monitor.act_on, monitor.until)):
        if fact not in facts:
            known = ", ".join(sorted(facts)) or "none"
            return Proposal("failed", f"poll failed: no fact is named {fact!r} (it has {known})")
    if monitor.provider == PRESET:
        return Proposal("changed", "recurred")
    is_raised = not set(monitor.raised).issuperset(raised(monitor, readback))
    calls_for_work = is_raised or monitor.act_on is None
    if monitor.until and facts[monitor.until]:
        return Proposal("ended", f"ended: {monitor.until}", calls_for_work)
    if is_raised or monitor.digest not in (None, readback.digest):
        return Proposal("changed", "changed", calls_for_work)
    if monitor.digest is None:
        return Proposal("baseline", "first seen")
    return Proposal("unchanged", "no change")


def judge_report(monitor: Monitor, readback: Readback, is_material: bool) -> Proposal:
    """Judge a reported result. With `is_material` it is a change, even if it is the first."""
    digest = "" if is_material else monitor.digest or readback.digest
    proposal = judge(monitor._replace(digest=digest), readback)
    # Reported text is stored as ordinary evidence, not as a program's output.
    return proposal._replace(text=f"{proposal.text}\n{readback.text}".strip())


def raised(monitor: Monitor, readback: Readback) -> tuple[str, ...]:
    """The reasons to act that the readback holds: each entry of a list, or any other true value."""
    value = readback.facts.get(monitor.act_on or "")
    return tuple(map(str, value if isinstance(value, list) else [value] if value else []))


def interval(monitor: Monitor) -> float:
    """The cadence, doubled for each further poll in a row that was unchanged, or that failed."""
    if monitor.provider == PRESET:
        return monitor.cadence_seconds
    doublings = max((monitor.failures or monitor.quiet_polls) - 1, 0)
    return monitor.cadence_seconds * min(1 << min(doublings, MAX_BACKOFF), MAX_BACKOFF)


def missed(monitor: Monitor, now: float) -> int:
    """How many polls were missed. The poll made now replaces them all."""
    due_at = monitor.todo.wake_at
    return 0 if due_at is None else max(int((now - due_at) // interval(monitor)), 0)


def next_due(monitor: Monitor, now: float) -> float:
    """When the monitor is next due, after a poll made now. Daylight saving is ignored."""
    due_at = monitor.todo.wake_at
    if monitor.provider == PRESET and due_at is not None:
        # A daily job keeps its hour, however late or early this run was.
        return due_at + (missed(monitor, now) + (due_at <= now)) * interval(monitor)
    return now + interval(monitor)


def next_poll_at(monitor: Monitor) -> float | None:
    """When a poller must next act. A monitor with no provider needs one only when it expires."""
    if monitor.todo.status == "deferred":
        return monitor.todo.wake_at
    if monitor.provider == REPORTED and monitor.due_at is not None:
        return monitor.expires_at
    return monitor.due_at


def within_life(due_at: float, expires_at: float | None) -> float:
    """Cap the due time at the expiry, so that a poll happens then and closes the monitor."""
    return due_at if expires_at is None else min(due_at, expires_at)
