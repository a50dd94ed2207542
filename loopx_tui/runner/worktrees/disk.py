"""Worktrees' folders on disk: the room for them, the links in them, copying and deleting."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopx_kernel import Refusal

_LEAST_FREE_BYTES = 32 * 2**20


def require_room(*folders: str) -> None:
    for folder in folders:
        if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
            message = f"The disk that holds {folder} is full: {free // 2**20} MB are free."
            raise Refusal("disk_full", message, "Free some space, and start the run again.")


def copy_whole(source: Path, path: Path) -> None:
    """Copy a file with its times, so that a kill leaves the old copy or the new one."""
    os.replace(shutil.copy2(source, f"{path}.draft"), path)


def delete(path: Path) -> None:
    """Delete a file or folder, even if a tool has made parts of it read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for inner in path.iterdir():
            delete(inner)
        path.rmdir()


def links_in(folder: str) -> Iterator[str]:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_symlink():
                yield entry.path
            elif entry.is_dir():
                yield from links_in(entry.path)
