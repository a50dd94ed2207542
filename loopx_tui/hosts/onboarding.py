"""Prompts and steps for the ways of looping that no hook can drive."""

import shlex
from typing import NamedTuple

from loopx_kernel import Goal
from loopx_kernel.core.model.text import clip
from loopx_tui.hosts.instructions import TURN, naming

GOAL_LIMIT = (
    "No hook can stop a Codex /goal: it ends only when the model calls update_goal. "
    "The kernel still refuses every claim, but the model's requests go on until then."
)
HEARTBEAT_LIMIT = (
    "An automation wakes the model on its own timer. Unless its hooks fire, a wake-up with "
    "nothing to do costs one short reply."
)
# A /goal is sent with every turn, and each brief has the objective in full.
_OBJECTIVE_BYTES = 1_200


class Recruit(NamedTuple):
    """An agent that is to join a goal."""

    goal: Goal
    program: str
    agent_id: str | None
    """None leaves it to the host's conversation."""
    scope: str | None = None

    def command(self, words: str) -> str:
        agent = ["--agent-id", self.agent_id] if self.agent_id else []
        return shlex.join([self.program, *words.split(), "--goal-id", self.goal.id, *agent])


def _turn(recruit: Recruit) -> str:
    text = TURN.replace("    loopx turn start\n", f"    {recruit.command('turn start')}\n")
    text += "Use the commands in the brief, which name your goal and agent.\n"
    if recruit.scope:
        text += f"Keep to this part of the work: {recruit.scope}\n"
    return text


def heartbeat_prompt(recruit: Recruit) -> str:
    """The body of a recurring automation. It holds no state, so it never needs updating."""
    # The first line lets the prompt hook block the wake-up, where it fires and the agent is its.
    tick = "" if recruit.agent_id else f"$loopx tick --goal-id {recruit.goal.id}\n\n"
    schedule = (
        f"**Set the timer.** Last, and even if no turn ran:\n\n"
        f"    {recruit.command('quota should-run --format json')}\n\n"
        "Read `scheduler_hint`. If `action` is `stop_until_explicit_resume`, pause this "
        "automation. If `codex_app.stateful_backoff.apply_needed` is true, set its rule to "
        "`recommended_rrule`, then run `loopx` with `codex_app.ack_hint.cli_args`.\n"
    )
    lead = f"Take at most one turn on LoopX goal {recruit.goal.id}.\n\n"
    return naming(shlex.quote(recruit.program), f"{tick}{lead}{_turn(recruit)}\n{schedule}")


def goal_body(recruit: Recruit) -> str:
    """What follows `/goal` in Codex."""
    objective = clip(recruit.goal.objective, _OBJECTIVE_BYTES)
    ending = (
        "**Stop when told.** Once LoopX says not to run, do no more work and call update_goal at "
        "once: `complete` if every todo is done, otherwise `blocked`.\n"
    )
    text = f"LoopX goal {recruit.goal.id}: {objective}\n\n{_turn(recruit)}\n{ending}"
    return naming(shlex.quote(recruit.program), text)


class Onboarding(NamedTuple):
    steps: list[str]
    start: str
    """What to type or paste into the host."""
    limit: str


def _installed(recruit: Recruit, host: str, *options: str) -> list[str]:
    steps = [
        f"In the project: {shlex.join([recruit.program, 'install', host, *options])} --execute"
    ]
    if host == "codex":
        steps.append("Start `codex` there once, trust the project and approve its hooks.")
    if recruit.agent_id:
        steps.append(f"Start the host with LOOPX_AGENT_ID={recruit.agent_id} in its environment.")
    return steps


def onboarding(agent_type: str, recruit: Recruit) -> Onboarding:
    tick = f"loopx tick --goal-id {recruit.goal.id}"
    match agent_type:
        case "claude-code":
            limit = "/loop needs an open session, and an interval to outlast a blocked tick."
            return Onboarding(_installed(recruit, "claude-code"), f"/loop 5m /{tick}", limit)
        case "codex-cli" | "codex-ide-plugin":
            limit = "The loop ends when there is nothing to run. Type the tick again to go on."
            return Onboarding(_installed(recruit, "codex"), f"${tick}", limit)
        case "codex-app":
            steps = [*_installed(recruit, "codex"), "Create a heartbeat automation with this body."]
            return Onboarding(steps, heartbeat_prompt(recruit), HEARTBEAT_LIMIT)
        case "codex-app-ssh":
            steps = [
                "Run this command on the remote machine, where the project and its store are.",
                "Open the project there from the Codex app. Type `/goal `, then paste this.",
            ]
            return Onboarding(steps, goal_body(recruit), GOAL_LIMIT)
        case "opencode":
            steps = _installed(recruit, "opencode", "--with-goal-bridge")
            return Onboarding(steps, f"/{tick}", "The bridge needs OpenCode to stay open.")
        case "cursor":
            limit = "This adapter was written from Cursor's documentation, and has not been run."
            return Onboarding(_installed(recruit, "cursor"), f"/{tick}", limit)
    steps = [
        f"Before each turn your runner calls: {recruit.command('turn start --exit-code')}",
        "On exit 0 it gives the agent that output, and otherwise it starts no agent.",
    ]
    return Onboarding(steps, _turn(recruit), "Only your runner can keep the agent from starting.")
