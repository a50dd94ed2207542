"""Asks git a question without letting it write, prompt or start a configured program."""

import os
import sys

from loopx_kernel.capabilities import process

# Set inside a git hook, where they would point us at the hook's repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_INERT = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false")


def git(
    workdir: str, *arguments: str, stdin: bytes = b"", timeout_seconds: float = 60
) -> process.Finished:
    """Run git and keep all its output. Raises OSError if it cannot start."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    settings = [word for setting in _INERT for word in ("-c", setting)]
    return process.run(
        ["git", "--no-optional-locks", *settings, *arguments],
        workdir,
        timeout_seconds,
        env={**env, "GIT_TERMINAL_PROMPT": "0"},
        stdin=stdin,
        keep_bytes=sys.maxsize,
    )
