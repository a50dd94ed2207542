"""What to review, how ready a goal is, and what is wrong."""

from collections.abc import Iterable, Iterator

from loopx_kernel.capabilities.reports.views import next_step
from loopx_kernel.core.model.times import iso, parse_time
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.cli.output import REFUSED
from loopx_tui.services.shell_remedies import hint
from loopx_tui.services.spending import spend_keys

_COUNTED = ("turns", "slots", "unsettled_slots")
_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "error": ("✗", "red")}


def _checklist(items: Iterable[tuple[str, str, str, str]]) -> Iterator[Line]:
    """A mark, a name and a detail for each item, with any remedy beneath."""
    rows = []
    for level, name, detail, remedy in items:
        rows.append([styled(*_MARKS[level]), name, detail])
        rows += [["", "", styled(f"→ {remedy}", "dim")]] if remedy else []
    return table(rows)


@command(
    "review-packet",
    "Summarise a goal's work, ready to paste into a pull request",
    "loopx review-packet --since 2d > review.md",
    option("--since", "TIME", "a time, or how long ago, such as 12h (default: the goal's start)"),
    switch("--handoff-only", "print only the brief for whoever takes the next turn"),
)
def review_packet(call: Call) -> Reply:
    """It says what changed, why, and how it was checked. For a large goal it is shortened to
    fit a pull request's description, and says what it left out.
    """
    if call.args.handoff_only:
        return _handoff(call)
    since = call.args.since
    since = None if since is None else parse_time(since, call.project.now, past=True)
    packet = call.session().reports.review_packet(since)
    gate, todo = packet.decision.gate, packet.decision.todo
    data = {
        "goal_id": packet.decision.goal.id,
        "since": None if since is None else iso(since),
        "kind": "user_gate" if gate else "review",
        "question": gate and gate.question,
        "suggested_decision": hint(next_step(packet.decision)),
        "user_todo_text": gate and gate.question,
        "agent_todo_text": todo and todo.title,
        "totals": packet.totals,
        "spend": {name: getattr(packet.spend, name) for name in _COUNTED}
        | spend_keys(packet.spend),
        "packet": packet.markdown,
    }
    return Reply(data, packet.markdown.split("\n"))


def _handoff(call: Call) -> Reply:
    if call.args.since is not None:
        raise UsageError("give only one of --since and --handoff-only")
    views = call.session().views
    with call.project.db.publishing():
        brief = views.brief()
    data = {"goal_id": views.goal().id, "handoff_only": True, "handoff_text": brief}
    return Reply(data, brief.split("\n"))


@command(
    "ready-score",
    "Score how ready a goal is to run unattended, and say what is missing",
    "loopx ready-score",
)
def ready_score(call: Call) -> Reply:
    from loopx_tui import doctor

    ready = doctor.ready_score(call.session())
    parts, badge = ready.parts, f"{ready.score}/100 {ready.grade.replace('_', ' ')}"
    data = {
        "goal_id": ready.goal_id,
        "score": ready.score,
        "grade": ready.grade,
        "badge": badge,
        "checks": [
            {"id": p.id, "ok": p.is_met, "weight": p.points, "detail": p.detail} for p in parts
        ],
        "recommendations": [hint(part) for part in parts if part.remedy],
    }
    listed = _checklist(
        ("ok" if p.is_met else "warning", f"{p.points:2} {p.id}", p.detail, hint(p)) for p in parts
    )
    return Reply(data, [[f"{ready.goal_id}: ", styled(badge, "bold")], *listed])


@command(
    "doctor",
    "Check the project for problems, and say how to fix them",
    "loopx doctor",
    switch(
        "--fix", "first repair the stored totals, registry.json and the ignore file (owner only)"
    ),
)
def examine(call: Call) -> Reply:
    """It exits 1 on an error, and 0 if there are only warnings."""
    from loopx_tui import doctor

    if call.args.fix:
        call.session().health.repair()
    findings = doctor.examine(call.directory)
    is_healthy = all(finding.level != "error" for finding in findings)
    data = {
        "ok": is_healthy,
        "checks": [
            {"id": f.id, "level": f.level, "detail": f.detail, "remedy": hint(f)}
            | {"ok": f.level == "ok", "required": f.level != "warning"}
            for f in findings
        ],
        "fix": " ".join(dict.fromkeys(hint(f) for f in findings if f.remedy)) or None,
    }
    listed = _checklist((f.level, f.id, f.detail, hint(f)) for f in findings)
    return Reply(data, listed, 0 if is_healthy else REFUSED)
