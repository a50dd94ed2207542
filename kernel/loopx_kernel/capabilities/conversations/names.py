"""Which agent a conversation is, and which goal it is on."""

import os
from zlib import crc32

from loopx_kernel.capabilities.conversations import store
from loopx_kernel.core.reading import view
from loopx_kernel.core.store import goals, turns
from loopx_kernel.core.transaction import Operators, operator


class Conversations(Operators):
    @view
    def name(self) -> str:
        """This conversation's agent name in the caller's worktree."""
        local = self._in_this_worktree(first := self._first_name(self.tx.actor.id))
        return local if turns.latest_by(self.db, None, local) else first

    def name_for_work(self, home: str | None = None) -> str:
        """The name under which the agent takes work here. `home` is the folder that its host
        reports.

        Subagents share their conversation's id. So the plain name belongs to one worktree, and work
        in any other is taken under a name with a suffix for that worktree.
        """
        workdir = self.tx.project.workdir
        with self.db.reading():
            name, plain = self.name(), self._first_name(self.tx.actor.id)
            homes = {home, self._home(plain)} - {None}
        if name != plain or workdir in homes:
            return name
        if not homes and self.db.is_writable():
            with self.tx.writing():  # Two subagents may be asking at once.
                home = self._home(plain) or workdir
                store.save(self.db, plain, home=home)
            homes = {home}
        return self._in_this_worktree(plain) if homes - {workdir} else plain

    def plain_name(self) -> str:
        """The agent's name without the part that stands for a worktree."""
        return self.tx.actor.id.removesuffix(self._in_this_worktree(""))

    def _in_this_worktree(self, agent: str) -> str:
        return f"{agent}@{crc32(self.tx.project.workdir.encode(errors='replace')):08x}"

    def _first_name(self, conversation: str) -> str:
        return store.get(self.db, conversation).continues or conversation

    def _home(self, agent: str) -> str | None:
        latest = turns.latest_by(self.db, None, agent)
        home = (latest and latest.workdir) or store.get(self.db, agent).home
        return home if home and os.path.isdir(home) else None

    @operator
    def succeed(self, old: str, named_agent: str | None = None) -> None:
        """Record that this conversation continues `old` under a new id, as the same agent."""
        name, new = self._first_name(old), self.tx.actor.id
        store.save(self.db, new, continues=name)
        store.save(self.db, name, speaker=new)
        if named_agent and store.get(self.db, named_agent).speaker == old:
            store.save(self.db, named_agent, speaker=new)

    @view
    def at_work_here(self, prefix: str) -> list[str]:
        """The agents whose names begin with this, and that hold a todo taken in this worktree."""
        latest = (turns.latest_by(self.db, None, agent) for agent in store.holders(self.db, prefix))
        return [t.agent for t in latest if t and t.workdir in (self.tx.project.workdir, None)]

    @view
    def goal_id(self) -> str | None:
        """The open goal that this agent last worked on or started, unless one was named."""
        if self.tx.caller.goal_id is not None:
            return self.tx.caller.goal_id
        turn, touched = turns.latest_by(self.db, None, self.tx.actor.id), []
        for goal in goals.every(self.db):
            if goal.is_open and turn and turn.goal_id == goal.id:
                touched.append((turn.started_at, goal.id))
            elif goal.is_open and goal.created_by == self.tx.actor.id:
                touched.append((goal.created_at, goal.id))
        return max(touched)[1] if touched else None

    @view
    def speaker(self) -> str | None:
        """The conversation that is in this agent's loop, since several may share one agent name."""
        return store.get(self.db, self.tx.actor.id).speaker

    def hand_to(self, conversation: str) -> None:
        """Make this conversation the agent's speaker."""
        if self.speaker() != conversation:
            with self.tx.writing():
                store.save(self.db, self.tx.actor.id, speaker=conversation)
