"""Identifies a file or folder apart from its path, and flushes it to disk."""

import os
import stat
import sys
from contextlib import suppress

from loopx_kernel.system import private

if sys.platform != "win32":
    import fcntl

_FS_IOC_GETVERSION = 0x80087601
EXECUTABLE = 0 if sys.platform == "win32" else stat.S_IXUSR
"""The bit of a mode that git takes for "executable". Windows makes it up from the file's name."""


def changed_ns(status: os.stat_result) -> int:
    """When the file last changed. On Windows, ctime is when it was made."""
    if sys.platform == "win32":
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ctime_ns


def changed_at(status: os.stat_result) -> float:
    return changed_ns(status) / 10**9


def inode(path: str) -> int:
    """Zero if there is no such file."""
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def is_same(path: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(path, other)
    return False


def paths_in(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return []


def identity(directory: str) -> str:
    """An id for the folder that survives a move.

    Linux reuses inodes, so it includes the generation.
    """
    if sys.platform == "win32":  # There a file's id includes the generation.
        with suppress(OSError):
            return f"{os.stat(directory).st_ino} {os.stat(directory).st_dev}"
        return ""
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return ""
    try:
        status = os.fstat(descriptor)
        if sys.platform == "linux":
            with suppress(OSError):
                generation = fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8))
                return f"{status.st_ino} {generation.hex()}"
        return f"{status.st_ino} {status.st_dev}"
    finally:
        os.close(descriptor)


def sync(path: str) -> None:
    if sys.platform == "win32":  # It syncs only what is open for writing, and so never a folder.
        with suppress(PermissionError), open(path, "r+b") as file:
            os.fsync(file.fileno())
    else:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # macOS; not on every file system.
                with suppress(OSError):
                    fcntl.fcntl(descriptor, full_sync)
        finally:
            os.close(descriptor)


def point(pointer: str, target: str) -> None:
    """Make a symbolic link. Few users may do that on Windows, so there it is a short file."""
    if sys.platform != "win32":
        os.symlink(target, pointer)
    elif private.read(pointer) == target:
        raise FileExistsError(pointer)
    else:
        private.write(pointer, target)


def pointed_at(pointer: str) -> str:
    """The target that `point` was given. It is empty for any other file."""
    if sys.platform == "win32":
        return target if os.path.isabs(target := private.read(pointer)) else ""
    return os.readlink(pointer) if os.path.islink(pointer) else ""
