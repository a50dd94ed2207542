"""Seeing to it that what the owner hands on from the board or the page does land."""

from collections.abc import Sequence

from loopx_kernel import Session
from loopx_tui import projects
from loopx_tui.runner.daemon import start_in_background
from loopx_tui.runner.locks import daemon_is_serving


def have_them_landed(session: Session, numbers: Sequence[int]) -> bool:
    """Whether any of these todos waits in the merge queue.

    A run that is under way serves the queue itself, and the daemon then finds nothing to do.
    """
    is_waiting = any(session.in_goal(None).views.todo(n).is_handed_on for n in numbers)
    if is_waiting:
        projects.remember(session.project.root)  # Or the daemon would not look here.
    if is_waiting and not daemon_is_serving():
        start_in_background()
    return is_waiting
