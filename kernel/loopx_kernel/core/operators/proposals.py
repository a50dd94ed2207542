"""The one path by which something seen outside changes state.

A provider reads, outside any transaction. A capability judges the readback and proposes a
transition. The kernel then accepts or refuses it against the state as it is by now, and the log
says which.
"""

from collections.abc import Callable
from typing import TypeVar

from loopx_kernel.capabilities.monitors.proposal import Proposal, Transition
from loopx_kernel.core.model.records import Evidence, Todo
from loopx_kernel.core.model.refusals import Refusal, StoreUnavailable
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import readiness
from loopx_kernel.core.store import log, todos
from loopx_kernel.model.readback import Probe, Readback

_Result = TypeVar("_Result")


class Proposals(Operators):
    def _decide(self, number: int, proposal: Proposal, apply: Callable[[Todo], _Result]) -> _Result:
        """Accept the proposal, unless `apply` raises a refusal. Then only that is recorded."""
        facts = {
            "capability": proposal.capability,
            "provider": proposal.provider,
            "transition": proposal.transition,
        }
        headline = proposal.text.partition("\n")[0]
        with self.project.writing():
            todo = todos.get(self.db, number)
            try:
                with self.project.writing():
                    self._log("proposal_accepted", todo, headline, quiet=True, **facts)
                    return apply(todo)
            except StoreUnavailable:
                raise
            except Refusal as error:
                refusal = error
                text = f"{headline}: {refusal.message}"
                self._log("proposal_refused", todo, text, quiet=True, code=refusal.code, **facts)
        raise refusal

    def _check(self, number: int, probe: Probe, *, is_trial: bool) -> Evidence:
        """Run a check. Its result is refused if the todo closed or changed hands meanwhile."""
        from loopx_kernel.core.tree import check

        with self.project.reading():
            goal_id = todos.get(self.db, number).goal_id
            known_writes = log.writes_of_check(self.db, goal_id, probe.target)
        result = check.run(probe, known_writes, is_sandboxed=self.session.is_sandboxed)
        transition: Transition = "check_passed" if result.passed else "check_failed"
        proposal = Proposal("check", "command", transition, result.text, Readback.failed(""))
        judged = {"command": probe.target, "tree": result.tree, "workdir": probe.workdir}
        facts = {**judged, "output": result.output, "writes": result.writes}

        def record(todo: Todo) -> Evidence:
            readiness.require_open(todo)
            self._require_writer(todo)
            judges = result.passed or not (is_trial or self.actor.is_owner or result.passed is None)
            evidence = self.session.evidence._append(
                todo, "check", result.text, result.passed, judges, **facts
            )
            self._write_back(todo)
            return evidence

        return self._decide(number, proposal, record)
