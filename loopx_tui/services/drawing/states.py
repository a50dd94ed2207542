"""The state of a loop, and of a turn, in a word."""

from loopx_kernel import Decision, Stage, Turn
from loopx_kernel.capabilities.board.records import Page
from loopx_kernel.core.model.text import plural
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


def column_note(stage: Stage, page: Page, decision: Decision) -> Span:
    """What a column's count leaves unsaid: cards that it leaves out, or why none can start."""
    if page.apart and stage == "done":
        return (f"and {plural(page.apart, 'other')} closed", "muted")
    if page.apart:
        return (f"and {plural(page.apart, 'parent')}", "muted")
    if stage != "ready" or not page.total:
        return ("", "")
    if decision.state == "gated" and decision.gate:
        return (f"held by {decision.gate.name}", "gate")
    if decision.state in ("paused", "capped", "throttled"):
        return (f"held: {decision.state}", loop_state(decision)[1])
    return ("", "")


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
