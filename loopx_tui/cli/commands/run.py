"""Starting a run: in this terminal, or in the daemon's queue."""

import shlex
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from loopx_kernel import NotFound, Project, Refusal
from loopx_kernel.capabilities.runs.records import Run
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import plural
from loopx_tui.cli import output, running
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import Reply, command, option, switch
from loopx_tui.cli.layout import Line, styled
from loopx_tui.cli.plan_tree import preview_reply, tell_remarks
from loopx_tui.opening import connect_project
from loopx_tui.runner.engines import no_sandbox, open_network
from loopx_tui.runner.locks import daemon_is_serving, runner_lock
from loopx_tui.runner.transcripts import Progress
from loopx_tui.services.run_phrases import engines

if TYPE_CHECKING:
    from loopx_tui.services.queueing import Order


@command(
    "run",
    "Run coding agents on the todos: one builds, another reviews",
    "loopx run --plan PLAN.md --check 'make test'\nloopx run --task 'Add a --csv flag' "
    "--check 'make test'\nloopx run --jobs 4 --review",
    option("--plan", "FILE", "make a todo of each step of this plan, and run those"),
    option("--task", "TEXT", "make one todo of this, and run it"),
    option("--todo", "ID", "run only this todo; may be repeated", action="append"),
    option("--check", "CMD", "the check for the plan's or task's todos"),
    option(
        "--jobs",
        "N",
        "use this many workers, each in its own git worktree; saved for later runs",
        type=int,
    ),
    option("--branch", "NAME", "the branch that finished work is merged into (default loopx/GOAL)"),
    option("--setup", "CMD", "a command that prepares each new worktree, such as 'npm ci'"),
    switch("--review", "hold each finished change until you accept it", default=None),
    *running.SETTINGS,
    option(
        "--worker",
        "CMD",
        "the worker's command, for --engine acp, or for --engine command (which gets the "
        "prompt on stdin)",
    ),
    option("--critic", "CMD", "the critic's command; with --engine acp, the worker's by default"),
    switch("--wait", "wait for answers to gates and for more budget, rather than stopping"),
    switch("--queue", "queue the run for `loopx daemon` to start, and return at once"),
    switch("--dry-run", "show the todos that it would run, and change nothing"),
    is_long_lived=True,
    needs_runner=True,
)
def run(call: Call) -> Reply:
    """For each todo, a new worker agent does the work, the check runs, and a new critic
    agent grades the result. That is one cycle. With --plan or --task you need not start a
    goal first. Ctrl+C stops the run and every process that it started.
    """
    from loopx_tui.cli.live_lines import LiveLines
    from loopx_tui.runner import recovery, serving
    from loopx_tui.services import queueing

    args = call.args
    if sum(each is not None for each in (args.plan, args.task, args.todo)) > 1:
        raise UsageError("give only one of --plan, --task and --todo")
    has_own_todos = args.plan is not None or args.task is not None
    if args.check is not None and not has_own_todos:
        raise UsageError(
            "--check works only with --plan or --task. To set the goal's check, use `loopx "
            "configure-goal --check CMD --execute`"
        )
    call.require_owner("start a run")
    if args.plan is not None and not args.dry_run:
        with suppress(NotFound):  # A dead runner's worker may have left its tick in the plan.
            recovery.tidy_checkout(call.project)
    order = queueing.Order() if args.plan is None else queueing.read_plan(args.plan)
    for what in ("task", "check"):  # Check now, so that a mistake leaves no project behind.
        if vars(args)[what] is not None:
            inputs.body(vars(args)[what], what, required=True)
    order = order._replace(task=args.task, check=args.check, todos=tuple(args.todo or ()))
    order = order._replace(jobs=args.jobs, branch=args.branch, setup=args.setup, review=args.review)
    if args.dry_run:
        return _preview(call, order)
    settings = running.settings_from(args, args.worker, args.critic)
    order = order._replace(on_import=tell_remarks)
    if has_own_todos:
        call.project = connect_project(call.directory)

    def queue(attend: Callable[[Run], None] | None = None) -> Run:
        queued = queueing.queue(call.session(), order, settings, attend)
        for warning in filter(None, (no_sandbox(settings), open_network(settings))):
            output.print_lines([styled(warning, "yellow")], sys.stderr)
        return queued

    if args.queue:
        return _queued(queue())
    halt = running.halt_on_signals()
    live = LiveLines(sys.stderr if call.is_json else sys.stdout, halt)
    with ExitStack() as held:

        def take_lock(queued: Run) -> None:
            if not held.enter_context(runner_lock(call.project.root, queued.fleet)):
                raise running.busy(
                    queued.fleet, "Add --queue to start when it ends, or see `loopx runs list`."
                )

        started = queue(take_lock)
        recovery.recover(call.project, started.fleet, own=started)
        live.tell(Progress(started.name, _about(call, started)))
        show = live.show if live.is_terminal else None
        ended = serving.attend(call.project, started, halt, live.tell, show, waits=args.wait)
    return _ended(call, ended, is_interrupted=bool(halt.reason))


def _preview(call: Call, order: "Order") -> Reply:
    from loopx_tui.services.queueing import preview

    with ExitStack() as held:
        try:
            session = call.session()
        except NotFound as absence:
            if absence.code != "not_connected" or (order.plan, order.task) == (None, None):
                raise
            scratch = Project.connect(held.enter_context(tempfile.TemporaryDirectory()))
            session = held.enter_context(scratch).as_owner(call.args.goal_id)
        return preview_reply(preview(session, order), session.project)


def _about(call: Call, run: Run) -> str:
    owner = call.project.as_owner(run.goal_id)
    branch = owner.views.goal().branch
    where = f"; {plural(run.jobs, 'worker')}, landing on {branch}" if run.jobs else ""
    about = f"{run.title} ({engines(run.settings)}{where})"
    if run.jobs > 1 and owner.run_views.is_one_chain(run):
        return f"{about}. Each todo waits for the last, so only one worker can work at a time."
    return about


def _queued(run: Run) -> Reply:
    is_served = daemon_is_serving()
    lines: list[Line] = [["Queued ", styled(run.name, "bold"), f": {run.title}"]]
    lines += (
        []
        if is_served
        else ["The daemon that starts queued runs is not running. Start it with `loopx daemon`."]
    )
    return Reply(running.run_json(run, run.state) | {"daemon": is_served}, lines)


def _where_the_work_is(call: Call, run: Run) -> list[Line]:
    changes = call.project.as_owner(run.goal_id).changes
    has_landed = run.jobs and any(each.moved_at >= run.created_at for each in changes.landed(1))
    if not (has_landed and (branch := changes.branch())):
        return []
    merge = shlex.join(("git", "merge", branch.name))
    how = f" To bring it into {branch.source}: `{merge}`" if branch.source else ""
    return [f"What has landed is on {branch.name}.{how}"]


def _ended(call: Call, run: Run, *, is_interrupted: bool) -> Reply:
    cycles = call.session().run_views.detail(run.id).cycles
    data = running.detail_json(call.project.root, run, run.state, cycles)
    if run.state == "failed":
        message, printed = f"{run.name} failed: {run.reason}", (run.output or "").splitlines()
        if call.is_json:
            message = "\n".join([message, *printed])
        else:
            output.print_lines((f"  {line}" for line in printed), sys.stderr)
        output.print_refusal(Refusal("run_failed", message, subject=run.name), call.is_json, data)
        raise SystemExit(output.REFUSED)
    headline = styled(f"{run.name} {run.state}", "green" if run.state == "finished" else "yellow")
    lines: list[Line] = [[headline, f" after {running.totals(run)}. {run.reason}"]]
    lines += _where_the_work_is(call, run)
    if run.state == "stopped" and call.project.as_owner(run.goal_id).views.open_gates(1):
        lines.append(
            styled("Answer on the board or with `loopx gate answer`, then run again.", "dim")
        )
    return Reply(data, lines, output.INTERRUPTED if is_interrupted else 0)
