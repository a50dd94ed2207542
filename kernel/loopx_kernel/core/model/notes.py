"""The owner's notes to whoever works on a todo."""

from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import KERNEL, OWNER, Todo
from loopx_kernel.model.record import Record

NOTE_DELIVERED = EventKind("note_delivered", quiet=True)


class Note(Record):
    id: int
    """The id of the evidence that holds the note's text."""
    todo: int
    todo_id: str
    text: str
    at: float
    interrupts: bool
    """Whether a run should stop its worker at once and restart it with the note."""
    delivered_to: str | None
    """The last agent that was given it. The todo's next holder must be given it too."""
    delivered_at: float | None

    @property
    def words(self) -> str:
        """The note as an agent reads it. Later lines are indented, so they cannot imitate ours."""
        return f"The owner's note on #{self.todo}, to follow: " + self.text.replace("\n", "\n  ")

    def is_whole_in(self, brief: str) -> bool:
        return f"\n{self.words}\n" in brief

    def is_waiting_for(self, holder: str | None) -> bool:
        """Whether this holder still needs the note. With no agent holding, any delivery counts."""
        is_agents = holder not in (None, OWNER.id, KERNEL.id)
        return self.delivered_to is None or (is_agents and holder != self.delivered_to)


def can_be_steered(todo: Todo) -> bool:
    """Whether a note on this todo goes to an agent. Otherwise it is only a remark."""
    return todo.kind == "agent" and not todo.is_closed and todo.holder != OWNER.id
