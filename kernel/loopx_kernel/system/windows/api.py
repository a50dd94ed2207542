"""The Windows calls that the standard library does not wrap."""

import ctypes
import sys
from typing import Any

assert sys.platform == "win32"

kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
Handle = ctypes.c_void_p
"""A plain int would be cut to 32 bits."""


def checked(result: Any) -> Any:
    """The result of a call that returns zero on failure. Raises OSError for that."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
