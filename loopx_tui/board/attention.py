"""Escape sequences that reach the owner when the board is not the window in front."""

import os

from loopx_tui.services.drawing.lines import literal

KEEP_TITLE = "\x1b[22;0t"
RESTORE_TITLE = "\x1b[23;0t"


def window_title(title: str) -> str:
    return f"\x1b]2;{literal(title)}\x1b\\"


def notification(message: str) -> str:
    """OSC 9. The fixed first word keeps stored text from being read as a numbered command."""
    sequence = f"\x1b]9;LoopX: {literal(message)[:200]}\x1b\\"
    if os.environ.get("TMUX"):
        return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return sequence
