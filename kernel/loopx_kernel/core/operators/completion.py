"""Proving a todo done, and handing on to its successor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.runs.trespasses import Trespasses
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Evidence, EvidenceKind, Successor, Todo, TodoRef
from loopx_kernel.core.model.refusals import CheckFailed, Conflict, NotFound, Unproven
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority, proof, readiness
from loopx_kernel.core.store import log, todos, turns
from loopx_kernel.model.readback import Probe
from loopx_kernel.session import Session

Output = Callable[[str], None]


class Completed(NamedTuple):
    todo: Todo
    successors: list[Todo]
    check: Evidence | None
    is_replay: bool
    judgment: str = ""
    """What the todo's lane made of the evidence. A lane may send the todo back, open again."""


class Completion(Operators):
    def complete(
        self,
        ref: TodoRef | None = None,
        evidence: str | None = None,
        *,
        successors: Sequence[Successor] = (),
        run_check: bool = True,
        on_output: Output | None = None,
    ) -> Completed:
        """Complete a todo, claiming it first if need be. A retry changes nothing.

        The check runs outside any transaction. With `run_check=False` an earlier pass stands in
        for it, provided that no file has changed since.
        """
        if evidence is not None:
            evidence = inputs.body(evidence, "evidence", required=True)
        self.session.housekeeping.catch_up(ref, spare_own=True)
        with self.project.reading():
            todo = self._todo_or_own(ref)
            if (
                todo.status == "done"
                and todo.kind != "gate"
                and (self.actor.is_owner or todo.closed_by == self.actor.id)
            ):
                return self._replay(todo, evidence, successors)
            command = proof.check_for(todo, self._goal(todo.goal_id))
            needs_outside_proof, verdict = self._needs_outside_proof(todo), self._verdict(todo)
        trespasses = Trespasses(self.session)
        if not needs_outside_proof:
            if todo.kind == "agent" and trespasses.are_possible():
                trespasses.require_none(self._workplace(todo))
            with self.project.writing():
                return self._finish(self._begin(todo.number, evidence), None, successors, [])
        is_preview = self.project.is_previewing
        # Rehearsed first, so that nothing runs for a completion that would be refused anyway.
        with self.project.writing(preview=True):
            rehearsed = self._begin(todo.number, evidence)
            self._hand_on(rehearsed, successors)
        workdir = self._workplace(rehearsed)
        trespasses.require_none(workdir)
        step_proof = self._prove_step(todo, evidence)
        runs_check = command and run_check and not is_preview
        # A verdict judged the files as they are before the check writes anything of its own.
        trees = [self._tree(workdir)] if verdict or not runs_check else []
        if verdict:
            proof.require_passed_verdict(todo, verdict, trees, workdir)
        if runs_check:
            self._require_confinement()
            with self.project.writing():
                self._begin(todo.number, evidence)
            evidence = None
            trees.append(self._passed_check(todo, on_output).tree or "")
        with self.project.writing():
            trespasses.require_none(workdir)  # One may have come to light while the check ran.
            todo = self._begin(todo.number, evidence)
            return self._finish(todo, step_proof, successors, trees, is_preview and run_check)

    def _tree(self, workdir: str) -> str:
        from loopx_kernel.core.tree.survey import fingerprint

        return fingerprint(workdir, remember=not self.project.is_previewing)

    def _latest(self, todo: Todo, kind: EvidenceKind) -> Evidence | None:
        return next(iter(log.evidence(self.db, 1, todo=todo.number, kind=kind)), None)

    def _verdict(self, todo: Todo) -> Evidence | None:
        """Replacing a todo does not shake off its review."""
        lineage = (todos.get(self.db, number) for number in todos.lineage(self.db, todo))
        latest = next(filter(None, (self._latest(each, "verdict") for each in lineage)), None)
        return proof.binding_verdict(self.actor, todo, latest)

    def _needs_outside_proof(self, todo: Todo) -> bool:
        has_check = proof.check_for(todo, self._goal(todo.goal_id))
        return bool(has_check or todo.step or self._verdict(todo))

    def _begin(self, number: int, evidence: str | None) -> Todo:
        """Hold the todo and record the evidence."""
        todo = self._require_in_hand(number)
        if evidence is not None:
            todo = self.session.evidence.report(number, observation=evidence)
        proof.require_evidence(self.actor, todo, self._latest(todo, "observation"))
        return todo

    def _require_in_hand(self, number: int) -> Todo:
        todo = todos.get(self.db, number)
        goal = self._goal(todo.goal_id)
        self._require_unhindered(todo)
        if self.actor.is_owner:
            readiness.require_goal_open(goal)
            return todo
        readiness.require_goal_active(goal)
        turn, own = self._last_turn(todo), turns.latest_on(self.db, number, self.actor.id)
        is_unsettled = own and own.settled_at is None and own.id > todo.judged_after
        if own and own == turn and authority.is_writer(self.actor, todo, turn):
            self.session.leases._require_fit(todo, self.actor.id)
        elif is_unsettled and own != turn and todo.holder != self.actor.id:
            # It lost the todo in mid-turn, and may not know: it must not win it back in passing.
            raise authority.not_holder(self.actor, todo)
        else:
            todo = self.session.leases.claim(number).todo
        self._require_writer(todo)
        return todo

    def _prove_step(self, todo: Todo, evidence: str | None) -> object:
        if todo.step is None:
            return None
        from loopx_kernel.capabilities.lanes.steps import prove

        return prove(self.session, todo, evidence)

    def check(
        self, ref: TodoRef | None = None, *, on_output: Output | None = None, is_trial: bool = True
    ) -> Evidence:
        """Run the todo's check and record the result, pass or fail, without completing it.

        Failing a trial, which only shows how far the work has got, does not fail the turn.
        """
        from loopx_kernel.core.operators.proposals import Proposals

        if self.db.is_writing:
            raise Conflict("check_in_batch", "A check cannot run inside a transaction.")
        with self.project.reading():
            todo = self._todo_or_own(ref)
            goal = self._goal(todo.goal_id)
            readiness.require_open(todo)
            self._require_writer(todo)
        command = proof.check_for(todo, goal)
        if command is None:
            raise NotFound("no_check", f"{todo.id} has no check.")
        self._require_confinement()
        workdir = self._workplace(todo)
        Trespasses(self.session).require_none(workdir)
        confine = self.session.confined_to(workdir)
        probe = Probe(command, workdir, goal.check_seconds, confine, on_output)
        return Proposals(self.session)._check(todo.number, probe, is_trial=is_trial)

    def _require_confinement(self) -> None:
        """A sandbox that is missing refuses here. Later it would count as a failed check."""
        if self.session.confine:
            self.session.confine(["true"], self.project.workdir)

    def _passed_check(self, todo: Todo, on_output: Output | None) -> Evidence:
        result = self.check(todo.number, on_output=on_output, is_trial=False)
        if result.passed:
            return result
        message = f"{todo.id} is not done: {summary(result.text).rstrip('.')}."
        if result.passed is None:
            raise Unproven("check_required", message, "Try again when nothing disturbs it.")
        with self.project.reading():
            todo = todos.get(self.db, todo.number)
            turn = self._last_turn(todo)
            limit = turn.stuck_limit if turn else 0
            left = proof.tries_left(turns.under_judgment(self.db, todo, limit), limit)
        hint = "Mend the work and try again." if self.actor.is_owner else proof.after_failure(left)
        refusal = CheckFailed("check_failed", message, hint)
        refusal.output = result.output or ""
        raise refusal

    def _finish(
        self,
        todo: Todo,
        step_proof: object,
        successors: Sequence[Successor],
        trees: Sequence[str],
        assume_pass: bool = False,
    ) -> Completed:
        # Read again: the owner may have changed the check while it ran.
        command = proof.check_for(todo, self._goal(todo.goal_id))
        check = self._latest(todo, "check") if command else None
        if command and not assume_pass:
            proof.require_passed_check(todo, command, check, trees[-1] if trees else "")
        if verdict := self._verdict(todo):
            proof.require_passed_verdict(todo, verdict, trees, self.project.workdir)
        said = self._latest(todo, "observation")
        # The owner's word ends an agent's todo, but the work stays the agent's.
        turn = self._last_turn(todo)
        author = todo.holder or (turn.agent if turn and turn.written_back else self.actor.id)
        todo = self.session.lifecycle._close(
            "todo_completed", todo, "done", said.text if said else "", closed_by=author
        )
        handed_on = self._hand_on(todo, successors)
        judgment = ""
        if todo.step is not None:
            from loopx_kernel.capabilities.lanes.steps import conclude

            judgment = conclude(self.session, todo, step_proof)
        self.session.housekeeping.notice_end_of_work(todo.goal_id)
        return Completed(todos.get(self.db, todo.number), handed_on, check, False, judgment)

    def _hand_on(self, todo: Todo, successors: Sequence[Successor]) -> list[Todo]:
        return [self._add_successor(todo, successor) for successor in successors]

    def _add_successor(self, todo: Todo, successor: Successor) -> Todo:
        inputs.one_of(successor.kind, "successor's kind", ("agent", "owner", "gate"))
        adding, goal = self.session.todos, self._goal(todo.goal_id)
        if successor.kind == "gate":
            in_goal = Session(self.project, self.actor, goal.id)
            agent = successor.assignee
            gate = in_goal.gates.ask(successor.title, agent=agent, whole_goal=agent is None)
            return todos.update(self.db, gate.number, follows=todo.number)
        authors = self.session.evidence._authors(todo._replace(excluded=())) - {"owner"}
        values = adding._validated(
            goal,
            {
                "priority": todo.priority if successor.priority is None else successor.priority,
                "assignee": successor.assignee,
                "excluded": [*successor.excluded, *(sorted(authors) if successor.review else ())],
                "capabilities": successor.capabilities,
                "label": successor.label,
            },
        )
        title = inputs.title(successor.title)
        return adding._insert(goal, successor.kind, title, follows=todo.number, **values)

    def _replay(
        self, todo: Todo, evidence: str | None, successors: Sequence[Successor]
    ) -> Completed:
        if evidence is not None and not log.was_said_lately(self.db, todo.number, evidence):
            message = f"{todo.id} was completed already, with other evidence."
            raise Conflict("todo_closed", message, "For another todo, start a turn first.")
        existing = todos.successors(self.db, todo.number)
        titles = {inputs.title(other.title) for other in existing}
        if any(inputs.title(successor.title) not in titles for successor in successors):
            message = f"{todo.id} was completed already, without that successor."
            raise Conflict("todo_closed", message, "Add it with `loopx todo add`.")
        return Completed(todo, existing, self._latest(todo, "check"), True)
