"""Evidence: append-only facts on a todo."""

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Evidence, EvidenceKind, Todo, TodoRef
from loopx_kernel.core.model.refusals import InvalidInput, NotAllowed
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority, readiness
from loopx_kernel.core.store import log, todos, turns


class EvidenceLog(Operators):
    @operator
    def report(
        self, ref: TodoRef | None = None, *, observation: str | None = None, note: str | None = None
    ) -> Todo:
        """Write back, by default to the caller's claim.

        An observation is what was done and seen, and can prove a todo done; a note cannot. With
        neither, this only renews the lease.
        """
        todo = self._todo_or_own(ref)
        self._require_writer(todo)
        turn = self._last_turn(todo)
        if not self.actor.is_owner and (turn is None or turn.agent != self.actor.id):
            todo = self.session.leases.claim(
                todo.number
            ).todo  # A lease handed over has no turn yet.
        if observation is not None:
            self._append(todo, "observation", inputs.body(observation, "evidence", required=True))
        if note is not None:
            self._append(todo, "note", inputs.body(note, "note", required=True))
        if observation is None and note is None:
            self._log("turn_reported", todo, "nothing new", quiet=True)
        return self._write_back(todo)

    def _append(
        self,
        todo: Todo,
        kind: EvidenceKind,
        text: str,
        passed: bool | None = None,
        judges_turn: bool = True,
        **fields: object,
    ) -> Evidence:
        """The one way in for evidence. It also judges the todo's latest turn."""
        latest = next(iter(log.evidence(self.db, 1, todo=todo.number)), None)
        row: dict[str, object] = {
            "kind": kind,
            "text": text,
            "author": self.actor.id,
            "turn": todo.last_turn,
        }
        row["output"] = fields.get("output")
        is_judgment = kind in ("check", "verdict")
        if latest and not is_judgment and all(getattr(latest, k) == v for k, v in row.items()):
            return latest  # A retry.
        is_news = not log.was_said_lately(self.db, todo.number, text)
        place = {"goal_id": todo.goal_id, "todo": todo.number, "at": self.now}
        place["workdir"] = self.project.workdir
        evidence_id = self.db.insert("evidence", {**place, **row, "passed": passed, **fields})
        self._log("evidence_added", todo, text, evidence=evidence_id, of_kind=kind, passed=passed)
        if turn := self._last_turn(todo):
            judged: dict[str, object] = (
                {"failed": not passed} if is_judgment and judges_turn else {}
            )
            if is_news and not is_judgment and turn.agent == self.actor.id:
                judged["progressed" if turn.settled_at is None else "carried_on"] = True
            if turns.update(self.db, turn, **judged) != turn:
                self._reassess(todos.get(self.db, todo.number))
        return log.evidence(self.db, 1, todo=todo.number)[0]

    def verdict(self, ref: TodoRef, passed: bool | None, text: str) -> Evidence:
        """Record a review of the working tree as it is now. None means no verdict was given.

        Failing a todo that is done opens it again.
        """
        from loopx_kernel.core.tree.survey import fingerprint

        text = inputs.body(text, "verdict", required=True)
        if passed not in (True, False, None):
            raise InvalidInput(
                "invalid_choice", f"A verdict is True, False or None, not {passed!r}."
            )
        workdir = self.project.workdir
        tree = fingerprint(workdir, remember=True)
        with self.project.writing():
            todo = self._todo(ref)
            readiness.require_not_gate(todo)
            try:
                authority.require_independent(self.actor, todo, self._authors(todo))
            except NotAllowed as error:
                refusal = error
                self._log("verdict_refused", todo, refusal.message, quiet=True)
            else:
                verdict = self._append(todo, "verdict", text, passed, tree=tree, workdir=workdir)
                if passed is False and todo.status == "done":
                    reason = f"{self.actor.id}'s review failed: {summary(text)}"
                    self.session.as_kernel(todo.goal_id).lifecycle.reopen(todo.number, reason)
                return verdict
        raise refusal

    def _authors(self, todo: Todo) -> set[str]:
        """Everyone who worked on the todo, or on one that it replaced or reviews."""
        worked = (turns.agents_on(self.db, number) for number in todos.lineage(self.db, todo))
        return set(todo.excluded).union(filter(None, [todo.holder]), *worked)
