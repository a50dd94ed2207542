"""The ignored files that the owner wants in every worktree, such as `.env`."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopx_kernel.capabilities.changes.checkouts import INCLUDE_FILE
from loopx_kernel.system.repository import Repository, as_input, names_in
from loopx_kernel.system.survey import can_count
from loopx_tui.runner.worktrees.environment import Twins


def included(repository: Repository) -> list[str]:
    """The ignored files that match the include file's patterns, relative to the
    repository's top.
    """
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
    """Copy the files that differ. They are not linked, or a worker could write the owner's."""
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
    """The files whose copies differ from the originals, each with a signature of both."""
    plain = (name for name in names if not Path(source, name).is_symlink())
    pairs = {name: (_looks(Path(source, name)), _looks(Path(worktree, name))) for name in plain}
    return {name: str(pair) for name, pair in pairs.items() if pair[0] != pair[1]}


def make_way(path: Path, worktree: str) -> None:
    """Clear a path for a new file. A link that a worker left on it is removed, never followed."""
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
