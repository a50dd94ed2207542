"""What a run should do next: work on a todo, land changes, wait or end."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.capabilities.reports import doubts
from loopx_kernel.capabilities.runs import folders, rules, store
from loopx_kernel.capabilities.runs.records import (
    CRITIC,
    RUNNER,
    Run,
    RunState,
)
from loopx_kernel.core.model.decision import Decision, Tally
from loopx_kernel.core.model.records import Actor, Todo
from loopx_kernel.core.model.refusals import Refusal
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Caller, Reader
from loopx_kernel.core.rules import claims, scope
from loopx_kernel.core.store import todos
from loopx_kernel.core.views.decision import decide

_CANDIDATES = 200


class Step(NamedTuple):
    """What a run should do now: work on `todo`, or be in `state` for `reason`.

    "running" with no todo means that there are changes to land.
    """

    state: RunState
    reason: str = ""
    todo: Todo | None = None
    wait_seconds: float | None = None
    """While waiting: when time alone could change the answer."""
    is_rate_limited: bool = False
    """Whether it waits for an engine, and for nothing else."""
    has_delayed_change: bool = False
    """Whether a change cannot land yet, for a reason that can end without a write to the store."""


def _how_it_ended(tally: Tally) -> str:
    is_all_done = not (tally.dropped or tally.superseded)
    return "Its todos are done." if is_all_done else f"Its todos are closed: {tally.in_words}."


class Scheduler(Reader):
    def step(self, run: Run, taken: Collection[Todo]) -> Step:
        """`taken` are the todos that the run's other workers have."""
        if run.is_cancelled:
            return Step("cancelled", "It was cancelled.")
        if refusal := folders.refusal_of(self.read.project.root, run.workdir):
            return Step("failed", str(refusal))
        goal = self.read.goal(run.goal_id)
        if bool(goal.branch) != bool(run.jobs):
            change = "has been given a branch" if goal.branch else "no longer has a branch"
            return Step(
                "stopped", f"Its goal {change}, so this run cannot continue. Start a new run."
            )
        step = self._step_of_workers(run, taken)
        queue = self._ready_to_land(run) if run.jobs and step.todo is None else []
        if any(not change.reason for change in queue):
            return Step("running")
        if queue and step.state == "waiting":
            held_up = f"{todos.get(self.db, queue[0].todo).name} cannot land yet. {queue[0].reason}"
            reason = step.reason if step.is_rate_limited else held_up
            return step._replace(reason=reason, has_delayed_change=True)
        return step

    def _ready_to_land(self, run: Run) -> list[Change]:
        """The goal's changes that no gate or pause holds back."""
        kernel, ready = self.read.as_kernel(run.goal_id), []
        if kernel.goal().status == "active" and not kernel.hold_on(run.workdir):
            to_close = changes.among(kernel, changes.landed_but_open(kernel, run.goal_id))
            for change in (*changes.handed_on(kernel, run.goal_id), *to_close):
                with suppress(Refusal):
                    kernel.require_unhindered(todos.get(self.db, change.todo))
                    ready.append(change)
        return ready

    def _step_of_workers(self, run: Run, taken: Collection[Todo]) -> Step:
        left = store.open_todos(self.db, run.id, _CANDIDATES)
        if run.is_limited and not left:
            return self._finished(run, _how_it_ended(store.endings_in_run(self.db, run.id)))
        decision = self._decision(run, left, taken)
        if decision.state == "idle":
            return self._finished(run, decision.reason)
        # The owner has said no to what is left, so there is nothing to wait for.
        is_refused = bool(left) and all(todo.status == "blocked" or todo.unmet for todo in left)
        if decision.state == "closed" or (is_refused and left[0].status == "blocked"):
            return Step("stopped", decision.reason)
        if decision.todo is None:
            return Step("waiting", decision.reason, wait_seconds=decision.hint.wait_seconds)
        gate = store.check_gate(self.db, decision.todo)
        if gate and not (asked := todos.get(self.db, gate)).is_closed:
            reason = f"The check fails, so the run waits for the owner's answer to {asked.name}."
            return Step("waiting", reason)
        is_red = store.starts_red(self.db, run.id, decision.todo)
        if is_red and (taken or changes.handed_on(self.read, run.goal_id)):
            return Step("waiting", "The check fails on the branch, so one todo at a time is tried.")
        if resumes_at := store.limited_until(self.db, run, rules.ROLES, self.read.now):
            reason, seconds = rules.waiting_until(resumes_at), resumes_at - self.read.now
            return Step("waiting", reason, wait_seconds=seconds, is_rate_limited=True)
        return Step("running", todo=decision.todo)

    def _finished(self, run: Run, reason: str) -> Step:
        """The final step.

        Its reason names doubts, such as a deleted test or a todo with no change.
        """
        worked = dict.fromkeys(c.todo for c in store.cycles_of(self.db, run.id, rules.KEPT_CYCLES))
        closed = [todo for todo in (todos.get(self.db, n) for n in worked) if todo.is_closed]
        found = [f"{d.todo.name} {summary(d.words, 160)}" for d in doubts.about(self.read, closed)]
        more = f"; and {len(found) - 3} more" if found[3:] else ""
        return Step(
            "finished", f"{reason} Look twice: {'; '.join(found[:3])}{more}." if found else reason
        )

    def _decision(self, run: Run, left: list[Todo], taken: Collection[Todo]) -> Decision:
        # A critic that is not on the roster is refused now, before a worker has been paid for.
        goal = self.read.goal(run.goal_id)
        self.read.require_on_roster(goal, CRITIC)
        runner = self.read.acting_as(Caller(Actor(RUNNER), run.goal_id))
        who = runner.claimant(goal)

        def is_clear(todo: Todo) -> bool:
            return not any(
                todo.number == other.number or scope.overlap(todo.write_scope, other.write_scope)
                for other in taken
            ) and not self._rival_in_conflict(todo, taken)

        may_any_run = goal.status == "active" and not who.stopped_by
        for todo in filter(is_clear, self._candidates(run, left) if may_any_run else ()):
            try:
                claims.require_claimable(who, runner.candidate(todo))
            except Refusal:
                continue
            return decide(runner, todo, workdir=run.workdir)
        decision = decide(runner, left[0] if left else None, workdir=run.workdir)
        if decision.todo is None or is_clear(decision.todo):
            return decision
        if rival := self._rival_in_conflict(decision.todo, taken):
            reason = f"{decision.todo.name} has a conflict to resolve once #{rival} has landed."
            decision = decision._replace(reason=reason)
        return decision._replace(todo=None)

    def _rival_in_conflict(self, todo: Todo, taken: Collection[Todo]) -> int | None:
        """The todo that is ahead of this one in resolving a conflict in the same file.

        Resolved side by side, all but the first would conflict again, each for a paid turn.
        """
        own = changes.find(self.read, todo.number)
        if not (own and own.conflicts):
            return None
        ahead = changes.among(self.read, (other.number for other in taken))
        ahead += changes.handed_on(self.read, todo.goal_id)
        return next((c.todo for c in ahead if set(c.conflicts) & set(own.conflicts)), None)

    def _candidates(self, run: Run, left: list[Todo]) -> Iterator[Todo]:
        """The todos to try.

        One worker follows the owner's order; several first unblock the most work.
        """
        if run.jobs > 1:
            yield from (todos.get(self.db, number) for number in store.most_pressing(self.db, run))
        yield from (todo for todo in left if todo.stage != "waiting")
