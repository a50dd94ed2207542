"""A goal's settings: shown, previewed and changed."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from loopx_kernel import SHARED_BUDGET, Agent, Decision, Goal
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.settings import Settings
from loopx_kernel.core.model.text import plural
from loopx_kernel.core.model.times import iso, parse_time, span
from loopx_tui.cli import display
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option, repeated, switch
from loopx_tui.cli.layout import Line, labelled, styled
from loopx_tui.cli.loopx import replies
from loopx_tui.services.json_shapes import quota_keys
from loopx_tui.services.spending import budget_text

# The option that sets each setting. Most have the setting's own name.
_OPTIONS = {name: name.replace("_", "-") for name in Settings.__annotations__} | {
    "check_command": "check",
    "check_seconds": "check-timeout",
    "notify_command": "notify",
    "setup_command": "setup",
    "slots": "quota-slots",
    "window_seconds": "quota-window-hours",
    "compute": "quota-compute",
}
_CLEARABLE = (
    "write-scope",
    "check",
    "notify",
    "max-tokens",
    "max-cost",
    "max-turns",
    "deadline",
    "jobs",
    "branch",
    "setup",
    "review",
)

SETTINGS = (
    repeated("--write-scope", "GLOB", "paths that agents may change, such as 'src/**'"),
    option("--check", "CMD", "a command that must exit 0 before a todo is done"),
    option("--check-timeout", "SECONDS", "how long the check may take (default 1800)", type=int),
    option("--notify", "CMD", "a command to run when a gate opens or work stops, or ntfy:TOPIC"),
    option("--quota-slots", "N", "how many turns may run in each window (default 100)", type=int),
    option(
        "--quota-window-hours",
        "H",
        "the length of that rolling window, in hours (default 24)",
        type=float,
    ),
    option("--quota-compute", "SHARE", "the share of those turns to use, 0 to 1", type=float),
    option("--max-tokens", "N", "the most tokens that the goal may use in all", type=int),
    option(
        "--max-cost --max-cost-usd",
        "USD",
        "the most dollars that the goal may spend in all",
        type=float,
    ),
    option("--max-turns", "N", "the most turns that the goal may take in all", type=int),
    option("--deadline", "TIME", "no turn starts after this: 2027-03-01T18:00 or 8h"),
    option(
        "--stuck-limit",
        "N",
        "ask the owner after this many turns on a todo with no progress (default 3)",
        type=int,
    ),
    option(
        "--lease-seconds",
        "N",
        "how long a claim lasts before it must be renewed (default 2700)",
        type=int,
    ),
    option("--jobs", "N", "how many workers a run has, each in its own git worktree", type=int),
    option(
        "--branch",
        "NAME",
        "the branch that finished work is merged into (with --jobs, default loopx/GOAL)",
    ),
    option("--setup", "CMD", "a command that prepares each new worktree, such as 'npm ci'"),
    switch("--review", "hold each finished change until you accept it", default=None),
)


def settings_from(args: Namespace, now: float) -> dict[str, Any]:
    given = {name: getattr(args, flag.replace("-", "_"), None) for name, flag in _OPTIONS.items()}
    settings = {name: value for name, value in given.items() if value not in (None, [])}
    if "window_seconds" in settings:
        hours = inputs.amount(settings["window_seconds"], "window in hours", 0.01, 366 * 24)
        settings["window_seconds"] = round(hours * 3600)
    if "deadline" in settings:
        settings["deadline"] = parse_time(settings["deadline"], now)
    for name, flag in _OPTIONS.items():
        if flag in getattr(args, "clear", ()):
            if name in settings:
                raise UsageError(f"--{flag} is both set and cleared")
            settings[name] = {"write_scope": (), "review": False}.get(name)
    return settings


def _shown(name: str, value: Any) -> str:
    if name == "review":
        return "on" if value else "off"
    if value in (None, ()):
        return "none"
    if name == "window_seconds":
        return f"{value / 3600:g}"
    if name == "write_scope":
        return ", ".join(value)
    return iso(value) if name == "deadline" else str(value)


def _change(name: str, before: Any, after: Any) -> tuple[str, str]:
    if name == "budget_id":
        return "budget", "shared with other goals → this goal's own"
    return _OPTIONS.get(name, name), f"{_shown(name, before)} → {_shown(name, after)}"


def _advice(decision: Decision) -> dict[str, str]:
    """Why the goal cannot yet be left alone, with the command that fixes each reason."""
    goal, advice = decision.goal, {}
    configure = f"loopx configure-goal --goal-id {goal.id}"
    if not sum(decision.counts.values()):
        advice["it has no todos"] = f"loopx todo add --goal-id {goal.id} --text 'The first slice'"
    if not goal.check_command:
        advice["no check proves work done"] = f"{configure} --check 'make test' --execute"
    if not goal.write_scope:
        advice["agents may write anywhere"] = f"{configure} --write-scope 'src/**' --execute"
    if goal.budget_id == SHARED_BUDGET:
        advice["it shares a budget"] = f"{configure} --quota-slots 100 --execute"
    return advice


def _fate_of_changes(goal: Goal) -> str:
    review = "wait for your review, then " if goal.review else ""
    if not goal.branch:
        return f"{review}stay where they were made"
    setup = f"; set-up: {goal.setup_command}" if goal.setup_command else ""
    return f"{review}land on {goal.branch}; a run has {plural(goal.jobs or 1, 'worker')}{setup}"


def _report(decision: Decision, agents: list[Agent], advice: dict[str, str]) -> Iterator[Line]:
    goal = decision.goal
    roster = ", ".join(agent.id for agent in agents if agent.on_roster)
    stops = f"after {goal.stuck_limit} fruitless turns in a row on a todo"
    yield from labelled(
        [
            ("Goal", [styled(goal.id, "bold"), f" ({goal.status})"]),
            ("Objective", goal.objective),
            ("State", display.verdict_line(decision)),
            ("Fit", "; ".join(advice) or "fit to run unattended"),
            ("Scope", ", ".join(goal.write_scope) or "the whole project"),
            ("Check", goal.check_command or "none"),
            ("Budget", budget_text(decision.quota)),
            ("Asks you", stops),
            ("Agents", f"{roster or 'any'}, with leases of {span(goal.lease_seconds)}"),
            ("Changes", _fate_of_changes(goal)),
            ("Notify", goal.notify_command or "none"),
        ]
    )
    yield styled("\nCommands to copy", "dim")
    yield from (f"  {remedy}" for remedy in advice.values())
    yield f"  loopx turn start --goal-id {goal.id} --agent-id NAME"


@command(
    "configure-goal",
    "Show a goal's settings, or change them (owner only)",
    "loopx configure-goal --check 'make test' --quota-slots 40 --execute",
    option("--objective", "TEXT", "what the goal is for"),
    *SETTINGS,
    repeated("--clear", "SETTING", f"remove one of: {', '.join(_CLEARABLE)}", choices=_CLEARABLE),
    repeated("--registered-agent", "AGENT", "put this agent on the roster"),
    EXECUTE,
)
def configure_goal(call: Call) -> Reply:
    args, session, project = call.args, call.session(), call.project
    settings = settings_from(args, project.now)
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    is_change = bool(settings or args.registered_agent)
    with call.writing() if is_change else project.reading():
        if settings:
            _, _, before, after = session.goals.configure(**settings)
        if args.registered_agent and (joined := session.agents.register(args.registered_agent)):
            before["registered_agents"], after["registered_agents"] = None, ", ".join(joined)
        decision, agents = project.as_owner(call.goal_id).views.decision(), session.views.agents()
    goal, advice = decision.goal, _advice(decision)
    data = {
        "goal_id": goal.id,
        "dry_run": not args.execute,
        "changed": bool(after),
        "written": args.execute and bool(after),
        "changed_fields": list(after),
        "before": before,
        "after": after,
        "state": replies.state_of(decision),
        "objective": goal.objective,
        "write_scope": goal.write_scope,
        "check": goal.check_command,
        "notify": goal.notify_command,
        "jobs": goal.jobs,
        "branch": goal.branch,
        "setup": goal.setup_command,
        "review": goal.review,
        "stuck_limit": goal.stuck_limit,
        "quota": quota_keys(decision.quota),
        "registered_agents": [agent.id for agent in agents if agent.on_roster],
        "fit": [{"finding": finding, "command": remedy} for finding, remedy in advice.items()],
    }
    changes = labelled(_change(name, before[name], value) for name, value in after.items())
    if is_change and args.execute:
        budget = f"Budget in force for {goal.id}: {budget_text(decision.quota)}"
        return Reply(data, [*(changes if after else ["Nothing changed."]), budget])
    preview = [styled("\nNot written yet; add --execute to change:", "yellow"), *changes]
    return Reply(data, [*_report(decision, agents, advice), *(preview if after else [])])
