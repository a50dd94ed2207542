"""The folder in which a cycle works, and what may change there."""

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.cycles import Assignment
from loopx_kernel.capabilities.runs.records import UNKNOWN_FILES, Cycle, Outcome, Run
from loopx_kernel.capabilities.runs.views import Demands
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.rules.scope import allows
from loopx_kernel.system.files import paths_in
from loopx_kernel.system.git import git
from loopx_kernel.system.survey import Survey
from loopx_tui import user_files
from loopx_tui.runner.engines import SANDBOXED
from loopx_tui.runner.plan_watch import PlanWatch
from loopx_tui.runner.sandbox import CONTROL_PATHS, HOSTS_SETTINGS, PLAN, RUBRIC
from loopx_tui.runner.transcripts import clipped

STATE = "STATE.md"

SEEDS = {
    STATE: """# State

Each worker starts with no memory but this file. Keep it short and true.

## Done

## Next

## Worth knowing
""",
    RUBRIC: """# Rubric

The critic passes a todo only if all of these hold. Make them your own; workers may not.

1. The todo is finished, not begun: nothing in it is stubbed, faked or left for later.
2. The work does what the todo and the plan ask, and nothing else has been broken.
3. New behaviour is tested where the project has tests, and no test was weakened or removed.
4. The change is no larger than it needs to be, and follows the project's conventions.
5. STATE.md says truthfully what is done and what is left.
""",
}
_DOUBTED = (
    "These changed after the runner had stopped, when its worker may still have been running. "
    "They may be your own work, so a rejection will not touch them."
)
_QUOTED_CHARACTERS = 32_000
_LISTED_NAMES = 50
_NUMBER = re.compile(r"\d+")  # A report's name may hold a time or a process id.
_MOUNT_POINT = stat.S_IFREG | 0o444


class Overtaken(Exception):
    """Another agent had the todo while the place was made ready, so its files are out of date."""


class Place(ABC):
    """The owner's checkout, or a worktree. Each cycle lies between a `begin` and an `end`."""

    survey: Survey
    """Tracks changes to the files. The kernel's proofs use it too."""

    def __init__(self, project: Project, run: Run, folder: str) -> None:
        self._project, self.folder = project, folder
        self.copies = Path(project.state_folder, "replaced")
        """The folder for copies of removed or overwritten files."""
        self.plan = run.plan_path or PLAN
        self.guarded = guarded_in(run)
        """The plan and rubric. The work is judged by them, so no cycle may change them."""
        self.is_sandboxed = run.settings.engine in SANDBOXED
        self.checkpoint = ""
        """The latest checkpoint. Empty if none matches the files as they are."""
        self.forked_at: float | None = None
        """When a worktree took the branch's files. It lacks whatever landed later."""

    @property
    def protected(self) -> tuple[str, ...]:
        """The paths that a sandbox keeps read-only.

        A host's sandbox cannot protect a missing nested one.
        """
        absent = [p for p in CONTROL_PATHS if "/" in p and not Path(self.folder, p).exists()]
        return (*(path for path in CONTROL_PATHS if path not in absent), *self.guarded)

    @property
    @abstractmethod
    def environment(self) -> dict[str, str]:
        """All the variables that a worker or a critic starts from."""

    @abstractmethod
    def confine(self, argv: Sequence[str]) -> list[str]:
        """Wrap the check, in the sandbox if the worker had one."""

    def for_later_workers(self, words: str) -> str:
        """An agent's words, as they should be passed on."""
        return words

    @abstractmethod
    def begin(self, todo: Todo) -> str:
        """Make the files ready, just before the todo is claimed. Returns the cycle's baseline."""

    def on_claim(self) -> None:  # noqa: B027
        """Called inside the write that claims the todo, which saves a commit."""

    def on_start(self) -> None:  # noqa: B027
        """Called once the claim is stored, before any process starts."""

    @abstractmethod
    def end(self) -> None:
        """Called after the cycle has ended, or its claim was refused."""

    @abstractmethod
    def look_again(self) -> None:
        """Called after a wait within a cycle, so that edits made meanwhile are not blamed on it."""

    @abstractmethod
    def patch(self, work: Assignment) -> str:
        """All that the todo has changed, in this cycle and in earlier ones."""

    @abstractmethod
    def _compare(self, demands: Demands, role: str) -> Outcome | None: ...

    @abstractmethod
    def _diff(self, names: list[str]) -> str:
        """The diff of what the latest process did to these files."""

    @abstractmethod
    def _before_the_crash(self, name: str) -> bytes | None:
        """The file as a dead runner's worker found it. None if the owner may have edited it too."""

    def take_stock_of_crash(self, cycle: Cycle) -> Outcome | None:
        """Do what a dead runner would have done once its worker had ended."""
        owner = self._project.as_owner()
        self.clear_mount_points(cycle.started_at)
        with suppress(OSError, Refusal):  # Then a tick is judged like any other edit.
            PlanWatch(owner, cycle.todo, self.folder, self._before_the_crash).take_ticks_out()
        return self.take_stock(owner.run_views.demands(cycle), "worker")

    def take_stock(self, demands: Demands, role: str) -> Outcome | None:
        """Note what the worker, check or critic did, and return its trespass."""
        try:
            return self._compare(demands, role)
        except (OSError, Refusal) as error:
            self.checkpoint = ""
            return not_compared(error)

    def has(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.folder, name))

    def clear_mount_points(self, since: float) -> None:
        """Remove the empty, read-only files that a host's sandbox leaves when it is killed.

        It makes one for each missing path that it protects, and one of those may be the plan.
        """
        paths = [os.path.join(self.folder, name) for name in self.guarded]
        for inner in ("", *HOSTS_SETTINGS):
            paths += paths_in(os.path.join(self.folder, inner))
        for path in paths:
            with suppress(OSError):
                file = os.lstat(path)
                if (file.st_mode, file.st_size) == (_MOUNT_POINT, 0) and file.st_mtime >= since:
                    user_files.replace(Path(path), None, self.copies)

    def rubric(self) -> str:
        with open(
            os.path.join(self.folder, RUBRIC), encoding="utf-8-sig", errors="replace"
        ) as file:
            text = file.read(_QUOTED_CHARACTERS + 1)
        return text if len(text) <= _QUOTED_CHARACTERS else f"(Too long to quote. Read {RUBRIC}.)"

    def _is_forbidden(self, demands: Demands, role: str, name: str) -> bool:
        is_in_scope = name == STATE or allows(demands.write_scope, name)
        return role == "critic" or self._is_off_limits(name) or not is_in_scope

    def _outputs_among(self, names: set[str], demands: Demands, role: str) -> set[str]:
        """The names that are approved build outputs.

        Only the check may rewrite one that git tracks.
        """
        shapes = {_NUMBER.sub("0", name) for name in demands.outputs}
        found = {n for n in names if _NUMBER.sub("0", n) in shapes and not self._is_off_limits(n)}
        if found:
            tracked = os.fsdecode(git(self.folder, "ls-files", "-z").output).split("\0")
            found -= set(tracked).difference(demands.outputs if role == "check" else ())
        return found

    def _trespass(
        self, names: set[str], moved: set[str], doubted: set[str], scope: Sequence[str], role: str
    ) -> Outcome:
        guarded = sorted(names.intersection(self.guarded))
        every, diff = names | moved, self._diff(guarded) if guarded else ""
        if guarded:
            why = "The plan or rubric changed."
        elif role == "critic":
            why = "Files changed while the critic was grading them, so its verdict does not count."
        else:
            why = (
                f"These are outside the write scope ({', '.join(scope) or 'the project'}), or are "
                "an agent host's settings. Files that git ignored beforehand do not count."
            )
        groups = {why: names, "These were moved there.": moved, _DOUBTED: doubted & every}
        parts = [f"{heading}\n{listed(sorted(its))}" for heading, its in groups.items() if its]
        is_special = moved or doubted or any(map(self._is_off_limits, names))
        return Outcome(
            "trespass",
            clipped("\n\n".join(parts), 8_000),
            trespasses=tuple(sorted(every)),
            stops_goal=bool(guarded),
            is_checks_doing=role == "check" and not is_special,
            output=clipped(diff, 8_000),
        )

    def _is_off_limits(self, name: str) -> bool:
        # A check's sandbox cannot make read-only a settings file that is not there yet.
        is_control = any(f"{name}/".startswith(f"{path}/") for path in CONTROL_PATHS)
        return name in self.guarded or (self.is_sandboxed and is_control)


def guarded_in(run: Run) -> list[str]:
    """The plan and the rubric, and the files that they are links to."""
    names = {PLAN, RUBRIC, run.plan_path or PLAN}
    return sorted(names | {target for name in names if (target := _target(run.workdir, name))})


def _target(folder: str, name: str) -> str | None:
    """The file that a link leads to, if that is in the folder too."""
    target = os.path.relpath(os.path.realpath(os.path.join(folder, name)), folder)
    return None if target.startswith("../") else target


def not_compared(error: Exception) -> Outcome:
    """The outcome when the files cannot be compared. Any may have changed, so it is a trespass."""
    notes = "The files could not be compared with their checkpoint, which may have been deleted."
    return Outcome("trespass", notes, trespasses=UNKNOWN_FILES, output=str(error))


def listed(names: Sequence[str]) -> str:
    lines = [f"- {name}" for name in names[:_LISTED_NAMES]]
    if len(names) > _LISTED_NAMES:
        lines.append(f"- and {len(names) - _LISTED_NAMES:,} more")
    return "\n".join(lines)
