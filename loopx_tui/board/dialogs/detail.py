"""One card in full: what it says, why it is not running, and what has been shown about it."""

from collections.abc import Sequence

from loopx_kernel import Event, Evidence, Session
from loopx_kernel.capabilities.board.views import Story
from loopx_kernel.capabilities.monitors.records import Monitor
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import span
from loopx_tui.board import cards
from loopx_tui.board.actions import ANYWHERE, CARD, DIALOG, GOAL, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.dialogs.card_forms import CardForms
from loopx_tui.board.dialogs.gate import open_gate
from loopx_tui.board.dialogs.monitors import poll
from loopx_tui.board.evidence_lines import evidence_entry, printed
from loopx_tui.board.lines import (
    BLANK,
    Line,
    first_fitting,
    joined,
    labelled,
    section,
    spread,
    wrap,
)
from loopx_tui.board.live import Hint
from loopx_tui.board.markdown import markdown
from loopx_tui.board.remedies import for_owner
from loopx_tui.services.event_phrases import clock_time, deed, who

_LABEL_WIDTH = 12
_LEASE_WIDTH = 26
_WIDTH_FOR_WHY = 70
# Past this much of the timeline, older evidence shows only its start.
_LINES_SHOWN_WHOLE = 1_000


def _labelled(label: str, lines: Sequence[Line]) -> list[Line]:
    return labelled((label, "muted"), _LABEL_WIDTH, lines)


def _summary(story: Story, now: float) -> Line:
    todo = story.detail.todo
    look = cards.LOOKS[todo.stage]
    state = look.title.capitalize() if todo.status in ("open", "done") else todo.status.title()
    made = f"{'asked' if todo.kind == 'gate' else 'added'} by {who(todo.created_by)}"
    return joined(
        [
            ((f"{look.symbol} {state}", f"bold {look.tone}"),),
            (cards.badge(todo),),
            ((f"{made} {cards.ago(todo.created_at, now)}", "muted"),),
            ((plural(story.card.turns, "turn"), "muted"),) if story.card.turns else BLANK,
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


def _facts(story: Story, now: float, width: int) -> list[Line]:
    detail, room = story.detail, width - _LABEL_WIDTH
    todo, gate = detail.todo, detail.gate
    lines: list[Line] = []
    if todo.holder:
        until = (
            f"  until {clock_time(todo.lease_expires or now, now)}" if todo.live_holder(now) else ""
        )
        held = (
            (f"{who(todo.holder)}  ", "running"),
            *cards.lease(todo, now, min(_LEASE_WIDTH, room // 2)),
        )
        lines += _labelled("Lease", [first_fitting([(*held, (until, "muted")), held], room)])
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
        lines += _labelled(label, wrap(str(text or ""), room))
    for label, others in (
        ("After", [other for other in detail.dependencies if other.is_closed or todo.is_closed]),
        ("Holds back", detail.holds),
        ("Successors", detail.successors),
    ):
        lines += _labelled(label, [cards.reference(other) for other in others])
    for answered in (gate for gate in detail.gates if gate.decision):
        said = wrap(answered.question, room, "muted") + wrap(f"→ {answered.answer}", room)
        lines += _labelled(f"Gate #{answered.number}", said)
    return lines


def _why_not(story: Story, now: float, width: int) -> list[Line]:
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


def _story(session: Session, number: int) -> Story:
    story = session.board.story(number)
    return story._replace(decision=for_owner(session, story.decision))


async def open_card(app: BaseApp, number: int) -> None:
    await app.push_screen(DetailDialog(await app.link.read(lambda s: _story(s, number))))


class DetailDialog(Reader):
    GROUPS = (DIALOG, MOVING, CARD, ANYWHERE, GOAL)

    def __init__(self, story: Story) -> None:
        self._story, self._number = story, story.detail.todo.number
        super().__init__(f"#{self._number} · {story.detail.todo.id}", self._write, classes="wide")
        self._stale: set[int] = set()

    def on_mount(self) -> None:
        self.app.start(self._mark_stale_proof)

    async def _mark_stale_proof(self) -> None:
        """This reads the working tree, so the dialog does not wait for it."""
        evidence = self._story.detail.evidence
        self._stale = await self.app.link.apart(lambda session: session.views.stale(evidence))
        if self._stale and self.is_attached:
            self.document.rewrite()

    def read(self, session: Session) -> Story:
        return _story(session, self._number)

    def show(self, story: Story) -> None:
        before, self._story = self._story.detail.evidence[:1], story
        if (latest := story.detail.evidence[:1]) != before and latest[0].tree:
            self.app.start(self._mark_stale_proof)
        self.rewrite()

    def tick(self) -> None:
        if self._story.detail.todo.holder:
            self.document.rewrite()

    def _write(self, width: int) -> list[Line]:
        story, now = self._story, self.app.now()
        todo, source = story.detail.todo, story.detail.gate or story.monitor
        facts = _facts(story, now, width)
        description = markdown(todo.description, width) if todo.description else []
        return [
            *wrap(todo.title, width, "bold"),
            _summary(story, now),
            *([BLANK, *description] if description else []),
            *([BLANK, *facts] if facts else []),
            *section("OUTPUT", printed(source.output, width) if source else [], width),
            *section("WHY IT IS NOT RUNNING", _why_not(story, now, width), width),
            *section("TIMELINE", self._timeline(now, width), width),
        ]

    def _timeline(self, now: float, width: int) -> list[Line]:
        """Latest first. Evidence stands in the place of the event that added it."""
        evidence: dict[int, Event | Evidence] = {e.id: e for e in self._story.detail.evidence}
        events = reversed(self._story.events)
        entries = [evidence.pop(event.data.get("evidence", 0), event) for event in events]
        lines: list[Line] = []
        for entry in (*entries, *evidence.values()):
            if isinstance(entry, Evidence):
                why = ": files have changed since" if width >= _WIDTH_FOR_WHY else ""
                stale = f"! stale{why}" if entry.id in self._stale else ""
                most = None if len(lines) < _LINES_SHOWN_WHOLE else 3
                lines += evidence_entry(entry, now, width, remark=(stale, "bold gate"), most=most)
            else:
                told = (f"· {who(entry.actor)} {deed(entry)} it", "muted")
                lines.append(spread([told], [(clock_time(entry.at, now), "muted")], width))
        return lines

    def performers(self) -> Sequence[object]:
        actions = CardActions(self.app, lambda: [self._number])
        return (self, self.document, actions, CardForms(actions))

    def hints(self) -> Sequence[Hint]:
        todo = self._story.detail.todo
        is_asking = self._story.card.gate or (todo.stage == "needs_you" and todo.kind == "gate")
        names = ["answer"] if is_asking else []
        if todo.kind == "monitor" and not todo.is_closed:
            names += ["poll", "edit", "drop"]
        elif todo.kind != "gate":
            names += ["reopen"] if todo.is_closed else ["edit", "complete", "link", "block"]
        names += ["take_back"] if todo.holder else []
        return [*map(Hint, (*names, "note", "copy_id")), Hint("down up", "scroll"), Hint("close")]

    async def do_poll(self) -> None:
        await poll(self.app, [self._number])

    def do_open(self) -> None:
        self.leave()

    async def do_answer(self) -> None:
        await open_gate(self.app, [self._number])
