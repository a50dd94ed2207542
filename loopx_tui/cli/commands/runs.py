"""Looking at runs, ending them, going back to a checkpoint, and letting planners queue them."""

import time
from collections.abc import Iterator
from itertools import islice

from loopx_kernel import NotFound
from loopx_kernel.capabilities.runs.records import CHECKPOINT_DIGITS
from loopx_kernel.core.model import inputs, times
from loopx_kernel.core.model.text import plural, summary
from loopx_tui import projects
from loopx_tui.cli import running
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import EXECUTE, Reply, command, option
from loopx_tui.cli.layout import Line, labelled, styled, table
from loopx_tui.runner.engines import OFFLINE, no_sandbox
from loopx_tui.runner.locks import daemon_is_serving, runner_state
from loopx_tui.runner.transcripts import entries_before, transcript_path
from loopx_tui.services import run_phrases
from loopx_tui.services.spending import spend_text

_CANCEL_WAIT_SECONDS = 15

RUN_ID = option("run", "RUN", "run_003 or 3; by default the current or latest run", nargs="?")


@command(
    "runs list",
    "List the running, queued and latest runs",
    "loopx runs list",
    option("--limit", "N", "how many runs to list (default 20)", type=int, default=20),
)
def list_runs(call: Call) -> Reply:
    rows = call.session().run_views.rows(call.args.limit)
    runners, is_served = (
        [(r, runner_state(call.project.root, r)) for r, _ in rows],
        daemon_is_serving(),
    )
    states = [run_phrases.state_of(run, runner) for run, runner in runners]
    shown = [
        [
            styled(run.name, "bold"),
            state,
            "".join(run_phrases.RESULTS[result].mark for result in results[-12:]),
            times.span(run.elapsed(time.time())) if run.started_at else "",
            spend_text(run),
            summary(run.title, 70),
        ]
        for (run, results), state in zip(rows, states, strict=True)
    ]
    lines = [*table(shown)] or ["No runs yet. Start one with `loopx run`."]
    if any(run_phrases.is_unserved(run, runner, is_served) for run, runner in runners):
        lines.append(styled("Queued runs wait until you start `loopx daemon`.", "yellow"))
    if any(run.is_attended and runner == "crashed" for run, runner in runners):
        lines.append(
            styled(
                "A run's process has died. Run `loopx run` to continue from where it stopped.",
                "yellow",
            )
        )
    listed = [
        running.run_json(run, state) | {"results": results}
        for (run, results), state in zip(rows, states, strict=True)
    ]
    return Reply({"runs": listed, "daemon": is_served}, lines)


@command(
    "runs show",
    "Show a run's cycles, notes and checkpoints, and the end of its transcript",
    "loopx runs show 3 --tail 40",
    RUN_ID,
    option("--limit", "N", "how many of the latest cycles (default 50)", type=int, default=50),
    option(
        "--tail", "N", "how many entries of the latest transcript (default 8)", type=int, default=8
    ),
)
def show(call: Call) -> Reply:
    project, tail = call.project, inputs.count(call.args.tail, "number of entries")
    run, cycles = call.session().run_views.detail(call.args.run, call.args.limit)
    state = run_phrases.state_of(run, runner_state(project.root, run))

    def lines() -> Iterator[Line]:
        yield [styled(run.name, "bold"), f" {run.title}"]
        engines = run_phrases.engines(run.settings)
        limits = f"{plural(run.settings.max_cycles, 'cycle')} a todo"
        limits = f"{plural(run.jobs, 'worker')} in worktrees, {limits}" if run.jobs else limits
        yield from labelled(
            [
                ("state", f"{state}. {run.reason}" if run.reason else state),
                *([("output", run.output.rstrip())] if run.output else []),
                (
                    "engine",
                    f"{engines}. {no_sandbox(run.settings)}",
                ),
                ("limits", f"{limits}, {times.span(run.settings.timeout_seconds)} a process"),
                ("spent", running.totals(run)),
            ]
        )
        if not cycles:
            return
        yield ""
        yield from table(
            [
                f"#{cycle.todo} cycle {cycle.number}",
                running.result_label(cycle.result),
                styled(
                    cycle.agent if run.jobs else (cycle.checkpoint or "")[:CHECKPOINT_DIGITS], "dim"
                ),
                summary(run_phrases.gist(cycle) or cycle.title, 300),
            ]
            for cycle in cycles
        )
        yield from _transcript_tail(transcript_path(project.root, cycles[-1].id), tail)

    return Reply(running.detail_json(project.root, run, state, cycles), lines())


def _transcript_tail(path: str, count: int) -> Iterator[Line]:
    spoken = (entry for _, entry in entries_before(path) if entry.kind not in ("usage", "prompt"))
    if entries := list(islice(spoken, count)):
        yield from ("", styled(path, "dim"))
        yield from labelled((entry.role, entry.text.strip()[-1_000:]) for entry in entries[::-1])


@command("runs cancel", "End a run and all its processes", "loopx runs cancel 3", RUN_ID)
def cancel(call: Call) -> Reply:
    from loopx_tui.runner.serving import recover_if_unserved

    session, deadline = call.session(), time.monotonic() + _CANCEL_WAIT_SECONDS
    run, told = session.runs.cancel(call.args.run), []
    while run.ended_at is None and time.monotonic() < deadline:
        seen = call.project.last_event_id()
        told += recover_if_unserved(call.project, [run.fleet])
        if (run := session.run_views.run(run.id)).ended_at is None:
            call.project.wait_for_event(seen, 1)
    state = run_phrases.state_of(run)
    return Reply(running.run_json(run, state), [*told, f"{run.name} is {state}."])


@command(
    "runs restore",
    "Restore your files to a checkpoint that a run saved",
    "loopx runs restore run_003 --execute",
    option(
        "target",
        "RUN|CHECKPOINT",
        "a checkpoint, or a run to restore its last passing cycle",
        nargs="?",
    ),
    EXECUTE,
    needs_runner=True,
)
def restore(call: Call) -> Reply:
    """It deletes only files that a run made. It saves whatever it replaces, and prints the
    command that undoes the restore.
    """
    from loopx_tui.runner.restoring import Restoration

    call.require_owner("restore a checkpoint")
    project, execute = call.project, call.args.execute
    owner = call.session()
    run, checkpoint = owner.run_views.checkpoint(call.args.target)
    with running.as_the_runner(call.project, "Cancel it first."):
        restoration = Restoration(project, run)
        if not restoration.checkpoints.has(checkpoint):
            message = f"Checkpoint {checkpoint[:CHECKPOINT_DIGITS]} is no longer kept."
            raise NotFound("unknown_checkpoint", message)
        changes = restoration.to_checkpoint(checkpoint)
        if execute:
            changes = restoration.carry_out(changes)
    names = sorted([*changes.written, *changes.deleted])
    files = plural(len(names), "file")
    if run.workdir != project.workdir:
        files += f" in {run.workdir}"
    if changes.undo:
        outcome = f"Restored {files}. To undo: {owner.run_views.restore_command(run, changes.undo)}"
    elif names:
        outcome = f"Would change {files}. Add --execute to do it."
    else:
        outcome = "Nothing else differs." if changes.left else "The files match it already."
    data = {"executed": execute, "checkpoint": checkpoint, "undo": changes.undo, "files": names}
    data |= {"deleted": changes.deleted, "left": changes.left, "folder": run.workdir}
    return Reply(data, [*changes.lines(), outcome])


@command(
    "runs put-back",
    "Undo a worker's forbidden file changes, once you have rejected them",
    "loopx runs put-back",
    needs_runner=True,
)
def put_back(call: Call) -> Reply:
    """When a worker changes files that it had to leave alone, a gate asks you about it. If
    you reject, the next run or the daemon undoes the change. This command does it now.
    """
    from loopx_tui.runner.restoring import put_back_rejected
    from loopx_tui.runner.serving import fleets_in_use, recover_if_unserved

    call.require_owner("undo a worker's forbidden file changes")
    with running.as_the_runner(call.project, "Cancel it first."):
        lines = put_back_rejected(call.project)
    lines += recover_if_unserved(call.project, fleets_in_use(call.project) - {None})
    return Reply({"report": lines}, lines or ["No rejected change is waiting to be put back."])


@command(
    "runs open",
    "Let agents queue runs in this project through MCP",
    "loopx runs open --engine claude",
    *running.SETTINGS,
    needs_runner=True,
)
def open_to_planners(call: Call) -> Reply:
    """Their runs must use an engine that has a sandbox. They use the settings that you give
    here, and the goal's check, write scope and budget.
    """
    call.require_owner("let agents queue runs in a project")
    settings = running.settings_from(call.args)
    call.session().runs.open_to_agents(settings, OFFLINE)
    projects.remember(call.project.root)
    line = f"Planners may queue runs here, on {run_phrases.engines(settings)}."
    return Reply({"open": True, **settings._asdict()}, [line])


@command(
    "runs close",
    "Stop agents queueing runs in this project, and cancel their runs",
    "loopx runs close",
)
def close_to_planners(call: Call) -> Reply:
    call.session().runs.open_to_agents(None)
    return Reply({"open": False}, ["Planners may not queue runs here."])
