"""Queueing and cancelling runs, and their way from queued to ended."""

from collections.abc import Collection

from loopx_kernel.capabilities.runs import folders, plan_reviews, records, rules, store
from loopx_kernel.capabilities.runs.records import RUNNER, Run, RunSettings, RunState, Work
from loopx_kernel.capabilities.runs.scheduling import Step
from loopx_kernel.capabilities.runs.views import RunRef, RunViews
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import GateKind, Todo
from loopx_kernel.core.model.refusals import Conflict, InvalidInput, NotAllowed
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.operators.todos import Todos
from loopx_kernel.core.reading import Caller
from loopx_kernel.core.rules import claims, moves
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.transaction import Operators, Transaction, operator
from loopx_kernel.core.views.reader import Views

_REASON_BYTES = 1_000
_OUTPUT_BYTES = 16_000


class Runs(Operators):
    @operator
    def queue(self, work: Work, settings: RunSettings, *, is_attended: bool = False) -> Run:
        """Queue a run with the owner's own choice of engines and commands."""
        self.tx.require(rules.START)
        return self._queue(work, rules.validated(settings), is_attended, self.tx.project.workdir)

    @operator
    def request(self, work: Work, max_cycles: int | None = None, polish: bool = False) -> Run:
        """Queue a run for an agent, with the settings that the owner chose in opening
        the project.
        """
        if (opening := store.opening(self.db)) is None:
            message = "The owner has not allowed agents to queue runs in this project."
            raise NotAllowed("runs_not_open", message, rules.OPEN_RUNS)
        rules.require_sandboxed(opening, store.sandboxed_engines(self.db))
        settings = rules.for_agent(opening, max_cycles, polish)
        if gate := gates.stopping(self.db, self.tx.goal().id, self.tx.actor.id):
            raise claims.gated(gate)
        return self._queue(work._replace(plan_path=None), settings, False, self.tx.project.root)

    def _queue(self, work: Work, settings: RunSettings, is_attended: bool, workdir: str) -> Run:
        goal, live = self.tx.goal(), store.live(self.db)
        moves.require_goal_open(goal)
        self.tx.require(rules.QUEUE, goal)
        if refusal := RunViews(self.tx).wrong_folder(workdir):
            raise refusal
        if len(live) >= rules.MAX_LIVE_RUNS:
            message = f"A project can have at most {rules.MAX_LIVE_RUNS} runs queued or running."
            raise InvalidInput("too_many_runs", message, rules.LIST_RUNS)
        numbers = [self.tx.todo(number).number for number in work.todos]
        row = {
            "goal_id": goal.id,
            "title": summary(inputs.sentence(work.title, "run's title")),
            "workdir": workdir,
            "root": self.tx.project.root,
            "way": folders.way_to(self.tx.project.root, workdir),
            "plan_path": work.plan_path and inputs.short_text(work.plan_path, "plan's path"),
            "plan_text": work.plan_text and inputs.body(work.plan_text, "plan"),
            "is_attended": is_attended,
            "is_limited": bool(numbers),
            "jobs": (goal.jobs or 1) if goal.branch else 0,
            "created_by": self.tx.actor.id,
            "created_at": self.tx.now,
            "settings": settings._asdict(),
        }
        run = store.get(self.db, self.db.insert("runs", row))
        is_plan = work.plan_path or work.plan_text
        left = plan_reviews.left_open(self.db, run) if is_plan else []
        store.limit_to(self.db, run.id, [*numbers, *left])
        _log(self.tx, records.RUN_BECAME["queued"], run, run.title)
        return run

    @operator
    def cancel(self, ref: RunRef | None = None) -> Run:
        """End a run. One that is running ends as soon as its runner has ended its processes."""
        run = RunViews(self.tx).run(ref)
        if run.created_by != self.tx.actor.id:
            self.tx.require(rules.CANCEL_ANY)
        if run.is_cancelled:
            return run
        if run.ended_at is not None:
            message = f"{run.name} has ended already ({run.state})."
            raise Conflict("run_ended", message, subject=run.name)
        run = store.update(self.db, run.id, is_cancelled=True)
        _log(self.tx, records.RUN_CANCEL_ASKED, run)
        return run if run.state == "running" else _move(self.tx, run, "cancelled")

    @operator
    def open_to_agents(self, settings: RunSettings | None, sandboxed: tuple[str, ...] = ()) -> None:
        """Let agents queue runs with these settings. None forbids it, and cancels their runs.

        `sandboxed` names the engines that have a sandbox. Any other is refused.
        """
        self.tx.require(rules.OPEN)
        if settings:
            rules.require_sandboxed(rules.validated(settings), sandboxed)
        store.set_opening(self.db, settings, sandboxed)
        for goal in Views(self.tx).goals()[:1]:
            self.tx.log(records.RUNS_OPENED if settings else records.RUNS_CLOSED, goal)
        for run in [] if settings else store.live(self.db):
            if run.created_by != self.tx.actor.id:
                Runs(self.tx.acting_as(Caller(self.tx.actor, run.goal_id))).cancel(run.id)

    @operator
    def move(self, run_id: int, state: RunState, reason: str = "", output: str = "") -> Run:
        """Change a run's state, for its runner. A run that has ended or been cancelled stays so."""
        run = self._served(run_id)
        if run.ended_at is not None:
            return run
        if state == "running" and not run.is_cancelled:
            for other in store.live(self.db):
                is_rival = other.goal_id == run.goal_id or other.fleet == run.fleet
                if is_rival and other.state == "running" and other.id != run.id:
                    message = f"{other.name} is running in this project."
                    raise Conflict("project_busy", message, subject=other.name)
        # Log it as the kernel, since the owner did not do this.
        return _move(self.tx.as_kernel(run.goal_id), run, state, reason, output)

    @operator
    def hold_off(self, run_id: int, role: str, output: str, resets_at: float | None) -> Run | None:
        """Record a rate limit or an outage, and when to try again. None if it has waited enough."""
        run = self._served(run_id)
        # Several workers that hit the same limit count as one wait.
        is_known = (run.resumes_at or 0) > self.tx.now
        waits = max(run.rate_limits - is_known, 0)
        if waits >= rules.MAX_WAITS:
            return None
        if is_known and (resets_at or 0) <= (run.resumes_at or 0):
            return run
        resumes_at = rules.resume_time(self.tx.now, resets_at, waits)
        reason = rules.waiting_until(resumes_at)
        _log(self.tx.as_kernel(run.goal_id), records.RUN_RATE_LIMITED, run, reason)
        fields = {"resumes_at": resumes_at, "rate_limits": waits + 1, "limited_role": role}
        return store.update(self.db, run.id, **fields, reason=reason, output=_tail(output))

    @operator
    def report_engine_down(self, run_id: int, kind: GateKind, reason: str, output: str) -> Run:
        """Fail an attended run.

        Otherwise open a gate, which holds every run until it is answered.
        """
        run = self._served(run_id)
        if run.is_attended:
            return self.move(run.id, "failed", reason, output)
        question = f"{summary(reason, _REASON_BYTES)} Approve when that is done."
        kernel = self.tx.as_kernel(run.goal_id)
        kernel.open_gate(kind, question, agent=RUNNER, output=_tail(output))
        return run

    def next_step(self, run_id: int, taken: Collection[Todo] = ()) -> Step:
        """What the run should do now, once the kernel's chores are done.

        `taken` are the todos that its workers have in hand, whether or not they are claimed.
        """
        views = RunViews(self.tx)
        run = views.run(run_id)
        Housekeeping(self.tx.as_kernel(run.goal_id)).catch_up()
        with self.db.reading():
            has_newcomers = run.is_limited and bool(store.newcomers(self.db, run_id))
        if has_newcomers:
            self._take_in_newcomers(run_id)
        step = views.step(run_id, taken)
        if step.state == "finished" and self._add_plan_review(run_id):
            return views.step(run_id, taken)
        return step

    @operator
    def _take_in_newcomers(self, run_id: int) -> None:
        """A parent waits for all its children, so the run could not finish without them."""
        run = self._served(run_id)
        check = store.usual_check(self.db, run) if plan_reviews.has_plan(self.db, run) else None
        while numbers := store.newcomers(self.db, run_id):
            for todo in (todos.get(self.db, number) for number in numbers):
                self.db.insert("run_todos", {"run": run_id, "todo": todo.number})
                if (
                    check
                    and todo.check_command is None
                    and todo.kind == "agent"
                    and not todo.children
                ):
                    owner = self.tx.acting_as(Caller(self.tx.actor, run.goal_id))
                    Todos(owner).edit(todo.number, check_command=check)

    @operator
    def _add_plan_review(self, run_id: int) -> bool:
        if is_due := plan_reviews.is_due(self.tx, run := self._served(run_id)):
            plan_reviews.add(self.tx, run)
        return is_due

    def _served(self, run_id: int) -> Run:
        self.tx.require(rules.SERVE)
        return RunViews(self.tx).run(run_id)


def _move(tx: Transaction, run: Run, state: RunState, reason: str = "", output: str = "") -> Run:
    if run.is_cancelled:
        state, reason = "cancelled", "It was cancelled."
    reason = rules.storable(reason, _REASON_BYTES)
    if (state, reason) == (run.state, run.reason):
        return run
    has_ended = state not in ("queued", "running", "waiting")
    has_gone_on = state == "running" and (run.resumes_at or 0) <= tx.now
    run = store.update(
        tx.db,
        run.id,
        state=state,
        reason=reason,
        output=_tail(output) or (run.output if reason == run.reason else None),
        resumes_at=None if has_ended or has_gone_on else run.resumes_at,
        started_at=run.started_at or (tx.now if state == "running" else None),
        ended_at=tx.now if has_ended else None,
    )
    _log(tx, records.RUN_BECAME[state], run, reason)
    if state == "failed":  # This is the event that the owner is notified of.
        tx.log_stop(tx.goal(run.goal_id), f"{run.name} failed: {reason}")
    return run


def _log(tx: Transaction, kind: EventKind, run: Run, text: str = "") -> None:
    tx.log(kind, tx.goal(run.goal_id), f"{run.name}: {text}" if text else run.name, run=run.id)


def _tail(output: str) -> str | None:
    text = mask_output(output).replace("\0", "␀").encode(errors="replace")
    return text[-_OUTPUT_BYTES:].decode(errors="ignore") or None
