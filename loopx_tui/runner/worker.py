"""One of a run's workers: its agent, the place that it works in, and one cycle at a time."""

from collections.abc import Callable
from typing import Self

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RUNNER, Run
from loopx_kernel.core.model.records import Todo
from loopx_tui.backups import back_up_if_due
from loopx_tui.opening import project_at
from loopx_tui.runner.cycle import CycleInProgress, Tell
from loopx_tui.runner.engines import ENGINES
from loopx_tui.runner.place import Place
from loopx_tui.runner.transcripts import Progress
from loopx_tui.runner.workspace import Workspace
from loopx_tui.services.run_phrases import RESULTS, gist


class Worker:
    """One thread at a time may use it."""

    def __init__(
        self, project: Project, run: Run, why_all_stop: Callable[[], str], tell: Tell
    ) -> None:
        self._project = project_at(project.root, run.workdir, project.clock)
        self._run, self._why_all_stop, self._tell = run, why_all_stop, tell
        self._place: Place | None = None
        self.last_todo = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._project.close()

    def forget_place(self) -> None:
        """After someone else has changed its files and checkpoints."""
        self._place = None

    def play(self, todo: Todo) -> None:
        """One cycle, unless the todo may no longer be taken."""
        project, self.last_todo = self._project, todo.number
        place = self._place = self._place or Workspace(project, self._run)
        try:
            self._play_in(place, todo, place.begin(todo))
        finally:
            place.end()
        back_up_if_due(project, in_background=True)

    def _play_in(self, place: Place, todo: Todo, baseline: str) -> None:
        project, run, settings = self._project, self._run, self._run.settings
        owner = project.as_owner()
        engines = (ENGINES[settings.engine], ENGINES[settings.critic_engine])
        work = not self._why_all_stop() and owner.cycles.begin(
            run,
            todo.number,
            baseline,
            RUNNER,
            tokens=all(engine.reports_tokens for engine in engines),
            cost=all(engine.reports_cost for engine in engines),
        )
        if not work:
            return
        count = f"{work.cycle.number}/{settings.max_cycles}"
        self._tell(Progress("cycle", f"{count} on {work.todo.name}: {work.todo.title}"))
        cycle = CycleInProgress(project, run, place, work, self._tell).play(self._why_all_stop)
        look = RESULTS[cycle.result]
        self._tell(Progress(look.label, gist(cycle), look.tone))
