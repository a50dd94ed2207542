"""Whether a conversation continues when its reply ends.

Each prompt and each stop saves a bookmark of the agent's latest turn. The conversation continues
only if the agent has moved past that bookmark. So a conversation that never took a turn is not
drawn into the loop, and one that makes no progress is let go.

Most hooks find nothing to do, so the core's operators are imported only where they are used.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopx_kernel.capabilities.conversations import store
from loopx_kernel.capabilities.conversations.names import Conversations
from loopx_kernel.capabilities.conversations.store import Conversation
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import Actor, Todo, Turn
from loopx_kernel.core.model.refusals import Conflict
from loopx_kernel.core.model.times import span
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.store import goals, log, todos, turns
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.model.record import Record

if TYPE_CHECKING:
    from loopx_kernel.core.operators.turns import Turns

# Each wait for a background job in a row. A job that never ends excuses no more turns than this.
_WAIT_SECONDS = (600, 1_200, 2_400, 4_800, 9_600)

Bookmark = tuple[int | None, bool, int | None]
"""The latest turn's id, whether it is settled, and the todo number from which `invite` applies."""


class Continuation(Record):
    decision: Decision
    brief: str | None = None
    """None if the conversation should end."""
    is_reminder: bool = False
    """The brief reminds the agent of an open turn that has not reported yet."""


class ConversationLoop(Operators):
    @view
    def todo_in_hand(self) -> Todo | None:
        """The todo of the agent's open turn, unless it has since been lost or held back."""
        turn = self._latest_turn()
        return self._todo_held_in(turn) if turn and turn.settled_at is None else None

    @view
    def open_brief(self) -> str | None:
        """The brief of the agent's open turn, if that may go on."""
        todo = self.todo_in_hand()
        # The turn has its slot already, even if that was the last.
        if todo and self._decision(todo.number).state in ("ready", "throttled", "capped"):
            from loopx_kernel.core.views.brief import Briefer

            return Briefer(self.tx).brief(todo.number)
        return None

    @view
    def is_steered(self) -> bool:
        """Whether the agent is in a turn that may go on, on a todo with notes from the owner."""
        todo = self.todo_in_hand()
        return bool(todo and todo.steered and self.open_brief())

    @operator
    def invite(self, *, once_planned: bool) -> None:
        """The user asked for the loop: the next stop opens a turn, even if none came before."""
        self._look(invited_from=todos.next_number(self.db) if once_planned else 0)

    def step_aside(self) -> None:
        """The user asked for something else, so forget the agent's earlier progress."""
        with self.db.reading():
            has_news = self._bookmark() != self._position()
        if has_news:
            with self.tx.writing():
                self._look()

    def stop(self, *, may_continue: bool, jobs: Sequence[str] = ()) -> Continuation | None:
        """Decide what follows a reply, given the jobs that still run in the background.

        Returns None if the conversation is not in the loop, or has not moved past its bookmark.
        """
        with self.db.reading():
            seen, now, idle = self._bookmark(), self._position(), self._idle_turn()
            has_job_ended = not set(self._own().waits_for) <= set(jobs)
        if has_job_ended:
            self.stop_waiting()
        if idle and idle.todo and idle.written_back and (seen != now or jobs):
            from loopx_kernel.core.operators.workplace import credit_for_files

            if credit := credit_for_files(self.tx, idle.todo):
                with self.tx.writing():
                    credit(self.tx)
        if idle and jobs and (idle.written_back or seen == now):
            self._wait_for(jobs)
        return None if seen == now else self._go_on(seen, may_continue)

    def _go_on(self, seen: Bookmark, may_continue: bool) -> Continuation | None:
        with self.db.reading():
            turn = self._latest_turn() if seen[:2] != self._position()[:2] else None
            is_invited = seen[2] is not None and todos.next_number(self.db) > seen[2]
        if turn and self._has_said_nothing(turn):
            self._answer(seen)
            return self._reminder(turn)
        if turn and (request := self._request_for_report(turn, seen)):
            return request
        # If the agent's goal has closed, do not move it to another that nobody asked for.
        wants_more = (
            (turn.progressed or turn.failed) and Conversations(self.tx).goal_id()
            if turn
            else is_invited
        )
        if turn and turn.settled_at is None:
            _turns(self.tx).settle(turn.todo)
        if wants_more and may_continue:
            with _turns(self.tx).starting() as started:
                self._answer(seen)
            return Continuation(started.decision, _turns(self.tx).briefed(started).brief)
        self._answer(seen)
        # Only look. Asking for work would find the turn's cost missing just before the host reports
        # it.
        return Continuation(self._decision()) if wants_more else None

    @operator
    def _answer(self, seen: Bookmark) -> None:
        """Handle this stop once.

        With the adapter installed for user and project, two hooks fire.
        """
        if self._bookmark() != seen:
            raise Conflict("stop_answered", "Another hook has answered this stop.")
        self._look()

    @view
    def _has_said_nothing(self, turn: Turn) -> bool:
        """Trying the check or widening a scope writes back, but is no report."""
        if not turn.written_back:
            return True
        if turn.settled_at is not None or turn.excused or turn.outcome:
            return False
        return self._todo_held_in(turn) is not None and not log.has_report(self.db, turn)

    @view
    def _reminder(self, turn: Turn) -> Continuation | None:
        decision = self._decision(turn.todo)
        if brief := self.open_brief():
            return Continuation(decision, brief, is_reminder=True)
        return None if decision.should_run else Continuation(decision)

    def _request_for_report(self, turn: Turn, seen: Bookmark) -> Continuation | None:
        """Ask for a report if the turn only asked a gate, since the todo's next agent will need
        one."""
        with self.db.reading():
            todo = self.tx.todo_of(turn)
            is_owed = turn.settled_at is None and log.has_asked(self.db, turn)
            if not (todo and is_owed) or log.has_report(self.db, turn):
                return None
        from loopx_kernel.core.views.brief import report_command

        self._answer(seen)
        command = report_command(self.tx.actor, todo)
        words = f"Your question is asked. Say how far {todo.name} has got, for whoever goes on"
        return Continuation(self._decision(), f"{words}: {command}", is_reminder=True)

    @operator
    def _wait_for(self, jobs: Sequence[str]) -> None:
        todo = self._todo_held_in(turn := self._idle_turn())
        if turn and todo and (waits := store.waits_in_a_row(self.db, todo)) < len(_WAIT_SECONDS):
            kernel = self.tx.as_kernel(turn.goal_id)
            _turns(kernel).excuse(turn.id, "It waited for a background job")
            self._save(waits_for=tuple(jobs), waits_until=self.tx.now + _WAIT_SECONDS[waits])

    def waiting(self) -> str | None:
        """Why a turn now would be wasted, if the last one waited for a job that still runs."""
        from loopx_kernel.core.operators.leases import Leases

        with self.db.reading():
            left, turn = (self._own().waits_until or 0) - self.tx.now, self._latest_turn()
            is_idle = turn and turn.excused and not (turn.progressed or turn.carried_on)
            todo = self._todo_held_in(turn) if left > 0 and is_idle else None
            if todo is None or self.tx.caller.goal_id not in (None, todo.goal_id):
                return None
            if not self._decision(todo.number).should_run:
                return None
        if (todo.lease_expires or 0) - self.tx.now < (todo.lease_seconds or 0) * 0.75:
            Leases(self.tx).renew(todo.number)
        return f"{todo.name} waits for a background job, until it ends or for {span(left)} more."

    def stop_waiting(self) -> None:
        with self.db.reading():
            is_waiting = self._own().waits_until is not None
        if is_waiting:
            with self.tx.writing():
                self._save(waits_for=(), waits_until=None)

    def end(self, conversation: str) -> None:
        """Release a closed conversation's claims, which would otherwise block others until they
        lapse."""
        plain = Conversations(self.tx).plain_name()
        with self.db.reading():
            if store.get(self.db, plain).speaker not in (None, conversation):
                return  # The conversation continues under another id.
            names = store.holders(self.db, plain)
        for name in names:
            if name.partition("@")[0] == plain:
                self._release_all(name)

    @operator
    def _release_all(self, agent: str) -> None:
        from loopx_kernel.core.operators.leases import Leases

        for goal in goals.every(self.db):
            while todo := todos.best_held_by(self.db, goal.id, agent):
                leases = Leases(self.tx.acting_as(Caller(Actor(agent), goal.id)))
                leases.release(todo.number, "Its conversation ended")

    def _decision(self, todo: int | None = None) -> Decision:
        from loopx_kernel.core.views.decision import decide

        return decide(self.tx, todo)

    def _idle_turn(self) -> Turn | None:
        """The latest turn, if it has shown nothing and its todo is still the agent's."""
        turn = self._latest_turn()
        is_idle = turn and not (turn.progressed or turn.failed or turn.excused)
        return turn if is_idle and self._todo_held_in(turn) else None

    def _todo_held_in(self, turn: Turn | None) -> Todo | None:
        todo = self.tx.todo_of(turn)
        return todo if todo and (todo.holder, todo.stage) == (self.tx.actor.id, "running") else None

    def _latest_turn(self) -> Turn | None:
        return turns.latest_by(self.db, None, self.tx.actor.id)

    def _own(self) -> Conversation:
        return store.get(self.db, self.tx.actor.id)

    def _save(self, **fields: object) -> None:
        store.save(self.db, self.tx.actor.id, **fields)

    def _bookmark(self) -> Bookmark:
        own = self._own()
        return own.seen_turn, own.seen_settled, own.invited_from

    def _position(self) -> Bookmark:
        """The bookmark for the agent's current state."""
        turn = self._latest_turn()
        return (turn.id, turn.settled_at is not None, None) if turn else (None, False, None)

    def _look(self, invited_from: int | None = None) -> None:
        turn, is_settled, _ = self._position()
        self._save(seen_turn=turn, seen_settled=is_settled, invited_from=invited_from)


def _turns(tx: Transaction) -> "Turns":
    from loopx_kernel.core.operators.turns import Turns

    return Turns(tx)
