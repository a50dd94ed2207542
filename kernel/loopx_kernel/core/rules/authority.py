"""Who may do what. No hint here points an agent to a way round a rule."""

from collections.abc import Collection

from loopx_kernel.core.model.records import Actor, Agent, Fence, Goal, Todo, Turn
from loopx_kernel.core.model.refusals import Conflict, NotAllowed

ASK_THE_OWNER = "Ask the owner with `loopx gate ask`."


def require_owner(actor: Actor, action: str, hint: str = ASK_THE_OWNER) -> None:
    if not actor.is_owner:
        raise NotAllowed("owner_only", f"Only the owner may {action}.", hint)


def require_agent(actor: Actor, action: str) -> None:
    if actor.is_owner:
        raise NotAllowed("agent_only", f"Only an agent can {action}.")


def require_on_roster(goal: Goal, agent_id: str, agent: Agent | None) -> None:
    if goal.roster_fixed and not (agent and agent.on_roster):
        raise NotAllowed(
            "agent_not_registered",
            f"{agent_id} is not on the roster of goal {goal.id}.",
            "The owner decides who is.",
        )


def require_fence(todo: Todo, fence: Fence) -> None:
    if fence.key is not None and fence.key != todo.lease_key:
        raise Conflict("todo_lease_conflict", f"The lease on {todo.id} has another key.")
    if fence.version is not None and fence.version != todo.lease_version:
        raise Conflict(
            "version_mismatch",
            f"The lease on {todo.id} is at version {todo.lease_version}, not {fence.version}.",
        )


def is_writer(actor: Actor, todo: Todo, last_turn: Turn | None) -> bool:
    """The holder writes, even past expiry, until a peer claims.

    So does an agent that gave the todo up during a turn which it has yet to settle.
    """
    if todo.holder is not None:
        return todo.holder == actor.id
    return last_turn is not None and last_turn.agent == actor.id and last_turn.settled_at is None


def not_holder(actor: Actor, todo: Todo) -> Conflict:
    if todo.holder is not None:
        message = f"{todo.id} is held by {todo.holder}, not by {actor.id}."
        return Conflict("todo_lease_conflict", message, "Take other work.")
    hint = (
        f"It is {todo.status}; name the todo that you mean."
        if todo.is_closed
        else "Claim it first."
    )
    return Conflict("not_holder", f"{actor.id} does not hold {todo.id}.", hint)


def require_stake(actor: Actor, todo: Todo, last_turn: Turn | None, action: str) -> None:
    """An agent reshapes only what it is working on, or what it added and nobody holds."""
    is_creator = (
        todo.created_by == actor.id and todo.holder is None and actor.id not in todo.excluded
    )
    if not (is_creator or is_writer(actor, todo, last_turn)):
        require_owner(actor, f"{action} {todo.id}, which is not this agent's")


def require_may_reassign(actor: Actor, todo: Todo) -> None:
    """Or an author could take back the review that it had handed to a peer."""
    if todo.assignee not in (None, actor.id):
        require_owner(actor, f"take {todo.id} from {todo.assignee}")


def require_independent(actor: Actor, todo: Todo, authors: Collection[str]) -> None:
    if actor.id in authors and not actor.is_owner:
        raise NotAllowed(
            "self_review",
            f"{actor.id} worked on {todo.id} and cannot review it.",
            "The verdict must come from a peer or the owner.",
        )


def require_version(what: str, actual: int, expected: int | None) -> None:
    if expected is not None and expected != actual:
        raise Conflict(
            "stale_edit",
            f"{what} changed meanwhile (version {actual}, not {expected}).",
            "Read it again and redo the edit.",
        )
