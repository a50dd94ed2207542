"""Starting a lane or a preset, following it and stopping it."""

from collections.abc import Mapping
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import presets
from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.capabilities.lanes.flow import Flow
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.reads import read_all
from loopx_kernel.capabilities.lanes.records import Lane, Progress
from loopx_kernel.capabilities.lanes.store import StartedLane
from loopx_kernel.capabilities.monitors.operators import Monitors
from loopx_kernel.capabilities.monitors.records import PRESET
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import InvalidInput, NotAllowed, NotFound, Unproven
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.store import todos
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.model.readback import Readback

LISTED = 50


class Started(NamedTuple):
    progress: Progress
    is_new: bool
    """False if the same lane is already under way with the same inputs."""
    read: str
    """What it read, in a line."""
    commands: list[str]
    allow_code: str | None
    """What the owner must pass as `allow`, for commands that an agent may have written."""


class Lanes(Operators):
    def start(
        self,
        lane: Lane,
        settings: Mapping[str, str] | None = None,
        *,
        allow: str | None = None,
        preview: bool = False,
    ) -> Started:
        """Make all of a lane's cards in one transaction. A preset also runs its first round."""
        plan = Plan.with_settings(lane, settings or {})
        plan.require_inputs()
        plan.check_judge_arguments()
        with self.db.reading():
            goal = self.tx.goal()
            moves.require_goal_open(goal)
            self.tx.require(authority.ADD_TODO, goal)
        if plan.commands:
            authority.require_owner(self.tx.actor, f"start {lane.name}, which runs commands")
        given = Plan(lane, plan.facts)
        readback = read_all(self.tx.project, goal, plan)
        if readback.status != "seen":
            raise Unproven("read_failed", summary(readback.text, 600))
        plan.learn(readback.facts)
        with self.tx.writing(preview=preview):
            code = self._code_needed(plan)
            if code and allow != code and not preview:
                raise NotAllowed(
                    "commands_not_allowed",
                    f"{lane.name} runs commands, from a file that an agent could have written.",
                    "Read them in its preview, which gives the code for --allow.",
                )
            twins = map(self._progress, lanes.with_inputs(self.db, goal.id, lane.name, plan.inputs))
            twin = next((progress for progress in twins if progress.open_todos), None)
            progress = twin or self._progress(
                lanes.get(self.db, self._begin(goal, given, plan, readback))
            )
            read = readback.text if lane.reads else ""
            return Started(progress, twin is None, read, plan.commands, code)

    def _code_needed(self, plan: Plan) -> str | None:
        lane = plan.lane
        if lane.origin != "project" or not plan.commands:
            return None
        return None if lanes.was_allowed(self.db, lane.name, lane.source) else plan.allow_code

    def _begin(self, goal: Goal, given: Plan, plan: Plan, readback: Readback) -> int:
        lane = plan.lane
        self.tx.log(EventKind("lane_started"), goal, f"{lane.name}: {lane.title}")
        if lane.every is None:
            flow = Flow.insert(self.tx, goal.id, plan)
            flow.advance()
            return flow.started.id
        # A preset keeps only what was given, so that each round reads afresh.
        preset_id = Flow.insert(self.tx, goal.id, plan, facts=given.facts).started.id
        kernel, seconds = self.tx.as_kernel(goal.id), plan.seconds(lane.every)
        schedule, _ = Monitors(kernel).add(
            f"{lane.name}: {lane.title}",
            PRESET,
            str(preset_id),
            cadence_seconds=seconds,
            due_at=self.tx.now + seconds,
            expires_at="never",
        )
        self.db.update("lanes", {"id": preset_id}, {"schedule": schedule.todo.number})
        presets.recur(kernel, schedule, readback)
        return preset_id

    @operator
    def stop(self, ref: int | str) -> Progress:
        """Drop a lane's open cards, and close the gates that held only them."""
        authority.require_owner(self.tx.actor, "stop a lane")
        progress = self.progress(ref)
        if progress.open_todos:
            self.tx.log(
                EventKind("lane_stopped"), self.tx.goal(), f"{progress.name}: {progress.title}"
            )
        flow = Flow(self.tx, lanes.get(self.db, progress.id))
        flow.drop(progress.open_todos, f"Lane {progress.id} was stopped.")
        return self.progress(progress.id)

    @view
    def latest(self) -> list[Progress]:
        """The goal's most recently started lanes and presets."""
        return list(map(self._progress, lanes.latest(self.db, self.tx.goal().id, LISTED)))

    @view
    def progress(self, ref: int | str) -> Progress:
        """A started lane by its number, or by its name if only one of that name is under way."""
        goal_id, name = self.tx.goal().id, inputs.name(str(ref), "lane").lower()
        if name.isascii() and name.isdigit():
            started = lanes.in_goal(self.db, goal_id, min(int(name), inputs.MAX_NUMBER))
        else:
            started = lanes.latest(self.db, goal_id, LISTED, name)
        found = list(map(self._progress, started))
        if not found:
            message = f"No lane {name} has been started in goal {goal_id}."
            raise NotFound("unknown_lane", message, "See `loopx lane status`.")
        under_way = [progress for progress in found if progress.open_todos]
        if len(under_way) > 1:
            numbers = ", ".join(str(progress.id) for progress in under_way)
            message = f"Lanes {numbers} are all {name}."
            raise InvalidInput("ambiguous_lane", message, "Name one by its number.")
        return (under_way or found)[0]

    def _progress(self, started: StartedLane) -> Progress:
        flow = Flow(self.tx, lanes.last_round(self.db, started) or started)
        cards = [flow.plan.card(step, flow.todo_of(name)) for name, step in flow.steps.items()]
        schedule = todos.find(self.db, started.schedule or 0)
        if schedule and flow.started.round_of is None:
            cards = []
        lane = flow.plan.lane
        every = lane.every and flow.plan.fill(lane.every)
        return Progress(started.id, lane.name, lane.title, started.inputs, schedule, every, cards)
