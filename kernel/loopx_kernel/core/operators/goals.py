"""Starting, configuring, pausing and closing goals."""

import re
from collections.abc import Sequence
from typing import Any, Unpack

from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import KERNEL, OWNER, SHARED_BUDGET, Budget, Gate, Goal
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_prose
from loopx_kernel.core.model.settings import Settings, default_branch, validated
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import authority, bounds, moves, scope
from loopx_kernel.core.store import gates, goals, log, todos, turns
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.model.record import Record
from loopx_kernel.system import require_runner


class Configured(Record):
    goal: Goal
    budget: Budget
    before: dict[str, Any]
    after: dict[str, Any]
    """Only the settings that changed."""


class Goals(Operators):
    @operator
    def start(self, text: str, goal_id: str | None = None, **settings: Unpack[Settings]) -> Goal:
        """Create a goal with this objective. An agent may set its write scope, but nothing else.

        A goal that an agent starts inherits the limits that the owner set on the other goals. If
        they cannot be inherited, the goal waits behind a gate.
        """
        tx, objective = self.tx, inputs.sentence(text, "objective")
        if settings.keys() - {"write_scope"}:
            tx.require(authority.BOUND_GOAL)
        values, goal_id = validated(settings), self._new_id(goal_id, objective)
        row: dict[str, object] = {"budget_id": goal_id if tx.actor.is_owner else SHARED_BUDGET}
        bounded = [] if tx.actor.is_owner else self._bounded_goals()
        if model := bounds.model_among(bounded):
            row = {name: getattr(model, name) for name in (*bounds.INHERITED, "budget_id")}
            values = values if values.get("write_scope") else {}
            scope.require_within(values.get("write_scope", ()), model.write_scope)
        if not tx.actor.is_owner and (reason := self._why_agent_waits()):
            row |= {"status": "paused", "reason": f"An agent started it while {reason}"}
        goals.ensure_budget(self.db, str(row["budget_id"]))
        row |= {"id": goal_id, "objective": objective}
        self.db.insert("goals", {**row, "created_by": tx.actor.id, "created_at": tx.now})
        self._apply(tx.goal(goal_id), values)
        tx.log(events.GOAL_STARTED, tx.goal(goal_id), objective)
        if bounded and not model:
            question = (
                f"{tx.actor.id} started {goal_id}, which does not have the check, scope or budget "
                f"that you set on {summary(', '.join(goal.id for goal in bounded))}. "
                "May it go ahead?"
            )
            context = "To give it its own check, scope or budget, configure it before you approve."
            tx.as_kernel(goal_id).open_gate("new_goal", question, context=context)
        return tx.goal(goal_id)

    def _new_id(self, given: str | None, objective: str) -> str:
        named = self.tx.caller.goal_id
        if given is None and named is not None and not goals.get(self.db, named):
            given = named
        if given is not None and goals.get(self.db, inputs.goal_id(given)):
            raise Conflict("goal_exists", f"Goal {given} exists already.", subject=given)
        stem = "-".join(re.findall(r"[a-z0-9]+", objective.lower())[:3])[:32].strip("-") or "goal"
        candidate, copies = stem if given is None else inputs.goal_id(given), 1
        while goals.get(self.db, candidate):
            copies += 1
            candidate = f"{stem}-{copies}"
        return candidate

    def _bounded_goals(self) -> list[Goal]:
        every = goals.every(self.db)
        # The latest goal's limits bind even after it is closed, unless the owner closed it.
        return [
            goal
            for goal in every
            if goal.is_open or (goal is every[-1] and self._was_finished_by_agent(goal))
            if bounds.is_bounded(goal, goals.budget(self.db, goal.budget_id))
        ]

    def _was_finished_by_agent(self, goal: Goal) -> bool:
        finished = log.last_of_kind(self.db, goal.id, events.GOAL_FINISHED)
        return goal.status == "finished" and not (finished and finished.actor == OWNER.id)

    def _why_agent_waits(self) -> str | None:
        """Why this agent's new goal needs approval, so that it cannot escape a stop by starting
        one."""
        for goal in goals.every(self.db):
            if goal.status == "paused":
                return f"{goal.id} was paused"
            if goal.status == "active":
                who = self.tx.claimant(goal)
                if who.stopped_by:
                    return f"{who.stopped_by.name} stopped it"
                if not authority.is_admitted(goal, who.agent):
                    return f"it was not on the roster of {goal.id}"
        return None

    @operator
    def configure(
        self, *, expected_version: int | None = None, **settings: Unpack[Settings]
    ) -> Configured:
        """Change settings. Setting any part of a shared budget gives the goal its own."""
        goal = self.tx.goal()
        self.tx.require(authority.CONFIGURE)
        authority.require_version(goal, expected_version)
        before, after = self._apply(goal, validated(settings))
        if after:
            words = {"slots": "turns", "budget_id": "own budget"}
            what = ", ".join(words.get(name, name.replace("_", " ")) for name in after)
            self.tx.log(events.GOAL_CONFIGURED, goal, what, before=before, after=after)
            goals.update(self.db, goal.id, version=goal.version + 1)
            self._pass_on(goal, {name: after[name] for name in bounds.INHERITED if name in after})
        goal = self.tx.goal(goal.id)
        return Configured(goal, goals.budget(self.db, goal.budget_id), before, after)

    @operator
    def propose_check(self, command: str) -> Gate:
        """Propose a check for a goal that has none. The goal waits until the owner answers."""
        goal, command = self.tx.goal(), inputs.name(command, "proposed check")
        self.tx.require(authority.ASK, goal)
        if goal.check_command:
            message = f"Goal {goal.id} has a check already: {summary(goal.check_command)}"
            raise Conflict("has_check", message, "Only the owner can change it.", goal.id)
        # The owner approves what the question shows, so it must show the exact command.
        if command != summary(mask_prose(command), 4 * inputs.MAX_NAME_CHARS):
            message = (
                "A proposed check must be one line of plain text, with single spaces and no "
                "secrets."
            )
            raise InvalidInput(
                "invalid_text", message, "Put a longer command in a script, and propose that."
            )
        context = (
            "If you approve, this command runs in the project each time a todo is finished, and "
            "no todo is done until it exits 0. If you reject, the goal is paused: set a check of "
            "your own or none, and resume it."
        )
        question = f"Make this the goal's check? {command}"
        return self.tx.open_gate("check", question, context=context, topic=command)

    def _pass_on(self, goal: Goal, changed: dict[str, Any]) -> None:
        """Copy changed settings to the goals that inherited them from this goal and still share
        them."""
        for heir in goals.every(self.db):
            shared = {n: v for n, v in changed.items() if getattr(heir, n) == getattr(goal, n)}
            if shared and heir.is_open and heir.budget_id == goal.id != heir.id:
                Goals(self.tx.acting_as(Caller(self.tx.actor, heir.id))).configure(**shared)

    def _apply(self, goal: Goal, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        current = goals.budget(self.db, goal.budget_id)._asdict() | goal._asdict()
        values = self._with_branch(goal, values)
        after = {name: value for name, value in values.items() if value != current[name]}
        before = {name: current[name] for name in after}
        if after.get("write_scope"):
            self._require_todos_within(goal, after["write_scope"])
        if fields := {name: value for name, value in after.items() if name in Goal._fields}:
            goals.update(self.db, goal.id, **fields)
        if values.keys().isdisjoint(bounds.LIMITS):
            return before, after
        if goal.budget_id != goal.id:
            goals.move_to_own_budget(self.db, goal.id)
            after["budget_id"], before["budget_id"] = goal.id, goal.budget_id
        limits = {name: (current | after)[name] for name in (*bounds.LIMITS, "metered_after")}
        caps = [cap for cap in ("max_tokens", "max_cost") if limits[cap] is not None]
        if not caps or any(current[cap] is None for cap in caps):
            limits["metered_after"] = turns.last_id(self.db) if caps else None
        goals.update_budget(self.db, goal.id, **limits)
        return before, after

    def _with_branch(self, goal: Goal, values: dict[str, Any]) -> dict[str, Any]:
        """Workers in worktrees need a branch to land on, so the two settings go together."""
        branch = values.get("branch", goal.branch)
        if values.get("jobs") and not branch:
            branch = default_branch(goal.id)
        if branch == goal.branch:
            return values
        if branch is None and (held := todos.best_held_by(self.db, goal.id, KERNEL.id)):
            message = f"{held.name} is waiting to land on {goal.branch}."
            raise Conflict(
                "change_waiting",
                message,
                "Land it or send it back before you clear the branch.",
                held.id,
            )
        if branch:
            require_runner("Landing changes on a branch")
        if branch and (step := todos.open_step(self.db, goal.id)):
            raise moves.lane_with_branch(step.id)
        return values | {"branch": branch} | ({} if branch else {"jobs": None})

    def _require_todos_within(self, goal: Goal, bound: Sequence[str]) -> None:
        for todo in todos.open_scopes(self.db, goal.id):
            try:
                scope.require_within(todo.write_scope + todo.lease_scope, bound)
            except InvalidInput as refusal:
                message, advice = (
                    f"{todo.name}: {refusal.message}",
                    "Narrow that todo's write scope first.",
                )
                raise InvalidInput(refusal.code, message, advice, todo.id) from None

    @operator
    def pause(self, reason: str = "") -> list[Goal]:
        """Pause the session's goal, or every goal if it names none. Anyone may do this."""
        self.tx.require(authority.PAUSE)
        reason = inputs.body(reason, "reason")
        active = [goal for goal in self._named_or_open() if goal.status in moves.PAUSE.before]
        return [self.tx.move_goal(moves.PAUSE, goal, reason) for goal in active]

    @operator
    def resume(self) -> list[Goal]:
        """End a pause, and free the agents that a rejected gate had stopped."""
        self.tx.require(authority.RESUME)
        resumed = []
        for goal in self._named_or_open():
            rejections = gates.rejected_over_agents(self.db, goal.id)
            for gate in rejections:
                gates.update(self.db, gate.number, binding=False)
                self.tx.log(events.AGENT_RESUMED, goal, gate.agent or "")
            if rejections or goal.status in moves.RESUME.before:
                resumed.append(self.tx.move_goal(moves.RESUME, goal))
        return resumed

    def _named_or_open(self) -> list[Goal]:
        every = [goal for goal in goals.every(self.db) if goal.is_open]
        if self.tx.caller.goal_id is None and every:
            return every
        goal = self.tx.goal()
        moves.require_goal_open(goal)
        return [goal]

    @operator
    def finish(self, reason: str = "") -> Goal:
        """Close the goal. With work still open, only the owner may."""
        tx, goal = self.tx, self.tx.goal()
        if goal.status in moves.FINISH.before and not tx.actor.is_owner:
            counts = todos.stage_counts(self.db, goal.id)
            if sum(counts.values()) - counts["done"] - todos.unread_news(self.db, goal.id):
                tx.require(authority.ABANDON_WORK)
            if not todos.tally(self.db, goal.id, tx.now).done and goal.created_by != tx.actor.id:
                tx.require(authority.ABANDON_GOAL)
            moves.require_goal_active(goal)
            tx.require(authority.FINISH_GOAL, goal)
        return self._close(moves.FINISH, goal, reason)

    @operator
    def archive(self, reason: str = "") -> Goal:
        """Close the goal and put it out of sight. Nothing is deleted."""
        self.tx.require(authority.ARCHIVE)
        return self._close(moves.ARCHIVE, self.tx.goal(), reason)

    def _close(self, move: moves.GoalMove, goal: Goal, reason: str) -> Goal:
        for todo in todos.leased(self.db, goal.id):
            self.tx.release(todo)
        return self.tx.move_goal(move, goal, inputs.body(reason, "reason"))

    @operator
    def reopen(self) -> Goal:
        """Make a finished or archived goal active again."""
        self.tx.require(authority.REOPEN_GOAL)
        return self.tx.move_goal(moves.REOPEN_GOAL, self.tx.goal())
