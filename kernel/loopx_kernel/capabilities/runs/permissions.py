"""A worker's request that only the owner can grant. The answer binds later workers on the todo."""

from loopx_kernel.core.model.records import Gate, Todo
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.store import gates
from loopx_kernel.core.store.database import Database
from loopx_kernel.core.transaction import Transaction

ALLOW, GO_WITHOUT = "Allow", "Go on without it"


def ask(tx: Transaction, todo: Todo, request: str) -> Gate:
    context = (
        f'Only "{ALLOW}" grants it, for this request on this todo. With any other answer the next '
        f"worker is refused it, and is told what you said. Reject to block {todo.name}."
    )
    return tx.open_gate(
        "permission",
        f"The worker on {todo.name} asks to {summary(request, 300)}",
        options=(ALLOW, GO_WITHOUT),
        holds=[todo],
        context=context,
        output=request,
    )


def answers(db: Database, number: int) -> dict[str, bool]:
    """Whether each request was allowed, by the latest answer about it."""
    return {
        gate.output or "": gate.decision == "approve" and gate.choice == ALLOW
        for gate in reversed(gates.on_todo(db, number))
        if gate.kind == "permission" and gate.decision
    }
