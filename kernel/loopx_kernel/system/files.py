"""What a file or folder is, apart from its path; and getting it onto the disk."""

import fcntl
import os
import sys
from contextlib import suppress

_FS_IOC_GETVERSION = 0x80087601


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
    """It outlasts a move. Linux reuses a deleted folder's inode, but with another generation."""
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
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):  # macOS; not on every file system.
            with suppress(OSError):
                fcntl.fcntl(descriptor, full_sync)
    finally:
        os.close(descriptor)
