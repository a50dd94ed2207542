"""Keeps state private to its owner, since it holds their plans, their commands and their output."""

import os
import stat
import sys
import time
from contextlib import suppress

OTHERS = 0 if sys.platform == "win32" else stat.S_IRWXG | stat.S_IRWXO
"""Windows has no such bits. There a folder is private because it was made with mode 0o700."""
_BINARY = getattr(os, "O_BINARY", 0)
# Windows cannot replace a file while a reader or a virus scanner has it open.
_REPLACE_PATIENCE_SECONDS = 2 if sys.platform == "win32" else 0


def opener(path: str, flags: int) -> int:
    """For `open`, so that a new file is private."""
    return os.open(path, flags | _BINARY, 0o600)


def make_folders(path: str) -> None:
    """As `os.makedirs`, but every folder that it makes is private. The others stay as they are."""
    if not os.path.isdir(path):
        if (parent := os.path.dirname(os.path.abspath(path))) != path:  # A drive may be missing.
            make_folders(parent)
        os.makedirs(path, mode=0o700, exist_ok=True)


def make_folder(folder: str) -> None:
    """Make a folder that holds only our state, or make an existing one private."""
    make_folders(folder)
    close_if_open(folder)


def close_if_open(folder: str) -> None:
    with suppress(OSError):
        if os.stat(folder).st_mode & OTHERS:
            close_to_others(folder)


def close_to_others(folder: str) -> None:
    """Make the folder and its contents private.

    Links are not followed, and a refusal is ignored.
    """
    _close(os.path.realpath(folder))
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            _close(os.path.join(parent, name))


def _close(path: str) -> None:
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if mode & OTHERS and not stat.S_ISLNK(mode):
            os.chmod(path, mode & stat.S_IRWXU)


def read(path: str) -> str:
    """Read a short file. One that cannot be read counts as empty."""
    with suppress(OSError, UnicodeError), open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read(8192))
    return ""


def write(path: str, text: str) -> None:
    # Never in place: a reader would see half of it, and a link would be followed.
    draft = f"{path}.{os.urandom(4).hex()}"
    with open(draft, "xb", opener=opener) as file:
        file.write(os.fsencode(text))
    replace(draft, path)


def replace(draft: str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """As `os.replace`, on every system."""
    deadline = time.monotonic() + _REPLACE_PATIENCE_SECONDS
    while True:
        try:
            return os.replace(draft, path)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.01)
