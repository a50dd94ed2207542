"""May another turn run, and on what?"""

from loopx_kernel.capabilities.runs.trespasses import Trespasses
from loopx_kernel.core.area import Area, view
from loopx_kernel.core.model.decision import Decision, LoopState, Quota, Tally
from loopx_kernel.core.model.records import Agent, Gate, Goal, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import Gated, Refusal, Stopped
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.rules import authority, budget, readiness, schedule
from loopx_kernel.core.store import gates, goals, messages, todos, turns

_Finding = tuple[LoopState, str, Todo | None]


class Decider(Area):
    """For the owner, it decides as for an agent that fits every todo."""

    @view
    def quota(self, goal: Goal) -> Quota:
        limits = goals.budget(self.db, goal.budget_id)
        start = self.now - limits.window_seconds
        spent, unsettled = turns.spent_since(self.db, limits.id, start)
        must_return = max(spent - limits.allowed_slots + 1, 1)
        began = turns.start_of_slot(self.db, limits.id, start, must_return) if spent else None
        returns_at = began and began + limits.window_seconds
        return Quota(limits, spent, unsettled, returns_at, *goals.has_figures(self.db, limits.id))

    @view
    def decide(self, ref: TodoRef | None = None, workdir: str | None = None) -> Decision:
        """`workdir` is where the work would be done: by default, where the caller is."""
        asked = None if ref is None else self._todo(ref)
        goal, now = self._goal(asked.goal_id if asked else None), self.now
        agent_id = None if self.actor.is_owner else self.actor.id
        agent = goals.agent(self.db, goal.id, self.actor.id)
        if agent_id:
            authority.require_on_roster(goal, agent_id, agent)
        quota = self.quota(goal)
        stopping = gates.stopping(self.db, goal.id, agent_id)
        gate = stopping or gates.oldest_for(self.db, goal.id, agent_id)
        turn, tally = self._named_turn(goal), todos.tally(self.db, goal.id, now)
        # A turn that was let in has its slot already.
        state, reason, todo = (
            _stopped(goal, stopping)
            or (self._resumed(turn, asked, agent) if turn else _over_budget(quota, now))
            or (self._judge(asked, agent) if asked else self._pick(goal, agent, gate, tally))
        )
        if todo and (hold := Trespasses(self.session).hold_on(workdir or self.project.workdir)):
            state, reason, todo = "gated", str(hold), None
        if asked and asked.open_gates and not stopping:
            gate = next(g for g in gates.on_todo(self.db, asked.number) if g.decision is None)
        wake_at = (
            quota.returns_at if state == "throttled" else todos.next_wake(self.db, goal.id, now)
        )
        hint = schedule.hint(state, goal, wake_at, agent.acked_rrule if agent else None, now)
        counts = todos.stage_counts(self.db, goal.id)
        due = todos.due_monitor(self.db, goal.id, now)
        return Decision(state, reason, goal, todo, gate, due, quota, hint, counts, tally, now)

    def _named_turn(self, goal: Goal) -> Turn | None:
        named = self.session.turn_instance_id
        return turns.with_instance_id(self.db, goal.id, self.actor.id, named) if named else None

    def _resumed(self, turn: Turn, asked: Todo | None, agent: Agent | None) -> _Finding:
        todo = todos.find(self.db, turn.todo or 0)
        is_going = todo and todo.holder == turn.agent and turn.settled_at is None
        if todo and is_going and (asked is None or asked.number == todo.number):
            return self._judge(todo, agent)
        return (
            "held",
            f"Turn {summary(turn.instance_id or '')} is over; a new one needs a new id.",
            None,
        )

    def _judge(self, todo: Todo, agent: Agent | None) -> _Finding:
        """The decision on one todo: what a claim of it would meet."""
        state: LoopState = "waiting"
        try:
            holding = gates.on_todo(self.db, todo.number)
            readiness.require_unhindered(todo, holding, todos.dependencies(self.db, todo.number))
            state = "held"
            readiness.require_free(todo, self.actor, self.now)
            self._require_fit(todo, agent, todos.with_scoped_lease(self.db))
        except Refusal as refusal:
            return "gated" if isinstance(refusal, Gated) else state, refusal.message, None
        return self._ready(todo)

    def _require_fit(self, todo: Todo, agent: Agent | None, scoped: list[Todo]) -> None:
        if not self.actor.is_owner:
            capabilities = agent.capabilities if agent else ()
            if refusal := readiness.misfit(todo, self.actor.id, capabilities):
                raise refusal
        rivals = readiness.overlapping(todo, todo.write_scope, scoped)
        readiness.require_no_overlap(todo, rivals, self.now)

    def _ready(self, todo: Todo) -> _Finding:
        return (
            "ready",
            f"{todo.id} is {'yours' if todo.holder == self.actor.id else 'ready'}.",
            todo,
        )

    def _pick(self, goal: Goal, agent: Agent | None, gate: Gate | None, tally: Tally) -> _Finding:
        """The caller's own claim first; then by priority and rank, lapsed claims included."""
        scoped = todos.with_scoped_lease(self.db)
        misfits: list[Refusal] = []

        def fits(todo: Todo) -> bool:
            try:
                self._require_fit(todo, agent, scoped)
            except Refusal as refusal:
                misfits[1:] = [refusal]
                return False
            return True

        own = None if self.actor.is_owner else todos.best_held_by(self.db, goal.id, self.actor.id)
        if own and fits(own):
            return self._ready(own)
        agent_id = None if self.actor.is_owner else self.actor.id
        candidates = (
            todos.ready_candidates(self.db, goal.id, agent_id),
            todos.lapsed(self.db, goal.id, self.now, "agent"),
        )
        if found := [todo for each in candidates if (todo := next(filter(fits, each), None))]:
            return self._ready(min(found, key=lambda t: (t.priority, t.rank, t.number)))
        return self._nothing_to_run(goal, gate, misfits, tally)

    def _nothing_to_run(
        self, goal: Goal, gate: Gate | None, misfits: list[Refusal], tally: Tally
    ) -> _Finding:
        if gate and not (self.actor.is_owner and tally.running):
            return "gated", readiness.gated("The remaining work", gate).message, None
        if monitor := todos.due_monitor(self.db, goal.id, self.now):
            report = f"look, and tell `loopx quota monitor-poll {monitor.id}`"
            step = "run `loopx monitor poll`" if todos.has_provider(self.db, monitor) else report
            return "waiting", f"Monitor {monitor.id} is due: {step}.", None
        if misfits:
            return "held", f"Nothing ready is free to take: {misfits[0].message}", None
        if tally.ready:
            return "held", "What is ready is assigned to other agents.", None
        if tally.running:
            return (
                "held",
                f"All runnable work is claimed ({plural(tally.running, 'todo')}).",
                None,
            )
        if waiting := tally.waiting + tally.needs_you - messages.unread(self.db, goal.id):
            what = "blocked, deferred, watched or the owner's"
            return "waiting", f"What is left is {what} ({plural(waiting, 'todo')}).", None
        return "idle", _nothing_open(tally), None


def _nothing_open(tally: Tally) -> str:
    if tally.dropped:
        return f"No todo is open: {tally.done:,} done, {tally.dropped:,} dropped."
    return "Every todo is done." if tally.done else "The goal has no todos yet."


def _stopped(goal: Goal, gate: Gate | None) -> _Finding | None:
    try:
        readiness.require_goal_active(goal)
    except Stopped as refusal:
        return "paused" if goal.status == "paused" else "closed", refusal.message, None
    if gate:
        return "gated", readiness.gated(gate.agent or f"Goal {goal.id}", gate).message, None
    return None


def _over_budget(quota: Quota, now: float) -> _Finding | None:
    refusal = budget.exhaustion(quota, now)
    if refusal is None:
        return None
    return "capped" if refusal.code == "capped" else "throttled", refusal.message, None
