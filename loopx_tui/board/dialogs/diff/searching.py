"""Search in the diff view."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial

from loopx_tui.board.dialogs.diff.pane import Pane
from loopx_tui.board.dialogs.diff.reading import Reader
from loopx_tui.board.link import in_background
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.finding import Hit, Query


class Search:
    def __init__(self, pane: Pane, reader: Reader, say: Callable[[str], None]) -> None:
        self._pane, self._reader, self._say = pane, reader, say
        self._found: tuple[Query, Sequence[File], list[Hit]] | None = None
        self._one_at_a_time = asyncio.Lock()
        self.origin = pane.as_hit if pane.in_sight else (-1, -1, 0)
        """Where the cursor was when the typing began."""

    @property
    def text(self) -> str:
        return self._pane.rows.query.text

    def set(self, text: str) -> None:
        self._pane.rows.query = Query(text)
        self._pane.rows.painted.cache_clear()
        self._pane.redraw()

    def forget(self) -> None:
        self._found = None

    async def _hits(self) -> list[Hit] | None:
        """None if the query or the files have changed meanwhile."""
        rows = self._pane.rows
        query, files = rows.query, rows.review.files
        async with self._one_at_a_time:
            if any(file.pieces is None for file in files):
                await asyncio.wait([self._reader.everything()])
            is_known = self._found and self._found[0] == query and self._found[1] is files
            if not is_known and query == rows.query:
                self._found = (query, files, await in_background(partial(query.hits, files)))
        is_current = query == rows.query and files is rows.review.files
        return self._found[2] if self._found and is_current else None

    async def go(self, step: int) -> None:
        """Go to the next match (1), the previous (-1), or the first from the origin (0)."""
        if not self.text or (hits := await self._hits()) is None:
            return None
        if not hits:
            return self._say(f"No line has “{self.text}”.")
        here = self._pane.as_hit if step else self.origin
        at = (bisect_right(hits, here) if step > 0 else bisect_left(hits, here) + step) % len(hits)
        self._pane.go_to_hit(hits[at])
        self._say(f"“{self.text}”: {at + 1:,} of {len(hits):,}")
        return None
