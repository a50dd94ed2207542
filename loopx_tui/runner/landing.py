"""Serves a goal's merge queue, for a run, the daemon or `loopx land`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from loopx_kernel import CheckFailed, Project, Refusal, Session
from loopx_kernel.capabilities.changes.checking import Failure
from loopx_kernel.capabilities.changes.records import Report
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.text import summary
from loopx_tui.opening import project_at
from loopx_tui.runner.bubblewrap import require_sandbox
from loopx_tui.runner.engines import SANDBOXED
from loopx_tui.runner.processes import MARK, Brood, end_marked, under_a_parent
from loopx_tui.runner.transcripts import Progress, Tell
from loopx_tui.runner.worktrees import setting_up
from loopx_tui.runner.worktrees.pool import Pool
from loopx_tui.runner.worktrees.worktree import Worktree

# The owner's commits and edits come with no write to the store.
LOOK_AGAIN_SECONDS = 2
_LOCK_PATIENCE_SECONDS = 30
_MOST_INTERRUPTIONS = 3
_LOOKS = {
    "landed": ("landed", "good"),
    "sent_back": ("sent back", "bad"),
    "waiting": ("waits", "waiting"),
    "caught_up": ("branch", "muted"),
    "behind": ("branch", "waiting"),
}


class CheckingTree:
    """The worktree in which merges are checked."""

    def __init__(self, project: Project, tell: Tell, mark: str, *, is_sandboxed: bool) -> None:
        self._project, self._tell, self._mark = project, tell, mark
        self.is_sandboxed = is_sandboxed
        self.results: dict[tuple[object, ...], Failure | None] = {}
        self._pools: dict[str | None, Pool] = {}
        self._tree: Worktree | None = None

    @contextmanager
    def bench(self, goal: Goal, commit: str, reviewed: str) -> Iterator[str]:
        project, setup = self._project, goal.setup_command
        if self.is_sandboxed:
            require_sandbox()
        if setup not in self._pools:
            self._pools[setup] = Pool(project.root, project.workdir, setup, self._tell, self._mark)
        with self._pools[setup].for_checks() as self._tree:
            try:
                if setup:
                    self._tree.move_to(reviewed)
                self._tree.move_to(commit, sets_up=False)
            except setting_up.Failed as failed:
                refusal = CheckFailed(failed.code, failed.message)
                refusal.output = failed.output
                raise refusal from None
            brood = Brood(self._mark)
            try:
                yield self._tree.folder
            finally:
                brood.end()

    def confine(self, argv: list[str]) -> list[str]:
        assert self._tree
        argv = self._tree.confine(argv, is_sandboxed=self.is_sandboxed)
        variables = (f"{MARK}={self._mark}", "LOOPX_AGENT_ID=run-check")
        return ["env", *variables, *under_a_parent(argv, self._mark)]

    def is_read_by_setup(self, command: str, path: str) -> bool:
        return setting_up.is_read_by(command, path)


def progress_of(owner: Session, report: Report) -> Progress:
    (subject, tone), todo = _LOOKS[report.kind], report.todo and owner.views.todo(report.todo)
    about = f"{todo.name} {summary(todo.title, 60)}: " if todo else ""
    return Progress(subject, about + report.text, tone)


class Lander:
    """Lands a goal's changes when no run is doing so."""

    def __init__(self, owner: Session, tell: Tell) -> None:
        self._owner, self._tell, project = owner, tell, owner.project
        self.mark = f"landing/{owner.views.goal().id}@{project.root}"
        self._tree = CheckingTree(project, tell, self.mark, is_sandboxed=True)

    def land(self, *, may_leave_sandbox: bool = False, patience: float = 0) -> list[Report]:
        """Land all that can land now. Code that was written in a sandbox is checked in one."""
        owner, reports = self._owner, []
        with owner.landing.serving(self._tree, patience) as queue:
            end_marked(self.mark)  # End whatever a killed lander left running.
            engines = owner.landing.engines()
            is_unconfined = bool(engines) and engines.isdisjoint([None, *SANDBOXED])
            self._tree.is_sandboxed = not (may_leave_sandbox or is_unconfined)
            for report in queue.step():
                reports.append(report)
                self._tell(progress_of(owner, report))
        return reports


class Landing:
    """Runs the merge queue on its own thread, beside a run's workers.

    Entering recovers from any crash and takes in the owner's commits, so that workers start from
    the right tip. `on_change` is called whenever a todo or `is_busy` may have changed.
    """

    def __init__(
        self,
        project: Project,
        goal_id: str,
        tell: Tell,
        *,
        mark: str,
        is_sandboxed: bool,
        on_change: Callable[[], None],
    ) -> None:
        self._project = project_at(project.root, project.workdir, project.clock)
        self._owner, self._tell, self._mark = self._project.as_owner(goal_id), tell, mark
        self._tree = CheckingTree(self._project, tell, mark, is_sandboxed=is_sandboxed)
        self._on_change = on_change
        self._thread = threading.Thread(target=self._serve)
        self._stirred = threading.Condition()
        self._asked = self._answered = 0
        self._is_over = False
        self.error: Exception | None = None

    def __enter__(self) -> Self:
        with ExitStack() as held:
            held.enter_context(self._project)
            serving = self._owner.landing.serving(self._tree, _LOCK_PATIENCE_SECONDS)
            self._queue = held.enter_context(serving)
            self._pass_on(self._queue.prepare())
            self._held = held.pop_all()
        self.wake()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Ends a check that is running. The queue stays as it is."""
        with self._stirred:
            self._is_over = True
            self._stirred.notify()
        self._thread.join(0.05)
        while self._thread.is_alive():
            end_marked(self._mark)
            self._thread.join(0.05)
        self._held.close()

    @property
    def is_busy(self) -> bool:
        return self.error is None and self._asked != self._answered

    def wake(self) -> None:
        with self._stirred:
            self._asked += 1
            self._stirred.notify()

    def _serve(self) -> None:
        interruptions = 0
        while not self._is_over:
            asked = self._asked
            try:
                self._pass_on(self._queue.step())
                interruptions = 0
            except Exception as error:
                code = error.code if isinstance(error, Refusal) else ""
                if (
                    code == "check_interrupted"
                    and (interruptions := interruptions + 1) < _MOST_INTERRUPTIONS
                ):
                    continue
                if code != "gated" and not self._is_over:  # A gate stops the run by itself.
                    self.error, self._is_over = error, True
            if asked != self._answered or self.error:
                self._answered = asked
                self._on_change()
            with self._stirred:
                if not (self._is_over or self.is_busy):
                    self._stirred.wait(LOOK_AGAIN_SECONDS)

    def _pass_on(self, reports: Iterator[Report]) -> None:
        for report in reports:
            self._tell(progress_of(self._owner, report))
            self._on_change()
