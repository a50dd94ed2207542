"""Whether another turn may run, and on what.

The owner is treated as an agent that fits any todo.
"""

from loopx_kernel.core.model import remedies
from loopx_kernel.core.model.decision import Decision, LoopState, Tally
from loopx_kernel.core.model.records import Gate, Goal, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.core.rules import budget, claims, moves, schedule
from loopx_kernel.core.rules.claims import Claimant
from loopx_kernel.core.store import gates, todos, turns
from loopx_kernel.model.record import Record

# The loop state for each refusal code. Any other code is about who holds or may take the todo.
_STATES: dict[str, LoopState] = {
    "paused": "paused",
    "goal_closed": "closed",
    "capped": "capped",
    "throttled": "throttled",
    "gated": "gated",
    "is_gate": "gated",
    "todo_closed": "waiting",
    "todo_blocked": "waiting",
    "todo_deferred": "waiting",
    "unmet_dependency": "waiting",
    "is_parent": "waiting",
}


class _Finding(Record):
    state: LoopState
    code: str
    reason: str
    subject: str | None = None
    remedy: Remedy | None = None
    todo: Todo | None = None


def decide(
    read: Reading,
    ref: TodoRef | None = None,
    *,
    goal: Goal | None = None,
    workdir: str | None = None,
) -> Decision:
    """Decide whether a turn may run. `workdir` is where it would work, by default the caller's."""
    db = read.db
    with db.reading():
        asked = None if ref is None else read.todo(ref)
        goal = goal or read.goal(asked.goal_id if asked else None)
        who, agent_id = read.claimant(goal), None if read.actor.is_owner else read.actor.id
        read.require_on_roster(goal, agent_id)
        quota, tally, now = read.quota(goal), todos.tally(db, goal.id, who.now), who.now
        gate = who.stopped_by or gates.oldest_for(db, goal.id, agent_id)
        due = todos.due_monitor(db, goal.id, now)
        named = read.caller.turn_instance_id
        turn = turns.with_instance_id(db, goal.id, read.actor.id, named) if named else None
        # A turn that was let in has its slot already.
        found = (
            _stopped(who)
            or (_resumed(read, who, turn, asked) if turn else _met(budget.exhaustion(quota, now)))
            or (_judged(read, who, asked) if asked else _pick(read, who, gate, due, tally))
        )
        if found.todo and (hold := read.hold_on(workdir or read.project.workdir)):
            found = _refused(hold)
        if asked and asked.open_gates and not who.stopped_by:
            gate = next(g for g in gates.on_todo(db, asked.number) if g.decision is None)
        is_throttled = found.state == "throttled"
        wake_at = quota.returns_at if is_throttled else todos.next_wake(db, goal.id, now)
        hint = schedule.hint(found.state, goal, wake_at, who.agent and who.agent.acked_rrule, now)
        counts = todos.stage_counts(db, goal.id)
    state, code, reason, subject, remedy, todo = found
    return Decision(
        state, reason, goal, todo, gate, due, quota, hint, counts, now, code, subject, remedy, tally
    )


def _met(refusal: Refusal | None) -> _Finding | None:
    return _refused(refusal) if refusal else None


def _refused(refusal: Refusal) -> _Finding:
    state = _STATES.get(refusal.code, "held")
    return _Finding(state, refusal.code, refusal.message, refusal.subject, refusal.remedy)


def _stopped(who: Claimant) -> _Finding | None:
    try:
        moves.require_goal_active(who.goal)
    except Refusal as refusal:
        return _refused(refusal)
    return _met(who.stopped_by and claims.gated(who.stopped_by))


def _resumed(read: Reading, who: Claimant, turn: Turn, asked: Todo | None) -> _Finding:
    todo = read.todo_of(turn)
    is_going = todo and todo.holder == turn.agent and turn.settled_at is None
    if todo and is_going and (asked is None or asked.number == todo.number):
        return _judged(read, who, todo)
    reason = (
        f"Turn {summary(turn.instance_id or '')} has ended. Use a new turn id to start another."
    )
    return _Finding("held", "turn_over", reason)


def _judged(read: Reading, who: Claimant, todo: Todo) -> _Finding:
    """Whether a claim of this todo would succeed, and if not, why."""
    try:
        claims.require_claimable(who, read.candidate(todo))
    except Refusal as refusal:
        return _refused(refusal)
    reason = f"{todo.name} is {'yours' if todo.holder == who.actor.id else 'ready'}."
    return _Finding("ready", "ready", reason, todo.id, todo=todo)


def _pick(
    read: Reading, who: Claimant, gate: Gate | None, due: Todo | None, tally: Tally
) -> _Finding:
    """Choose a todo: the caller's own claim, or else the best one that is ready or lapsed."""
    db, goal_id, agent_id = read.db, who.goal.id, None if who.actor.is_owner else who.actor.id
    own = todos.best_held_by(db, goal_id, agent_id) if agent_id else None
    misfit, ready = None, []
    for candidates in (
        [own] if own else [],
        todos.ready_candidates(db, goal_id, agent_id),
        todos.lapsed(db, goal_id, who.now, "agent"),
    ):
        for todo in candidates:
            found = _judged(read, who, todo)
            if found.todo and todo is own:
                return found
            if found.todo:
                ready.append(((todo.priority, todo.rank, todo.number), found))
                break
            misfit = misfit or found
    if ready:
        return min(ready)[1]
    if gate and not (who.actor.is_owner and tally.running):
        return _refused(claims.gated(gate, "The remaining work"))
    if due:
        return _Finding(
            "waiting", "monitor_due", f"Monitor {due.name} is due.", due.id, remedies.POLL
        )
    if misfit:
        return misfit._replace(reason=f"No ready todo can be taken: {misfit.reason}")
    return _nothing_to_run(tally, todos.unread_news(db, goal_id))


def _nothing_to_run(tally: Tally, news: int) -> _Finding:
    if tally.ready:
        return _Finding(
            "held", "assigned_to_peer", "Every ready todo is assigned to another agent."
        )
    if tally.running:
        reason = f"All runnable work is claimed ({plural(tally.running, 'todo')})."
        return _Finding("held", "all_claimed", reason)
    if waiting := tally.waiting + tally.needs_you - news:
        what = "blocked, deferred, a monitor or for the owner to do"
        return _Finding(
            "waiting", "all_waiting", f"Every open todo is {what} ({plural(waiting, 'todo')})."
        )
    if tally.dropped:
        reason = f"No todo is open: {tally.done:,} done, {tally.dropped:,} dropped."
        return _Finding("idle", "all_closed", reason)
    if tally.done:
        return _Finding("idle", "all_done", "Every todo is done.")
    return _Finding("idle", "no_todos", "The goal has no todos yet.")
