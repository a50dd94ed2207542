"""Running workers and critics, and looking at their runs."""

import re
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice

from loopx_kernel import Conflict, NotFound, Refusal, Session
from loopx_kernel.model import inputs, times
from loopx_kernel.model.runs import ENGINE_NAMES, Run, RunSettings, Work
from loopx_kernel.model.text import plural, summary
from loopx_kernel.operators.cycles import CHECKPOINT_DIGITS
from loopx_kernel.rules.runs import validated
from loopx_tui import projects
from loopx_tui.cli import output
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import EXECUTE, Reply, UsageError, command, option, switch
from loopx_tui.cli.running import (
    Progress,
    detail_json,
    halt_on_signals,
    marked,
    require_owner,
    run_json,
    totals,
)
from loopx_tui.cli.text import Line, labelled, styled, table
from loopx_tui.opening import connect_project
from loopx_tui.runner import words
from loopx_tui.runner.locks import daemon_is_serving, project_has_runner, project_lock
from loopx_tui.runner.transcripts import entries_before, transcript_path

_TASKS_OBJECTIVE = "Finish each task that is dispatched here"
_CANCEL_WAIT_SECONDS = 15

RUN_ID = option("run", "RUN", "run_003 or 3; by default the current or latest run", nargs="?")
SETTINGS = (
    option("--engine", "NAME", f"{', '.join(ENGINE_NAMES)}; by default codex, or else claude"),
    option("--model", "NAME", "the worker's model; by default the engine's own"),
    option("--critic-engine", "NAME", "the critic's engine, if it differs"),
    option("--critic-model", "NAME", "the critic's model, if it differs"),
    option("--max-cycles", "N", "cycles on a todo before it goes to you (3)", type=int, default=3),
    switch("--polish", "after a PASS, go on improving until the critic says SHIP"),
    option("--timeout", "TIME", "for each worker and critic: 90s, 2h (45m)", default="45m"),
)


def _settings(args: Namespace, worker: str | None = None, critic: str | None = None) -> RunSettings:
    from loopx_tui.runner.engines import default_engine, require_usable

    engine = default_engine() if args.engine is None else args.engine
    critic_engine = engine if args.critic_engine is None else args.critic_engine
    critic_model = args.critic_model
    if critic_model is None and critic_engine == engine:
        critic_model = args.model
    timeout = times.parse_duration(args.timeout + "s" * args.timeout.isdecimal())
    chosen = (engine, critic_engine, args.model, critic_model, worker, critic)
    settings = validated(RunSettings(*chosen, args.max_cycles, args.polish, timeout))
    require_usable(settings)
    return settings


@command(
    "run",
    "Work through the todos: a fresh worker builds, a fresh critic grades",
    "loopx run --plan PLAN.md --check 'make test'",
    option("--plan", "FILE", "make a todo of each step of this plan, and run those"),
    option("--task", "TEXT", "make one todo of this, and run it"),
    option("--check", "CMD", "the check for the plan's or task's todos"),
    *SETTINGS,
    option("--worker", "CMD", "for --engine command: prompt on stdin, final message on stdout"),
    option("--critic", "CMD", "the same, for the critic"),
    switch("--wait", "stay for answers to gates and for budget, rather than stopping"),
    switch("--queue", "leave the run to `loopx daemon`"),
)
def run(call: Call) -> Reply:
    """With --plan or --task it needs no other set-up. Ctrl+C ends all that the run has started."""
    from loopx_tui.runner import dispatch, serving

    args = call.args
    if args.plan is not None and args.task is not None:
        raise UsageError("give --plan or --task, not both")
    has_own_todos = args.plan is not None or args.task is not None
    if args.check is not None and not has_own_todos:
        raise UsageError("--check goes with --plan or --task; `configure-goal` sets the goal's")
    require_owner(call, "start a run")
    settings = _settings(args, args.worker, args.critic)
    plan = None if args.plan is None else dispatch.read_plan(args.plan)
    for what in ("task", "check"):  # Now, so that a mistake leaves no project behind.
        if vars(args)[what] is not None:
            inputs.body(vars(args)[what], what, required=True)
    if has_own_todos:
        call.project = connect_project(call.directory)
    project = call.project
    projects.remember(project.root)

    def queue() -> Run:
        with project.writing():
            work = _work(call, plan)
            queued = call.session().runs.queue(work, settings, is_attended=not args.queue)
            budget = project.as_owner(queued.goal_id).views.decision().quota.budget
        warnings = (words.no_sandbox(settings), words.unmetered(settings, budget))
        output.print_lines([styled(text, "yellow") for text in warnings if text], sys.stderr)
        return queued

    if args.queue:
        return _queued(queue())
    with project_lock(project.root) as is_mine:
        if not is_mine:
            hint = "Add --queue to go next, or see `loopx runs list`."
            raise Conflict("project_busy", "Another run is at work in this project.", hint)
        halt = halt_on_signals()
        serving.recover(project)
        started = queue()
        progress = Progress(halt, is_json=call.is_json)
        progress.tell(started.name, f"{started.title} ({words.engines(settings)})")
        ended = serving.attend(project, started, halt, progress.tell, waits=args.wait)
    return _ended(call, ended, is_interrupted=bool(halt.reason))


def _work(call: Call, plan: str | None) -> Work:
    from loopx_tui.runner import dispatch

    args = call.args
    if plan is None and args.task is None:
        return dispatch.goal_work(call.session())
    open_goals = [g.id for g in call.session().views.goals() if g.status in ("active", "paused")]
    if not open_goals or call.goal_id not in (None, *open_goals):
        objective = _TASKS_OBJECTIVE if plan is None else dispatch.plan_title(plan)
        # A plan's check goes on holding for todos added later; one task's is no other's.
        check = None if plan is None else args.check
        call.goal_id = call.session().goals.start(objective, call.goal_id, check_command=check).id
    owner = call.session()
    if plan is None:
        work = dispatch.task_work(owner, args.task)
    else:
        work = dispatch.plan_work(owner, plan, args.plan)
    for number in work.todos if args.check is not None else ():
        detail = owner.views.detail(number, evidence_limit=0)
        if not detail.todo.is_closed and detail.check_command != args.check:
            owner.todos.edit(number, check_command=args.check)
    return work


def _queued(run: Run) -> Reply:
    is_served = daemon_is_serving()
    lines: list[Line] = [["Queued ", styled(run.name, "bold"), f": {run.title}"]]
    lines += [] if is_served else ["No daemon is serving yet. Start one with `loopx daemon`."]
    return Reply(run_json(run, run.state) | {"daemon": is_served}, lines)


def _ended(call: Call, run: Run, *, is_interrupted: bool) -> Reply:
    data = detail_json(call.project, run, run.state, call.session().run_views.detail(run.id).cycles)
    if run.state == "failed":
        refusal = Refusal("run_failed", f"{run.name} failed: {run.reason}")
        output.print_refusal(refusal, call.is_json, data)
        raise SystemExit(output.REFUSED)
    headline = styled(f"{run.name} {run.state}", "green" if run.state == "finished" else "yellow")
    lines: list[Line] = [[headline, f" after {totals(run)}. {run.reason}"]]
    if run.state == "stopped" and call.project.as_owner(run.goal_id).views.open_gates(1):
        lines.append(styled("Answer on the board or with `loopx gate answer`; run again.", "dim"))
    return Reply(data, lines, output.INTERRUPTED if is_interrupted else 0)


@command(
    "runs list",
    "List the running, queued and latest runs",
    "loopx runs list",
    option("--limit", "N", "how many (20)", type=int, default=20),
)
def list_runs(call: Call) -> Reply:
    rows = call.session().run_views.rows(call.args.limit)
    has_runner, is_served = project_has_runner(call.project.root), daemon_is_serving()
    states = [words.state_of(run, has_runner) for run, _ in rows]
    shown = [
        [
            styled(run.name, "bold"),
            state,
            "".join(words.RESULTS[result].mark for result in results[-12:]),
            times.span(run.elapsed(time.time())) if run.started_at else "",
            words.spend(run.tokens, run.cost),
            summary(run.title, 70),
        ]
        for (run, results), state in zip(rows, states, strict=True)
    ]
    lines = [*table(shown)] or ["No runs yet. Start one with `loopx run`."]
    if not is_served and any(not (run.ended_at or run.is_attended) for run, _ in rows):
        lines.append(styled("No daemon is serving the queue: start `loopx daemon`.", "yellow"))
    listed = [
        run_json(run, state) | {"results": results}
        for (run, results), state in zip(rows, states, strict=True)
    ]
    return Reply({"runs": listed, "daemon": is_served}, lines)


@command(
    "runs show",
    "Show a run's cycles, notes and checkpoints, and the end of its transcript",
    "loopx runs show 3 --tail 40",
    RUN_ID,
    option("--limit", "N", "how many of the latest cycles (50)", type=int, default=50),
    option("--tail", "N", "how many entries of the latest transcript (8)", type=int, default=8),
)
def show(call: Call) -> Reply:
    project, tail = call.project, inputs.count(call.args.tail, "number of entries")
    run, cycles = call.session().run_views.detail(call.args.run, call.args.limit)
    state = words.state_of(run, project_has_runner(project.root))

    def lines() -> Iterator[Line]:
        yield [styled(run.name, "bold"), f" {run.title}"]
        limits = f"{plural(run.settings.max_cycles, 'cycle')} a todo"
        yield from labelled(
            [
                ("state", f"{state}. {run.reason}" if run.reason else state),
                ("engine", f"{words.engines(run.settings)}. {words.no_sandbox(run.settings)}"),
                ("limits", f"{limits}, {times.span(run.settings.timeout_seconds)} a process"),
                ("spent", totals(run)),
            ]
        )
        yield from [""] * bool(cycles)
        yield from table(
            [
                f"{cycle.todo_id} #{cycle.number}",
                marked(cycle.result, words.RESULTS[cycle.result].label),
                styled((cycle.checkpoint or "")[:CHECKPOINT_DIGITS], "dim"),
                summary(cycle.notes or cycle.title, 300),
            ]
            for cycle in cycles
        )
        if cycles and tail:
            yield from _transcript_tail(transcript_path(project.root, cycles[-1].id), tail)

    return Reply(detail_json(project, run, state, cycles), lines())


def _transcript_tail(path: str, count: int) -> Iterator[Line]:
    spoken = (entry for _, entry in entries_before(path) if entry.kind not in ("usage", "prompt"))
    if entries := list(islice(spoken, count)):
        yield from ("", styled(path, "dim"))
        yield from labelled((entry.role, entry.text.strip()[-1_000:]) for entry in entries[::-1])


@command("runs cancel", "End a run and all its processes", "loopx runs cancel 3", RUN_ID)
def cancel(call: Call) -> Reply:
    from loopx_tui.runner.serving import recover_if_unserved

    session, deadline = call.session(), time.monotonic() + _CANCEL_WAIT_SECONDS
    run = session.runs.cancel(call.args.run)
    while run.ended_at is None and time.monotonic() < deadline:
        seen = call.project.last_event_id()
        recover_if_unserved(call.project)
        if (run := session.run_views.run(run.id)).ended_at is None:
            call.project.wait_for_event(seen, 1)
    state = words.state_of(run, has_runner=True)
    return Reply(run_json(run, state), [f"{run.name} is {state}."])


@command(
    "runs restore",
    "Put the files back as they were at a checkpoint",
    "loopx runs restore run_003 --execute",
    option("target", "RUN|CHECKPOINT", "a run's last pass, or a checkpoint", nargs="?"),
    EXECUTE,
)
def restore(call: Call) -> Reply:
    """What is replaced becomes a checkpoint too, so this can be undone. Git is not touched."""
    from loopx_tui.runner.checkpoints import Checkpoints
    from loopx_tui.runner.workspace import listed

    require_owner(call, "restore a checkpoint")
    project, execute = call.project, call.args.execute
    checkpoint, workdir = _checkpoint(call.session(), call.args.target)
    with project_lock(project.root) as is_mine:
        if not is_mine:
            raise Conflict("project_busy", "A run is at work here.", "Cancel it first.")
        checkpoints = Checkpoints(project.root, workdir)
        if not checkpoints.has(checkpoint):
            hint = "`loopx runs show` lists them."
            raise NotFound("unknown_checkpoint", f"There is no checkpoint {checkpoint}.", hint)
        now, names = checkpoints.compare(checkpoint)
        if execute:
            checkpoints.restore(checkpoint)
    files, undo = plural(len(names), "file"), now[:CHECKPOINT_DIGITS]
    outcome = f"Would change {files}. Add --execute to do it."
    if execute:
        outcome = f"Restored {files}. To undo: loopx runs restore {undo} --execute"
    data = {"executed": execute, "checkpoint": checkpoint, "undo": now, "files": names}
    return Reply(data, [listed(names), outcome] if names else ["The files match it already."])


def _checkpoint(session: Session, target: str | None) -> tuple[str, str]:
    """The checkpoint that is meant, and the folder that it belongs in."""
    if target and re.fullmatch(f"[0-9a-f]{{{CHECKPOINT_DIGITS},64}}", target):
        return target, session.project.workdir
    passed = session.run_views.last_passed(target)
    return passed.checkpoint or "", session.run_views.run(passed.run).workdir


@command(
    "runs open",
    "Let planners queue runs here through MCP, on a sandboxed engine",
    "loopx runs open --engine claude",
    *SETTINGS,
)
def open_to_planners(call: Call) -> Reply:
    """Their runs use these settings and the goal's check, scope and budget."""
    require_owner(call, "open a project to runs")
    settings = _settings(call.args)
    call.session().runs.open_to_agents(settings)
    projects.remember(call.project.root)
    line = f"Planners may queue runs here, on {words.engines(settings)}."
    return Reply({"open": True, **settings._asdict()}, [line])


@command("runs close", "Stop planners queueing runs here, and cancel theirs", "loopx runs close")
def close_to_planners(call: Call) -> Reply:
    call.session().runs.open_to_agents(None)
    return Reply({"open": False}, ["Planners may not queue runs here."])
