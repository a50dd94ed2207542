"""The views that a host's metering needs: which figures to report, and which turns to charge."""

from collections.abc import Iterable

from loopx_kernel.capabilities.conversations import store
from loopx_kernel.core.model.records import Turn
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.rules import budget
from loopx_kernel.core.store import goals, turns


class ConversationFigures(Reader):
    @view
    def capped(self) -> set[str]:
        """Which of `tokens` and `cost` the caller's goal, or any open one, needs of its turns."""
        return {
            figure
            for goal in goals.every(self.db)
            if goal.is_open and self.read.caller.goal_id in (None, goal.id)
            for figure in budget.unmetered_caps(
                goals.budget(self.db, goal.budget_id), has_tokens=False, has_cost=False
            )
        }

    @view
    def turns(self, ids: Iterable[int]) -> list[Turn]:
        return [turn for each in sorted(set(ids)) if (turn := turns.find(self.db, each))]

    @view
    def turns_after(self, agents: Iterable[str], last: int | None) -> tuple[list[Turn], int]:
        """These agents' turns after the id `last`, in any worktree, and the id to pass next
        time."""
        latest = turns.last_id(self.db)
        found = (
            store.turn_ids(self.db, agent, latest if last is None else last) for agent in agents
        )
        return self.turns(each for ids in found for each in ids), latest

    @view
    def worked_on(self, candidates: list[Turn], after_event: int) -> list[Turn]:
        """The turns that are settled, or whose agent has written to a todo since that event."""
        writers = store.writers(self.db, after_event) if candidates else []
        return [t for t in candidates if t.settled_at is not None or t.agent in writers]

    @view
    def unmetered_turns(self, agents: Iterable[str]) -> list[Turn]:
        found = (store.unmetered_turn_ids(self.db, agent) for agent in agents)
        return self.turns(each for ids in found for each in ids)
