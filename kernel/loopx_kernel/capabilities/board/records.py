"""The records that a board shows, and the events that undo logs."""

from typing import NamedTuple

from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.capabilities.runs.activity import Activity
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.model.records import GateDecision, Todo

MOVE_UNDONE = EventKind("move_undone")
TODO_RESTORED = EventKind("todo_restored")
GATE_REOPENED = EventKind("gate_reopened")
PROOF_FAILED = "proof_failed"
"""A pseudo-kind under which counts of events put failed checks and failed reviews."""


class Progress(NamedTuple):
    """How many of a goal's todos are done. Gates and parents are not work, and are left out."""

    done: int = 0
    total: int = 0
    """The todos that are done or open."""


class Card(NamedTuple):
    """A todo without its description, and the few facts from other tables that its face shows."""

    todo: Todo
    gate: int | None
    """The oldest open gate on it."""
    after: int | None
    """Its first unfinished dependency."""
    reviewed: int | None
    """For a review, the todo whose change it shows."""
    options: tuple[str, ...] | None
    decision: GateDecision | None
    choice: str | None
    check_passed: bool | None
    """Whether its latest check passed."""
    failure: str | None
    """The end of what that check printed, if it failed and the todo is open."""
    turns: int
    cost: float
    has_cost: bool
    """Whether every turn reported its cost. If not, `cost` is only the part that is known."""
    failed_polls: int | None
    is_unseen: bool
    """The todo is done, and the owner has not looked at its change."""
    parent_title: str | None = None
    until: str = ""
    """What a deferred todo waits for, with other todos named by number."""
    activity: Activity | None = None
    """What the runner's worker is doing on it now."""
    notes: tuple[Note, ...] = ()
    change: Change | None = None
    """The todo's change or, for an open review, the change under review."""
    is_in_checkout: bool = False
    """Whether that change was made in the project's own folder."""


class Window(NamedTuple):
    """The part of a column to fetch: `size` cards from `offset`, or around `keep`."""

    offset: int = 0
    size: int = 40
    keep: int | None = None
    """A todo that the window must include, if it is still in the column."""


class Page(NamedTuple):
    total: int = 0
    offset: int = 0
    cards: tuple[Card, ...] = ()
    apart: int = 0
    """How many are counted apart: parents, and in Done whatever else was closed and not done."""

    @property
    def tally(self) -> str:
        """The count for a heading, without the cards that are counted apart."""
        return f"{self.total - self.apart:,}"

    def place_of(self, number: int | None) -> int | None:
        places = enumerate(self.cards, self.offset)
        return next((place for place, card in places if card.todo.number == number), None)
