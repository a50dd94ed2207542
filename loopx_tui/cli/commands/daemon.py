"""The daemon, and the service that keeps it running."""

import os
import sys
from contextlib import suppress

from loopx_kernel import Conflict
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.text import plural
from loopx_tui import projects
from loopx_tui.cli import options, output
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import EXECUTE, Reply, command, option, switch
from loopx_tui.cli.commands import serve
from loopx_tui.cli.layout import styled
from loopx_tui.cli.running import halt_on_signals, progress_line
from loopx_tui.runner.autostart import PAGE, Service, service_for, write_service
from loopx_tui.runner.locks import daemon_lock
from loopx_tui.runner.transcripts import Progress
from loopx_tui.services.json_shapes import Json

JOBS = option(
    "--jobs", "N", "how many runs at once, one for each project (default 2)", type=int, default=2
)


def _jobs(call: Call) -> int:
    return inputs.count(call.args.jobs, "number of jobs", 1, 64)


@command(
    "daemon",
    "Start queued runs, poll monitors and send notices for all your projects",
    "loopx daemon --jobs 3",
    JOBS,
    switch("--until-idle", "exit once no run is queued, running or waiting"),
    is_long_lived=True,
    needs_runner=True,
)
def daemon(call: Call) -> int:
    """It keeps running until you stop it. Stopping it puts its runs back in the queue."""
    from loopx_tui.runner.daemon import Daemon

    def log(root: str, progress: Progress) -> None:
        with suppress(OSError):  # Losing the log is no reason to stop the work.
            if call.is_json:
                said = {"subject": progress.subject, "text": progress.text}
                output.print_json({"project": root, **said, "worker": progress.worker or None})
            else:
                clock, *rest = progress_line(progress)
                output.print_lines([[clock, styled(f"{os.path.basename(root)} ", "dim"), *rest]])

    call.require_owner("run the daemon")
    jobs = _jobs(call)
    with daemon_lock() as is_mine:
        if not is_mine:
            raise Conflict(
                "daemon_running", "A daemon is running already, and one serves all your projects."
            )
        halt = halt_on_signals()
        served = plural(len(projects.connected()), "project")
        output.print_lines([f"Serving {served}, {plural(jobs, 'run')} at once."], sys.stderr)
        Daemon(jobs, halt, log).run(until_idle=call.args.until_idle)
    return 0


@command(
    "daemon install",
    "Write a systemd user unit or launchd agent that keeps the daemon running",
    "loopx daemon install --execute",
    JOBS,
    switch("--serve", "also keep `loopx serve` running, as a second service"),
    serve.PORT,
    options.ALLOW_HOST,
    EXECUTE,
    needs_runner=True,
)
def install(call: Call) -> Reply:
    from loopx_tui.runner.daemon import DAEMON_COMMAND

    call.require_owner("install the daemon")
    args, page = call.args, None
    service = service_for(sys.platform, [*DAEMON_COMMAND, "--jobs", str(_jobs(call))])
    if args.serve:
        serve.require_web_extra()
        argv = [*DAEMON_COMMAND[:-1], "serve", "--no-pair", "--port", str(serve.port_of(call))]
        argv += [f"--allow-host={name}" for name in options.tunnels(args)]
        page = service_for(sys.platform, argv, PAGE)
    elif args.port is not None or args.allow_host:
        raise UsageError("--port and --allow-host need --serve")
    data, lines = _install(service, args.execute)
    if page:
        data["page"], more = _install(page, args.execute)
        lines += [*more, *["Then pair a device with `loopx serve pair`."] * args.execute]
    return Reply({"executed": args.execute, **data}, lines)


def _install(service: Service, executes: bool) -> tuple[Json, list[str]]:
    if not executes:
        would = f"Would write this to {service.path}. Add --execute to do it."
        return service._asdict(), [service.text, would]
    copy = write_service(service)
    lines = [f"The file that was there is kept as {copy}."] if copy else []
    lines += [f"Wrote {service.path}. Start it with:", f"  {service.start}"]
    return service._asdict() | {"copy": copy and str(copy)}, lines
