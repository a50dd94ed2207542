"""Starting a lane or a preset, following it and stopping it."""

from collections.abc import Collection, Mapping

from loopx_kernel.capabilities.lanes import presets, records, steps, store, subjects
from loopx_kernel.capabilities.lanes.flow import Flow
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.reads import read_all
from loopx_kernel.capabilities.lanes.records import Lane, Progress, Started
from loopx_kernel.capabilities.monitors.operators import Monitors
from loopx_kernel.capabilities.monitors.records import PRESET
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import InvalidInput, NotAllowed, NotFound, Unproven
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import view
from loopx_kernel.core.rules import authority, moves
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.transaction import Operators, operator

START_COMMANDS = authority.Act("start a lane that runs commands")
STOP = authority.Act("stop a lane")
LISTED = 50
_OPENING = 500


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
        plan.require_ready()
        with self.db.reading():
            goal = self.tx.goal()
            moves.require_goal_open(goal)
            if goal.branch:
                raise moves.lane_with_branch(goal.id)
            self.tx.require(START_COMMANDS if plan.commands else authority.ADD_TODO, goal)
        given, readback = dict(plan.facts), read_all(self.tx, goal.id, plan)
        if readback.status != "seen":
            raise Unproven("read_failed", summary(readback.text, 600), subject=lane.name)
        plan.learn(readback.facts)
        seen = subjects.at_start(plan, self.tx.project.workdir)
        read = readback.text if lane.reads else ""
        with self.tx.writing(preview=preview):
            code = self._require_allowed(plan, allow, preview)
            twins = store.latest(self.db, goal_id=goal.id, name=lane.name, inputs=plan.inputs)
            for twin in map(self._progress, twins):
                if twin.open_todos:
                    return Started(twin, False, read, plan.commands, code)
            self.tx.log(records.LANE_STARTED, goal, f"{lane.name}: {lane.title}")
            # A preset stores only the given inputs, so that each round does its own reads.
            flow = Flow.insert(self.tx, goal.id, plan, facts=given if lane.every else plan.facts)
            if lane.every:
                monitor = self._schedule(flow, plan.seconds(lane.every))
                presets.recur(flow.tx, flow.started, monitor, readback, seen)
            else:
                flow.advance(seen)
            return Started(self.progress(flow.started.id), True, read, plan.commands, code)

    def _require_allowed(self, plan: Plan, allow: str | None, preview: bool) -> str | None:
        """Refuse commands that the owner has not allowed.

        Returns the allow code, if one is needed.
        """
        name, origin, source = plan.lane.name, plan.lane.origin, plan.lane.source
        if origin != "project" or not plan.commands or store.was_allowed(self.db, name, source):
            return None
        if allow != plan.allow_code and not preview:
            message = (
                f"{name} was not started: it runs commands, and an agent could have written its "
                "file."
            )
            raise NotAllowed("commands_not_allowed", message, records.ALLOW_COMMANDS, name)
        return plan.allow_code

    def _schedule(self, preset: Flow, seconds: int) -> Todo:
        monitor, _ = Monitors(preset.tx).add(
            f"{preset.started.name}: {preset.plan.lane.title}",
            PRESET,
            str(preset.started.id),
            cadence_seconds=seconds,
            due_at=self.tx.now + seconds,
            expires_at="never",
        )
        store.update(self.db, preset.started.id, schedule=monitor.todo.number)
        return monitor.todo

    @operator
    def stop(self, ref: int | str) -> Progress:
        """Drop a lane's open cards, and close the gates that held only them."""
        self.tx.require(STOP)
        progress = self.progress(ref)
        if progress.open_todos:
            self.tx.log(records.LANE_STOPPED, self.tx.goal(), f"{progress.name}: {progress.title}")
        flow = Flow(self.tx, store.get(self.db, progress.id))
        flow.drop(progress.open_todos, f"Lane {progress.id} was stopped.")
        return self.progress(progress.id)

    @view
    def has_network(self, todo: Todo) -> bool:
        """Whether the owner has approved network access for this step.

        A replacement todo has none.
        """
        if todo.step is None:
            return False
        flow, step = Flow.around(self.tx, todo)
        is_the_card = flow.started.steps[step.name].get("todo") == todo.number
        return bool(step.network) and is_the_card and flow.was_approved(step)

    @operator
    def admits_online(self, todo: Todo, engines: Collection[str]) -> bool:
        """Whether engines that always have the network may work on this step. If not, ask the
        owner.

        A lane that lets one step online keeps the others offline, since they read what it fetched.
        """
        flow, _ = Flow.around(self.tx, todo)
        lane, names = f"lane {flow.started.id}", " and ".join(sorted(engines))
        topic = f"{lane}: {names}"
        if not any(step.network for step in flow.steps.values()):
            return True
        if gates.is_approved(self.db, todo.goal_id, "network", topic):
            return True
        question = f"May this run's agents ({names}) use the network in every step of {lane}?"
        context = (
            "This lane is meant to use the network only while it gathers sources, but these "
            "agents are always online. A fetched page could talk them into sending out anything "
            f"that you can read.\n\nApprove to go on. Reject to block {todo.name}; you can then "
            "unblock it, and run it with Codex or Claude Code as both worker and critic."
        )
        flow.tx.open_gate("network", question, holds=[todo], context=context, topic=topic)
        return False

    def try_step(self, todo: Todo) -> str:
        """Check a step's reported evidence without completing it, and return the results."""
        plan, step, _, _, judgment, texts = steps.examine(self.tx, todo, None)
        if judgment and step.judge:
            plan.note_outcome(step, judgment)
        openings = [f"[{s.number}] begins: {summary(text, _OPENING)}" for s, text in texts.items()]
        return "\n".join([*plan.results(step), *openings])

    @view
    def latest(self) -> list[Progress]:
        """The goal's most recently started lanes and presets."""
        return list(map(self._progress, store.latest(self.db, LISTED, goal_id=self.tx.goal().id)))

    @view
    def progress(self, ref: int | str) -> Progress:
        """A started lane by its number, or by its name if only one of that name is under way."""
        goal_id, name = self.tx.goal().id, inputs.name(str(ref), "lane").lower()
        is_number = name.isascii() and name.isdigit()
        named = {"id": min(int(name), inputs.MAX_NUMBER)} if is_number else {"name": name}
        found = list(map(self._progress, store.latest(self.db, LISTED, goal_id=goal_id, **named)))
        if not found:
            message = f"No lane {name} has been started in goal {goal_id}."
            raise NotFound("unknown_lane", message, records.LIST_STARTED, name)
        under_way = [progress for progress in found if progress.open_todos]
        if len(under_way) > 1:
            numbers = ", ".join(str(progress.id) for progress in under_way)
            message = f"Several lanes are called {name}: {numbers}."
            raise InvalidInput("ambiguous_lane", message, "Name one by its number.", name)
        return (under_way or found)[0]

    def _progress(self, started: store.StartedLane) -> Progress:
        flow = Flow(self.tx, store.last_round(self.db, started) or started)
        cards = [flow.plan.outline(step, flow.todo_of(name)) for name, step in flow.steps.items()]
        schedule = todos.find(self.db, started.schedule or 0)
        if schedule and flow.started.round_of is None:
            cards = []
        lane = flow.plan.lane
        every = lane.every and flow.plan.fill(lane.every)
        return Progress(started.id, lane.name, lane.title, started.inputs, schedule, every, cards)
