"""What stands above a change's files: the header, and all that has been said about it."""

from loopx_kernel import Evidence
from loopx_kernel.core.model.text import plural
from loopx_tui.board.actions import Keymap
from loopx_tui.board.dialogs.diff import rows
from loopx_tui.board.dialogs.diff.rows import ScreenRow
from loopx_tui.services.diffs.review import Review
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.evidence_lines import evidence_entry
from loopx_tui.services.drawing.lines import (
    BLANK,
    Line,
    first_fitting,
    hanging,
    joined,
    spread,
    wrap,
)
from loopx_tui.services.event_phrases import clock_time

_WIDEST = 130
_ALERTS_LISTED = 5
_LINES_OF_EACH = 3
_LINES_OF_FAILURE = 8
_TRESPASS = "A run changed files that it should not have"
_STATES = {
    "working": ("● IN PROGRESS", "running"),
    "unlanded": ("✓ DONE", "good"),
    "review": ("◆ TO REVIEW", "gate"),
    "queued": ("● QUEUED TO LAND", "running"),
    "landing": ("● LANDING", "running"),
    "landed": ("✓ LANDED", "good"),
    "sent_back": ("← SENT BACK", "waiting"),
}


def _pill(review: Review) -> Line:
    change = review.standing.change
    if review.standing.is_trespass or change is None:
        words, tone = "◆ TRESPASS", "bad"
    elif change.state == "unlanded" and review.standing.todo.status != "done":
        words, tone = "○ NOT DONE", "waiting"
    else:
        words, tone = _STATES[change.state]
        words += f" {change.commit[:7]}" if change.state == "landed" and change.commit else ""
    return ((f" {words} ", f"bold reverse {tone}"),)


def _outcome(piece: Evidence, is_brief: bool) -> Line:
    sign, word, tone = {
        True: ("✓", "passed", "good"),
        False: ("✗", "failed", "bad"),
        None: ("?", "unfinished", "gate"),
    }[piece.passed]
    name = "check" if piece.kind == "check" else "critic"
    return ((f"{sign} {name}" if is_brief else f"{sign} {name} {word}", tone),)


def header(review: Review, width: int) -> list[Line]:
    todo, files = review.standing.todo, review.files
    words = _TRESPASS if review.standing.is_trespass else todo.title
    title = ((f"{todo.name} ", "bold ready"), *titles.title(words, "bold"))
    totals = rows.counts(*review.totals) if review.totals else BLANK
    size: Line = ((f"{plural(len(files), 'file')}{' ' * bool(totals)}", ""), *totals)
    alerts, comments = sum(map(len, review.alerts.values())), len(review.standing.notes.comments)
    progress = f"{review.count_reviewed():,} of {len(files):,} reviewed" if files else ""

    def facts(is_brief: bool) -> Line:
        proof = [piece for piece in review.standing.evidence if piece.kind in ("check", "verdict")]
        warned = f"▲ {alerts:,}" if is_brief else f"▲ {plural(alerts, 'warning')}"
        noted = f"✎ {comments:,}" if is_brief else f"✎ {plural(comments, 'comment')}"
        return joined(
            [
                (("new since your last look", "bold waiting"),) * review.shows_only_new,
                size,
                *(_outcome(piece, is_brief) for piece in proof),
                ((warned, "bold gate"),) * bool(alerts),
                ((noted, "gate"),) * bool(comments),
            ]
        )

    ways = [(facts(False), progress), (facts(True), progress), (facts(True), "")]
    left = first_fitting([(*line, (" " * len(f" {right}"), "")) for line, right in ways], width)
    right = progress if len(left[-1][0]) > len(progress) and not left[-1][0].strip() else ""
    tone = "good" if review.count_reviewed() == len(files) else "muted"
    return [
        spread(title, _pill(review), width),
        spread(left[:-1] if right else left, [(right, tone)], width),
    ]


def _remarks(review: Review, keymap: Keymap, now: float) -> list[tuple[str, str, str]]:
    """The remarks above the diff, each as (symbol, text, tone)."""
    found = []
    if review.standing.is_trespass and (gate := review.standing.gate):
        # If one reason covers all the files, skip their list, which the diff shows anyway.
        why = gate.context if "\n\n" in gate.context else gate.context.partition("\n")[0]
        found += [("◆", gate.question, "bold"), (" ", why, "muted")]
    if review.since:
        key, when = keymap.label("whole_change"), clock_time(review.since.at, now)
        words = f"Only what is new since you looked, at {when}. {key} shows the whole change."
        if not review.shows_only_new:
            words = f"The whole change. {key} shows only what is new since you looked, at {when}."
        found.append(("↻", words, "waiting"))
    found += [("!", caveat, "gate") for caveat in review.caveats]
    if not review.files:
        found.append(("·", "No file has changed.", "muted"))
    return found


def _evidence(piece: Evidence, now: float, width: int, is_whole: bool) -> list[Line]:
    most = _LINES_OF_FAILURE if piece.passed is False else _LINES_OF_EACH
    if piece.kind == "check" and piece.passed and not is_whole:  # Its last line sums it up.
        piece = piece._replace(output=(piece.output or "").rstrip().rpartition("\n")[2])
    return evidence_entry(piece, now, width, most=None if is_whole else most)


def summary_rows(
    review: Review, keymap: Keymap, now: float, width: int, *, is_whole: bool
) -> list[ScreenRow]:
    width, notes = min(width, _WIDEST), review.standing.notes
    lines: list[Line] = []
    for sign, words, tone in _remarks(review, keymap, now):
        lines += hanging(((f"{sign} ", tone),), wrap(words, width - 2, tone)) if words else []
    for piece in review.standing.evidence:
        lines += _evidence(piece, now, width, is_whole)
    alerts = [f"{name}: {words}" for name, some in review.alerts.items() for words in some]
    if not is_whole and len(alerts) > _ALERTS_LISTED + 1:
        more = (
            f"and {len(alerts) - _ALERTS_LISTED:,} more; {keymap.label('next_flag')} goes to each"
        )
        alerts[_ALERTS_LISTED:] = [more]
    for words in alerts:
        most = None if is_whole else 2
        lines += hanging((("▲ ", "gate"),), wrap(words, width - 2, "gate", most=most))
    found = [ScreenRow("summary", line) for line in lines]
    for comment in (*notes.sent, *review.loose_comments()):
        found += rows.comment_rows(comment, width, quoting=True)
    return [*found, ScreenRow("summary")]
