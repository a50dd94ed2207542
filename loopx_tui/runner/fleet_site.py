"""The site of a run in worktrees: a pool of them, and the goal's merge queue."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RUNNER, Run
from loopx_tui.runner.engines import SANDBOXED
from loopx_tui.runner.landing import Landing
from loopx_tui.runner.processes import end_marked, mark_of
from loopx_tui.runner.sites import Desk, Site
from loopx_tui.runner.supervisor import POLL_SECONDS
from loopx_tui.runner.transcripts import Tell
from loopx_tui.runner.worktrees.place import WorktreePlace
from loopx_tui.runner.worktrees.pool import Pool
from loopx_tui.runner.worktrees.trial import try_out


class FleetSite(Site):
    """Opening the site runs the owner's check.

    That has its own thread, so workers start meanwhile.
    """

    def __init__(self, project: Project, run: Run, tell: Tell, on_change: Callable[[], None]):
        super().__init__(project, run, tell, on_change)
        project.db.queue_threads()
        owner = project.as_owner(run.goal_id)
        setup, self._mark = owner.views.goal().setup_command, mark_of(project.root, run)
        self._is_first_turn = not owner.run_views.run(run.id).cycles
        self._pool = Pool(
            project.root, run.workdir, setup, tell, mark_of(project.root, run, "setup")
        )
        self._held = ExitStack()
        self._landing: Landing | None = None
        self._error: Exception | None = None
        self._has_tip, self._is_tried = threading.Event(), threading.Event()
        threading.Thread(target=self._open).start()

    def _open(self) -> None:
        run = self.run
        try:
            project = self._held.enter_context(self.connection(run.workdir))
            project.as_owner(run.goal_id).landing.tip()
            landing = Landing(
                project,
                run.goal_id,
                self.tell,
                mark=mark_of(project.root, run, "landing"),
                is_sandboxed=run.settings.engine in SANDBOXED,
                on_change=self.on_change,
            )
            self._landing = self._held.enter_context(landing)
            self._has_tip.set()
            if self._is_first_turn:
                try_out(project, run, self._pool, self.tell)
        except Exception as error:
            self._error = error
        finally:
            self._has_tip.set()
            self._is_tried.set()
            self.on_change()

    def _wait_for(self, event: threading.Event) -> None:
        event.wait()
        if self._error:
            raise self._error

    @contextmanager
    def desk(self) -> Iterator[Desk]:
        self._wait_for(self._has_tip)
        with self._pool.worktree() as tree, self.connection(tree.folder) as project:
            # Each worktree has its own agent id, so that its work is never looked for in another.
            yield Desk(f"{RUNNER}/{tree.number}", project, WorktreePlace(project, self.run, tree))

    @property
    def is_tried(self) -> bool:
        return self._is_tried.is_set()

    def wait_until_tried(self) -> None:
        self._wait_for(self._is_tried)

    def wake(self) -> None:
        if self._landing:
            self._landing.wake()

    @property
    def is_busy(self) -> bool:
        return not self.is_tried or bool(self._landing and self._landing.is_busy)

    @property
    def error(self) -> Exception | None:
        return self._error or (self._landing.error if self._landing else None)

    def close(self) -> None:
        while not self.is_tried:
            end_marked(self._mark)
            self._is_tried.wait(POLL_SECONDS)
        self._held.close()
        self._pool.trim(self.run.jobs)
