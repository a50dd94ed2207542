"""The sandbox for checks, which run code that an agent wrote.

Inside it a command reads anything, changes only the workspace and temporary files, and has no
network. It is bubblewrap on Linux and Seatbelt on macOS.
"""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence

from loopx_kernel import Refusal
from loopx_tui.runner import bubblewrap, seatbelt

PLAN = "PLAN.md"
RUBRIC = "GUIDELINES.md"

# The store, and the places from which git or an agent host would later run code unconfined.
CONTROL_PATHS = (".loopx", ".git", ".agents", ".claude", ".codex", ".mcp.json")

_INSTALL = "Install bubblewrap (for example `sudo apt install bubblewrap`)."
_PERMIT = "Let it create user namespaces (docs/runner.md, 'The sandbox')."


class SandboxMissing(Refusal):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__("no_sandbox", message, hint)


def sandboxed(argv: Sequence[str], workspace: str, protected: Iterable[str] = ()) -> list[str]:
    """Wrap `argv` in the sandbox, or refuse with the remedy where there is none.

    The store, the plan, the rubric and the `protected` paths of the workspace stay read-only.
    """
    require_sandbox()
    workspace = os.path.realpath(workspace)
    names = (*CONTROL_PATHS, PLAN, RUBRIC, *protected)
    read_only = [os.path.realpath(os.path.join(workspace, name)) for name in names]
    wrap = seatbelt.command if sys.platform == "darwin" else bubblewrap.command
    return [*wrap(workspace, read_only), *argv]


def require_sandbox() -> None:
    if sys.platform != "darwin":
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxMissing("There is no sandbox here: `bwrap` is not installed.", _INSTALL)
        _try_out(program)


@functools.cache
def _try_out(program: str) -> None:
    # Containers and some distributions install it but forbid the namespaces that it needs.
    trial = subprocess.run([program, *bubblewrap.ISOLATION, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise SandboxMissing(f"The sandbox cannot start: {trial.stderr.strip()}", _PERMIT)
