"""The owner's notes to whoever works on a todo."""

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import KERNEL, OWNER, Todo
from loopx_kernel.model.record import Record

NOTE_DELIVERED = EventKind("note_delivered", quiet=True)


class Note(Record):
    id: int
    """That of the evidence which holds its words."""
    todo: int
    todo_id: str
    text: str
    at: float
    interrupts: bool
    """A run's worker is stopped for it, and starts again."""
    delivered_to: str | None
    """The last agent that was given it. The todo's next holder must be given it too."""
    delivered_at: float | None

    @property
    def words(self) -> str:
        """As an agent is told it. No further line of it can pass for one of ours."""
        return f"The owner's note on #{self.todo}, to follow: " + self.text.replace("\n", "\n  ")

    def is_whole_in(self, brief: str) -> bool:
        return f"\n{self.words}\n" in brief

    def is_waiting_for(self, holder: str | None) -> bool:
        """While no agent holds the todo, it waits until any has been given it."""
        is_agents = holder not in (None, OWNER.id, KERNEL.id)
        return self.delivered_to is None or (is_agents and holder != self.delivered_to)


def can_be_steered(todo: Todo) -> bool:
    """On any other card the owner's note is only a remark."""
    return todo.kind == "agent" and not todo.is_closed and todo.holder != OWNER.id
