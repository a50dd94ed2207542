"""What the board shows in a folder that has no goal yet."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.screen import Screen

from loopx_tui.board.actions import ANYWHERE, GOAL
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.canvas import Canvas, Hints, empty_state
from loopx_tui.board.dialogs.goal_forms import new_goal
from loopx_tui.board.live import Handler, Hint, Live
from loopx_tui.services.drawing.lines import Line


class Welcome(Live, Screen[None]):
    GROUPS = (ANYWHERE, GOAL)
    app: BaseApp

    def __init__(self, loss: str) -> None:
        """`loss` is the message for a project that was deleted and can be restored."""
        super().__init__()
        self._loss = loss

    def compose(self) -> ComposeResult:
        yield Canvas(self._paint, id="welcome")
        yield Hints(self.hints)

    def _paint(self, width: int, height: int) -> list[Line]:
        message = self._loss or (
            f"There is no goal in {self.app.link.root} yet.\n\n"
            "A goal is an objective that agents work towards, card by card, within your budget.\n\n"
            "To see a board at work first, quit and run: loopx demo"
        )
        return empty_state(message, width, height) if self.is_active else []

    def on_screen_resume(self) -> None:
        self.query_one("#welcome", Canvas).redraw()

    on_screen_suspend = on_screen_resume

    def hints(self) -> Sequence[Hint]:
        return [Hint("new_goal", "start a goal", "enter"), Hint("quit")]

    def special_key(self, key: str) -> Handler | None:
        return self.do_new_goal if key == "enter" else None

    async def do_new_goal(self) -> None:
        await new_goal(self.app)

    def do_quit(self) -> None:
        self.app.exit()
