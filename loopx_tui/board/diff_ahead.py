"""What the board does in idle moments, so that a diff opens at once."""

from functools import partial
from importlib import import_module

from textual.timer import Timer

from loopx_kernel import Refusal, Session
from loopx_kernel.capabilities.board.records import Card
from loopx_tui.board.base_app import BaseApp

_REST_SECONDS = 0.2


class DiffAhead:
    def __init__(self, app: BaseApp) -> None:
        self._app = app
        self._timer: Timer | None = None
        self._is_loaded = False
        self._noticed: tuple[int, str | None] | None = None

    def notice(self, card: Card | None) -> None:
        """Note the card under the cursor. If the cursor stays, read its change in advance."""
        change = card.change if card else None
        key = (card.todo.number, change.tree) if card and change else None
        if key == self._noticed:
            return
        self._noticed = key
        if self._timer:
            self._timer.stop()
        if key and change:
            number = key[0] if change.files and change.state != "working" else None
            start = partial(self._app.start, partial(self._prepare, number))
            self._timer = self._app.set_timer(_REST_SECONDS, lambda: bool(start()))

    async def _prepare(self, number: int | None) -> None:
        if number is not None or not self._is_loaded:
            self._is_loaded = True
            await self._app.link.apart(partial(self._read, number=number))

    def _read(self, session: Session, number: int | None) -> None:
        for module in ("dialogs.card_forms", "goal_actions", "dialogs.diff.screen"):
            import_module(f"loopx_tui.board.{module}")
        from loopx_tui.services.diffs import files, standing, syntax
        from loopx_tui.services.diffs.review import Review

        syntax.prepare()
        if number is None:
            return
        try:
            review = Review.open(session, standing.read(session, number))
            files.load(review.first_files())
        except Refusal:  # Opening it will say what is wrong.
            return
        self._app.link.read_ahead = {number: review}
