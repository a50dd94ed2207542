"""The steps that operators have in common: logging, changing a todo, and writing back."""

from typing import Any

from loopx_kernel.core.area import Area
from loopx_kernel.core.model.records import Goal, Todo, Turn
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.project import Project
from loopx_kernel.core.rules import authority, readiness
from loopx_kernel.core.store import gates, goals, log, todos, turns

NO_LEASE: dict[str, Any] = {
    "holder": None,
    "leased_at": None,
    "lease_expires": None,
    "lease_scope": (),
}
_EVENT_TEXT_BYTES = 400
# Anyone may stop the loop, and a turn that was let in before the roster was fixed can still end.
_OPEN_TO_ALL = (
    *("goal_paused", "evidence_added", "turn_reported", "turn_recorded", "turn_settled"),
    *("turn_metered", "lease_released"),
)
_WORTH_A_NOTICE = ("gate_asked", "loop_stopped", "goal_paused", "goal_finished")


def _write_registry(project: Project) -> None:
    from loopx_kernel.capabilities import registry

    registry.write(project.db, project.root)


class Operators(Area):
    def _log(
        self,
        kind: str,
        subject: Goal | Todo,
        text: str = "",
        *,
        quiet: bool = False,
        **data: object,
    ) -> int:
        """Append an event. A quiet one does not reset the scheduler's backoff.

        Every write comes through here, so this is also where the roster binds.
        """
        todo, goal_id = (
            (subject.number, subject.goal_id) if isinstance(subject, Todo) else (None, subject.id)
        )
        goal = self._goal(goal_id)
        if not self.actor.is_owner:
            if kind not in _OPEN_TO_ALL or data.get("of_kind") == "verdict":
                self._require_on_roster(goal, self.actor.id)
            goals.save_agent(self.db, goal_id, self.actor.id, last_seen=self.now)
        event = {"at": self.now, "goal_id": goal_id, "todo": todo, "actor": self.actor.id}
        event |= {"kind": kind, "text": clip(text, _EVENT_TEXT_BYTES)}
        event_id = self.db.insert("events", {**event, "data": data})
        if not quiet:
            change = {"changed_at": self.now, "last_change": event_id}
            self.db.update("goals", {"id": goal_id}, change)
        if goal.notify_command and kind in _WORTH_A_NOTICE:
            from loopx_kernel.capabilities.notices.operators import enqueue

            enqueue(self.project, event_id)
        return event_id

    def _project_goals(self) -> None:
        self.project.after_commit(_write_registry)

    def _change(self, kind: str, todo: Todo, text: str = "", /, **fields: object) -> Todo:
        """Set a todo's fields, and log what they were so that the move can be undone."""
        after = {name: value for name, value in fields.items() if value != getattr(todo, name)}
        if not after:
            return todo
        before = {name: getattr(todo, name) for name in after}
        self._log(kind, todo, text or todo.title, before=before, after=after)
        # A lease that moves does not make someone's half-typed edit stale.
        is_lease_move = kind.startswith("lease_")
        return todos.update(
            self.db, todo.number, **after, version=todo.version + (not is_lease_move)
        )

    def _last_turn(self, todo: Todo) -> Turn | None:
        return turns.find(self.db, todo.last_turn)

    def _workplace(self, todo: Todo) -> str:
        """The worktree that holds the todo's work, wherever the caller is. It may run git."""
        with self.project.reading():
            lineage = todos.lineage(self.db, todo)
            worker = todo.holder or turns.last_agent_on(self.db, lineage) or self.actor.id
            places = turns.places_of(self.db, lineage, worker)
        folders = [folder for folder, _ in places]
        if self.project.workdir not in folders and (worker == self.actor.id or not folders):
            folders.append(self.project.workdir)
        if folders == [self.project.workdir]:
            return self.project.workdir
        from loopx_kernel.core.tree.traces import choose

        return choose(self.project.root, folders, min(since for _, since in places))

    def _require_unhindered(self, todo: Todo) -> None:
        """Gates bind the owner too; only work that is the owner's own goes on under a goal's."""
        readiness.require_unhindered(
            todo,
            gates.on_todo(self.db, todo.number) if todo.open_gates else (),
            todos.dependencies(self.db, todo.number) if todo.unmet else (),
        )
        agent = None if self.actor.is_owner else self.actor.id
        if todo.kind == "agent" and (gate := gates.stopping(self.db, todo.goal_id, agent)):
            raise readiness.gated(gate.agent or f"Goal {todo.goal_id}", gate)

    def _require_writer(self, todo: Todo) -> None:
        if self.actor.is_owner:
            return
        if not authority.is_writer(self.actor, todo, self._last_turn(todo)):
            raise authority.not_holder(self.actor, todo)
        if self.session.fence:
            authority.require_fence(todo, self.session.fence)

    def _require_stake(self, todo: Todo, action: str) -> None:
        authority.require_stake(self.actor, todo, self._last_turn(todo), action)
        if self.session.fence:
            authority.require_fence(todo, self.session.fence)

    def _write_back(self, todo: Todo, **turn_fields: object) -> Todo:
        """Any write by the holder renews its lease and lets its turn be settled."""
        turn = self._last_turn(todo)
        if turn and turn.agent == self.actor.id and turn.settled_at is None:
            turns.update(self.db, turn, written_back=True, **turn_fields)
        if todo.holder == self.actor.id:
            todos.update(self.db, todo.number, lease_expires=self.now + (todo.lease_seconds or 0))
        return self._reassess(todo)

    def _fresh_start(self, *, overrule: bool = True) -> dict[str, object]:
        """After the owner has had a say, a todo's turns are counted afresh."""
        fields: dict[str, object] = {"judged_after": turns.last_id(self.db), "stuck": False}
        return fields | ({"waived_verdict": log.last_evidence_id(self.db)} if overrule else {})

    def _require_on_roster(self, goal: Goal, agent_id: str | None) -> None:
        """With a fixed roster, a misspelt name would otherwise bind nobody."""
        if agent_id is not None:
            authority.require_on_roster(goal, agent_id, goals.agent(self.db, goal.id, agent_id))

    def _reassess(self, todo: Todo) -> Todo:
        from loopx_kernel.core.rules.proof import is_stuck

        turn = self._last_turn(todo)
        limit = turn.stuck_limit if turn else self._goal(todo.goal_id).stuck_limit
        stuck = not todo.is_closed and is_stuck(turns.under_judgment(self.db, todo, limit), limit)
        if stuck != todo.stuck:
            return todos.update(self.db, todo.number, stuck=stuck)
        return todos.get(self.db, todo.number)
