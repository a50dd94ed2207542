"""Processes, git, locks and the working tree: all that differs between operating systems.

This module holds what concerns the calling process itself. Every command needs that, and another
module would slow them all. What only Windows needs is in `windows/`.
"""

import sys
from collections.abc import Callable

from loopx_kernel.model.refusal import Refusal

HAS_RUNNER = sys.platform != "win32"
"""The runner needs a sandbox and process groups, which Windows lacks."""


def require_runner(what: str) -> None:
    """Refuse `what`, such as "A run", on a system that has no runner."""
    if not HAS_RUNNER:
        advice = "Use WSL for that: see docs/windows.md."
        raise Refusal("needs_wsl", f"{what} needs Linux or macOS.", advice)


if sys.platform == "win32":
    from loopx_kernel.system.windows.console import prepare_streams as prepare_streams
    from loopx_kernel.system.windows.console import set_alarm as set_alarm
else:

    def prepare_streams() -> None:
        """Make stdout and stderr take UTF-8 and colours. Only Windows needs to be told."""

    def set_alarm(seconds: int, ring: Callable[..., None]) -> None:
        """Call `ring` in the main thread after this long. Zero cancels the alarm."""
        # The public `signal` module adds enums to this one, which would slow every hook.
        import _signal  # type: ignore[import-not-found]

        _signal.signal(_signal.SIGALRM, ring)
        _signal.alarm(seconds)
