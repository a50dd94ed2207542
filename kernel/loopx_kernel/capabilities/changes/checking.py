"""Running the check on a commit, and caching the result for each tree."""

from contextlib import AbstractContextManager
from typing import Protocol

from loopx_kernel.capabilities.changes.commits import Commits
from loopx_kernel.core.model.records import Goal
from loopx_kernel.core.model.refusals import CheckFailed, Unproven
from loopx_kernel.model.readback import Probe
from loopx_kernel.model.record import Record
from loopx_kernel.system import check


class Workshop(Protocol):
    """Where merges are checked. Whoever serves the queue supplies it."""

    is_sandboxed: bool
    results: dict[tuple[object, ...], "Failure | None"]
    """A cache of check results, initially empty.

    It outlives each queue, so no tree is checked twice.
    """

    def bench(self, goal: Goal, commit: str, reviewed: str) -> AbstractContextManager[str]:
        """A folder that holds this commit's files, and that nobody else writes.

        The goal's set-up may run only on the files of `reviewed`. If it fails, raise `CheckFailed`.
        """

    def confine(self, argv: list[str]) -> list[str]:
        """Wrap a check's command in a sandbox. Call it only inside `bench`."""

    def is_read_by_setup(self, command: str, path: str) -> bool:
        """Whether a change to this file makes the set-up run again."""


class Failure(Record):
    text: str
    output: str = ""


class Checker:
    def __init__(self, workshop: Workshop, commits: Commits) -> None:
        self._workshop, self._commits = workshop, commits
        self._results = workshop.results

    def _key(self, goal: Goal, commit: str, command: str) -> tuple[object, ...]:
        return self._commits.tree(commit), command, goal.setup_command, goal.check_seconds

    def knows(self, goal: Goal, commit: str, command: str) -> bool:
        return self._key(goal, commit, command) in self._results

    def has_passed(self, goal: Goal, commit: str, command: str) -> bool:
        return self._results.get(self._key(goal, commit, command), "not run") is None

    def run(self, goal: Goal, commit: str, command: str, reviewed: str = "") -> Failure | None:
        """Check the commit, and return any failure. `reviewed` defaults to the commit itself."""
        if (key := self._key(goal, commit, command)) in self._results:
            return self._results[key]
        workshop = self._workshop
        try:
            with workshop.bench(goal, commit, reviewed or commit) as folder:
                probe = Probe(command, folder, goal.check_seconds, workshop.confine)
                passed, text, output, *_ = check.run_once(probe, is_sandboxed=workshop.is_sandboxed)
        except CheckFailed as failed:
            passed, text, output = False, failed.message, failed.output
        if passed is None:  # An interrupted check says nothing about any change.
            raise Unproven("check_interrupted", "The check of a merge was interrupted.")
        self._results[key] = None if passed else Failure(text.rstrip("."), output)
        return self._results[key]
