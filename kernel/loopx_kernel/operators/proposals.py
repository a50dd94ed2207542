"""The one path by which something seen outside changes state.

A provider reads, outside any transaction. A capability judges the readback and proposes a
transition. The kernel then accepts or refuses it against the state as it is by now, and the log
says which.
"""

from collections.abc import Callable
from typing import TypeVar

from loopx_kernel.model.proposal import Proposal
from loopx_kernel.model.records import Evidence, Todo
from loopx_kernel.model.refusals import Refusal, StoreUnavailable
from loopx_kernel.model.secrets import mask_output
from loopx_kernel.operators.base import Operators
from loopx_kernel.rules import readiness
from loopx_kernel.store import todos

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

    def _check(
        self, number: int, command: str, timeout: float, on_output: Callable[[str], None] | None
    ) -> Evidence:
        """Run a check. Its result is refused if the todo closed or changed hands meanwhile."""
        from loopx_kernel.capabilities import check
        from loopx_kernel.capabilities.worktree import fingerprint

        proposal = check.propose(self.session, command, timeout, on_output)
        workdir = self.project.workdir
        # Taken afterwards, so that what the check itself writes does not make it stale.
        tree = fingerprint(workdir, remember=True)
        judged = {"command": command, "tree": tree, "workdir": workdir}
        judged["output"] = mask_output(proposal.readback.text)

        def record(todo: Todo) -> Evidence:
            readiness.require_open(todo)
            self._require_writer(todo)
            passed = proposal.transition == "check_passed"
            result = self.session.evidence._append(todo, "check", proposal.text, passed, **judged)
            self._write_back(todo)
            return result

        return self._decide(number, proposal, record)
