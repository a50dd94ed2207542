"""How runs read on a screen, the same in the terminal and on the board."""

from typing import NamedTuple

from loopx_kernel import Budget
from loopx_kernel.model.runs import RATE_LIMITED, Cycle, CycleResult, Run, RunSettings
from loopx_kernel.model.text import money

WORKER_FAILED = "The worker failed: "


class Look(NamedTuple):
    label: str
    mark: str
    """One cell of a run's bar. They differ, so that it reads without colour too."""
    tone: str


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
    """Its notes, for a line that names its result already and has no room for a diff."""
    if cycle.result == "trespass":
        return cycle.notes.partition("\n\n")[0]
    return cycle.notes.removeprefix(WORKER_FAILED).removeprefix(f"{RATE_LIMITED} ")


def spend(tokens: int, cost: float) -> str:
    """Empty where the engine reports nothing."""
    count = f"{tokens / 1e6:.1f}M" if tokens >= 1e6 else f"{tokens // 1000}k"
    parts = [f"{count if tokens >= 10_000 else tokens} tokens"] * bool(tokens)
    return ", ".join(parts + [money(cost)] * bool(cost))


def engines(settings: RunSettings) -> str:
    worker, critic = (
        " ".join(filter(None, settings.of(role)[:2])) for role in ("worker", "critic")
    )
    return worker if worker == critic else f"{worker}, graded by {critic}"


def no_sandbox(settings: RunSettings) -> str:
    """The warning for engines that have none, or nothing."""
    names = " and ".join(settings.unsandboxed)
    return names and f"No sandbox for {names}: what it runs can do anything that you can."


def unmetered(settings: RunSettings, budget: Budget) -> str:
    """The warning for a cap that an engine's events give no figure for, or nothing."""
    used = {settings.engine, settings.critic_engine}
    if "command" in used and (budget.max_tokens, budget.max_cost) != (None, None):
        return "The command engine reports no tokens or cost, so those caps cannot stop it."
    if "codex" in used and budget.max_cost is not None:
        return "Codex reports no cost, so the cost cap cannot stop it. A token cap can."
    return ""


def state_of(run: Run, has_runner: bool) -> str:
    if run.state == "running" and not has_runner:
        return "crashed"
    return "cancelling" if run.is_cancelled and run.ended_at is None else run.state
