"""The sandbox for checks, which run code that an agent wrote.

Inside it a command reads anything, changes only the workspace and temporary files, and has no
network. It is bubblewrap on Linux and Seatbelt on macOS. An agent with no sandbox of its own runs
in it too, with the network open.
"""

import os
import sys
from collections.abc import Iterable, Sequence

from loopx_tui.runner import bubblewrap, seatbelt
from loopx_tui.runner.engines import ENGINES
from loopx_tui.runner.engines.base import Job

PLAN = "PLAN.md"
RUBRIC = "GUIDELINES.md"

HOSTS_SETTINGS = tuple(path for engine in ENGINES.values() for path in engine.control_paths)
# The store, and the places from which git or an agent host would later run code unconfined.
CONTROL_PATHS = (".loopx", ".git", *HOSTS_SETTINGS)


def sandboxed(
    argv: Sequence[str],
    workspace: str,
    protected: Iterable[str] = (),
    stand_in: bubblewrap.StandIn | None = None,
) -> list[str]:
    """Wrap `argv` in the sandbox, or refuse with the remedy where there is none.

    The store, the plan, the rubric and the `protected` paths of the workspace stay read-only.
    """
    bubblewrap.require_sandbox()
    workspace = os.path.realpath(workspace)
    wrap = seatbelt.command if sys.platform == "darwin" else bubblewrap.command
    return [*wrap(workspace, _read_only(workspace, protected), stand_in), *argv]


def online(argv: Sequence[str], job: Job) -> list[str]:
    """Wrap an agent's whole process. A critic writes nothing but temporary files."""
    bubblewrap.require_sandbox()
    workspace, scratch = map(os.path.realpath, (job.workspace, job.scratch))
    protected = job.protected if job.role == "worker" else (workspace,)
    read_only = _read_only(workspace, (*protected, job.private))
    if sys.platform == "darwin":
        return [*seatbelt.command(workspace, read_only, is_online=True), *argv]
    return [*bubblewrap.command(workspace, read_only, agents_scratch=scratch), *argv]


def _read_only(workspace: str, protected: Iterable[str]) -> list[str]:
    names = dict.fromkeys((*CONTROL_PATHS, PLAN, RUBRIC, *protected))
    return [os.path.realpath(os.path.join(workspace, name)) for name in names]


def leaving_no_trace(argv: Sequence[str], folder: str, checkout: str, scratch: str) -> list[str]:
    """Wrap `argv` to run in a `folder` of the checkout, where its writes fail or are discarded."""
    bubblewrap.require_sandbox()
    scratch = os.path.realpath(scratch)
    if sys.platform == "darwin":
        start = seatbelt.command(scratch, [checkout])
    else:
        start = bubblewrap.command(scratch, [], also_overlaid=[checkout])
    return [*start, "/bin/sh", "-c", 'cd "$0" && exec "$@"', folder, *argv]
