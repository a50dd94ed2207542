"""What the kernel stores. Each record mirrors a table, and times are seconds since the epoch."""

from typing import Any, Literal

from loopx_kernel.model.record import Record

GoalStatus = Literal["active", "paused", "finished", "archived"]
TodoKind = Literal["agent", "owner", "gate", "monitor"]
TodoStatus = Literal["open", "blocked", "deferred", "done", "dropped"]
Stage = Literal["needs_you", "waiting", "ready", "running", "done"]
Risk = Literal["publishing", "production", "dangerous"]
EvidenceKind = Literal["note", "observation", "check", "verdict", "blocker", "correction"]
MessageKind = Literal["info", "results", "question"]
GateCover = Literal["todos", "agent", "goal"]
GateDecision = Literal["approve", "reject"]
USUAL_PRIORITY = 2

GateKind = Literal[
    "question",  # Asked by an agent or the owner. The kernel asks all the other kinds.
    "risk",
    "stuck",
    "new_goal",
    "unmetered",
    "trespass",
    "out_of_cycles",
    "broken_check",
    "sign_in",
    "outage",
    "permission",
    "network",  # Its `topic` names a lane and the engines that cannot be kept offline.
    "approval",
    "sent_back",
    "review",
    "branch",
    "monitor",
    "check",  # An agent proposes its `topic` as the goal's check.
]

STAGES: tuple[Stage, ...] = ("needs_you", "waiting", "ready", "running", "done")
# No goal can have this id, so it cannot collide with a goal's own budget.
SHARED_BUDGET = "(shared)"


class Actor(Record):
    id: str
    is_owner: bool = False


OWNER = Actor("owner", is_owner=True)
KERNEL = Actor("kernel", is_owner=True)


class Goal(Record):
    id: str
    objective: str
    status: GoalStatus
    reason: str
    write_scope: tuple[str, ...]
    check_command: str | None
    check_seconds: int
    notify_command: str | None
    stuck_limit: int
    lease_seconds: int
    budget_id: str
    next_action: str
    roster_fixed: bool
    created_by: str
    created_at: float
    changed_at: float
    last_change: int
    """The id of the latest event that was not quiet."""
    version: int
    jobs: int | None
    branch: str | None
    """The branch that changes land on. If set, a todo is done only when its change has landed."""
    setup_command: str | None
    review: bool

    @property
    def is_open(self) -> bool:
        return self.status in ("active", "paused")


class Budget(Record):
    id: str
    slots: int
    window_seconds: int
    compute: float
    max_tokens: int | None
    max_cost: float | None
    max_turns: int | None
    deadline: float | None
    turns: int
    tokens: int
    cost: float
    metered_after: int | None
    """Turns after this id must report the figures that the caps need.

    None once the owner has been asked about missing figures.
    """

    @property
    def allowed_slots(self) -> int:
        return round(self.slots * self.compute)


class Todo(Record):
    number: int
    id: str
    goal_id: str
    kind: TodoKind
    title: str
    description: str
    priority: int
    rank: float
    status: TodoStatus
    stage: Stage
    reason: str
    stopped_by: str | None
    resume_when: str | None
    wake_at: float | None
    assignee: str | None
    excluded: tuple[str, ...]
    capabilities: tuple[str, ...]
    write_scope: tuple[str, ...]
    check_command: str | None
    risk: Risk | None
    label: str | None
    step: str | None
    follows: int | None
    superseded_by: int | None
    created_by: str
    created_at: float
    closed_by: str | None
    closed_at: float | None
    version: int
    holder: str | None
    leased_at: float | None
    lease_expires: float | None
    lease_seconds: int | None
    lease_version: int
    lease_key: str | None
    lease_scope: tuple[str, ...]
    last_turn: int | None
    judged_after: int
    waived_verdict: int
    stuck: bool
    unmet: int
    """How many things it waits for, gates aside: `unmet_dependencies`, `stops_above`, `children`.
    """
    open_gates: int
    steered: bool
    """The owner has sent notes to whoever works on it."""
    parent: int | None
    is_optional: bool
    """Its parent can be done without it."""
    children: int
    closed_children: int
    stops_above: int
    """How many of its ancestors are blocked, deferred, gated or waiting for another todo."""

    @property
    def unmet_dependencies(self) -> int:
        return self.unmet - self.stops_above - bool(self.children)

    @property
    def name(self) -> str:
        """The todo as sentences name it, such as `#12`. `id` is for flags and JSON."""
        return f"#{self.number}"

    @property
    def is_closed(self) -> bool:
        return self.closed_at is not None

    @property
    def is_handed_on(self) -> bool:
        """Whether its agent has finished, and its change is waiting for a review or to land."""
        return self.holder == KERNEL.id

    def live_holder(self, now: float) -> str | None:
        """Who holds the todo at this time. A lapse follows from the clock and needs no write."""
        return self.holder if self.lease_expires is not None and now < self.lease_expires else None


class Gate(Record):
    number: int
    id: str
    goal_id: str
    question: str
    context: str
    asked_by: str
    asked_at: float
    options: tuple[str, ...]
    covers: GateCover
    agent: str | None
    topic: str | None
    decision: GateDecision | None
    choice: str | None
    note: str
    answered_at: float | None
    kind: GateKind
    output: str | None
    """What a program printed that bears on the question. It is never published."""
    verdict: int | None
    """The id of the failed verdict that the gate shows. Approving the gate overrules it."""

    @property
    def name(self) -> str:
        return f"#{self.number}"

    @property
    def answer(self) -> str:
        """The owner's answer in words; empty while the gate is open."""
        if self.decision is None:
            return ""
        verdict = self.choice or ("approved" if self.decision == "approve" else "rejected")
        return f"{verdict}: {self.note}" if self.note else verdict


TodoRef = Todo | Gate | int | str
"""A todo, its number, or its id in any spelling: ``todo_012``, ``#12``, ``12``."""


class Turn(Record):
    id: int
    goal_id: str
    budget_id: str
    todo: int | None
    agent: str
    instance_id: str | None
    started_at: float
    slots: int
    tokens: int
    cost: float
    stuck_limit: int
    written_back: bool
    progressed: bool
    failed: bool
    excused: bool
    carried_on: bool
    outcome: str | None
    settled_at: float | None
    voided_at: float | None
    has_tokens: bool
    has_cost: bool
    """If false, the cost is unknown and `cost` is 0."""
    workdir: str | None
    files_since: float | None
    """When the turn began, by the file system's clock, to compare with modification times."""
    tree: str | None
    retries: int


class Evidence(Record):
    id: int
    goal_id: str
    todo: int
    kind: EvidenceKind
    text: str
    author: str
    at: float
    turn: int | None
    passed: bool | None
    """Set for a check or a verdict. None means an interrupted check, or no verdict."""
    command: str | None
    tree: str | None
    workdir: str | None
    output: str | None
    """What a program printed. It is never published."""
    writes: tuple[str, ...]
    """The files that the check writes each time it runs."""

    @property
    def gist(self) -> str:
        """The text, prefixed with the outcome if this is a verdict."""
        if self.kind == "verdict":
            outcome = {True: "review passed", False: "review failed", None: "no verdict"}
            return f"{outcome[self.passed]}: {self.text}"
        return self.text


class Agent(Record):
    goal_id: str
    id: str
    capabilities: tuple[str, ...]
    on_roster: bool
    last_seen: float | None
    acked_rrule: str | None
    turns: int
    slots: int
    tokens: int
    cost: float
    has_tokens: bool
    has_cost: bool
    """Whether every turn reported its cost. If not, `cost` is only the part that is known."""


class Event(Record):
    id: int
    at: float
    goal_id: str
    todo: int | None
    todo_id: str | None
    actor: str
    kind: str
    text: str
    data: dict[str, Any]


class Fence(Record):
    """The lease that a caller believes it has. Its writes are refused if the lease differs."""

    key: str | None = None
    version: int | None = None


class Successor(Record):
    """A follow-up todo to add when another is completed. By default anyone may take it."""

    title: str
    kind: Literal["agent", "owner", "gate"] = "agent"
    assignee: str | None = None
    review: bool = False
    """Exclude the agents who worked on the completed todo."""
    excluded: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    label: str | None = None
    priority: int | str | None = None
    """By default, that of the completed todo."""
