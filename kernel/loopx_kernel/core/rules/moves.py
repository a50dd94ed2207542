"""The changes of status that exist, and what each does to the record.

None applies to a gate, which only an answer can close.
"""

from typing import Any

from loopx_kernel.core.model import events, remedies
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Actor, Goal, GoalStatus, Todo, TodoStatus
from loopx_kernel.core.model.refusals import Conflict, Gated, Stopped
from loopx_kernel.core.model.text import summary
from loopx_kernel.model.record import Record


class Move(Record):
    before: tuple[TodoStatus, ...]
    after: TodoStatus
    event: EventKind


class GoalMove(Record):
    before: tuple[GoalStatus, ...]
    after: GoalStatus
    event: EventKind


UNFINISHED: tuple[TodoStatus, ...] = ("open", "blocked", "deferred")

# fmt: off
BLOCK     = Move(UNFINISHED,              "blocked",  events.TODO_BLOCKED)
DEFER     = Move(UNFINISHED,              "deferred", events.TODO_DEFERRED)
UNBLOCK   = Move(("blocked", "deferred"), "open",     events.TODO_UNBLOCKED)
WAKE      = Move(("deferred",),           "open",     events.TODO_WOKE)
COMPLETE  = Move(("open",),               "done",     events.TODO_COMPLETED)
DROP      = Move(UNFINISHED,              "dropped",  events.TODO_DROPPED)
SUPERSEDE = Move(UNFINISHED,              "dropped",  events.TODO_SUPERSEDED)
REOPEN    = Move(("done", "dropped"),     "open",     events.TODO_REOPENED)
ROUND_OFF = Move(UNFINISHED,              "done",     events.TODO_COMPLETED)

PAUSE       = GoalMove(("active",),                      "paused",   events.GOAL_PAUSED)
RESUME      = GoalMove(("paused",),                      "active",   events.GOAL_RESUMED)
FINISH      = GoalMove(("active", "paused", "archived"), "finished", events.GOAL_FINISHED)
ARCHIVE     = GoalMove(("active", "paused", "finished"), "archived", events.GOAL_ARCHIVED)
REOPEN_GOAL = GoalMove(("finished", "archived"),         "active",   events.GOAL_REOPENED)
# fmt: on

NO_LEASE: dict[str, Any] = {
    "holder": None,
    "leased_at": None,
    "lease_expires": None,
    "lease_scope": (),
}
NOT_STOPPED = {"reason": "", "stopped_by": None, "resume_when": None, "wake_at": None}
_NOT_CLOSED = {"closed_at": None, "closed_by": None, "superseded_by": None, "last_turn": None}


def effects(move: Move, todo: Todo, actor: Actor, reason: str, now: float) -> dict[str, Any]:
    closed = {"closed_at": now, "closed_by": actor.id, "stuck": False}
    stopped = {"reason": reason, "stopped_by": actor.id}
    by_status: dict[TodoStatus, dict[str, Any]] = {
        "open": _NOT_CLOSED if todo.is_closed else {},
        "blocked": stopped,
        "deferred": stopped,
        "done": closed,
        "dropped": {**closed, "reason": reason},
    }
    return {"status": move.after, **NOT_STOPPED, **NO_LEASE, **by_status[move.after]}


def require(move: Move, todo: Todo) -> None:
    require_not_gate(todo)
    if todo.status not in move.before:
        raise wrong_status(todo)


def wrong_status(todo: Todo) -> Conflict:
    if todo.is_closed:
        return Conflict("todo_closed", f"{todo.name} is already {todo.status}.", subject=todo.id)
    why = summary(todo.reason or todo.resume_when or "").rstrip(".")
    message = f"{todo.name} is {todo.status}: {why}." if why else f"{todo.name} is {todo.status}."
    return Conflict(f"todo_{todo.status}", message, subject=todo.id)


def require_open(todo: Todo) -> None:
    if todo.is_closed:
        raise wrong_status(todo)


def require_not_gate(todo: Todo) -> None:
    if todo.kind == "gate":
        raise Gated(
            "is_gate",
            f"{todo.name} is a gate: a question for the owner, not a piece of work.",
            remedies.ANSWER_GATE,
            todo.id,
        )


def require_not_parent(todo: Todo) -> None:
    if todo.children:
        message = f"{todo.name} is a parent: it is done when the todos under it are."
        raise Conflict("is_parent", message, "Pick one of those instead.", todo.id)


def lane_with_branch(subject: str) -> Conflict:
    message = (
        "A goal cannot have both a lane and a branch, because a lane's steps share their files "
        "in one folder."
    )
    return Conflict("lane_with_branch", message, "Give the lane a goal of its own.", subject)


def require_goal_open(goal: Goal) -> None:
    if not goal.is_open:
        raise Stopped("goal_closed", f"Goal {goal.id} is {goal.status}.", subject=goal.id)


def require_goal_active(goal: Goal) -> None:
    require_goal_open(goal)
    if goal.status == "paused":
        reason = f": {summary(goal.reason).rstrip('.')}" if goal.reason else ""
        message = f"Goal {goal.id} is paused{reason}."
        raise Stopped("paused", message, "Only the owner can resume it.", goal.id)
