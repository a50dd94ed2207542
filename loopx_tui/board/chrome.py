"""The lines above and below the view: the header, the tabs and the line of activity."""

from collections import Counter
from collections.abc import Callable, Sequence

from loopx_kernel import Event, Quota, Todo
from loopx_kernel.capabilities.board.records import Progress
from loopx_kernel.capabilities.board.views import AGENTS_IN_OVERVIEW, Holding, Overview
from loopx_kernel.core.model.text import money, summary
from loopx_tui.board.actions import BY_NAME
from loopx_tui.board.canvas import Buttons
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.cards import ago
from loopx_tui.services.drawing.figures import meter
from loopx_tui.services.drawing.lines import (
    BLANK,
    Line,
    Span,
    first_fitting,
    joined,
    on,
    spread,
    width_of,
)
from loopx_tui.services.drawing.states import loop_state
from loopx_tui.services.event_phrases import clock_time, deed, who
from loopx_tui.services.run_phrases import is_of_a_run

_GAP: Span = ("  ", "")
_HIGH_SHARE = 0.85
_ROOM_FOR_EVENT = 44
_LEAST_OF_EVENT = 24
_AGENT_STATES = {"● ": "working", "! ": "lapsed", "○ ": "idle"}


def _pill(words: str, tone: str) -> Line:
    return ((f" {words} ", f"bold reverse {tone}"),)


def _tone_of_share(used: float, allowed: float, usual: str) -> str:
    return "bad" if used >= allowed else "gate" if used >= allowed * _HIGH_SHARE else usual


def turns_used(spent: int, allowed: int, width: int = 0) -> Line:
    bar = (*meter(spent, allowed, width, _tone_of_share(spent, allowed, "ready")), (" ", ""))
    return (*(bar if width else ()), (f"{spent:,}/{allowed:,}", _tone_of_share(spent, allowed, "")))


def _needs(overview: Overview) -> Line:
    here = overview.decision.counts["needs_you"]
    elsewhere = sum(n for id, n in overview.open_gates.items() if id != overview.decision.goal.id)
    if here:
        return _pill(f"◆ {here:,} {'needs' if here == 1 else 'need'} you", "gate")
    return _pill(f"◆ {elsewhere:,} in other goals", "gate") if elsewhere else BLANK


def _cost(quota: Quota) -> Line:
    cost, cap = quota.budget.cost, quota.budget.max_cost
    if not cost:
        return BLANK
    tone = "" if cap is None else _tone_of_share(cost, cap, "")
    return ((money(cost, quota.has_cost), tone), (f" of {money(cap)}" if cap else "", "muted"))


def progress(work: Progress, width: int) -> Line:
    done, total = work
    bar = (*meter(done, total, width, "good"), (" ", "")) if width else BLANK
    return (*bar, (f"{done:,}/{total:,}", "")) if total > 0 else BLANK


def header(overview: Overview, project: str, reason: str, width: int) -> list[Line]:
    decision, quota = overview.decision, overview.decision.quota
    words, tone = loop_state(decision)
    is_stopped = decision.state in ("paused", "capped", "throttled", "closed")
    state = _pill(words, tone) if is_stopped else ((words, f"bold {tone}"),)
    needs = _needs(overview)
    done = [
        line and (*line, (" done", "muted"))
        for line in (progress(overview.progress, bar) for bar in (10, 0))
    ]
    top = first_fitting(
        [
            *(joined([needs, state, way], _GAP) for way in (*done, BLANK)),
            needs if needs and not is_stopped else state,
        ],
        max(width // 2, width - 44, min(width - 16, 30)),
    )
    title = (
        (project, "bold ready"),
        (" · ", "muted"),
        *titles.title(decision.goal.objective, "bold"),
    )
    if decision.state == "ready" and (todo := overview.next):
        status: Line = (("next ", "muted"), (f"{todo.name} ", "ready"), *titles.title(todo.title))
    else:
        status = ((reason, tone if is_stopped else "muted"),)
    turns = (*turns_used(*quota.nearest_limit), (" turns", "muted"))
    # Why the loop is stopped matters more than what it has spent.
    room = max(width - width_of(status) - 2, 0 if is_stopped else width // 3)
    spent = first_fitting([joined([turns, _cost(quota)]), _cost(quota) or turns, BLANK], room)
    return [spread(title, top, width), spread(status, spent, width)]


def agent_mark(held: Sequence[Todo], now: float) -> Span:
    """Whether an agent is at work, has let a lease lapse, or holds nothing."""
    if any(todo.live_holder(now) for todo in held):
        return ("● ", "running")
    return ("! ", "bold bad") if held else ("○ ", "muted")


def _agent(holding: Holding, now: float, *, is_brief: bool) -> Line:
    agent, held = holding
    live = [todo for todo in held if todo.live_holder(now)]
    on_todo = f" #{(live or held)[0].number}" if held else ""
    # A run's worker writes only between steps, so its last write says nothing of its health.
    last_seen = None if is_brief or is_of_a_run(agent) else agent.last_seen
    seen = f" {ago(last_seen, now)}" if last_seen else ""
    return (agent_mark(held, now), (agent.id, "" if held else "muted"), (on_todo + seen, "muted"))


def _agents(overview: Overview, now: float, width: int) -> Line:
    """As much about each agent as fits. Agents that hold a card are always at least counted."""
    present = (each for each in overview.agents if each.todos or not is_of_a_run(each.agent))
    holdings = sorted(present, key=lambda holding: (not holding.todos, holding.agent.id))
    busy = [holding for holding in holdings if holding.todos]
    ways = [
        joined((_agent(holding, now, is_brief=is_brief) for holding in some), ("   ", ""))
        for some, is_brief in ((holdings, False), (holdings, True), (busy, True))
    ]
    marks = Counter(agent_mark(holding.todos, now) for holding in holdings)
    more = "+" if len(overview.agents) == AGENTS_IN_OVERVIEW else ""
    tally = joined(
        ((mark, (f"{count}{more} {_AGENT_STATES[mark[0]]}", "")) for mark, count in marks.items()),
        ("   ", ""),
    )
    return first_fitting([*filter(None, ways), tally], width)


def _sentence(event: Event, now: float) -> Line:
    return (
        (f"{clock_time(event.at, now)} ", "muted"),
        (f"{who(event.actor)} {deed(event, f'#{event.todo}' if event.todo else '')}", ""),
        *titles.title(f": {summary(event.text)}" if event.text else "", "muted"),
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
