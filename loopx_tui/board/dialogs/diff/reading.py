"""Fetches what the diff view is about to show, off the screen's thread."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.diff.layout import SUMMARY, TITLE
from loopx_tui.board.dialogs.diff.pane import Pane
from loopx_tui.board.link import in_background
from loopx_tui.services.diffs import files, syntax
from loopx_tui.services.diffs.files import File

# Work on another thread would compete with the painting of the first frame.
_FIRST_FRAME_SECONDS = 0.05


def _prepare(shown: Sequence[File]) -> None:
    for file in shown:
        syntax.prepare(file.name)


class Reader:
    def __init__(self, app: BaseApp, pane: Pane, changed: Callable[[], None]) -> None:
        self._app, self._pane, self._changed = app, pane, changed
        self._is_fetching = False
        self._everything: tuple[Sequence[File], asyncio.Task[None]] | None = None
        self.first: asyncio.Future[None] | None = None
        """The read that began before the view was opened."""

    def keep_up(self) -> None:
        """Called after each painting."""
        if not self._is_fetching and any(self._lacking()):
            self._is_fetching = True
            self._app.start(self._fetch)

    def _lacking(self) -> tuple[list[File], list[File]]:
        """Among the files in sight and the next one: those with no patch yet, and those with no
        lexer.
        """
        rows, in_sight = self._pane.rows, self._pane.in_sight
        numbers = {place.file for place in in_sight if place.piece == TITLE or place == in_sight[0]}
        near = sorted(numbers - {SUMMARY} | {min(max(numbers) + 1, len(rows.review.files) - 1)})
        shown = [f for n in near if n >= 0 and not rows.review.is_folded(f := rows.review.files[n])]
        return (
            [file for file in shown if file.pieces is None],
            [file for file in shown if not syntax.is_prepared(file.name)],
        )

    async def _fetch(self) -> None:
        if first := self.first:
            self.first = None
            if not first.done():
                await first
                self._changed()
        unread, plain = self._lacking()
        if unread:
            await in_background(partial(files.load, unread))
        elif plain:
            await asyncio.sleep(_FIRST_FRAME_SECONDS)
            await in_background(partial(_prepare, plain))
        self._is_fetching = False  # Not reset after a failure, which would only repeat.
        self._changed()

    def everything(self) -> "asyncio.Task[None]":
        """Load every file in the background, for the line counts and for search."""
        review = self._pane.rows.review
        listed = review.files

        async def read() -> None:
            await asyncio.sleep(2 * _FIRST_FRAME_SECONDS)
            await in_background(partial(files.load, listed))
            self._changed()
            await in_background(review.find_alerts)
            self._changed()

        if self._everything is None or self._everything[0] is not listed:
            self._everything = (listed, self._app.start(read))
        return self._everything[1]
