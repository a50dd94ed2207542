"""The records of a parsed lane file, and of a started lane."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.remedies import Remedy

LANE_STARTED = EventKind("lane_started")
LANE_STOPPED = EventKind("lane_stopped")

GIVE_INPUTS = Remedy("give_inputs", "Give each a value.")
ALLOW_COMMANDS = Remedy(
    "allow_commands", "Read the commands in the lane's preview, and allow them there."
)
LIST_STARTED = Remedy("list_started_lanes", "See the list of started lanes.")

Origin = Literal["built-in", "user", "project"]

READ_FACTS = {
    "github": ("number", "title", "url", "state", "body"),
    "triage": ("summary", "digest"),
    "changelog": ("summary", "notes"),
}
"""Reads also happen in a preview, so none may run a program that a lane file could choose."""

TREE = "tree"
"""The value of `approves` for a step that publishes the working tree itself."""


class Field(NamedTuple):
    """An input of a lane, or one piece of a step's evidence."""

    name: str
    type: str
    help: str
    choices: tuple[str, ...]
    default: str | None
    """An input's value when none is set."""
    value: str | None
    """Set if the lane file gives the evidence itself, such as a file at a known path."""

    @property
    def kind(self) -> str | tuple[str, ...]:
        return self.choices or self.type

    @property
    def shape(self) -> str:
        return "|".join(self.choices) or self.type


class Read(NamedTuple):
    """What is looked at when the lane starts. Its facts fill placeholders."""

    provider: str
    target: str


class Watch(NamedTuple):
    """A monitor's settings."""

    provider: str
    target: str
    every: str
    follow_up: str | None
    """The title of the todo that a change calls for."""
    act_on: str | None
    """The fact that calls for a follow-up todo. Without one, any change does."""
    until: str | None
    """The fact that ends the monitor."""


class Step(NamedTuple):
    """A todo or a monitor. Its texts are templates."""

    name: str
    text: str
    description: str
    after: tuple[str, ...]
    priority: str | None
    for_owner: bool
    monitor: Watch | None
    check: str | None
    must_fail: bool
    risk: str | None
    gate: str | None
    """The question that is asked once the steps before this one are done."""
    approves: str | None
    """The file, as `step.field`, or the TREE, whose hash the gate's approval is tied to."""
    each_follow_up: bool
    """Whether the step is made again each time a follow-up of the preceding monitor is done."""
    network: str | None
    """The sites that the step may fetch from.

    Once the owner approves, its worker has the network.
    """
    unless_passed: str | None
    """The earlier step whose passing review makes this one needless."""
    unchanged: tuple[str, ...]
    not_by: tuple[str, ...]
    when: tuple[str, str] | None
    """An earlier step and an outcome. This step is dropped unless that step has that outcome."""
    evidence: tuple[Field, ...]
    judge: str | None
    judge_arguments: Mapping[str, str]
    back: Mapping[str, str]
    """The step to do again, by outcome."""


class Source(NamedTuple):
    """A page that a lane has saved."""

    number: int
    """The number by which a draft cites it."""
    address: str
    found_at: str
    """Where any redirects led."""
    title: str
    sha256: str
    """The hash of its saved text."""
    saved_at: float

    @property
    def line(self) -> str:
        moved = "" if self.found_at == self.address else f", which led to {self.found_at}"
        return f"[{self.number}] {self.title} - {self.address}{moved} (sha256 {self.sha256[:12]})"


class Lane(NamedTuple):
    name: str
    origin: Origin
    source: str
    """The file's text. A started lane keeps it, so that later edits to the file change nothing."""
    title: str
    description: str
    every: str | None
    inputs: tuple[Field, ...]
    reads: Mapping[str, Read]
    steps: Mapping[str, Step]

    @property
    def is_preset(self) -> bool:
        recur = (step.monitor or step.each_follow_up for step in self.steps.values())
        return self.every is not None or all(recur)

    @property
    def command_inputs(self) -> frozenset[str]:
        return frozenset(field.name for field in self.inputs if field.type == "command")

    def ancestors(self, name: str) -> set[str]:
        """The steps that come before this one, directly or not."""
        found = set(self.steps[name].after)
        for step in reversed(list(self.steps.values())):
            if step.name in found:
                found.update(step.after)
        return found


class StepOutline(NamedTuple):
    """A step as people are shown it, before or after its lane has started."""

    step: str
    title: str
    description: str
    todo: Todo | None
    """None until the lane has made the step's card."""
    details: list[tuple[str, str]]
    """The step's terms, as (label, text): after, check, gate, evidence and so on."""


class Progress(NamedTuple):
    """A lane that has been started."""

    id: int
    name: str
    title: str
    inputs: dict[str, str]
    schedule: Todo | None
    """The monitor that repeats a preset."""
    every: str | None
    cards: list[StepOutline]

    @property
    def open_todos(self) -> list[Todo]:
        todos = (self.schedule, *(card.todo for card in self.cards))
        return [todo for todo in todos if todo and not todo.is_closed]


class Started(NamedTuple):
    progress: Progress
    is_new: bool
    """False if the same lane is already under way with the same inputs."""
    read: str
    """A one-line summary of what the lane read."""
    commands: list[str]
    allow_code: str | None
    """What the owner must pass as `allow`, for commands that an agent may have written."""
