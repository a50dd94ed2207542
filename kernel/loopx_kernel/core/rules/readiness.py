"""Whether a todo may be worked on, and by whom."""

from collections.abc import Collection, Sequence

from loopx_kernel.core.model.records import Actor, Gate, Goal, Todo
from loopx_kernel.core.model.refusals import Conflict, Gated, NotAllowed, Refusal, Stopped
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import span

# Every coding agent has these, so none needs to declare them.
ASSUMED_CAPABILITIES = frozenset({"shell", "filesystem_read", "filesystem_write"})


def require_goal_open(goal: Goal) -> None:
    if goal.status in ("finished", "archived"):
        raise Stopped("goal_closed", f"Goal {goal.id} is {goal.status}.")


def require_goal_active(goal: Goal) -> None:
    require_goal_open(goal)
    if goal.status == "paused":
        reason = f": {summary(goal.reason).rstrip('.')}" if goal.reason else ""
        raise Stopped("paused", f"Goal {goal.id} is paused{reason}.", "Only the owner resumes it.")


def require_open(todo: Todo) -> None:
    if todo.is_closed:
        raise Conflict("todo_closed", f"{todo.id} is already {todo.status}.")


def require_not_gate(todo: Todo) -> None:
    if todo.kind == "gate":
        raise Gated(
            "is_gate", f"{todo.id} is a gate: only the owner's `loopx gate answer` ends it."
        )


def gated(subject: str, gate: Gate) -> Gated:
    question = summary(gate.question)
    if gate.decision == "reject":
        message = f"{subject} is stopped: the owner said no to {gate.id}: {question}"
    else:
        message = f"{subject} waits for the owner's answer to {gate.id}: {question}"
    return Gated("gated", message)


def require_unhindered(todo: Todo, gates: Sequence[Gate], dependencies: Sequence[Todo]) -> None:
    """What claiming and completing both need, from the owner as from an agent."""
    require_not_gate(todo)
    require_open(todo)
    for gate in gates:
        if gate.decision is None:
            raise gated(todo.id, gate)
    if todo.status != "open":
        why = summary(todo.reason or todo.resume_when or "").rstrip(".")
        raise Conflict(f"todo_{todo.status}", f"{todo.id} is {todo.status}{why and ': '}{why}.")
    unmet = [other.id for other in dependencies if not other.is_closed]
    if unmet:
        more = f" and {len(unmet) - 5} more" if len(unmet) > 5 else ""
        raise Conflict("unmet_dependency", f"{todo.id} comes after {', '.join(unmet[:5])}{more}.")


def misfit(todo: Todo, agent: str, capabilities: Collection[str]) -> Refusal | None:
    """Why this todo is not for this agent, if it is not."""
    if todo.kind != "agent":
        whose = "a monitor, which is polled" if todo.kind == "monitor" else "for the owner"
        return NotAllowed("not_agent_work", f"{todo.id} is {whose}.")
    if todo.assignee not in (None, agent):
        return NotAllowed("assigned_to_peer", f"{todo.id} is assigned to {todo.assignee}.")
    if agent in todo.excluded:
        return NotAllowed("agent_excluded", f"{todo.id} is for anyone but {agent}.")
    if missing := set(todo.capabilities).difference(ASSUMED_CAPABILITIES, capabilities):
        needs = ", ".join(sorted(missing))
        return NotAllowed("missing_capability", f"{todo.id} needs {needs}, which {agent} lacks.")
    return None


def require_free(todo: Todo, actor: Actor, now: float) -> None:
    holder = todo.live_holder(now)
    if holder not in (None, actor.id):
        left = span((todo.lease_expires or now) - now)
        hint = "Release it first." if actor.is_owner else "Take other work."
        raise Conflict(
            "todo_lease_conflict", f"{todo.id} is held by {holder} for {left} more.", hint
        )


def overlapping(todo: Todo, globs: Sequence[str], leased: Sequence[Todo]) -> list[Todo]:
    """The other todos whose leases, live or lapsed, reach into these globs."""
    if not globs:
        return []
    from loopx_kernel.core.rules.scope import overlap

    return [o for o in leased if o.number != todo.number and overlap(globs, o.lease_scope)]


def require_no_overlap(todo: Todo, rivals: Sequence[Todo], now: float) -> None:
    for rival in rivals:
        if rival.live_holder(now):
            raise Conflict(
                "write_scope_conflict",
                f"{todo.id} would write where {rival.holder} is writing for {rival.id} "
                f"({summary(', '.join(rival.lease_scope))}).",
                "Take other work.",
            )
