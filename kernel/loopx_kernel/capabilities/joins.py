"""Where each capability joins the core.

Every tick comes through here. So each function first checks cheaply whether its capability is
involved, and imports the capability only if it is.
"""

import os
from collections.abc import Iterator
from functools import partial

from loopx_kernel.core.model import events
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Gate, Goal, Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.transaction import Inquiry, Joins, Keeper, Round, Step, Transaction, Trees
from loopx_kernel.system.location import outermost

_WORTH_A_NOTICE = (events.GATE_ASKED, events.LOOP_STOPPED, events.GOAL_PAUSED, events.GOAL_FINISHED)
_IN_THE_REGISTRY = (
    *(events.GOAL_STARTED, events.GOAL_CONFIGURED, events.GOAL_PAUSED, events.GOAL_RESUMED),
    *(events.GOAL_FINISHED, events.GOAL_ARCHIVED, events.GOAL_REOPENED, events.GOAL_RESTORED),
    *(events.AGENT_REGISTERED, events.AGENT_UNREGISTERED),
)


def _trespass(read: Reading, workdir: str, for_proof: bool) -> Refusal | None:
    if not read.db.value("SELECT 1 FROM runs LIMIT 1"):
        return None
    from loopx_kernel.capabilities.runs import trespasses

    return trespasses.hold_on(read, workdir, for_proof=for_proof)


def _step_approval(tx: Transaction, todo: Todo, trees: Trees) -> Inquiry[bool] | None:
    if todo.step is None:
        return None
    from loopx_kernel.capabilities.lanes import store

    if not store.needs_approval(tx.db, todo):
        return None
    from loopx_kernel.capabilities.lanes import steps

    return partial(steps.approval, tx, todo, trees)


def _step_proof(tx: Transaction, todo: Todo, evidence: str | None) -> Inquiry[str] | None:
    if todo.step is None:
        return None
    from loopx_kernel.capabilities.lanes import steps

    return partial(steps.proof, tx, todo, evidence)


def _preset_round(tx: Transaction, monitor: Todo) -> Round | None:
    from loopx_kernel.capabilities.lanes import presets

    return presets.look(tx, monitor)


def _monitor_condition(read: Reading, todo: Todo, kind: str, subject: str) -> str | None:
    from loopx_kernel.capabilities.monitors import waits

    return waits.condition(read, todo, kind, subject)


def _expired_monitors(read: Reading, goal: Goal) -> Iterator[Step[object]]:
    due = "SELECT 1 FROM todos INDEXED BY todos_by_wake WHERE goal_id = ? AND wake_at <= ?"
    if read.db.value(due, goal.id, read.now):
        from loopx_kernel.capabilities.monitors import waits

        yield from waits.expiries(read, goal)


def _closed_monitor(tx: Transaction, todo: Todo) -> None:
    if todo.kind == "monitor":
        from loopx_kernel.capabilities.monitors import waits

        waits.ask_about_sleepers(tx, todo)


def _change_begins(tx: Transaction, todo: Todo) -> None:
    sql = "SELECT phase = 'working' AND coalesce(workdir, ?) = ? FROM changes WHERE todo = ?"
    if not tx.db.value(sql, tx.project.root, tx.project.workdir, todo.number) and _has_git(tx):
        tx.project.after_commit(f"change {todo.number}", partial(_begin_change, tx, todo.number))


def _begin_change(tx: Transaction, number: int) -> None:
    """A separate step, so that other writers do not wait for the import."""
    from loopx_kernel.capabilities.changes import recording

    recording.begin(tx, number)


def _change_keeper(tx: Transaction, todo: Todo) -> Keeper | None:
    goal = tx.goal(todo.goal_id)
    if not (goal.branch or goal.review or _has_git(tx)):
        return None
    from loopx_kernel.capabilities.changes import recording

    return recording.keeper(tx, todo)


def _has_git(tx: Transaction) -> bool:
    return (
        os.path.exists(f"{outermost(tx.project.root)}/.git")
        or tx.project.root != tx.project.workdir
    )


def _reviewed_work_is_there(tx: Transaction, gate: Gate) -> None:
    if gate.kind == "review":
        from loopx_kernel.capabilities.changes import presence

        presence.require_present(tx, gate)


def _review_answered(tx: Transaction, gate: Gate) -> None:
    if gate.kind == "review":
        from loopx_kernel.capabilities.changes import handover

        handover.act_on_review(tx, gate)


def _review_overtaken(tx: Transaction, todo: Todo) -> None:
    if todo.open_gates:
        from loopx_kernel.capabilities.changes import handover

        handover.withdraw_review(tx, todo, f"{todo.name} was {todo.status}.")


def _objection_while_waiting(tx: Transaction, todo: Todo, reason: str) -> None:
    """Send a waiting change back.

    Its agent has gone, so another worker must act on the objection.
    """
    if todo.is_handed_on:
        from loopx_kernel.capabilities.changes import handover

        handover.send_back(tx, todo, reason)


def _change_given_up(tx: Transaction, todo: Todo) -> None:
    sql = "SELECT phase = 'working' AND NOT is_aside FROM changes WHERE todo = ?"
    if todo.status == "dropped" and not tx.actor.is_owner and tx.db.value(sql, todo.number):
        from loopx_kernel.capabilities.changes import recording

        record = partial(recording.record_given_up, tx, todo)
        tx.project.after_commit(f"change {todo.number}", record)


def _change_in_brief(read: Reading, todo: Todo) -> Iterator[str]:
    sql = (
        "SELECT 1 FROM changes WHERE todo IN (?1, ?2, ?3) AND iif(todo = ?1, "
        "reason <> '' OR lacks <> '[]' OR files, is_aside AND files AND NOT is_landed)"
    )
    if read.db.value(sql, todo.number, todo.parent, todo.follows):
        from loopx_kernel.capabilities.changes import briefing

        yield from briefing.lines(read, todo)


def _new_branch(tx: Transaction, goal: Goal, kind: EventKind, _event_id: int) -> None:
    """Create the branch as soon as it is set, so that agents can start their worktrees from it."""
    if goal.branch and tx.actor.is_owner and kind in (events.GOAL_STARTED, events.GOAL_CONFIGURED):
        tx.project.after_commit(f"branch {goal.id}", partial(_open_branch, tx.as_kernel(goal.id)))


def _open_branch(tx: Transaction) -> None:
    from loopx_kernel.capabilities.changes import catching_up
    from loopx_kernel.capabilities.changes.landing import Landing

    with tx.db.reading():
        goal = tx.goal()
    catching_up.with_new_branch(tx, goal)
    Landing(tx).tip()


def _notice(tx: Transaction, goal: Goal, kind: EventKind, event_id: int) -> None:
    if goal.notify_command and kind in _WORTH_A_NOTICE:
        from loopx_kernel.capabilities.notices.operators import enqueue

        enqueue(tx, event_id)


def _registry(tx: Transaction, _goal: Goal, kind: EventKind, _event_id: int) -> None:
    if kind in _IN_THE_REGISTRY:
        from loopx_kernel.capabilities import registry

        registry.write_after_commit(tx.project)


JOINS = Joins(
    may_work_in=[_trespass],
    may_claim=[_step_approval],
    is_proven=[_step_proof],
    on_claim=[_change_begins],
    on_complete=[_change_keeper],
    may_approve=[_reviewed_work_is_there],
    on_answer=[_review_answered],
    on_objection=[_objection_while_waiting],
    in_brief=[_change_in_brief],
    may_defer=[_monitor_condition],
    chores=[_expired_monitors],
    on_due=[_preset_round],
    on_close=[_change_given_up, _review_overtaken, _closed_monitor],
    on_event=[_new_branch, _notice, _registry],
)
