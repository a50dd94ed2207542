"""What the board shows in a folder that has no goal yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.screen import Screen

from loopx_tui.board.actions import ANYWHERE, GOAL
from loopx_tui.board.canvas import Canvas, empty_state
from loopx_tui.board.hints import Hint, Hints
from loopx_tui.board.live import Handler, Live
from loopx_tui.board.text import Line

if TYPE_CHECKING:
    from loopx_tui.board.app import BoardApp


class Welcome(Live, Screen[None]):
    GROUPS = (ANYWHERE, GOAL)
    app: BoardApp

    def compose(self) -> ComposeResult:
        yield Canvas(self._paint, id="welcome")
        yield Hints(self.hints)

    def _paint(self, width: int, height: int) -> list[Line]:
        message = self.app.loss or (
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
        from loopx_tui.board.dialogs.goal_forms import new_goal

        await self.app.push_screen(new_goal(self.app))

    def do_quit(self) -> None:
        self.app.exit()
