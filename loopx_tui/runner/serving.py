"""Works a run through its cycles. The caller holds the project's lock."""

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.capabilities.runs.views import Step
from loopx_tui.backups import back_up_if_due
from loopx_tui.opening import project_at
from loopx_tui.runner.cycle import CycleInProgress, EngineDown, Tell
from loopx_tui.runner.engines import ENGINES, usable
from loopx_tui.runner.locks import project_has_runner
from loopx_tui.runner.recovery import taking_over
from loopx_tui.runner.restoring import put_back_rejected
from loopx_tui.runner.supervisor import POLL_SECONDS, Halt
from loopx_tui.runner.transcripts import Progress
from loopx_tui.runner.watchdog import watching
from loopx_tui.runner.workspace import Workspace
from loopx_tui.services.run_phrases import RESULTS, gist, with_output
from loopx_tui.services.shell_remedies import explain

# A machine that slept must not go on to wait out the time that it missed.
LONGEST_SLEEP_SECONDS = 60


def serve(project: Project, run: Run, halt: Halt, tell: Tell) -> Run:
    """Go on until the run ends or has to wait. Returns it as it then is."""
    runs = project.as_owner().runs
    try:
        with project_at(project.root, run.workdir, project.clock) as in_its_folder:
            step = _work(in_its_folder, run, halt, tell)
    except EngineDown as down:
        if down.kind is None:
            return runs.move(run.id, "failed", str(down), down.output)
        return runs.report_engine_down(run.id, down.kind, str(down), down.output)
    except (Refusal, OSError) as error:
        return runs.move(run.id, "failed", explain(error))
    return runs.move(run.id, step.state, step.reason)


def attend(project: Project, run: Run, halt: Halt, tell: Tell, *, waits: bool) -> Run:
    """Serve a run to its end. It waits out rate limits, and with `waits` gates and budget too."""
    while (run := serve(project, run, halt, tell)).ended_at is None:
        step = project.as_owner().runs.next_step(run.id)
        if step.state == "waiting" and not (waits or step.is_rate_limited):
            return project.as_owner().runs.move(run.id, "stopped", step.reason)
        tell(Progress("waiting", with_output(run.reason, run.output)))
        _sleep(project, run, halt, is_rate_limited=step.is_rate_limited)
    return run


def _sleep(project: Project, run: Run, halt: Halt, *, is_rate_limited: bool) -> None:
    """Until the run has something new to do or to say."""
    while not halt.reason:
        seen = project.last_event_id()
        step = project.as_owner().runs.next_step(run.id)
        if step.state != "waiting" or step.is_rate_limited != is_rate_limited:
            return
        if project.as_owner().run_views.rejected_trespasses():
            return
        wake = project.now + min(step.wait_seconds or LONGEST_SLEEP_SECONDS, LONGEST_SLEEP_SECONDS)
        while project.now < wake and not halt.reason:
            if project.wait_for_event(seen, POLL_SECONDS):
                break


def _work(project: Project, run: Run, halt: Halt, tell: Tell) -> Step:
    owner, settings, workspace = project.as_owner(), run.settings, None
    with watching(project.root, run):
        while not halt.reason:
            for line in put_back_rejected(project):
                tell(Progress("rejected", line))
                workspace = None  # What it knew of the checkpoints is out of date.
            step = owner.runs.next_step(run.id)
            if step.todo is None:
                return step
            if workspace is None:
                usable(settings)
                owner.runs.move(run.id, "running")
                workspace = Workspace(project, run)
            workspace.seed()
            engines = (ENGINES[settings.engine], ENGINES[settings.critic_engine])
            if work := owner.cycles.begin(
                run,
                step.todo.number,
                workspace.begin(),
                tokens=all(engine.reports_tokens for engine in engines),
                cost=all(engine.reports_cost for engine in engines),
            ):
                count = f"{work.cycle.number}/{settings.max_cycles}"
                tell(Progress("cycle", f"{count} on {work.todo.name}: {work.todo.title}"))
                cycle = CycleInProgress(project, run, workspace, work, tell).play(halt)
                look = RESULTS[cycle.result]
                tell(Progress(look.label, gist(cycle), look.tone))
                if workspace.checkpoint:
                    workspace.checkpoints.prune_if_due(owner.run_views.wanted_checkpoints)
                else:
                    workspace = None  # The checkpoints have to be begun afresh.
                back_up_if_due(project, in_background=True)
    return Step("cancelled" if run.is_attended else "queued", halt.reason)


def recover_if_unserved(project: Project) -> list[str]:
    """For callers that do not hold the project's lock. Returns what was put back, if anything."""
    if project_has_runner(project.root):
        return []
    with taking_over(project) as is_mine:
        return put_back_rejected(project) if is_mine else []
