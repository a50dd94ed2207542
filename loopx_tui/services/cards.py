"""Moving and editing a card, as the operators that each stands for."""

from loopx_kernel import STAGES, Conflict, Session, Stage, Todo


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
    """The operators that take a card to an open column. The kernel says if it may go there."""
    if target == todo.stage:
        return
    if target == "needs_you" and todo.kind != "owner":
        raise Conflict("no_move", "Needs You holds gates and your own todos. Ask a gate instead.")
    if todo.kind == "monitor" and todo.status == "open":
        raise Conflict("no_move", f"#{todo.number} is a monitor: it waits, and is polled.")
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
