"""Queueing and cancelling runs, and their way from queued to ended."""

from loopx_kernel.capabilities.runs import rules
from loopx_kernel.capabilities.runs import store as runs
from loopx_kernel.capabilities.runs.records import RUNNER, Run, RunSettings, RunState, Work
from loopx_kernel.capabilities.runs.views import RunRef, RunViews, Step
from loopx_kernel.core.model import events, inputs
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import GateKind
from loopx_kernel.core.model.refusals import Conflict, InvalidInput
from loopx_kernel.core.model.secrets import mask_output, mask_prose
from loopx_kernel.core.model.text import clip, summary
from loopx_kernel.core.operators.housekeeping import Housekeeping
from loopx_kernel.core.rules import authority, claims, moves
from loopx_kernel.core.store import gates
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.core.views.reader import Views

_QUEUE = authority.Act("queue a run", authority.ANYONE)
_REASON_BYTES = 1_000
_OUTPUT_BYTES = 16_000


class Runs(Operators):
    @operator
    def queue(self, work: Work, settings: RunSettings, *, is_attended: bool = False) -> Run:
        """Queue a run with the owner's own choice of engines and commands."""
        authority.require_owner(self.tx.actor, "start a run, or choose what it runs")
        return self._queue(work, rules.validated(settings), is_attended, self.tx.project.workdir)

    @operator
    def request(self, work: Work, max_cycles: int | None = None, polish: bool = False) -> Run:
        """Queue a run as an agent may: where the owner has opened the project, on those terms."""
        settings = rules.for_agent(runs.opening(self.db), max_cycles, polish)
        if gate := gates.stopping(self.db, self.tx.goal().id, self.tx.actor.id):
            raise claims.gated(gate)
        return self._queue(work._replace(plan_path=None), settings, False, self.tx.project.root)

    def _queue(self, work: Work, settings: RunSettings, is_attended: bool, workdir: str) -> Run:
        goal, live = self.tx.goal(), runs.live(self.db)
        moves.require_goal_open(goal)
        self.tx.require(_QUEUE, goal)
        if refusal := RunViews(self.tx).wrong_folder(workdir):
            raise refusal
        if len(live) >= rules.MAX_LIVE_RUNS:
            message = f"A project holds at most {rules.MAX_LIVE_RUNS} runs that have not ended."
            raise InvalidInput("too_many_runs", message, "See `loopx runs list`.")
        numbers = [self.tx.todo(number).number for number in work.todos]
        row = {
            "goal_id": goal.id,
            "title": summary(inputs.short_text(work.title, "run's title")),
            "workdir": workdir,
            "plan_path": work.plan_path and inputs.short_text(work.plan_path, "plan's path"),
            "plan_text": work.plan_text and inputs.body(work.plan_text, "plan"),
            "is_attended": is_attended,
            "is_limited": bool(numbers),
            "created_by": self.tx.actor.id,
            "created_at": self.tx.now,
            "settings": settings._asdict(),
        }
        run = runs.get(self.db, self.db.insert("runs", row))
        runs.limit_to(self.db, run.id, numbers)
        self._log_run("run_queued", run, run.title)
        return run

    @operator
    def cancel(self, ref: RunRef | None = None) -> Run:
        """End a run. One that is running ends as soon as its runner has ended its processes."""
        run = RunViews(self.tx).run(ref)
        if run.created_by != self.tx.actor.id:
            authority.require_owner(self.tx.actor, f"cancel {run.name}, which someone else queued")
        if run.is_cancelled:
            return run
        if run.ended_at is not None:
            raise Conflict("run_ended", f"{run.name} has ended already: it {run.state}.")
        run = runs.update(self.db, run.id, is_cancelled=True)
        self._log_run("run_cancel_asked", run)
        return run if run.state == "running" else self._move(run, "cancelled", "It was cancelled.")

    @operator
    def open_to_agents(self, settings: RunSettings | None) -> None:
        """Let agents queue runs with these settings. None closes the project and ends theirs."""
        authority.require_owner(self.tx.actor, "open a project to runs, or close it")
        if settings:
            rules.require_sandboxed(rules.validated(settings))
        runs.set_opening(self.db, settings)
        for goal in Views(self.tx).goals()[:1]:
            self.tx.log(
                EventKind("runs_opened", quiet=True)
                if settings
                else EventKind("runs_closed", quiet=True),
                goal,
            )
        for run in [] if settings else runs.live(self.db):
            if run.created_by != self.tx.actor.id:
                self.cancel(run.id)

    @operator
    def move(self, run_id: int, state: RunState, reason: str = "", output: str = "") -> Run:
        """For whoever serves the run. Nothing revives one that has ended or been cancelled."""
        run = self._served(run_id)
        if run.is_cancelled:
            state, reason = "cancelled", "It was cancelled."
        if run.ended_at is not None:
            return run
        if state == "running" and run.state != "running":
            for other in runs.live(self.db):
                if other.state == "running":
                    raise Conflict("project_busy", f"{other.name} is running in this project.")
        return self._as_kernel(run)._move(run, state, reason, output)

    def _move(self, run: Run, state: RunState, reason: str, output: str = "") -> Run:
        reason = clip(mask_prose(reason).encode(errors="replace").decode(), _REASON_BYTES)
        if (state, reason) == (run.state, run.reason):
            return run
        has_ended = state not in ("queued", "running", "waiting")
        run = runs.update(
            self.db,
            run.id,
            state=state,
            reason=reason,
            output=_tail(output) or (run.output if reason == run.reason else None),
            resumes_at=None if has_ended or state == "running" else run.resumes_at,
            started_at=run.started_at or (self.tx.now if state == "running" else None),
            ended_at=self.tx.now if has_ended else None,
        )
        self._log_run(f"run_{state}", run, reason)
        if state == "failed":  # This is the event that the owner is notified of.
            self.tx.log(
                events.LOOP_STOPPED, self.tx.goal(run.goal_id), f"{run.name} failed: {reason}"
            )
        return run

    @operator
    def hold_off(self, run_id: int, output: str, resets_at: float | None) -> Run | None:
        """Record a rate limit or an outage, and when to try again. None if it has waited enough."""
        run = self._served(run_id)
        if run.rate_limits >= rules.MAX_WAITS:
            return None
        resumes_at = rules.resume_time(self.tx.now, resets_at, run.rate_limits)
        reason = rules.waiting_until(resumes_at)
        self._as_kernel(run)._log_run("run_rate_limited", run, reason)
        fields = {"resumes_at": resumes_at, "rate_limits": run.rate_limits + 1, "reason": reason}
        return runs.update(self.db, run.id, **fields, output=_tail(output))

    @operator
    def report_engine_down(self, run_id: int, kind: GateKind, reason: str, output: str) -> Run:
        """With nobody at a terminal, a gate tells the owner, and holds every run until answered."""
        run = self._served(run_id)
        if run.is_attended:
            return self.move(run.id, "failed", reason, output)
        question = f"{summary(reason, _REASON_BYTES)} Approve when that is done."
        kernel = self.tx.as_kernel(run.goal_id)
        kernel.open_gate(kind, question, agent=RUNNER, output=_tail(output))
        return run

    def next_step(self, run_id: int) -> Step:
        """What the run should do now, once the kernel's chores are done."""
        views = RunViews(self.tx)
        Housekeeping(self.tx.as_kernel(views.run(run_id).goal_id)).catch_up()
        return views.step(run_id)

    def _served(self, run_id: int) -> Run:
        authority.require_owner(self.tx.actor, "serve a run")
        return RunViews(self.tx).run(run_id)

    def _log_run(self, kind: str, run: Run, text: str = "") -> None:
        text = f"{run.name}: {text}" if text else run.name
        self.tx.log(EventKind(kind, quiet=True), self.tx.goal(run.goal_id), text, run=run.id)

    def _as_kernel(self, run: Run) -> "Runs":
        """What happens to a run as it is served is not the owner's own doing."""
        return Runs(self.tx.as_kernel(run.goal_id))


def _tail(output: str) -> str | None:
    text = mask_output(output).replace("\0", "␀").encode(errors="replace")
    return text[-_OUTPUT_BYTES:].decode(errors="ignore") or None
