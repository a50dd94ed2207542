"""Dialogs for a comment. Text is saved to the store as it is typed, so none is lost."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import TextArea

from loopx_kernel import Refusal, Session, Todo
from loopx_kernel.capabilities.looks.records import Comment, Spot
from loopx_kernel.core.model.text import plural, printable
from loopx_tui.board.actions import DIALOG, FORM
from loopx_tui.board.canvas import Document
from loopx_tui.board.content import content
from loopx_tui.board.dialogs.base import Dialog
from loopx_tui.board.dialogs.diff import rows
from loopx_tui.board.editor import edit
from loopx_tui.board.live import Handler, Hint
from loopx_tui.services.diffs import comments
from loopx_tui.services.drawing.lines import BLANK, Line, wrap

_QUOTE_TONES = {"+": "good", "-": "bad"}


class CommentDialog(Dialog):
    GROUPS = (DIALOG, FORM)

    def __init__(self, todo: Todo, spot: Spot, comment: Comment | None = None) -> None:
        super().__init__(f"✎ Comment on {rows.ending(comments.where(spot), 60)}", classes="comment")
        self._todo, self._spot = todo, spot
        self._comment_id = comment.id if comment else None
        self._kept = printable(comment.text) if comment else ""
        self._refused: str | None = None
        self._area = TextArea(self._kept, compact=True, highlight_cursor_line=False)
        self._area.placeholder = content("What should change, and why?")
        self._about = Document(self.about, id="body")

    def about(self, width: int) -> Sequence[Line]:
        quoted = self._spot.quote.split("\n") if self._spot.quote else []
        return [((text, _QUOTE_TONES.get(text[:1], "muted")),) for text in quoted]

    def body(self) -> ComposeResult:
        yield self._about

    def foot(self) -> ComposeResult:
        yield Horizontal(self._area, classes="field")

    def on_mount(self) -> None:
        self._area.move_cursor(self._area.document.end)
        self.set_focus(self._area)

    def hints(self) -> Sequence[Hint]:
        return [Hint("save", "keep", "enter"), *self.typing_hints(), Hint("close")]

    def typing_hints(self) -> Sequence[Hint]:
        return [Hint("new_line", "new line", "ctrl+j"), Hint("editor")]

    def special_key(self, key: str) -> Handler | None:
        if key in ("ctrl+j", "shift+enter", "alt+enter"):
            return self.do_new_line
        keys = {"pagedown": self._about.do_page_down, "pageup": self._about.do_page_up}
        return (keys | {"enter": self.do_save}).get(key)

    def redirects_keys(self, action: str) -> bool:
        return True

    def do_new_line(self) -> None:
        self._area.insert("\n")

    def do_editor(self) -> None:
        try:
            self._area.text = printable(edit(self.app, self._area.text))
        except Refusal as failure:
            self.complain(failure)

    def _keep(self) -> "Awaitable[None]":
        """Save the text.

        Writes run in order, so each has the comment id that the previous one got.
        """
        text = self._area.text

        def keep(session: Session) -> None:
            if text != self._kept:
                looks, number = session.in_goal(self._todo.goal_id).looks, self._todo.number
                self._comment_id = looks.comment(
                    number, text, self._spot, instead_of=self._comment_id
                )
                self._kept = text

        return self.app.link.write(keep)

    async def _keep_quietly(self) -> None:
        with suppress(Refusal):  # Closing the dialog tries again, and says what is wrong.
            await self._keep()

    def tick(self) -> None:
        if self._area.text != self._kept and not self.is_busy:
            self.app.start(self._keep_quietly)

    async def on_unmount(self) -> None:
        await self._keep_quietly()

    async def do_save(self) -> None:
        await self.attempt(self._keep_and_leave)

    async def _keep_and_leave(self) -> None:
        await self.app.written(self._keep())
        self.leave()

    async def do_close(self) -> None:  # type: ignore[override]
        """Save and close. If the store refuses the text, a second close discards it."""
        if (text := self._area.text) == self._refused:
            return self.leave()
        self._refused = text
        return await self.attempt(self._keep_and_leave)


class SendDialog(CommentDialog):
    """Shows the comments so far, and takes one more about the whole change."""

    def __init__(
        self,
        todo: Todo,
        title: str,
        outcome: str,
        earlier: Sequence[Comment],
        send: Callable[[], Awaitable[Handler | None]],
    ) -> None:
        """`send` may return what to do once the dialog has closed."""
        super().__init__(todo, Spot())
        self.retitle(title)
        self.set_classes("attention")
        self._outcome, self._earlier, self._send = outcome, earlier, send
        self._area.placeholder = content("Anything more?" if earlier else "Why?")

    def about(self, width: int) -> Sequence[Line]:
        lines = wrap(self._outcome, width, "muted")
        for comment in self._earlier:
            lines += [BLANK, *(r.line for r in rows.comment_rows(comment, width, quoting=True))]
        return lines

    def hints(self) -> Sequence[Hint]:
        send = f"send {plural(len(self._earlier), 'comment')}" if self._earlier else "send"
        return [Hint("save", send, "enter"), *self.typing_hints(), Hint("close", "not yet")]

    async def do_save(self) -> None:
        async def send() -> None:
            await self._keep()
            then = await self._send()
            self.leave()
            if then:
                await self.app.start(then)

        await self.attempt(send)
