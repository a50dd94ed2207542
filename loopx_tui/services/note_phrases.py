"""How far the owner's notes have got, in words and as JSON."""

from collections.abc import Sequence

from loopx_kernel import Todo
from loopx_kernel.capabilities.runs.records import RUNNER
from loopx_kernel.core.model.notes import Note
from loopx_kernel.core.rules.claims import principal
from loopx_tui.services.event_phrases import clock_time
from loopx_tui.services.json_shapes import Json, present, when


def is_with_a_run(todo: Todo) -> bool:
    """Only a run's worker can be interrupted. Other agents are not ours to stop."""
    return principal(todo.holder or "") == RUNNER


def prospect(todo: Todo, *, interrupts: bool = False) -> str:
    """A sentence on when a note that is sent now will reach its agent."""
    if todo.children:
        return "It goes to each open todo under it, as a note on that todo would."
    if todo.is_handed_on:
        return "Its change is sent back, and the next worker goes on from it with the note."
    if todo.holder is None:
        return "The next agent gets it in its brief."
    if not is_with_a_run(todo):
        return f"{todo.holder} gets it with its next call, and cannot finish without it."
    if interrupts:
        return "The run stops its worker now, and starts another with the note."
    return "The run's next worker gets it, and the todo cannot finish without it."


def delivery(note: Note, todo: Todo, now: float) -> str:
    if note.delivered_at is None:
        return "never delivered" if todo.is_closed else "not delivered yet"
    given = f"delivered to {note.delivered_to} at {clock_time(note.delivered_at, now)}"
    return f"{given}, but not yet to {todo.holder}" if note.is_waiting_for(todo.holder) else given


def owner_notes_keys(notes: Sequence[Note]) -> Json:
    """The keys that carry the owner's notes in a reply to an agent. Notes are never cut."""
    return present({"owner_notes": [{"todo_id": n.todo_id, "text": n.text} for n in notes]})


def note_keys(note: Note) -> Json:
    keys = {"text": note.text, "at": when(note.at), "interrupts": note.interrupts}
    return keys | {"delivered_to": note.delivered_to, "delivered_at": when(note.delivered_at)}
