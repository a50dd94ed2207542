"""Claims, and the leases that they carry."""

import time
from collections.abc import Callable, Iterable, Sequence

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import Actor, Fence, Goal, Todo, TodoRef, Turn
from loopx_kernel.core.model.refusals import Conflict, Gated, Stopped
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.reading import Caller, Reading
from loopx_kernel.core.rules import authority, budget, claims, moves, proof
from loopx_kernel.core.store import todos, turns
from loopx_kernel.core.transaction import Inquiry, Operators, Transaction, Trees, operator
from loopx_kernel.model.record import Record


class Claim(Record):
    todo: Todo
    turn: Turn | None
    """The turn that it opened. The owner's claims open none."""
    is_replay: bool


class Admission:
    """Asks the capabilities whether a todo may be claimed, which may need work outside a write."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._admitted: set[int] = set()
        self._trees: Trees = {}

    def allows(self, todo: Todo) -> bool:
        """Whether the todo may be claimed now. If not, call `look_into` and try again."""
        return todo.number in self._admitted or not self._inquiries(todo)

    def look_into(self, ref: TodoRef) -> None:
        """Run the capabilities' inquiries, outside any transaction.

        They admit or hold back the todo.
        """
        with self._tx.db.reading():
            todo = self._tx.todo(ref)
            inquiries = self._inquiries(todo)
        if steps := [inquire() for inquire in inquiries]:
            with self._tx.writing():
                if all(step(self._tx) for step in steps):
                    self._admitted.add(todo.number)

    def _inquiries(self, todo: Todo) -> list[Inquiry[bool]]:
        tx = self._tx
        return [found for ask in tx.joins.may_claim if (found := ask(tx, todo, self._trees))]


def require_claimable(read: Reading, todo: Todo, globs: Sequence[str] | None = None) -> None:
    claims.require_claimable(read.claimant(read.goal(todo.goal_id)), read.candidate(todo, globs))


def take(
    tx: Transaction,
    todo: Todo,
    ttl_seconds: int | None = None,
    key: str | None = None,
    write_scope: Sequence[str] = (),
) -> Claim:
    """Take the lease, and open a turn for an agent.

    A repeated turn id replays the earlier claim.
    """
    if replay := replayed_turn(tx, todo):
        return replay
    goal, is_mine = tx.goal(todo.goal_id), todo.holder == tx.actor.id
    seconds = goal.lease_seconds if ttl_seconds is None else inputs.lease_seconds(ttl_seconds)
    key = inputs.name(key, "lease key") if key is not None else todo.lease_key if is_mine else None
    globs = todo.lease_scope if is_mine else todo.write_scope
    globs = _with_scope(goal, todo, write_scope) if write_scope else globs
    require_claimable(tx, todo, globs)
    if not tx.actor.is_owner and (hold := tx.hold_on(tx.project.workdir)):
        raise hold
    if todo.stuck and not tx.actor.is_owner:
        message = (
            f"{todo.name} has used all its tries, so the owner must decide whether it goes on."
        )
        raise Conflict("todo_stuck", message, subject=todo.id)
    tx.clear_the_way(todo, globs)
    is_same_lease = is_mine and key == todo.lease_key
    lease = {
        "holder": tx.actor.id,
        "leased_at": todo.leased_at if is_same_lease else tx.now,
        "lease_expires": tx.now + seconds,
        "lease_seconds": seconds,
        "lease_version": todo.lease_version + (not is_same_lease),
        "lease_key": key,
        "lease_scope": globs,
    }
    before = {name: getattr(todo, name) for name in lease}
    opens = {} if tx.actor.is_owner else {"turn": turns.last_id(tx.db) + 1}
    tx.log(events.LEASE_CLAIMED, todo, todo.title, before=before, after=lease, **opens)
    turn = None if tx.actor.is_owner else open_turn(tx, goal, todo)
    todos.update(tx.db, todo.number, **lease, last_turn=turn.id if turn else None)
    return Claim(tx.reassess(todo.number), turn, False)


def begin_work(tx: Transaction, todo: Todo) -> None:
    """Tell the capabilities that work is starting.

    Not for a claim made just to report or finish.
    """
    for on_claim in tx.joins.on_claim:
        on_claim(tx, todo)


def replayed_turn(read: Reading, ref: TodoRef | None) -> Claim | None:
    """The earlier claim, if the caller repeats a turn id. A replay grants nothing new."""
    named = read.caller.turn_instance_id
    if named is None:
        return None
    asked = None if ref is None else read.todo(ref)
    goal = read.goal(asked.goal_id if asked else None)
    turn = turns.with_instance_id(read.db, goal.id, read.actor.id, named)
    if turn is None:
        return None
    if turn.todo is None or (asked and asked.number != turn.todo):
        message = f"Turn {turn.instance_id} was opened for another todo."
        raise Conflict("turn_instance_reused", message, "Use a new turn id for each turn.")
    todo = todos.get(read.db, turn.todo)
    if turn.settled_at is None and not todo.is_closed:
        # A stale wake-up must not be told to carry on with work that has been stopped.
        claims.require_workable(read.claimant(goal), read.candidate(todo))
        if todo.holder != read.actor.id:
            raise authority.not_holder(read.actor, todo)
    return Claim(todo, turn, True)


def take_again(tx: Transaction, todo: Todo) -> Todo:
    """Open another turn for more work. With a quick retry, both count as one try towards stuck."""
    last = tx.last_turn(todo)
    todo, turn, _ = take(tx, todo)
    if last and turn and proof.is_quick_retry(last, tx.now):
        turns.update(tx.db, last, excused=True)
        turns.update(tx.db, turn, retries=last.retries + 1)
    return tx.reassess(todo.number)


def open_turn(tx: Transaction, goal: Goal, todo: Todo) -> Turn:
    """Reserve a slot, if the budget has one."""
    if refusal := budget.exhaustion(tx.quota(goal), tx.now):
        raise refusal
    row = {
        "goal_id": goal.id,
        "budget_id": goal.budget_id,
        "todo": todo.number,
        "agent": tx.actor.id,
        "instance_id": tx.caller.turn_instance_id,
        "started_at": tx.now,
        "workdir": tx.project.workdir,
        "files_since": time.time(),
        "stuck_limit": tx.caller.stuck_limit or goal.stuck_limit,
    }
    turn = tx.turn(tx.db.insert("turns", row))
    if refusal := budget.exhaustion(tx.quota(goal), tx.now):
        tx.log_stop(goal, refusal.message)
    return turn


def _with_scope(goal: Goal, todo: Todo, write_scope: Iterable[str]) -> tuple[str, ...]:
    from loopx_kernel.core.rules import scope

    extra = inputs.write_scope(write_scope)
    scope.require_within(extra, goal.write_scope)
    return tuple(dict.fromkeys(todo.write_scope + extra))


class Leases(Operators):
    def claim(
        self,
        ref: TodoRef | None = None,
        *,
        ttl_seconds: int | None = None,
        key: str | None = None,
        write_scope: Iterable[str] = (),
        expected_version: int | None = None,
        capabilities: Sequence[str] = (),
        preview: bool = False,
    ) -> Claim:
        """Claim a todo, or the best runnable one. An agent's claim opens a turn.

        `capabilities` are declared with it. A `preview` keeps neither them nor the claim.
        """
        globs = inputs.names(write_scope, "write scope")

        def declare() -> None:
            if capabilities:
                from loopx_kernel.core.operators.agents import Agents

                Agents(self.tx).declare(capabilities)

        if globs:
            with self.tx.writing(preview=preview):
                declare()
                if widened := self._widen(ref, globs, key, expected_version):
                    return widened
        return self._claim(ref, declare, expected_version, ttl_seconds, key, globs, preview)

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
        tx = self.tx
        key, globs = inputs.name(key, "lease key"), inputs.names(write_scope, "write scope")

        def repeated() -> Claim | None:
            todo = tx.todo(ref)
            if todo.live_holder(tx.now) != tx.actor.id or todo.lease_key is None:
                authority.require_fence(todo, Fence(version=expected_version))
                return None
            authority.require_fence(todo, Fence(key))
            goal = tx.goal(todo.goal_id)
            is_same_scope = set(_with_scope(goal, todo, globs)) == set(todo.lease_scope)
            if ttl_seconds not in (None, todo.lease_seconds) or not is_same_scope:
                message = (
                    f"The key {key} was already used for a lease with a different length or write "
                    "scope."
                )
                raise Conflict("idempotency_key_reuse", message, subject=todo.id)
            moves.require_goal_active(goal)
            tx.require_unhindered(todo)
            return Claim(todo, tx.last_turn(todo), True)

        return self._claim(ref, repeated, expected_version, ttl_seconds, key, globs)

    def _claim(
        self,
        ref: TodoRef | None,
        first: Callable[[], Claim | None],
        expected_version: int | None,
        ttl_seconds: int | None,
        key: str | None,
        globs: Sequence[str],
        preview: bool = False,
    ) -> Claim:
        """Claim in a write that starts by calling `first`, which returns the claim if it is a
        repeat."""
        tx, admission = self.tx, Admission(self.tx)
        Housekeeping(tx).catch_up(ref)
        while True:
            with tx.writing(preview=preview):
                if replay := first() or replayed_turn(tx, ref):
                    return replay
                todo = self._best() if ref is None else tx.todo(ref)
                if admission.allows(todo):
                    claim = take(tx, todo, ttl_seconds, key, globs)
                    authority.require_fence(todo, Fence(version=expected_version))
                    begin_work(tx, claim.todo)
                    return claim
                require_claimable(tx, todo)
            admission.look_into(todo)

    def _best(self) -> Todo:
        from loopx_kernel.core.views.decision import decide

        decision = decide(self.tx)
        if decision.todo:
            return decision.todo
        moves.require_goal_active(decision.goal)
        if decision.state == "gated":
            raise Gated("gated", decision.reason, subject=decision.subject)
        no_work = Stopped("no_work", decision.reason, decision.remedy or "", decision.subject)
        raise budget.exhaustion(decision.quota, self.tx.now) or no_work

    def _widen(
        self, ref: TodoRef | None, globs: Sequence[str], key: str | None, version: int | None
    ) -> Claim | None:
        """Add paths to a lease in mid-turn, without opening a turn.

        None if this is an ordinary claim.
        """
        tx = self.tx
        todo = tx.own_todo() if ref is None else tx.todo(ref)
        turn = tx.last_turn(todo) if todo else None
        if not (todo and turn and turn.settled_at is None and key in (None, todo.lease_key)):
            return None
        is_own = todo.live_holder(tx.now) == turn.agent == tx.actor.id
        is_named = tx.caller.turn_instance_id in (None, turn.instance_id)
        asked = _with_scope(tx.goal(todo.goal_id), todo, globs)
        wider = inputs.names((*todo.lease_scope, *asked), "write scope")
        if not (is_own and is_named) or wider == todo.lease_scope:
            return None
        require_claimable(tx, todo, wider)
        authority.require_fence(todo, Fence(version=version))
        tx.clear_the_way(todo, wider)
        todo = tx.change(events.LEASE_WIDENED, todo, ", ".join(globs), lease_scope=wider)
        return Claim(todo, turn, False)

    def _held(self, ref: TodoRef | None) -> Todo:
        todo = self.tx.todo_or_own(ref)
        if todo.holder is None or todo.is_handed_on:
            raise authority.not_holder(self.tx.actor, todo)
        self.tx.require(authority.HOLD, todo)
        return todo

    def _term(self, todo: Todo, ttl_seconds: int | None) -> dict[str, object]:
        given = todo.lease_seconds or 0 if ttl_seconds is None else ttl_seconds
        seconds = inputs.lease_seconds(given)
        return {
            "lease_seconds": seconds,
            "lease_expires": self.tx.now + seconds,
            "lease_version": todo.lease_version + 1,
        }

    @operator
    def renew(self, ref: TodoRef | None = None, *, ttl_seconds: int | None = None) -> Todo:
        """Extend the lease without reporting anything. It opens no turn."""
        todo = self._held(ref)
        self.tx.log(events.LEASE_RENEWED, todo, todo.title)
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
        tx, todo, to = self.tx, self._held(ref), inputs.agent_id(to)
        require_claimable(tx.acting_as(Caller(Actor(to))), todo._replace(holder=to), ())
        key = None if key is None else inputs.name(key, "lease key")
        lease = {"holder": to, "leased_at": tx.now, "lease_key": key}
        lease |= self._term(todo, ttl_seconds)
        return tx.change(events.LEASE_TRANSFERRED, tx.write_back(todo), f"to {to}", **lease)

    @operator
    def release(self, ref: TodoRef | None = None, reason: str = "") -> Todo:
        """Give a todo up. The owner can take back anyone's, and its holder's writes then fail."""
        tx, todo, reason = self.tx, self.tx.todo_or_own(ref), inputs.body(reason, "reason")
        if todo.holder is None:
            authority.require_fence(todo, tx.caller.fence or Fence())
            return todo
        tx.require(authority.WRITE_BACK, todo)
        if todo.holder == tx.actor.id:
            return tx.release(tx.write_back(todo), reason)
        text = reason or f"from {todo.holder}"
        return tx.change(events.LEASE_TAKEN_BACK, todo, text, last_turn=None, **moves.NO_LEASE)
