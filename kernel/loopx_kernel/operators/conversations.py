"""Whether an agent's conversation goes on when its reply ends.

It goes on only if the agent has moved since the last look, be that a prompt or a stop. So a
conversation that never took a turn is never captured, and one that gets nowhere is let go.
"""

from typing import NamedTuple

from loopx_kernel.area import operator, view
from loopx_kernel.model.decision import Decision
from loopx_kernel.model.records import Todo, Turn
from loopx_kernel.operators.base import Operators
from loopx_kernel.store import conversations, goals, todos, turns
from loopx_kernel.store.conversations import Sighting


class Continuation(NamedTuple):
    decision: Decision
    brief: str | None = None
    """None if the conversation should end."""
    is_reminder: bool = False
    """The brief is that of a turn which has yet to report."""


class Conversations(Operators):
    @view
    def goal_id(self) -> str | None:
        """The open goal that this agent last worked on or started, unless one was named."""
        if self.session.goal_id is not None:
            return self.session.goal_id
        turn = self._latest_turn()
        touched = []
        for goal in goals.every(self.db):
            if goal.status not in ("active", "paused"):
                continue
            if turn and turn.goal_id == goal.id:
                touched.append((turn.started_at, goal.id))
            elif goal.created_by == self.actor.id:
                touched.append((goal.created_at, goal.id))
        return max(touched)[1] if touched else None

    @view
    def speaker(self) -> str | None:
        """Conversations may share an agent's name. Only this one of them is in its loop."""
        return conversations.speaker(self.db, self.actor.id)

    def hand_to(self, conversation: str) -> None:
        """Make this conversation the agent's speaker."""
        if self.speaker() != conversation:
            with self.project.writing():
                conversations.save_speaker(self.db, self.actor.id, conversation)

    @view
    def todo_in_hand(self) -> Todo | None:
        """The todo of the agent's open turn, unless it has since been lost or held back."""
        turn = self._latest_turn()
        todo = todos.find(self.db, turn.todo or 0) if turn and turn.settled_at is None else None
        return todo if todo and (todo.holder, todo.stage) == (self.actor.id, "running") else None

    @view
    def open_brief(self) -> str | None:
        """The brief of the agent's open turn, if that may go on."""
        todo, views = self.todo_in_hand(), self.session.views
        # The turn has its slot already, even if that was the last.
        if todo and views.decision(todo.number).state in ("ready", "throttled", "capped"):
            return views.brief(todo.number)
        return None

    @operator
    def invite(self, *, once_planned: bool) -> None:
        """The user asked for the loop: the next stop opens a turn, even if none came before."""
        first = todos.next_number(self.db) if once_planned else 0
        conversations.save(self.db, self.actor.id, self._sighting()._replace(invited_from=first))

    def step_aside(self) -> None:
        """The user asked for something else, so what the agent did before no longer counts."""
        if self._has_news():
            with self.project.writing():
                self._look()

    def stop(self, *, may_continue: bool) -> Continuation | None:
        """The reply has ended. None if the conversation is not in the loop, or has not moved."""
        if not self._has_news():
            return None
        with self.project.writing():
            seen, now = conversations.last_sighting(self.db, self.actor.id), self._sighting()
            turn = self._latest_turn() if now != seen._replace(invited_from=None) else None
            is_invited = seen.invited_from is not None and (
                todos.next_number(self.db) > seen.invited_from
            )
            continuation = self._after(turn, may_continue) if turn or is_invited else None
            self._look()
        return continuation

    def _after(self, turn: Turn | None, may_continue: bool) -> Continuation | None:
        if turn and not turn.written_back:
            decision = self.session.views.decision(turn.todo)
            if brief := self.open_brief():
                return Continuation(decision, brief, is_reminder=True)
            return None if decision.should_run else Continuation(decision)
        if turn and turn.settled_at is None:
            self.session.turns.settle(turn.todo)
        if turn and not (turn.progressed or turn.failed):
            return None
        if turn and self.goal_id() is None:
            return None  # Its goal has closed, and nobody asked it to take up another.
        if not may_continue:
            return Continuation(self.session.turns.should_run())
        started = self.session.turns.start()
        return Continuation(started.decision, started.brief)

    def end(self) -> None:
        """The conversation has closed. Its claim would hold up the next one until it lapsed."""
        while held := self._held():
            self.session.leases.release(held, "Its conversation ended")

    @view
    def _held(self) -> int | None:
        turn = self._latest_turn()
        todo = todos.best_held_by(self.db, turn.goal_id, self.actor.id) if turn else None
        return todo.number if todo else None

    def _latest_turn(self) -> Turn | None:
        return turns.latest_by(self.db, None, self.actor.id)

    def _sighting(self) -> Sighting:
        turn = self._latest_turn()
        return Sighting(turn.id, turn.settled_at is not None) if turn else Sighting()

    @view
    def _has_news(self) -> bool:
        return conversations.last_sighting(self.db, self.actor.id) != self._sighting()

    def _look(self) -> None:
        conversations.save(self.db, self.actor.id, self._sighting())
