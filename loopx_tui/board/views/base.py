"""What a tab of the board is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.widget import Widget

from loopx_kernel import Decision
from loopx_tui.board.actions import MOVING
from loopx_tui.board.live import Handler, Live

if TYPE_CHECKING:
    from loopx_tui.board.app import BoardApp


class View(Live, Widget):
    """Fills the space between the header and the footer. Only the one in sight reads and ticks."""

    GROUPS: tuple[str, ...] = (MOVING,)
    FILTERS = False
    """Whether it obeys the `/` filter, which is `app.search`."""
    app: BoardApp

    def chosen(self) -> list[int]:
        """The todos that an action on a card would be about."""
        return []

    def highlighted_goal(self) -> Decision | None:
        """For a view whose cursor is on a goal, which need not be the open one."""
        return None

    def directed(self, action: str, handler: Handler | None) -> Handler | None:
        """The handler, or one that does the same for what is highlighted."""
        return handler

    def redraw_hints(self) -> None:
        if self.app.board:
            self.app.board.redraw_hints()

    def on_row_list_chosen(self) -> None:
        self.app.perform("open")
