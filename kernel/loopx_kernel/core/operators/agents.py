"""The roster, and what agents say about themselves."""

from collections.abc import Iterable

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.rules import authority
from loopx_kernel.core.store import goals
from loopx_kernel.core.transaction import Operators, operator


class Agents(Operators):
    @operator
    def register(self, agent_ids: Iterable[str], capabilities: Iterable[str] = ()) -> list[str]:
        """Put agents on the roster, which from then on admits no others. Returns those changed."""
        self.tx.require(authority.CHANGE_ROSTER)
        goal, granted, changed = self.tx.goal(), inputs.names(capabilities, "capability"), []
        for agent_id in map(inputs.agent_id, inputs.names(agent_ids, "agent id")):
            known = goals.agent(self.db, goal.id, agent_id)
            had = known.capabilities if known else ()
            if not (known and known.on_roster and set(granted) <= set(had)):
                self._grant(goal.id, agent_id, tuple(dict.fromkeys(had + granted)), on_roster=True)
                self.tx.log(events.AGENT_REGISTERED, goal, agent_id, capabilities=granted)
                changed.append(agent_id)
        if changed:
            goals.update(self.db, goal.id, roster_fixed=True)
        return changed

    @operator
    def unregister(self, agent_ids: Iterable[str]) -> list[str]:
        """Take agents off the roster. Once it is empty, any agent may join again."""
        self.tx.require(authority.CHANGE_ROSTER)
        goal = self.tx.goal()
        roster = {agent.id for agent in goals.agents(self.db, goal.id) if agent.on_roster}
        changed = [name for name in inputs.names(agent_ids, "agent id") if name in roster]
        for agent_id in changed:
            goals.save_agent(self.db, goal.id, agent_id, on_roster=False)
            self.tx.log(events.AGENT_UNREGISTERED, goal, agent_id)
        goals.update(self.db, goal.id, roster_fixed=len(roster) > len(changed))
        return changed

    def declare(self, capabilities: Iterable[str]) -> None:
        """Declare this agent's full set of capabilities. Repeating it writes nothing."""
        declared, agent_id = inputs.names(capabilities, "capability"), self.tx.actor.id
        with self.db.reading():
            goal = self.tx.goal()
            self.tx.require(authority.DECLARE, goal)
            known = goals.agent(self.db, goal.id, agent_id)
        if not known or set(declared) != set(known.capabilities):
            with self.tx.writing():
                self.tx.log(events.AGENT_DECLARED, goal, ", ".join(declared))
                self._grant(goal.id, agent_id, declared)

    def _grant(self, goal_id: str, agent_id: str, all_of: tuple[str, ...], **fields: bool) -> None:
        goals.save_agent(self.db, goal_id, agent_id, capabilities=all_of, **fields)
        for capability in all_of:
            self.tx.wake(f"capacity_available:{capability}", goal_id)

    @operator
    def acknowledge_schedule(self, rrule: str | None) -> bool:
        """Record the recurrence rule that the host's timer follows, or None if setting it failed.

        Returns whether this differs from what was recorded before.
        """
        goal = self.tx.goal()
        self.tx.require(authority.ACKNOWLEDGE, goal)
        if rrule is not None:
            rrule = inputs.name(rrule, "recurrence rule").removeprefix("RRULE:")
        known = goals.agent(self.db, goal.id, self.tx.actor.id)
        if known and known.acked_rrule == rrule:
            return False
        self.tx.log(events.SCHEDULE_ACKNOWLEDGED, goal, rrule or "the timer could not be set")
        goals.save_agent(self.db, goal.id, self.tx.actor.id, acked_rrule=rrule)
        return True
