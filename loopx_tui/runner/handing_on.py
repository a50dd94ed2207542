"""Makes sure that a change which the owner sends to land, from the board or the page, is served."""

from collections.abc import Sequence

from loopx_kernel import Session
from loopx_kernel.system import HAS_RUNNER
from loopx_tui import projects
from loopx_tui.runner.locks import daemon_is_serving


def have_them_landed(session: Session, numbers: Sequence[int]) -> bool:
    """Start the daemon if any of these todos waits in the merge queue. Returns whether one does.

    If a run is under way it serves the queue itself, and the daemon finds nothing to do.
    """
    is_waiting = any(session.in_goal(None).views.todo(n).is_handed_on for n in numbers)
    if is_waiting:
        projects.remember(session.project.root)  # Or the daemon would not look here.
    if is_waiting and HAS_RUNNER and not daemon_is_serving():
        from loopx_tui.runner.daemon import start_in_background

        start_in_background()
    return is_waiting
