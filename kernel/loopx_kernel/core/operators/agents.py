"""The roster, and what agents say about themselves."""

from collections.abc import Iterable

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Agent
from loopx_kernel.core.operators.base import Operators
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import goals


class Agents(Operators):
    @operator
    def register(self, agent_ids: Iterable[str], capabilities: Iterable[str] = ()) -> list[str]:
        """Put agents on the roster, which from then on admits no others. Returns those changed."""
        authority.require_owner(self.actor, "change the roster")
        goal = self._goal()
        granted = inputs.names(capabilities, "capability")
        changed = []
        for agent_id in map(inputs.agent_id, inputs.names(agent_ids, "agent id")):
            known = goals.agent(self.db, goal.id, agent_id)
            if known and known.on_roster and set(granted) <= set(known.capabilities):
                continue
            self._grant(goal.id, agent_id, known, granted, on_roster=True)
            self._log("agent_registered", goal, agent_id, capabilities=granted)
            changed.append(agent_id)
        if changed:
            self.db.update("goals", {"id": goal.id}, {"roster_fixed": True})
            self._project_goals()
        return changed

    @operator
    def unregister(self, agent_ids: Iterable[str]) -> list[str]:
        """Take agents off the roster. Once it is empty, any agent may join again."""
        authority.require_owner(self.actor, "change the roster")
        goal = self._goal()
        roster = {agent.id for agent in goals.agents(self.db, goal.id) if agent.on_roster}
        changed = [name for name in inputs.names(agent_ids, "agent id") if name in roster]
        for agent_id in changed:
            goals.save_agent(self.db, goal.id, agent_id, on_roster=False)
            self._log("agent_unregistered", goal, agent_id)
        self.db.update("goals", {"id": goal.id}, {"roster_fixed": len(roster) > len(changed)})
        self._project_goals()
        return changed

    def declare(self, capabilities: Iterable[str]) -> None:
        """Say all that this agent can do. Saying the same again writes nothing."""
        authority.require_agent(self.actor, "declare capabilities")
        declared = inputs.names(capabilities, "capability")
        with self.project.reading():
            goal = self._goal()
            known = goals.agent(self.db, goal.id, self.actor.id)
        if known and set(declared) == set(known.capabilities):
            return
        with self.project.writing():
            self._log("agent_declared", goal, ", ".join(declared))
            self._grant(goal.id, self.actor.id, None, declared)

    def _grant(
        self,
        goal_id: str,
        agent_id: str,
        known: Agent | None,
        new: tuple[str, ...],
        **fields: object,
    ) -> None:
        capabilities = tuple(dict.fromkeys((known.capabilities if known else ()) + new))
        goals.save_agent(self.db, goal_id, agent_id, capabilities=capabilities, **fields)
        for capability in new:
            self.session.housekeeping.wake(f"capacity_available:{capability}", goal_id)

    @operator
    def acknowledge_schedule(self, rrule: str | None) -> bool:
        """Record the rule that the host's timer follows, or None if setting it failed.

        Returns whether that is news.
        """
        authority.require_agent(self.actor, "acknowledge a schedule")
        goal = self._goal()
        if rrule is not None:
            rrule = inputs.name(rrule, "recurrence rule").removeprefix("RRULE:")
        known = goals.agent(self.db, goal.id, self.actor.id)
        if known and known.acked_rrule == rrule:
            return False
        self._log("schedule_acknowledged", goal, rrule or "the timer could not be set", quiet=True)
        goals.save_agent(self.db, goal.id, self.actor.id, acked_rrule=rrule)
        return True
