"""Nothing is begun or proven in a folder that holds a trespass, since that may be to a test."""

from loopx_kernel.capabilities.runs import trespass_store as trespasses
from loopx_kernel.core.model.refusals import Gated
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import gates


def hold_on(read: Reading, workdir: str, *, for_proof: bool) -> Gated | None:
    if number := trespasses.unresolved(read.db).get(workdir):
        gate = gates.get(read.db, number)
        if gate.decision is None:
            message = f"This folder waits for the owner's answer to {gate.id} of {gate.goal_id}."
            advice = "It holds a change that a run should not have made."
            return Gated("gated", f"{message} {advice}", subject=gate.id)
        message = f"This folder still holds the change that the owner rejected in {gate.id}."
        return Gated(
            "gated", f"{message} The owner's `loopx runs put-back` undoes it.", subject=gate.id
        )
    if for_proof and trespasses.folder_in_mid_cycle(read.db) == workdir:
        from loopx_kernel.capabilities.runs.records import RUNNER
        from loopx_kernel.system import locks

        # A worker whose runner died may have left one that nobody has seen yet.
        if read.actor.id != RUNNER and not locks.is_held(locks.runner_file(read.project.root)):
            message = "A runner died in this folder, and what its worker changed is not yet known."
            return Gated("runner_died", message, "The owner's `loopx runs cancel` looks into it.")
    return None
