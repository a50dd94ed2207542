"""The rounds of a preset. Its monitor keeps the time, and calls `read` and then `recur`."""

from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.capabilities.lanes.flow import Flow
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.reads import read_all
from loopx_kernel.capabilities.lanes.store import StartedLane
from loopx_kernel.capabilities.monitors.records import Monitor
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.store import gates
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.core.views.reader import Views
from loopx_kernel.model.readback import Readback


def read(tx: Transaction, monitor: Monitor) -> Readback:
    """Outside any transaction, since it may ask git or GitHub."""
    project = tx.project
    with project.reading():
        preset = lanes.scheduled_by(project.db, monitor.todo)
        goal = Views(tx).goal()
    if preset is None:
        return Readback.failed("no preset uses this monitor; see `loopx preset apply`")
    return read_all(project, goal, Plan.of(preset))


def recur(tx: Transaction, monitor: Monitor, readback: Readback) -> Todo | None:
    """One round, however many were missed. Returns its first card."""
    preset = lanes.scheduled_by(tx.project.db, monitor.todo)
    assert preset is not None
    said, first = _next_round(tx, preset, readback)
    tx.add_evidence(monitor.todo, "note", said)
    return first


def _next_round(
    tx: Transaction, preset: StartedLane, readback: Readback
) -> tuple[str, Todo | None]:
    """Rounds never pile up: a new one replaces an untouched one, and waits for any other."""
    last = lanes.last_round(tx.project.db, preset)
    if last:
        flow = Flow(tx, last)
        cards = flow.cards()
        waiting = [todo for todo in cards if not todo.is_closed]
        if waiting and any(_is_touched(tx, todo) for todo in cards):
            return f"Skipped: the last round is still under way, at {waiting[0].id}.", None
        if last.digest == readback.digest and (waiting or readback.facts):
            return "Nothing new since the last round.", None
        flow.drop(waiting, "Overtaken by the next round.")
        tx.project.db.update("lanes", {"id": last.id}, {"digest": None})
    if not readback.text:
        return "Nothing to report.", None
    plan = Plan.of(preset)
    plan.learn(readback.facts)
    flow = Flow.insert(tx, preset.goal_id, plan, digest=readback.digest, round_of=preset.id)
    flow.advance()
    made = flow.cards()
    return f"Made {', '.join(todo.id for todo in made)}: {readback.text}", made[0]


def _is_touched(tx: Transaction, todo: Todo) -> bool:
    """Dropping such a card would throw away someone's work, or a decision of the owner's."""
    was_claimed = todo.lease_version > 0
    is_answered = any(gate.decision for gate in gates.on_todo(tx.project.db, todo.number))
    return was_claimed or is_answered or todo.status != "open"
