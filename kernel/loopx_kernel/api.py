"""Project and Session: the way in to the core and to every capability."""

import os
import time
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Self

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
    import loopx_kernel.capabilities.board.undo
    import loopx_kernel.capabilities.board.views
    import loopx_kernel.capabilities.changes.landing
    import loopx_kernel.capabilities.changes.operators
    import loopx_kernel.capabilities.changes.reviews
    import loopx_kernel.capabilities.conversations.figures
    import loopx_kernel.capabilities.conversations.loop
    import loopx_kernel.capabilities.conversations.names
    import loopx_kernel.capabilities.health.operators
    import loopx_kernel.capabilities.inbox.views
    import loopx_kernel.capabilities.lanes.operators
    import loopx_kernel.capabilities.lanes.sources
    import loopx_kernel.capabilities.looks.operators
    import loopx_kernel.capabilities.messages
    import loopx_kernel.capabilities.monitors.operators
    import loopx_kernel.capabilities.notices.operators
    import loopx_kernel.capabilities.reports.views
    import loopx_kernel.capabilities.runs.cycles
    import loopx_kernel.capabilities.runs.operators
    import loopx_kernel.capabilities.runs.views
    import loopx_kernel.capabilities.transfer.export
    import loopx_kernel.capabilities.transfer.goal_import
    import loopx_kernel.capabilities.transfer.imports
    import loopx_kernel.capabilities.transfer.rebuild
    import loopx_kernel.core.operators.agents
    import loopx_kernel.core.operators.completion
    import loopx_kernel.core.operators.evidence
    import loopx_kernel.core.operators.gates
    import loopx_kernel.core.operators.goals
    import loopx_kernel.core.operators.housekeeping
    import loopx_kernel.core.operators.leases
    import loopx_kernel.core.operators.lessons
    import loopx_kernel.core.operators.lifecycle
    import loopx_kernel.core.operators.metering
    import loopx_kernel.core.operators.steering
    import loopx_kernel.core.operators.todos
    import loopx_kernel.core.operators.turns
    import loopx_kernel.core.views.reader
    from loopx_kernel.core.model.notes import Note


class Session:
    """Someone acting on a project. Made by `Project.as_owner` or `Project.as_agent`."""

    # Groups of operators and views. `__getattr__` imports each from the path given here.
    goals: "loopx_kernel.core.operators.goals.Goals"
    agents: "loopx_kernel.core.operators.agents.Agents"
    todos: "loopx_kernel.core.operators.todos.Todos"
    lifecycle: "loopx_kernel.core.operators.lifecycle.Lifecycle"
    completion: "loopx_kernel.core.operators.completion.Completion"
    gates: "loopx_kernel.core.operators.gates.Gates"
    leases: "loopx_kernel.core.operators.leases.Leases"
    evidence: "loopx_kernel.core.operators.evidence.EvidenceLog"
    lessons: "loopx_kernel.core.operators.lessons.Lessons"
    steering: "loopx_kernel.core.operators.steering.Steering"
    turns: "loopx_kernel.core.operators.turns.Turns"
    metering: "loopx_kernel.core.operators.metering.Metering"
    housekeeping: "loopx_kernel.core.operators.housekeeping.Housekeeping"
    views: "loopx_kernel.core.views.reader.Views"
    looks: "loopx_kernel.capabilities.looks.operators.Looks"
    messages: "loopx_kernel.capabilities.messages.Messages"
    changes: "loopx_kernel.capabilities.changes.operators.Changes"
    reviews: "loopx_kernel.capabilities.changes.reviews.Reviews"
    landing: "loopx_kernel.capabilities.changes.landing.Landing"
    runs: "loopx_kernel.capabilities.runs.operators.Runs"
    cycles: "loopx_kernel.capabilities.runs.cycles.Cycles"
    run_views: "loopx_kernel.capabilities.runs.views.RunViews"
    lanes: "loopx_kernel.capabilities.lanes.operators.Lanes"
    sources: "loopx_kernel.capabilities.lanes.sources.Sources"
    monitors: "loopx_kernel.capabilities.monitors.operators.Monitors"
    notices: "loopx_kernel.capabilities.notices.operators.Notices"
    conversations: "loopx_kernel.capabilities.conversations.names.Conversations"
    conversation_loop: "loopx_kernel.capabilities.conversations.loop.ConversationLoop"
    conversation_figures: "loopx_kernel.capabilities.conversations.figures.ConversationFigures"
    board: "loopx_kernel.capabilities.board.views.BoardViews"
    inbox: "loopx_kernel.capabilities.inbox.views.InboxViews"
    undo: "loopx_kernel.capabilities.board.undo.Undo"
    health: "loopx_kernel.capabilities.health.operators.Health"
    reports: "loopx_kernel.capabilities.reports.views.Reports"
    imports: "loopx_kernel.capabilities.transfer.imports.Imports"
    goal_import: "loopx_kernel.capabilities.transfer.goal_import.GoalImport"
    rebuild: "loopx_kernel.capabilities.transfer.rebuild.Rebuild"
    export: "loopx_kernel.capabilities.transfer.export.Export"

    def __init__(self, project: "Project", caller: Caller) -> None:
        self.project, self.caller = project, caller
        self.actor, self.goal_id = caller.actor, caller.goal_id

    def in_goal(self, goal_id: str | None) -> "Session":
        """The same caller, acting on this goal."""
        return Session(self.project, self.caller._replace(goal_id=goal_id))

    def awaiting(self, figures: tuple[str, ...]) -> "Session":
        """The same caller, whose host will report these figures when the current reply ends."""
        return Session(self.project, self.caller._replace(awaited_figures=figures))

    def or_subagent(self) -> "Session":
        """The same caller, marked as possibly a subagent. Only a hook then delivers its notes."""
        return Session(self.project, self.caller._replace(may_be_subagent=True))

    def receive_notes(self) -> "list[Note]":
        """Return the owner's undelivered notes on the caller's claims, and mark them delivered.

        Every reply to an agent calls this, so one cheap query first rules out the usual case.
        """
        db = self.project.db
        with db.reading():
            held = "SELECT 1 FROM todos INDEXED BY todos_steered WHERE steered AND holder = ?"
            if self.actor.is_owner or not db.value(held, self.actor.id):
                return []
        return self.steering.receive()

    if not TYPE_CHECKING:  # Hidden from the type checker, which would accept any name.

        def __getattr__(self, name: str) -> object:
            """Import a group on first use, since imports are most of what a command costs."""
            if name not in Session.__annotations__:
                raise AttributeError(f"A session has no {name!r}.")
            module, _, group = Session.__annotations__[name].rpartition(".")
            tx = Transaction(self.project, self.caller, JOINS)
            return getattr(import_module(module), group)(tx)


class Project(CoreProject):
    """An open project. Get one from `open` or `connect`, and open another for each thread."""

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
        # A draft store is a temporary copy, and needs no backup.
        if database_file == DATABASE_FILE:
            self.db.before_migration = self.backups.before_migration

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] = ".",
        *,
        clock: Clock = time.time,
        backup_folder: BackupFolder | None = None,
    ) -> Self:
        """Open the project that this folder belongs to. Refuses if there is none."""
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
        # A sandboxed agent cannot back up its own writes, so readers do it.
        if self.db.is_open and not self.has_written:
            self.backups.catch_up()
        super().close()

    def as_owner(self, goal_id: str | None = None) -> Session:
        """Act as the owner. The goal may be left out while there is only one to choose."""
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
