"""Where claims and completions meet lanes. Most claims of a step import nothing more than this."""

from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Inquiry, Transaction


def has_gate(db: Database, todo: Todo) -> bool:
    """Whether the todo is a step that needs the owner's approval, and is otherwise free to run."""
    is_free = todo.stage not in ("waiting", "done")
    return todo.step is not None and is_free and lanes.has_gate(db, *lanes.parse_step_key(todo))


def approval(tx: Transaction, todo: Todo) -> Inquiry[bool] | None:
    """Its step holds the todo back if it lacks a valid approval."""
    if not has_gate(tx.db, todo):
        return None
    from loopx_kernel.capabilities.lanes.flow import Flow

    def admit(tx: Transaction) -> bool:
        flow, step = Flow.around(tx, todo)
        return has_gate(tx.db, now := tx.todo(todo)) and flow.admit(step, now)

    return lambda: admit
