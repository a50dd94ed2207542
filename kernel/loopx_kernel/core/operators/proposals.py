"""The one path by which an outside observation changes state.

The caller observes and judges outside any transaction, and proposes a change. The kernel accepts or
refuses the proposal against the current state, and logs which it did.
"""

from collections.abc import Callable
from typing import TypeVar

from loopx_kernel.core.model import events
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import Refusal, StoreUnavailable
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Transaction

_Result = TypeVar("_Result")


def propose(
    tx: Transaction, number: int, headline: str, apply: Callable[[Todo], _Result], **facts: str
) -> _Result:
    """Apply a proposal and log it as accepted. If `apply` refuses, log only the refusal."""
    with tx.writing():
        todo = todos.get(tx.db, number)
        try:
            with tx.writing():
                tx.log(events.PROPOSAL_ACCEPTED, todo, headline, **facts)
                return apply(todo)
        except StoreUnavailable:
            raise
        except Refusal as error:
            refusal, text = error, f"{headline}: {error.message}"
            tx.log(events.PROPOSAL_REFUSED, todo, text, code=refusal.code, **facts)
    raise refusal
