"""Steering: delivering the owner's notes to a todo's agent before the todo can be completed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from loopx_kernel.core.model import inputs, remedies
from loopx_kernel.core.model.notes import NOTE_DELIVERED, Note, can_be_steered
from loopx_kernel.core.model.records import Todo, TodoRef
from loopx_kernel.core.model.refusals import Conflict, Steered
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.project import CoreProject
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import family, notes, todos
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.system import private
from loopx_kernel.system.location import NOTES_FILE

_NOW_READS = "This todo now reads: "
_QUOTED_BYTES = 4_000


def _hearer(tx: Transaction) -> str:
    """The name to record a delivery under.

    If only a subagent may have seen it, the note still waits.
    """
    return f"{tx.actor.id} or its subagent" if tx.caller.may_be_subagent else tx.actor.id


def _is_new(tx: Transaction, note: Note) -> bool:
    return note.is_waiting_for(tx.actor.id) and note.is_waiting_for(_hearer(tx))


def require_delivered(tx: Transaction, todo: Todo) -> None:
    """Raise `Steered` if a note is undelivered. The owner, who wrote the notes, is exempt."""
    waiting = [note for note in notes.on(tx.db, todo) if _is_new(tx, note)]
    if waiting and not tx.actor.is_owner:
        message = f"{todo.name} is not done: the owner has sent a note on it."
        refusal = Steered("note_waiting", message, remedies.FOLLOW_NOTE, todo.id)
        refusal.notes = waiting
        raise refusal


def deliver(tx: Transaction, given: Sequence[Note]) -> list[Note]:
    """Mark notes as delivered, inside a write. The caller must show them to the agent."""
    return [_deliver(tx, note) if _is_new(tx, note) else note for note in given]


def _deliver(tx: Transaction, note: Note) -> Note:
    notes.mark_delivered(tx.db, note, _hearer(tx), tx.now)
    tx.log(NOTE_DELIVERED, todos.get(tx.db, note.todo), note.text, evidence=note.id)
    return note._replace(delivered_to=_hearer(tx), delivered_at=tx.now)


def deliver_in_brief(tx: Transaction, todo: Todo, brief: str) -> None:
    """Mark the notes that the brief quotes in full. A clipped note comes with the next reply."""
    deliver(tx, [note for note in notes.on(tx.db, todo) if note.is_whole_in(brief)])


def _sign(project: CoreProject) -> str:
    return os.path.join(project.state_folder, NOTES_FILE)


def send_wording(tx: Transaction, todo: Todo) -> None:
    """Send the todo's present title and description to its agent, as a note."""
    words = f"{todo.title}\n\n{todo.description}".strip()
    if (quoted := clip(words, _QUOTED_BYTES)) != words:
        quoted += "\n\nRead the todo itself for the rest."
    Steering(tx).send(todo.number, _NOW_READS + quoted)


def follow_rewording(tx: Transaction, old: Todo) -> None:
    """After the owner's edit, so that work done to the old words does not complete the new ones.

    A change that is handed on is left alone: the owner can send that back.
    """
    todo = todos.get(tx.db, old.number)
    is_reworded = (todo.title, todo.description) != (old.title, old.description)
    if not (is_reworded and tx.actor.is_owner and can_be_steered(todo)) or todo.is_handed_on:
        return
    # Notes go to every later holder, so an earlier wording must not stay the last word.
    if todo.holder or any(note.text.startswith(_NOW_READS) for note in notes.on(tx.db, todo)):
        send_wording(tx, todo)


class Steering(Operators):
    @operator
    def send(self, ref: TodoRef, text: str, *, interrupt: bool = False) -> Note:
        """Send the owner's note to the todo's holder, and to every later holder.

        With `interrupt`, a run stops its worker at once and starts another with the note. A note on
        a parent goes to each todo under it that can be steered, and the last copy is returned.
        """
        tx = self.tx
        tx.require(authority.STEER)
        todo = tx.todo(ref)
        below = (todos.get(self.db, n) for n in family.descendants(self.db, todo.number))
        steered = [each for each in (todo, *below) if can_be_steered(each) and not each.children]
        if not steered:
            why = f"it is {todo.status}" if todo.is_closed else "it is not work for an agent"
            message = f"No agent would get a note on {todo.name}: {why}."
            raise Conflict("not_steerable", message, subject=todo.id)
        text = inputs.body(text, "note", required=True)
        if todo.children:
            tx.add_evidence(todo, "note", text)
        return [self._send(each, text, interrupt) for each in steered][-1]

    def _send(self, todo: Todo, text: str, interrupt: bool) -> Note:
        tx = self.tx
        notes.add(self.db, tx.add_evidence(todo, "note", text).id, interrupt)
        todo = todos.update(self.db, todo.number, steered=True)
        for on_objection in tx.joins.on_objection:
            on_objection(tx, todo, "The owner sent a note on it while it waited.")
        tx.project.after_commit("notes", partial(private.write, _sign(tx.project), ""))
        return notes.on(self.db, todo)[-1]

    @view
    def notes(self, ref: TodoRef | None = None) -> list[Note]:
        """All of a todo's notes, oldest first. This does not mark them delivered."""
        return notes.on(self.db, self.tx.todo_or_own(ref))

    @operator
    def hand_over(self, ref: TodoRef | None = None) -> list[Note]:
        """Deliver every note on the caller's claim, for an agent that starts with no memory of
        them."""
        todo = self.tx.todo_or_own(ref)
        self.tx.require(authority.TAKE_TURN)
        self.tx.require(authority.HOLD, todo)
        return deliver(self.tx, notes.on(self.db, todo))

    def receive(self) -> list[Note]:
        """Deliver the notes that wait for the caller. Use it through `Session.receive_notes`."""
        if self.tx.caller.may_be_subagent:
            return []
        with self.db.reading():
            if not notes.waiting_for_holders(self.db, self.tx.actor.id):
                return []
        with self.tx.writing():
            return deliver(self.tx, notes.waiting_for_holders(self.db, self.tx.actor.id))

    def take_down_sign(self) -> None:
        """Remove the marker file that says a note may be waiting, unless a note still is.

        The file is removed before looking, so a note that is sent meanwhile recreates it.
        """
        with suppress(FileNotFoundError):
            os.unlink(sign := _sign(self.tx.project))
            with self.db.reading():
                if notes.waiting_for_holders(self.db):
                    private.write(sign, "")
