"""A thin binding to Linux's inotify.

An event is queued before the call that caused it returns, so once a process has ended, one read
gives all that it did. Existing libraries gather events in a thread, and cannot promise that.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVE, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _OVERFLOW = 0x400, 0x800, 0x4000
_DONT_FOLLOW, _IS_FOLDER = 0x2000000, 0x40000000
_ANY_CHANGE = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVE | _CREATE | _DELETE
_ANY_CHANGE |= _DELETE_SELF | _MOVE_SELF | _DONT_FOLLOW
_HEADER = struct.Struct("iIII")
# On other file systems, another machine can change a file without any event here.
_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"})
# Editors and development servers need watches too.
_SHARE_OF_WATCHES = 0.3


class Event(NamedTuple):
    watch: int
    name: str
    """The name of an entry in a watched folder.

    Empty if the event is about the watched path itself.
    """
    is_folder: bool
    came_or_went: bool


class Inotify:
    """Each method raises OSError if events could be missed."""

    def __init__(self, folder: str, files: int) -> None:
        if sys.platform != "linux" or not _is_local(folder):
            raise OSError("no notice of changes here")
        limit = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text())
        if files > limit * _SHARE_OF_WATCHES:
            raise OSError("too many files to watch")
        # PyDLL keeps the interpreter's lock, which is quicker for so short a call.
        self._libc, self._folder = ctypes.PyDLL(None, use_errno=True), folder
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "inotify_init1")
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def watch(self, name: str) -> int | None:
        """Watch a file, under all its hard links. Returns None if it has just been deleted."""
        path = os.fsencode(f"{self._folder}/{name}")
        if (watch := self._libc.inotify_add_watch(self._descriptor, path, _ANY_CHANGE)) >= 0:
            return int(watch)
        if os.path.lexists(path):
            raise OSError(ctypes.get_errno(), "inotify_add_watch")
        return None

    def events(self) -> Iterator[Event | None]:
        """The events since the last call. None means that the queue overflowed."""
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, 2**18):
                at = 0
                while at < len(data):
                    watch, mask, _, length = _HEADER.unpack_from(data, at)
                    at += _HEADER.size + length
                    name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                    facts = bool(mask & _IS_FOLDER), bool(mask & (_MOVE | _CREATE | _DELETE))
                    yield None if mask & _OVERFLOW else Event(watch, name, *facts)


def _is_local(folder: str) -> bool:
    """Whether the folder's file system, and every one mounted inside it, is local."""
    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    above = [kinds[each] for each in (Path(folder), *Path(folder).parents) if each in kinds]
    within = [kind for place, kind in kinds.items() if place.is_relative_to(folder)]
    return bool(above) and _LOCAL.issuperset([above[0], *within])
