"""Stops work in a folder with an unresolved trespass, since a test may have been altered.

A trespass in a worker's worktree stays with that todo's change, and holds only that todo. Every
tick calls this, so it has its own two queries and imports none of the runs' records.
"""

from loopx_kernel.capabilities.runs import folders
from loopx_kernel.core.model.refusals import Gated
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.store import gates

PUT_BACK = Remedy("put_back", "The owner can have it put back.")
CLEAR_UP = Remedy("clear_up", "The owner can cancel the run, which also checks what was changed.")

# The gate is unanswered, or rejected and the files are not yet put back.
_UNRESOLVED = (
    "SELECT c.gate, r.workdir, root, way FROM cycles c INDEXED BY cycles_with_trespasses "
    "CROSS JOIN runs r ON r.id = c.run CROSS JOIN gates g ON g.number = c.gate "
    "WHERE trespasses <> '[]' AND c.workdir IS NULL AND g.decision IS NOT 'approve' ORDER BY c.id"
)
_IN_MID_CYCLE = (
    "SELECT id, workdir, root, way FROM runs WHERE state = 'running' AND jobs = 0 AND "
    "(SELECT ended_at IS NULL FROM cycles WHERE run = runs.id ORDER BY id DESC LIMIT 1)"
)


def hold_on(read: Reading, workdir: str, *, for_proof: bool) -> Gated | None:
    def first_here(sql: str) -> int | None:
        rows, root = read.db.execute(sql).fetchall(), read.project.root
        return next((row[0] for row in rows if folders.followed(root, *row[1:]) == workdir), None)

    if number := first_here(_UNRESOLVED):
        gate = gates.get(read.db, number)
        if gate.decision is None:
            message = (
                "A run changed files in this folder that it was not allowed to change. No work "
                f"is done here until the owner answers {gate.name} of {gate.goal_id}."
            )
            return Gated("gated", message, subject=gate.id)
        message = f"This folder still holds the change that the owner rejected in {gate.name}."
        return Gated("gated", message, PUT_BACK, gate.id)
    if for_proof and first_here(_IN_MID_CYCLE):
        from loopx_kernel.capabilities.runs.records import RUNNER
        from loopx_kernel.system import locks

        # If a runner died, its worker may have left a trespass that nobody has seen yet.
        if read.actor.id != RUNNER and not locks.is_held(locks.runner_file(read.project.root)):
            message = (
                "A run died in this folder, and the files that its worker changed have not "
                "been checked yet."
            )
            return Gated("runner_died", message, CLEAR_UP)
    return None
