"""What an inbox is made of."""

from typing import Literal, NamedTuple

from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import Gate, Todo

NeedKind = Literal["gate", "review", "todo", "blocked", "unlanded", "stopped", "message"]
NewsKind = Literal["landed", "done", "failed", "lapsed", "dropped"]


class Need(NamedTuple):
    """Something that waits for the owner."""

    kind: NeedKind
    goal_id: str
    since: float
    unblocks: int
    """How many open todos wait for it, directly or through others."""
    unblocks_more: bool
    """Counting stopped at `unblocks`, so the true number is higher."""
    todo: Todo | None = None
    """None for a goal that has stopped."""
    gate: Gate | None = None
    decision: Decision | None = None
    """Why the goal has stopped."""
    change: Change | None = None
    """For a review, and for a change that does not land."""


class News(NamedTuple):
    kind: NewsKind
    goal_id: str
    at: float
    todo: Todo | None
    """None for a run that failed."""
    actor: str
    text: str
    output: str | None = None
    change: Change | None = None
    """For a todo that was completed."""


class Spend(NamedTuple):
    turns: int = 0
    tokens: int = 0
    cost: float = 0
    has_tokens: bool = True
    has_cost: bool = True


class Look(NamedTuple):
    """How far the project had got when the owner looked."""

    at: float
    event: int
    event_at: float
    """The event's time, to detect a restored or recreated store that has reused the id."""
    turn: int
    tokens: int
    cost: float
    """The total cost so far, like `tokens`. Totals are kept because figures can arrive late."""


class Digest(NamedTuple):
    """One project's part of the inbox."""

    needs: list[Need]
    """The needs that unblock the most work."""
    need_count: int
    idle: list[Decision]
    """The decision for each goal that has work ready and nobody working."""
    news: list[News]
    """The latest news."""
    news_counts: dict[NewsKind, int]
    has_older_news: bool
    """More happened than was counted."""
    spend: Spend
    since: Look
    look: Look
    """Pass this as `since` next time."""
