"""A todo's change in a few cells: how big it is, where it is, and whether it has landed."""

import os
import re

from loopx_kernel.capabilities.changes.records import Change
from loopx_kernel.core.model.text import plural, summary
from loopx_tui.services.drawing.lines import BLANK, Line, Span

# A comment is sent under the name of its place and a quotation of it.
_PLACE = re.compile(r"(?:\A|(?<=\n\n)).+\n(?:> .*\n)+")


def size(change: Change, *, with_files: bool = False) -> Line:
    """Nothing until it has been recorded, or while that record is being overtaken."""
    if change.tree is None or change.state == "working":
        return BLANK
    if not change.files:
        return (("no files", "muted"),)
    files = ((f"{plural(change.files, 'file')} " if with_files else "", "muted"),)
    return (*files, (f"+{change.added:,}", "good"), (f" −{change.removed:,}", "bad"))


def _worktree(workdir: str) -> str:
    """The runner's are all named after the project, each in a numbered folder."""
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
        # Work in another folder is easily taken for work that the project has.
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
    """Its reason for a small space, where the words of a comment matter more than its place."""
    return _PLACE.sub("", change.reason)


def why(change: Change) -> str:
    """Why it waits or was sent back, for as long as that is news."""
    if change.state == "sent_back" and change.conflicts:
        return summary(f"Conflict in {', '.join(change.conflicts)}")
    return summary(gist(change)) if change.state in ("queued", "sent_back") else ""
