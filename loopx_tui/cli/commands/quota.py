"""The budget across goals, refunds, and the host's timer."""

from collections import Counter

from loopx_kernel import Decision
from loopx_kernel.core.model.times import parse_time
from loopx_tui.cli import display
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.cli.loopx import replies
from loopx_tui.cli.options import REASON
from loopx_tui.services.json_shapes import Json, quota_keys
from loopx_tui.services.spending import budget_text


def _decisions(call: Call) -> list[Decision]:
    """A decision for the named goal, or for each goal that is not archived."""
    project, views = call.project, call.session().views
    with project.reading():
        kept = [goal for goal in views.goals() if goal.status != "archived"]
        goals = [views.goal()] if call.goal_id else kept
        return [project.as_owner(goal.id).views.decision() for goal in goals]


def _overview(decisions: list[Decision]) -> tuple[Json, list[Line]]:
    runnable = [decision for decision in decisions if decision.should_run]
    first = max(runnable, key=lambda d: d.quota.budget.compute, default=None)
    groups: dict[str, list[Json]] = {}
    for decision in decisions:
        entry: Json = {"goal_id": decision.goal.id, "quota": quota_keys(decision.quota)}
        entry |= {"wait_seconds": decision.hint.wait_seconds}
        groups.setdefault(replies.state_of(decision), []).append(entry)
    summary = {
        "states": Counter(map(replies.state_of, decisions)),
        "next_automatic_turn": first and first.goal.id,
    }
    rows = [[styled(d.goal.id, "cyan"), d.state, budget_text(d.quota)] for d in decisions]
    return {"summary": summary, "groups": groups}, list(table(rows)) or ["There is no goal yet."]


@command("quota status", "Show how much of each goal's budget has been used", "loopx quota status")
def status(call: Call) -> Reply:
    return Reply(*_overview(_decisions(call)))


@command(
    "quota plan", "Show which goal gets the next turn, and why the others wait", "loopx quota plan"
)
def plan(call: Call) -> Reply:
    decisions = _decisions(call)
    data, _ = _overview(decisions)
    first = data["summary"]["next_automatic_turn"]
    lines: list[Line] = [f"Next turn: {first}" if first else "No goal may run now."]
    width = max((len(d.goal.id) for d in decisions), default=0) + 2
    lines += [[styled(d.goal.id.ljust(width), "cyan"), *display.verdict_line(d)] for d in decisions]
    return Reply(data, lines)


@command(
    "quota void-slot",
    "Refund a turn, so that it no longer counts against the budget (owner only)",
    "loopx quota void-slot --turn-id 7 --reason 'The host crashed' --execute",
    option("--turn-id", "N", "the turn, as `history` shows it", type=int),
    option("--void-generated-at", "TIME", "or the time at which it ended"),
    REASON,
    EXECUTE,
)
def void_slot(call: Call) -> Reply:
    args, session = call.args, call.session()
    if (args.turn_id is None) == (args.void_generated_at is None):
        raise UsageError("give one of --turn-id and --void-generated-at")
    with call.writing():
        turn_id = args.turn_id
        if turn_id is None:
            settled_at = parse_time(args.void_generated_at, call.project.now, past=True)
            resolution = 1e-6 if "." in args.void_generated_at else 1
            turn_id = session.views.turn_settled_at(settled_at, resolution).id
        turn, _, quota, is_replay, _ = session.turns.void(turn_id, args.reason)
    data = {"appended": args.execute and not is_replay, "idempotent_replay": is_replay}
    data |= {"dry_run": not args.execute, "turn_id": turn.id, "after": quota_keys(quota)}
    verb = "Refunded" if args.execute else "With --execute, refunds"
    verb = "Already refunded" if is_replay else verb
    return Reply(data, [f"{verb} turn {turn.id}: {budget_text(quota)}"])


@command(
    "quota scheduler-ack",
    "Tell LoopX which schedule now wakes your agent",
    "loopx quota scheduler-ack --applied-rrule 'FREQ=MINUTELY;INTERVAL=3' --execute",
    option("--applied-rrule", "RRULE", "the rule, from the scheduler hint", required=True),
    EXECUTE,
)
def scheduler_ack(call: Call) -> Reply:
    """The JSON of `loopx quota should-run` has a scheduler_hint, which suggests how often to
    wake the agent. Run this once you have set the agent's timer to match.
    """
    args, agent = call.args, call.agent()
    with call.previewing():
        is_new = agent.agents.acknowledge_schedule(args.applied_rrule)
    data = {"changed": is_new and args.execute, "dry_run": not args.execute}
    data["idempotent_replay"] = not is_new
    verb = "Acknowledged" if args.execute else "With --execute, records"
    verb = verb if is_new else "Already acknowledged"
    return Reply(data, [f"{verb} {args.applied_rrule}."])


@command(
    "quota scheduler-fail",
    "Tell LoopX that your agent's timer could not be set",
    "loopx quota scheduler-fail --execute",
    EXECUTE,
)
def scheduler_fail(call: Call) -> Reply:
    """The scheduler_hint in the JSON of `loopx quota should-run` then asks for it again."""
    agent = call.agent()
    with call.previewing():
        is_new = agent.agents.acknowledge_schedule(None)
    data = {"changed": is_new and call.args.execute, "dry_run": not call.args.execute}
    return Reply(data, ["Recorded." if call.args.execute else "With --execute, this is recorded."])
