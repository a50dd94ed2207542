"""The selected card, in whatever room the columns leave."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import zip_longest

from loopx_kernel import Refusal, Session
from loopx_kernel.capabilities.board.views import Story
from loopx_tui.board.canvas import Canvas
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing.lines import BLANK, Line, fit, heading

_TIMELINE_LENGTH = 8
_DELAY_SECONDS = 0.02


def brief_story(number: int | None, session: Session) -> Story | None:
    if number is None:
        return None
    story = session.board.story(number, _TIMELINE_LENGTH)
    return story._replace(decision=for_owner(session, story.decision))


class Preview(Canvas):
    """It reads by itself and a moment late, so that moving the cursor never waits for it."""

    def __init__(self, selected: Callable[[], int | None]) -> None:
        super().__init__(id="preview")
        self.display = False
        self._selected = selected
        self._story: Story | None = None
        self._is_stale = self._is_reading = False

    def follow(self) -> None:
        """Call this when the cursor has moved or the store has changed."""
        self._is_stale = True
        if self.display and self.lines and not self._is_reading:
            self._is_reading = True
            self.app.start(self._read_while_stale)

    def on_resize(self) -> None:
        self.call_after_refresh(self.follow)  # The first frame does not wait for it.

    async def _read_while_stale(self) -> None:
        try:
            while self._is_stale:
                await asyncio.sleep(_DELAY_SECONDS)
                self._is_stale, number = False, self._selected()
                with suppress(Refusal):  # The board says what is wrong with the store.
                    self._story = await self.app.link.read(partial(brief_story, number))
                self.redraw()
        finally:
            self._is_reading = False

    def _parts(self, width: int) -> tuple[list[Line], list[Line]]:
        if self._story is None:
            return [], []
        from loopx_tui.services.drawing.story_lines import story_lines

        return story_lines(self._story, self.app.now(), width, is_brief=True)

    def paint(self, width: int, height: int) -> list[Line]:
        name = self._story.detail.todo.name if self._story else ""
        if self.has_class("-under"):  # Too wide for one column of text.
            half = (width - 4) // 2
            about, history = ([line for line in part if line] for part in self._parts(half))
            pairs = zip_longest([heading(name, half), *about], history, fillvalue=BLANK)
            return [(*fit(left, width - half), *right) for left, right in pairs][:height]
        about, history = self._parts(width - 2)
        lines: list[Line] = [((name, "bold muted"),), (("─" * (width - 2), "rule"),)]
        return [(("  ", ""), *line) for line in (lines + about + history)[:height]]
