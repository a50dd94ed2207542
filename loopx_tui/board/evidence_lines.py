"""Evidence, and what programs printed, as lines."""

from rich.ansi import re_ansi

from loopx_kernel import Evidence
from loopx_tui.board.lines import Line, Span, hanging, spread, wrap
from loopx_tui.services.event_phrases import clock_time, who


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
