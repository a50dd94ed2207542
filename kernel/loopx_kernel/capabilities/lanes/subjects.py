"""Hashes what an approval is tied to: a draft, or the working tree. This takes no lock."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from loopx_kernel.capabilities.lanes import files
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import TREE, Step
from loopx_kernel.core.transaction import Trees
from loopx_kernel.system.survey import fingerprint

WORKING_TREE = "."
_PROSE = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".html", ".txt")


class Subject(NamedTuple):
    digest: str | None
    """None for a file that is missing or empty."""
    prose: str = ""


Seen = dict[str, Subject]
"""By path in the folder that holds the work."""


def path_of(plan: Plan, step: Step) -> str | None:
    """The path that a step's approval is tied to. None if there is none, or it is not yet known."""
    return WORKING_TREE if step.approves == TREE else plan.texts.get(step.approves or "")


def look(plan: Plan, steps: Iterable[Step], workdir: str, trees: Trees) -> Seen:
    paths = set(filter(None, (path_of(plan, step) for step in steps)))
    seen = {path: draft(workdir, path) for path in paths - {WORKING_TREE}}
    if WORKING_TREE in paths:
        trees[workdir] = trees.get(workdir) or fingerprint(workdir)
        seen[WORKING_TREE] = Subject(trees[workdir])
    return seen


def at_start(plan: Plan, workdir: str) -> Seen:
    return look(plan, (step for step in plan.lane.steps.values() if not step.after), workdir, {})


def draft(workdir: str, path: str) -> Subject:
    digest, prose = None, ""
    with suppress(ValueError):
        digest = files.sha256(workdir, files.inside(workdir, path))
        # Quote only prose. An agent chooses the file, and could otherwise put `.env` in a gate.
        if path.lower().endswith(_PROSE):
            prose = files.read_text(workdir, path)
    return Subject(digest, prose)
