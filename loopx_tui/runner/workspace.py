"""The folder that a run works in: the files that are its memory, and what may change there."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from loopx_kernel.model.runs import SANDBOXED_ENGINES, Cycle, Outcome, Run
from loopx_kernel.rules.scope import allows
from loopx_tui.runner.checkpoints import Checkpoints
from loopx_tui.runner.sandbox import CONTROL_PATHS, PLAN, RUBRIC
from loopx_tui.runner.transcripts import clipped

STATE = "STATE.md"

_SEEDS = {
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
_QUOTED_CHARACTERS = 32_000
_LISTED_NAMES = 50
_MOUNT_POINT = stat.S_IFREG | 0o444


class Workspace:
    def __init__(self, root: str, run: Run) -> None:
        self.folder = run.workdir
        self.plan = run.plan_path or PLAN
        names = {PLAN, RUBRIC, self.plan}
        self.guarded = sorted(names | {name for name in map(self._target, names) if name})
        """What the work is judged by, so no cycle may change it."""
        self.is_sandboxed = run.settings.engine in SANDBOXED_ENGINES
        self.checkpoints = Checkpoints(root, self.folder, [STATE, *self.guarded])

    @property
    def protected(self) -> tuple[str, ...]:
        """What a sandbox keeps read-only."""
        return (*CONTROL_PATHS, *self.guarded)

    def has(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.folder, name))

    def seed(self) -> None:
        for name, text in _SEEDS.items():
            with suppress(FileExistsError), open(os.path.join(self.folder, name), "x") as file:
                file.write(text)
                self.checkpoints.survey.expire()

    def clear_mount_points(self, since: float) -> None:
        """Remove the empty, read-only files that a host's sandbox leaves when it is cut short.

        It makes one for each absent path that it protects, and one of them may be the plan.
        """
        paths = [os.path.join(self.folder, name) for name in self.guarded]
        for folder in (self.folder, os.path.join(self.folder, ".claude")):
            with suppress(OSError):
                paths += [os.path.join(folder, name) for name in os.listdir(folder)]
        for path in paths:
            with suppress(OSError):
                file = os.lstat(path)
                if (file.st_mode, file.st_size) == (_MOUNT_POINT, 0) and file.st_mtime >= since:
                    os.unlink(path)

    def rubric(self) -> str:
        with open(
            os.path.join(self.folder, RUBRIC), encoding="utf-8-sig", errors="replace"
        ) as file:
            text = file.read(_QUOTED_CHARACTERS + 1)
        return text if len(text) <= _QUOTED_CHARACTERS else f"(Too long to quote. Read {RUBRIC}.)"

    def changed_since(self, before: str, now: str) -> list[str]:
        try:
            return self.checkpoints.changed(before, now)
        except OSError:
            return ["(not known: the earlier checkpoints have been deleted)"]

    def trespass(self, before: str, after: str, scope: Sequence[str] | None) -> Outcome | None:
        """The changes that were not allowed, if any. With no `scope`, none was."""
        changed = self.checkpoints.changed(before, after)
        names = [name for name in changed if scope is None or not self._allows(scope, name)]
        if not names:
            return None
        guarded = [name for name in names if name in self.guarded]
        diff = self.checkpoints.diff(before, after, guarded) if guarded else ""
        if guarded:
            why = "The plan or rubric changed."
        elif scope is None:
            why = "Files changed while the critic was grading them, so its verdict does not count."
        else:
            why = (
                f"These are outside the write scope ({', '.join(scope) or 'the project'}), or are "
                "an agent host's settings. Files that git ignores do not count."
            )
        notes = clipped(f"{why}\n{listed(names)}\n\n{diff}".strip(), 8_000)
        return Outcome("trespass", notes, trespasses=tuple(names), stops_goal=bool(guarded))

    def undo(self, cycle: Cycle) -> list[str]:
        """Put back the files of a trespass, except any that have been edited again since."""
        if cycle.checkpoint is None or not self.checkpoints.has(cycle.baseline):
            return []
        _, edited = self.checkpoints.compare(cycle.checkpoint)
        return self.checkpoints.restore(cycle.baseline, {*cycle.trespasses} - {*edited})

    def _allows(self, scope: Sequence[str], name: str) -> bool:
        # A check's sandbox cannot make read-only a settings file that is not there yet.
        is_control = self.is_sandboxed and name.split("/")[0] in CONTROL_PATHS
        return (
            name not in self.guarded and not is_control and (name == STATE or allows(scope, name))
        )

    def _target(self, name: str) -> str | None:
        """The file that a link leads to, if that is in the workspace too."""
        target = os.path.relpath(os.path.realpath(os.path.join(self.folder, name)), self.folder)
        return None if target.startswith("../") else target


def listed(names: Sequence[str]) -> str:
    more = [f"and {len(names) - _LISTED_NAMES:,} more"] * (len(names) > _LISTED_NAMES)
    return "\n".join(f"- {name}" for name in [*names[:_LISTED_NAMES], *more])
