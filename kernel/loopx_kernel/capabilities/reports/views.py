"""The review packet and the ready score."""

from typing import TYPE_CHECKING

from loopx_kernel.capabilities.reports import doubts
from loopx_kernel.capabilities.reports.doubts import Doubt
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.decision import Decision
from loopx_kernel.core.model.remedies import Remedy
from loopx_kernel.core.reading import Reader, view
from loopx_kernel.core.store import goals, todos
from loopx_kernel.core.views.reader import Views
from loopx_kernel.model.record import Record

if TYPE_CHECKING:  # Imported lazily, since `status` needs the doubts but no packet.
    from loopx_kernel.capabilities.reports.packet import Packet

_CLOSED_LOOKED_AT = 50

DRIVE_LOOP = Remedy("drive_loop", "Install LoopX in your coding agent, or start a run.")
_ANSWER = Remedy("answer_first_gate", "Answer the gate.")
_GO_ON = Remedy("", "Nothing: work can go on.")
_SEE_WAITING = Remedy("see_waiting", "See what is waiting.")
_FOR_STATE = {
    "idle": Remedy("add_work", "Add work."),
    "paused": Remedy("resume_goal", "Resume the goal."),
    "closed": Remedy("", "Start another goal."),
    "throttled": Remedy("allow_slots", "Wait, or allow more turns."),
    "capped": Remedy("raise_cap", "Raise the limit."),
}
# A goal that cannot run, or whose work nothing checks, never grades as ready.
_MAY_RUN_POINTS = 30
# Points, what is said when the part is met and when it is not, and the remedy.
_PARTS = {
    "check": (
        25,
        "A check proves each todo done.",
        "The goal has no check, so a todo is done whenever an agent says so.",
        Remedy("set_check", "Give the goal a check."),
    ),
    "loop_driver": (
        15,
        "An agent or a run is set up to do the work.",
        "LoopX is not installed in a coding agent, and no agent has worked in the last day.",
        DRIVE_LOOP,
    ),
    "write_scope": (
        10,
        "The write scope is bounded.",
        "Agents may write anywhere.",
        Remedy("set_scope", "Give the goal a write scope."),
    ),
    "notify": (
        10,
        "You are notified when work needs you or stops.",
        "Nothing notifies you when work needs you or stops.",
        Remedy("set_notify", "Give the goal a notify command."),
    ),
    "evidence": (
        10,
        "An agent has finished a turn and reported evidence.",
        "No turn has ended with evidence yet.",
        Remedy("", "Watch one whole turn before you leave the goal unattended."),
    ),
}
_GRADES = {
    90: "ready",
    75: "mostly_ready",
    60: "partially_ready",
    40: "needs_setup",
    0: "not_ready",
}
_DAY = 86_400


class Part(Record):
    id: str
    points: int
    detail: str
    remedy: Remedy | None = None
    subject: str | None = None

    @property
    def is_met(self) -> bool:
        return self.remedy is None


class ReadyScore(Record):
    goal_id: str
    parts: list[Part]

    @property
    def score(self) -> int:
        return sum(part.points for part in self.parts if part.is_met)

    @property
    def grade(self) -> str:
        return next(grade for least, grade in _GRADES.items() if self.score >= least)


class NextStep(Record):
    remedy: Remedy
    subject: str


def next_step(decision: Decision) -> NextStep:
    """What the owner should do for the loop. It never says how to answer a gate."""
    if decision.gate and decision.state not in ("paused", "closed"):
        return NextStep(_ANSWER, decision.gate.id)
    remedy = _GO_ON if _may_run(decision) else _FOR_STATE.get(decision.state, _SEE_WAITING)
    return NextStep(remedy, decision.goal.id)


def _may_run(decision: Decision) -> bool:
    return decision.should_run or (decision.state == "held" and decision.tally.running > 0)


class Reports(Reader):
    def review_packet(self, since: float | None = None) -> "Packet":
        """The review packet since this time, or the goal's start. It always fits a pull request."""
        from loopx_kernel.capabilities.reports.packet import pack

        return pack(self.read, inputs.time(since))

    @view
    def doubts(self) -> list[Doubt]:
        """What to look at twice among the goal's latest closed todos. Latest first."""
        closed = todos.in_stage(self.db, self.read.goal().id, "done", _CLOSED_LOOKED_AT)
        return doubts.about(self.read, closed)

    @view
    def ready_score(self, *, has_adapter: bool = False) -> ReadyScore:
        """How fit the goal is to be left alone, out of 100.

        The caller passes `has_adapter`, since the kernel cannot tell whether a host is set up.
        """
        from loopx_kernel.capabilities.reports import store

        decision = Views(self.read).decision()
        goal = decision.goal
        seen = [agent.last_seen or 0 for agent in goals.agents(self.db, goal.id) if agent.turns]
        has = {
            "check": goal.check_command,
            "loop_driver": has_adapter or max(seen, default=0) > self.read.now - _DAY,
            "write_scope": goal.write_scope,
            "notify": goal.notify_command,
            "evidence": store.has_fruitful_turn(self.db, goal.id),
        }
        parts = [
            Part(id, points, met) if has[id] else Part(id, points, unmet, remedy, goal.id)
            for id, (points, met, unmet, remedy) in _PARTS.items()
        ]
        step = () if _may_run(decision) else next_step(decision)
        return ReadyScore(
            goal.id, [Part("may_run", _MAY_RUN_POINTS, decision.reason, *step), *parts]
        )
