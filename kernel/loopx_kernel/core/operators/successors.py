"""Successors: the follow-up todos that are added when a todo is completed."""

from typing import Any

from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import OWNER, Successor, Todo
from loopx_kernel.core.operators.todos import validated
from loopx_kernel.core.reading import Caller, Reading
from loopx_kernel.core.rules.claims import principal
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Transaction


def fields_of(read: Reading, done: Todo, successor: Successor) -> dict[str, Any]:
    """The fields of the successor's todo. Refuses a successor that could not be added."""
    inputs.one_of(successor.kind, "successor's kind", ("agent", "owner", "gate"))
    inputs.title(successor.title)
    authors = sorted({*map(principal, read.authors(done))} - {OWNER.id}) if successor.review else []
    fields = {
        "priority": done.priority if successor.priority is None else successor.priority,
        "assignee": successor.assignee,
        "excluded": [*successor.excluded, *authors],
        "capabilities": successor.capabilities,
        "label": successor.label,
    }
    values = validated(read, read.goal(done.goal_id), fields)
    inputs.require_assignable(values["assignee"], values["excluded"])
    return values


def add(tx: Transaction, done: Todo, successor: Successor) -> Todo:
    values, goal = fields_of(tx, done, successor), tx.goal(done.goal_id)
    if successor.kind != "gate":
        title = inputs.title(successor.title)
        # A todo that was sent back is completed twice, and must not add its successors twice.
        twins = todos.open_with_title(tx.db, goal.id, title, successor.kind)
        added = next((twin for twin in twins if twin.follows == done.number), None)
        added = added or tx.insert_todo(
            goal, successor.kind, title, follows=done.number, parent=done.parent, **values
        )
        if not done.is_closed:
            todos.link(tx.db, added.number, done.number)
        return todos.get(tx.db, added.number)
    asker = tx.acting_as(Caller(tx.actor, goal.id))
    gate = asker.open_gate("question", successor.title, agent=values["assignee"])
    return todos.update(tx.db, gate.number, follows=done.number)
