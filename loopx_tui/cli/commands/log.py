"""Past events, and live ones."""

from time import localtime, strftime

from loopx_kernel import Event, events
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import summary
from loopx_tui.cli import display, output
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import TODO_ID, Reply, command, option
from loopx_tui.cli.layout import styled, table
from loopx_tui.services.json_shapes import event_keys

_KINDS: dict[str, str] = {events.TURN_SETTLED: "turn ended", events.TURN_VOIDED: "turn given back"}


def _text(event: Event) -> str:
    turn = event.data.get("turn") if event.kind == events.LEASE_CLAIMED else None
    return summary(f"turn {turn}: {event.text}" if turn else event.text, 80)


@command(
    "history",
    "Show what has happened in a goal or to one todo",
    "loopx history --limit 20",
    *TODO_ID,
    option("--limit", "N", "how many (default 50)", type=int, default=50),
    option("--before", "EVENT", "only those before this event id", type=int),
)
def history(call: Call) -> Reply:
    args = call.args
    found = call.session().views.history(call.todo_ref, limit=args.limit, before=args.before)
    rows = (
        [
            styled(strftime("%b %d %H:%M:%S", localtime(event.at)), "dim"),
            display.actor_name(event.actor),
            _KINDS.get(event.kind) or event.kind.replace("_", " "),
            styled(f"#{event.todo}" if event.todo else "", "cyan"),
            _text(event),
        ]
        for event in found
    )
    data = {"event_count": len(found), "events": list(map(event_keys, found))}
    return Reply(data, table(rows) if found else ["Nothing has happened yet."])


@command(
    "watch",
    "Print events as they happen, as JSON lines",
    "loopx watch | jq -r 'select(.kind == \"gate_asked\") | .text'",
    option("--after", "EVENT", "start after this event id (0 for all); by default, now", type=int),
    option("--limit", "N", "stop after this many", type=int),
    is_long_lived=True,
)
def watch(call: Call) -> int:
    args, project = call.args, call.project
    goal_id = call.session().views.goal().id if call.goal_id else None
    seen = project.last_event_id() if args.after is None else inputs.count(args.after, "event id")
    left = float("inf") if args.limit is None else inputs.count(args.limit, "limit")
    while left > 0:
        latest = project.last_event_id()
        found = project.events_after(seen, goal_id)
        for event in found[: int(min(left, len(found)))]:
            output.print_json(event_keys(event))
            seen, left = event.id, left - 1
        if not found:
            project.wait_for_event(latest)
    return 0
