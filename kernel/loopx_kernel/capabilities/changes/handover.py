"""A change's moves between its agent, the owner and the queue. Each runs inside a write.

While a change waits, the kernel holds its todo's lease. So the card is in Running, nobody else
can claim it, and its write scope stays reserved.
"""

from loopx_kernel.capabilities.changes import records, store
from loopx_kernel.core.model.records import KERNEL, Gate, Todo
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.operators.completion import close
from loopx_kernel.core.rules import moves
from loopx_kernel.core.store import gates, log, todos, turns
from loopx_kernel.core.transaction import Transaction

_FOR_GOOD = 100 * 365 * 86_400


def hand_on(
    tx: Transaction, todo: Todo, author: str | None, *, needs_review: bool = False, why: str = ""
) -> None:
    goal, todo = tx.goal(todo.goal_id), tx.write_back(todo, progressed=True)
    fields = {"phase": "queued", "moved_at": tx.now, "author": author, "reason": "", "output": None}
    bound_for = {"branch": goal.branch, "commit_id": None} if goal.branch else {}
    change = store.save(tx, todo.number, **fields, **bound_for, gate=None)
    todo = _hold(tx, todo, change.size)
    if needs_review:
        ask_review(tx, todo, why)


def ask_review(tx: Transaction, todo: Todo, why: str = "") -> None:
    change, said = store.get(tx, todo.number), log.latest(tx.db, [todo.number], "observation")
    parts = (why, change.tree and change.size, said and clip(said.text, 8_000))
    question, context = (
        f"Accept {todo.name} {summary(todo.title)}?",
        "\n\n".join(filter(None, parts)),
    )
    gate = tx.as_kernel(todo.goal_id).open_gate("review", question, holds=[todo], context=context)
    store.save(tx, todo.number, phase="queued", gate=gate.number)


def _hold(tx: Transaction, todo: Todo, text: str) -> Todo:
    lease = {"holder": KERNEL.id, "leased_at": tx.now, "lease_key": None}
    lease |= {"lease_seconds": _FOR_GOOD, "lease_expires": tx.now + _FOR_GOOD}
    version = todo.lease_version + 1
    todo = tx.change(records.CHANGE_HANDED_ON, todo, text, **lease, lease_version=version)
    store.save(tx, todo.number, place=log.last_event_id(tx.db))
    return todo


def send_back(
    tx: Transaction, todo: Todo, reason: str, output: str | None = None, was_overtaken: bool = False
) -> Todo:
    """Return the change to the todo's next agent.

    A send-back by the kernel counts towards stuck, unless other work only got there first.
    """
    if (change := store.find(tx, todo.number)) and change.intent:
        message = f"{todo.name} is landing at this moment."
        raise Conflict("change_landing", message, "Try again when it has landed.", todo.id)
    output = output and mask_output(output)
    store.save(tx, todo.number, phase="sent_back", moved_at=tx.now, reason=reason, output=output)
    if todo.is_handed_on or todo.is_closed:  # Its earlier conflicts were resolved.
        store.save(tx, todo.number, conflicts=())
    tx.log(records.CHANGE_SENT_BACK, todo, reason, reason=reason)
    withdraw_review(tx, todo, "Sent back.")
    if tx.actor != KERNEL or was_overtaken:
        todos.update(tx.db, todo.number, **tx.fresh_start(overrule=False))
    elif turn := tx.last_turn(todo):
        turns.update(tx.db, turn, failed=True)
    # Record the reason, so that the stuck gate shows it.
    if (todo := tx.reassess(todo.number)).stuck:
        tx.add_evidence(todo, "blocker", reason, output=output)
    if todo.is_closed:
        moves.require_goal_open(tx.goal(todo.goal_id))
        return tx.move(moves.REOPEN, todo, "sent back", **tx.fresh_start(overrule=True))
    return tx.release(todo, "sent back") if todo.is_handed_on else todo


def withdraw_review(tx: Transaction, todo: Todo, note: str) -> None:
    """Close the change's open review, so that the owner is not asked about it in vain."""
    change = store.find(tx, todo.number)
    if change and change.gate and gates.get(tx.db, change.gate).decision is None:
        from loopx_kernel.core.operators.gates import Gates

        store.save(tx, todo.number, gate=None)
        Gates(tx if tx.actor.is_owner else tx.as_kernel(todo.goal_id)).reject(change.gate, note)


def act_on_review(tx: Transaction, gate: Gate) -> None:
    for todo in gates.held_todos(tx.db, gate.number):
        change = store.find(tx, todo.number)
        if change is None or change.gate != gate.number or todo.is_closed:
            continue
        if gate.decision == "reject":
            if not gate.note:
                message, advice = "Sending a change back needs a reason.", "Say what should change."
                raise InvalidInput("reason_required", message, advice, gate.id)
            send_back(tx, todo, gate.note)
            continue
        moves.require(moves.COMPLETE, todo)
        store.save(tx, todo.number, moved_at=tx.now)
        if (branch := tx.goal(todo.goal_id).branch) and change.files:
            # The goal may have been given its branch while the change waited.
            store.save(tx, todo.number, branch=branch, commit_id=None)
            _hold(tx, todo, change.size)
        else:
            tx.require_unhindered(todo)
            store.save(tx, todo.number, phase="unlanded")
            close(tx, todo, change.author or tx.actor.id)
