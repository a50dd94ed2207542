"""The views that a board reads. Their cost follows what is shown, not the goal's size."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.board import columns, store
from loopx_kernel.capabilities.board.records import Card, Page, Progress, Window
from loopx_kernel.capabilities.board.search import EVERYTHING, Search
from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.records import CHANGE_CHECKING, CHANGE_RECORDED, Change
from loopx_kernel.capabilities.monitors import store as monitors
from loopx_kernel.capabilities.monitors.records import REPORTED, Monitor
from loopx_kernel.capabilities.runs import activity
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.events import PROPOSAL_ACCEPTED
from loopx_kernel.core.model.records import (
    OWNER,
    Agent,
    Event,
    Evidence,
    Gate,
    Goal,
    Stage,
    Todo,
    Turn,
)
from loopx_kernel.core.model.summaries import Detail
from loopx_kernel.core.reading import Caller, Reader, view
from loopx_kernel.core.store import family, gates, goals, log, notes, todos
from loopx_kernel.core.views.decision import decide
from loopx_kernel.core.views.reader import Views

MOST_EVENTS_COUNTED = 20_000
AGENTS_IN_OVERVIEW = 24
_HOLDINGS = 20
_DAY = 1_440
_BAR_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_CHAIN_LENGTH = 30
_TIMELINE_LENGTH = 200
_GATE_EVIDENCE = 5
_GATE_HOLDS = 20
_BOOKKEEPING = (PROPOSAL_ACCEPTED, CHANGE_RECORDED, CHANGE_CHECKING)


class Holding(NamedTuple):
    agent: Agent
    todos: list[Todo]


class Overview(NamedTuple):
    decision: Decision
    next: Todo | None
    progress: Progress
    open_gates: dict[str, int]
    """The number of open gates in each open goal of the project."""
    arrivals: list[Event]
    last_event: int
    agents: list[Holding]
    latest: Event | None
    """The last event that was not quiet."""
    next_wake: float | None
    """When the clock alone will next change something: now, if a todo is due to wake."""


class Cause(NamedTuple):
    """One line in the tree of what a todo is waiting for."""

    depth: int
    card: Card


class Story(NamedTuple):
    detail: Detail
    card: Card
    causes: list[Cause]
    decision: Decision
    events: list[Event]
    monitor: Monitor | None


class Question(NamedTuple):
    gate: Gate
    holds: list[Todo]
    evidence: list[Evidence]
    queue: list[int]
    """The open gates, oldest first: this goal's, then those of the other open goals."""


class Plot(NamedTuple):
    start: float = 0
    bar_seconds: int = 60
    bars: tuple[tuple[int, int], ...] = ()
    """The turns begun in each bar, oldest bar first, as (ended, still open)."""


class Spending(NamedTuple):
    decision: Decision
    plot: Plot
    turns: list[Turn]
    titles: dict[int | None, str]
    """The titles of the turns' todos, by number."""


class BoardViews(Reader):
    @view
    def first_goal(self) -> Goal | None:
        """The session's goal, or else the open goal that has gates, or that changed last."""
        if self.read.caller.goal_id is not None:
            return self.read.goal()
        asking = store.open_gate_counts(self.db)
        return max(
            goals.every(self.db),
            key=lambda goal: (
                goal.id in asking,
                bool(asking.get(goal.id)),
                goal.status != "archived",
                goal.last_change,
            ),
            default=None,
        )

    @view
    def can_poll(self, monitor: int) -> bool:
        """Whether the monitor has a provider. Without one it waits for an agent's report."""
        return monitors.get(self.db, monitor).provider != REPORTED

    @view
    def card_name(self, todo_id: str) -> str:
        """The card's number, such as `#12`, or the id itself if imported todos share it."""
        named = self.read.todos_named(todo_id)
        own = [todo for todo in named if todo.goal_id == self.read.caller.goal_id] or named
        return f"#{own[0].number}" if len(own) == 1 else todo_id

    def _until(self, condition: str) -> str:
        kind, _, subject = condition.partition(":")
        is_todo = kind in ("todo_done", "monitor_changed")
        return f"{kind}:{self.card_name(subject)}" if is_todo else condition

    @view
    def cards(self, numbers: list[int]) -> tuple[Card, ...]:
        found = columns.cards(self.db, numbers)
        cycles = store.cycles_in_progress(self.db) if any(c.todo.holder for c in found) else {}
        about = [c.todo.number if c.todo.is_closed else c.reviewed or c.todo.number for c in found]
        changed = {change.todo: change for change in changes.among(self.read, about)}
        return tuple(
            self._completed(card, cycles.get(card.todo.number), changed.get(number))
            for card, number in zip(found, about, strict=True)
        )

    def _completed(self, card: Card, cycle: int | None, change: Change | None) -> Card:
        if change:
            is_here = change.workdir == self.read.project.root
            card = card._replace(change=change, is_in_checkout=is_here)
        if until := card.todo.resume_when:
            card = card._replace(until=self._until(until))
        if card.todo.steered:
            card = card._replace(notes=tuple(notes.on(self.db, card.todo)))
        if cycle is not None:
            doing = activity.noted(self.read.project.root, cycle)
            card = card._replace(activity=doing, cost=card.cost + doing.cost)
        return card

    @view
    def last_said(self, number: int) -> str:
        """The start of the latest evidence on a todo."""
        return store.last_said(self.db, number)

    @view
    def overview(self, known_event: int | None = None) -> Overview:
        """The goal's overview. Its `arrivals` are the gates and messages after `known_event`."""
        decision = decide(self.read)
        goal, quota, now = decision.goal, decision.quota, decision.at
        wakes = (todos.next_wake(self.db, goal.id, now), quota.returns_at, quota.budget.deadline)
        next_wake = min((time for time in wakes if time and time > now), default=None)
        return Overview(
            decision,
            decision.todo or next(iter(todos.in_stage(self.db, goal.id, "ready", 1)), None),
            store.progress(self.db)[goal.id],
            store.open_gate_counts(self.db),
            [] if known_event is None else store.arrivals(self.db, known_event),
            log.last_event_id(self.db),
            self.holdings(AGENTS_IN_OVERVIEW),
            log.event(self.db, goal.last_change),
            now if todos.due_to_wake(self.db, goal.id, now) else next_wake,
        )

    def _plot(self, budget_id: str, start: float, most_bars: int) -> Plot:
        """Plot the period in which turns were taken, however small a part of the window that is."""
        if (stretch := store.spend_stretch(self.db, budget_id, start)) is None:
            return Plot()
        first, last = stretch
        least = (last - first) // (most_bars - 1) + 1
        minutes = next((m for m in _BAR_MINUTES if m >= least), -(-least // _DAY) * _DAY)
        found = store.spend_bars(self.db, budget_id, first, minutes)
        bars = tuple(found.get(n, (0, 0)) for n in range(first // minutes, last // minutes + 1))
        return Plot(first // minutes * minutes * 60, minutes * 60, bars)

    @view
    def pages(self, search: Search, windows: Mapping[Stage, Window]) -> dict[Stage, Page]:
        goal_id = self.read.goal().id
        found = columns.columns(self.db, goal_id, search, self.read.now)
        pages = {stage: self._page(found[stage], window) for stage, window in windows.items()}
        if search == EVERYTHING:
            parents = family.count_parents(self.db, goal_id)
            done = todos.tally(self.db, goal_id, self.read.now).done - parents.done
            apart = {"waiting": parents.open, "done": found["done"].total - done}
        else:
            mixed = pages.keys() & {"waiting", "done"}
            apart = {stage: columns.apart_among(self.db, found[stage]) for stage in mixed}
        return {stage: page._replace(apart=apart.get(stage, 0)) for stage, page in pages.items()}

    def _page(self, column: columns.Column, window: Window) -> Page:
        offset = max(0, min(window.offset, column.total - window.size))
        numbers = columns.numbers(self.db, column, offset, window.size)
        if window.keep is not None and window.keep not in numbers:
            place = columns.place_of(self.db, column, window.keep)
            if place is not None:
                offset = max(0, place - window.size // 2)
                numbers = columns.numbers(self.db, column, offset, window.size)
        return Page(column.total, offset, self.cards(numbers))

    @view
    def numbers(self, search: Search, stage: Stage, limit: int) -> list[int]:
        column = columns.columns(self.db, self.read.goal().id, search, self.read.now)[stage]
        return columns.numbers(self.db, column, 0, limit)

    @view
    def holdings(self, limit: int = -1) -> list[Holding]:
        """Agents and what they hold, the most recently seen first."""
        goal_id = self.read.goal().id
        return [
            Holding(agent, store.held_by(self.db, goal_id, agent.id, _HOLDINGS))
            for agent in store.agents_by_recency(self.db, goal_id, limit)
        ]

    @view
    def evidence_feed(self, search: Search, limit: int) -> list[tuple[Evidence, str]]:
        return store.evidence_feed(self.db, self.read.goal().id, search, self.read.now, limit)

    @view
    def spending(self, most_bars: int, turns: int) -> Spending:
        decision = decide(self.read)
        budget = decision.quota.budget
        start = decision.at - budget.window_seconds
        latest = store.turns_since(self.db, budget.id, start, turns)
        worked_on = columns.cards(self.db, list({turn.todo for turn in latest if turn.todo}))
        titles: dict[int | None, str] = {card.todo.number: card.todo.title for card in worked_on}
        return Spending(decision, self._plot(budget.id, start, most_bars), latest, titles)

    @view
    def decisions(self) -> list[Decision]:
        """The decision for every goal of the project."""
        callers = (Caller(OWNER, goal.id) for goal in goals.every(self.db))
        return [decide(self.read.acting_as(caller)) for caller in callers]

    @view
    def progress(self) -> dict[str, Progress]:
        """The progress of each of the project's goals."""
        return store.progress(self.db)

    @view
    def changes_since(self, event_id: int) -> dict[str, int]:
        """Count the events after this id by kind.

        A failed check or review counts as `PROOF_FAILED`.
        """
        return store.event_counts(self.db, self.read.goal().id, event_id, MOST_EVENTS_COUNTED)

    @view
    def story(self, number: int, length: int = _TIMELINE_LENGTH) -> Story:
        detail = Views(self.read).detail(number, length)
        events = log.events(self.db, length, todo=number)
        return Story(
            detail,
            self.cards([number])[0],
            self._causes(detail.todo),
            decide(self.read, number),
            [event for event in events if event.kind not in _BOOKKEEPING],
            monitors.find(self.db, number),
        )

    def _causes(self, todo: Todo) -> list[Cause]:
        """The open gates and unfinished dependencies that the todo waits for, recursively, once
        each."""
        depths: dict[int, int] = {}
        pending = [(0, number) for number in reversed(self._waits_for(todo))]
        while pending and len(depths) < _CHAIN_LENGTH:
            depth, number = pending.pop()
            if number not in depths:
                depths[number] = depth
                further = self._waits_for(todos.get(self.db, number))
                pending += [(depth + 1, other) for other in reversed(further)]
        return list(map(Cause, depths.values(), self.cards(list(depths))))

    def _waits_for(self, todo: Todo) -> list[int]:
        if todo.is_closed:
            return []
        held = [gate.number for gate in gates.on_todo(self.db, todo.number) if not gate.decision]
        earlier = todos.dependencies(self.db, todo.number)
        above = [todo.parent] if todo.parent and todo.stops_above else []
        return held + [other.number for other in earlier if not other.is_closed] + above

    @view
    def question(self, number: int) -> Question:
        """A gate with the latest evidence on its todos or, if it names none, in its goal."""
        gate = gates.get(self.db, number)
        holds = gates.held_todos(self.db, number, _GATE_HOLDS)
        if gate.covers == "todos":
            evidence = [
                piece
                for todo in holds
                for piece in log.evidence(self.db, _GATE_EVIDENCE, todo=todo.number)
            ]
        else:
            evidence = log.evidence(self.db, _GATE_EVIDENCE, goal_id=gate.goal_id)
        return Question(gate, holds, sorted(evidence, reverse=True)[:_GATE_EVIDENCE], self._queue())

    @view
    def next_question(self, preferred: Sequence[int]) -> Question | None:
        """The first of these that is an open gate, or else the first in the queue."""
        queue = self._queue()
        return self.question(next(n for n in (*preferred, *queue) if n in queue)) if queue else None

    def _queue(self) -> list[int]:
        goal_id = self.read.goal().id
        others = [other for other in store.open_gate_counts(self.db) if other != goal_id]
        return [n for each in (goal_id, *others) for n in store.open_gates(self.db, each)]
