"""One version of a change under review: which files are shown, and the comments on them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from loopx_kernel import NotFound, Refusal, Session
from loopx_kernel.capabilities.changes.cautions import findings_in
from loopx_kernel.capabilities.looks.records import Comment, Look
from loopx_kernel.system.merging import Diff
from loopx_tui.services.change_phrases import SHARED
from loopx_tui.services.diffs.comments import as_text
from loopx_tui.services.diffs.files import USUAL_CONTEXT, File, in_order, load, reread
from loopx_tui.services.diffs.standing import Standing

_FILES_ON_A_SCREEN = 12


class Review:
    def __init__(self, standing: Standing, diff: Diff, whole: list[File]) -> None:
        self.diff, self.whole = diff, whole
        self.since: Look | None = None
        self.new: list[File] = []
        """The files that are new since the owner looked at an earlier version. See `since`."""
        self.shows_only_new = False
        self.alerts: dict[str, list[str]] = {}
        """Removed tests and changed test settings, by file."""
        self._has_alerts = False
        self.folds: dict[str, bool] = {}
        self.read: dict[str, str] = {}
        self._was_asked = False
        """Whether this version has waited for the owner's approval while they had it open."""
        self.update(standing)

    @classmethod
    def open(cls, session: Session, standing: Standing, earlier: Self | None = None) -> Self:
        """List the files without reading them. `earlier` is the review that the owner has open."""
        owner, number = session.in_goal(standing.todo.goal_id), standing.todo.number
        if standing.is_trespass:
            diff, paths = owner.looks.trespass(number)
            listed = [each for each in diff.listing() if {each.path, each.old_path} & paths]
            if not listed:
                raise NotFound("no_change", f"{standing.todo.name} has no diff to show.")
            return cls(standing, diff, in_order(File(diff, each) for each in listed))
        diff = owner.changes.diff(number)
        is_same = earlier and (diff.before, diff.after) == (earlier.diff.before, earlier.diff.after)
        if earlier and is_same and not earlier.is_outdated:
            return earlier
        review = cls(standing, diff, in_order(File(diff, each) for each in diff.listing()))
        looks = standing.notes.looks
        since = next((look for look in looks if look.tree != diff.after), None)
        review.shows_only_new = not any(k.tree == diff.after and not k.unread for k in looks)
        if earlier and earlier.standing.is_live:
            since, review.shows_only_new = earlier.since, earlier.shows_only_new
            review.folds, review.read = earlier.folds, earlier.read
        if since:
            with suppress(Refusal):  # If git has lost the earlier version, show the whole change.
                review._compare(since, owner.changes.diff(number, (since.base, since.tree)))
        review.shows_only_new &= review.since is not None
        return review

    def _compare(self, since: Look, news: Diff) -> None:
        news, unread = Diff(news.repository, news.before, self.diff.after), set(since.unread)
        again = [File(f.diff, f.change, was_unread=True) for f in self.whole if f.name in unread]
        names = {file.name for file in again}
        fresh = [f for each in news.listing() if (f := File(news, each)).name not in names]
        if (fresh or again) and len(again) < max(len(self.whole), 1):
            self.since, self.new = since, in_order(fresh + again)

    def read_like(self, earlier: Self) -> None:
        """Load the files with the context that the owner had opened in `earlier`, before replacing
        it.
        """
        if self is earlier:
            return
        opened = {file.name: file.context for file in earlier.files}
        load(self.files)
        for file in self.files:
            if (context := opened.get(file.name, USUAL_CONTEXT)) != USUAL_CONTEXT:
                file.context = context
                file.take(reread(file, context))
        self.find_alerts()

    def find_alerts(self) -> None:
        """Find weakened tests in the whole change, since that is what an approval covers."""
        if self._has_alerts:
            return
        found: dict[str, list[str]] = {}
        names = {file.change.path: file.name for file in self.whole}
        for finding in findings_in(self.diff):
            if finding.path in names:
                found.setdefault(names[finding.path], []).append(finding.detail)
        self.alerts, self._has_alerts = found, True

    @property
    def files(self) -> list[File]:
        return self.new if self.shows_only_new else self.whole

    @property
    def start(self) -> int:
        """The index of the first unfolded file. With no files, -1."""
        unfolded = (number for number, file in enumerate(self.files) if not self.is_folded(file))
        return next(unfolded, 0 if self.files else -1)

    def first_files(self) -> list[File]:
        """Enough files to fill a screen."""
        ahead = self.files[self.start : self.start + _FILES_ON_A_SCREEN]
        return [file for file in ahead if not self.is_folded(file)]

    def still_holds(self, standing: Standing) -> bool:
        """Whether opening it now would show the same files."""
        change, trees = standing.change, (self.diff.before, self.diff.after)
        is_same = change is not None and (change.base, change.tree) == trees
        return (
            is_same and not standing.is_live and standing.notes.looks == self.standing.notes.looks
        )

    @property
    def totals(self) -> tuple[int, int] | None:
        """Lines added and removed, once they are known."""
        if all(file.pieces is not None for file in self.files):
            return sum(f.added for f in self.files), sum(f.removed for f in self.files)
        change = self.standing.change
        is_recorded = change and change.tree == self.diff.after and not self.shows_only_new
        return (change.added, change.removed) if change and is_recorded else None

    # Following the store

    def update(self, standing: Standing) -> None:
        self.standing = standing
        self._was_asked |= standing.gate is not None
        self._comments: dict[str | None, list[Comment]] = {}
        for comment in standing.notes.comments:
            self._comments.setdefault(comment.spot.path, []).append(comment)

    @property
    def is_outdated(self) -> bool:
        """Whether a newer version has been recorded since this one was read, or is
        being worked on.
        """
        if self.standing.is_live:
            return self._was_asked and self.standing.gate is None
        change = self.standing.change
        return bool(change and change.tree != self.diff.after)

    @property
    def may_follow(self) -> bool:
        """Whether to reload by itself when the change moves on.

        Never once approval was asked for, or the owner could accept a version that they have not
        read.
        """
        return (self.standing.is_live or self.is_outdated) and not self._was_asked

    @property
    def caveats(self) -> list[str]:
        change = self.standing.change
        if change is None:
            return []
        # The owner's own comments are shown as comments.
        is_news = change.reason and change.reason != as_text(self.standing.notes.sent)
        # A review that the queue asked for says why before it gives the change's size.
        why = gate.context.partition(change.size)[0].strip() if (gate := self.standing.gate) else ""
        return list(filter(None, (why, SHARED * change.is_shared, change.reason * bool(is_news))))

    def comments_on(self, file: File) -> Sequence[Comment]:
        return self._comments.get(file.name, ())

    def loose_comments(self) -> list[Comment]:
        """The comments on the whole change, or on a file that is not shown."""
        names = {file.name for file in self.files} if self._comments else set()
        return [c for c in self.standing.notes.comments if c.spot.path not in names]

    # Marks and folds

    def is_reviewed(self, file: File) -> bool:
        return self.standing.notes.reviewed.get(file.name) == file.version

    def count_reviewed(self) -> int:
        return sum(map(self.is_reviewed, self.files)) if self.standing.notes.reviewed else 0

    def is_dull(self, file: File) -> bool:
        """Whether there is nothing to read beyond the file's title."""
        return bool(file.dullness) or file.pieces == []

    def is_folded(self, file: File) -> bool:
        is_folded = self.folds.get(file.name)
        return self.is_reviewed(file) or bool(file.dullness) if is_folded is None else is_folded

    def fold(self, file: File, is_folded: bool | None) -> None:
        """Fold or unfold a file. None goes back to the default for its kind and mark."""
        if is_folded is None:
            self.folds.pop(file.name, None)
        else:
            self.folds[file.name] = is_folded

    # What the next look will leave out

    def note_read(self, file: File) -> None:
        self.read[file.name] = file.version

    def unread(self) -> list[str]:
        """The files, among those new to the owner, whose end has not been on the screen."""
        return [
            file.name
            for file in (self.new if self.since else self.whole)
            if self.read.get(file.name) != file.version and not self.is_reviewed(file)
        ]
