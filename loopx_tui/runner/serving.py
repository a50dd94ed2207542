"""Works a run through its cycles. The caller holds its runner's lock."""

from collections.abc import Iterable

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.capabilities.runs.scheduling import Step
from loopx_kernel.system import HAS_RUNNER
from loopx_tui.opening import project_at
from loopx_tui.runner.crew import Attendant, Crew, Show
from loopx_tui.runner.locks import has_runner
from loopx_tui.runner.outages import EngineDown
from loopx_tui.runner.recovery import taking_over
from loopx_tui.runner.restoring import put_back_rejected
from loopx_tui.runner.supervisor import POLL_SECONDS, Halt
from loopx_tui.runner.transcripts import Progress, Tell
from loopx_tui.runner.watchdog import watching
from loopx_tui.services.run_phrases import with_output
from loopx_tui.services.shell_remedies import explain

# Sleep in short spells, so that a machine that was suspended does not oversleep.
LONGEST_SLEEP_SECONDS = 60


def serve(
    project: Project,
    run: Run,
    halt: Halt,
    tell: Tell,
    show: Show | None = None,
    waits: bool = False,
) -> Run:
    """Go on until the run ends or has to wait. Returns it as it then is."""
    runs = project.as_owner().runs
    try:
        with project_at(project.root, run.workdir, project.clock) as in_its_folder:
            step = _work(in_its_folder, run, Attendant(halt, tell, show, waits))
    except EngineDown as down:
        if down.kind is None:
            return runs.move(run.id, "failed", str(down), down.output)
        return runs.report_engine_down(run.id, down.kind, str(down), down.output)
    except (Refusal, OSError) as error:
        return runs.move(run.id, "failed", explain(error), getattr(error, "output", ""))
    return runs.move(run.id, step.state, step.reason)


def attend(
    project: Project, run: Run, halt: Halt, tell: Tell, show: Show | None = None, *, waits: bool
) -> Run:
    """Serve a run to its end. It waits out rate limits, and with `waits` gates and budget too."""
    while (run := serve(project, run, halt, tell, show, waits)).ended_at is None:
        step = project.as_owner().runs.next_step(run.id)
        if step.state == "waiting" and not (waits or step.is_rate_limited):
            return project.as_owner().runs.move(run.id, "stopped", step.reason)
        tell(Progress("waiting", with_output(run.reason, run.output)))
        _sleep(project, run, halt, is_rate_limited=step.is_rate_limited)
    return run


def _sleep(project: Project, run: Run, halt: Halt, *, is_rate_limited: bool) -> None:
    """Sleep until the run has something new to do or to report."""
    while not halt.reason:
        seen = project.last_event_id()
        step = project.as_owner().runs.next_step(run.id)
        if step.state != "waiting" or step.is_rate_limited != is_rate_limited:
            return
        if any(r.fleet == run.fleet for r, _ in project.as_owner().run_views.rejected_trespasses()):
            return
        wake = project.now + min(step.wait_seconds or LONGEST_SLEEP_SECONDS, LONGEST_SLEEP_SECONDS)
        while project.now < wake and not halt.reason:
            if project.wait_for_event(seen, POLL_SECONDS):
                break


def _work(project: Project, run: Run, attendant: Attendant) -> Step:
    halt = attendant.halt
    while not halt.reason:
        with watching(project.root, run) as watch:
            if step := Crew(project, run, attendant, watch).work():
                return step
    return Step("cancelled" if run.is_attended else "queued", halt.reason)


def recover_if_unserved(project: Project, fleets: Iterable[str | None] | None = None) -> list[str]:
    """Recover from dead runners, for callers that hold no lock. Returns what was put back."""
    told = []
    for fleet in fleets_in_use(project) if fleets is None else fleets:
        if HAS_RUNNER and not has_runner(project.root, fleet):
            with taking_over(project, fleet) as is_mine:
                told += put_back_rejected(project, fleet) if is_mine else []
    return told


def fleets_in_use(project: Project) -> set[str | None]:
    """The fleets with a run to serve or a trespass to undo. None stands for runs in place."""
    views = project.as_owner().run_views
    return {run.fleet for run in (*views.live(), *(run for run, _ in views.rejected_trespasses()))}
