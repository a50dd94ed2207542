"""Translates moving or editing a card into the kernel's operators."""

from collections.abc import Sequence
from typing import Any

from loopx_kernel import STAGES, Conflict, Gated, Session, Stage, Stopped, Todo, TodoRef


def is_message(todo: Todo) -> bool:
    """A planner's message is a todo for the owner, who completes it once it is read."""
    return todo.kind == "owner" and todo.label in ("info", "results")


def neighbour(todo: Todo, direction: int) -> Stage:
    """The column to the left (-1) or right (1). Finished work goes back to Ready."""
    if (todo.stage, direction) == ("done", -1):
        return "ready"
    if (todo.stage, direction) == ("needs_you", 1):
        return "done" if is_message(todo) else "running"
    place = STAGES.index(todo.stage) + direction
    if not 0 <= place < len(STAGES):
        raise Conflict("no_column", f"#{todo.number} is at the edge of the board.")
    return STAGES[place]


def move(session: Session, todo: Todo, target: Stage) -> None:
    """Move a card to any column but Done. The kernel decides whether it may go there."""
    if target == todo.stage:
        return
    if target == "needs_you" and todo.kind != "owner":
        raise Conflict(
            "no_move",
            "Only gates and your own todos go in Needs You. To hold this card back, add a gate "
            "on it.",
        )
    if todo.kind == "monitor" and todo.status == "open":
        raise Conflict(
            "no_move", f"#{todo.number} is a monitor, so it stays in Waiting until it is closed."
        )
    if todo.is_closed:
        todo = session.lifecycle.reopen(todo.number)
    elif todo.stage == "waiting":
        todo = session.lifecycle.unblock(todo.number)
    if target == "waiting":
        session.lifecycle.block(todo.number)
    elif target == "running":
        session.leases.claim(todo.number)
    else:
        session.leases.release(todo.number)


def set_status(
    session: Session, todo: Todo, status: str | None, resume_when: str | None, reason: str
) -> Todo:
    """Set a todo's status. `resume_when` implies `deferred`, and with neither nothing changes."""
    if resume_when is not None or status == "deferred":
        return session.lifecycle.defer(todo.number, resume_when, reason)
    if status == "blocked":
        return session.lifecycle.block(todo.number, reason)
    if status == "open" and todo.is_closed:
        return session.lifecycle.reopen(todo.number, reason)
    if status == "open" and todo.status != "open":
        return session.lifecycle.unblock(todo.number, reason)
    return todo


def edit(
    session: Session,
    todo: Todo,
    *,
    after: Sequence[TodoRef] = (),
    not_after: Sequence[TodoRef] = (),
    status: str | None = None,
    resume_when: str | None = None,
    reason: str = "",
    release: bool = False,
    **fields: Any,
) -> Todo:
    """`fields` are those of `todos.edit`. Assigning a todo that is held hands its lease over."""
    if fields:
        todo = session.todos.edit(todo.number, **fields)
    for earlier in after:
        todo = session.todos.link(todo.number, earlier)
    for earlier in not_after:
        todo = session.todos.unlink(todo.number, earlier)
    if not reason or status or resume_when or (release and todo.holder):
        todo = set_status(session, todo, status, resume_when, reason)
    elif todo.status in ("blocked", "deferred"):  # A reason alone says why it is stopped.
        todo = set_status(session, todo, todo.status, todo.resume_when, reason)
    else:
        todo = session.evidence.report(todo.number, note=reason)
    if release:
        todo = session.leases.release(todo.number, reason)
    # Do this last, since a holder can change nothing after handing over its lease.
    if (assignee := fields.get("assignee")) and todo.holder not in (None, assignee):
        try:
            todo = session.leases.transfer(todo.number, assignee)
        except (Stopped, Gated):  # Nobody may take it just now, so it waits for its assignee.
            todo = session.leases.release(todo.number)
    return todo
