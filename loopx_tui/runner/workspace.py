"""The owner's own checkout as the place of a cycle, with checkpoints to tell what changed."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path

from loopx_kernel import Project, Refusal
from loopx_kernel.capabilities.runs.cycles import Assignment
from loopx_kernel.capabilities.runs.records import Outcome, Run
from loopx_kernel.capabilities.runs.views import Demands
from loopx_kernel.core.model.records import Todo
from loopx_kernel.system.survey import FINE_TICK_NS, Stamps, stamps_of
from loopx_tui import user_files
from loopx_tui.runner import lapses
from loopx_tui.runner.checkpoints import Checkpoints
from loopx_tui.runner.ledger import Ledger, Look
from loopx_tui.runner.place import SEEDS, STATE, Place
from loopx_tui.runner.sandbox import sandboxed
from loopx_tui.runner.unwatched import Finder, Unwatched


class Workspace(Place):
    def __init__(self, project: Project, run: Run) -> None:
        if refusal := project.as_owner().run_views.wrong_folder(run.workdir):
            raise refusal
        super().__init__(project, run, run.workdir)
        self._root = project.root
        self._finder = Finder(self.folder)
        self._open_checkpoints()

    def _open_checkpoints(self) -> None:
        self.checkpoints = Checkpoints(self._root, self.folder, [STATE, *self.guarded])
        self.survey, self._sources = self.checkpoints.survey, self.checkpoints.rule_sources
        self.ledger = Ledger(self._root, self.checkpoints)
        self._watched: Collection[str] = ()

    @property
    def environment(self) -> dict[str, str]:
        return dict(os.environ)

    def confine(self, argv: Sequence[str]) -> list[str]:
        return sandboxed(argv, self.folder, self.guarded) if self.is_sandboxed else list(argv)

    def _seed(self) -> None:
        self.survey.stamps()  # Raises if git refuses the checkout, before anything is written.
        for name, text in SEEDS.items():
            if user_files.create(Path(self.folder, name), text.encode()):
                self.survey.expire()

    def patch(self, work: Assignment) -> str:
        """The todo's diff, without what other todos or the owner changed between its cycles."""
        pairs = ((start, end or self.checkpoint) for start, end in work.stretches)
        return "".join(self.checkpoints.patch(start, end) for start, end in pairs if start != end)

    def begin(self, todo: Todo) -> str:
        self._seed()
        return self.take_baseline()

    def take_baseline(self) -> str:
        """Take the checkpoint that a cycle starts from, reusing the last look if it is
        still valid.
        """
        if lapses.forget(self._root):
            self.survey.expire()
        stamps = self.checkpoints.stamps()
        self.ledger.made = {name: made for name, made in self.ledger.made.items() if name in stamps}
        self.checkpoint = self.checkpoints.take(stamps)
        self._note(self.checkpoint, stamps, self._finder.unwatched(stamps))
        return self.checkpoint

    def end(self) -> None:
        if self.checkpoint:
            self.checkpoints.prune_if_due(self._project.as_owner().run_views.wanted_checkpoints)
        else:  # The checkpoints could not be compared, so open them afresh.
            self._open_checkpoints()

    def look_again(self) -> None:
        self.survey.expire()
        stamps = self.checkpoints.stamps(self._watched)
        self.checkpoint = self.checkpoints.take(stamps)
        self._note(self._look.baseline, stamps, self._finder.unwatched(stamps))

    def take_over(self, baseline: str) -> None:
        """Go on from a dead runner's last look at the folder, or else from the baseline."""
        if self.ledger.look is None or self.ledger.look.baseline != baseline:
            nothing = Unwatched(frozenset(), frozenset())
            stamps = self.checkpoints.stamps()
            rules = self._sources.read([*stamps, *self._finder.unwatched(stamps).files])
            self.ledger.look = Look(baseline, baseline, 0, frozenset(), nothing, rules)
        self._watched = self.checkpoints.versions(self._look.checkpoint).keys()

    def _before_the_crash(self, name: str) -> bytes | None:
        look, lapse = self._look, lapses.noted(self._root)
        may_be_the_owners = lapse and self._status(name).st_ctime_ns > lapse.alive_ns
        if may_be_the_owners or not look.at_ns:
            return None
        versions = self.checkpoints.versions(look.checkpoint)
        return self.checkpoints.read(versions[name]) if name in versions else None

    @property
    def _look(self) -> Look:
        assert self.ledger.look is not None
        return self.ledger.look

    def _note(self, baseline: str, stamps: Stamps, unwatched: Unwatched) -> None:
        rules = self._sources.read([*self._finder.ignore_files, *unwatched.files])
        unreadable = frozenset(self.checkpoints.unreadable)
        look = Look(baseline, self.checkpoint, time.time_ns(), unreadable, unwatched, rules)
        self._watched, self.ledger.look = stamps, look
        self.ledger.save()

    def _compare(self, demands: Demands, role: str) -> Outcome | None:
        is_forbidden = partial(self._is_forbidden, demands, role)
        look = self._look
        stamps, unwatched = self._survey(is_forbidden)
        self.checkpoint = self.checkpoints.take(stamps)
        changed = self.checkpoints.changed(look.checkpoint, self.checkpoint)
        doubted: set[str] = set()
        if lapse := lapses.noted(self._root):  # Read last, in case the lapse began during the look.
            moments = self._times_of(changed, lapse)
            changed = {name: changed[name] for name in changed if moments[name] <= lapse.ended_ns}
            # If the runner never looked, no change is known to be the worker's.
            doubted = {name for name in changed if moments[name] > lapse.alive_ns or not look.at_ns}
        moves = self.checkpoints.moves(look.checkpoint, self.checkpoint, changed)
        may_have_moved = look.unwatched.has_lost_any(unwatched, self.folder)
        self.ledger.enter(changed, doubted, moves, lambda n: self._was_there(n, may_have_moved))
        names = set(filter(is_forbidden, changed))
        if not (names := names - self._outputs_among(names, demands, role)):
            self._note(look.baseline, stamps, unwatched)
            return None
        self.ledger.save()  # Save with the old look, so that a crash now loses no trespass.
        moved = {moves[name] for name in names if name in moves} - names
        return self._trespass(names, moved, doubted, demands.write_scope, role)

    def _survey(self, is_forbidden: Callable[[str], bool]) -> tuple[Stamps, Unwatched]:
        """The files that count under the ignore rules that the process began with, and the rest."""
        look = self._look
        try:
            stamps = self.checkpoints.stamps(self._watched)
        except Refusal:  # Breaking the repository hides nothing: new files are found below.
            stamps = stamps_of(self.folder, self._watched)
        brought_to_light = set()
        for name in (
            () if stamps is self._watched else filterfalse(self._watched.__contains__, stamps)
        ):
            if name in look.unwatched.files or (
                look.unwatched.may_hold(name)
                and self._status(name).st_ctime_ns < look.at_ns - FINE_TICK_NS
            ):
                brought_to_light.add(name)
        if brought_to_light:
            stamps = {name: stamps[name] for name in stamps.keys() - brought_to_light}
        unwatched = self._finder.unwatched(stamps)
        suspects = filter(is_forbidden, look.unwatched.gained(unwatched, self.folder))
        hidden = look.rules.not_ignoring(suspects, self.checkpoints.git_folder)
        return stamps | stamps_of(self.folder, hidden) if hidden else stamps, unwatched

    def _was_there(self, name: str, may_have_moved: bool) -> bool:
        """Whether a file that is new to the checkpoints may have existed before, outside them."""
        look = self._look
        if name in look.unreadable or look.unwatched.may_hold(name):
            return True
        return may_have_moved and self._status(name).st_mtime_ns < look.at_ns

    def _times_of(self, changed: Collection[str], lapse: lapses.Lapse) -> dict[str, int]:
        moments = {name: self._status(name).st_ctime_ns for name in changed}
        gone = {name for name in changed if not os.path.lexists(f"{self.folder}/{name}")}
        # A deletion has only its folder's mtime, which any later change advances.
        moments |= {name: min(moments[name], lapse.ended_ns) for name in gone}
        return moments | dict.fromkeys(gone.intersection(lapse.files), lapse.ended_ns + 1)

    def _status(self, name: str) -> os.stat_result:
        """Stat the file, or if it is gone, the nearest folder above it."""
        for path in (Path(self.folder, name), *Path(self.folder, name).parents):
            with suppress(OSError):
                return path.lstat()
        raise FileNotFoundError(name)

    def _diff(self, names: list[str]) -> str:
        return self.checkpoints.diff(self._look.checkpoint, self.checkpoint, names)
