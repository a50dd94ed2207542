"""Starting a run: in this terminal, or in the daemon's queue."""

import sys

from loopx_kernel import Conflict, Refusal
from loopx_kernel.capabilities.runs.records import Run, Work
from loopx_kernel.core.model import inputs
from loopx_tui import projects
from loopx_tui.cli import output
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import Reply, UsageError, command, option, switch
from loopx_tui.cli.running import (
    SETTINGS,
    Progress,
    detail_json,
    halt_on_signals,
    require_owner,
    run_json,
    settings_from,
    totals,
)
from loopx_tui.cli.text import Line, styled
from loopx_tui.opening import connect_project
from loopx_tui.runner import words
from loopx_tui.runner.locks import daemon_is_serving, project_lock

_TASKS_OBJECTIVE = "Finish each task that is dispatched here"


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
    from loopx_tui.runner import dispatch, recovery, serving

    args = call.args
    if args.plan is not None and args.task is not None:
        raise UsageError("give --plan or --task, not both")
    has_own_todos = args.plan is not None or args.task is not None
    if args.check is not None and not has_own_todos:
        raise UsageError("--check goes with --plan or --task; `configure-goal` sets the goal's")
    require_owner(call, "start a run")
    settings = settings_from(args, args.worker, args.critic)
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
        if warning := words.no_sandbox(settings):
            output.print_lines([styled(warning, "yellow")], sys.stderr)
        return queued

    if args.queue:
        return _queued(queue())
    with project_lock(project.root) as is_mine:
        if not is_mine:
            hint = "Add --queue to go next, or see `loopx runs list`."
            raise Conflict("project_busy", "Another run is at work in this project.", hint)
        halt = halt_on_signals()
        recovery.recover(project)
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
        refusal = Refusal(
            "run_failed", f"{run.name} failed: {run.reason}\n{run.output or ''}".strip()
        )
        output.print_refusal(refusal, call.is_json, data)
        raise SystemExit(output.REFUSED)
    headline = styled(f"{run.name} {run.state}", "green" if run.state == "finished" else "yellow")
    lines: list[Line] = [[headline, f" after {totals(run)}. {run.reason}"]]
    if run.state == "stopped" and call.project.as_owner(run.goal_id).views.open_gates(1):
        lines.append(styled("Answer on the board or with `loopx gate answer`; run again.", "dim"))
    return Reply(data, lines, output.INTERRUPTED if is_interrupted else 0)
