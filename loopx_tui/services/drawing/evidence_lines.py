"""Evidence, and what programs printed, as lines."""

from rich.ansi import re_ansi

from loopx_kernel import Evidence
from loopx_tui.services.drawing.lines import Line, Span, hanging, spread, wrap
from loopx_tui.services.event_phrases import clock_time, who
from loopx_tui.services.failures import failing_line, last_line

_LONGEST_LINE = 1_000
_CUT: Line = (("…", "muted"),)


def evidence_kind(piece: Evidence) -> Span:
    if piece.kind == "blocker":
        return ("■ blocker", "bad")
    if piece.kind not in ("check", "verdict"):
        return (f"· {piece.kind}", "muted" if piece.kind == "note" else "ready")
    if piece.passed is None:
        return ("? check interrupted" if piece.kind == "check" else "? no verdict", "gate")
    return (f"✓ {piece.kind} passed", "good") if piece.passed else (f"✗ {piece.kind} failed", "bad")


def plain_output(output: str) -> str:
    """Output without colour codes, and with only the last form of a line that was rewritten."""
    rows = re_ansi.sub("", output).rstrip().split("\n")
    return "\n".join(row.rstrip("\r").rpartition("\r")[2] for row in rows)


def printed(
    output: str | None, width: int, *, most: int | None = None, has_failed: bool = False
) -> list[Line]:
    """A program's output, behind a bar that sets it off from people's words.

    If it is cut, its end is kept, after the line that says what failed.
    """
    text = plain_output((output or "")[-most * _LONGEST_LINE :] if most else output or "")
    lines = wrap(text, width - 2)
    if most and len(lines) > most:
        lines, cause = lines[-most:], failing_line(output) if has_failed else ""
        is_shown = "".join(cause.split()) in "".join("".join(row[0][0].split()) for row in lines)
        lines = [*wrap("" if is_shown else cause, width - 2, "bad", most=2), _CUT, *lines]
    return [(("│ ", "rule"), *line) for line in lines]


def gist(piece: Evidence) -> str:
    """One line for a table's cell: the evidence's text, or the key line of a check's output."""
    said = (
        (last_line if piece.passed else failing_line)(piece.output) if piece.kind == "check" else ""
    )
    return said or piece.text


def evidence_entry(
    piece: Evidence, now: float, width: int, *, remark: Span = ("", ""), most: int | None = None
) -> list[Line]:
    """A piece of evidence under a line that says what it is, whose and when."""
    (kind, tone), text = evidence_kind(piece), piece.text
    if piece.kind == "check" and len(text) <= width * 3 // 5:  # It says how the check ended.
        kind, text = f"{kind[0]} {text}", ""
    head = ((kind, tone), (f"  {who(piece.author)}  ", "muted"), remark)
    body = wrap(text, width - 2, most=most)
    body += printed(piece.output, width - 2, most=most, has_failed=piece.passed is False)
    return [
        spread(head, [(clock_time(piece.at, now), "muted")], width),
        *(hanging((("  ", ""),), body) if body else []),
    ]
