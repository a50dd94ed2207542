"""The sandbox for checks, which run code that an agent wrote.

Inside it a command reads anything, writes only the workspace and temporary files, and has no
network. It is bubblewrap on Linux and Seatbelt on macOS.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence

from loopx_kernel import Refusal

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
    wrap = _seatbelt if sys.platform == "darwin" else _bubblewrap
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
    trial = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise SandboxMissing(f"The sandbox cannot start: {trial.stderr.strip()}", _PERMIT)


_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    # Empty, because the sockets there (Docker, D-Bus, tmux, ssh-agent) lead out of any sandbox.
    *("--tmpfs", "/tmp", "--tmpfs", "/run"),
    *("--ro-bind-try", "/run/current-system", "/run/current-system"),
    *("--setenv", "TMPDIR", "/tmp", "--setenv", "XDG_CACHE_HOME", "/tmp/cache"),
)


def _bubblewrap(workspace: str, read_only: list[str]) -> list[str]:
    argv = ["bwrap", *_ISOLATION, "--bind", workspace, workspace]
    for path in read_only:
        argv += ["--ro-bind-try", path, path]
    return [*argv, "--chdir", workspace, "--"]


def _seatbelt(workspace: str, read_only: list[str]) -> list[str]:
    # Paths go in as parameters, so that no character in them can change the profile.
    paths = {"WORKSPACE": workspace, "TEMP": os.path.realpath(tempfile.gettempdir())}
    paths |= {f"KEEP{index}": path for index, path in enumerate(read_only)}
    kept = " ".join(f'(subpath (param "KEEP{index}"))' for index in range(len(read_only)))
    profile = (
        "(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen) "
        "(deny job-creation) (deny file-write*) "
        '(allow file-write* (subpath (param "WORKSPACE")) (subpath (param "TEMP")) '
        '(literal "/dev/null") (subpath "/dev/fd")) '
        f"(deny file-write* {kept})"
    )
    parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters]
