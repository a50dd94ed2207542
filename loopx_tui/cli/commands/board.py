"""Opening the board."""

from contextlib import suppress

from loopx_kernel import NotFound, Refusal
from loopx_tui import projects
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import command


def _require_terminal(call: Call) -> None:
    if not call.is_interactive:
        hint = "`loopx status` works anywhere, and `loopx --help` lists the rest."
        raise Refusal("not_a_terminal", "The board needs a terminal.", hint)


@command("board", "Open the board", "loopx board --goal-id ledger", is_long_lived=True)
def board(call: Call) -> int:
    _require_terminal(call)
    from loopx_tui.board import open_board

    with suppress(NotFound):  # With no project here, the board offers to start one.
        projects.remember(call.project.root)
    return open_board(call.directory, call.goal_id)


@command(
    "demo", "Watch scripted agents work on a scratch project", "loopx demo", is_long_lived=True
)
def demo(call: Call) -> int:
    """No model is called. Quitting the board ends the agents and removes the project."""
    _require_terminal(call)
    from loopx_tui.board import open_board
    from loopx_tui.demo import running_demo

    with running_demo() as folder:
        return open_board(folder)
