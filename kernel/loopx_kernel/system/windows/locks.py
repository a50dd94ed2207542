"""`flock`, made of Windows's locks on ranges of bytes."""

import ctypes
import msvcrt
import sys

from loopx_kernel.system.windows import api

assert sys.platform == "win32"

LOCK_SH, LOCK_NB, LOCK_EX, LOCK_UN = 0, 1, 2, 4
"""The first three are also the flags of `LockFileEx`."""
_HELD_BY_ANOTHER = 33
# Nobody else can read a locked byte, so the lock is on one far beyond the end of any file.
_OFFSET = 2**62


class _Overlapped(ctypes.Structure):
    _fields_ = [("internal", api.Handle * 2), ("offset", ctypes.c_uint64), ("event", api.Handle)]


def flock(descriptor: int, operation: int) -> None:
    file = api.Handle(msvcrt.get_osfhandle(descriptor))
    place = ctypes.byref(_Overlapped(offset=_OFFSET))
    if operation == LOCK_UN:
        api.checked(api.kernel32.UnlockFileEx(file, 0, 1, 0, place))
        return
    is_won = api.kernel32.LockFileEx(file, operation, 0, 1, 0, place)
    if not is_won and ctypes.get_last_error() == _HELD_BY_ANOTHER:
        raise BlockingIOError
    api.checked(is_won)
