"""Recording the merge queue's outcomes. Each write first checks that the change still waits."""

from collections.abc import Sequence
from contextlib import suppress

from loopx_kernel.capabilities.changes import handover, records, store
from loopx_kernel.capabilities.changes.records import Change, Report
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.operators.completion import close
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import moves, proof
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.model.record import Record


class Stacked(Record):
    """A change applied on top of the branch's tip, or of the previous change in the batch."""

    change: Change
    before: str
    tree: str
    commit: str | None
    """None if the branch has all of the change already."""


class Outcomes(Operators):
    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._reports: list[Report] = []

    def news(self) -> list[Report]:
        reports, self._reports = self._reports, []
        return reports

    @view
    def ready(self, among: Sequence[Change] | None = None) -> list[Change]:
        """The changes that may land now."""
        waiting = store.handed_on(self.tx, self.tx.goal().id) if among is None else among
        return [each for each in waiting if self._waiting(each) and self._may_close(each.todo)]

    def _waiting(self, change: Change) -> Todo | None:
        now = store.get(self.tx, change.todo)
        return self.tx.todo(change.todo) if now.is_handed_on and now.tree == change.tree else None

    def _may_close(self, number: int) -> bool:
        with suppress(Refusal):
            moves.require_goal_active(self.tx.goal())
            self.tx.require_unhindered(self.tx.todo(number))
            return True
        return False

    @operator
    def begin_checking(self, stack: Sequence[Stacked]) -> None:
        for each in stack:
            if store.start_landing(self.tx, each.change):
                self.tx.log(records.CHANGE_CHECKING, self.tx.todo(each.change.todo))

    @operator
    def requeue(self, changes: Sequence[Change]) -> None:
        for change in changes:
            store.requeue(self.tx, change.todo)

    @operator
    def landed(self, stack: Sequence[Stacked], tip: str) -> None:
        tx = self.tx
        for change, before, tree, commit in stack:
            todo, name = tx.todo(change.todo), store.get(tx, change.todo).branch or ""
            text = f"on {name} as {commit[:12]}" if commit else f"{name} had it already"
            fields = {"phase": "landed", "is_landed": True, "moved_at": tx.now, "intent": None}
            fields |= {"base": before, "tree": tree, "commit_id": commit}
            if command := proof.check_for(todo, tx.goal()):
                tx.add_evidence(todo, "check", f"check passed on {name}", True, command=command)
            event = tx.log(records.CHANGE_LANDED, todo, text, commit=commit)
            store.save(tx, todo.number, **fields, place=event, reason="", output=None)
            store.save_branch(tx, todo.goal_id, name, tip=tip, has_landed=True)
            self._reports.append(Report("landed", text, todo.number))
        self.close_landed()

    def close_landed(self) -> None:
        """Close the todos that have landed.

        A gate or a pause at that moment may have delayed this.
        """
        tx = self.tx
        with self.db.reading():
            if not any(map(self._may_close, store.landed_but_open(tx, tx.goal().id))):
                return
        with tx.writing():
            for number in filter(self._may_close, store.landed_but_open(tx, tx.goal().id)):
                close(tx, tx.todo(number), store.get(tx, number).author or tx.actor.id)

    def fault(
        self,
        change: Change,
        reason: str,
        output: str | None = None,
        conflicts: Sequence[str] = (),
        lacking: str = "",
        was_overtaken: bool = False,
    ) -> None:
        """Send the change back, or delay it if it may only be missing work that it builds on."""
        with self.db.reading():
            waiting = store.handed_on(self.tx, change.goal_id)
            beneath = [self.tx.todo(other.todo) for other in waiting if other.tree == change.base]
        if beneath and beneath[0].number != change.todo:
            lacking = f"It builds on {beneath[0].name}, which has not landed."
        if lacking:
            self.delay(change, lacking)
            return
        with self.tx.writing():
            if todo := self._waiting(change):
                handover.send_back(self.tx, todo, reason, output, was_overtaken)
                store.save(self.tx, todo.number, conflicts=conflicts)
                self._reports.append(Report("sent_back", reason, todo.number, output))

    def delay(self, change: Change, reason: str, output: str | None = None) -> None:
        tx = self.tx
        with self.db.reading():
            now = store.get(tx, change.todo)
        if (now.state, now.reason) == ("queued", reason):
            return
        with tx.writing():
            store.requeue(tx, change.todo)
            if (todo := self._waiting(change)) and now.reason != reason:
                store.save(tx, todo.number, reason=reason, output=output and mask_output(output))
                tx.log(records.CHANGE_DELAYED, todo, reason)
                tx.log_stop(tx.goal(), f"{todo.name} cannot land yet. {reason}")
                self._reports.append(Report("waiting", reason, todo.number, output))

    @operator
    def ask_review(self, change: Change, why: str) -> None:
        if todo := self._waiting(change):
            handover.ask_review(self.tx, todo, why)
            self._reports.append(Report("waiting", f"It needs your review. {why}", todo.number))
