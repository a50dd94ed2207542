"""The frame that every dialog shares, and the two plainest ones."""

from collections.abc import Awaitable, Callable, Sequence

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

import loopx_styles
from loopx_kernel import Refusal
from loopx_tui.board.actions import DIALOG, GATE, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.canvas import Document, Hints
from loopx_tui.board.content import content
from loopx_tui.board.live import Handler, Hint, Live
from loopx_tui.services.drawing.lines import Line, literal, wrap


class Dialog(Live, ModalScreen[None]):
    """A titled frame round `body()`, over a line for what went wrong and a line of hints."""

    GROUPS: tuple[str, ...] = (DIALOG,)
    CSS_PATH = loopx_styles.sheet("dialogs")
    AUTO_FOCUS = ""
    app: BaseApp

    def __init__(self, title: str, *, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._frame = Vertical(id="frame")
        self._problem = Static(id="problem")
        self._hints = Hints(self.hints)
        self.is_busy = False
        self.retitle(title)

    def body(self) -> ComposeResult:
        """The dialog's widgets. The one whose id is `body` shrinks on a short screen."""
        raise NotImplementedError

    def foot(self) -> ComposeResult:
        """Widgets under the body that always stay in sight."""
        yield from ()

    def compose(self) -> ComposeResult:
        self.set_class(self.app.is_tall, "-tall")
        with self._frame:
            yield from self.body()
            with Vertical(id="foot"):
                yield from self.foot()
                yield self._problem
                yield self._hints

    def retitle(self, title: str) -> None:
        self._frame.border_title = content(literal(title))

    def complain(self, problem: str | Refusal) -> None:
        problem = self.app.explain(problem)
        if problem and self not in self.app.screen_stack:  # It was closed before the answer came.
            self.app.complain(problem)
        self._problem.update(content(problem and f"✗ {problem}"))
        self._problem.display = bool(problem)

    async def attempt(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run the work, ignoring repeated keys until it ends. A refusal keeps the dialog open."""
        if self.is_busy:
            return
        self.is_busy = True
        self.redraw_hints()
        try:
            await work()
        except Refusal as refusal:
            self.complain(refusal)
        finally:
            self.is_busy = False
            self.redraw_hints()

    def redraw_hints(self) -> None:
        self._hints.redraw()

    on_descendant_focus = on_descendant_blur = redraw_hints

    def hints(self) -> Sequence[Hint]:
        return [Hint("close")]

    def do_close(self) -> None:
        self.leave()

    def leave(self) -> None:
        if self.is_active:
            self.dismiss()

    def on_click(self, event: events.Click) -> None:
        if not self._frame.region.contains_point(event.screen_offset):
            self.do_close()


class Reader(Dialog):
    """Text to scroll through."""

    GROUPS: tuple[str, ...] = (DIALOG, MOVING)

    def __init__(
        self,
        title: str,
        write: Callable[[int], Sequence[Line]],
        *,
        follow: bool = False,
        classes: str = "",
    ) -> None:
        super().__init__(title, classes=classes)
        self.document = Document(write, follow=follow, id="body")

    def body(self) -> ComposeResult:
        yield self.document

    def rewrite(self) -> None:
        self.document.rewrite()
        self.redraw_hints()

    def hints(self) -> Sequence[Hint]:
        return [Hint("down up", "scroll"), Hint("close")]

    def performers(self) -> Sequence[object]:
        return (self, self.document)


class Confirm(Reader):
    """Asks before something that undo cannot take back."""

    GROUPS = (DIALOG, MOVING, GATE)

    def __init__(self, title: str, question: str, verb: str, go_ahead: Handler) -> None:
        super().__init__(title, lambda width: wrap(question, width), classes="narrow attention")
        self._verb, self._go_ahead = verb, go_ahead

    def hints(self) -> Sequence[Hint]:
        return [Hint("approve", self._verb), Hint("reject close", "go back")]

    def do_approve(self) -> object:
        self.leave()
        return self._go_ahead()

    def do_reject(self) -> None:
        self.leave()
