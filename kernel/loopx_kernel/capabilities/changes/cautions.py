"""Warnings about a change, which the owner should see even without reading the diff."""

from typing import TYPE_CHECKING

from loopx_kernel.core.model.records import KERNEL, OWNER, Evidence, Todo

# Every completion loads this module, so the patterns, which are slow to compile, load on use.
if TYPE_CHECKING:
    from loopx_kernel.capabilities.weakening.findings import Finding
    from loopx_kernel.system.merging import Diff

_MOST_PATHS_NAMED = 500
_CONTEXT_LINES = 12
"""Enough to reach a test's name from its annotation, or a setting's heading."""


def is_an_agents(todo: Todo) -> bool:
    """Whether it is work for an agent that neither the owner nor the kernel has closed."""
    return todo.kind == "agent" and todo.closed_by not in (OWNER.id, KERNEL.id)


def should_leave_a_trace(todo: Todo) -> bool:
    """Whether it would be suspicious for this todo to be done with no file changed.

    That is normal for the owner's work, a lane's step, or a review that the kernel closes.
    """
    return is_an_agents(todo) and todo.step is None


def warnings_in(diff: "Diff") -> list[str]:
    if not (found := findings_in(diff)):
        return []
    from loopx_kernel.capabilities.weakening.findings import as_warnings

    return as_warnings(found)


def warnings_about(check: Evidence | None) -> list[str]:
    if not (check and check.passed and check.output):
        return []
    from loopx_kernel.capabilities.weakening.output import ran_no_tests

    return ["the check passed, but ran no tests"] if ran_no_tests(check.output) else []


def findings_in(diff: "Diff") -> "list[Finding]":
    """How the diff weakens the tests.

    It reads the patch only if tests or their settings changed.
    """
    from loopx_kernel.capabilities.weakening.paths import matters

    pairs = [(file.old_path, file.path) for file in diff.listing()]
    paths = {path for pair in pairs if any(map(matters, pair)) for path in pair}
    if not paths:
        return []
    from loopx_kernel.capabilities.weakening.findings import weakenings

    patch = diff.patch(
        sorted(paths) if len(paths) <= _MOST_PATHS_NAMED else (), context=_CONTEXT_LINES
    )
    return weakenings(patch.decode(errors="replace"))
