"""Someone acting on a project: the way in to every operator and view."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from loopx_kernel.core.model.records import KERNEL, Actor, Fence

if TYPE_CHECKING:
    from loopx_kernel.capabilities.board.undo import Undo
    from loopx_kernel.capabilities.board.views import BoardViews
    from loopx_kernel.capabilities.conversations.operators import Conversations
    from loopx_kernel.capabilities.lanes.operators import Lanes
    from loopx_kernel.capabilities.monitors.operators import Monitors
    from loopx_kernel.capabilities.notices.operators import Notices
    from loopx_kernel.capabilities.reports.views import Reports
    from loopx_kernel.capabilities.runs.cycles import Cycles
    from loopx_kernel.capabilities.runs.operators import Runs
    from loopx_kernel.capabilities.runs.views import RunViews
    from loopx_kernel.capabilities.transfer.export import Export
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
    from loopx_kernel.core.project import Project
    from loopx_kernel.core.views.reader import Views

Confine = Callable[[list[str], str], list[str]]
"""Wraps a command in a sandbox for the folder that it runs in."""


class Session:
    """Made by `Project.as_owner` or `Project.as_agent`.

    Each area is imported on first use, because start-up is the whole cost of a command.
    """

    def __init__(self, project: "Project", actor: Actor, goal_id: str | None = None) -> None:
        self.project = project
        self.actor = actor
        self.goal_id = goal_id
        self.turn_instance_id: str | None = None
        self.fence: Fence | None = None
        self.stuck_limit: int | None = None
        self.confine: Confine | None = None
        self.confine_is_sandbox = True

    def as_kernel(self, goal_id: str) -> "Session":
        """For what the kernel does by its own rules, such as gating a stuck todo."""
        return Session(self.project, KERNEL, goal_id)

    @property
    def is_sandboxed(self) -> bool:
        return self.confine is not None and self.confine_is_sandbox

    def confined_to(self, workdir: str) -> Callable[[list[str]], list[str]] | None:
        confine = self.confine
        return confine and (lambda argv: confine(argv, workdir))

    @property
    def goals(self) -> "Goals":
        from loopx_kernel.core.operators.goals import Goals

        return Goals(self)

    @property
    def agents(self) -> "Agents":
        from loopx_kernel.core.operators.agents import Agents

        return Agents(self)

    @property
    def todos(self) -> "Todos":
        from loopx_kernel.core.operators.todos import Todos

        return Todos(self)

    @property
    def lifecycle(self) -> "Lifecycle":
        from loopx_kernel.core.operators.lifecycle import Lifecycle

        return Lifecycle(self)

    @property
    def completion(self) -> "Completion":
        from loopx_kernel.core.operators.completion import Completion

        return Completion(self)

    @property
    def gates(self) -> "Gates":
        from loopx_kernel.core.operators.gates import Gates

        return Gates(self)

    @property
    def leases(self) -> "Leases":
        from loopx_kernel.core.operators.leases import Leases

        return Leases(self)

    @property
    def evidence(self) -> "EvidenceLog":
        from loopx_kernel.core.operators.evidence import EvidenceLog

        return EvidenceLog(self)

    @property
    def turns(self) -> "Turns":
        from loopx_kernel.core.operators.turns import Turns

        return Turns(self)

    @property
    def metering(self) -> "Metering":
        from loopx_kernel.core.operators.metering import Metering

        return Metering(self)

    @property
    def housekeeping(self) -> "Housekeeping":
        from loopx_kernel.core.operators.housekeeping import Housekeeping

        return Housekeeping(self)

    @property
    def views(self) -> "Views":
        from loopx_kernel.core.views.reader import Views

        return Views(self)

    @property
    def runs(self) -> "Runs":
        from loopx_kernel.capabilities.runs.operators import Runs

        return Runs(self)

    @property
    def cycles(self) -> "Cycles":
        from loopx_kernel.capabilities.runs.cycles import Cycles

        return Cycles(self)

    @property
    def run_views(self) -> "RunViews":
        from loopx_kernel.capabilities.runs.views import RunViews

        return RunViews(self)

    @property
    def lanes(self) -> "Lanes":
        from loopx_kernel.capabilities.lanes.operators import Lanes

        return Lanes(self)

    @property
    def board(self) -> "BoardViews":
        from loopx_kernel.capabilities.board.views import BoardViews

        return BoardViews(self)

    @property
    def undo(self) -> "Undo":
        from loopx_kernel.capabilities.board.undo import Undo

        return Undo(self)

    @property
    def monitors(self) -> "Monitors":
        from loopx_kernel.capabilities.monitors.operators import Monitors

        return Monitors(self)

    @property
    def notices(self) -> "Notices":
        from loopx_kernel.capabilities.notices.operators import Notices

        return Notices(self)

    @property
    def reports(self) -> "Reports":
        from loopx_kernel.capabilities.reports.views import Reports

        return Reports(self)

    @property
    def conversations(self) -> "Conversations":
        from loopx_kernel.capabilities.conversations.operators import Conversations

        return Conversations(self)

    @property
    def messages(self) -> "Messages":
        from loopx_kernel.core.operators.messages import Messages

        return Messages(self)

    @property
    def imports(self) -> "Imports":
        from loopx_kernel.capabilities.transfer.imports import Imports

        return Imports(self)

    @property
    def rebuild(self) -> "Rebuild":
        from loopx_kernel.capabilities.transfer.rebuild import Rebuild

        return Rebuild(self)

    @property
    def export(self) -> "Export":
        from loopx_kernel.capabilities.transfer.export import Export

        return Export(self)
