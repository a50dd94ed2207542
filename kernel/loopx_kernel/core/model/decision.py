"""The answer to "may another turn run?"."""

from typing import Literal

from loopx_kernel.core.model.records import STAGES, Budget, Gate, Goal, Stage, Todo, Turn
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import plural
from loopx_kernel.model.record import Record

LoopState = Literal[
    "ready",  # A todo can be claimed.
    "gated",  # The owner's answer is needed first.
    "throttled",  # The window's slots are spent; they come back with time.
    "capped",  # A cap was reached, and only the owner can raise it.
    "held",  # Other agents hold, or are assigned, all that is left.
    "waiting",  # What is left is blocked, deferred, a monitor or the owner's.
    "idle",  # Nothing is open.
    "paused",
    "closed",
]


class Quota(Record):
    budget: Budget
    spent_slots: int
    """Settled and unsettled slots inside the rolling window."""
    unsettled_slots: int
    returns_at: float | None
    """When a slot next comes back; if throttled, when enough have come back to run."""
    has_tokens: bool
    has_cost: bool
    """Whether every turn reported its cost. If not, the budget's cost is a lower bound."""

    @property
    def nearest_limit(self) -> tuple[int, int]:
        """Turns (used, allowed), of the turn cap or the rolling window: whichever leaves fewer."""
        budget, cap = self.budget, self.budget.max_turns
        if cap is not None and cap - budget.turns <= max(
            budget.allowed_slots - self.spent_slots, 0
        ):
            return budget.turns, cap
        return self.spent_slots, budget.allowed_slots


class Settled(Record):
    turn: Turn
    todo: Todo | None
    quota: Quota
    is_replay: bool
    judgment: str = ""


class Hint(Record):
    """Advice on when to ask again. It does not permit a turn."""

    wait_seconds: int | None
    """None means that nothing will change until the owner acts."""
    rrule: str | None
    apply_needed: bool
    """Whether the rule differs from the one that this agent last acknowledged."""
    step: int
    reset_token: str


class Tally(Record):
    """A goal's cards, counted by state. One column of the board can hold several states."""

    needs_you: int = 0
    waiting: int = 0
    ready: int = 0
    running: int = 0
    lapsed: int = 0
    """Agents' todos whose lease has run out. A lapsed todo of the owner's counts in `needs_you`."""
    done: int = 0
    dropped: int = 0
    superseded: int = 0
    answered: int = 0

    @property
    def in_words(self) -> str:
        """Such as `1 for you, 2 done, 1 dropped, 1 gate answered`. Empty with no cards."""
        words = {name: f"{number:,} {name}" for name, number in self._asdict().items()}
        words["needs_you"] = f"{self.needs_you:,} for you"
        words["answered"] = f"{plural(self.answered, 'gate')} answered"
        return ", ".join(said for said, number in zip(words.values(), self, strict=True) if number)

    @property
    def by_name(self) -> dict[str, int]:
        """The counts for JSON: always the five stages, and the others unless they are zero."""
        return {name: n for name, n in self._asdict().items() if n or name in STAGES}


class Parents(Record):
    """How many of a goal's cards are parents. Nobody works on one, so people see them apart."""

    done: int = 0
    open: int = 0
    """These are all in Waiting."""

    def beside(self, tally: Tally) -> str:
        """The goal's tally in words, such as `1 ready, 2 done, 1 parent`."""
        work = tally._replace(waiting=tally.waiting - self.open, done=tally.done - self.done)
        parents = plural(self.done + self.open, "parent") if any(self) else ""
        return ", ".join(filter(None, [work.in_words, parents]))


class Decision(Record):
    state: LoopState
    reason: str
    goal: Goal
    todo: Todo | None
    gate: Gate | None
    """The open gate that stops this caller, or else the oldest one that concerns it."""
    due_monitor: Todo | None
    quota: Quota
    hint: Hint
    counts: dict[Stage, int]
    """The size of each column. `done` includes every closed card, so use `tally` for reports."""
    at: float
    code: str
    """The reason as a code. If a claim would be refused, this is that refusal's code."""
    subject: str | None
    """The id of the goal, todo or gate that the reason is about."""
    remedy: Remedy | None
    tally: Tally

    @property
    def should_run(self) -> bool:
        return self.state == "ready"
