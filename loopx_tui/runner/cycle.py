"""One cycle: a fresh worker, the owner's check, a fresh critic."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from loopx_kernel import Evidence, Project, Refusal, Session, Unproven
from loopx_kernel.capabilities.runs import activity, rules
from loopx_kernel.capabilities.runs.activity import Activity, WorkerStep
from loopx_kernel.capabilities.runs.cycles import Assignment
from loopx_kernel.capabilities.runs.records import Cycle, Outcome, Run
from loopx_kernel.capabilities.runs.views import Demands
from loopx_kernel.capabilities.weakening.findings import as_warnings, files_in, weakenings
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import summary as one_line
from loopx_kernel.model.readback import Probe
from loopx_kernel.system.process import read_command
from loopx_tui.runner import prompts, showing
from loopx_tui.runner.endings import Asked
from loopx_tui.runner.engines import ENGINES
from loopx_tui.runner.engines.base import Engine, Job
from loopx_tui.runner.engines.troubles import Ending
from loopx_tui.runner.launch import Ended, Lines, launch
from loopx_tui.runner.outages import EngineDown, require_up
from loopx_tui.runner.place import STATE, Place
from loopx_tui.runner.plan_watch import PlanWatch
from loopx_tui.runner.processes import MARK, Brood, mark_of, under_a_parent
from loopx_tui.runner.replies import read_report
from loopx_tui.runner.supervisor import POLL_SECONDS, Supervisor
from loopx_tui.runner.transcripts import Progress, Tell, Transcript, clipped, transcript_path
from loopx_tui.runner.verdicts import read_grade
from loopx_tui.services.run_phrases import with_output
from loopx_tui.services.shell_remedies import explain

_BULLETS = ("- ", "* ", "+ ", "• ")
_CRITIC_TRIES = 2
_NOTE_CHARACTERS = 15_000


class _Over(Exception):
    """Raised to end a cycle before its verdict."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class CycleInProgress:
    def __init__(
        self, project: Project, run: Run, workspace: Place, work: Assignment, tell: Tell
    ) -> None:
        self._project, self._run, self._workspace, self._work = project, run, workspace, work
        self._owner, self._cycle, self._tell = project.as_owner(), work.cycle, tell
        # After an unsandboxed worker, `confine` only marks the check as the run's.
        holder = self._owner.cycles.holder(run, work.cycle.agent)
        holder = holder._replace(confine=self._confine, confine_is_sandbox=workspace.is_sandboxed)
        self._holder = Session(project, holder)
        self._survey = workspace.survey
        self._mark = mark_of(project.root, run, work.cycle.agent)
        self._activity = Activity()
        self._plan = PlanWatch(self._owner, work.todo.number, workspace.folder)
        self._engines: list[Engine] = []

    def play(self, why_all_stop: Callable[[], str]) -> Cycle:
        """Take the cycle to its end. Whatever goes wrong, its turn is settled at its true cost."""
        self._supervisor = Supervisor(self._owner, self._run, self._cycle, why_all_stop)
        if self._work.todo.step is None:
            with self._survey.shared():
                return self._play()
        try:  # Proving a lane's step can run a command, so looks at the files cannot be shared.
            return self._play()
        finally:
            self._survey.expire()

    def _play(self) -> Cycle:
        path = transcript_path(self._project.root, self._cycle.id)
        try:
            with Transcript(path) as self._transcript:
                outcome = self._with_what_it_breaks(self._attempt())
        except _Over as over:
            outcome = over.outcome
        except (Refusal, OSError) as error:
            output = error.output if isinstance(error, EngineDown) else ""
            self._end(Outcome("interrupted", explain(error), output=output))
            raise
        cycle = self._end(outcome)
        if not self._run.fleet and self._plan.put_ticks_back():
            self._survey.expire()
        return cycle

    def _attempt(self) -> Outcome:
        try:
            if review := self._work.plan_review:
                is_structured = self._takes_schema("critic")
                return self._judge(
                    prompts.plan_review_prompt(self._work, review, self._workspace, is_structured)
                )
            summary = self._build()
            return self._grade(summary, self._check() if self._demands.has_check else None)
        except _Over as over:
            return over.outcome

    def _with_what_it_breaks(self, outcome: Outcome) -> Outcome:
        """Before a todo is left for the owner, see whether it breaks a check that other
        todos need.
        """
        is_half_done = self._workspace.checkpoint != self._work.first_baseline
        is_parked = rules.is_out_of_cycles(self._cycle, outcome.result, self._run.settings) or (
            outcome.result == "question" and is_half_done
        )
        if self._work.plan_review or not (
            is_parked and (at_stake := self._owner.run_views.check_at_stake(self._cycle))
        ):
            return outcome
        command, is_own = at_stake
        # That check has just run.
        if is_own and outcome.result not in ("question", "worker_failed"):
            return outcome._replace(
                failing_check=command if outcome.result == "check_failed" else None
            )
        confine = self._holder.caller.confined_to(self._workspace.folder)
        seconds = self._holder.views.goal().check_seconds
        with self._checking() as hear:
            seen = read_command(Probe(command, self._workspace.folder, seconds, confine, hear))
            self._survey.expire()
        if seen.facts.get("exit_code") == 0:
            return outcome
        both = f"{outcome.output}\n{seen.text}".strip()
        return outcome._replace(output=both, failing_check=command)

    @property
    def _demands(self) -> Demands:
        return self._owner.run_views.demands(self._cycle)

    @property
    def _spent(self) -> tuple[int, float]:
        return sum(e.tokens for e in self._engines), sum(e.cost_usd for e in self._engines)

    def _tell_step(self, role: str, text: str) -> None:
        self._tell(Progress(role, text, "running"))

    def _show(self, step: WorkerStep, action: str = "") -> None:
        """Publish the worker's activity to the board and the terminal's live lines."""
        if (now := Activity(step, action, *self._spent)) != self._activity:
            self._activity = now
            activity.note(self._project.root, self._cycle.id, now)

    def _end(self, outcome: Outcome) -> Cycle:
        tokens, cost = self._spent
        # A model that answered was not free, so a zero then means that the figure is unknown.
        answered = [engine for engine in self._engines if engine.has_begun]
        outcome = outcome._replace(
            notes=clipped(outcome.notes, _NOTE_CHARACTERS),
            output=clipped(outcome.output, _NOTE_CHARACTERS),
            checkpoint=self._workspace.checkpoint or None,
            tokens=tokens,
            cost=cost,
            has_tokens=all(engine.reports_tokens and engine.tokens > 0 for engine in answered),
            has_cost=all(engine.cost_usd > 0 for engine in answered),
        )
        return self._owner.cycles.end(self._run, self._cycle, outcome, self._holder.caller)

    def _build(self) -> str:
        """Run the worker and return its report. Any ending but "done" raises `_Over`."""
        prompt = prompts.worker_prompt(self._work, self._workspace, self._takes_schema("worker"))
        ended = self._ask("worker", prompt)
        if ended.request:
            raise _Over(
                Outcome("question", "The worker needs your permission.", request=ended.request)
            )
        if ended.how is Ending.UNAVAILABLE:
            held = self._hold_off("worker", ended)
            raise _Over(Outcome("rate_limited", held.reason, output=ended.output))
        if ended.how is Ending.FAILED:
            raise self._failed(f"The worker {ended.reason}.", ended.output)
        report, todo = read_report(ended.message), self._cycle.todo
        for lesson in report.lessons:
            self._holder.lessons.add(rules.storable(lesson, inputs.MAX_TITLE_CHARS), todo)
        prose = rules.storable(clipped(report.prose, _NOTE_CHARACTERS))
        # Commits and pull requests quote the summary, so it must never be a program's output.
        own_words = one_line(prose) if self._engines[-1].speaks_apart else ""
        words = rules.storable(report.summary) or own_words
        summary, prose = words or report.outcome_sentence, "" if prose == words else prose
        if report.status == "failed":
            raise self._failed(summary, prose)
        if report.status == "done" or words or prose:
            self._holder.evidence.report(todo, observation=summary, output=prose)
        if report.status == "question":
            raise _Over(Outcome("question", report.question, report.options))
        self._tell_step("worker", summary)
        self._stop_if_told(at_once=True)  # With a note waiting, the check would run in vain.
        return f"{summary}\n\n{prose}"

    def _failed(self, notes: str, output: str = "") -> _Over:
        return _Over(Outcome("worker_failed", notes, output=output))

    def _check(self) -> Evidence:
        with self._checking() as hear:
            result = self._holder.completion.check(self._cycle.todo, on_output=hear, is_trial=False)
        if not result.passed:
            # A check that gave no result counts as failed too, or it would be retried for ever.
            raise _Over(Outcome("check_failed", result.text, output=result.output or ""))
        self._tell_step("check", "passed")
        return result

    @contextmanager
    def _checking(self) -> Iterator[Callable[[str], None]]:
        """Yield a listener for the check's output.

        It also ends the check if the cycle must stop.
        """
        output = Lines(partial(self._transcript.write, "check", "output"))
        brood = Brood(self._mark)

        def hear(text: str) -> None:
            output.feed(text)
            if self._supervisor.why_stop():
                brood.end()

        self._show("check")
        self._transcript.write("check", "prompt", "the owner's check")
        yield hear
        output.close()
        # The kernel's look at the files is still valid, unless a process outlived the check.
        if brood.end():
            self._survey.expire()
        self._take_stock("check")

    def _grade(self, summary: str, check: Evidence | None) -> Outcome:
        # Work that these files lack has tests of its own, which would look like tests removed.
        earlier = check and self._owner.evidence.pass_before(check, self._workspace.forked_at)
        shown = showing.check_output(check, earlier)
        if self._work.todo.step:
            try:  # First, so that no critic is paid to read what would be refused anyway.
                shown += showing.step_findings(self._holder.lanes.try_step(self._work.todo))
            except Unproven as refusal:
                return Outcome("check_failed", str(refusal))
        with tempfile.TemporaryDirectory(prefix="loopx-", ignore_cleanup_errors=True) as scratch:
            shown += self._change_as_shown(scratch)
            is_structured = self._takes_schema("critic")
            return self._judge(
                prompts.critic_prompt(self._work, self._workspace, summary, shown, is_structured)
            )

    def _change_as_shown(self, scratch: str) -> list[str]:
        try:
            every = files_in(self._workspace.patch(self._work))
        except OSError:
            return showing.change(None, [], scratch)
        files = [file for file in every if file.path != STATE]
        patch = "".join(file.text for file in files)
        self._owner.changes.note_outside_git(self._cycle.todo, patch)
        for warning in as_warnings(findings := weakenings(patch)):
            self._tell(Progress("tests", warning, "gate"))
        return showing.change(files, findings, scratch)

    def _judge(self, prompt: Asked) -> Outcome:
        critic = Session(self._project, self._owner.cycles.critic(self._run))
        for _ in range(_CRITIC_TRIES):
            self._tell_step("critic", "is grading")
            outcome = self._ask_critic(prompt)
            result, notes = outcome.result, outcome.notes
            passed = None if result == "no_verdict" else result in rules.APPROVALS
            word = result.upper().replace("_", " ")
            gap = "\n" if notes.startswith(_BULLETS) else " - " if notes else ""
            text = rules.storable(f"{word}{gap}{clipped(notes, _NOTE_CHARACTERS)}")
            critic.evidence.verdict(self._cycle.todo, passed, text)
            if result != "no_verdict":
                break
            self._tell_step("critic", with_output(text, outcome.output))
            prompt = prompts.second_try(prompt, outcome.output)
        return outcome

    def _ask_critic(self, prompt: Asked) -> Outcome:
        self._wait_out_limit()
        while (ended := self._ask("critic", prompt)).how is Ending.UNAVAILABLE:
            self._hold_off("critic", ended)
            self._wait_out_limit(ended.output)
        if ended.how is Ending.FAILED:
            return Outcome("no_verdict", f"The critic {ended.reason}.", output=ended.output)
        grade = read_grade(ended.message)
        result = rules.result_of(grade.word if grade else None, self._work.verdicts)
        if grade is None or result == "no_verdict":
            return Outcome(result, "The critic gave no clear verdict.", output=ended.message)
        is_gap = self._work.plan_review and result == "fail"
        gaps = (
            (grade.items or ("Close the gaps that the review of the plan found",)) if is_gap else ()
        )
        return Outcome(result, grade.notes, gaps=gaps)

    def _hold_off(self, role: str, ended: Ended) -> Run:
        if held := self._owner.runs.hold_off(self._run.id, role, ended.output, ended.resets_at):
            return held
        name = self._run.settings.of(role)[0]
        message = f"The {role} ({name}) is still unavailable after {rules.MAX_WAITS} waits."
        raise EngineDown(
            "outage",
            message,
            "Check that it works when you start it yourself, then run again.",
            ended.output,
        )

    def _wait_out_limit(self, output: str = "") -> None:
        """Wait for the critic's rate limit inside the cycle, so that the worker's work is not
        wasted.
        """
        has_waited = False
        while resumes_at := self._owner.run_views.limited_until(self._run, "critic"):
            has_waited, reason = True, rules.waiting_until(resumes_at)
            self._show("waiting", reason)
            self._tell(Progress("waiting", with_output(reason, output)))
            while self._project.now < resumes_at:
                self._stop_if_told()
                time.sleep(POLL_SECONDS)
        if has_waited:
            self._owner.runs.move(self._run.id, "running")
            self._workspace.look_again()

    def _takes_schema(self, role: str) -> bool:
        return ENGINES[self._run.settings.of(role)[0]].takes_schema

    def _ask(self, role: WorkerStep, prompt: Asked) -> Ended:
        """Run one fresh process."""
        name, model, command = self._run.settings.of(role)
        recorded = self._spent

        def say(kind: str, text: str) -> None:
            if text.strip():
                self._transcript.write(role, kind, text)
                action = text.partition("LOOP_RESULT")[0].strip()
                if action and kind in ("tool", "message"):
                    self._show(role, action)
                if kind == "tool":
                    self._tell(Progress("", text))

        def must_stop() -> bool:
            nonlocal recorded
            if recorded != self._spent:
                recorded = self._spent
                self._transcript.write(role, "usage", "", *recorded)
                self._show(role, self._activity.action)
            return bool(self._supervisor.why_stop())

        self._stop_if_told()
        self._show(role)
        say("prompt", prompt.words)
        temporary = partial(
            tempfile.TemporaryDirectory, prefix="loopx-", ignore_cleanup_errors=True
        )
        with temporary() as scratch, temporary() as private:
            place = (self._workspace.folder, self._workspace.protected, scratch, private)
            job = Job(role, *place, model, command, self._project.root, schema=prompt.schema)
            if role == "worker":
                todo = self._work.todo  # Only a step needs the lanes loaded.
                has_network = bool(todo.step) and self._owner.lanes.has_network(todo)
                job = job._replace(permissions=self._work.permissions, has_network=has_network)
            engine = ENGINES[name](job, say)
            timeout = self._run.settings.timeout_seconds
            self._engines.append(engine)
            own, inherited = self._environment(role), self._workspace.environment
            ended = launch(engine, prompt.words, own, timeout, must_stop, inherited)
        say("error", with_output(ended.reason, ended.output))
        if role == "worker":
            self._plan.take_ticks_out()
        self._survey.expire()
        self._take_stock(role)
        require_up(engine, ended)
        return ended._replace(message=self._workspace.for_later_workers(ended.message))

    def _take_stock(self, role: str) -> None:
        """Look for a trespass.

        Call it after every process, since even a cancelled one can trespass.
        """
        self._workspace.clear_mount_points(self._cycle.started_at)
        if trespass := self._workspace.take_stock(self._demands, role):
            raise _Over(trespass)
        self._stop_if_told(at_once=True)

    def _stop_if_told(self, *, at_once: bool = False) -> None:
        if reason := self._supervisor.why_stop(at_once=at_once):
            raise _Over(Outcome("interrupted", reason))

    def _environment(self, role: str) -> dict[str, str]:
        return {
            MARK: self._mark,
            "LOOPX_RUN_ID": self._run.name,
            "LOOPX_RUN_TODO": str(self._cycle.todo),
            # If it calls `loopx`, it counts as an agent, and not as the holder or the reviewer.
            "LOOPX_AGENT_ID": f"run-{role}",
            # Otherwise running the tests would be a trespass, where git does not ignore caches.
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def _confine(self, argv: list[str], _workdir: str) -> list[str]:
        argv = self._workspace.confine(argv)
        variables = map("=".join, self._environment("check").items())
        return ["env", *variables, *under_a_parent(argv, self._mark)]
