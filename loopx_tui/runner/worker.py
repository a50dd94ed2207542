"""One of a run's workers.

It holds a desk (an agent id and a place), and runs one cycle at a time.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress

from loopx_kernel.capabilities.runs.rules import APPROVALS
from loopx_kernel.core.model.records import Todo
from loopx_tui.backups import back_up_if_due
from loopx_tui.runner.cycle import CycleInProgress
from loopx_tui.runner.engines import ENGINES, OFFLINE
from loopx_tui.runner.place import Overtaken
from loopx_tui.runner.sites import Desk, Site
from loopx_tui.runner.transcripts import Progress
from loopx_tui.services.run_phrases import RESULTS, gist


class Worker:
    """One thread at a time may use it."""

    def __init__(self, site: Site, why_all_stop: Callable[[], str]) -> None:
        self._site, self._run, self._why_all_stop = site, site.run, why_all_stop
        self._held = ExitStack()
        self._desk: Desk | None = None
        self.last_todo = 0

    def leave_desk(self) -> None:
        """Give up the desk. The next cycle takes a new one."""
        self._desk = None
        self._held.close()

    def play(self, todo: Todo) -> None:
        """Run one cycle, unless the todo may no longer be taken."""
        self.last_todo, is_early = todo.number, not self._site.is_tried
        with self._held as held:  # On an error the desk is released, and its files are kept.
            desk, self._desk = self._desk or held.enter_context(self._site.desk()), None
            try:
                baseline = desk.place.begin(todo)
                self._site.wait_until_tried()
                # If the check turned out to fail on the branch meanwhile, let the todo be handed
                # out again.
                if not (is_early and desk.project.as_owner().run_views.starts_red(self._run, todo)):
                    with suppress(Overtaken):
                        self._play_at(desk, todo, baseline)
            finally:
                desk.place.end()
            back_up_if_due(desk.project, in_background=True)
            self._held, self._desk = held.pop_all(), desk

    def _play_at(self, desk: Desk, todo: Todo, baseline: str) -> None:
        run, settings = self._run, self._run.settings

        def tell(progress: Progress) -> None:
            self._site.tell(
                progress._replace(worker=f"{desk.agent} {todo.name}" if run.jobs else "")
            )

        online = {settings.engine, settings.critic_engine}.difference(OFFLINE)
        if todo.step and online and not desk.project.as_owner().lanes.admits_online(todo, online):
            return
        engines = (ENGINES[settings.engine], ENGINES[settings.critic_engine])
        with desk.place.survey.shared():  # The claim reuses the latest look at the files.
            work = not self._why_all_stop() and desk.project.as_owner().cycles.begin(
                run,
                todo.number,
                baseline,
                desk.agent,
                tokens=all(engine.reports_tokens for engine in engines),
                cost=all(engine.reports_cost for engine in engines),
                on_claim=desk.place.on_claim,
            )
        if not work:
            return
        desk.place.on_start()
        count = f"{work.cycle.number}/{settings.max_cycles}"
        about = "" if run.jobs else f" on {todo.name}"
        tell(Progress("cycle", f"{count}{about}: {work.todo.title}"))
        cycle = CycleInProgress(desk.project, run, desk.place, work, tell).play(self._why_all_stop)
        look = RESULTS[cycle.result]
        tell(Progress(look.label, gist(cycle), look.tone))
        if cycle.result in APPROVALS:
            self._site.wake()
