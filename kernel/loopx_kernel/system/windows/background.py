"""Handing a lock to a background process on Windows, where locks are not inherited.

The process takes the lock itself. Until it has, its stdin is a file that nobody else can open,
which tells other callers that it is on its way.
"""

import _winapi
import msvcrt
import os
import sys

assert sys.platform == "win32"

_OPEN_ALWAYS, _SHARING_VIOLATION = 4, 32


def start(arguments: list[str], lock_path: str) -> None:
    try:
        sign = _winapi.CreateFile(
            f"{lock_path}.starting", _winapi.GENERIC_READ, 0, 0, _OPEN_ALWAYS, 0, 0
        )
    except OSError as error:
        if error.winerror == _SHARING_VIOLATION:
            return
        raise
    import subprocess
    import warnings

    # A virtual environment's python.exe is a launcher, which would keep the sign open.
    python, quiet = getattr(sys, "_base_executable", sys.executable), subprocess.DEVNULL
    with (
        open(msvcrt.open_osfhandle(sign, os.O_RDONLY), "rb") as stdin,
        warnings.catch_warnings(action="ignore", category=ResourceWarning),  # It outlives us.
    ):
        subprocess.Popen(
            [python, *arguments],
            stdin=stdin,
            stdout=quiet,
            stderr=quiet,
            cwd=os.path.dirname(python),  # Windows cannot delete a process's current folder.
            creationflags=subprocess.DETACHED_PROCESS,
        )
