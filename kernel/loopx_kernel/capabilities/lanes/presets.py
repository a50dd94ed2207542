"""Makes a preset's rounds, each time that its monitor falls due."""

from functools import partial

from loopx_kernel.capabilities.lanes import store, subjects
from loopx_kernel.capabilities.lanes.flow import Flow
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.reads import read_all
from loopx_kernel.capabilities.lanes.store import StartedLane
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import gates
from loopx_kernel.core.transaction import Round, Transaction
from loopx_kernel.model.readback import Readback


def look(tx: Transaction, monitor: Todo) -> Round | None:
    """Read what a round needs. Call it outside any transaction, since it may ask git or GitHub."""
    with tx.db.reading():
        found = store.latest(tx.db, goal_id=monitor.goal_id, schedule=monitor.number)
    if not found:
        return None
    preset, plan = found[0], Plan.of(found[0])
    readback, seen = read_all(tx, preset.goal_id, plan), subjects.at_start(plan, tx.project.workdir)
    return readback, partial(recur, preset=preset, monitor=monitor, readback=readback, seen=seen)


def recur(
    tx: Transaction, preset: StartedLane, monitor: Todo, readback: Readback, seen: subjects.Seen
) -> Todo | None:
    """Start one round, however many were missed. Returns its first card."""
    if reason := _make_way(tx, preset, readback):
        tx.add_evidence(monitor, "note", reason)
        return None
    plan = Plan.of(preset)
    plan.learn(readback.facts)
    flow = Flow.insert(tx, preset.goal_id, plan, digest=readback.digest, round_of=preset.id)
    flow.advance(seen)
    made = flow.cards()
    tx.add_evidence(
        monitor, "note", f"Made {', '.join(todo.name for todo in made)}: {readback.text}"
    )
    return made[0]


def _make_way(tx: Transaction, preset: StartedLane, readback: Readback) -> str | None:
    """Drop the last round if nobody has touched it, so that rounds never pile up.

    Returns the reason not to start a new round, or None.
    """
    if last := store.last_round(tx.db, preset):
        flow = Flow(tx, last)
        cards = flow.cards()
        waiting = [todo for todo in cards if not todo.is_closed]
        if waiting and any(_is_touched(tx, todo) for todo in cards):
            return f"Skipped: the last round is still under way, at {waiting[0].id}."
        if last.digest == readback.digest and (waiting or readback.facts):
            return "Nothing new since the last round."
        flow.drop(waiting, "Overtaken by the next round.")
        store.update(tx.db, last.id, digest=None)
    return None if readback.text else "Nothing to report."


def _is_touched(tx: Transaction, todo: Todo) -> bool:
    """Whether dropping the card would throw away someone's work or the owner's decision."""
    was_claimed = todo.lease_version > 0
    is_answered = any(gate.decision for gate in gates.on_todo(tx.db, todo.number))
    return was_claimed or is_answered or todo.status != "open"
