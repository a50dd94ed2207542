"""Project and Session: the way in to the core and to every capability."""

import os
import time
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from loopx_kernel.capabilities.backups import BackupFolder, Follower
from loopx_kernel.capabilities.joins import JOINS
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import OWNER, Actor, Fence
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.project import Clock, CoreProject
from loopx_kernel.core.reading import Caller, Confine
from loopx_kernel.core.transaction import Transaction
from loopx_kernel.system.location import DATABASE_FILE, locate

if TYPE_CHECKING:
    from loopx_kernel.capabilities.board.undo import Undo
    from loopx_kernel.capabilities.board.views import BoardViews
    from loopx_kernel.capabilities.conversations.figures import ConversationFigures
    from loopx_kernel.capabilities.conversations.loop import ConversationLoop
    from loopx_kernel.capabilities.conversations.names import Conversations
    from loopx_kernel.capabilities.health.operators import Health
    from loopx_kernel.capabilities.lanes.operators import Lanes
    from loopx_kernel.capabilities.monitors.operators import Monitors
    from loopx_kernel.capabilities.notices.operators import Notices
    from loopx_kernel.capabilities.reports.views import Reports
    from loopx_kernel.capabilities.runs.cycles import Cycles
    from loopx_kernel.capabilities.runs.operators import Runs
    from loopx_kernel.capabilities.runs.views import RunViews
    from loopx_kernel.capabilities.transfer.export import Export
    from loopx_kernel.capabilities.transfer.goal_import import GoalImport
    from loopx_kernel.capabilities.transfer.imports import Imports
    from loopx_kernel.capabilities.transfer.rebuild import Rebuild
    from loopx_kernel.core.operators.agents import Agents
    from loopx_kernel.core.operators.completion import Completion
    from loopx_kernel.core.operators.evidence import EvidenceLog
    from loopx_kernel.core.operators.gates import Gates
    from loopx_kernel.core.operators.goals import Goals
    from loopx_kernel.core.operators.housekeeping import Housekeeping
    from loopx_kernel.core.operators.leases import Leases
    from loopx_kernel.core.operators.lifecycle import Lifecycle
    from loopx_kernel.core.operators.messages import Messages
    from loopx_kernel.core.operators.metering import Metering
    from loopx_kernel.core.operators.todos import Todos
    from loopx_kernel.core.operators.turns import Turns
    from loopx_kernel.core.views.reader import Views

_Group = TypeVar("_Group")


class _OnFirstUse(Generic[_Group]):
    """A group of operators or views. Start-up is the whole cost of a command, so it loads late."""

    def __init__(self, path: str) -> None:
        self._module, _, self._name = f"loopx_kernel.{path}".rpartition(".")

    def __get__(self, session: "Session", _: Any) -> _Group:
        load: Callable[[Transaction], _Group] = getattr(import_module(self._module), self._name)
        return load(Transaction(session.project, session.caller, JOINS))


class Session:
    """Someone acting on a project. Made by `Project.as_owner` or `Project.as_agent`."""

    def __init__(self, project: "Project", caller: Caller) -> None:
        self.project, self.caller = project, caller
        self.actor, self.goal_id = caller.actor, caller.goal_id

    def in_goal(self, goal_id: str | None) -> "Session":
        """The same caller, acting on this goal."""
        return Session(self.project, self.caller._replace(goal_id=goal_id))

    def awaiting(self, figures: tuple[str, ...]) -> "Session":
        """The same caller, whose host has yet to give these figures for the reply in progress."""
        return Session(self.project, self.caller._replace(awaited_figures=figures))

    goals: "_OnFirstUse[Goals]" = _OnFirstUse("core.operators.goals.Goals")
    agents: "_OnFirstUse[Agents]" = _OnFirstUse("core.operators.agents.Agents")
    todos: "_OnFirstUse[Todos]" = _OnFirstUse("core.operators.todos.Todos")
    lifecycle: "_OnFirstUse[Lifecycle]" = _OnFirstUse("core.operators.lifecycle.Lifecycle")
    completion: "_OnFirstUse[Completion]" = _OnFirstUse("core.operators.completion.Completion")
    gates: "_OnFirstUse[Gates]" = _OnFirstUse("core.operators.gates.Gates")
    leases: "_OnFirstUse[Leases]" = _OnFirstUse("core.operators.leases.Leases")
    evidence: "_OnFirstUse[EvidenceLog]" = _OnFirstUse("core.operators.evidence.EvidenceLog")
    turns: "_OnFirstUse[Turns]" = _OnFirstUse("core.operators.turns.Turns")
    metering: "_OnFirstUse[Metering]" = _OnFirstUse("core.operators.metering.Metering")
    messages: "_OnFirstUse[Messages]" = _OnFirstUse("core.operators.messages.Messages")
    housekeeping: "_OnFirstUse[Housekeeping]" = _OnFirstUse(
        "core.operators.housekeeping.Housekeeping"
    )
    views: "_OnFirstUse[Views]" = _OnFirstUse("core.views.reader.Views")
    runs: "_OnFirstUse[Runs]" = _OnFirstUse("capabilities.runs.operators.Runs")
    cycles: "_OnFirstUse[Cycles]" = _OnFirstUse("capabilities.runs.cycles.Cycles")
    run_views: "_OnFirstUse[RunViews]" = _OnFirstUse("capabilities.runs.views.RunViews")
    lanes: "_OnFirstUse[Lanes]" = _OnFirstUse("capabilities.lanes.operators.Lanes")
    monitors: "_OnFirstUse[Monitors]" = _OnFirstUse("capabilities.monitors.operators.Monitors")
    notices: "_OnFirstUse[Notices]" = _OnFirstUse("capabilities.notices.operators.Notices")
    conversations: "_OnFirstUse[Conversations]" = _OnFirstUse(
        "capabilities.conversations.names.Conversations"
    )
    conversation_loop: "_OnFirstUse[ConversationLoop]" = _OnFirstUse(
        "capabilities.conversations.loop.ConversationLoop"
    )
    conversation_figures: "_OnFirstUse[ConversationFigures]" = _OnFirstUse(
        "capabilities.conversations.figures.ConversationFigures"
    )
    board: "_OnFirstUse[BoardViews]" = _OnFirstUse("capabilities.board.views.BoardViews")
    undo: "_OnFirstUse[Undo]" = _OnFirstUse("capabilities.board.undo.Undo")
    health: "_OnFirstUse[Health]" = _OnFirstUse("capabilities.health.operators.Health")
    reports: "_OnFirstUse[Reports]" = _OnFirstUse("capabilities.reports.views.Reports")
    imports: "_OnFirstUse[Imports]" = _OnFirstUse("capabilities.transfer.imports.Imports")
    goal_import: "_OnFirstUse[GoalImport]" = _OnFirstUse(
        "capabilities.transfer.goal_import.GoalImport"
    )
    rebuild: "_OnFirstUse[Rebuild]" = _OnFirstUse("capabilities.transfer.rebuild.Rebuild")
    export: "_OnFirstUse[Export]" = _OnFirstUse("capabilities.transfer.export.Export")


class Project(CoreProject):
    """Use `open` or `connect`. One thread at a time may use it; open another for each thread."""

    def __init__(
        self,
        root: str,
        workdir: str,
        clock: Clock,
        database_file: str = DATABASE_FILE,
        *,
        backup_folder: BackupFolder | None = None,
    ):
        super().__init__(root, workdir, clock, database_file)
        self.backups = Follower(self, backup_folder)
        if database_file == DATABASE_FILE:  # A draft is itself a copy.
            self.db.before_migration = self.backups.before_migration

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] = ".",
        *,
        clock: Clock = time.time,
        backup_folder: BackupFolder | None = None,
    ) -> Self:
        """The project that this folder belongs to. Nothing is ever created."""
        project = cls._at(directory, clock, backup_folder)
        if not os.path.lexists(project.db.path):
            from loopx_kernel.creation import absence

            raise absence(project)
        return project

    @classmethod
    def connect(
        cls,
        directory: str | os.PathLike[str] = ".",
        *,
        clock: Clock = time.time,
        backup_folder: BackupFolder | None = None,
        fill: Callable[["Project"], object] | None = None,
    ) -> Self:
        """Open the folder's project, creating it if there is none.

        `fill` writes a new project's first state. If it fails, no store is left behind.
        """
        project = cls._at(directory, clock, backup_folder)

        def write(path: str) -> None:
            with cls(project.root, project.workdir, clock, path) as draft:
                draft.db.create()
                if fill:
                    with draft.writing():
                        fill(draft)

        if not os.path.lexists(project.db.path):
            from loopx_kernel.creation import create_store

            create_store(project, write, is_filled=fill is not None)
            if fill:
                project.has_written = True
                project.backups.catch_up()
        with project.reading():  # A damaged store is refused now, not at first use.
            return project

    @classmethod
    def _at(
        cls, directory: str | os.PathLike[str], clock: Clock, backup_folder: BackupFolder | None
    ) -> Self:
        if not os.path.isdir(directory):
            raise NotFound("no_such_folder", f"{os.fspath(directory)} is not a folder.")
        return cls(*locate(directory), clock, backup_folder=backup_folder)

    def _committed(self) -> None:
        self.backups.catch_up()

    def close(self) -> None:
        # An agent in a sandbox may have written, and cannot back up.
        if self.db.is_open and not self.has_written:
            self.backups.catch_up()
        super().close()

    def as_owner(self, goal_id: str | None = None) -> Session:
        """The goal may be left out while there is only one to choose."""
        return Session(self, Caller(OWNER, goal_id))

    def as_agent(
        self,
        agent_id: str,
        goal_id: str | None = None,
        *,
        turn_instance_id: str | None = None,
        fence: Fence | None = None,
        stuck_limit: int | None = None,
        confine: Confine | None = None,
    ) -> Session:
        """Act as an agent.

        Repeating a `turn_instance_id` replays that turn instead of opening another. `stuck_limit`
        replaces the goal's for this session's turns, and `confine` wraps a check in a sandbox.
        """
        if turn_instance_id is not None:
            turn_instance_id = inputs.name(turn_instance_id, "turn instance id")
        if stuck_limit is not None:
            stuck_limit = inputs.count(stuck_limit, "stuck limit", 1, 1_000)
        actor = Actor(inputs.agent_id(agent_id))
        return Session(self, Caller(actor, goal_id, turn_instance_id, fence, stuck_limit, confine))
