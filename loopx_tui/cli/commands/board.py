"""Opening the board."""

from contextlib import suppress

from loopx_kernel import NotFound, Refusal
from loopx_tui import projects
from loopx_tui.cli import options
from loopx_tui.cli.call import Call, UsageError
from loopx_tui.cli.command import command, switch
from loopx_tui.cli.commands import serve


def _require_terminal(call: Call) -> None:
    if not call.is_interactive:
        hint = "`loopx status` works anywhere, and `loopx --help` lists the rest."
        raise Refusal(
            "not_a_terminal", "The board can only be opened in an interactive terminal.", hint
        )


@command(
    "board",
    "Open the Kanban board in this terminal",
    "loopx board --goal-id ledger",
    is_long_lived=True,
)
def board(call: Call) -> int:
    _require_terminal(call)
    from loopx_tui.board import open_board

    with suppress(NotFound):  # With no project here, the board offers to start one.
        projects.remember(call.project.root)
    return open_board(call.directory, call.goal_id)


@command(
    "demo",
    "Try LoopX: watch scripted agents work on a scratch project",
    "loopx demo\nloopx demo --serve",
    switch("--serve", "show the demo as a web page instead of the board"),
    serve.PORT,
    options.ALLOW_HOST,
    is_long_lived=True,
    needs_runner=True,
)
def demo(call: Call) -> int:
    """No model is called. Quitting the board ends the agents and removes the project."""
    from loopx_tui.demo import moved_in, running_demo

    if call.args.serve:
        serve.require_web_extra()
        with running_demo() as folder, moved_in(folder):
            return serve.serve_page(call, serve.port_of(call, 0))
    if call.args.port is not None or call.args.allow_host:
        raise UsageError("--port and --allow-host need --serve")
    _require_terminal(call)
    from loopx_tui.board import open_board

    with running_demo() as folder, moved_in(folder):
        return open_board(folder)
