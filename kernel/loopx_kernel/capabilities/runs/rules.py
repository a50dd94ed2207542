"""Who may queue what, what a cycle's result leads to, and how long a rate limit is waited out."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile

from loopx_kernel.capabilities.runs.records import (
    CHECKPOINT_DIGITS,
    RUNNER,
    Cycle,
    CycleResult,
    FixNote,
    Run,
    RunSettings,
)
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import NotAllowed
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.model.times import iso
from loopx_kernel.core.rules import claims, moves
from loopx_kernel.core.rules.authority import ANYONE, Act

QUEUE = Act("queue a run", ANYONE)
START = Act("start a run, or choose what it runs")
CANCEL_ANY = Act("cancel a run that someone else queued")
OPEN = Act("decide whether agents may queue runs")
SERVE = Act("serve a run")
RESTORE = Act("restore a checkpoint")

OPEN_RUNS = Remedy("open_runs", "Ask the owner to open it.")
START_RUN = Remedy("start_run", "Start one.")
LIST_RUNS = Remedy("list_runs", "See the list of runs.")
SHOW_RUN = Remedy("show_run", "Its details list its checkpoints.")
LIST_CHECKPOINTS = Remedy(
    "list_checkpoints", "Look at a run's details for the list of its checkpoints."
)

ROLES = ("worker", "critic")
MAX_CYCLES = 100
MAX_CYCLES_FOR_AGENTS = 10
MAX_LIVE_RUNS = 100
KEPT_CYCLES = 500
MAX_WAITS = 10
"""Waits in a row for one engine. With no reset time they add up to two and a half hours."""
MAX_CRASHES = 3
"""Crashes in a row on one todo. Its worker may be their cause, as by using up the memory."""

APPROVALS: tuple[CycleResult, ...] = ("pass", "improve", "ship")
FAILURES: tuple[CycleResult, ...] = ("fail", "no_verdict", "check_failed", "worker_failed")
EXCUSED: tuple[CycleResult, ...] = ("rate_limited", "interrupted", "crashed")

_NOTES_BYTES = 60_000
_LONGEST_BACKOFF_SECONDS = 1_800
_LONGEST_RESET_SECONDS = 8 * 86_400


def validated(settings: RunSettings) -> RunSettings:
    for role in ROLES:
        engine, model, command = settings.of(role)
        inputs.name(engine, f"{role}'s engine")
        if command is not None:
            inputs.short_text(command, f"{role}'s command")
        if model is not None:
            inputs.name(model, f"{role}'s model")
    inputs.count(settings.max_cycles, "number of cycles", 1, MAX_CYCLES)
    inputs.amount(settings.timeout_seconds, "timeout in seconds", 1, 86_400)
    return settings


def require_runnable(todo: Todo) -> None:
    """Refuse a chosen todo that a runner could never take. One that only has to wait is allowed."""
    moves.require_not_gate(todo)
    moves.require_open(todo)
    if refusal := claims.misfit(todo, RUNNER, todo.capabilities):
        raise refusal


def require_sandboxed(settings: RunSettings, sandboxed: Collection[str]) -> None:
    for engine in (settings.engine, settings.critic_engine):
        if engine not in sandboxed:
            message = (
                "A run that an agent queues needs a sandbox that blocks the network, and "
                f"{engine} has no such sandbox."
            )
            advice = f"Use {' or '.join(sandboxed) or 'an engine that has one'}."
            raise NotAllowed("unsandboxed_engine", message, advice)


def for_agent(opening: RunSettings, max_cycles: int | None, polish: bool) -> RunSettings:
    """An agent chooses how long to try. What runs, and on which model, is the owner's choice."""
    if max_cycles is not None:
        most = max(opening.max_cycles, MAX_CYCLES_FOR_AGENTS)
        opening = opening._replace(max_cycles=inputs.count(max_cycles, "number of cycles", 1, most))
    return opening._replace(polish=polish or opening.polish)


def next_number(earlier: Sequence[Cycle], todo: Todo) -> int:
    """The next cycle's number.

    `earlier`, here and below, is the todo's cycles since it was last completed, latest first.
    """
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
        *(c for c in unsettled[len(since_graded) :][:1] if c.result == "no_verdict" and c.output),
        *(c for c in earlier[len(unsettled) :][:1] if c.result == "improve"),
    ]
    counted = Counter((c.result, c.notes, c.output or "") for c in reversed(notes))
    return [FixNote(r, text, times, output) for (r, text, output), times in counted.items() if r]


def verdicts_on_offer(
    cycle: Cycle, settings: RunSettings, earlier: Sequence[Cycle]
) -> list[CycleResult]:
    if not (settings.polish and last_pass(earlier)):
        return ["pass", "fail"]
    return ["ship", "improve", "fail"] if cycle.number < settings.max_cycles else ["ship", "fail"]


def result_of(word: str | None, offered: Sequence[CycleResult]) -> CycleResult:
    """The result that a critic's word stands for. A verdict that was not offered counts as none."""
    if "ship" in offered:
        word, offered = "ship" if word == "pass" else word, ("ship", "improve", "fail")
    return next((result for result in offered if result == word), "no_verdict")


def completes(cycle: Cycle, result: CycleResult, settings: RunSettings) -> bool:
    has_room_to_polish = settings.polish and cycle.number < settings.max_cycles
    return result == "ship" or (result == "pass" and not has_room_to_polish)


def is_out_of_cycles(cycle: Cycle, result: CycleResult, settings: RunSettings) -> bool:
    return result in (*FAILURES, "improve") and cycle.number >= settings.max_cycles


def keeps_crashing(earlier: Sequence[Cycle], todo: Todo) -> bool:
    latest = [cycle.result for cycle in earlier[:MAX_CRASHES] if cycle.turn > todo.judged_after]
    return latest == ["crashed"] * MAX_CRASHES


def waiting_until(resumes_at: float) -> str:
    return f"Rate limited or offline until {iso(resumes_at)}."


def resume_time(now: float, resets_at: float | None, in_a_row: int) -> float:
    """When to retry after a limit. The host's reset time is bounded, in case it is wrong."""
    doubling: int = 2 ** min(in_a_row, 20)
    if resets_at is None or resets_at <= now:
        return now + min(30 * doubling, _LONGEST_BACKOFF_SECONDS)
    soonest = now + min(doubling, _LONGEST_BACKOFF_SECONDS)
    return max(soonest, min(resets_at, now + _LONGEST_RESET_SECONDS))


def restore_command(run: Run, checkpoint: str, root: str) -> str:
    """The command that restores a checkpoint. It names the worktree, since two can share one."""
    folder = "" if run.workdir == root else f" --project {shlex.quote(run.workdir)}"
    return f"loopx runs restore {checkpoint[:CHECKPOINT_DIGITS]} --execute{folder}"


def storable(text: str, most_bytes: int = _NOTES_BYTES) -> str:
    """Make an agent's output safe to store, so that bad bytes cannot lose a paid cycle."""
    text = mask_prose(text).replace("\0", "␀")
    return clip(text.encode(errors="replace").decode(), most_bytes)
