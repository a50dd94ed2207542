"""One card in full: what it says, why it is not running, and what has been shown about it."""

from collections.abc import Collection, Sequence

from loopx_kernel import Event, Evidence
from loopx_kernel.capabilities.board.records import Card
from loopx_kernel.capabilities.board.views import Story
from loopx_kernel.capabilities.monitors.records import Monitor
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import span
from loopx_tui.services import change_phrases, note_phrases
from loopx_tui.services.drawing import cards, change_lines, plan_lines, titles
from loopx_tui.services.drawing.evidence_lines import evidence_entry, printed
from loopx_tui.services.drawing.lines import (
    BLANK,
    Line,
    first_fitting,
    from_home,
    hanging,
    joined,
    labelled,
    section,
    spread,
    wrap,
)
from loopx_tui.services.event_phrases import clock_time, deed, who

_LABEL_WIDTH = 12
_BRIEF_CHARACTERS = 1_200
_BRIEF_LINES = 12
_BRIEF_OTHERS = 5
_OUTPUT_LINES = 20
_WIDTH_FOR_WHY = 84
_PROGRESS_WIDTH = 70
# Past this much of the timeline, older evidence shows only its start.
_LINES_SHOWN_WHOLE = 1_000


def _labelled(label: str, lines: Sequence[Line]) -> list[Line]:
    return labelled((label, "muted"), _LABEL_WIDTH, lines)


def summary_line(story: Story, now: float) -> Line:
    todo = story.detail.todo
    look, badge = cards.LOOKS[todo.stage], cards.badge(story.card)
    state = look.title.capitalize() if todo.status in ("open", "done") else todo.status.title()
    made = f"{'asked' if todo.kind == 'gate' else 'added'} by {who(todo.created_by)}"
    return joined(
        [
            ((f"{look.symbol} {state}", f"bold {look.tone}"),),
            (badge,) if badge[0] else BLANK,
            plan_lines.progress(todo, _PROGRESS_WIDTH) if todo.children else BLANK,
            ((plural(story.card.turns, "turn"), "muted"),) if story.card.turns else BLANK,
            cards.cost(story.card),
            ((f"{made} {cards.ago(todo.created_at, now)}", "muted"),),
        ]
    )


def _watching(monitor: Monitor, now: float) -> dict[str, object]:
    due_at, polled_at = monitor.due_at, monitor.polled_at
    outcome = (monitor.outcome or "").replace("_", " ")
    return {
        "Watches": f"{monitor.provider} {monitor.target}, every {span(monitor.cadence_seconds)}",
        "Last poll": polled_at
        and f"{outcome}, {cards.ago(polled_at, now)}\n{monitor.seen}".strip(),
        "Next poll": due_at and (f"in {span(due_at - now)}" if due_at > now else "due"),
        "Expires": monitor.expires_at and clock_time(monitor.expires_at, now),
    }


def _change(card: Card, width: int, most: int | None) -> list[Line]:
    if (change := card.change) is None:
        return []
    size = change_lines.size(change, with_files=True)
    where = change_phrases.where(change._replace(workdir=_folder(card, change.workdir)))
    shared = change_phrases.SHARED if change.is_shared else ""
    return [
        *([size] if size else []),
        *wrap(where, width, change_lines.standing(change, card.is_in_checkout)[1]),
        *(row for said in change.warnings[:most] for row in wrap(f"▲ {said}", width, "gate")),
        *wrap(change_lines.gist(change) if most else change.reason, width, most=most),
        *printed(change.output, width, most=most or _OUTPUT_LINES, has_failed=True),
        *wrap(shared, width, "muted"),
    ]


def _folder(card: Card, workdir: str) -> str:
    return "your checkout" if card.is_in_checkout else from_home(workdir)


def facts(story: Story, now: float, room: int, most: int | None) -> list[tuple[str, list[Line]]]:
    """The card's facts, each as a label and its lines."""
    detail = story.detail
    todo, gate = detail.todo, detail.gate
    found: list[tuple[str, list[Line]]] = []
    if todo.holder and not todo.is_handed_on:
        parts = [((who(todo.holder), "running"),), *cards.lease(todo, now)]
        until = ((f"until {clock_time(todo.lease_expires or now, now)}", "muted"),)
        ways = [[*parts, until], parts] if todo.live_holder(now) else [parts]
        found.append(("Lease", [first_fitting([joined(w, (" ", "")) for w in ways], room)]))
    found.append(("Change", _change(story.card, room, most)))
    texts: dict[str, object] = {
        "Check": detail.check_command,
        "Scope": ", ".join(todo.lease_scope or todo.write_scope),
        "Needs": ", ".join(todo.capabilities),
        "Assignee": todo.assignee,
        "Not for": ", ".join(todo.excluded),
        "Risk": todo.risk,
        "Label": todo.label,
        "Follows": todo.follows and f"#{todo.follows}",
        "Choices": gate and ", ".join(gate.options),
        "Answer": gate and gate.answer,
        "Reason": todo.is_closed and todo.reason,
    }
    if monitor := story.monitor:
        texts |= _watching(monitor, now)
    for label, text in texts.items():
        found.append((label, wrap(str(text or ""), room)))
    for label, others in (
        ("Part of", detail.ancestors),
        ("Groups", detail.children),
        ("After", [other for other in detail.dependencies if other.is_closed or todo.is_closed]),
        ("Held back" if todo.is_closed else "Holds back", detail.holds),
        ("Successors", detail.successors),
    ):
        shown = [cards.reference(other) for other in others[:most]]
        if left_out := len(others) - len(shown):
            shown.append(((f"and {left_out:,} more", "muted"),))
        found.append((label, shown))
    for answered in (gate for gate in detail.gates if gate.decision):
        said = wrap(answered.question, room, "muted") + wrap(f"→ {answered.answer}", room)
        found.append((f"Gate #{answered.number}", said))
    for note in story.card.notes[-(most or 0) :]:
        tone = "gate" if note.is_waiting_for(todo.holder) else "muted"
        how_far = wrap(f"✉ {note_phrases.delivery(note, todo, now)}", room, tone)
        found.append(("Your note", wrap(note.text, room, most=3) + how_far))
    return [fact for fact in found if fact[1]]


def why_not(story: Story, now: float, width: int) -> list[Line]:
    todo, decision = story.detail.todo, story.decision
    if todo.is_closed or (todo.kind != "agent" and todo.stage != "waiting"):
        return []
    lines: list[Line] = []
    if todo.status == "blocked":
        by = f"■ Blocked by {who(todo.stopped_by)}"
        lines += wrap(f"{by}: {todo.reason}" if todo.reason else by, width, "bad")
    elif todo.status == "deferred":
        why = f" ({todo.reason})" if todo.reason and todo.resume_when else ""
        lines += wrap(f"◔ Deferred: {cards.condition(story.card, now)}{why}", width, "waiting")
    for depth, card in story.causes:
        lead = (("  " * min(depth, 8) + "↳ ", "muted"), *cards.reference(card.todo))
        lines.append(spread(lead, [cards.standing(card, now)], width))
    if todo.kind == "monitor":
        return lines
    if todo.holder and not todo.live_holder(now):
        lapsed = f"! The lease lapsed {span(now - (todo.lease_expires or now))} ago"
        lines += wrap(f"{lapsed}, so any agent may claim it.", width, "bad")
    if decision.state in ("paused", "closed", "throttled", "capped") or not (lines or todo.holder):
        unclaimed = f"It is ready, and {todo.assignee or 'no agent'} has "
        unclaimed += "not claimed it yet." if todo.assignee else "claimed it yet."
        lines += wrap(unclaimed if decision.should_run else decision.reason, width)
    return lines


def happenings(story: Story) -> list[Event | Evidence]:
    """The card's events, latest first, with each piece of evidence replacing the event that added
    it.
    """
    evidence: dict[int, Event | Evidence] = {e.id: e for e in story.detail.evidence}
    told = {(e.data.get("evidence") or -e.id): e for e in reversed(story.events)}
    entries = [evidence.pop(key, event) for key, event in told.items()]
    return [*entries, *evidence.values()]


def _timeline(
    story: Story, now: float, width: int, stale: Collection[int], whole: int
) -> list[Line]:
    lines: list[Line] = []
    for entry in happenings(story):
        if isinstance(entry, Evidence):
            why = ": files have changed since" if width >= _WIDTH_FOR_WHY else ""
            remark = (f"! stale{why}" if entry.id in stale else "", "bold gate")
            most = None if len(lines) < whole else 3
            lines += evidence_entry(entry, now, width, remark=remark, most=most)
        else:
            said = (f"· {who(entry.actor)} {deed(entry, 'it')}", "muted")
            lines.append(spread([said], [(clock_time(entry.at, now), "muted")], width))
    return lines


def _description(text: str, width: int, is_brief: bool) -> list[Line]:
    if text and not is_brief:
        from loopx_tui.services.drawing.markdown import markdown

        return markdown(text, width)
    # A preview is always on screen, and the whole Markdown renderer would cost it 4 MB.
    lines: list[Line] = []
    for row in text[:_BRIEF_CHARACTERS].splitlines():
        mark, _, words = row.partition(" ")
        if set(mark) == {"#"}:
            lines += titles.wrapped(words, width, "bold ready")
        elif mark in ("-", "*"):
            lines += hanging((("• ", "ready"),), titles.wrapped(words, width - 2))
        elif not row.startswith("```"):
            lines += titles.wrapped(row, width) or [BLANK]
    is_cut = len(lines) > _BRIEF_LINES or len(text) > _BRIEF_CHARACTERS
    return [*lines[:_BRIEF_LINES], (("…", "muted"),)] if is_cut else lines


def story_lines(
    story: Story, now: float, width: int, *, stale: Collection[int] = (), is_brief: bool = False
) -> tuple[list[Line], list[Line]]:
    """Two blocks: what the card is, and how it stands. With `is_brief`, long parts are cut."""
    todo, source = story.detail.todo, story.detail.gate or story.monitor
    known = facts(story, now, width - _LABEL_WIDTH, _BRIEF_OTHERS if is_brief else None)
    rows = [line for label, lines in known for line in _labelled(label, lines)]
    description = _description(todo.description, width, is_brief)
    output = printed(source.output, width, most=6 if is_brief else None) if source else []
    timeline = _timeline(story, now, width, stale, 0 if is_brief else _LINES_SHOWN_WHOLE)
    about = [
        *titles.wrapped(todo.title, width, "bold", most=4 if is_brief else None),
        summary_line(story, now),
        *([BLANK, *description] if description else []),
        *([BLANK, *rows] if rows else []),
    ]
    return about, [
        *section("OUTPUT", output, width),
        *section("WHY IT IS NOT RUNNING", why_not(story, now, width), width),
        *section("TIMELINE", timeline, width),
    ]
