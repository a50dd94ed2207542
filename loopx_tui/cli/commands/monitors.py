"""Adding, listing and polling monitors."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from loopx_kernel import Project
from loopx_kernel.capabilities.monitors.records import REPORTED, Monitor, Polled
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.model.times import parse_duration, parse_time, span
from loopx_tui.cli import display, options
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import DRY_RUN, EXECUTE, TODO_ID, Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled, table
from loopx_tui.cli.output import REFUSED, within_tick_limit
from loopx_tui.services import typed
from loopx_tui.services.json_shapes import Json, when

_SHORTHANDS = ("command", "file", "git", "github")
_STYLES = {"changed": "green", "ended": "green", "failed": "red", "timed_out": "red"}
_NEXT_DUE = option("--next-due-at", "TIME", "when it is next due")


def _keys(monitor: Monitor) -> Json:
    return {
        "todo_id": monitor.todo.id,
        "goal_id": monitor.todo.goal_id,
        "text": summary(monitor.todo.title),
        "status": monitor.todo.status,
        "provider": monitor.provider,
        "target": summary(monitor.target),
        "cadence_seconds": monitor.cadence_seconds,
        "next_due_at": when(monitor.due_at),
        "expires_at": when(monitor.expires_at),
        "last_checked_at": when(monitor.polled_at),
        "outcome": monitor.outcome,
        "seen": monitor.gist,
        "output": monitor.output,
        "result_hash": monitor.digest,
        "consecutive_no_change": monitor.quiet_polls,
        "consecutive_failures": monitor.failures,
    }


def _polled_keys(polled: Polled) -> Json:
    return _keys(polled.monitor) | {
        "outcome": polled.outcome,
        "seen": polled.gist,
        "output": polled.output,
        "material_change": polled.outcome in ("changed", "ended"),
        "follow_up_todo_id": polled.follow_up and polled.follow_up.id,
        "woken_todo_ids": [todo.id for todo in polled.woken],
        "missed_polls": polled.missed,
    }


def _due_in_words(monitor: Monitor, project: Project) -> str:
    if monitor.due_at is None:
        return display.state_of(monitor.todo, project)
    now = project.now
    return "due now" if monitor.due_at <= now else f"due in {span(monitor.due_at - now)}"


def _outcome(outcome: str | None, text: str) -> str:
    return styled(text, _STYLES.get(outcome or "", "dim"))


def _polled_lines(polled: Polled, project: Project) -> Iterator[Line]:
    monitor = polled.monitor
    yield [*display.title_of(monitor.todo), styled(f" ({_due_in_words(monitor, project)})", "dim")]
    yield ["  ", _outcome(polled.outcome, polled.gist)]
    if polled.follow_up:
        yield ["  follow-up: ", *display.title_of(polled.follow_up)]
    if polled.woken:
        yield f"  woke {summary(', '.join(todo.name for todo in polled.woken))}"


def _watched(args: Namespace) -> tuple[str, str]:
    named = [(name, vars(args)[name]) for name in _SHORTHANDS if vars(args)[name] is not None]
    if args.provider is not None:
        named.append((args.provider, args.target or args.target_key or ""))
    elif args.target is not None:
        raise UsageError("--target needs --provider")
    if len(named) > 1:
        raise UsageError("a monitor watches one thing, so give only one target")
    return named[0] if named else (REPORTED, args.target_key or "")


def _schedule(args: Namespace, now: float) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, text in (("cadence_seconds", args.cadence), ("timeout_seconds", args.timeout)):
        if text is not None:
            given[name] = parse_duration(text)
    if args.next_due_at is not None:
        given["due_at"] = parse_time(args.next_due_at, now)
    if args.expires_at is not None:
        given["expires_at"] = typed.expiry(args.expires_at, now)
    return given


@command(
    "monitor add",
    "Watch a file, branch, pull request or command, and add a todo when it changes",
    "loopx monitor add --text 'CI on PR 42' --github 42 --cadence 10m --act-on needs_work",
    option("--text", "TEXT", "what is watched, in words", required=True),
    option("--command", "CMD", "watch this command's output (owner only)"),
    option("--file", "PATH", "watch a file or folder, from the project's root"),
    option("--git", "REVISION", "watch a branch, such as main or origin/main"),
    option("--github", "TARGET", "watch 42, owner/repo#42, issue:7 or a URL"),
    option("--provider", "NAME", "watch through any installed provider"),
    option("--target", "TARGET", "with --provider: what that provider should watch"),
    option(
        "--target-key",
        "KEY",
        "if you will report the results yourself: a name to report them under",
    ),
    option("--cadence --every", "TIME", "how often, such as 90s, 10m or 1d (default 30m)"),
    option("--timeout", "TIME", "how long a poll may take (default 60s)"),
    _NEXT_DUE,
    option("--expires-at", "TIME", "a time, a duration or never (default 30d)"),
    option("--follow-up", "TEXT", "the title of the todo that a change makes"),
    switch("--watch-only", "record changes as evidence, but add no todo"),
    option(
        "--act-on", "FACT", "add a todo only when this fact, such as needs_work, has something new"
    ),
    option("--until", "FACT", "end the monitor once this fact is true"),
    *options.CARD_FIELDS,
    DRY_RUN,
)
def add(call: Call) -> Reply:
    """Each change is also recorded as evidence. The new todo gets the monitor's priority,
    description, check, write scope and assignee.
    """
    args, session = call.args, call.session()
    if args.watch_only and args.follow_up is not None:
        raise UsageError("give only one of --watch-only and --follow-up")
    provider, target = _watched(args)
    is_deferred = args.resume_when is not None
    with call.writing() if is_deferred else call.previewing():
        monitor, is_new = session.monitors.add(
            args.text,
            provider,
            target,
            follow_up=not args.watch_only if args.follow_up is None else args.follow_up,
            act_on=args.act_on,
            until=args.until,
            after=args.after,
            **_schedule(args, call.project.now),
            **options.card_fields(args),
        )
        if is_deferred:
            session.lifecycle.defer(monitor.todo.number, args.resume_when)
            monitor = session.monitors.get(monitor.todo.number)
    verb = "Would add " if args.dry_run else "Added " if is_new else "Already there: "
    every = f" ({provider}, every {span(monitor.cadence_seconds)})"
    lines: list[Line] = [[verb, *display.title_of(monitor.todo), styled(every, "dim")]]
    if monitor.outcome:
        lines.append(["  ", _outcome(monitor.outcome, monitor.gist)])
    how = "`loopx monitor poll` or `loopx daemon` polls it."
    if provider == REPORTED:
        how = "It has no provider: report what you see with `loopx quota monitor-poll`."
    elif monitor.failures:
        how = (
            "It will try again. If it watches the wrong thing, remove it with `loopx todo "
            f"drop {monitor.todo.id}`."
        )
    lines += [] if monitor.todo.is_closed else [styled(how, "dim")]
    data = {"added": is_new, "already_exists": not is_new, "dry_run": args.dry_run}
    return Reply(_keys(monitor) | data, lines)


@command(
    "monitor list",
    "List the open monitors",
    "loopx monitor list",
    switch("--all", "ended and expired ones too"),
)
def list_monitors(call: Call) -> Reply:
    found, now = call.session().monitors.every(closed_too=call.args.all), call.project.now
    rows = []
    for monitor in found:
        watched = summary(f"{monitor.provider} {monitor.target}", 60)
        title = f"{summary(monitor.todo.title, 60)} ({watched})"
        rows.append(
            [styled(monitor.todo.name, "cyan"), _due_in_words(monitor, call.project), title]
        )
        if monitor.polled_at is not None:
            ago = styled(f"{span(now - monitor.polled_at)} ago", "dim")
            rows.append(["", ago, _outcome(monitor.outcome, monitor.gist)])
    data = {"monitor_count": len(found), "monitors": [_keys(monitor) for monitor in found]}
    return Reply(data, table(rows) if rows else ["No monitor is open."])


@command(
    "monitor poll",
    "Poll the monitors that are due, or poll one named monitor now",
    "loopx monitor poll",
    *TODO_ID,
)
def poll(call: Call) -> Reply:
    """Polling uses none of the goal's budget. The exit code is 1 if a poll failed or timed
    out. It also sends any notice that is waiting, so you can run it from cron instead of
    keeping the daemon running.
    """
    session = call.session()
    results = session.monitors.poll(call.todo_ref)
    session.notices.send()
    now = call.project.now
    watching = [m for m in session.monitors.in_active_goals() if m.due_at is not None]
    unreported = [m.todo for m in watching if m.provider == REPORTED and (m.due_at or 0) <= now]
    next_at = min((m.due_at for m in watching if m.due_at and m.due_at > now), default=None)
    lines = [line for polled in results for line in _polled_lines(polled, call.project)]
    lines += [f"{t.name} is due for a report: `loopx quota monitor-poll`." for t in unreported]
    later = "" if next_at is None else f" The next is in {span(next_at - now)}."
    has_failed = any(polled.has_failed for polled in results)
    data = {"ok": not has_failed, "polled": [_polled_keys(polled) for polled in results]}
    data |= {"due_for_a_report": [todo.id for todo in unreported], "next_due_at": when(next_at)}
    return Reply(data, lines or [f"No monitor is due.{later}"], REFUSED if has_failed else 0)


@command(
    "quota monitor-poll",
    "Report what you saw, for a monitor that LoopX cannot poll by itself",
    "loopx quota monitor-poll --todo-id 19 --result-hash build-812 --execute",
    *TODO_ID,
    option("--target-key", "KEY", "name the monitor by its key, in place of its id"),
    option("--result-hash", "HASH", "any text that changes when the thing does", required=True),
    switch("--material-change", "count it as a change even if the hash is the same"),
    option("--evidence", "TEXT", "what was seen", default=""),
    option("--next", "TEXT", "the title of the follow-up, if it is a change"),
    *(_NEXT_DUE, EXECUTE, DRY_RUN),
)
def report(call: Call) -> Reply:
    args, now, is_preview = call.args, call.project.now, call.is_preview
    monitors = call.session().monitors
    is_by_key = call.todo_ref is None and args.target_key is not None
    with call.previewing():
        polled = monitors.report(
            monitors.with_key(args.target_key).todo.id if is_by_key else call.required_todo_ref,
            args.result_hash,
            text=args.evidence,
            is_material=args.material_change,
            follow_up=args.next,
            due_at=None if args.next_due_at is None else parse_time(args.next_due_at, now),
        )
    lines = list(_polled_lines(polled, call.project))
    lines += [styled("Nothing was written; add --execute.", "dim")] if is_preview else []
    data = {"dry_run": is_preview, "appended": not is_preview} | _polled_keys(polled)
    return Reply(within_tick_limit(data, "loopx monitor list"), lines)
