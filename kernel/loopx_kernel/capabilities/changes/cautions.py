"""What the owner should know of a change without reading it."""

from loopx_kernel.capabilities.weakening.findings import Finding, as_warnings, matters, weakenings
from loopx_kernel.system.merging import Diff

_MOST_PATHS_NAMED = 500
_CONTEXT_LINES = 12
"""Enough to reach a test's name from its annotation, or a setting's heading."""


def warnings_in(diff: Diff) -> list[str]:
    return as_warnings(findings_in(diff))


def findings_in(diff: Diff) -> list[Finding]:
    """Git is asked for a patch only if a test or a test setting is among the files."""
    pairs = [(file.old_path, file.path) for file in diff.listing()]
    paths = {path for pair in pairs if any(map(matters, pair)) for path in pair}
    if not paths:
        return []
    patch = diff.patch(
        sorted(paths) if len(paths) <= _MOST_PATHS_NAMED else (), context=_CONTEXT_LINES
    )
    return weakenings(patch.decode(errors="replace"))
