"""Keeps what a run has started from passing as the owner, or as the run's own two agents.

Every command comes through here, so next to nothing is imported unless a run is at work.
"""

from loopx_kernel import Refusal
from loopx_tui.opening import open_project
from loopx_tui.runner.locks import project_has_runner


def agent_id_in(directory: str, claimed: str | None) -> str | None:
    """Who the caller is, given who its flags and variables say it is. None means the owner."""
    try:
        root = open_project(directory, is_expected=False).root
    except Refusal:
        return claimed
    if not project_has_runner(root):
        return claimed
    from loopx_kernel.capabilities.runs.records import CRITIC, RUNNER

    if claimed not in (None, RUNNER, CRITIC):
        return claimed
    from loopx_tui.runner.processes import is_inside_a_run

    return "run-worker" if is_inside_a_run(root) else claimed
