"""Makes a started lane's cards, and advances the lane as its steps are done.

It acts as the kernel, so that no agent counts as a step's author and may drop it. A step's gate is
asked only when the steps before it are done, because the question quotes their evidence.
"""

from collections.abc import Iterator
from typing import Any

from loopx_kernel.capabilities.lanes import store, subjects
from loopx_kernel.capabilities.lanes.evidence import KEPT_TYPES
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import Step
from loopx_kernel.capabilities.lanes.subjects import WORKING_TREE, Seen
from loopx_kernel.capabilities.lanes.values import Judgment, Value, storable
from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.records import OWNER, Todo, TodoKind
from loopx_kernel.core.model.text import clip, plural
from loopx_kernel.core.operators.gates import Gates
from loopx_kernel.core.operators.lifecycle import Lifecycle
from loopx_kernel.core.operators.todos import Fields, validated
from loopx_kernel.core.store import gates, log, todos
from loopx_kernel.core.transaction import Transaction

_NOTE_BYTES = 16_000
_REPLY_BYTES = 600


class Flow:
    """Its methods run inside a write, so they read no file.

    The caller passes what it has `seen`.
    """

    def __init__(self, tx: Transaction, started: store.StartedLane) -> None:
        self.tx, self.db, self.started = tx.as_kernel(started.goal_id), tx.db, started
        self.plan = Plan.of(started)
        self.steps = self.plan.lane.steps

    @classmethod
    def around(cls, tx: Transaction, todo: Todo) -> tuple["Flow", Step]:
        lane_id, name = store.parse_step_key(todo)
        with tx.db.reading():
            started = store.get(tx.db, lane_id)
        flow = cls(tx, started)
        return flow, flow.steps[name]

    @classmethod
    def insert(cls, tx: Transaction, goal_id: str, plan: Plan, **columns: object) -> "Flow":
        lane = plan.lane
        row = {"goal_id": goal_id, "name": lane.name, "origin": lane.origin, "source": lane.source}
        steps = {name: {"has_gate": bool(step.gate)} for name, step in lane.steps.items()}
        state = {"inputs": plan.inputs, "facts": plan.facts, "steps": steps} | columns
        return cls(tx, store.insert(tx.db, **row, **state, has_commands=bool(plan.commands)))

    def todo_of(self, name: str) -> Todo | None:
        return store.todo_of(self.db, self.started, name)

    def cards(self) -> list[Todo]:
        return list(filter(None, map(self.todo_of, self.steps)))

    def _save(self) -> None:
        store.update(self.db, self.started.id, steps=self.started.steps, facts=self.plan.facts)

    def advance(self, seen: Seen, just_done: str | None = None) -> None:
        """Make each card that can be made, drop those ruled out, and ask the gates now due."""
        for step in self.steps.values():
            todo, state = self.todo_of(step.name), self.started.steps[step.name]
            if step.each_follow_up:
                continue
            before = [self.todo_of(name) for name in step.after if not self._was_ruled_out(name)]
            if reason := self._ruled_out(step):
                state["is_ruled_out"] = True
                if todo and not todo.is_closed:
                    self.drop([todo], reason)
                continue
            if state.pop("is_ruled_out", False) and todo:
                todo = Lifecycle(self.tx).reopen(todo.number, "No longer ruled out")
            has_target = not step.monitor or self.plan.can_fill(step.monitor.target)
            if todo is None and has_target and all(before):
                todo = self._make(step, list(filter(None, before)))
            if just_done in step.after:
                state.pop("tree", None)
            is_due = step.gate and ("gate" not in state or just_done in step.after)
            if is_due and todo and todo.stage not in ("waiting", "done"):
                self.admit(step, todo, seen)
        self._save()

    def _follow(self, monitor: Step, follow_up: Todo, seen: Seen) -> str:
        """Make the steps that come after a monitor's follow-up, replacing any that are
        still open.
        """
        made = []
        for step in self.steps.values():
            if step.each_follow_up and monitor.name in step.after:
                if (last := self.todo_of(step.name)) and not last.is_closed:
                    self.drop([last], f"Overtaken by {follow_up.name}.")
                self.started.steps[step.name] = {"has_gate": bool(step.gate)}
                made.append(todo := self._make(step, [follow_up]))
                if step.gate:
                    self.admit(step, todo, seen)
        self._save()
        return " ".join(f"Next is {todo.name}: {clip(todo.title, _REPLY_BYTES)}" for todo in made)

    def drop(self, cards: list[Todo], reason: str) -> None:
        """Drop the cards, and close any gate that then holds nothing and needs no answer."""
        for todo in cards:
            Lifecycle(self.tx).drop(todo.number, reason)
            for gate in gates.on_todo(self.db, todo.number):
                held = gates.held_todos(self.db, gate.number)
                if gate.decision is None and all(each.is_closed for each in held):
                    Gates(self.tx).reject(gate.number, reason)

    def _was_ruled_out(self, name: str) -> bool:
        return "is_ruled_out" in self.started.steps[name]

    def _ruled_out(self, step: Step) -> str | None:
        if step.when:
            name, wanted = step.when
            outcome, decider = self.plan.facts.get(f"{name}.outcome"), self.todo_of(name)
            if outcome and decider and decider.is_closed and outcome.text != wanted:
                return f"Not needed: {decider.name} gave {outcome.text}."
        if step.unless_passed and (work := self.todo_of(step.unless_passed)) and work.is_closed:
            verdict = log.latest(self.db, [work.number], "verdict")
            if verdict and verdict.passed and verdict.turn == work.last_turn:
                return f"Not needed: {verdict.author} has passed {work.name}."
        if step.after and all(map(self._was_ruled_out, step.after)):
            return "Not needed: nor were the steps before it."
        return None

    def _make(self, step: Step, before: list[Todo]) -> Todo:
        plan, goal, key = self.plan, self.tx.goal(), store.step_key(self.started.id, step.name)
        title = inputs.title(plan.line(step.text))
        fields = Fields(description=plan.description(step))
        if watch := step.monitor:
            from loopx_kernel.capabilities.monitors.operators import Monitors

            added = Monitors(self.tx).add(
                title,
                watch.provider,
                plan.target(watch),
                cadence_seconds=plan.seconds(watch.every),
                expires_at="never",
                follow_up=plan.line(watch.follow_up) if watch.follow_up else True,
                act_on=watch.act_on,
                until=watch.until,
                **fields,
            )
            # Its follow-ups inherit the key.
            todo = todos.update(self.db, added.monitor.todo.number, step=key)
        else:
            fields["check_command"] = plan.check(step)
            if step.priority:
                fields["priority"] = step.priority
            kind: TodoKind = "owner" if step.for_owner else "agent"
            values = validated(self.tx, goal, fields)
            todo = self.tx.insert_todo(goal, kind, title, step=key, risk=step.risk, **values)
        for earlier in before:
            todos.link(self.db, todo.number, earlier.number)
        self.started.steps[step.name]["todo"] = todo.number
        return todos.get(self.db, todo.number)

    def _request(self, step: Step, seen: Seen) -> list[Any]:
        """The question to approve, and the full hash of its subject.

        The question shows a prefix.
        """
        question, path = self.plan.question(step), subjects.path_of(self.plan, step)
        if not (digest := seen[path].digest if path in seen else None):
            return [question, None]
        name = "the working tree" if path == WORKING_TREE else path
        return [f"{question}\nThis is about {name}, sha256 {digest[:12]}.", digest]

    def was_approved(self, step: Step) -> bool:
        state = self.started.steps[step.name]
        return "gate" in state and gates.get(self.db, state["gate"]).decision == "approve"

    def is_approved(self, step: Step, seen: Seen) -> bool:
        """Whether the step was approved, with the same question and files as it has now."""
        asked = self.started.steps[step.name].get("asked")
        return self.was_approved(step) and asked == self._request(step, seen)

    def admit(self, step: Step, todo: Todo, seen: Seen) -> bool:
        """Whether the owner has approved the step as it now stands. If not, they are asked."""
        if self.is_approved(step, seen):
            return True
        state, asked = self.started.steps[step.name], self._request(step, seen)
        (question, digest), path, quote = asked, subjects.path_of(self.plan, step), None
        if path and path not in seen:
            # The path became known only after the files were read. The next claim reads it.
            return False
        if path == WORKING_TREE:
            if state.setdefault("tree", digest) != digest:
                question += " It has been edited since the step before this one."
        elif path and step.approves:
            if digest is None:
                Lifecycle(self.tx).block(todo.number, f"{path} is missing or empty.")
                return False
            if digest != self.plan.facts[step.approves].data:
                since = "you were last asked" if "gate" in state else "it was drafted"
                question += f" It has been edited since {since}."
            self.plan.facts[step.approves] = Value(path, digest)
            if prose := seen[path].prose:
                quote = clip(f"{path}:\n\n{storable(prose)}", 3 * _NOTE_BYTES)
        context = clip("\n\n".join(self._context(step)), 3 * _NOTE_BYTES)
        gate = self.tx.open_gate("approval", question, holds=[todo], context=context, output=quote)
        state |= {"gate": gate.number, "asked": asked}
        self._save()
        return False

    def _context(self, step: Step) -> Iterator[str]:
        ancestors = self.plan.lane.ancestors(step.name)
        for earlier in self.steps.values():
            if earlier.name in ancestors and (results := self.plan.results(earlier)):
                yield clip("\n".join(f"- {earlier.name} {line}" for line in results), _NOTE_BYTES)

    def conclude(self, step: Step, todo: Todo, judgment: Judgment | None, seen: Seen) -> str:
        """Advance the lane after a step is done and its evidence has been added to the facts."""
        # Forget the approval, so that repeating an action such as publishing needs a new one.
        self.started.steps[step.name].pop("gate", None)
        if step.monitor and todo.kind != "monitor":
            return self._follow(step, todo, seen)
        if judgment:
            self.plan.note_outcome(step, judgment)
        results = self.plan.results(step) + list(judgment.details if judgment else ())
        if step.judge or any(field.type in KEPT_TYPES for field in step.evidence):
            self._note(todo, results)
        self._exclude_authors(step, todo)
        said = clip(f"{judgment.outcome}: {judgment.summary}", _REPLY_BYTES) if judgment else ""
        if judgment and (target := step.back.get(judgment.outcome)):
            said = f"{said.rstrip('.')}. {self._send_back(step, todo, target, results)}"
        else:
            for later in self.steps.values():
                if step.name in later.after and not self._ruled_out(later):
                    self._hand_over(todo, self.todo_of(later.name), results)
        self.advance(seen, step.name)
        return said

    def _note(self, todo: Todo, lines: list[str]) -> None:
        text = storable("\n".join(lines))
        self.tx.add_evidence(todos.get(self.db, todo.number), "note", clip(text, _NOTE_BYTES))

    def _hand_over(self, done: Todo, to: Todo | None, results: list[str]) -> None:
        """Copy a step's results to the next todo.

        A brief shows only its own todo's evidence.
        """
        if to and results and to.number != done.number:
            self._note(to, [f"From {done.name}: {results[0]}", *results[1:]])

    def _exclude_authors(self, step: Step, todo: Todo) -> None:
        authors = self.tx.authors(todo) - {OWNER.id}
        for later in self.steps.values():
            if step.name in later.not_by and (review := self.todo_of(later.name)):
                excluded = tuple(sorted(authors.union(review.excluded)))
                assignee = None if review.assignee in excluded else review.assignee
                self.tx.change(events.TODO_EDITED, review, excluded=excluded, assignee=assignee)

    def _send_back(self, step: Step, todo: Todo, target: str, results: list[str]) -> str:
        lane = self.plan.lane
        leading_here = lane.ancestors(step.name) | {step.name}
        reopened = [
            Lifecycle(self.tx).reopen(card.number, f"Sent back by {todo.name}")
            for name in self.steps
            if name in leading_here and (name == target or target in lane.ancestors(name))
            if (card := self.todo_of(name)) and card.kind != "monitor"
        ]
        again, state = reopened[0], self.started.steps[step.name]
        self._hand_over(todo, again, results)
        # Each round brings new evidence, so the rule for stuck todos would never end this loop.
        state["returns"] = state.get("returns", 0) + 1
        if state["returns"] % self.tx.goal().stuck_limit:
            return f"{again.name} is open again."
        question = (
            f"Todo {again.name} has been sent back {plural(state['returns'], 'time')}. "
            f"May it be tried again? {clip(again.title, _REPLY_BYTES)}"
        )
        context = clip("\n".join(results), _NOTE_BYTES)
        gate = self.tx.open_gate("sent_back", question, holds=[again], context=context)
        return f"{again.name} is open again, behind gate {gate.name}."
