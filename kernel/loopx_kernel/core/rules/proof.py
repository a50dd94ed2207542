"""What counts as done, and what counts as stuck."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.records import Actor, Evidence, GateKind, Goal, Todo, Turn
from loopx_kernel.core.model.refusals import Unproven

GATES_THAT_SHOW_A_REVIEW: tuple[GateKind, ...] = ("stuck", "out_of_cycles")
"""Approving one of these overrules a failed review."""
_RETRY_SECONDS = 120
_MOST_RETRIES = 2


def check_for(todo: Todo, goal: Goal) -> str | None:
    """The todo's own check, or else the goal's. The goal's applies only to agents' work."""
    if todo.check_command is not None:
        return todo.check_command or None  # Empty means that the owner waived the goal's.
    return goal.check_command if todo.kind == "agent" and not todo.children else None


def require_evidence(actor: Actor, todo: Todo, observation: Evidence | None) -> None:
    """An agent needs an observation of its own from the todo's latest turn."""
    if actor.is_owner:
        return
    if observation is None or (observation.author, observation.turn) != (actor.id, todo.last_turn):
        raise Unproven(
            "evidence_required",
            f"{todo.name} cannot be completed without evidence.",
            remedies.GIVE_EVIDENCE,
            todo.id,
        )


def require_passed_check(
    todo: Todo, command: str, result: Evidence | None, trees: Sequence[str]
) -> None:
    if result is None or result.command != command or not result.passed:
        raise Unproven(
            "check_required", f"{todo.name} has not passed its check.", "Run the check.", todo.id
        )
    if result.tree not in trees[-1:]:
        message = f"Files have changed since the check on {todo.name} passed."
        raise Unproven("stale_evidence", message, "Run the check again.", todo.id)


def binding_verdict(actor: Actor, todo: Todo, latest: Evidence | None) -> Evidence | None:
    """The latest verdict if it binds this actor. It binds agents until the owner overrules it."""
    return None if actor.is_owner or latest is None or latest.id <= todo.waived_verdict else latest


def require_passed_verdict(
    todo: Todo, verdict: Evidence, trees: Collection[str], workdir: str
) -> None:
    if not verdict.passed:
        message = f"The latest review of {todo.name}, by {verdict.author}, was not a pass."
        raise Unproven(
            "verdict_not_passed", message, "Fix the work and have it reviewed again.", todo.id
        )
    if verdict.tree not in trees and verdict.workdir != workdir:
        message = (
            f"{todo.name} was reviewed in {verdict.workdir}, and the files here are different."
        )
        raise Unproven("stale_evidence", message, f"Have it reviewed from {workdir}.", todo.id)
    if verdict.tree not in trees:
        message = f"Files have changed since {todo.name} was reviewed."
        raise Unproven("stale_evidence", message, "Have it reviewed again.", todo.id)


def is_fruitless(turn: Turn) -> bool:
    return turn.failed or not turn.progressed


def tries_left(turns: Sequence[Turn], limit: int) -> int:
    """How many more fruitless turns are allowed. `turns` are latest first."""
    return limit - len(list(takewhile(is_fruitless, turns[:limit])))


def is_stuck(turns: Sequence[Turn], limit: int) -> bool:
    return tries_left(turns, limit) == 0


def is_quick_retry(last: Turn, now: float) -> bool:
    """Whether finishing again, with no new start, is still part of the try that just failed."""
    is_quick = now - (last.settled_at or now) < _RETRY_SECONDS
    return last.failed and is_quick and last.retries < _MOST_RETRIES


def tries_in_words(tries: int) -> str:
    if not tries:
        return "No tries are left: when this turn ends, the todo goes to the owner."
    return "1 try is left." if tries == 1 else f"{tries} tries are left."
