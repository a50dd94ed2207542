"""The owner's marks and comments on a change. They log no event, as they are drafts until sent."""

import os
from collections.abc import Iterable

from loopx_kernel.capabilities.changes import checkouts
from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.looks import store
from loopx_kernel.capabilities.looks.records import Look, Notes, Spot
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import TodoRef
from loopx_kernel.core.model.refusals import NotFound
from loopx_kernel.core.model.secrets import mask_output
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.system.merging import Diff
from loopx_kernel.system.repository import Repository

ANNOTATE = Act("mark or comment on a change")


class Looks(Operators):
    def _todo(self, ref: TodoRef) -> int:
        self.tx.require(ANNOTATE)
        return self.tx.todo(ref).number

    def notes(self, ref: TodoRef) -> Notes:
        with self.tx.project.reading():
            db, todo = self.db, self._todo(ref)
            sent_at = store.last_sent_at(db, todo)
            return Notes(
                store.looks(db, todo),
                store.reviewed(db, todo),
                store.comments(db, todo, None),
                [] if sent_at is None else store.comments(db, todo, sent_at),
            )

    def trespass(self, ref: TodoRef) -> tuple[Diff, frozenset[str]]:
        """The diff of the cycle behind a trespass gate, and the files that it should not have
        changed.
        """
        with self.tx.project.reading():
            gate = self.tx.gate(self._todo(ref))
            found = store.trespass(self.db, gate.number)
        if found is None:
            raise NotFound("no_change", f"{gate.name} has no diff to show.", subject=gate.id)
        before, after, paths = found
        # A run in place has its own repository of checkpoints, since the project may have none.
        folder = os.path.join(self.tx.project.state_folder, "checkpoints")
        repository = Repository(folder, folder, folder, "")
        if any(repository.attempt("cat-file", "-e", tree)[0] for tree in (before, after)):
            repository = checkouts.repository_at(self.tx)
        diff = Diff(repository, before, after)
        return diff, frozenset(repository.prefix + path for path in paths)

    @operator
    def record(self, ref: TodoRef, base: str, tree: str, unread: Iterable[str] = ()) -> None:
        """Record that the owner opened this version of the change. Files read earlier stay read."""
        todo, left = self._todo(ref), set(unread)
        for earlier in store.looks(self.db, todo):
            if earlier.tree == tree:
                left.intersection_update(earlier.unread)
        tree, base = inputs.name(tree, "tree"), inputs.name(base, "base")
        change = changes.find(self.tx, todo)
        has_ended = change and change.state != "working" and change.tree == tree
        turn = self.tx.todo(todo).last_turn if has_ended else None
        store.put_look(self.db, todo, Look(tree, base, self.tx.now, tuple(sorted(left))), turn)

    @operator
    def mark(self, ref: TodoRef, path: str, version: str | None) -> None:
        """Mark a file as reviewed at this version, or with None take the mark off."""
        store.set_reviewed(self.db, self._todo(ref), path, version)

    @operator
    def comment(
        self, ref: TodoRef, text: str, spot: Spot | None = None, *, instead_of: int | None = None
    ) -> int | None:
        """Save a draft comment and return its id. Empty text removes the comment `instead_of`."""
        todo, text, spot = self._todo(ref), inputs.body(text, "comment"), spot or Spot()
        if not text:
            if instead_of is not None:
                store.remove_comment(self.db, todo, instead_of)
            return None
        if instead_of is not None and store.reword(self.db, todo, instead_of, text):
            return instead_of
        inputs.body(spot.quote, "quoted text")
        spot = spot._replace(quote=mask_output(spot.quote))
        return store.add_comment(self.db, todo, text, spot, self.tx.now)

    @operator
    def note_sent(self, ref: TodoRef, comments: Iterable[int]) -> None:
        """Mark comments as sent. Call it in the transaction that sends them."""
        store.set_sent(self.db, self._todo(ref), list(comments), self.tx.now)
