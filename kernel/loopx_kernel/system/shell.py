"""The shell that runs a check, and how a word is quoted for the user's other programs."""

import shlex
import sys

IS_POSIX = sys.platform != "win32"
"""Whether other programs, such as an agent's host, are sure to run a command line with `sh`."""
DEFAULT_EDITOR = "vi" if IS_POSIX else "notepad"
PROGRAM_ENDING = "" if IS_POSIX else ".exe"
ClosedPipe: type[OSError] = BrokenPipeError if IS_POSIX else OSError
"""What writing to a program that has exited raises."""


def argv(line: str) -> list[str]:
    """For `process.run`."""
    if sys.platform == "win32":
        from loopx_kernel.system.windows.programs import shell_argv

        return shell_argv(line)
    return ["/bin/sh", "-c", line]


def quote(path: str) -> str:
    """For a line that the system's own shell runs. Windows's has only double quotes."""
    if IS_POSIX:
        return shlex.quote(path)
    plain = path.replace("~", "")
    return path if shlex.quote(plain) == plain else f'"{path}"'
