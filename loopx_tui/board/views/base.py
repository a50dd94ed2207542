"""What a tab of the board is."""

from textual.widget import Widget

from loopx_kernel import Decision
from loopx_tui.board.actions import MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.live import Handler, Live


class View(Live, Widget):
    """Fills the space between the header and the footer. Only the one in sight reads and ticks."""

    GROUPS: tuple[str, ...] = (MOVING,)
    FILTERS = False
    """Whether it obeys the `/` filter, which is `app.search`."""
    app: BaseApp

    def chosen(self) -> list[int]:
        """The todos that an action on a card would be about."""
        return []

    @property
    def card_actions(self) -> CardActions:
        return CardActions(self.app, self.chosen)

    async def open(self, number: int) -> None:
        from loopx_tui.board.dialogs.detail import open_card

        await open_card(self.app, number)

    async def do_open(self) -> None:
        await self.open(self.card_actions.numbers[0])

    def highlighted_goal(self) -> Decision | None:
        """For a view whose cursor is on a goal, which need not be the open one."""
        return None

    def directed(self, action: str, handler: Handler | None) -> Handler | None:
        """Lets a view redirect an action to its highlighted row.

        By default the handler is unchanged.
        """
        return handler

    def redraw_hints(self) -> None:
        if self.app.board:
            self.app.board.redraw_hints()
