"""Where a project's state lives. Subfolders and linked git worktrees all find the same one."""

import os
import sys
from collections.abc import Iterator

STATE_FOLDER = ".loopx"
DATABASE_FILE = "state.db"
REGISTRY_FILE = "registry.json"
NOTES_FILE = "notes-waiting"
"""Exists while a note waits, so that a host can otherwise skip its hook after each tool call."""
_ON_LINUX = {"config": "~/.config", "data": "~/.local/share", "state": "~/.local/state"}


def user_folder(kind: str) -> str:
    """Our folder for the user's `config`, `data` or `state`.

    These are platformdirs' folders on Linux and macOS. Importing it would slow every tick.
    """
    base = os.environ.get(f"XDG_{kind.upper()}_HOME", "").strip()
    if sys.platform == "win32":
        default = os.environ.get("LOCALAPPDATA") or "~\\AppData\\Local"
    else:
        default = "~/Library/Application Support" if sys.platform == "darwin" else _ON_LINUX[kind]
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "loopx-tui")


def slashed(path: str) -> str:
    """With forward slashes, as git and the store have paths on every system."""
    return path.replace(os.sep, "/")


def folded(path: str) -> str:
    """For comparing paths. Windows ignores their case."""
    return path.lower() if sys.platform == "win32" else path


def relative(path: str, start: str) -> str:
    """As `os.path.relpath`, but `slashed`. A path on another drive is given as `../` and itself."""
    try:
        return slashed(os.path.relpath(path, start))
    except ValueError:
        return slashed(f"../{path}")


def is_anchored(path: str) -> bool:
    """Whether it starts at a root or names a drive, and so is not relative to any folder."""
    return slashed(path).startswith("/") or bool(os.path.splitdrive(path)[0])


def _upwards(directory: str) -> Iterator[str]:
    """The directory and its parents, as far as the top of its git repository."""
    while True:
        yield directory
        parent = os.path.dirname(directory)
        if parent == directory or os.path.isdir(os.path.join(directory, ".git")):
            return
        directory = parent


def outermost(directory: str) -> str:
    """The top of its git repository, or else of the file system."""
    return list(_upwards(directory))[-1]


def first_line(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline().strip())


def main_checkout(directory: str) -> str | None:
    """The main checkout, if this is the top of a linked worktree. Running git would cost more."""
    try:
        pointer = first_line(os.path.join(directory, ".git")).removeprefix("gitdir: ")
        git_folder = os.path.join(directory, pointer)
        common = first_line(os.path.join(git_folder, "commondir"))
    except OSError:
        return None
    common = os.path.realpath(os.path.join(git_folder, common))
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common


def _has(directory: str, file_name: str) -> bool:
    return os.path.lexists(os.path.join(directory, STATE_FOLDER, file_name))


def _holds_state(directory: str) -> bool:
    return _has(directory, DATABASE_FILE) or _has(directory, REGISTRY_FILE)


def locate(start: str | os.PathLike[str]) -> tuple[str, str]:
    """The project's root, and the same folder in the caller's own worktree.

    If there is no project, the root is where a new one would be created.
    """
    directory = os.path.realpath(start)
    folders = list(_upwards(directory))
    for depth, top in enumerate(folders):
        if _has(top, DATABASE_FILE):
            break
        if main := main_checkout(top):
            twins = [
                (os.path.normpath(os.path.join(main, os.path.relpath(folder, top))), folder)
                for folder in folders[: depth + 1]
            ]
            return next((pair for pair in twins if _holds_state(pair[0])), twins[0])
    root = next((folder for folder in folders if _holds_state(folder)), directory)
    return root, root
