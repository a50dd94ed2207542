"""Whether a todo may be worked on, and by whom. A claim and "may a turn run?" both ask here."""

from collections.abc import Collection, Sequence

from loopx_kernel.core.model.records import Actor, Agent, Gate, Goal, Todo
from loopx_kernel.core.model.refusals import Conflict, Gated, NotAllowed, Refusal
from loopx_kernel.core.model.text import first_few, summary
from loopx_kernel.core.model.times import span
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.model.record import Record

# Every coding agent has these, so none needs to declare them.
ASSUMED_CAPABILITIES = frozenset({"shell", "filesystem_read", "filesystem_write"})


class Claimant(Record):
    """Someone who would take work in a goal."""

    actor: Actor
    agent: Agent | None
    goal: Goal
    stopped_by: Gate | None
    """A gate over the goal, or over this agent."""
    now: float


class Candidate(Record):
    """A todo, with everything that could stop it from being claimed."""

    todo: Todo
    gates: Sequence[Gate] = ()
    dependencies: Sequence[Todo] = ()
    rivals: Sequence[Todo] = ()
    """The todos whose leases, live or lapsed, reach into its write scope."""
    above: "Candidate | None" = None
    """The nearest ancestor that is stopped."""


def principal(agent_id: str) -> str:
    """The name whose roster entry, gates and assignments apply: `runner` for `runner/3`.

    Callers cannot choose a name with a slash, so none can pose as another's worker.
    """
    return agent_id.partition("/")[0]


def require_claimable(who: Claimant, what: Candidate) -> None:
    """Check everything that a claim needs except the budget, which is checked as the turn opens."""
    require_workable(who, what)
    require_free(what.todo, who.actor, who.now)
    require_fit(who, what.todo)
    require_no_overlap(what.todo, what.rivals, who.now)


def require_workable(who: Claimant, what: Candidate) -> None:
    """Check what claiming and completing both need. A pause does not stop the owner."""
    (moves.require_goal_open if who.actor.is_owner else moves.require_goal_active)(who.goal)
    require_unhindered(who, what)
    moves.require_not_parent(what.todo)


def require_unhindered(who: Claimant, what: Candidate) -> None:
    """Refuse a todo that is closed, stopped, gated or waiting.

    Gates bind the owner too, but a gate over the whole goal stops only agents' todos.
    """
    todo = what.todo
    moves.require_not_gate(todo)
    moves.require_open(todo)
    for gate in what.gates:
        if gate.decision is None:
            raise gated(gate, todo.name)
    moves.require(moves.COMPLETE, todo)
    if unmet := [other.name for other in what.dependencies if not other.is_closed]:
        message = f"{todo.name} has to wait for {first_few(unmet, 5)} to be finished."
        raise Conflict("unmet_dependency", message, subject=todo.id)
    if what.above:
        _require_parent_unhindered(who, todo, what.above)
    if todo.kind == "agent" and who.stopped_by:
        raise gated(who.stopped_by)


def _require_parent_unhindered(who: Claimant, todo: Todo, parent: Candidate) -> None:
    try:
        require_unhindered(who, parent)
    except Refusal as refusal:
        refusal.message = f"{todo.name} is part of {parent.todo.name}. {refusal.message}"
        raise


def gated(gate: Gate, what: str | None = None) -> Gated:
    """The refusal for work that this gate holds. `what` defaults to the gate's agent or goal."""
    what, question = what or gate.agent or f"Goal {gate.goal_id}", summary(gate.question)
    if gate.decision == "reject":
        message = f"{what} is stopped: the owner said no to {gate.name}: {question}"
    else:
        message = f"{what} waits for the owner's answer to {gate.name}: {question}"
    return Gated("gated", message, subject=gate.id)


def require_free(todo: Todo, actor: Actor, now: float) -> None:
    if todo.is_handed_on:
        raise authority.handed_on(todo)
    holder = todo.live_holder(now)
    if holder not in (None, actor.id):
        message = (
            f"{todo.name} is claimed by {holder} for {span((todo.lease_expires or now) - now)} "
            "more."
        )
        advice = "Release it first." if actor.is_owner else "Pick another todo."
        raise Conflict("todo_lease_conflict", message, advice, todo.id)


def require_fit(who: Claimant, todo: Todo) -> None:
    """Refuse an agent that the roster or the todo's requirements rule out.

    The owner always fits.
    """
    if not who.actor.is_owner:
        authority.require_on_roster(who.goal, who.actor.id, who.agent)
        capabilities = who.agent.capabilities if who.agent else ()
        if refusal := misfit(todo, principal(who.actor.id), capabilities):
            raise refusal


def misfit(todo: Todo, agent: str, capabilities: Collection[str]) -> Refusal | None:
    missing = set(todo.capabilities).difference(ASSUMED_CAPABILITIES, capabilities)
    whose = (
        "a monitor, so no agent works on it" if todo.kind == "monitor" else "for the owner to do"
    )
    for code, is_so, words in (
        ("not_agent_work", todo.kind != "agent", f"is {whose}"),
        ("assigned_to_peer", todo.assignee not in (None, agent), f"is assigned to {todo.assignee}"),
        ("agent_excluded", agent in todo.excluded, f"may be taken by any agent except {agent}"),
        (
            "missing_capability",
            missing,
            f"needs {', '.join(sorted(missing))}, which {agent} has not declared as a capability",
        ),
    ):
        if is_so:
            return NotAllowed(code, f"{todo.name} {words}.", subject=todo.id)
    return None


def overlapping(todo: Todo, globs: Sequence[str], leased: Sequence[Todo]) -> list[Todo]:
    if not globs:
        return []
    from loopx_kernel.core.rules.scope import overlap

    return [o for o in leased if o.number != todo.number and overlap(globs, o.lease_scope)]


def require_no_overlap(todo: Todo, rivals: Sequence[Todo], now: float) -> None:
    for rival in rivals:
        if rival.live_holder(now):
            message = (
                f"The write scope of {todo.name} overlaps that of {rival.name}, which "
                f"{rival.holder} is working on ({summary(', '.join(rival.lease_scope))})."
            )
            raise Conflict("write_scope_conflict", message, "Pick another todo.", todo.id)
