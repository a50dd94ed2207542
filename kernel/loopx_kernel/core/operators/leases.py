"""Claims, and the leases that they carry."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Fence, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import Conflict, Gated, Stopped
from loopx_kernel.core.operators.base import NO_LEASE, Operators
from loopx_kernel.core.rules import authority, budget, readiness
from loopx_kernel.core.store import goals, todos, turns
from loopx_kernel.core.views.decision import Decider


class Claim(NamedTuple):
    todo: Todo
    turn: Turn | None
    """The turn that it opened. The owner's claims open none."""
    is_replay: bool


class Leases(Operators):
    def claim(
        self,
        ref: TodoRef | None = None,
        *,
        ttl_seconds: int | None = None,
        key: str | None = None,
        write_scope: Iterable[str] = (),
        expected_version: int | None = None,
    ) -> Claim:
        """Claim a todo, or the best runnable one. An agent's claim opens a turn."""
        write_scope = inputs.names(write_scope, "write scope")
        if write_scope and (widened := self._widen(ref, write_scope, key, expected_version)):
            return widened
        self.session.housekeeping.catch_up(ref)
        while True:
            with self.project.writing():
                if replay := self._replay(ref):
                    return replay
                todo = self._best() if ref is None else self._todo(ref)
                self._require_claimable(todo)
                authority.require_fence(todo, Fence(version=expected_version))
                if self._lane_admits(todo):
                    return self._take(todo, ttl_seconds, key, write_scope)

    @operator
    def _widen(
        self, ref: TodoRef | None, globs: Sequence[str], key: str | None, version: int | None
    ) -> Claim | None:
        """Reserving more paths in mid-turn is part of that turn. None if this is not that."""
        todo = self._own_todo() if ref is None else self._todo(ref)
        turn = self._last_turn(todo) if todo else None
        if not (todo and turn and turn.settled_at is None and key in (None, todo.lease_key)):
            return None
        is_own = todo.live_holder(self.now) == turn.agent == self.actor.id
        wider = inputs.names((*todo.lease_scope, *self._with_scope(todo, globs)), "write scope")
        is_named = self.session.turn_instance_id in (None, turn.instance_id)
        if not (is_own and is_named) or wider == todo.lease_scope:
            return None
        self._require_claimable(todo._replace(stuck=False))
        authority.require_fence(todo, Fence(version=version))
        self._clear_the_way(todo, wider)
        todo = self._change("lease_widened", todo, ", ".join(globs), lease_scope=wider)
        return Claim(todo, turn, False)

    def _lane_admits(self, todo: Todo) -> bool:
        """False if the todo's lane has just put a gate on it, which is kept."""
        if todo.step is None:
            return True
        from loopx_kernel.capabilities.lanes.steps import admit

        return admit(self.session, todo)

    def _replay(self, ref: TodoRef | None) -> Claim | None:
        """A repeated turn id gives the same claim back and grants nothing new."""
        if self.session.turn_instance_id is None:
            return None
        asked = None if ref is None else self._todo(ref)
        goal_id = asked.goal_id if asked else self._goal().id
        turn = turns.with_instance_id(
            self.db, goal_id, self.actor.id, self.session.turn_instance_id
        )
        if turn is None:
            return None
        if turn.todo is None or (asked and asked.number != turn.todo):
            message = f"Turn {turn.instance_id} was opened for another todo."
            raise Conflict("turn_instance_reused", message, "Give each turn an id of its own.")
        todo = todos.get(self.db, turn.todo)
        if turn.settled_at is None and not todo.is_closed:
            # A stale wake-up must not be told to carry on with work that has been stopped.
            readiness.require_goal_active(self._goal(goal_id))
            self._require_unhindered(todo)
            if todo.holder != self.actor.id:
                raise authority.not_holder(self.actor, todo)
        return Claim(todo, turn, True)

    def _best(self) -> Todo:
        decision = Decider(self.session).decide()
        if decision.todo:
            return decision.todo
        readiness.require_goal_active(decision.goal)
        if decision.state == "gated":
            raise Gated("gated", decision.reason)
        raise budget.exhaustion(decision.quota, self.now) or Stopped("no_work", decision.reason)

    def _require_claimable(self, todo: Todo) -> None:
        goal = self._goal(todo.goal_id)
        readiness.require_goal_open(goal)
        if not self.actor.is_owner:
            readiness.require_goal_active(goal)
        self._require_unhindered(todo)
        readiness.require_free(todo, self.actor, self.now)
        if not self.actor.is_owner:
            self._require_fit(todo, self.actor.id)
            if todo.stuck:
                raise Conflict("todo_stuck", f"{todo.id} is stuck, and goes to the owner.")

    def _require_fit(self, todo: Todo, agent_id: str) -> None:
        agent = goals.agent(self.db, todo.goal_id, agent_id)
        self._require_on_roster(self._goal(todo.goal_id), agent_id)
        if refusal := readiness.misfit(todo, agent_id, agent.capabilities if agent else ()):
            raise refusal

    def _take(
        self, todo: Todo, ttl_seconds: int | None, key: str | None, write_scope: Iterable[str]
    ) -> Claim:
        goal, is_mine = self._goal(todo.goal_id), todo.holder == self.actor.id
        seconds = goal.lease_seconds if ttl_seconds is None else inputs.lease_seconds(ttl_seconds)
        key = (
            inputs.name(key, "lease key")
            if key is not None
            else todo.lease_key
            if is_mine
            else None
        )
        globs = todo.lease_scope if is_mine else todo.write_scope
        if write_scope:
            globs = self._with_scope(todo, write_scope)
        self._clear_the_way(todo, globs)
        is_same_lease = is_mine and key == todo.lease_key
        lease = {
            "holder": self.actor.id,
            "leased_at": todo.leased_at if is_same_lease else self.now,
            "lease_expires": self.now + seconds,
            "lease_seconds": seconds,
            "lease_version": todo.lease_version + (not is_same_lease),
            "lease_key": key,
            "lease_scope": globs,
        }
        before = {name: getattr(todo, name) for name in lease}
        opens = {} if self.actor.is_owner else {"turn": turns.last_id(self.db) + 1}
        self._log(
            "lease_claimed", todo, todo.title, quiet=False, before=before, after=lease, **opens
        )
        turn = None if self.actor.is_owner else self.session.turns._open(goal, todo)
        todo = todos.update(self.db, todo.number, **lease, last_turn=turn.id if turn else None)
        return Claim(self._reassess(todo), turn, False)

    def _with_scope(self, todo: Todo, write_scope: Iterable[str]) -> tuple[str, ...]:
        from loopx_kernel.core.rules import scope

        extra = scope.validate(write_scope)
        scope.require_within(extra, self._goal(todo.goal_id).write_scope)
        return tuple(dict.fromkeys(todo.write_scope + extra))

    def _clear_the_way(self, todo: Todo, globs: Sequence[str]) -> None:
        if not globs:
            return
        rivals = readiness.overlapping(todo, globs, todos.with_scoped_lease(self.db))
        readiness.require_no_overlap(todo, rivals, self.now)
        # Ended for good, so that neither a late write nor a clock set back revives one.
        for rival in rivals:
            kernel = self.session.as_kernel(rival.goal_id).leases
            text = f"{rival.holder}'s lapsed lease made way for {todo.id}"
            kernel._change("lease_superseded", rival, text, last_turn=None, **NO_LEASE)

    def acquire(
        self,
        ref: TodoRef,
        key: str,
        *,
        ttl_seconds: int | None = None,
        write_scope: Iterable[str] = (),
        expected_version: int | None = None,
    ) -> Claim:
        """A claim under an idempotency key: repeating it while the lease lives changes nothing."""
        key, write_scope = inputs.name(key, "lease key"), inputs.names(write_scope, "write scope")
        self.session.housekeeping.catch_up(ref)
        with self.project.writing():
            todo = self._todo(ref)
            if todo.live_holder(self.now) != self.actor.id or todo.lease_key is None:
                authority.require_fence(todo, Fence(version=expected_version))
                return self.claim(ref, ttl_seconds=ttl_seconds, key=key, write_scope=write_scope)
            authority.require_fence(todo, Fence(key))
            same_scope = set(self._with_scope(todo, write_scope)) == set(todo.lease_scope)
            if ttl_seconds not in (None, todo.lease_seconds) or not same_scope:
                message = f"The key {key} was used for a lease with other terms."
                raise Conflict("idempotency_key_reuse", message)
            readiness.require_goal_active(self._goal(todo.goal_id))
            self._require_unhindered(todo)
            return Claim(todo, self._last_turn(todo), True)

    def _held(self, ref: TodoRef | None) -> Todo:
        todo = self._todo_or_own(ref)
        if todo.holder is None:
            raise authority.not_holder(self.actor, todo)
        self._require_writer(todo)
        return todo

    def _term(self, todo: Todo, ttl_seconds: int | None) -> dict[str, object]:
        seconds = inputs.lease_seconds(
            todo.lease_seconds or 0 if ttl_seconds is None else ttl_seconds
        )
        return {
            "lease_seconds": seconds,
            "lease_expires": self.now + seconds,
            "lease_version": todo.lease_version + 1,
        }

    @operator
    def renew(self, ref: TodoRef | None = None, *, ttl_seconds: int | None = None) -> Todo:
        """Extend the lease without reporting anything. It opens no turn."""
        todo = self._held(ref)
        self._log("lease_renewed", todo, todo.title, quiet=True)
        return todos.update(self.db, todo.number, **self._term(todo, ttl_seconds))

    @operator
    def transfer(
        self,
        ref: TodoRef | None,
        to: str,
        *,
        key: str | None = None,
        ttl_seconds: int | None = None,
    ) -> Todo:
        """Hand a lease to a peer that could have claimed the todo itself."""
        todo, to = self._held(ref), inputs.agent_id(to)
        peer = self.project.as_agent(to, todo.goal_id).leases
        peer._require_claimable(todo._replace(holder=to, stuck=False))
        key = None if key is None else inputs.name(key, "lease key")
        todo = self._write_back(todo)
        lease = {"holder": to, "leased_at": self.now, "lease_key": key} | self._term(
            todo, ttl_seconds
        )
        return self._change("lease_transferred", todo, f"to {to}", **lease)

    @operator
    def release(self, ref: TodoRef | None = None, reason: str = "") -> Todo:
        """Give a todo up. The owner can take back anyone's, and its holder's writes then fail."""
        todo, reason = self._todo_or_own(ref), inputs.body(reason, "reason")
        if todo.holder is None:
            if self.session.fence:
                authority.require_fence(todo, self.session.fence)
            return todo
        self._require_writer(todo)
        if todo.holder != self.actor.id:
            text = reason or f"from {todo.holder}"
            return self._change("lease_taken_back", todo, text, last_turn=None, **NO_LEASE)
        return self._change("lease_released", self._write_back(todo), reason, **NO_LEASE)
