"""`loopx status`: how a goal stands, on one screen."""

from collections.abc import Iterator

from loopx_kernel import Evidence, Project, Session
from loopx_kernel.capabilities.reports.doubts import Doubt
from loopx_kernel.core.model.summaries import Status
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import span
from loopx_tui.cli import display
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Reply, command
from loopx_tui.cli.layout import Line, labelled, styled, table
from loopx_tui.cli.loopx import replies
from loopx_tui.services import shell_remedies
from loopx_tui.services.json_shapes import (
    Json,
    evidence_keys,
    lease_keys,
    quota_keys,
    short_todo_keys,
)
from loopx_tui.services.spending import budget_text

_WIDE_BYTES = 240
_DOUBTS_SHOWN = 4


def _short(piece: Evidence) -> Evidence:
    ending = piece.output and summary(piece.output[-_WIDE_BYTES:], _WIDE_BYTES)
    return piece._replace(text=summary(piece.text), output=ending)


def _keys(status: Status) -> Json:
    decision = status.decision
    goal, now = decision.goal, decision.at
    return {
        "goal_id": goal.id,
        "should_run": decision.should_run,
        "state": replies.state_of(decision),
        "reason": shell_remedies.reason(decision),
        "objective": goal.objective,
        "goal_status": goal.status,
        "next": status.next and short_todo_keys(status.next, now, _WIDE_BYTES),
        "needs_owner": [short_todo_keys(todo, now, _WIDE_BYTES) for todo in status.needs_owner],
        "leases": [{"todo_id": todo.id} | lease_keys(todo, now) for todo in status.leases],
        "evidence": [
            {"todo_id": todo.id} | evidence_keys(_short(piece)) for todo, piece in status.evidence
        ],
        "counts": decision.tally.by_name,
        "quota": quota_keys(decision.quota),
    }


def _said(piece: Evidence) -> str:
    if piece.kind != "check" or piece.passed is not False:
        return summary(piece.gist, 60)
    from loopx_tui.services.failures import failing_line

    return summary(f"{piece.text}: {failing_line(piece.output)}".rstrip(": "), 120)


def _section(label: str, lines: list[Line], empty: str) -> list[tuple[str, Line]]:
    return [("" if n else label, line) for n, line in enumerate(lines or [styled(empty, "dim")])]


def _lines(
    status: Status, doubts: list[Doubt], held_up: dict[int, str], project: Project
) -> Iterator[Line]:
    decision = status.decision
    goal, now, tally, next_up = decision.goal, decision.at, decision.tally, status.next
    needs: list[Line] = [
        [styled(todo.name, "magenta"), f" {summary(todo.title, _WIDE_BYTES)}"]
        for todo in status.needs_owner
    ]
    if needs:
        more = tally.needs_you - len(needs)
        hint = "open the board with `loopx`, or see `loopx gate list`"
        needs.append(styled(f"{more:,} more; {hint}" if more else hint, "dim"))
    needs += [
        [styled(f"#{number}", "magenta"), f" cannot land yet. {summary(why, 2 * _WIDE_BYTES)}"]
        for number, why in held_up.items()
    ]
    doubted: list[Line] = [
        [styled(doubt.todo.name, "yellow"), f" {summary(doubt.words, _WIDE_BYTES)}"]
        for doubt in doubts[:_DOUBTS_SHOWN]
    ]
    if doubts[_DOUBTS_SHOWN:]:
        doubted.append(
            styled(f"{len(doubts) - _DOUBTS_SHOWN} more in `loopx review-packet`", "dim")
        )
    leases = table(
        [styled(todo.name, "cyan"), display.state_of(todo, project), summary(todo.title, 60)]
        for todo in status.leases
    )
    evidence = table(
        [
            styled(todo.name, "cyan"),
            styled(f"{display.actor_name(piece.author)}, {span(now - piece.at)} ago", "dim"),
            _said(piece),
        ]
        for todo, piece in status.evidence
    )
    counted = project.as_owner(goal.id).views.parents().beside(tally)
    yield from labelled(
        [
            ("Objective", [styled(summary(goal.objective, _WIDE_BYTES), "bold"), f" ({goal.id})"]),
            ("Next", display.title_of(next_up) if next_up else styled("nothing is ready", "dim")),
            *_section("Needs you", needs, "nothing"),
            *(_section("Look twice", doubted, "") if doubts else []),
            *(_section("Running", list(leases), "") if status.leases else []),
            *_section("Evidence", list(evidence), "none yet"),
            ("Loop", display.verdict_line(decision)),
            ("Budget", budget_text(decision.quota)),
            ("Todos", counted or "none; add one with `loopx todo add --text '...'`"),
        ]
    )


def _held_up(session: Session, status: Status) -> dict[int, str]:
    """Why each of the first few changes that cannot land has to wait, by its todo's number."""
    waiting = session.changes.waiting() if status.decision.goal.branch else []
    held_up = [change for change in waiting if change.state == "queued" and change.reason]
    return {change.todo: change.reason for change in held_up[:_DOUBTS_SHOWN]}


def _statuses(call: Call) -> list[Status]:
    """The status of the named goal, or else of each open one, paused ones included."""
    session = call.session()
    goal_ids = [goal.id for goal in session.views.goals() if goal.is_open]
    if call.goal_id is not None or not goal_ids:
        goal_ids = [session.views.goal().id]
    for goal_id in goal_ids:
        call.project.as_owner(goal_id).housekeeping.catch_up()
    return [session.in_goal(goal_id).views.status() for goal_id in goal_ids]


@command("status", "Show a goal's progress, what is next and what needs you", "loopx status")
def status(call: Call) -> Reply:
    """It also says whether agents may go on working. If several goals are open and you name
    none, it prints one line for each.
    """
    statuses = _statuses(call)
    keys = [_keys(each) for each in statuses] if call.is_json else []
    common = {"database": call.project.db.path} | replies.attention_keys(statuses)
    if len(statuses) == 1:
        session = call.session().in_goal(statuses[0].decision.goal.id)
        doubts, held_up = session.reports.doubts(), _held_up(session, statuses[0])
        shown = [{"todo_id": d.todo.id, "text": summary(d.words)} for d in doubts[:_DOUBTS_SHOWN]]
        common |= {"look_twice": shown} if shown else {}
        cannot_land = [{"number": number, "reason": why} for number, why in held_up.items()]
        common |= {"cannot_land": cannot_land} if held_up else {}
        return Reply(
            (keys[0] if keys else {}) | common, _lines(statuses[0], doubts, held_up, call.project)
        )
    rows = (
        [
            styled(each.decision.goal.id, "cyan"),
            each.decision.state,
            styled(f"{n} for you", "magenta") if (n := each.decision.tally.needs_you) else "",
            summary(each.decision.goal.objective, 70),
        ]
        for each in statuses
    )
    hint = styled("See one in full with `loopx status --goal-id GOAL`.", "dim")
    return Reply({"goals": keys} | common, [*table(rows), hint])
