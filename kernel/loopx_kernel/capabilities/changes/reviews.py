"""The owner's judgment of a change."""

from loopx_kernel.capabilities.changes import handover, records, store
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.operators.gates import Gates
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.transaction import Operators, operator

_SO_FAR = {
    "working": "is being worked on",
    "unlanded": "is not waiting for a review",
    "review": "has changed, and waits for a new review",
    "queued": "is waiting to land",
    "landing": "is landing",
    "landed": "has landed",
    "sent_back": "has been sent back",
}


class Reviews(Operators):
    """Accepting and sending back changes.

    `ref` is a todo or its review gate. `shown` is the `tree` of the change that the owner saw, so
    that a change which has moved on since is not judged unseen.
    """

    def accept(self, ref: TodoRef, shown: str | None = None, note: str = "") -> Todo:
        """Let the change land or, on a goal with no branch, complete its todo."""
        with self.db.reading():
            _, gate = self._open_review(ref, shown)
        Gates(self.tx).require_approvable(gate)
        with self.tx.writing():
            todo, gate = self._open_review(ref, shown)
            Gates(self.tx).approve(gate, note)
            return todos.get(self.db, todo.number)

    def _open_review(self, ref: TodoRef, shown: str | None) -> tuple[Todo, int]:
        todo, change = self._judged(ref, shown)
        if not (change and change.gate and gates.get(self.db, change.gate).decision is None):
            raise _stale(todo, change)
        return todo, change.gate

    @operator
    def send_back(self, ref: TodoRef, text: str, shown: str | None = None) -> Todo:
        """Send the change back with this text for the next worker. A done todo is reopened."""
        todo, change = self._judged(ref, shown)
        moves.require_not_parent(todo)
        if not (todo.is_handed_on or todo.status == "done" or (change and change.is_kept)) or (
            todo.holder and not todo.is_handed_on
        ):
            raise _stale(todo, change)
        text = inputs.body(text, "comments", required=True)
        if change and change.state == "sent_back" and text not in change.reason:
            text = inputs.body(f"{change.reason}\n\n{text}", "comments")
        return handover.send_back(self.tx, todo, text)

    def _judged(self, ref: TodoRef, shown: str | None) -> tuple[Todo, Change | None]:
        tx = self.tx
        tx.require(records.REVIEW)
        todo, asked = tx.todo(ref), None
        if todo.kind == "gate" and (asked := tx.gate(todo)).kind == "review":
            todo = gates.held_todos(self.db, todo.number)[0]
        elif asked:
            raise Conflict("not_a_review", f"{todo.name} is not a review.", subject=todo.id)
        change = store.find(tx, todo.number)
        if (asked and asked.decision) or shown not in (None, change and change.tree):
            raise _stale(todo, change)
        return todo, change


def _stale(todo: Todo, change: Change | None) -> Conflict:
    state = _SO_FAR[change.state] if change else "has no change"
    return Conflict("change_moved", f"{todo.name} {state}.", "Look at it again.", todo.id)
