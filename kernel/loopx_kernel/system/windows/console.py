"""The calling process on Windows: its output streams, and an alarm."""

import ctypes
import errno
import io
import msvcrt
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from loopx_kernel.system.windows import api

if TYPE_CHECKING:
    from threading import Timer

assert sys.platform == "win32"

_OBEYS_ESCAPES = 0x0004
_alarms: "list[Timer]" = []


class _Redirected(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # Windows's word for a pipe whose reader has gone.
                raise BrokenPipeError(errno.EPIPE, "Broken pipe") from None
            raise

    def isatty(self) -> bool:
        return False  # Windows would call NUL a terminal.


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:
            continue
        handle, mode = api.Handle(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_uint32()
        if api.kernel32.GetConsoleMode(handle, ctypes.byref(mode)):
            api.kernel32.SetConsoleMode(handle, mode.value | _OBEYS_ESCAPES)
        else:  # Python would write the ANSI code page, and CRLF.
            buffer = io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", "replace", "\n", True))


def set_alarm(seconds: int, ring: Callable[..., None]) -> None:
    """Windows has no SIGALRM, so a timer pretends that Ctrl+Break was pressed."""
    import signal
    from _thread import interrupt_main
    from threading import Timer

    while _alarms:
        _alarms.pop().cancel()
    if seconds:
        signal.signal(signal.SIGBREAK, ring)
        _alarms.append(timer := Timer(seconds, interrupt_main, [signal.SIGBREAK]))
        timer.daemon = True
        timer.start()
