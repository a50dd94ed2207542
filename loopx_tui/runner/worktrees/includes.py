"""The ignored files that the owner wants in every worktree, such as `.env`."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopx_kernel.system.repository import Repository, as_input, names_in
from loopx_kernel.system.survey import can_count
from loopx_tui.runner.worktrees.environment import Twins

INCLUDE_FILE = ".worktreeinclude"


def included(repository: Repository) -> list[str]:
    """From the top. The file has git's ignore patterns, and names only what git ignores."""
    folders = (repository.top, f"{repository.top}/{repository.prefix}")
    if not any(os.path.isfile(f"{folder}/{INCLUDE_FILE}") for folder in folders):
        return []
    matching = ("--others", "--ignored", f"--exclude-per-directory={INCLUDE_FILE}")
    names = names_in(repository.git("ls-files", "-z", *matching))
    names = [name for name in names if not name.endswith("/") and can_count(name, is_tracked=True)]
    asking = ("--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
    _, ignored, _ = repository.attempt(*asking, stdin=as_input([f"./{name}" for name in names]))
    return [name.removeprefix("./") for name in names_in(ignored)]


def copy(names: Iterable[str], source: str, worktree: str, twins: Twins) -> None:
    """Those that differ. They are never linked, since a worker could then write the owner's."""
    for name in names:
        original, path = Path(source, name), Path(worktree, name)
        with suppress(FileNotFoundError):  # The owner has deleted it since.
            if _looks(original) != _looks(path) or original.is_symlink():
                make_way(path, worktree)
                if not original.is_symlink():
                    shutil.copy2(original, path)
                elif (twin := twins.of(str(original))) is None:
                    path.symlink_to(original.resolve())
                elif original.is_file() and not os.path.exists(twin):
                    shutil.copy2(original, path)
                else:
                    path.symlink_to(twin)


def differing(names: Iterable[str], source: str, worktree: str) -> dict[str, str]:
    """The files whose copies are no longer like them, with how both look."""
    plain = (name for name in names if not Path(source, name).is_symlink())
    pairs = {name: (_looks(Path(source, name)), _looks(Path(worktree, name))) for name in plain}
    return {name: str(pair) for name, pair in pairs.items() if pair[0] != pair[1]}


def make_way(path: Path, worktree: str) -> None:
    """For a new file. A link that a worker left there, or on the way there, is not followed."""
    for step in path.relative_to(worktree).parents[-2::-1]:
        if (folder := Path(worktree, step)).is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _looks(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_mode, status.st_size, status.st_mtime_ns
