"""The folder that a run works in: the files that are its memory, and what may change there."""

import os
import re
import stat
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.records import UNKNOWN_FILES, Outcome, Run
from loopx_kernel.capabilities.runs.views import Demands
from loopx_kernel.core.rules.scope import allows
from loopx_kernel.system.files import paths_in
from loopx_kernel.system.git import git
from loopx_kernel.system.survey import Stamps, stamps_of
from loopx_tui import user_files
from loopx_tui.runner import lapses
from loopx_tui.runner.checkpoints import Checkpoints
from loopx_tui.runner.engines import SANDBOXED
from loopx_tui.runner.ledger import Ledger, Look
from loopx_tui.runner.sandbox import CONTROL_PATHS, HOSTS_SETTINGS, PLAN, RUBRIC
from loopx_tui.runner.transcripts import clipped
from loopx_tui.runner.unwatched import RuleSources, Unwatched, unwatched_in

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
_DOUBTED = (
    "These changed after the runner had stopped, when its worker may still have been running. "
    "They may be your own work, so a rejection will not touch them."
)
_QUOTED_CHARACTERS = 32_000
_LISTED_NAMES = 50
_NUMBER = re.compile(r"\d+")  # A report's name may hold a time or a process id.
_MOUNT_POINT = stat.S_IFREG | 0o444
# A file's times come from a clock that lags the true one.
_LAG_NS = 20 * 10**6


class Workspace:
    def __init__(self, project: Project, run: Run) -> None:
        if refusal := project.as_owner().run_views.wrong_folder(run.workdir):
            raise refusal
        self._root, self.folder = project.root, run.workdir
        self.copies = Path(project.state_folder, "replaced")
        """Where what is removed or overwritten is kept."""
        self.plan = run.plan_path or PLAN
        names = {PLAN, RUBRIC, self.plan}
        self.guarded = sorted(names | {name for name in map(self._target, names) if name})
        """What the work is judged by, so no cycle may change it."""
        self.protected = (*CONTROL_PATHS, *self.guarded)
        """What a sandbox keeps read-only."""
        self.is_sandboxed = run.settings.engine in SANDBOXED
        self.checkpoints = Checkpoints(project.root, self.folder, [STATE, *self.guarded])
        self.ledger = Ledger(project.root, self.checkpoints)
        self._sources = RuleSources(self.folder)
        self._watched: Collection[str] = ()
        self.checkpoint = ""
        """The latest. Empty if the files could not be compared."""

    def has(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.folder, name))

    def seed(self) -> None:
        self.checkpoints.survey.stamps()  # A checkout that git refuses is not written to.
        for name, text in _SEEDS.items():
            with suppress(FileExistsError), open(os.path.join(self.folder, name), "x") as file:
                file.write(text)
                self.checkpoints.survey.expire()

    def clear_mount_points(self, since: float) -> None:
        """Remove the empty, read-only files that a host's sandbox leaves when it is cut short.

        It makes one for each absent path that it protects, and one of them may be the plan.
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

    def changed_since(self, before: str) -> list[str]:
        try:
            return list(self.checkpoints.changed(before, self.checkpoint))
        except OSError:
            return ["(not known: the earlier checkpoints have been deleted)"]

    def begin(self) -> str:
        """Returns a cycle's baseline. The survey's last look will do, if it still stands."""
        if lapses.forget(self._root):
            self.checkpoints.survey.expire()
        stamps = self.checkpoints.stamps()
        self.ledger.made = {name: made for name, made in self.ledger.made.items() if name in stamps}
        self.checkpoint = self.checkpoints.take(stamps)
        self._note(self.checkpoint, stamps, unwatched_in(self.folder, stamps))
        return self.checkpoint

    def look_again(self) -> None:
        """After a wait within a cycle, since what changed meanwhile is not the cycle's doing."""
        self.checkpoints.survey.expire()
        stamps = self.checkpoints.stamps(self._watched)
        self.checkpoint = self.checkpoints.take(stamps)
        self._note(self._look.baseline, stamps, unwatched_in(self.folder, stamps))

    def take_over(self, baseline: str) -> None:
        """Go on from a dead runner's last look at the folder, or else from the baseline."""
        if self.ledger.look is None or self.ledger.look.baseline != baseline:
            nothing = Unwatched(frozenset(), frozenset())
            stamps = self.checkpoints.stamps()
            rules = self._sources.read([*stamps, *unwatched_in(self.folder, stamps).files])
            self.ledger.look = Look(baseline, baseline, 0, frozenset(), nothing, rules)
        self._watched = self.checkpoints.versions(self._look.checkpoint).keys()

    @property
    def _look(self) -> Look:
        assert self.ledger.look is not None
        return self.ledger.look

    def _note(self, baseline: str, stamps: Stamps, unwatched: Unwatched) -> None:
        rules = self._sources.read([*stamps, *unwatched.files])
        unreadable = frozenset(self.checkpoints.unreadable)
        look = Look(baseline, self.checkpoint, time.time_ns(), unreadable, unwatched, rules)
        self._watched, self.ledger.look = stamps.keys(), look
        self.ledger.save()

    def take_stock(self, demands: Demands, role: str) -> Outcome | None:
        """Checkpoint what the worker, check or critic did, and return its trespass."""
        try:
            return self._compare(demands, role)
        except (OSError, Refusal) as error:
            self.checkpoint = ""
            return not_compared(error)

    def _compare(self, demands: Demands, role: str) -> Outcome | None:
        def is_forbidden(name: str) -> bool:
            is_in_scope = name == STATE or allows(demands.write_scope, name)
            return role == "critic" or self._is_off_limits(name) or not is_in_scope

        look = self._look
        stamps, unwatched = self._survey(is_forbidden)
        self.checkpoint = self.checkpoints.take(stamps)
        changed = self.checkpoints.changed(look.checkpoint, self.checkpoint)
        doubted: set[str] = set()
        if lapse := lapses.noted(self._root):  # Only now, in case it came during that look.
            moments = self._times_of(changed, lapse)
            changed = {name: changed[name] for name in changed if moments[name] <= lapse.ended_ns}
            # With no look of the runner's own, nothing is known to be the worker's.
            doubted = {name for name in changed if moments[name] > lapse.alive_ns or not look.at_ns}
        moves = self.checkpoints.moves(look.checkpoint, self.checkpoint, changed)
        may_have_moved = look.unwatched.has_lost_any(unwatched, self.folder)
        self.ledger.enter(changed, doubted, moves, lambda n: self._was_there(n, may_have_moved))
        names = set(filter(is_forbidden, changed))
        if not (names := names - self._outputs_among(names, demands, role)):
            self._note(look.baseline, stamps, unwatched)
            return None
        self.ledger.save()  # With the look as it was, so that a crash now loses no trespass.
        moved = {moves[name] for name in names if name in moves} - names
        return self._trespass(names, moved, doubted, demands.write_scope, role)

    def _outputs_among(self, names: set[str], demands: Demands, role: str) -> set[str]:
        """Agents run the tests too, but only the check may rewrite an output that git tracks."""
        shapes = {_NUMBER.sub("0", name) for name in demands.outputs}
        found = {n for n in names if _NUMBER.sub("0", n) in shapes and not self._is_off_limits(n)}
        if found:
            tracked = os.fsdecode(git(self.folder, "ls-files", "-z").output).split("\0")
            found -= set(tracked).difference(demands.outputs if role == "check" else ())
        return found

    def _survey(self, is_forbidden: Callable[[str], bool]) -> tuple[Stamps, Unwatched]:
        """The files that count by the ignore rules that the process found, and the others."""
        look = self._look
        try:
            stamps = self.checkpoints.stamps(self._watched)
        except Refusal:  # Breaking the repository hides nothing: new files are found below.
            stamps = stamps_of(self.folder, self._watched)
        for name in stamps.keys() - self._watched:
            if name in look.unwatched.files or (
                look.unwatched.may_hold(name)
                and self._status(name).st_ctime_ns < look.at_ns - _LAG_NS
            ):
                del stamps[name]
        unwatched = unwatched_in(self.folder, stamps)
        suspects = filter(is_forbidden, look.unwatched.gained(unwatched, self.folder))
        hidden = look.rules.not_ignoring(suspects, self.checkpoints.git_folder)
        return stamps | stamps_of(self.folder, hidden), unwatched

    def _was_there(self, name: str, may_have_moved: bool) -> bool:
        """Whether a file that is new to the checkpoints may be one that they did not hold."""
        look = self._look
        if name in look.unreadable or look.unwatched.may_hold(name):
            return True
        return may_have_moved and self._status(name).st_mtime_ns < look.at_ns

    def _times_of(self, changed: Collection[str], lapse: lapses.Lapse) -> dict[str, int]:
        moments = {name: self._status(name).st_ctime_ns for name in changed}
        gone = {name for name in changed if not os.path.lexists(f"{self.folder}/{name}")}
        # A deletion has only its folder's time, which anything later moves on.
        moments |= {name: min(moments[name], lapse.ended_ns) for name in gone}
        return moments | dict.fromkeys(gone.intersection(lapse.files), lapse.ended_ns + 1)

    def _status(self, name: str) -> os.stat_result:
        """Of the file, or of the nearest folder above one that is gone."""
        for path in (Path(self.folder, name), *Path(self.folder, name).parents):
            with suppress(OSError):
                return path.lstat()
        raise FileNotFoundError(name)

    def _trespass(
        self, names: set[str], moved: set[str], doubted: set[str], scope: Sequence[str], role: str
    ) -> Outcome:
        guarded = sorted(names.intersection(self.guarded))
        before, every = self._look.checkpoint, names | moved
        diff = self.checkpoints.diff(before, self.checkpoint, guarded) if guarded else ""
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
        return name in self.guarded or (self.is_sandboxed and name.split("/")[0] in CONTROL_PATHS)

    def _target(self, name: str) -> str | None:
        """The file that a link leads to, if that is in the workspace too."""
        target = os.path.relpath(os.path.realpath(os.path.join(self.folder, name)), self.folder)
        return None if target.startswith("../") else target


def not_compared(error: Exception) -> Outcome:
    """Any file may have changed, so it counts as a trespass."""
    notes = "The files could not be compared with their checkpoint, which may have been deleted."
    return Outcome("trespass", notes, trespasses=UNKNOWN_FILES, output=str(error))


def listed(names: Sequence[str]) -> str:
    lines = [f"- {name}" for name in names[:_LISTED_NAMES]]
    if len(names) > _LISTED_NAMES:
        lines.append(f"- and {len(names) - _LISTED_NAMES:,} more")
    return "\n".join(lines)
