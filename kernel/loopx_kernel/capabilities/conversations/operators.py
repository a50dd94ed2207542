"""Who a conversation is, and whether it goes on when its reply ends.

It goes on only if the agent has moved since the last look, be that a prompt or a stop. So a
conversation that never took a turn is never captured, and one that gets nowhere is let go.
"""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.conversations import store as conversations
from loopx_kernel.capabilities.conversations.store import Conversation, Sighting
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.records import Actor, Todo, Turn
from loopx_kernel.core.model.times import span
from loopx_kernel.core.operators.leases import Leases
from loopx_kernel.core.operators.metering import Metering
from loopx_kernel.core.operators.turns import Turns
from loopx_kernel.core.operators.workplace import credit_changed_files
from loopx_kernel.core.reading import Caller, view
from loopx_kernel.core.rules import budget
from loopx_kernel.core.store import goals, todos, turns
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.core.views.reader import Views

# A job that never ends, such as a dev server, excuses this many turns and no more.
_WAIT_SECONDS = (600, 1_200, 2_400, 4_800, 9_600)


class Continuation(NamedTuple):
    decision: Decision
    brief: str | None = None
    """None if the conversation should end."""
    is_reminder: bool = False
    """The brief is that of a turn which has yet to report."""


class Conversations(Operators):
    @view
    def name(self) -> str:
        """The agent that this conversation is, in the caller's worktree."""
        plain = self._own().continues or self.tx.actor.id
        local = conversations.name_in_worktree(plain, self.tx.project.workdir)
        return local if turns.latest_by(self.db, None, local) else plain

    def name_for_work(self, home: str | None = None) -> str:
        """The name under which it takes work here. `home` is where its host says that it is.

        Subagents share their conversation's id. So its plain name belongs to one worktree, and
        work that is asked for in another is taken under a name for that one.
        """
        workdir = self.tx.project.workdir
        with self.db.reading():
            name, plain = self.name(), self._own().continues or self.tx.actor.id
            homes = {home, self._home(plain)} - {None}
        if name != plain or workdir in homes:
            return name
        if not homes and self.db.is_writable():
            with self.tx.writing():  # Two subagents may be asking at once.
                home = self._home(plain) or workdir
                conversations.save(self.db, plain, home=home)
            homes = {home}
        return conversations.name_in_worktree(plain, workdir) if homes - {workdir} else plain

    def plain_name(self) -> str:
        """The agent's name without the part that stands for a worktree."""
        plain = self.tx.actor.id.rpartition("@")[0]
        is_local = (
            conversations.name_in_worktree(plain, self.tx.project.workdir) == self.tx.actor.id
        )
        return plain if is_local else self.tx.actor.id

    def _home(self, agent: str) -> str | None:
        latest = turns.latest_by(self.db, None, agent)
        home = (latest and latest.workdir) or conversations.get(self.db, agent).home
        return home if home and os.path.isdir(home) else None

    @operator
    def succeed(self, old: str, named_agent: str | None = None) -> None:
        """This conversation is the old one under a new id, and goes on as the same agent."""
        name = conversations.get(self.db, old).continues or old
        conversations.save(self.db, self.tx.actor.id, continues=name)
        conversations.save(self.db, name, speaker=self.tx.actor.id)
        if named_agent and conversations.get(self.db, named_agent).speaker == old:
            conversations.save(self.db, named_agent, speaker=self.tx.actor.id)

    @view
    def at_work_here(self, prefix: str) -> list[str]:
        """The agents whose names begin with this, and that hold a todo taken in this worktree."""
        latest = (turns.latest_by(self.db, None, a) for a in conversations.holders(self.db, prefix))
        here = (self.tx.project.workdir, None)
        return [turn.agent for turn in latest if turn and turn.workdir in here]

    @view
    def has_taken_a_turn(self) -> bool:
        return self._latest_turn() is not None

    @view
    def goal_id(self) -> str | None:
        """The open goal that this agent last worked on or started, unless one was named."""
        if self.tx.caller.goal_id is not None:
            return self.tx.caller.goal_id
        turn = self._latest_turn()
        touched = []
        for goal in goals.every(self.db):
            if goal.status not in ("active", "paused"):
                continue
            if turn and turn.goal_id == goal.id:
                touched.append((turn.started_at, goal.id))
            elif goal.created_by == self.tx.actor.id:
                touched.append((goal.created_at, goal.id))
        return max(touched)[1] if touched else None

    @view
    def speaker(self) -> str | None:
        """Conversations may share an agent's name. Only this one of them is in its loop."""
        return self._own().speaker

    def hand_to(self, conversation: str) -> None:
        """Make this conversation the agent's speaker."""
        if self.speaker() != conversation:
            with self.tx.writing():
                self._save(speaker=conversation)

    @view
    def todo_in_hand(self) -> Todo | None:
        """The todo of the agent's open turn, unless it has since been lost or held back."""
        turn = self._latest_turn()
        return self._todo_held_in(turn) if turn and turn.settled_at is None else None

    @view
    def open_brief(self) -> str | None:
        """The brief of the agent's open turn, if that may go on."""
        todo, views = self.todo_in_hand(), Views(self.tx)
        # The turn has its slot already, even if that was the last.
        if todo and views.decision(todo.number).state in ("ready", "throttled", "capped"):
            return views.brief(todo.number)
        return None

    @operator
    def invite(self, *, once_planned: bool) -> None:
        """The user asked for the loop: the next stop opens a turn, even if none came before."""
        first = todos.next_number(self.db) if once_planned else 0
        self._save(**self._sighting()._replace(invited_from=first)._asdict())

    def require_figures(self, *, tokens: bool = True, cost: bool = True) -> None:
        """If a turn would run and a cap needs a figure that the host lacks, ask the owner first."""
        with self.db.reading():
            limits = goals.budget(self.db, self.tx.goal().budget_id)
        missing = budget.unmetered_caps(limits, has_tokens=tokens, has_cost=cost)
        if missing and Turns(self.tx).should_run().should_run:
            Metering(self.tx).require(tokens=tokens, cost=cost)

    @view
    def capped_figures(self) -> set[str]:
        """Which of `tokens` and `cost` an open goal needs its turns to report."""
        live = (goal for goal in goals.every(self.db) if goal.status in ("active", "paused"))
        return {
            figure
            for goal in live
            for figure in budget.unmetered_caps(
                goals.budget(self.db, goal.budget_id), has_tokens=False, has_cost=False
            )
        }

    @view
    def turns(self, ids: Iterable[int]) -> list[Turn]:
        return [turn for each in sorted(set(ids)) if (turn := turns.find(self.db, each))]

    @view
    def turns_after(self, agents: Iterable[str], last: int | None) -> tuple[list[Turn], int]:
        """What these agents have taken since that turn, in any worktree, and the id to ask with."""
        latest = turns.last_id(self.db)
        after = latest if last is None else last
        ids = (each for agent in agents for each in conversations.turn_ids(self.db, agent, after))
        return self.turns(ids), latest

    @view
    def unmetered_turns(self, agents: Iterable[str]) -> list[Turn]:
        found = (conversations.unmetered_turn_ids(self.db, agent) for agent in agents)
        return self.turns(each for ids in found for each in ids)

    def step_aside(self) -> None:
        """The user asked for something else, so what the agent did before no longer counts."""
        if self._has_news():
            with self.tx.writing():
                self._look()

    def stop(self, *, may_continue: bool, jobs: Sequence[str] = ()) -> Continuation | None:
        """The reply has ended, with these jobs still running in the background.

        None if the conversation is not in the loop, or has not moved.
        """
        with self.db.reading():
            has_news, idle, awaited = self._has_news(), self._idle_turn(), self._own().waits_for
        if not set(awaited) <= set(jobs):
            self.stop_waiting()
        if idle and idle.todo and idle.written_back and (has_news or jobs):
            credit_changed_files(self.tx, idle.todo)
        if idle and jobs and (idle.written_back or not has_news):
            self._wait_for(jobs)
        if not has_news:
            return None
        with self.tx.writing():
            seen, now = conversations.last_sighting(self.db, self.tx.actor.id), self._sighting()
            turn = self._latest_turn() if now != seen._replace(invited_from=None) else None
            is_invited = seen.invited_from is not None and (
                todos.next_number(self.db) > seen.invited_from
            )
            continuation = self._after(turn, may_continue) if turn or is_invited else None
            self._look()
        return continuation

    def _after(self, turn: Turn | None, may_continue: bool) -> Continuation | None:
        if turn and not turn.written_back:
            decision = Views(self.tx).decision(turn.todo)
            if brief := self.open_brief():
                return Continuation(decision, brief, is_reminder=True)
            return None if decision.should_run else Continuation(decision)
        if turn and turn.settled_at is None:
            Turns(self.tx).settle(turn.todo)
        if turn and not (turn.progressed or turn.failed):
            return None
        if turn and self.goal_id() is None:
            return None  # Its goal has closed, and nobody asked it to take up another.
        if not may_continue:
            # Not a request for work, which would find the turn's cost missing just before it comes.
            return Continuation(Views(self.tx).decision())
        started = Turns(self.tx).start()
        return Continuation(started.decision, started.brief)

    def _idle_turn(self) -> Turn | None:
        """The latest turn, if it has shown nothing and its todo is still the agent's."""
        turn = self._latest_turn()
        is_idle = turn and not (turn.progressed or turn.failed or turn.excused)
        return turn if is_idle and self._todo_held_in(turn) else None

    def _todo_held_in(self, turn: Turn | None) -> Todo | None:
        todo = todos.find(self.db, turn.todo or 0) if turn else None
        return todo if todo and (todo.holder, todo.stage) == (self.tx.actor.id, "running") else None

    @operator
    def _wait_for(self, jobs: Sequence[str]) -> None:
        turn = self._idle_turn()
        todo = self._todo_held_in(turn)
        if turn and todo:
            waits = conversations.waits_in_a_row(self.db, todo)
            if waits < len(_WAIT_SECONDS):
                kernel = self.tx.as_kernel(turn.goal_id)
                Turns(kernel).excuse(turn.id, "It waited for a background job")
                self._save(waits_for=tuple(jobs), waits_until=self.tx.now + _WAIT_SECONDS[waits])

    def waiting(self) -> str | None:
        """Why a turn now would be wasted, if the last one waited for a job that still runs."""
        with self.db.reading():
            left, turn = (self._own().waits_until or 0) - self.tx.now, self._latest_turn()
            is_idle = turn and turn.excused and not (turn.progressed or turn.carried_on)
            todo = self._todo_held_in(turn) if left > 0 and is_idle else None
            if todo is None or self.tx.caller.goal_id not in (None, todo.goal_id):
                return None
            if not Views(self.tx).decision(todo.number).should_run:
                return None
        if (todo.lease_expires or 0) - self.tx.now < (todo.lease_seconds or 0) * 0.75:
            Leases(self.tx).renew(todo.number)
        return f"{todo.id} waits for a background job, until it ends or for {span(left)} more."

    def stop_waiting(self) -> None:
        with self.db.reading():
            is_waiting = self._own().waits_until is not None
        if is_waiting:
            with self.tx.writing():
                self._save(waits_for=(), waits_until=None)

    def end(self, conversation: str) -> None:
        """The conversation has closed. Its claims would hold up the next one until they lapsed."""
        plain = self.plain_name()
        with self.db.reading():
            if conversations.get(self.db, plain).speaker not in (None, conversation):
                return  # It goes on under another id.
            names = conversations.holders(self.db, plain)
        for name in names:
            if name.partition("@")[0] == plain:
                self._release_all(name)

    def _release_all(self, agent: str) -> None:
        with self.tx.writing():
            for goal in goals.every(self.db):
                while todo := todos.best_held_by(self.db, goal.id, agent):
                    leases = Leases(self.tx.acting_as(Caller(Actor(agent), goal.id)))
                    leases.release(todo.number, "Its conversation ended")

    def _own(self) -> Conversation:
        return conversations.get(self.db, self.tx.actor.id)

    def _save(self, **fields: object) -> None:
        conversations.save(self.db, self.tx.actor.id, **fields)

    def _latest_turn(self) -> Turn | None:
        return turns.latest_by(self.db, None, self.tx.actor.id)

    def _sighting(self) -> Sighting:
        turn = self._latest_turn()
        return Sighting(turn.id, turn.settled_at is not None) if turn else Sighting()

    @view
    def _has_news(self) -> bool:
        return conversations.last_sighting(self.db, self.tx.actor.id) != self._sighting()

    def _look(self) -> None:
        self._save(**self._sighting()._asdict())
