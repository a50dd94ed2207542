"""Who may queue what, what a cycle's result leads to, and how long a rate limit is waited out."""

import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from loopx_kernel.capabilities.runs.records import (
    CHECKPOINT_DIGITS,
    ENGINE_NAMES,
    Cycle,
    CycleResult,
    FixNote,
    Run,
    RunSettings,
)
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import InvalidInput, NotAllowed
from loopx_kernel.core.model.times import iso

MAX_CYCLES = 100
MAX_CYCLES_FOR_AGENTS = 10
MAX_LIVE_RUNS = 100
MAX_WAITS = 10
"""For an engine, in a row. With no reset time they come to two and a half hours."""

APPROVALS: tuple[CycleResult, ...] = ("pass", "improve", "ship")
FAILURES: tuple[CycleResult, ...] = ("fail", "no_verdict", "check_failed", "worker_failed")
EXCUSED: tuple[CycleResult, ...] = ("rate_limited", "interrupted")

_LONGEST_BACKOFF_SECONDS = 1_800
_LONGEST_RESET_SECONDS = 8 * 86_400


def validated(settings: RunSettings) -> RunSettings:
    for role in ("worker", "critic"):
        engine, model, command = settings.of(role)
        inputs.one_of(engine, f"{role}'s engine", ENGINE_NAMES)
        if engine == "command" and command is None:
            raise InvalidInput("no_command", f"The command engine needs --{role} CMD.")
        if command is not None:
            inputs.short_text(command, f"{role}'s command")
        if engine != "command" and command is not None:
            message = f"--{role} is for the command engine, which runs only when chosen by name."
            flag = "--engine" if role == "worker" else "--critic-engine"
            raise InvalidInput("unused_command", message, f"Add {flag} command.")
        if model is not None:
            inputs.name(model, f"{role}'s model")
        if engine == "command" and model is not None:
            raise InvalidInput("unused_model", "The command engine takes no model.")
    inputs.count(settings.max_cycles, "number of cycles", 1, MAX_CYCLES)
    inputs.amount(settings.timeout_seconds, "timeout in seconds", 1, 86_400)
    return settings


def require_sandboxed(settings: RunSettings) -> None:
    if settings.unsandboxed:
        message = f"Agents' runs need a sandbox, and {settings.unsandboxed[0]} has none."
        raise NotAllowed("unsandboxed_engine", message, "Use codex or claude.")


def for_agent(opening: RunSettings | None, max_cycles: int | None, polish: bool) -> RunSettings:
    """An agent chooses how long to try. What runs, and on which model, is the owner's choice."""
    if opening is None:
        message = "The owner has not opened this project to runs that agents queue."
        raise NotAllowed("runs_not_open", message, "Ask the owner.")
    require_sandboxed(opening)
    if max_cycles is not None:
        most = max(opening.max_cycles, MAX_CYCLES_FOR_AGENTS)
        opening = opening._replace(max_cycles=inputs.count(max_cycles, "number of cycles", 1, most))
    return opening._replace(polish=polish or opening.polish)


def next_number(earlier: Sequence[Cycle], todo: Todo) -> int:
    """`earlier`, here and below, is the todo's cycles since it was last completed, latest first."""
    counted = (*APPROVALS, *FAILURES)
    return 1 + sum(c.turn > todo.judged_after and c.result in counted for c in earlier)


def last_pass(earlier: Sequence[Cycle]) -> Cycle | None:
    """The latest work that a critic approved outright; an IMPROVE may describe a regression."""
    return next((cycle for cycle in earlier if cycle.result == "pass"), None)


def fix_notes(earlier: Sequence[Cycle]) -> list[FixNote]:
    """What is still to be mended, oldest first. Only an approval settles a critic's note."""
    unsettled = list(takewhile(lambda cycle: cycle.result not in APPROVALS, earlier))
    since_graded = list(takewhile(lambda c: c.result not in ("fail", "no_verdict"), unsettled))
    notes = [
        *(c for c in since_graded if c.result in FAILURES),
        *(c for c in unsettled if c.result == "fail"),
        *(c for c in earlier[len(unsettled) :][:1] if c.result == "improve"),
    ]
    counted = Counter((c.result, c.notes, c.output or "") for c in reversed(notes))
    return [FixNote(r, text, times, output) for (r, text, output), times in counted.items() if r]


def verdicts_on_offer(cycle: Cycle, settings: RunSettings, has_passed: bool) -> list[CycleResult]:
    if not (settings.polish and has_passed):
        return ["pass", "fail"]
    return ["ship", "improve", "fail"] if cycle.number < settings.max_cycles else ["ship", "fail"]


def result_of(word: str | None, offered: Sequence[CycleResult]) -> CycleResult:
    """Before a first pass, SHIP and IMPROVE answer a question that nobody asked."""
    if "ship" in offered:
        meanings: dict[str | None, CycleResult] = {"pass": "ship", "ship": "ship"}
        meanings |= {"improve": "improve", "fail": "fail"}
        return meanings.get(word, "no_verdict")
    return next((result for result in offered if result == word), "no_verdict")


def completes(cycle: Cycle, result: CycleResult, settings: RunSettings) -> bool:
    has_room_to_polish = settings.polish and cycle.number < settings.max_cycles
    return result == "ship" or (result == "pass" and not has_room_to_polish)


def is_out_of_cycles(cycle: Cycle, result: CycleResult, settings: RunSettings) -> bool:
    return result in (*FAILURES, "improve") and cycle.number >= settings.max_cycles


def waiting_until(resumes_at: float) -> str:
    return f"Rate limited or offline until {iso(resumes_at)}."


def resume_time(now: float, resets_at: float | None, in_a_row: int) -> float:
    """The host's own reset time, within bounds, so that a wrong one cannot spin or stall a run."""
    doubling: int = 2 ** min(in_a_row, 20)
    if resets_at is None or resets_at <= now:
        return now + min(30 * doubling, _LONGEST_BACKOFF_SECONDS)
    soonest = now + min(doubling, _LONGEST_BACKOFF_SECONDS)
    return max(soonest, min(resets_at, now + _LONGEST_RESET_SECONDS))


def restore_command(run: Run, checkpoint: str, root: str) -> str:
    """It names a linked worktree, since two of them can share a checkpoint."""
    folder = "" if run.workdir == root else f" --project {shlex.quote(run.workdir)}"
    return f"loopx runs restore {checkpoint[:CHECKPOINT_DIGITS]} --execute{folder}"
