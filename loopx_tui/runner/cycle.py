"""One cycle: a fresh worker, the owner's check, a fresh critic."""

import tempfile
import time
from collections.abc import Callable
from functools import partial

from loopx_kernel import Project, Refusal, Session
from loopx_kernel.capabilities.runs.cycles import Assignment, storable
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.capabilities.runs.rules import APPROVALS, MAX_WAITS, is_out_of_cycles, result_of
from loopx_kernel.core.model.records import GateKind
from loopx_tui.runner import prompts
from loopx_tui.runner.engines import ENGINES
from loopx_tui.runner.engines.base import Job
from loopx_tui.runner.engines.troubles import Ending
from loopx_tui.runner.launch import Ended, Lines, launch
from loopx_tui.runner.processes import MARK, end_marked, mark_of, under_a_parent
from loopx_tui.runner.replies import read_grade, read_report
from loopx_tui.runner.sandbox import sandboxed
from loopx_tui.runner.supervisor import POLL_SECONDS, Halt, Supervisor
from loopx_tui.runner.transcripts import Transcript, clipped, transcript_path
from loopx_tui.runner.workspace import Workspace
from loopx_tui.services.run_phrases import with_output

Tell = Callable[[str, str], None]
"""Takes a line of progress: who or what it is about, and the text."""

_CRITIC_TRIES = 2
_NOTE_CHARACTERS = 15_000


class EngineDown(Refusal):
    """An engine cannot go on without the owner. With a `kind`, a gate can wait for them."""

    def __init__(self, kind: GateKind | None, message: str, hint: str, output: str) -> None:
        super().__init__("engine_down", message, hint)
        self.kind, self.output = kind, output


class _Over(Exception):
    """Ends a cycle before its verdict."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class CycleInProgress:
    def __init__(
        self, project: Project, run: Run, workspace: Workspace, work: Assignment, tell: Tell
    ) -> None:
        self._project, self._run, self._workspace, self._work = project, run, workspace, work
        self._tell = tell
        self._cycles, self._runs = project.as_owner().cycles, project.as_owner().runs
        self._holder = Session(project, self._cycles.holder(run, self._confine))
        self._plan_text = project.as_owner().run_views.plan_text(run)
        self._mark = mark_of(project.root, run)
        self._tokens, self._cost = 0, 0.0
        self._has_tokens = self._has_cost = True

    def play(self, halt: Halt, was_suspended: Callable[[], bool]) -> Cycle:
        """Take the cycle to its end. Whatever goes wrong, its turn is settled at its true cost."""
        self._supervisor = Supervisor(
            self._project, self._run, self._work.cycle, self._mark, halt, was_suspended
        )
        survey = self._workspace.checkpoints.survey
        if self._work.todo.step is None:
            with survey.shared():
                return self._play()
        try:  # Proving a lane's step can run a command, after which no earlier look will do.
            return self._play()
        finally:
            survey.expire()

    def _play(self) -> Cycle:
        cycle = self._work.cycle
        try:
            with (
                Transcript(transcript_path(self._project.root, cycle.id)) as self._transcript,
                self._supervisor,
            ):
                summary = self._build()
                if is_checked := self._cycles.has_check(cycle):
                    self._check()
                outcome = self._grade(summary, is_checked=is_checked)
        except _Over as over:
            outcome = over.outcome
        except (Refusal, OSError) as error:
            output = error.output if isinstance(error, EngineDown) else ""
            self._end(Outcome("interrupted", str(error), output=output))
            raise
        return self._end(outcome)

    def _end(self, outcome: Outcome) -> Cycle:
        outcome = outcome._replace(
            notes=clipped(outcome.notes, _NOTE_CHARACTERS),
            output=clipped(outcome.output, _NOTE_CHARACTERS),
            checkpoint=self._workspace.checkpoint,
            tokens=self._tokens,
            cost=self._cost,
            has_tokens=self._has_tokens,
            has_cost=self._has_cost,
        )
        return self._cycles.end(self._run, self._work.cycle, outcome, self._confine)

    def _build(self) -> str:
        """Returns the summary of a worker that says it is done."""
        prompt = prompts.worker_prompt(self._work, self._workspace, self._plan_text)
        ended, message = self._ask("worker", prompt)
        if ended.how is Ending.UNAVAILABLE:
            held = self._hold_off("worker", ended)
            raise _Over(Outcome("rate_limited", held.reason, output=ended.output))
        if ended.how is Ending.FAILED:
            raise self._failed(f"The worker {ended.reason}.", ended.output)
        report = read_report(message)
        if report is None:
            raise self._failed("The worker gave no valid LOOP_RESULT line.", message)
        summary = storable(report.summary) or f"The worker said {report.status}, and no more."
        if report.status == "question":
            raise _Over(Outcome("question", summary, report.options))
        if report.status == "failed":
            raise self._failed(summary)
        self._holder.evidence.report(self._work.cycle.todo, observation=summary)
        self._tell("worker", summary)
        return summary

    def _failed(self, notes: str, output: str = "") -> _Over:
        """Before a todo is given up, the check shows whether the next would fare any better."""
        outcome, cycle = Outcome("worker_failed", notes, output=output), self._work.cycle
        is_last = is_out_of_cycles(cycle, outcome.result, self._run.settings)
        if is_last and self._cycles.has_shared_check(cycle):
            try:
                self._check()
            except _Over as over:
                if over.outcome.result != "check_failed":
                    return over
                both = f"{output}\n{over.outcome.notes}\n{over.outcome.output}".strip()
                return _Over(outcome._replace(output=both, leaves_check_failing=True))
        return _Over(outcome)

    def _check(self) -> None:
        output = Lines(partial(self._transcript.write, "check", "output"))
        self._transcript.write("check", "prompt", "the owner's check")
        self._workspace.checkpoints.survey.expire()
        result = self._holder.completion.check(
            self._work.cycle.todo, on_output=output.feed, is_trial=False
        )
        output.close()
        # The kernel has just looked at the files, which will do unless something ran on after that.
        self._take_stock(may_write=True, same_look=not end_marked(self._mark))
        if not result.passed:
            # With no result, and no stop asked for, it counts too, or it would be tried for ever.
            failure = Outcome("check_failed", result.text, output=result.output or "")
            raise _Over(failure._replace(leaves_check_failing=True))
        self._tell("check", "passed")

    def _grade(self, summary: str, *, is_checked: bool) -> Outcome:
        changed = self._workspace.changed_since(
            self._work.first_baseline, self._workspace.checkpoint
        )
        prompt = prompts.critic_prompt(
            self._work, self._workspace, self._plan_text, summary, changed, is_checked=is_checked
        )
        for _ in range(_CRITIC_TRIES):
            self._tell("critic", "is grading")
            outcome = self._ask_critic(prompt)
            result, notes = outcome.result, outcome.notes
            passed = None if result == "no_verdict" else result in APPROVALS
            word = result.upper().replace("_", " ")
            text = storable(f"{word} - {clipped(notes, _NOTE_CHARACTERS)}" if notes else word)
            Session(self._project, self._cycles.critic(self._run)).evidence.verdict(
                self._work.cycle.todo, passed, text
            )
            if result != "no_verdict":
                break
            self._tell("critic", with_output(text, outcome.output))
            prompt = prompts.second_try(prompt)
        return outcome

    def _ask_critic(self, prompt: str) -> Outcome:
        ended, message = self._ask("critic", prompt)
        while ended.how is Ending.UNAVAILABLE:
            self._wait_out(ended)  # Within the cycle, since the worker has been paid for.
            ended, message = self._ask("critic", prompt)
        if ended.how is Ending.FAILED:
            return Outcome("no_verdict", f"The critic {ended.reason}.", output=ended.output)
        grade = read_grade(message)
        result = result_of(grade.word if grade else None, self._work.verdicts)
        if grade is None or result == "no_verdict":
            return Outcome(result, "The critic gave no clear verdict.", output=message)
        return Outcome(result, grade.notes)

    def _hold_off(self, role: str, ended: Ended) -> Run:
        if held := self._runs.hold_off(self._run.id, ended.output, ended.resets_at):
            return held
        name = self._run.settings.of(role)[0]
        message = f"The {role} ({name}) is still unavailable after {MAX_WAITS} waits."
        raise EngineDown("outage", message, "See that it works.", ended.output)

    def _wait_out(self, limit: Ended) -> None:
        held = self._hold_off("critic", limit)
        self._tell("waiting", with_output(held.reason, held.output))
        while self._project.now < (held.resumes_at or 0):
            self._stop_if_told()
            time.sleep(POLL_SECONDS)
        self._runs.move(self._run.id, "running")
        self._workspace.look_again()

    def _ask(self, role: str, prompt: str) -> tuple[Ended, str]:
        """Run one fresh process. Returns how it ended, and its final message."""
        name, model, command = self._run.settings.of(role)
        recorded = (0, 0.0)

        def say(kind: str, text: str) -> None:
            if text.strip():
                self._transcript.write(role, kind, text)
                if kind == "tool":
                    self._tell("", text)

        def must_stop() -> bool:
            nonlocal recorded
            if recorded != (engine.tokens, engine.cost_usd):
                recorded = (engine.tokens, engine.cost_usd)
                spent = (self._tokens + engine.tokens, self._cost + engine.cost_usd)
                self._transcript.write(role, "usage", "", *spent)
            return bool(self._supervisor.reason)

        self._stop_if_told()
        say("prompt", prompt)
        temporary = partial(
            tempfile.TemporaryDirectory, prefix="loopx-", ignore_cleanup_errors=True
        )
        with temporary() as scratch, temporary() as private:
            place = (self._workspace.folder, self._workspace.protected, scratch, private)
            engine = ENGINES[name](Job(role, *place, model, command, self._project.root), say)
            timeout = self._run.settings.timeout_seconds
            try:
                ended = launch(engine, prompt, self._environment(role), timeout, must_stop)
            finally:
                self._tokens += engine.tokens
                self._cost += engine.cost_usd
                # A model that answered was not free, so a zero then means that nobody said.
                self._has_tokens &= engine.tokens > 0 or not engine.has_begun
                self._has_cost &= engine.cost_usd > 0 or not engine.has_begun
        say("error", with_output(ended.reason, ended.output))
        self._take_stock(may_write=role == "worker")
        who = f"The {role} ({name})"
        if ended.how is Ending.SIGNED_OUT:
            raise EngineDown("sign_in", f"{who} could not sign in.", engine.sign_in, ended.output)
        if ended.how is Ending.UNPAID:
            hint = "Add credit to its account, or raise its spending limit."
            raise EngineDown("sign_in", f"{who} is out of credit.", hint, ended.output)
        if ended.how is Ending.UNUSABLE:
            raise EngineDown(None, f"{who} cannot run: it {ended.reason}.", "", ended.output)
        return ended, engine.mask(engine.message).strip()

    def _take_stock(self, *, may_write: bool, same_look: bool = False) -> None:
        """Comes after every process, however it ended: a cancelled worker can trespass too."""
        self._workspace.clear_mount_points(self._work.cycle.started_at)
        if not same_look:
            self._workspace.checkpoints.survey.expire()
        scope = self._cycles.write_scope(self._work.cycle) if may_write else None
        # While the runner was suspended, the owner may have been at work.
        death = self._workspace.cut_short() if self._supervisor.reason else None
        if trespass := self._workspace.take_stock(scope, death):
            raise _Over(trespass)
        self._stop_if_told()
        try:
            self._cycles.keep_alive(self._run, self._work.cycle)
        except Refusal as refusal:
            raise _Over(Outcome("interrupted", refusal.message)) from None

    def _stop_if_told(self) -> None:
        if self._supervisor.reason:
            raise _Over(Outcome("interrupted", self._supervisor.reason))

    def _environment(self, role: str) -> dict[str, str]:
        return {
            MARK: self._mark,
            "LOOPX_RUN_ID": self._run.name,
            # If it calls `loopx`, it is an agent, and neither the holder nor the reviewer.
            "LOOPX_AGENT_ID": f"run-{role}",
            # Or merely running the tests would be a trespass, where git does not ignore caches.
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def _confine(self, argv: list[str], _workdir: str) -> list[str]:
        if self._workspace.is_sandboxed:
            argv = sandboxed(argv, self._workspace.folder, self._workspace.guarded)
        return [
            "env",
            *map("=".join, self._environment("check").items()),
            *under_a_parent(argv, self._mark),
        ]
