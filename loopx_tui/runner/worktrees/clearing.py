"""Removes the worktrees that a project has no use for once a goal is closed."""

from contextlib import suppress

from loopx_kernel import Refusal, Session
from loopx_kernel.core.model.text import plural
from loopx_tui.runner.worktrees.pool import Pool


def clear_unneeded(session: Session) -> list[str]:
    """Keep as many as the open goals could use. Returns what to tell the owner."""
    project, told = session.project, list[str]()
    # Number 0 is for checks, and the workers have those from 1 up.
    needs = [1 + (goal.jobs or 1) for goal in session.views.goals() if goal.is_open and goal.branch]
    with suppress(OSError, Refusal):  # A project outside git has no worktrees.
        pool = Pool(project.root, project.workdir, tell=lambda news: told.append(news.text))
        if removed := pool.clear(max(needs, default=0)):
            told.append(f"Removed {plural(removed, 'idle worktree')}.")
    return told
