"""Reports on a goal, for people."""

from typing import NamedTuple

from loopx_kernel.capabilities.health import store as health
from loopx_kernel.capabilities.reports.packet import Packer, Packet
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.store import goals
from loopx_kernel.core.views.reader import Views

_GRADES = {
    90: "ready",
    75: "mostly_ready",
    60: "partially_ready",
    40: "needs_setup",
    0: "not_ready",
}
_DAY = 86_400
DRIVER_REMEDY = "Run `loopx install HOST --execute` for your agent, or `loopx run`."


class Part(NamedTuple):
    id: str
    points: int
    is_met: bool
    detail: str
    remedy: str


class ReadyScore(NamedTuple):
    goal_id: str
    parts: list[Part]

    @property
    def score(self) -> int:
        return sum(part.points for part in self.parts if part.is_met)

    @property
    def grade(self) -> str:
        return next(grade for least, grade in _GRADES.items() if self.score >= least)


def next_step(decision: Decision) -> str:
    """What the owner should do for the loop. It never says how to answer a gate."""
    if decision.gate and decision.state not in ("paused", "closed"):
        return f"Answer {decision.gate.id}; see `loopx gate list`."
    if _may_run(decision):
        return "Nothing: work can go on."
    configure = f"loopx configure-goal --goal-id {decision.goal.id}"
    return {
        "idle": "Add work with `loopx todo add`.",
        "paused": "Run `loopx resume`.",
        "closed": "Start another goal.",
        "throttled": f"Wait, or run `{configure} --quota-slots N --execute`.",
        "capped": f"Raise the limit; see `{configure}`.",
    }.get(decision.state, "See what is waiting with `loopx todo list`.")


def _may_run(decision: Decision) -> bool:
    return decision.should_run or (decision.state == "held" and decision.tally.running > 0)


class Reports(Reader):
    def review_packet(self, since: float | None = None) -> Packet:
        """Since this time, or the goal's start. It fits a pull request at any size of goal."""
        if since is not None:
            inputs.amount(since, "time", 0, inputs.MAX_TIME)
        return Packer(self.read).packet(since)

    @view
    def ready_score(self, *, has_adapter: bool = False) -> ReadyScore:
        """How fit the goal is to be left alone, out of 100.

        Only the application can tell whether an agent host `has_adapter` installed.
        """
        decision = Views(self.read).decision()
        goal = decision.goal
        seen = [agent.last_seen or 0 for agent in goals.agents(self.db, goal.id) if agent.turns]
        configure = f"loopx configure-goal --goal-id {goal.id}"

        def part(id: str, points: int, is_met: object, met: str, unmet: str, remedy: str) -> Part:
            return Part(id, points, bool(is_met), met if is_met else unmet, remedy * (not is_met))

        # A goal that cannot run, or whose work nothing checks, never grades as ready.
        parts = [
            part(
                "may_run",
                30,
                _may_run(decision),
                decision.reason,
                decision.reason,
                next_step(decision),
            ),
            part(
                "check",
                25,
                goal.check_command,
                "A check proves each todo done.",
                "The goal has no check, so an agent's word is enough.",
                f"Run `{configure} --check 'make test' --execute`.",
            ),
            part(
                "loop_driver",
                15,
                has_adapter or max(seen, default=0) > self.read.now - _DAY,
                "Something drives the loop.",
                "No adapter is installed, and no agent has worked in a day.",
                DRIVER_REMEDY,
            ),
            part(
                "write_scope",
                10,
                goal.write_scope,
                "The write scope is bounded.",
                "Agents may write anywhere.",
                f"Run `{configure} --write-scope 'src/**' --execute`.",
            ),
            part(
                "notify",
                10,
                goal.notify_command,
                "You are told of a gate or a stop.",
                "Nothing tells you of a gate or a stop.",
                f"Run `{configure} --notify CMD --execute`.",
            ),
            part(
                "evidence",
                10,
                health.has_fruitful_turn(self.db, goal.id),
                "A turn has gone from claim to spend, with evidence.",
                "No turn has been settled with evidence yet.",
                "Watch one turn through before you leave it.",
            ),
        ]
        return ReadyScore(goal.id, parts)
