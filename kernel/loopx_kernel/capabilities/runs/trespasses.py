"""Nothing is begun or proven in a folder that holds a trespass, since that may be to a test."""

from loopx_kernel.capabilities.runs import trespass_store as trespasses
from loopx_kernel.core.area import Area, view
from loopx_kernel.core.model.refusals import Gated
from loopx_kernel.core.store import gates


class Trespasses(Area):
    @view
    def hold_on(self, workdir: str) -> Gated | None:
        number = trespasses.unresolved(self.db).get(workdir)
        if number is None:
            return None
        gate = gates.get(self.db, number)
        if gate.decision is None:
            message = f"This folder waits for the owner's answer to {gate.id} of {gate.goal_id}."
            return Gated("gated", message, "It holds a change that a run should not have made.")
        message = f"This folder still holds the change that the owner rejected in {gate.id}."
        return Gated("gated", message, "The owner's `loopx runs put-back` undoes it.")

    @view
    def require_none(self, workdir: str) -> None:
        """For proof. A worker whose runner died may have left one that nobody has seen yet."""
        from loopx_kernel.capabilities import locks
        from loopx_kernel.capabilities.runs.records import RUNNER

        if refusal := self.hold_on(workdir):
            raise refusal
        is_unseen = self.actor.id != RUNNER and trespasses.folder_in_mid_cycle(self.db) == workdir
        if is_unseen and not locks.is_held(locks.runner_file(self.project.root)):
            message = "A runner died in this folder, and what its worker changed is not yet known."
            raise Gated("runner_died", message, "The owner's `loopx runs cancel` looks into it.")

    @view
    def are_possible(self) -> bool:
        """In any folder."""
        return bool(trespasses.unresolved(self.db) or trespasses.folder_in_mid_cycle(self.db))
