"""Taking over a goal from another tool, with its ids, claims, answers and spend.

That tool allowed things that our rules do not. Each such case is adjusted to fit the rule and
reported, because refusing it would leave the owner no way to switch.
"""

import re
from typing import cast

from loopx_kernel.capabilities.monitors import store
from loopx_kernel.capabilities.monitors.records import (
    DEFAULT_CADENCE_SECONDS,
    DEFAULT_TIMEOUT_SECONDS,
    REPORTED,
    follow_up_title,
)
from loopx_kernel.capabilities.monitors.rules import within_life
from loopx_kernel.capabilities.transfer.past import (
    PastGate,
    PastGoal,
    PastLease,
    PastMonitor,
    PastTodo,
)
from loopx_kernel.capabilities.transfer.records import GOAL_IMPORTED, LOOPX_RUN
from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import OWNER, Goal, Todo
from loopx_kernel.core.model.refusals import Conflict, Gated, InvalidInput, NotFound
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.model.text import clip, plural
from loopx_kernel.core.operators.agents import Agents
from loopx_kernel.core.operators.goals import Goals
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.todos import Fields, gate_risk, validated
from loopx_kernel.core.rules import moves, scope
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.store import gates, goals, todos
from loopx_kernel.core.transaction import Operators, Transaction, operator

TAKE_OVER = Act(
    "import LoopX's budgets, checks and answers",
    remedy=Remedy("connect_as_owner", "Nothing was changed. The owner can import it."),
)

_ALIAS = re.compile(r"todo_[a-z0-9_-]{3,64}")
_LIKE_OURS = re.compile(r"todo_([0-9]{3}|[1-9][0-9]{3,5})")
_EVENT_BYTES = 400
_TO_STATUS = {move.after: move for move in (moves.PAUSE, moves.FINISH, moves.ARCHIVE)}


class GoalImport(Operators):
    """Its session names the goal that is to be made."""

    def __init__(self, tx: Transaction) -> None:
        super().__init__(tx)
        self._numbers: dict[str, int] = {}
        self._remarks: list[str] = []

    @operator
    def bring(self, past: PastGoal) -> list[str]:
        """Create the goal. Returns remarks on everything that could not be imported as it was."""
        # An owner who types this inside an agent's host may not know that they count as the agent.
        words = f"{TAKE_OVER.words}, and this is agent {self.tx.actor.id}"
        self.tx.require(TAKE_OVER._replace(words=words))
        with past.place:
            goal = Goals(self.tx).start(past.objective, past.id, **past.settings)
            Agents(self.tx).register(past.roster)
            next_action = inputs.body(past.next_action, "next action")
            goals.update(self.db, goal.id, next_action=next_action)
        for old in past.todos:
            with old.place:
                self._add(goal, old)
        # Leases that were really held come first, so that a mere claim never displaces one.
        for old in sorted(past.todos, key=lambda old: not (old.lease and old.lease.expires_at)):
            with old.place:
                self._restore(goal, old)
        with past.place:
            self._record_history(goal, past)
            if past.status != "active":
                reason = inputs.body(past.reason, "reason")
                self.tx.move_goal(_TO_STATUS[past.status], goal, reason)
        remarks = past.remarks + self._remarks
        self.tx.log(GOAL_IMPORTED, goal, plural(len(past.todos), "card"), remarks=remarks)
        return remarks

    def _add(self, goal: Goal, old: PastTodo) -> None:
        if not _ALIAS.fullmatch(old.alias):
            message = f"{old.alias!r:.80} is not a todo id."
            raise InvalidInput(
                "invalid_id", message, "Correct the id, or remove it to have a new one assigned."
            )
        if old.alias in self._numbers:
            raise InvalidInput("repeated_item", f"{old.alias} names two todos.", "Change one id.")
        fields, status, reason = dict(old.fields), old.status, old.reason
        is_closed = status in ("done", "dropped")
        globs = inputs.write_scope(fields.pop("write_scope", ()))
        try:
            scope.require_within(() if is_closed else globs, goal.write_scope)
        except InvalidInput as refusal:
            globs, status, reason = (), "blocked", f"{refusal.message} {reason}".strip()
            self._remarks.append(f"{old.alias} is blocked: {refusal.message}")
        values = validated(self.tx, goal, cast(Fields, fields))
        worker = old.worker and inputs.agent_id(old.worker)
        changed_at = min(old.changed_at or self.tx.now, self.tx.now)
        values |= {"alias": old.alias, "write_scope": globs, "created_at": changed_at}
        values |= {"status": status, "reason": inputs.body(reason, "reason")}
        if is_closed:
            closer = worker if worker and old.kind == "agent" else OWNER.id
            values |= {
                "closed_at": min(old.closed_at or changed_at, self.tx.now),
                "closed_by": closer,
            }
        elif status != "open":
            values["stopped_by"] = worker or OWNER.id
        # Later todos are numbered on from here, so none can be given an id that is taken.
        if ours := _LIKE_OURS.fullmatch(old.alias):
            values["number"] = max(int(ours[1]), todos.next_number(self.db))
        todo = self.tx.insert_todo(goal, old.kind, inputs.title(old.title), **values)
        self._numbers[old.alias] = todo.number
        for kind, text in old.evidence:
            place = {"goal_id": goal.id, "todo": todo.number, "at": changed_at}
            said = {"kind": kind, "author": worker or OWNER.id, "text": inputs.body(text, kind)}
            self.db.insert("evidence", place | said)

    def _restore(self, goal: Goal, old: PastTodo) -> None:
        """Restore a todo's references to other todos, now that all of them exist."""
        todo = todos.get(self.db, self._numbers[old.alias])
        for alias in self._numbers.keys() & old.successors:
            todos.update(self.db, self._numbers[alias], follows=todo.number)
        if old.superseded_by in self._numbers:
            todos.update(self.db, todo.number, superseded_by=self._numbers[old.superseded_by])
        if old.gate:
            self._restore_gate(todo, old.gate)
        if old.monitor:
            self._restore_monitor(todo, old.monitor)
        if todo.is_closed:
            return
        if old.unapproved_risk:
            gate_risk(self.tx, todos.update(self.db, todo.number, risk=old.unapproved_risk))
            self._remarks.append(
                f"{todo.id} needs a decision that no gate asked for; it now has one"
            )
        if old.lease:
            self._restore_lease(goal, todo, old.lease)
        if todo.status == "deferred" and old.resume_when:
            try:
                Lifecycle(self.tx).defer(todo.number, old.resume_when, todo.reason)
            except (InvalidInput, NotFound, Gated) as refusal:
                self._remarks.append(f"{todo.id} will not wake by itself: {refusal.message}")

    def _restore_gate(self, todo: Todo, gate: PastGate) -> None:
        held = [todos.get(self.db, self._numbers[alias]) for alias in gate.holds]
        agent = None if held or not gate.agent else inputs.agent_id(gate.agent)
        row = {"number": todo.number, "goal_id": todo.goal_id, "agent": agent}
        row |= {"covers": "todos" if held else "agent" if agent else "goal"}
        row |= {"decision": gate.decision, "note": inputs.body(gate.answer, "answer")}
        self.db.insert("gates", row | {"answered_at": todo.closed_at, "binding": not gate.decision})
        for other in held:
            gates.hold(self.db, todo.number, other.number)
        if not gate.decision:
            self.tx.log(events.GATE_ASKED, todo, todo.title, holds=[other.number for other in held])

    def _restore_lease(self, goal: Goal, todo: Todo, lease: PastLease) -> None:
        holder = inputs.agent_id(lease.holder)
        if holder in todo.excluded:
            self._remarks.append(f"{todo.id} is not claimed: it excludes {holder}, who held it")
            return
        goals.save_agent(self.db, goal.id, holder, last_seen=None)
        expires_at = lease.expires_at or self.tx.now + goal.lease_seconds
        expires_at = min(expires_at, self.tx.now + inputs.MAX_LEASE_SECONDS)
        globs = inputs.write_scope((*todo.write_scope, *lease.write_scope))
        # Nobody can claim a monitor here, so only a lease that is still live stays on one.
        is_live = (lease.expires_at or 0) > self.tx.now
        can_be_held = todo.status == "open" and (todo.kind == "agent" or is_live)
        try:
            self.tx.clear_the_way(todo, globs if can_be_held else ())
        except Conflict as refusal:
            can_be_held = False
            self._remarks.append(
                f"{todo.id} is assigned to {holder}, not claimed: {refusal.message}"
            )
        if todo.kind == "monitor" or not can_be_held:
            todos.update(self.db, todo.number, assignee=holder)
        if not can_be_held:
            return
        started_at = lease.started_at or self.tx.now
        todos.update(
            self.db,
            todo.number,
            holder=holder,
            leased_at=started_at,
            lease_expires=expires_at,
            lease_seconds=int(min(max(expires_at - started_at, 1), inputs.MAX_LEASE_SECONDS)),
            lease_version=inputs.count(lease.version, "lease's version"),
            lease_key=lease.key and inputs.name(lease.key, "lease key"),
            lease_scope=globs,
        )

    def _restore_monitor(self, todo: Todo, monitor: PastMonitor) -> None:
        """The other tool's monitors had no provider, so their results are still reported from
        outside.
        """
        row = {
            "provider": REPORTED,
            "target": monitor.target and inputs.short_text(monitor.target, "target"),
            "cadence_seconds": monitor.cadence_seconds or DEFAULT_CADENCE_SECONDS,
            "timeout_seconds": DEFAULT_TIMEOUT_SECONDS,
            "expires_at": monitor.expires_at,
            "follow_up": follow_up_title(todo.title),
            "digest": monitor.digest and inputs.name(monitor.digest, "hash"),
            "polled_at": monitor.polled_at,
            "polls": monitor.unchanged_polls,
            "quiet_polls": monitor.unchanged_polls,
        }
        store.insert(self.db, todo.number, **row)
        if todo.status == "open":
            due_at = within_life(monitor.due_at or self.tx.now, monitor.expires_at)
            todos.update(self.db, todo.number, wake_at=due_at)

    def _record_history(self, goal: Goal, past: PastGoal) -> None:
        for event in past.events:
            row = {"at": event.at, "goal_id": goal.id, "todo": self._numbers.get(event.todo or "")}
            row |= {"actor": event.agent or OWNER.id, "kind": LOOPX_RUN, "data": event.data}
            self.db.insert("events", row | {"text": clip(event.text, _EVENT_BYTES)})
        for spend in past.spends:
            goals.save_agent(self.db, goal.id, inputs.agent_id(spend.agent), last_seen=spend.at)
            row = {"goal_id": goal.id, "budget_id": goal.budget_id, "agent": spend.agent}
            row |= {"todo": self._numbers.get(spend.todo or "")}
            row |= {"slots": inputs.count(spend.slots, "number of turns")}
            row |= {"started_at": spend.at, "settled_at": spend.at, "voided_at": spend.voided_at}
            self.db.insert("turns", row | {"written_back": True, "progressed": True})
