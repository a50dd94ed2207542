"""The records of monitors and their polls."""

from typing import Literal, NamedTuple

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.inputs import MAX_TITLE_CHARS
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import clip, summary

MONITOR_EXPIRED = EventKind("monitor_expired")

LIST_MONITORS = Remedy("list_monitors", "See the list of monitors.")
POLL_MONITOR = Remedy("poll_monitor", "Poll it.")
REPORT_RESULT = Remedy("report_result", "Look, and report what you see.")

Transition = Literal["baseline", "unchanged", "changed", "ended", "failed", "timed_out"]
"""Returns "baseline" is a monitor's first result. "ended" means that what it waited for has
happened.
"""
FAILURES = ("failed", "timed_out")

# Two providers that read nothing outside themselves.
REPORTED = "reported"
"""The result is reported from outside, by whoever looked."""
PRESET = "preset"
"""A lane that recurs."""
# Any other provider can run code, so only the owner may use it.
OPEN_TO_AGENTS = (REPORTED, "file", "git", "github")
# The facts that each built-in provider gives, so that a misspelt one is refused.
FACTS = {
    REPORTED: (),
    "command": ("exit_code",),
    "file": ("exists",),
    "git": ("commit",),
    "github": (
        *("needs_work", "passing", "approved", "merged", "closed", "labels", "comments"),
        *("number", "title", "url", "state", "head", "checks", "body"),
    ),
}

DEFAULT_CADENCE_SECONDS = 30 * 60
DEFAULT_TIMEOUT_SECONDS = 60
DEFAULT_LIFE_SECONDS = 30 * 86_400


def follow_up_title(title: str) -> str:
    return clip(f"Act on a change: {title}", MAX_TITLE_CHARS)


def _one_line(said: str, output: str | None) -> str:
    """A poll's headline, and the start of what was seen."""
    return summary(f"{said}\n{output or ''}".strip().replace("\n", ": ", 1))


class Monitor(NamedTuple):
    todo: Todo
    provider: str
    target: str
    cadence_seconds: float
    timeout_seconds: float
    expires_at: float | None
    follow_up: str | None
    """The title of the todo that a change calls for. With None, a change is only evidence."""
    act_on: str | None
    """The fact that calls for a follow-up. With None, any change does."""
    until: str | None
    """The fact that ends the monitor."""
    digest: str | None
    raised: tuple[str, ...]
    """The last values of the `act_on` fact, so that only a new one makes a follow-up."""
    polls: int
    polled_at: float | None
    outcome: Transition | None
    seen: str
    """How the last poll went."""
    quiet_polls: int
    """Unchanged polls since the last change."""
    failures: int
    """Failed polls in a row."""
    output: str | None
    """The start of what its provider saw. It is never published."""

    @property
    def due_at(self) -> float | None:
        """None while the card is held back or closed.

        A card that was just released is due at once.
        """
        todo = self.todo
        if todo.status != "open" or todo.unmet or todo.open_gates:
            return None
        return todo.created_at if todo.wake_at is None else todo.wake_at

    @property
    def gist(self) -> str:
        return _one_line(self.seen, self.output)

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and now >= self.expires_at


class AddedMonitor(NamedTuple):
    monitor: Monitor
    is_new: bool


class Polled(NamedTuple):
    monitor: Monitor
    outcome: str
    """The transition that was accepted, or else `expired` or `refused`."""
    text: str
    follow_up: Todo | None = None
    woken: tuple[Todo, ...] = ()
    missed: int = 0
    """Polls that fell due and were never made."""
    output: str | None = None
    """What the provider saw. It is never published."""

    @property
    def gist(self) -> str:
        return _one_line(self.text, self.output)

    @property
    def has_failed(self) -> bool:
        return self.outcome in FAILURES
