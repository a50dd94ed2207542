"""The owner's repository, as worktrees need it to be."""

import re
import shutil

from loopx_kernel import Refusal
from loopx_kernel.system.repository import Repository

# The first version that can merge without a checkout.
OLDEST_GIT = (2, 38)
_IN_PLACE = "To work without git, run a goal that has no branch; its worker uses your own folder."


def repository_of(workdir: str) -> Repository:
    """The folder's repository. Refuses, with a remedy, if no worktree could be made of it."""
    if shutil.which("git") is None:
        raise Refusal(
            "no_git", "Worktrees need git, which is not installed.", f"Install it. {_IN_PLACE}"
        )
    if (repository := Repository.at(workdir)) is None:
        message = f"Worktrees need a git repository, and {workdir} is not in one."
        raise Refusal("no_repository", message, f"Run `git init`, and commit. {_IN_PLACE}")
    version = repository.git("version").decode().strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        message = "Worktrees need git {}.{} or later, and this is {}.".format(*OLDEST_GIT, version)
        raise Refusal("old_git", message, f"Upgrade it. {_IN_PLACE}")
    if repository.commit_of("HEAD") is None:
        message = "Worktrees start from a commit, and this repository has none yet."
        raise Refusal("no_commit", message, "Commit the files that the work should start from.")
    return repository
