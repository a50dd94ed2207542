"""Evidence: append-only facts on a todo."""

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import OWNER, Evidence, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.store import log
from loopx_kernel.core.transaction import Operators, operator


def _finisher(todo: Todo, last_turn: Turn | None) -> str | None:
    if todo.is_handed_on:
        return last_turn.agent if last_turn else None
    return todo.closed_by if todo.status == "done" else None


class EvidenceLog(Operators):
    @operator
    def report(
        self,
        ref: TodoRef | None = None,
        *,
        observation: str | None = None,
        note: str | None = None,
        output: str = "",
        may_correct: bool = True,
    ) -> Todo:
        """Record progress on a todo, by default the caller's claim.

        An `observation` says what was done and seen, and can prove a todo done. A `note` cannot.
        With neither, this only renews the lease. `output` is what a program printed along with the
        observation, and is never published.

        Whoever finished a todo may report on it later, which adds a correction. An agent that asked
        a gate may still report, though its claim has ended.
        """
        tx, todo = self.tx, self.tx.todo_or_own(ref)
        turn = tx.last_turn(todo)
        said = "\n".join(
            inputs.body(text or "", "evidence") for text in (observation, note)
        ).strip()
        if said and not (tx.actor.is_owner or authority.is_holder(tx.actor, todo, turn)):
            if may_correct and ref is not None and _finisher(todo, turn) == tx.actor.id:
                tx.add_evidence(todo, "correction", said)
                return todo
            own = tx.own_turn(todo)
            if own and log.has_asked(self.db, own) and not log.has_report(self.db, own):
                # Kept as a note, since an observation would get in the way of the next holder's.
                tx.add_evidence(todo, "note", said, turn=own.id)
                return todo
        tx.require(authority.WRITE_BACK, todo)
        if not tx.actor.is_owner and (turn is None or turn.agent != tx.actor.id):
            from loopx_kernel.core.operators.leases import take

            todo = take(tx, todo).todo  # A transferred lease has no turn yet.
        if observation is not None:
            text = inputs.body(observation, "evidence", required=True)
            tx.add_evidence(todo, "observation", text, output=mask_output(output) or None)
        if note is not None:
            self._note(todo, note)
        if observation is None and note is None:
            tx.log(events.TURN_REPORTED, todo, "nothing new")
        return tx.write_back(todo)

    def _note(self, todo: Todo, text: str) -> None:
        """Record a note. The owner's note on an agent's todo is also delivered to the agent."""
        if self.tx.actor == OWNER:
            from loopx_kernel.core.model.notes import can_be_steered
            from loopx_kernel.core.operators.steering import Steering

            if can_be_steered(todo):
                Steering(self.tx).send(todo, text)
                return
        self.tx.add_evidence(todo, "note", inputs.body(text, "note", required=True))

    @view
    def pass_before(self, check: Evidence, done_by: float | None = None) -> Evidence | None:
        """The previous pass of the same check, preferably on a todo that was later completed.

        With `done_by`, another todo counts only if it was done by then.
        """
        return log.pass_before(self.db, check, done_by)

    def verdict(self, ref: TodoRef, passed: bool | None, text: str) -> Evidence:
        """Record a review of the working tree as it is now. `passed=None` means no verdict.

        A failing verdict on a done todo reopens it.
        """
        from loopx_kernel.core.operators.lifecycle import Lifecycle
        from loopx_kernel.system.survey import fingerprint

        tx, text = self.tx, inputs.body(text, "verdict", required=True)
        if passed not in (True, False, None):
            message = f"A verdict must be True, False or None, not {passed!r}."
            raise InvalidInput("invalid_choice", message)
        tree = fingerprint(tx.project.workdir, remember=True)
        with tx.writing():
            todo = tx.todo(ref)
            moves.require_not_gate(todo)
            moves.require_not_parent(todo)
            tx.require(authority.REVIEW, todo)
            refusal = authority.self_review(tx.actor, todo, {*tx.authors(todo), *todo.excluded})
            if refusal is None:
                verdict = tx.add_evidence(todo, "verdict", text, passed, tree=tree)
                if passed is False:
                    reason = f"{tx.actor.id}'s review failed: {summary(text)}"
                    kernel = tx.as_kernel(todo.goal_id)
                    if todo.status == "done":
                        Lifecycle(kernel).reopen(todo, reason)
                    for on_objection in tx.joins.on_objection:
                        on_objection(kernel, todo, reason)
                return verdict
            tx.log(events.VERDICT_REFUSED, todo, refusal.message)
        raise refusal
