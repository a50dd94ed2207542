"""Where a project's state lives. Subfolders and linked git worktrees all find the same one."""

import os
import sys
from collections.abc import Iterator

STATE_FOLDER = ".loopx"
DATABASE_FILE = "state.db"
REGISTRY_FILE = "registry.json"
NOTES_FILE = "notes-waiting"
"""Without it, a host need not start a hook after each of its agent's tool calls."""


def user_folder(variable: str, on_linux: str) -> str:
    """As platformdirs has it, whose import would add a fifth to every tick."""
    base = os.environ.get(variable, "").strip()
    default = "~/Library/Application Support" if sys.platform == "darwin" else on_linux
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "loopx-tui")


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

    With no project to be found, the root is where one started from here would go.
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
