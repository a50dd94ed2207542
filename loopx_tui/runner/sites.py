"""A site gives a run's workers their places, and decides what becomes of their finished work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from loopx_kernel import Project
from loopx_kernel.capabilities.runs.records import RUNNER, Run
from loopx_tui.opening import project_at
from loopx_tui.runner.place import Place
from loopx_tui.runner.transcripts import Tell
from loopx_tui.runner.workspace import Workspace


class Desk(NamedTuple):
    """What one worker has to itself."""

    agent: str
    project: Project
    place: Place


class Site:
    """The owner's checkout, where finished work simply stays."""

    def __init__(self, project: Project, run: Run, tell: Tell, on_change: Callable[[], None]):
        self.project, self.run, self.tell, self.on_change = project, run, tell, on_change

    @contextmanager
    def desk(self) -> Iterator[Desk]:
        with self.connection(self.run.workdir) as project:
            yield Desk(RUNNER, project, Workspace(project, self.run))

    def connection(self, folder: str) -> Project:
        return project_at(self.project.root, folder, self.project.clock)

    @property
    def is_tried(self) -> bool:
        return True

    def wait_until_tried(self) -> None:
        """Wait for the site's trial of the check. Raises if no work can be done here."""

    def wake(self) -> None:
        """Signal that a change may be ready to land."""

    @property
    def is_busy(self) -> bool:
        """Whether the site has work of its own, which the run must wait for."""
        return False

    @property
    def error(self) -> Exception | None:
        return None

    def close(self) -> None:
        """Called once every worker has left its desk."""
