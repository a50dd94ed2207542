"""Starting, configuring, pausing and closing goals."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

from loopx_kernel.core.area import operator
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import OWNER, SHARED_BUDGET, Budget, Goal, GoalStatus
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.operators.base import NO_LEASE, Operators
from loopx_kernel.core.rules import authority, readiness, scope
from loopx_kernel.core.store import gates, goals, log, messages, todos, turns


class Settings(TypedDict, total=False):
    """What the owner sets on a goal. None removes a command or a cap."""

    objective: str
    write_scope: Sequence[str]
    check_command: str | None
    check_seconds: int
    notify_command: str | None
    stuck_limit: int
    lease_seconds: int
    slots: int
    window_seconds: int
    compute: float
    max_tokens: int | None
    max_cost: float | None
    max_turns: int | None
    deadline: float | None


class Configured(NamedTuple):
    goal: Goal
    budget: Budget
    before: dict[str, Any]
    after: dict[str, Any]
    """Only the settings that changed."""


def _optional(check: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda value: None if value is None else check(value)


_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "objective": lambda value: inputs.sentence(value, "objective"),
    "write_scope": scope.validate,
    "check_command": _optional(lambda value: inputs.short_text(value, "check")),
    "check_seconds": lambda value: inputs.count(value, "check's time limit", 1, 86_400),
    "notify_command": _optional(lambda value: inputs.short_text(value, "notify command")),
    "stuck_limit": lambda value: inputs.count(value, "stuck limit", 1, 1_000),
    "lease_seconds": inputs.lease_seconds,
    "slots": lambda value: inputs.count(value, "number of slots"),
    "window_seconds": lambda value: inputs.count(value, "window in seconds", 1, 366 * 86_400),
    "compute": lambda value: inputs.amount(value, "compute share", 0, 1),
    "max_tokens": _optional(lambda value: inputs.count(value, "token cap")),
    "max_cost": _optional(lambda value: inputs.amount(value, "cost cap")),
    "max_turns": _optional(lambda value: inputs.count(value, "turn cap")),
    "deadline": _optional(lambda value: inputs.amount(value, "deadline", 0, inputs.MAX_TIME)),
}


def validated(settings: Mapping[str, object]) -> dict[str, object]:
    for name in settings:
        inputs.one_of(name, "setting", _VALIDATORS)
    return {name: _VALIDATORS[name](value) for name, value in settings.items()}


_INHERITED = (
    *("write_scope", "check_command", "check_seconds", "notify_command"),
    *("stuck_limit", "lease_seconds"),
)
_LIMITS = ("slots", "window_seconds", "compute", "max_tokens", "max_cost", "max_turns", "deadline")
_METERED = {"max_tokens", "max_cost"}
_NO_LIMITS = (100, 86_400, 1, None, None, None, None)


def _is_bounded(goal: Goal, budget: Budget) -> bool:
    is_owners = goal.created_by == OWNER.id or goal.version > 1
    has_limits = tuple(getattr(budget, name) for name in _LIMITS) != _NO_LIMITS
    return bool(has_limits or goal.check_command or (goal.write_scope and is_owners))


def _has_one_open_model(bounded: Sequence[Goal]) -> bool:
    """Whether a new goal can simply share what they have. Its scope is the oldest one's."""
    return bool(bounded) and all(
        goal.status != "finished"
        and (goal.budget_id, goal.check_command) == (bounded[0].budget_id, bounded[0].check_command)
        and (goal.write_scope == bounded[0].write_scope or goal.version == 1)
        for goal in bounded
    )


class Goals(Operators):
    @operator
    def start(self, text: str, goal_id: str | None = None, **settings: Unpack[Settings]) -> Goal:
        """Create a goal with this objective. An agent may give it a write scope and no more.

        An agent's goal shares what the owner has set on the others, or else starts behind a gate.
        """
        objective = inputs.sentence(text, "objective")
        if settings.keys() - {"write_scope"}:
            authority.require_owner(self.actor, "set a goal's check, budget or limits")
        named = self.session.goal_id
        if goal_id is None and named is not None and not goals.get(self.db, named):
            goal_id = named
        goal_id = inputs.goal_id(self._unused_id(objective) if goal_id is None else goal_id)
        if goals.get(self.db, goal_id):
            raise Conflict("goal_exists", f"Goal {goal_id} exists already.")
        bounded = [] if self.actor.is_owner else self._bounded_goals()
        model = bounded[0] if _has_one_open_model(bounded) else None
        budget_id = goal_id if self.actor.is_owner else model.budget_id if model else SHARED_BUDGET
        goals.ensure_budget(self.db, budget_id)
        row: dict[str, object] = {"id": goal_id, "objective": objective, "budget_id": budget_id}
        if model:
            row |= {name: getattr(model, name) for name in _INHERITED}
            scope.require_within(scope.validate(settings.get("write_scope", ())), model.write_scope)
            settings = settings if settings.get("write_scope") else {}
        if not self.actor.is_owner and (reason := self._why_agent_waits()):
            row |= {"status": "paused", "reason": f"An agent started it while {reason}"}
        self.db.insert("goals", {**row, "created_by": self.actor.id, "created_at": self.now})
        self._apply(self._goal(goal_id), validated(settings))
        self._log("goal_started", self._goal(goal_id), objective)
        self._project_goals()
        if bounded and not model:
            self._ask_about_bounds(goal_id, bounded)
        return self._goal(goal_id)

    def _bounded_goals(self) -> list[Goal]:
        """The goals whose check, scope or budget an agent would leave behind by starting afresh."""
        every = goals.every(self.db)
        # Finishing a goal is no way round it either, unless the owner did.
        finished = [
            goal
            for goal in every[-1:]
            if goal.status == "finished"
            and log.last_actor(self.db, goal.id, "goal_finished") != OWNER.id
        ]
        return [
            goal
            for goal in every
            if goal.status in ("active", "paused") or goal in finished
            if _is_bounded(goal, goals.budget(self.db, goal.budget_id))
        ]

    def _ask_about_bounds(self, goal_id: str, bounded: Sequence[Goal]) -> None:
        others = summary(", ".join(goal.id for goal in bounded))
        question = (
            f"{self.actor.id} started {goal_id}, which does not have the check, scope or budget "
            f"that you set on {others}. May it go ahead?"
        )
        context = f"To give it its own first, run `loopx configure-goal --goal-id {goal_id}`."
        self.session.as_kernel(goal_id).gates.ask(
            question, whole_goal=True, context=context, kind="new_goal"
        )

    def _why_agent_waits(self) -> str | None:
        """An agent cannot walk round what stops it by starting afresh."""
        for goal in goals.every(self.db):
            if goal.status == "paused":
                return f"{goal.id} was paused"
            if goal.status == "active":
                if gate := gates.stopping(self.db, goal.id, self.actor.id):
                    return f"{gate.id} stopped it"
                agent = goals.agent(self.db, goal.id, self.actor.id)
                if goal.roster_fixed and not (agent and agent.on_roster):
                    return f"it was not on the roster of {goal.id}"
        return None

    def _unused_id(self, objective: str) -> str:
        stem = "-".join(re.findall(r"[a-z0-9]+", objective.lower())[:3])[:32].strip("-") or "goal"
        candidate, copies = stem, 1
        while goals.get(self.db, candidate):
            copies += 1
            candidate = f"{stem}-{copies}"
        return candidate

    @operator
    def configure(
        self, *, expected_version: int | None = None, **settings: Unpack[Settings]
    ) -> Configured:
        """Change settings. Setting any part of a shared budget gives the goal its own."""
        goal = self._goal()
        authority.require_owner(self.actor, "change a goal's objective, scope, check or budget")
        authority.require_version(f"Goal {goal.id}", goal.version, expected_version)
        before, after = self._apply(goal, validated(settings))
        if after:
            self._log("goal_configured", goal, ", ".join(after), before=before, after=after)
            self.db.update("goals", {"id": goal.id}, {"version": goal.version + 1})
            self._project_goals()
        goal = self._goal(goal.id)
        return Configured(goal, goals.budget(self.db, goal.budget_id), before, after)

    def _apply(self, goal: Goal, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        current = goals.budget(self.db, goal.budget_id)._asdict() | goal._asdict()
        after = {name: value for name, value in values.items() if value != current[name]}
        before = {name: current[name] for name in after}
        if goal.budget_id != goal.id and values.keys() & set(Budget._fields):
            goals.ensure_budget(self.db, goal.id)
            shared = {name: current[name] for name in (*_LIMITS, "metered_after")}
            self.db.update("budgets", {"id": goal.id}, shared)
            goals.move_to_budget(self.db, goal.id, goal.id)
            after["budget_id"], before["budget_id"] = goal.id, goal.budget_id
        if after.get("write_scope"):
            self._require_todos_within(goal, after["write_scope"])
        for table, record in (("goals", Goal), ("budgets", Budget)):
            if fields := {name: value for name, value in after.items() if name in record._fields}:
                self.db.update(table, {"id": goal.id}, fields)
        if any(before[cap] is None for cap in after.keys() & _METERED):
            self.db.update("budgets", {"id": goal.id}, {"metered_after": turns.last_id(self.db)})
        elif all((current | after)[cap] is None for cap in _METERED):
            self.db.update("budgets", {"id": goal.id}, {"metered_after": None})
        return before, after

    def _require_todos_within(self, goal: Goal, bound: Sequence[str]) -> None:
        for todo in todos.open_scopes(self.db, goal.id):
            try:
                scope.require_within(todo.write_scope + todo.lease_scope, bound)
            except InvalidInput as refusal:
                message = f"{todo.id}: {refusal.message}"
                raise InvalidInput(refusal.code, message, "Narrow that todo first.") from None

    @operator
    def pause(self, reason: str = "") -> list[Goal]:
        """The kill switch, open to anyone: the session's goal, or with none named, every goal."""
        reason = inputs.body(reason, "reason")
        return [
            self._set_status("goal_paused", goal, "paused", reason)
            for goal in self._named_or_open()
            if goal.status == "active"
        ]

    @operator
    def resume(self) -> list[Goal]:
        """End a pause, and free the agents that a rejected gate had stopped."""
        authority.require_owner(self.actor, "resume a goal", hint="")
        resumed = []
        for goal in self._named_or_open():
            rejections = gates.rejected_over_agents(self.db, goal.id)
            for gate in rejections:
                self.db.update("gates", {"number": gate.number}, {"binding": False})
                self._log("agent_resumed", goal, gate.agent or "")
            if goal.status == "paused":
                goal = self._set_status("goal_resumed", goal, "active")
            elif not rejections:
                continue
            resumed.append(goal)
        return resumed

    def _named_or_open(self) -> list[Goal]:
        every = [goal for goal in goals.every(self.db) if goal.status in ("active", "paused")]
        if self.session.goal_id is None and every:
            return every
        goal = self._goal()
        readiness.require_goal_open(goal)
        return [goal]

    @operator
    def finish(self, reason: str = "") -> Goal:
        """Close the goal. With work still open, only the owner may."""
        return self._close("finished", reason)

    @operator
    def archive(self, reason: str = "") -> Goal:
        """Close the goal and put it out of sight. Nothing is deleted."""
        authority.require_owner(self.actor, "archive a goal")
        return self._close("archived", reason)

    def _close(self, status: GoalStatus, reason: str) -> Goal:
        goal = self._goal()
        if goal.status == status:
            return goal
        counts = todos.stage_counts(self.db, goal.id)
        if still_open := sum(counts.values()) - counts["done"] - messages.unread(self.db, goal.id):
            action = f"close a goal with {plural(still_open, 'todo')} open"
            authority.require_owner(self.actor, action)
        if not todos.tally(self.db, goal.id, self.now).done and goal.created_by != self.actor.id:
            authority.require_owner(self.actor, "close a goal in which nothing has been done")
        if not self.actor.is_owner:
            readiness.require_goal_active(goal)
        for todo in todos.leased(self.db, goal.id):
            self._change("lease_released", todo, **NO_LEASE)
        return self._set_status(f"goal_{status}", goal, status, inputs.body(reason, "reason"))

    @operator
    def reopen(self) -> Goal:
        """Make a finished or archived goal active again."""
        authority.require_owner(self.actor, "reopen a goal")
        goal = self._goal()
        if goal.status in ("active", "paused"):
            return goal
        return self._set_status("goal_reopened", goal, "active")

    def _set_status(self, kind: str, goal: Goal, status: GoalStatus, reason: str = "") -> Goal:
        before = {"status": goal.status, "reason": goal.reason}
        after = {"status": status, "reason": reason}
        self._log(kind, goal, reason, before=before, after=after)
        self.db.update("goals", {"id": goal.id}, after)
        self._project_goals()
        return self._goal(goal.id)
