"""The one path by which something seen outside changes state.

It is seen and judged outside any transaction. The kernel then accepts or refuses what is proposed
against the state as it is by now, and the log says which.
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
    """Accept the proposal, unless `apply` raises a refusal. Then only that is recorded."""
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
