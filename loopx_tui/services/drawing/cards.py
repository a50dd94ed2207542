"""How a card looks. Each state has its own word or symbol as well as its tone."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from loopx_kernel import Stage, Todo
from loopx_kernel.capabilities.board.records import Card
from loopx_kernel.capabilities.changes.cautions import should_leave_a_trace
from loopx_kernel.core.model.records import USUAL_PRIORITY
from loopx_kernel.core.model.text import money, plural, summary
from loopx_kernel.core.model.times import span
from loopx_tui.services.cards import is_message
from loopx_tui.services.drawing import change_lines, plan_lines, titles
from loopx_tui.services.drawing.lines import (
    BLANK,
    Line,
    Span,
    abridged,
    clip,
    first_fitting,
    fit,
    joined,
    on,
    spread,
    width_of,
    wrap,
)
from loopx_tui.services.event_phrases import who
from loopx_tui.services.failures import failing_line
from loopx_tui.services.run_phrases import STEPS


class Look(NamedTuple):
    title: str
    short: str
    symbol: str
    tone: str
    when_empty: str


LOOKS: dict[Stage, Look] = {
    "needs_you": Look("NEEDS YOU", "You", "◆", "gate", "Nothing needs you."),
    "waiting": Look("WAITING", "Wait", "◌", "waiting", "Nothing is held back."),
    "ready": Look("READY", "Ready", "○", "ready", "Nothing is ready.\n{new_card} adds a card."),
    "running": Look("RUNNING", "Run", "●", "running", "Cards come here when they are claimed."),
    "done": Look("DONE", "Done", "✓", "good", "Nothing is done yet."),
}
_PRIORITY_TONES = ("bold bad", "bold gate", "muted", "muted", "muted")
_LOW_SHARE_OF_LEASE = 0.15
_UNSEEN: Span = ("◉ not looked at", "bold ready")
_UNTIL = {
    "todo_done": "until {} is done",
    "monitor_changed": "until {} changes",
    "pr_merged": "until PR {} merges",
    "capacity_available": "until an agent has {}",
}


def brief_span(seconds: float) -> str:
    """A duration in its largest unit."""
    unit = next((size for size in (86_400, 3_600) if seconds >= size), 1)
    return span(round(seconds / unit) * unit).split()[0]


def ago(then: float, now: float) -> str:
    # Counting the seconds of every card's age would repaint an idle board each second.
    return "just now" if now - then < 60 else f"{brief_span(now - then)} ago"


def priority(todo: Todo) -> Span:
    """The priority's label. Empty for the default priority, or for a closed todo."""
    if todo.priority == USUAL_PRIORITY or todo.is_closed:
        return ("", "")
    return (f"P{todo.priority}", _PRIORITY_TONES[todo.priority])


def reference(todo: Todo) -> Line:
    """A todo named in a line of other text."""
    look = LOOKS[todo.stage]
    return ((f"{look.symbol} #{todo.number} ", look.tone), *titles.title(todo.title))


def lease(todo: Todo, now: float) -> list[Line]:
    """How long the todo has been held, then how long its holder has been quiet or the time left."""
    expires, whole = todo.lease_expires or now, todo.lease_seconds or 0
    if expires <= now:
        return [(("! lapsed", "bold bad"),), ((ago(expires, now), "bad"),)]
    held, quiet = now - (todo.leased_at or now), now - (expires - whole)
    parts: list[Line] = [((f"● {brief_span(held) if held >= 60 else '<1m'}", "running"),)]
    if expires - now < whole * _LOW_SHARE_OF_LEASE:
        parts.append(((f"{brief_span(expires - now)} left", "bold gate"),))
    elif held >= 60:
        parts.append(((f"quiet {brief_span(quiet)}" if quiet >= 60 else "active", "muted"),))
    return parts


def cost(card: Card) -> Line:
    return ((money(card.cost, card.has_cost), "muted"),) if card.cost else BLANK


def condition(card: Card, now: float) -> str:
    """What a deferred todo waits for."""
    todo = card.todo
    if todo.wake_at is not None:
        return f"wakes in {brief_span(todo.wake_at - now)}" if todo.wake_at > now else "due to wake"
    kind, _, subject = card.until.partition(":")
    if kind in _UNTIL:
        return _UNTIL[kind].format(subject)
    return f"until {card.until}" if card.until else summary(todo.reason) or "deferred"


def _outcome(card: Card) -> Span:
    todo = card.todo
    if todo.superseded_by:
        return (f"→ now #{todo.superseded_by}", "muted")
    if todo.status == "dropped":
        return ("✗ dropped", "muted")
    if card.decision == "reject":
        return ("✗ rejected", "bad")
    if card.decision:
        return (f"✓ {card.choice or 'approved'}", "good")
    return ("✓ check passed" if card.check_passed else "✓ done", "good")


def _hindrance(card: Card, now: float) -> Span | None:
    todo = card.todo
    if card.gate:
        return (f"◆ gate #{card.gate}", "gate")
    if todo.status == "blocked":
        return (f"■ {summary(todo.reason) or 'blocked'}", "bad")
    if todo.status == "deferred":
        return (f"◔ {condition(card, now)}", "waiting")
    if card.after:
        more = f" +{todo.unmet_dependencies - 1}" if todo.unmet_dependencies > 1 else ""
        return (f"↳ after #{card.after}{more}", "waiting")
    if todo.stops_above:
        return (f"↳ waits with #{todo.parent}", "waiting")
    if card.failed_polls:
        return (f"✗ {plural(card.failed_polls, 'poll')} failed", "bad")
    if todo.kind == "monitor":
        left = (todo.wake_at or now) - now
        return (f"↻ in {brief_span(left)}" if left > 0 else "↻ due", "waiting")
    return None


def standing(card: Card, now: float) -> Span:
    """Where an open card stands, in a few words."""
    todo = card.todo
    if todo.is_handed_on and card.change:
        return change_lines.standing(card.change, card.is_in_checkout)
    if todo.stage == "waiting" and (hindrance := _hindrance(card, now)):
        return (summary(hindrance[0], 30), hindrance[1])
    if todo.children:
        return (f"{todo.closed_children:,}/{todo.children:,} finished", "waiting")
    if todo.holder:
        is_live = todo.live_holder(now)
        return (f"with {who(todo.holder)}", "running") if is_live else ("! lapsed", "bad")
    return ("needs you", "gate") if todo.stage == "needs_you" else ("ready", "ready")


def _demands(todo: Todo) -> Line:
    return joined(
        ((text, tone),)
        for text, tone in (
            (todo.risk and f"▲ {todo.risk}", "gate"),
            (todo.is_optional and "optional", "muted"),
            (todo.follows and f"follows #{todo.follows}", "muted"),
            (todo.capabilities and f"needs {', '.join(todo.capabilities)}", "muted"),
            (todo.excluded and f"not {', '.join(todo.excluded)}", "muted"),
            (", ".join(todo.write_scope), "muted"),
        )
        if text
    )


def _choices(card: Card, width: int) -> list[Line]:
    """A gate's options: side by side if they fit, or else the first few, one to a line."""
    numbered = enumerate(card.options or (), 1)
    each: list[Line] = [((f"{n} ", "bold gate"), (word, "muted")) for n, word in numbered]
    together = joined(each, ("  ", ""))
    if width_of(together) <= width:
        return [together]
    return each if len(each) <= 3 else [*each[:2], ((f"and {len(each) - 2} more", "muted"),)]


def _packed(parts: Iterable[Line], width: int) -> list[Line]:
    """Pack the parts, as many to a line as fit."""
    lines: list[Line] = []
    for part in filter(None, parts):
        if lines and width_of(together := (*lines[-1], (" ", ""), *part)) <= width:
            lines[-1] = together
        else:
            lines.append(part)
    return lines


@lru_cache(64)
def _failure(output: str | None, width: int) -> list[Line]:
    said = failing_line(output).removeprefix("FAILED ").rpartition("::")[2]
    return [(("✗ check failed", "bad"),), *wrap(said, width, "muted", most=2)]


def _at_work(card: Card, now: float, width: int) -> list[Line]:
    parts, doing = lease(card.todo, now), card.activity
    if doing is None or not card.todo.live_holder(now):
        return _packed(parts, width)
    action: Line = ((doing.action, "muted"),) if doing.action else BLANK
    return [action, (*parts[0], (f" {STEPS[doing.step]}", "running"))]


def _notes(card: Card, width: int) -> list[Line]:
    """Whether the owner's notes have reached the agent."""
    todo = card.todo
    if not card.notes or todo.is_closed:
        return []
    is_waiting = any(note.is_waiting_for(todo.holder) for note in card.notes)
    word, tone = ("waiting", "bold gate") if is_waiting else ("delivered", "muted")
    return [first_fitting([((f"✉ note {word}", tone),), ((f"✉ {word}", tone),)], width)]


def _change(card: Card, width: int) -> list[Line]:
    if (change := card.change) is None:
        return []
    if card.reviewed:
        sizes = [change_lines.size(change, with_files=each) for each in (True, False)]
        return [change_lines.warning(change), first_fitting(sizes, width)]
    if change.is_empty and not change.is_handed_on and change.state != "sent_back":
        is_odd = card.turns and not card.todo.open_gates and should_leave_a_trace(card.todo)
        return [(("no file changed", "gate"),)] if is_odd else []
    standing: Line = (change_lines.standing(change, card.is_in_checkout),)
    why = wrap(change_lines.why(change), width, "muted", most=2)
    return [
        *why,
        change_lines.warning(change),
        *_packed([standing, change_lines.size(change)], width),
    ]


def _progress(card: Card, now: float, width: int) -> list[Line]:
    todo, change = card.todo, _change(card, width)
    state = card.change and card.change.state
    if todo.is_closed:
        # A landed change has passed its check, so one line says both.
        has_landed = state == "landed" and todo.status == "done" and any(change)
        unseen: list[Line] = [(_UNSEEN,)] * card.is_unseen
        return [*change, *([] if has_landed else [(_outcome(card),)]), *unseen]
    hindrance = _hindrance(card, now)
    if todo.is_handed_on and (state == "review" or not hindrance):
        return change
    if hindrance:
        return [*change, (hindrance,)]
    failed = _failure(card.failure, width) if card.check_passed is False else []
    last = _at_work(card, now, width) if todo.holder else [_demands(todo)]
    return [*failed, *_choices(card, width), *change, *last]


def state_lines(card: Card, now: float, width: int) -> tuple[Line, ...]:
    """The lines under the title."""
    parts = (*plan_lines.family(card, width), *_notes(card, width), *_progress(card, now, width))
    lines = [line for line in parts if line]
    if spent := cost(card):
        has_room = lines and width_of(lines[-1]) + width_of(spent) < width
        lines.append(spread(lines.pop() if has_room else BLANK, spent, width))
    return tuple(lines)


def whose(card: Card, now: float) -> Line:
    """Alternative labels for whose card it is, longest first."""
    todo, author = card.todo, card.change and card.change.author
    if todo.kind == "gate" and not todo.is_closed:
        asked = ago(todo.created_at, now).removesuffix(" ago").removeprefix("just ")
        return ((f"{who(author or todo.created_by)} {asked}", "muted"), (asked, "muted"))
    if todo.is_handed_on:
        return ((who(author), "muted"),)
    if todo.holder:
        return ((who(todo.holder), "running"),)
    if todo.is_closed:
        return ((who(todo.closed_by), "muted"),)
    if is_message(todo):
        return ((who(todo.created_by), "muted"),)
    if todo.kind == "owner":
        return (("for you", "gate"), ("you", "gate"))
    if todo.assignee:
        return ((f"for {todo.assignee}", "muted"), (f"@{todo.assignee}", "muted"))
    return ((todo.label or "", "muted"),)


def badge(card: Card) -> Span:
    todo = card.todo
    if is_message(todo):
        return (f"✉ {todo.label}", "muted" if todo.is_closed else "bold gate")
    if todo.kind in ("gate", "monitor"):
        return (
            "review" if card.reviewed else todo.kind,
            "muted" if todo.is_closed else f"bold {LOOKS[todo.stage].tone}",
        )
    return priority(todo)


class Frame(NamedTuple):
    """The room that a card has, and how it is picked out."""

    width: int
    margin: int
    has_cursor: bool
    is_marked: bool

    @property
    def inner(self) -> int:
        return self.width - 1 - 2 * self.margin


def _framed(todo: Todo, rows: list[Line], frame: Frame) -> list[Line]:
    bar = ("▌" if frame.has_cursor else "▏", LOOKS[todo.stage].tone)
    edge = (("█", "ready") if frame.is_marked else bar, (" " * frame.margin, ""))
    ground = "cursor" if frame.has_cursor else "card"
    return [on(ground, fit((*edge, *clip(row, frame.inner)), frame.width)) for row in rows]


def _number(todo: Todo, frame: Frame) -> Span:
    tone = "bold" if frame.has_cursor or frame.is_marked else "muted"
    return (f"#{todo.number} ", tone)


def _title_tone(todo: Todo, frame: Frame) -> str:
    return "bold" if frame.has_cursor else "muted" if todo.is_closed else ""


@lru_cache(512)
def _full(
    todo: Todo, label: Span, corner: Line, state: tuple[Line, ...], frame: Frame
) -> list[Line]:
    head: Line = (_number(todo, frame), label)
    room = frame.inner - width_of(head) - 1
    if said := next(((way,) for way in corner if width_of([way]) <= room), None):
        head = spread(head, said, frame.inner)
    elif (way := corner[-1])[0] and todo.kind != "gate":
        # Give the name its own line, since cut to fit the corner it could be anybody's.
        state = (((abridged(way[0], frame.inner), way[1]),), *state)
    most = 2 + (frame.inner < 24) + (todo.stage == "needs_you")
    title = titles.wrapped(todo.title, frame.inner, _title_tone(todo, frame), most=most)
    return [*_framed(todo, [head, *title, *state], frame), BLANK]


def full_card(card: Card, now: float, frame: Frame) -> list[Line]:
    if card.reviewed and card.todo.is_closed:  # The todo's own card tells the rest.
        verb = "accepted" if card.decision == "approve" else "sent back"
        line = (_number(card.todo, frame), (f"{verb} #{card.reviewed}", "muted"))
        return [*_framed(card.todo, [line], frame), BLANK]
    return _full(
        card.todo, badge(card), whose(card, now), state_lines(card, now, frame.inner), frame
    )


def _sign(card: Card, now: float) -> Span:
    """A card's state in a few cells."""
    todo = card.todo
    if card.is_unseen:
        return (_UNSEEN[0][0], _UNSEEN[1])
    if sign := _outcome(card) if todo.is_closed else _hindrance(card, now):
        return (sign[0][0], sign[1])
    if card.change and card.change.state in ("queued", "landing", "sent_back"):
        words, tone = change_lines.standing(card.change, card.is_in_checkout)
        return (words[0], tone)
    if todo.live_holder(now) and any(note.is_waiting_for(todo.holder) for note in card.notes):
        return ("✉", "bold gate")
    if todo.holder:
        return lease(todo, now)[0][0] if todo.live_holder(now) else ("!", "bold bad")
    if todo.children:
        return (f"{todo.closed_children}/{todo.children}", "muted")
    if todo.kind == "gate" or is_message(todo):
        return ("✉" if is_message(todo) else "◆", "gate")
    return priority(todo)


@lru_cache(1024)
def _compact(todo: Todo, sign: Span, frame: Frame) -> list[Line]:
    title = (_number(todo, frame), *titles.title(todo.title, _title_tone(todo, frame)))
    return _framed(todo, [spread(title, [sign] if sign[0] else [], frame.inner)], frame)


def compact_card(card: Card, now: float, frame: Frame) -> list[Line]:
    return _compact(card.todo, _sign(card, now), frame)


def folded_card(card: Card, now: float, frame: Frame) -> list[Line]:
    """Its number alone, in a column that has no room."""
    is_amiss = card.check_passed is False or _sign(card, now)[1].endswith("bad")
    return _framed(card.todo, [((card.todo.name, "bad" if is_amiss else "muted"),)], frame)
