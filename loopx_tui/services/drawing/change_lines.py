"""A todo's change in a few cells: how big it is, where it is, and whether it has landed."""

import os
import re

from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.services.drawing.lines import BLANK, Line, Span

# Matches the location and quoted lines that go before each comment when it is sent.
_PLACE = re.compile(r"(?:\A|(?<=\n\n)).+\n(?:> .*\n)+")


def size(change: Change, *, with_files: bool = False) -> Line:
    """The change's size. Blank until it is recorded, and while it is being worked on again."""
    if change.tree is None or change.state == "working":
        return BLANK
    if not change.files:
        return (("no files", "muted"),)
    files = ((f"{plural(change.files, 'file')} " if with_files else "", "muted"),)
    return (*files, (f"+{change.added:,}", "good"), (f" −{change.removed:,}", "bad"))


def _worktree(workdir: str) -> str:
    """A worktree's name. The runner's all have the project's name, so use their number."""
    above, name = os.path.split(workdir)
    number = os.path.basename(above)
    return f"worktree {number}" if number.isdecimal() else name


def standing(change: Change, is_in_checkout: bool) -> Span:
    place = "checkout" if is_in_checkout else _worktree(change.workdir)
    if change.state == "unlanded":
        if change.is_aside:
            return ("kept aside", "waiting")
        if change.commit and change.branch:
            return (f"on {change.branch}", "muted")
        # Highlight work in another folder, which is easily mistaken for work in the project.
        return (f"in {place}", "muted" if is_in_checkout or not change.files else "gate")
    if change.state == "queued" and change.reason:
        return ("‖ cannot land", "gate")
    return {
        "working": (f"in {place}", "muted"),
        "review": ("◆ in review", "gate"),
        "queued": ("↑ queued", "running"),
        "landing": ("↑ landing", "running"),
        "landed": ("✓ landed", "good"),
        "sent_back": ("↩ sent back", "gate"),
    }[change.state]


def warning(change: Change) -> Line:
    return (("▲ check its tests", "bold gate"),) if change.warnings else BLANK


def gist(change: Change) -> str:
    """The change's reason without its comments' locations, for a small space."""
    return _PLACE.sub("", change.reason)


def why(change: Change) -> str:
    """Why the change is waiting or was sent back. Empty in any other state."""
    if change.state == "sent_back" and change.conflicts:
        return summary(f"Conflict in {', '.join(change.conflicts)}")
    return summary(gist(change)) if change.state in ("queued", "sent_back") else ""
