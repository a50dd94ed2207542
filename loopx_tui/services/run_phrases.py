"""How runs read on a screen, the same in the terminal and on the board."""

from typing import NamedTuple

from loopx_kernel import Agent
from loopx_kernel.capabilities.runs.records import (
    CRITIC,
    RUNNER,
    Cycle,
    CycleResult,
    Run,
    RunSettings,
)
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.rules.claims import principal
from loopx_tui.services.failures import failing_line

_OUTPUT_CHARACTERS = 200


class Look(NamedTuple):
    label: str
    mark: str
    """Its symbol in a run's bar. Each differs, so that the bar reads without colour."""
    tone: str


STEPS = {"worker": "building", "check": "checking", "critic": "grading", "waiting": "waiting"}
RESULTS: dict[CycleResult | None, Look] = {
    None: Look("working", "●", "running"),
    "pass": Look("PASS", "✓", "good"),
    "ship": Look("SHIP", "★", "good"),
    "improve": Look("IMPROVE", "↑", "ready"),
    "fail": Look("FAIL", "✗", "bad"),
    "check_failed": Look("check failed", "c", "bad"),
    "worker_failed": Look("worker failed", "w", "bad"),
    "trespass": Look("trespass", "!", "bad"),
    "no_verdict": Look("no verdict", "○", "waiting"),
    "question": Look("question", "?", "gate"),
    "rate_limited": Look("rate limited", "~", "muted"),
    "interrupted": Look("interrupted", "-", "muted"),
    "crashed": Look("crashed", "-", "muted"),
}


def gist(cycle: Cycle) -> str:
    """A cycle's notes, for a line that already names its result and has no room for a diff."""
    if cycle.result == "trespass":
        return cycle.notes.partition("\n\n")[0]
    return with_output(cycle.notes, cycle.output)


def with_output(sentence: str, output: str | None) -> str:
    """For the owner's own screens: a sentence, and the line of output that says why."""
    return f"{sentence} {failing_line(output)[:_OUTPUT_CHARACTERS]}".strip()


def engines(settings: RunSettings) -> str:
    worker, critic = (
        " ".join(filter(None, settings.of(role)[:2])) for role in ("worker", "critic")
    )
    return worker if worker == critic else f"{worker}, graded by {critic}"


def state_of(run: Run, runner_state: str = "running") -> str:
    if run.state == "running" and runner_state != "running":
        return runner_state
    return "cancelling" if run.is_cancelled and run.ended_at is None else run.state


def is_unserved(run: Run, runner_state: str, has_daemon: bool) -> bool:
    """Whether it waits for a daemon that is not there."""
    is_at_work = runner_state != "crashed" and run.state == "running"
    return not (run.ended_at or run.is_attended or has_daemon or is_at_work)


def place(run: Run) -> str:
    return f"in {plural(run.jobs, 'worktree')}" if run.jobs else "in your checkout"


def is_of_a_run(agent: Agent) -> bool:
    return principal(agent.id) in (RUNNER, CRITIC)
