"""The lines above and below the view: the header, the tabs and the line of activity."""

from collections import Counter
from collections.abc import Callable, Sequence

from loopx_kernel import Decision, Event, Quota, Todo
from loopx_kernel.capabilities.board.views import AGENTS_IN_OVERVIEW, Holding, Overview
from loopx_kernel.core.model.text import money, summary
from loopx_tui.board.actions import BY_NAME
from loopx_tui.board.canvas import Buttons
from loopx_tui.board.cards import ago, brief_span
from loopx_tui.board.figures import meter, sparkline
from loopx_tui.board.lines import BLANK, Line, Span, first_fitting, joined, on, spread, width_of
from loopx_tui.services.event_phrases import clock_time, deed, who

_GAP: Span = ("  ", "")
_HIGH_SHARE_OF_BUDGET = 0.85
_ROOM_FOR_EVENT = 44
_LEAST_OF_EVENT = 24
_AGENT_STATES = {"● ": "working", "! ": "lapsed", "○ ": "idle"}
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


def _pill(words: str, tone: str) -> Line:
    return ((f" {words} ", f"bold reverse {tone}"),)


def slots(quota: Quota, width: int) -> Line:
    spent, allowed = quota.spent_slots, quota.budget.allowed_slots
    high = spent >= allowed * _HIGH_SHARE_OF_BUDGET
    tone = "bad" if spent >= allowed else "gate" if high else "ready"
    gap = " " if width else ""
    return (*meter(spent, allowed, width, tone), (f"{gap}{spent:,}/{allowed:,}", ""))


def _needs(overview: Overview) -> Line:
    here = overview.decision.counts["needs_you"]
    elsewhere = sum(n for id, n in overview.open_gates.items() if id != overview.decision.goal.id)
    if here:
        return _pill(f"◆ {here:,} {'needs' if here == 1 else 'need'} you", "gate")
    return _pill(f"◆ {elsewhere:,} in other goals", "gate") if elsewhere else BLANK


def header(overview: Overview, project: str, reason: str, now: float, width: int) -> list[Line]:
    decision = overview.decision
    quota, cost = decision.quota, decision.quota.budget.cost
    words, tone = loop_state(decision)
    is_stopped = decision.state in ("paused", "capped", "throttled", "closed")
    state = _pill(words, tone) if is_stopped else ((words, f"bold {tone}"),)
    spent: Line = ((money(cost, quota.has_cost), ""),) if cost else BLANK
    needs = _needs(overview)
    top = first_fitting(
        [
            joined([needs, state, (("slots ", "muted"), *slots(quota, 10)), spent], _GAP),
            joined([needs, state, slots(quota, 0)], _GAP),
            joined([needs, state], _GAP),
            needs if needs and not is_stopped else state,
        ],
        max(width // 2, width - 44, min(width - 16, 30)),
    )
    title = ((project, "bold ready"), (" · ", "muted"), (summary(decision.goal.objective), "bold"))
    if decision.state == "ready" and (todo := overview.next):
        status: Line = (("next ", "muted"), (f"#{todo.number} ", "ready"), (todo.title[:300], ""))
    else:
        status = ((reason, tone if is_stopped else "muted"),)
    trend: Line = BLANK
    if quota.spent_slots and width >= 76:
        trend = sparkline([settled + unsettled for settled, unsettled in overview.spend], "ready")
    if quota.returns_at and width >= 100:
        trend += ((f"  a slot returns in {brief_span(quota.returns_at - now)}", "muted"),)
    return [spread(title, top, width), spread(status, trend, width)]


def agent_mark(held: Sequence[Todo], now: float) -> Span:
    """Whether an agent is at work, has let a lease lapse, or holds nothing."""
    if any(todo.live_holder(now) for todo in held):
        return ("● ", "running")
    return ("! ", "bold bad") if held else ("○ ", "muted")


def _agent(holding: Holding, now: float, *, is_brief: bool) -> Line:
    agent, held = holding
    live = [todo for todo in held if todo.live_holder(now)]
    on_todo = f" #{(live or held)[0].number}" if held else ""
    seen = f" {ago(agent.last_seen, now)}" if agent.last_seen and not is_brief else ""
    return (agent_mark(held, now), (agent.id, "" if held else "muted"), (on_todo + seen, "muted"))


def _agents(overview: Overview, now: float, width: int) -> Line:
    """As much about each agent as fits. Those who hold a card are never left out uncounted."""
    holdings = sorted(overview.agents, key=lambda holding: (not holding.todos, holding.agent.id))
    busy = [holding for holding in holdings if holding.todos]
    ways = [
        joined((_agent(holding, now, is_brief=is_brief) for holding in some), ("   ", ""))
        for some, is_brief in ((holdings, False), (holdings, True), (busy, True))
    ]
    marks = Counter(agent_mark(holding.todos, now) for holding in holdings)
    more = "+" if len(holdings) == AGENTS_IN_OVERVIEW else ""
    tally = joined(
        ((mark, (f"{count}{more} {_AGENT_STATES[mark[0]]}", "")) for mark, count in marks.items()),
        ("   ", ""),
    )
    return first_fitting([*filter(None, ways), tally], width)


def _sentence(event: Event, now: float) -> Line:
    return (
        (f"{clock_time(event.at, now)} ", "muted"),
        (f"{who(event.actor)} {deed(event)}{f' #{event.todo}' if event.todo else ''}", ""),
        (f": {summary(event.text)}" if event.text else "", "muted"),
    )


def activity(overview: Overview, now: float, width: int) -> Line:
    """Who is at work, and the latest event."""
    agents = _agents(overview, now, max(width * 3 // 5, width - _ROOM_FOR_EVENT, min(width, 38)))
    has_room = width - width_of(agents) > _LEAST_OF_EVENT
    latest = _sentence(overview.latest, now) if overview.latest and has_room else BLANK
    return joined([agents, latest], ("  │  ", "rule"))


class Tabs(Buttons):
    """The views by name, and at the far end a remark such as the filter in force."""

    def __init__(self, views: Sequence[str], remark: Callable[[], Line]) -> None:
        super().__init__(id="tabs")
        self.current = views[0]
        self._views, self._remark = views, remark

    def _tab(self, view: str, named: bool) -> Line:
        key, title = self.app.keymap.label(f"show_{view}"), BY_NAME[f"show_{view}"].title
        if view == self.current:
            return ((f"▌{key} ", "ready on cursor"), (f"{title} ", "bold on cursor"))
        return ((f" {key} ", "ready"), (f"{title} " if named or not key else "", "muted"))

    def paint(self, width: int, height: int) -> list[Line]:
        remark = self._remark()
        tabs = [self._tab(view, True) for view in self._views]
        if sum(map(width_of, tabs)) + width_of(remark) >= width:
            tabs = [self._tab(view, False) for view in self._views]
        line = self.side_by_side(zip((f"show_{view}" for view in self._views), tabs, strict=True))
        return [on("card", spread(line, remark, width))]
