"""Events, evidence and the loop's state in words."""

import time

from rich.ansi import re_ansi

from loopx_kernel import Decision, Event, Evidence
from loopx_kernel.capabilities.board.views import MOST_EVENTS_COUNTED
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.board.cards import who
from loopx_tui.board.text import Line, Span, hanging, spread, wrap

_VERBS = {
    "evidence_added": "reported on",
    "lease_taken_back": "took back",
    "todo_woke": "woke",
    "move_undone": "undid",
    "message_sent": "sent",
    "cycle_ended": "ended a cycle on",
    "turn_voided": "voided a slot of",
    "turn_settled": "settled a turn on",
}
_NEWS = {
    "todo_completed": "{:,} done",
    "gate_asked": "{:,} asked",
    "proof_failed": "{:,} failed a check or review",
    "todo_blocked": "{:,} blocked",
    "todo_added": "{:,} added",
    "lease_claimed": "{:,} claimed",
    "goal_paused": "paused",
}
_STATES = {
    "ready": ("○ READY", "ready"),
    "held": ("● RUNNING", "running"),
    "gated": ("◆ GATED", "gate"),
    "throttled": ("◔ THROTTLED", "gate"),
    "capped": ("■ CAPPED", "bad"),
    "waiting": ("◌ WAITING", "waiting"),
    "idle": ("✓ IDLE", "muted"),
    "paused": ("‖ PAUSED", "bad"),
}


def clock_time(then: float, now: float) -> str:
    """The time of day, with the date if that is not today."""
    is_today = time.localtime(then)[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M" if is_today else "%b %d %H:%M", time.localtime(then))


def loop_state(decision: Decision) -> Span:
    if decision.state == "closed":
        return (f"✓ {decision.goal.status.upper()}", "good")
    is_running = decision.state == "ready" and decision.tally.running
    return _STATES["held" if is_running else decision.state]


def deed(event: Event) -> str:
    """What was done, to follow the doer's name."""
    subject, _, verb = event.kind.partition("_")
    if event.kind in _VERBS:
        return _VERBS[event.kind]
    if subject in ("todo", "lease", "gate"):
        return verb.replace("_", " ")
    return f"{verb.replace('_', ' ')} the {subject}" + (" for" if event.todo else "")


def sentence(event: Event, now: float) -> Line:
    return (
        (f"{clock_time(event.at, now)} ", "muted"),
        (f"{who(event.actor)} {deed(event)}{f' #{event.todo}' if event.todo else ''}", ""),
        (f": {summary(event.text)}" if event.text else "", "muted"),
    )


def news(counts: dict[str, int]) -> str:
    """What a stretch of the log amounts to."""
    told = [words.format(counts[kind]) for kind, words in _NEWS.items() if kind in counts]
    if sum(counts.values()) >= MOST_EVENTS_COUNTED:
        told.append("and more before that")
    others = plural(sum(counts.values()), "small change") if counts else "nothing happened"
    return ", ".join(told) or others


def evidence_kind(piece: Evidence) -> Span:
    if piece.kind == "blocker":
        return ("■ blocker", "bad")
    if piece.kind not in ("check", "verdict"):
        return (f"· {piece.kind}", "muted" if piece.kind == "note" else "ready")
    if piece.passed is None:
        return ("? check interrupted" if piece.kind == "check" else "? no verdict", "gate")
    return (f"✓ {piece.kind} passed", "good") if piece.passed else (f"✗ {piece.kind} failed", "bad")


def plain_output(output: str) -> str:
    """Without colour codes. Of a line that a progress bar rewrote, only the last form is left."""
    rows = re_ansi.sub("", output).rstrip().split("\n")
    return "\n".join(row.rstrip("\r").rpartition("\r")[2] for row in rows)


def printed(output: str | None, width: int, *, most: int | None = None) -> list[Line]:
    """What a program printed, set off from anyone's words. Where it is cut, its end is kept."""
    lines = wrap(plain_output(output or ""), width - 2)
    if most and len(lines) > most:
        lines = [(("…", "muted"),), *lines[-most:]]
    return [(("│ ", "rule"), *line) for line in lines]


def run_together(piece: Evidence) -> str:
    """For a table's cell: its words, or what a check printed. Lines of output stay apart."""
    if piece.kind == "check" and piece.output:
        lines = plain_output(piece.output).splitlines()
        return " · ".join(filter(None, map(str.strip, lines)))
    return " ".join(piece.text.split())


def evidence_entry(
    piece: Evidence, now: float, width: int, *, remark: Span = ("", ""), most: int | None = None
) -> list[Line]:
    """A piece of evidence under a line that says what it is, whose and when."""
    (kind, tone), text = evidence_kind(piece), piece.text
    if piece.kind == "check" and len(text) <= width // 2:  # It says how the check ended.
        kind, text = f"{kind[0]} {text}", ""
    head = ((kind, tone), (f"  {who(piece.author)}  ", "muted"), remark)
    body = wrap(text, width - 2, most=most) + printed(piece.output, width - 2, most=most)
    return [
        spread(head, [(clock_time(piece.at, now), "muted")], width),
        *(hanging((("  ", ""),), body) if body else []),
    ]
