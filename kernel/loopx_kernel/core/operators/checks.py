"""Running a todo's check, and recording what came of it."""

from collections.abc import Callable

from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.records import Evidence, Todo
from loopx_kernel.core.model.refusals import CheckFailed, Conflict, NotFound, Unproven
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import authority, moves, proof
from loopx_kernel.core.store import log, todos
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.model.readback import Probe

Output = Callable[[str], None]


def require_no_hold(read: Reading, workdir: str) -> None:
    with read.db.reading():
        if refusal := read.hold_on(workdir, for_proof=True):
            raise refusal


def require_may_run(tx: Transaction) -> None:
    if tx.db.is_writing:
        raise Conflict("check_in_batch", "A check cannot run inside a transaction.")
    # Refuse here if the sandbox is missing. Later it would look like a failed check.
    if tx.caller.confine:
        tx.caller.confine(["true"], tx.project.workdir)


def run(
    tx: Transaction, number: int, workdir: str, on_output: Output | None, *, is_trial: bool
) -> Evidence:
    """Run the check and record it, unless the todo closed or changed holder meanwhile."""
    from loopx_kernel.core.operators.proposals import propose
    from loopx_kernel.system import check

    def require_in_hand(todo: Todo) -> None:
        moves.require_open(todo)
        tx.require(authority.HOLD, todo)

    with tx.db.reading():
        todo = todos.get(tx.db, number)
        require_in_hand(todo)
        goal = tx.goal(todo.goal_id)
        command = proof.check_for(todo, goal)
        if command is None:
            raise NotFound("no_check", f"{todo.name} has no check command to run.", subject=todo.id)
        known_writes = log.writes_of_check(tx.db, goal.id, command)
    probe = Probe(command, workdir, goal.check_seconds, tx.caller.confined_to(workdir), on_output)
    is_sandboxed = tx.caller.confine is not None and tx.caller.confine_is_sandbox
    passed, text, output, tree, writes = check.run(probe, known_writes, is_sandboxed=is_sandboxed)

    def record(todo: Todo) -> Evidence:
        require_in_hand(todo)
        is_excused = is_trial or tx.actor.is_owner or passed is None
        facts = {
            "command": command,
            "tree": tree,
            "workdir": workdir,
            "output": mask_output(output),
        }
        result = tx.add_evidence(
            todo, "check", summary(text, 600), passed, is_trial=is_excused, writes=writes, **facts
        )
        tx.write_back(todo)
        return result

    transition = "check_passed" if passed else "check_failed"
    return propose(
        tx,
        number,
        summary(text),
        record,
        capability="check",
        provider="command",
        transition=transition,
    )


def require_pass(read: Reading, result: Evidence) -> str:
    """Return the tree that the check passed on, or raise `CheckFailed`."""
    if result.passed:
        return result.tree or ""
    with read.db.reading():
        todo = todos.get(read.db, result.todo)
        tries = proof.tries_left(*read.judged_turns(todo))
    message = f"{todo.name} is not done: {summary(result.text).rstrip('.')}."
    if result.passed is None:
        raise Unproven(
            "check_required",
            message,
            "Try again when nothing else is changing the files or stopping the check.",
            todo.id,
        )
    if read.actor.is_owner:
        refusal = CheckFailed("check_failed", message, "Fix the work and try again.", todo.id)
    else:
        message, remedy = f"{message} {proof.tries_in_words(tries)}", remedies.TRY_CHECK
        refusal = CheckFailed("check_failed", message, remedy if tries else "", todo.id)
    refusal.output = result.output or ""
    raise refusal
