"""The state of a loop, and of a turn, in a word."""

from loopx_kernel import Decision, Turn
from loopx_tui.services.drawing.lines import Line, Span

_LOOP_STATES = {
    "ready": ("○ READY", "ready"),
    "held": ("● RUNNING", "running"),
    "gated": ("◆ GATED", "gate"),
    "throttled": ("◔ THROTTLED", "gate"),
    "capped": ("■ CAPPED", "bad"),
    "waiting": ("◌ WAITING", "waiting"),
    "idle": ("✓ IDLE", "muted"),
    "paused": ("‖ PAUSED", "bad"),
}


def loop_state(decision: Decision) -> Span:
    if decision.state == "closed":
        return (f"✓ {decision.goal.status.upper()}", "good")
    is_running = decision.state == "ready" and decision.tally.running
    return _LOOP_STATES["held" if is_running else decision.state]


def turn_state(turn: Turn) -> Line:
    if turn.voided_at is not None:
        return (("○ given back", "muted"),)
    if turn.excused:
        return (("– excused", "muted"),)
    if turn.failed:
        return (("✗ failed", "bad"),)
    if turn.settled_at is None:
        return (("▒ open", "gate"),)
    return (("✓ progress", "good"),) if turn.progressed else (("· nothing new", "muted"),)
