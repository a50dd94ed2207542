"""Where claims and completions meet lanes. Most claims of a step import nothing more than this."""

from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store.database import Database
from loopx_kernel.session import Session


def has_gate(db: Database, todo: Todo) -> bool:
    """Whether the todo is a step that needs the owner's approval, and is otherwise free to run."""
    is_free = todo.stage not in ("waiting", "done")
    return todo.step is not None and is_free and lanes.has_gate(db, *lanes.parse_step_key(todo))


def admit(session: Session, todo: Todo) -> bool:
    """False if the step lacked a valid approval, and has now been held back."""
    if not has_gate(session.project.db, todo):
        return True
    from loopx_kernel.capabilities.lanes.flow import Flow

    flow, step = Flow.around(session, todo)
    return flow.admit(step, todo)


def prove(session: Session, todo: Todo, evidence: str | None) -> object:
    """Read and judge a step's evidence. Nothing is written."""
    from loopx_kernel.capabilities.lanes.step_proof import prove_step

    return prove_step(session, todo, evidence)


def conclude(session: Session, todo: Todo, proof: object) -> str:
    """Move the lane on from a step that is done. Returns its judgment, if there was one."""
    from loopx_kernel.capabilities.lanes.flow import Flow, Proof

    assert isinstance(proof, Proof)
    flow, step = Flow.around(session, todo)
    return flow.conclude(step, todo, proof)
