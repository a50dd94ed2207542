"""Pausing, resuming, closing and reopening a goal, and its roster of agents."""

import os

from loopx_kernel import Gate, Goal, Session
from loopx_kernel.core.model.text import summary
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option, repeated, switch
from loopx_tui.cli.identity import ambient_agent_id
from loopx_tui.cli.layout import styled, table
from loopx_tui.cli.options import REASON


def _switched(goals: list[Goal], verb: str, nothing: str) -> Reply:
    ids = [goal.id for goal in goals]
    return Reply(
        {"changed": bool(ids), "goal_ids": ids}, [f"{verb} {', '.join(ids)}." if ids else nothing]
    )


@command(
    "pause",
    "Pause every goal, or the one named, until the owner resumes it",
    "loopx pause --reason 'Release freeze'",
    REASON,
)
def pause(call: Call) -> Reply:
    return _switched(call.session().goals.pause(call.args.reason), "Paused", "Already paused.")


@command("resume", "Let work go on after a pause (owner only)", "loopx resume")
def resume(call: Call) -> Reply:
    """It also lets any agent work again that was stopped because you rejected its gate."""
    return _switched(call.session().goals.resume(), "Resumed", "Nothing was paused.")


@command(
    "register-agent",
    "Limit a goal to the agents that you register (owner only)",
    "loopx register-agent --agent-id alice --agent-id bob --execute",
    repeated("--capability", "NAME", "what these agents can do"),
    switch("--remove", "take them off the roster instead"),
    EXECUTE,
)
def register_agent(call: Call) -> Reply:
    """The registered agents are the goal's roster. In this command, --agent-id names the
    agents to register, not the caller.
    """
    args = call.args
    if not args.agent_id:
        raise UsageError("name at least one agent with --agent-id")
    call.claimed_id = ambient_agent_id(os.environ)
    session = call.session()
    with call.writing():
        if args.remove:
            changed = session.agents.unregister(args.agent_id)
        else:
            changed = session.agents.register(args.agent_id, args.capability)
        roster = [agent.id for agent in session.views.agents() if agent.on_roster]
    data = {"registered_agents": roster, "changed": bool(changed), "dry_run": not args.execute}
    names = ", ".join(roster) or "open to any agent"
    line = f"Roster: {names}." if args.execute else f"With --execute, the roster becomes: {names}."
    return Reply(data | {"written": args.execute and bool(changed)}, [line])


@command(
    "goal list",
    "List the project's goals",
    "loopx goal list --all",
    switch("--all", "archived ones too"),
)
def list_goals(call: Call) -> Reply:
    goals = [g for g in call.session().views.goals() if call.args.all or g.status != "archived"]
    listed = [{"goal_id": g.id, "status": g.status, "objective": g.objective} for g in goals]
    rows = [[styled(g.id, "cyan"), g.status, summary(g.objective, 100)] for g in goals]
    return Reply({"goals": listed}, table(rows) if rows else ["There is no goal yet."])


def awaiting_approval(gate: Gate) -> str:
    return (
        f"Turns start once the owner approves the check ({gate.name}): on the board, or with "
        f"`loopx gate answer {gate.number} --approve`."
    )


@command(
    "goal propose-check",
    "Propose a test command as the goal's check, for the owner to approve",
    "loopx goal propose-check 'python -m pytest -q'",
    option("check", "CMD", "the command whose exit 0 would prove a todo done"),
)
def propose_check(call: Call) -> Reply:
    """Use it when the goal has no check yet. Work on the goal waits until the owner answers."""
    gate = call.session().goals.propose_check(call.args.check)
    return Reply({"goal_id": gate.goal_id, "gate_id": gate.id}, [awaiting_approval(gate)])


def _status(goal: Goal) -> Reply:
    return Reply({"goal_id": goal.id, "status": goal.status}, [f"Goal {goal.id} is {goal.status}."])


def _closed(session: Session, goal: Goal) -> Reply:
    from loopx_tui.runner.worktrees.clearing import clear_unneeded

    reply = _status(goal)
    return reply._replace(lines=[*reply.lines, *clear_unneeded(session)])


@command(
    "goal finish",
    "Close a goal; if it has open todos, only the owner may do so",
    "loopx goal finish",
    REASON,
)
def finish(call: Call) -> Reply:
    session = call.session()
    return _closed(session, session.goals.finish(call.args.reason))


@command(
    "goal archive",
    "Close a goal and hide it from lists (owner only)",
    "loopx goal archive --goal-id ledger",
    REASON,
)
def archive(call: Call) -> Reply:
    session = call.session()
    return _closed(session, session.goals.archive(call.args.reason))


@command(
    "goal reopen",
    "Make a closed goal active again (owner only)",
    "loopx goal reopen --goal-id ledger",
)
def reopen(call: Call) -> Reply:
    return _status(call.session().goals.reopen())
