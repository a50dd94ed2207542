"""The keys that leave marks and comments on a change."""

from collections.abc import Callable

from loopx_kernel.capabilities.looks.records import Comment, Spot
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.diff.layout import TITLE, Place
from loopx_tui.board.dialogs.diff.pane import Pane
from loopx_tui.board.dialogs.diff.writing import CommentDialog
from loopx_tui.services.diffs.review import Review


class Annotating:
    def __init__(
        self, app: BaseApp, pane: Pane, say: Callable[[str], None], lay_out: Callable[[], None]
    ) -> None:
        self._app, self._pane, self._say, self._lay_out = app, pane, say, lay_out
        self._deleted: list[Comment] = []

    @property
    def _review(self) -> Review:
        return self._pane.rows.review

    async def do_reviewed(self) -> None:
        """Marking a file folds it, and goes on to the next that has no mark."""
        review, file, number = self._review, self._pane.file, self._pane.cursor.file
        todo, is_marking = review.standing.todo.number, not (file and review.is_reviewed(file))
        if file:
            version = file.version if is_marking else None
            self._pane.go(Place(number))
            review.fold(file, None)
            await self._app.write(lambda s: s.in_goal(None).looks.mark(todo, file.name, version))
            self._lay_out()
        onward = (*range(number + 1, len(review.files)), *range(number))
        left = next((n for n in onward if not review.is_reviewed(review.files[n])), None)
        if is_marking and left is not None and review is self._review:
            self._pane.go_to_file(left)
        elif is_marking and file:
            self._say("Every file is reviewed.")

    def do_select_lines(self) -> None:
        pane = self._pane
        pane.selected_from = (
            None if pane.selected_from or pane.cursor.piece == TITLE else pane.cursor
        )
        pane.redraw()

    async def do_comment(self) -> None:
        comment = None if self._pane.selected_from else self._pane.row.comment
        comment = comment if comment and comment.sent_at is None else None
        spot = comment.spot if comment else self._pane.spot()
        self._pane.selected_from = None
        self._pane.redraw()
        await self._app.push_screen(CommentDialog(self._review.standing.todo, spot, comment))

    async def do_comment_on_all(self) -> None:
        await self._app.push_screen(CommentDialog(self._review.standing.todo, Spot()))

    async def do_delete_comment(self) -> None:
        comment, todo = self._pane.row.comment, self._review.standing.todo.number
        if comment is None or comment.sent_at is not None:
            return self._say("There is no unsent comment under the cursor.")
        await self._app.write(
            lambda s: s.in_goal(None).looks.comment(todo, "", instead_of=comment.id)
        )
        self._deleted.append(comment)
        return self._say(
            f"Deleted the comment. {self._app.keymap.label('restore_comment')} brings it back."
        )

    async def do_restore_comment(self) -> None:
        if not self._deleted:
            return self._say("There is no deleted comment to bring back.")
        (_, text, _, spot), todo = self._deleted.pop(), self._review.standing.todo.number
        await self._app.write(lambda s: s.in_goal(None).looks.comment(todo, text, spot))
        return self._say("")
