"""Runs, their cycles and their events. An engine is only a name here."""

from typing import Literal, NamedTuple, get_args

from loopx_kernel.capabilities.runs.activity import WorkerStep
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Todo

RunState = Literal["queued", "running", "waiting", "finished", "stopped", "failed", "cancelled"]
CycleResult = Literal[
    "pass",
    "improve",
    "ship",
    "fail",
    "no_verdict",
    "check_failed",
    "worker_failed",
    "question",
    "trespass",  # Files changed that the cycle had no right to change.
    "rate_limited",
    "interrupted",  # By the owner, or by something that was no fault of the work.
    "crashed",  # The runner itself died.
]

RUN_BECAME = {state: EventKind(f"run_{state}", quiet=True) for state in get_args(RunState)}
RUN_CANCEL_ASKED = EventKind("run_cancel_asked", quiet=True)
RUN_RATE_LIMITED = EventKind("run_rate_limited", quiet=True)
RUNS_OPENED = EventKind("runs_opened", quiet=True)
RUNS_CLOSED = EventKind("runs_closed", quiet=True)
CYCLE_ENDED = EventKind("cycle_ended")
FILES_PUT_BACK = EventKind("files_put_back")
FILES_RESTORED = EventKind("files_restored")

# The agents of a run. They differ, since nobody reviews their own work.
RUNNER, CRITIC = "runner", "critic"
CHECKPOINT_DIGITS = 12
UNKNOWN_FILES = ("(unknown files)",)
"""The trespasses of a cycle whose files could not be compared."""


class RunSettings(NamedTuple):
    engine: str
    critic_engine: str
    model: str | None = None
    critic_model: str | None = None
    worker: str | None = None
    """With `critic`, the shell commands for an engine that takes one."""
    critic: str | None = None
    max_cycles: int = 3
    polish: bool = False
    timeout_seconds: float = 2_700

    def of(self, role: str) -> tuple[str, str | None, str | None]:
        """The engine, model and command of the worker or the critic."""
        if role == "worker":
            return self.engine, self.model, self.worker
        return self.critic_engine, self.critic_model, self.critic

    def account(self, role: str) -> tuple[str, str | None]:
        """The account that a rate limit applies to.

        Different commands count as different accounts.
        """
        engine, _, command = self.of(role)
        return engine, command


class Work(NamedTuple):
    """What a run is for. With no todos, it is for all of the goal's."""

    title: str
    todos: tuple[int, ...] = ()
    plan_path: str | None = None
    """The plan's file, relative to the run's folder. None if the plan is given as `plan_text`."""
    plan_text: str | None = None


class Run(NamedTuple):
    id: int
    goal_id: str
    title: str
    state: RunState
    reason: str
    workdir: str
    plan_path: str | None
    is_attended: bool
    """Started in a terminal, and not for the daemon to serve."""
    is_limited: bool
    is_cancelled: bool
    jobs: int
    """How many workers it has in worktrees. With none, it has one that works in place."""
    rate_limits: int
    """How many rate limits it has hit in a row."""
    resumes_at: float | None
    """When it may try again after a limit. None once it has gone on."""
    limited_role: str
    """The role whose engine hit that limit."""
    created_by: str
    created_at: float
    started_at: float | None
    ended_at: float | None
    cycles: int
    tokens: int
    cost: float
    has_tokens: bool
    has_cost: bool
    """Whether every cycle reported its cost. If not, `cost` is only the part that is known."""
    output: str | None
    """What an engine printed that bears on the reason. It is never published."""
    settings: RunSettings

    @property
    def name(self) -> str:
        return f"run_{self.id:03}"

    @property
    def fleet(self) -> str | None:
        """The goal whose worktrees the run uses, or None in place.

        Runs that share this take turns.
        """
        return self.goal_id if self.jobs else None

    def elapsed(self, now: float) -> float:
        return (self.ended_at or now) - self.started_at if self.started_at else 0


class Cycle(NamedTuple):
    id: int
    run: int
    todo: int
    todo_id: str
    title: str
    turn: int
    agent: str
    workdir: str | None
    """The worker's worktree. A cycle in place has none."""
    number: int
    """Counts towards `max_cycles`. It restarts after each answer from the owner."""
    result: CycleResult | None
    started_at: float
    ended_at: float | None
    tokens: int
    cost: float
    has_tokens: bool
    has_cost: bool
    baseline: str
    """The checkpoint from before the worker began. `checkpoint` is from the cycle's end."""
    checkpoint: str | None
    gate: int | None
    trespasses: tuple[str, ...]
    """The files that it should not have changed, until they have been put back."""
    notes: str
    output: str | None
    """What the check or the engine printed when it failed. It is never published."""


class Worker(NamedTuple):
    """A worker that is in the middle of a cycle."""

    agent: str
    run: int
    cycle: int
    number: int
    """The cycle's number, as counted towards `max_cycles`."""
    todo: Todo
    started_at: float
    step: WorkerStep
    action: str
    """The last thing that it was seen to do, in the agent's own words."""
    tokens: int
    cost: float
    """With `tokens`, what this cycle has reported so far."""


class Outcome(NamedTuple):
    """How a cycle went, as its runner reports it."""

    result: CycleResult
    notes: str = ""
    options: tuple[str, ...] = ()
    """The choices of a question."""
    request: str = ""
    """What the worker asked permission to do, if that is its question."""
    trespasses: tuple[str, ...] = ()
    stops_goal: bool = False
    """Whether the trespass was on something that every later cycle relies on."""
    is_checks_doing: bool = False
    """Whether the check changed those files, in which case they may only be its build output."""
    checkpoint: str | None = None
    tokens: int = 0
    cost: float = 0
    has_tokens: bool = False
    """With `has_cost`, whether the figure is complete. If not, it is only the known part."""
    has_cost: bool = False
    output: str = ""
    gaps: tuple[str, ...] = ()
    """What the review of a whole plan found to be missing."""
    failing_check: str | None = None
    """A check that other todos need, and that fails on the files that this one leaves."""


class FixNote(NamedTuple):
    result: CycleResult
    text: str
    times: int
    output: str = ""

    @property
    def heading(self) -> str:
        repeats = f", {self.times} times now" if self.times > 1 else ""
        return f"{_SOURCES[self.result]}{repeats}:"


_SOURCES = {
    "fail": "The critic asked for these fixes",
    "improve": "The critic asked for this improvement",
    "no_verdict": "A critic gave no clear verdict, but may have found something",
    "check_failed": "The check failed",
    "worker_failed": "An earlier worker did not finish",
}
