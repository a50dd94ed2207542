"""Finding a program on Windows, and starting it with its arguments intact."""

import errno
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

_CMD_FLAGS = ["/d", "/s", "/c"]


def find(name: str) -> str | None:
    """On PATH alone. Windows would first look in the current folder, which an agent writes."""
    folders = (folder.strip('"') for folder in os.get_exec_path())
    paths = (os.path.join(folder, f"{name}.exe") for folder in folders if os.path.isabs(folder))
    return next(filter(os.path.isfile, paths), None)


def shell_argv(line: str) -> list[str]:
    """The `sh` that comes with Git for Windows, so that one check serves every system."""
    # Git's installer puts only `Git\cmd` on PATH. `Git\bin\sh.exe` adds the Unix tools itself.
    above_git = Path(git).parents[:3] if (git := find("git")) else ()
    beside_git = (str(folder / "bin" / "sh.exe") for folder in above_git)
    if sh := next(filter(os.path.isfile, beside_git), None) or find("sh"):
        return [sh, "-c", line]
    return [os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe"), *_CMD_FLAGS, line]


def start(
    argv: list[str], env: Mapping[str, str] | None, flags: int = 0, **options: Any
) -> "subprocess.Popen[bytes]":
    """With a hidden console of its own, so that Ctrl+C in ours does not reach it."""
    program = argv[0] if os.path.dirname(argv[0]) else find(argv[0])
    if program is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
    line = f'"{program}" {_arguments(os.path.basename(program).lower(), argv[1:])}'
    flags |= subprocess.CREATE_NO_WINDOW
    return subprocess.Popen(line, executable=program, env=env, creationflags=flags, **options)


def _arguments(program: str, arguments: list[str]) -> str:
    """A Windows program splits its own command line, and each shell does so in its own way."""
    if program == "cmd.exe" and arguments[:-1] == _CMD_FLAGS:
        line = arguments[-1].strip()
        # Of several commands that were written for `sh`, it would run the first, which might pass.
        if "\n" in line or ";" in "".join(line.split('"')[::2]):
            message = "cmd.exe cannot run commands joined by `;` or lines; install Git for Windows"
            raise OSError(errno.EINVAL, message)
        return " ".join([*_CMD_FLAGS, f'"{line}"'])
    if program == "sh.exe":
        escaped = (each.replace("\\", "\\\\").replace('"', '\\"') for each in arguments)
        return " ".join(f'"{each}"' for each in escaped)
    return subprocess.list2cmdline(arguments)
