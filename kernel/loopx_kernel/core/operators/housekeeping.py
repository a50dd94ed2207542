"""What the kernel does by its own rules: waking deferred todos and gating stuck ones.

No daemon does this. Whoever next asks for work catches up on it, in a transaction of its own, so
that it stands even if their request is then refused.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from math import inf

from loopx_kernel.core.area import operator
from loopx_kernel.core.model.records import Budget, Goal, Todo, TodoRef
from loopx_kernel.core.model.text import clip, plural, summary
from loopx_kernel.core.operators.base import NO_LEASE, Operators
from loopx_kernel.core.rules import budget
from loopx_kernel.core.store import goals, log, todos, turns
from loopx_kernel.core.views.decision import Decider


class Housekeeping(Operators):
    def catch_up(self, ref: TodoRef | None = None, *, spare_own: bool = False) -> None:
        """Apply what time has brought about in the goal (of this todo). Mostly writes nothing.

        Asking for another turn ends the caller's last one, unless `spare_own` says it goes on.
        """
        with self.project.reading():
            todo = self._own_todo() if spare_own and ref is None else None
            todo = todo if ref is None else self._todo(ref)
            goal = self._goal(todo.goal_id if todo else None)
            is_due = any(self._chores(goal, spare_own)) or self._awaits_approval(todo)
            stuck = [each.number for each in todos.stuck(self.db, goal.id)] if is_due else []
        if not is_due or not self.db.is_writable():
            return
        if not self.db.is_writing:
            for number in stuck:
                self.credit_changed_files(number)
        with self.project.writing():
            for chore in list(self._chores(self._goal(goal.id), spare_own)):
                chore()
            if todo:
                self.session.leases._lane_admits(todos.get(self.db, todo.number))

    def credit_changed_files(self, number: int) -> None:
        """A turn that said nothing new has still made progress if it left the files in a new state.

        Looking costs a walk of the tree, so it waits until something hangs on the answer.
        """
        from loopx_kernel.core.rules import scope
        from loopx_kernel.core.tree import check
        from loopx_kernel.core.tree import traces as workplace

        with self.project.reading():
            todo = todos.get(self.db, number)
            judged = turns.under_judgment(self.db, todo, self._goal(todo.goal_id).stuck_limit)
            silent = list(takewhile(lambda turn: not (turn.progressed or turn.failed), judged))
        if not silent:
            return
        workdir = self._workplace(todo)
        with self.project.reading():
            own = todo.lease_scope or todo.write_scope
            peers = [] if own else turns.alongside(self.db, silent[-1], workdir)
            theirs = [peer.lease_scope or peer.write_scope for peer in peers]
            checked = log.latest(self.db, [number], "check")
            seen = turns.trees_on(self.db, number)

        def counts(name: str) -> bool:
            is_shared = any(scope.allows(globs, name) for globs in theirs)
            is_checks = checked is not None and check.is_among(name, checked.writes)
            return scope.allows(own, name) and not (is_shared or is_checks)

        digest, changed_at = workplace.contents(workdir, counts)
        # A deletion leaves no time behind, and shows only against an earlier look.
        author = next((t for t in silent if (t.files_since or inf) <= changed_at), None)
        author = author or (silent[0] if seen and not peers else None)
        if author and digest not in seen:
            with self.project.writing():
                turns.update(self.db, author, progressed=True, tree=digest)
                kernel = self.session.as_kernel(todo.goal_id).housekeeping
                kernel._log("files_changed", todo, f"turn {author.id}", quiet=True)
                self._reassess(todos.get(self.db, number))

    def _chores(self, goal: Goal, spare_own: bool) -> Iterator[Callable[[], object]]:
        if goal.status not in ("active", "paused"):
            return
        for todo in todos.due_to_wake(self.db, goal.id, self.now):
            yield partial(self._wake if todo.status == "deferred" else self._expire, todo)
        for todo in todos.stuck(self.db, goal.id):
            if self._turn_is_over(todo, spare_own):
                yield partial(self._gate_stuck, todo)
        limits = goals.budget(self.db, goal.budget_id)
        if not spare_own and goal.status == "active" and (missing := self._unmetered(goal, limits)):
            yield partial(self.session.metering._ask, goal, limits, missing)
        deadline = limits.deadline
        is_late = deadline is not None and deadline <= self.now
        if is_late and not log.has_stopped_since(self.db, goal.id, deadline or 0):
            yield partial(self._notice_stop, goal, "The deadline has passed.")

    def _unmetered(self, goal: Goal, limits: Budget) -> list[str]:
        missing = []
        for figure in budget.unmetered_caps(limits, has_tokens=False, has_cost=False):
            lacking = turns.ended_without(self.db, limits, figure, self.now)
            if budget.is_overdue(lacking, self.actor.id, self.now):
                missing.append(figure)
        # With nothing to stop, the question can wait, and a late figure may yet make it needless.
        return missing if missing and Decider(self.session).decide().should_run else []

    def _awaits_approval(self, todo: Todo | None) -> bool:
        if todo is None or todo.step is None:
            return False
        from loopx_kernel.capabilities.lanes.steps import has_gate

        return has_gate(self.db, todo)

    def _expire(self, monitor: Todo) -> None:
        from loopx_kernel.capabilities.monitors.polls import Polls

        Polls(self.session)._expire(monitor.number)

    def _turn_is_over(self, todo: Todo, spare_own: bool) -> bool:
        turn = self._last_turn(todo)
        if turn is None or turn.settled_at is not None:
            return todo.live_holder(self.now) != "owner"
        if todo.holder == self.actor.id:
            is_replay = turn.instance_id and turn.instance_id == self.session.turn_instance_id
            return not (spare_own or is_replay)
        return todo.live_holder(self.now) is None

    def _gate_stuck(self, todo: Todo) -> None:
        turn = self._last_turn(todo)
        limit = turn.stuck_limit if turn else self._goal(todo.goal_id).stuck_limit
        fruitless = turns.under_judgment(self.db, todo, limit)
        failed = sum(turn.failed for turn in fruitless)
        causes = [f"{failed} failed the check or review"] * bool(failed)
        causes += [f"{len(fruitless) - failed} brought no new evidence"] * (failed < len(fruitless))
        question = (
            f"{todo.id} is stuck after {plural(len(fruitless), 'turn')} in a row "
            f"({', '.join(causes)}). May it be tried again? {summary(todo.title)}"
        )
        latest = log.evidence(self.db, 2 * limit if limit < 5 else 10, todo=todo.number)
        context = "\n\n".join(f"{e.kind} by {e.author}: {clip(e.text, 2_000)}" for e in latest)
        output = next((piece.output for piece in latest if piece.output), None)
        kernel = self.session.as_kernel(todo.goal_id)
        kernel.gates.ask(
            question, todos=[todo.number], context=context, kind="stuck", output=output
        )
        kernel.housekeeping._change("lease_released", todo, "stuck", **NO_LEASE)
        todos.update(self.db, todo.number, stuck=False)

    @operator
    def wake(self, condition: str, goal_id: str) -> list[Todo]:
        """Open the todos that were deferred until this condition, which the caller saw hold."""
        sleepers = todos.deferred_until(self.db, condition)
        return [self._wake(todo) for todo in sleepers if todo.goal_id == goal_id]

    def _wake(self, todo: Todo) -> Todo:
        from loopx_kernel.core.operators.lifecycle import NOT_STOPPED

        kernel = self.session.as_kernel(todo.goal_id).housekeeping
        return kernel._change(
            "todo_woke", todo, todo.resume_when or "", status="open", **NOT_STOPPED
        )

    def _notice_stop(self, goal: Goal, reason: str) -> None:
        self.session.as_kernel(goal.id).housekeeping._log("loop_stopped", goal, reason)

    def notice_end_of_work(self, goal_id: str) -> None:
        counts = todos.stage_counts(self.db, goal_id)
        if not counts["ready"] and not counts["running"]:
            self._notice_stop(self._goal(goal_id), "Nothing is left for agents to run.")
