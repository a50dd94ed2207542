"""When an agent should ask again whether to run.

The wait grows step by step while the goal is unchanged, and any change resets it. The step is
computed from the time since that change. Asking therefore writes nothing, and it does not matter
how often or how seldom an agent asks.
"""

from loopx_kernel.core.model.decision import Hint, LoopState
from loopx_kernel.core.model.records import Goal

LADDER_MINUTES: dict[LoopState, tuple[int, ...]] = {
    "ready": (3,),
    "gated": (30, 60, 120),
    "throttled": (30, 60, 120),
    "held": (10, 20, 30, 60),
    "waiting": (15, 30, 60),
    "idle": (60, 120, 240),
}
# Host timers that take a recurrence rule wake at least hourly.
MAX_RRULE_MINUTES = 60


def hint(
    state: LoopState, goal: Goal, wake_at: float | None, acked_rrule: str | None, now: float
) -> Hint:
    """When to ask again. `wake_at` is the next time at which the clock alone changes the answer."""
    token = f"{state}-{goal.last_change}"
    ladder = LADDER_MINUTES.get(state)
    if ladder is None:
        return Hint(None, None, False, 0, token)
    step, quiet_minutes = 0, (now - goal.changed_at) / 60
    while step + 1 < len(ladder) and quiet_minutes >= sum(ladder[: step + 1]):
        step += 1
    wait = ladder[step] * 60
    if wake_at is not None and state != "ready":
        wait = min(wait, int(max(wake_at - now, 0)) + 1)
    rrule = f"FREQ=MINUTELY;INTERVAL={min(-(-wait // 60), MAX_RRULE_MINUTES)}"
    return Hint(0 if state == "ready" else wait, rrule, rrule != acked_rrule, step, token)
