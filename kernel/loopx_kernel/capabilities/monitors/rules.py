"""When a monitor is next due."""

from loopx_kernel.capabilities.monitors.records import PRESET, Monitor

# In cadences. The cap bounds how late a change can be seen.
MAX_BACKOFF = 4


def interval(monitor: Monitor) -> float:
    """The cadence, doubled for each further poll in a row that was unchanged, or that failed."""
    if monitor.provider == PRESET:
        return monitor.cadence_seconds
    doublings = max((monitor.failures or monitor.quiet_polls) - 1, 0)
    return monitor.cadence_seconds * min(1 << min(doublings, MAX_BACKOFF), MAX_BACKOFF)


def missed(monitor: Monitor, now: float) -> int:
    """However many there were, the one poll made now stands for them all."""
    due_at = monitor.todo.wake_at
    return 0 if due_at is None else max(int((now - due_at) // interval(monitor)), 0)


def next_due(monitor: Monitor, now: float) -> float:
    """After a poll made now. Seconds since the epoch know no time zone or daylight saving."""
    due_at = monitor.todo.wake_at
    if monitor.provider == PRESET and due_at is not None:
        # A daily job keeps its hour, however late or early this run was.
        return due_at + (missed(monitor, now) + (due_at <= now)) * interval(monitor)
    return now + interval(monitor)


def within_life(due_at: float, expires_at: float | None) -> float:
    """A monitor also falls due when it expires, so that something is awake to close it."""
    return due_at if expires_at is None else min(due_at, expires_at)
