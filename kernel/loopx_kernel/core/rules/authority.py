"""Who may do what.

A caller has roles, most of them relative to one todo, and each act lists the roles that may do it.
No remedy here may show an agent a way around a rule.
"""

from collections.abc import Collection
from typing import Literal

from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.records import Actor, Agent, Fence, Goal, Todo, Turn
from loopx_kernel.core.model.refusals import Conflict, NotAllowed
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.model.record import Record

Role = Literal[
    "owner",
    "agent",
    "holder",  # See `is_holder`.
    "author",  # The caller added the todo.
    "keeper",  # The author, while nobody holds the todo and it does not exclude the author.
    "assignee",  # The todo is assigned to the caller, or to nobody.
    "stopper",  # The caller blocked or deferred the todo, or nobody has.
]


class Act(Record):
    words: str
    """Completes the sentence "Only the owner may ...". It may refer to `{todo}`."""
    roles: tuple[Role, ...] = ("owner",)
    remedy: Remedy | str = remedies.ASK_OWNER
    needs_roster: bool = True


ANYONE: tuple[Role, ...] = ("owner", "agent")
AGENTS: tuple[Role, ...] = ("agent",)
_HOLDERS: tuple[Role, ...] = ("owner", "holder")
_STAKEHOLDERS: tuple[Role, ...] = ("owner", "holder", "keeper")

# No roster is needed: anyone may pause, and a turn that began before it was fixed may end.
PAUSE = Act("pause a goal", ANYONE, needs_roster=False)
END_TURN = Act("take a turn", AGENTS, needs_roster=False)
WRITE_BACK = Act("write back", _HOLDERS, needs_roster=False)

FINISH_GOAL = Act("finish a goal", ANYONE)
ADD_TODO = Act("add a todo", ANYONE)
ASK = Act("ask the owner", ANYONE)
REVIEW = Act("review a todo", ANYONE)
TAKE_TURN = Act("take a turn", AGENTS)
DECLARE = Act("declare capabilities", AGENTS)
ACKNOWLEDGE = Act("acknowledge a schedule", AGENTS)
HOLD = Act("use a lease", _HOLDERS)

EDIT = Act("edit {todo.name}, which is not this agent's", _STAKEHOLDERS)
LINK = Act("add a dependency to {todo.name}, which is not this agent's", _STAKEHOLDERS)
BLOCK = Act("block {todo.name}, which is not this agent's", _STAKEHOLDERS)
DEFER = Act("defer {todo.name}, which is not this agent's", _STAKEHOLDERS)
DROP = Act("drop {todo.name}, which is not this agent's", _STAKEHOLDERS)
SUPERSEDE = Act("supersede {todo.name}, which is not this agent's", _STAKEHOLDERS)
GIVE_UP_ON = Act("drop a todo that someone else added", ("owner", "author"))
DESCRIBE = Act("change the description of someone else's todo", ("owner", "author"))
GROUP_UNDER = Act("make a parent of a todo that someone else added", ("owner", "author"))
# Otherwise an author could take back a review that it had assigned to a peer.
REASSIGN = Act("take {todo.name} from {todo.assignee}", ("owner", "assignee"))
CHANGE_STOP = Act(
    "change {todo.name}, which someone else blocked or deferred", ("owner", "stopper")
)

ANSWER = Act("answer a gate", remedy="")
RESUME = Act("resume a goal", remedy="")
BOUND_GOAL = Act("set a goal's check, budget or limits")
CONFIGURE = Act("change a goal's objective, scope, check or budget")
ABANDON_WORK = Act("close a goal that has open todos")
ABANDON_GOAL = Act("close a goal in which nothing has been done")
ARCHIVE = Act("archive a goal")
REOPEN_GOAL = Act("reopen a goal")
CHANGE_ROSTER = Act("change which agents may work on a goal")
SET_CHECK = Act("set a check")
RESTRICT = Act("change a todo's scope or check, or who may take it")
REWORD_DECIDED = Act("reword a todo that is closed, or that a gate has asked about")
DROP_HANDED_ON = Act("drop a todo that was added as the follow-up of another")
GROUP_UNDER_BEGUN = Act(
    "put todos under one that is a follow-up, has been worked on or has had a gate"
)
REGROUP = Act("take a todo from its parent, or make it optional")
REORDER = Act("reorder todos")
UNLINK = Act("remove a dependency")
REOPEN = Act("reopen a todo")
STEER = Act("send a note to the agent on a todo", remedy="")
REFUND = Act("give a turn back to the budget")
EXCUSE = Act("excuse a turn")
METER_PEER = Act("record the tokens or cost of another agent's turn")


def is_holder(actor: Actor, todo: Todo, last_turn: Turn | None) -> bool:
    """Whether the actor may write as the todo's holder.

    A holder may write, even after its lease expires, until a peer claims the todo. So may an agent
    that released the todo during a turn that it has not yet settled.
    """
    if todo.holder is not None:
        return todo.holder == actor.id
    return last_turn is not None and last_turn.agent == actor.id and last_turn.settled_at is None


def roles_of(actor: Actor, todo: Todo | None, last_turn: Turn | None) -> set[Role]:
    if actor.is_owner or todo is None:
        return {"owner" if actor.is_owner else "agent"}
    is_author = todo.created_by == actor.id
    has: dict[Role, bool] = {
        "agent": True,
        "holder": is_holder(actor, todo, last_turn),
        "author": is_author,
        "keeper": is_author and todo.holder is None and actor.id not in todo.excluded,
        "assignee": todo.assignee in (None, actor.id),
        "stopper": todo.status == "open" or todo.stopped_by == actor.id,
    }
    return {role for role in has if has[role]}


def require(act: Act, actor: Actor, todo: Todo | None = None, turn: Turn | None = None) -> None:
    """Refuse unless the actor has a role that the act allows. `turn` is the todo's latest."""
    if roles_of(actor, todo, turn).intersection(act.roles):
        return
    if actor.is_owner:
        raise NotAllowed(
            "agent_only", f"Only an agent can {act.words}, and you are acting as the owner."
        )
    if todo and act.roles == _HOLDERS:
        raise not_holder(actor, todo)
    words = act.words.format(todo=todo) if todo else act.words
    raise NotAllowed("owner_only", f"Only the owner may {words}.", act.remedy, todo and todo.id)


def is_admitted(goal: Goal, agent: Agent | None) -> bool:
    return not goal.roster_fixed or bool(agent and agent.on_roster)


def require_on_roster(goal: Goal, agent_id: str, agent: Agent | None) -> None:
    if not is_admitted(goal, agent):
        message = f"{agent_id} is not one of the agents registered for goal {goal.id}."
        raise NotAllowed("agent_not_registered", message, "Ask the owner to register it.", goal.id)


def require_fence(todo: Todo, fence: Fence) -> None:
    if fence.key is not None and fence.key != todo.lease_key:
        message = f"The lease on {todo.name} was taken with a different idempotency key."
        raise Conflict("todo_lease_conflict", message, subject=todo.id)
    if fence.version is not None and fence.version != todo.lease_version:
        message = (
            f"The lease on {todo.name} is at version {todo.lease_version}, not {fence.version}."
        )
        raise Conflict("version_mismatch", message, subject=todo.id)


def handed_on(todo: Todo) -> Conflict:
    message = f"The work on {todo.name} is finished, and is waiting for a review or to land."
    return Conflict("todo_handed_on", message, "Pick another todo.", todo.id)


def not_holder(actor: Actor, todo: Todo) -> Conflict:
    if todo.is_handed_on:
        return handed_on(todo)
    if todo.holder is not None:
        message = f"{todo.name} is claimed by {todo.holder}, not by {actor.id}."
        return Conflict("todo_lease_conflict", message, "Pick another todo.", todo.id)
    is_over = f"It is already {todo.status}. If you meant another todo, name that one."
    advice = is_over if todo.is_closed else "Claim it first."
    return Conflict("not_holder", f"{actor.id} has no claim on {todo.name}.", advice, todo.id)


def self_review(actor: Actor, todo: Todo, authors: Collection[str]) -> NotAllowed | None:
    if actor.is_owner or actor.id not in authors:
        return None
    message = f"{actor.id} worked on {todo.name} and cannot review it."
    advice = "Another agent or the owner must review it."
    return NotAllowed("self_review", message, advice, todo.id)


def require_version(subject: Goal | Todo, expected: int | None) -> None:
    if expected not in (None, subject.version):
        name = subject.name if isinstance(subject, Todo) else f"Goal {subject.id}"
        message = f"{name} changed meanwhile (version {subject.version}, not {expected})."
        raise Conflict("stale_edit", message, "Read it again and redo the edit.", subject.id)
