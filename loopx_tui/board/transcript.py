"""A cycle's transcript. It reads only the entries in sight, so any size opens at once."""

import sys
from collections.abc import Iterator
from itertools import islice

from loopx_tui.board.canvas import Scrolling, empty_state
from loopx_tui.runner.transcripts import Entry, entries_before, entries_from
from loopx_tui.services.drawing.lines import Line, clip, hanging, wrap

Place = tuple[int, int]
"""A line: its entry's offset in the file, and its number within that entry."""

_ROLE_TONES = {"worker": "running", "check": "waiting", "critic": "gate"}
_KIND_TONES = {"prompt": "muted italic", "output": "muted", "error": "bad", "tool": "ready"}
_ROLE_WIDTH = 8
_BRIEF_OUTPUT_LINES = 4


class TranscriptPane(Scrolling):
    """Follows the end of the file until it is scrolled. `brief` leaves out what is long."""

    def __init__(self, *, brief: bool = False, id: str | None = None) -> None:
        super().__init__(id=id)
        self._brief = brief
        self._path: str | None = None
        self._top: Place | None = None
        self._first_shown: Place = (0, 0)

    def open(self, path: str | None) -> None:
        if path != self._path:
            self._path, self._top = path, None
        self.redraw()

    def paint(self, width: int, height: int) -> list[Line]:
        shown = list(islice(self._from(self._top, width), height + 1)) if self._top else []
        if len(shown) <= height:
            self._top, shown = None, list(islice(self._before(None, width), height))[::-1]
        if not shown:
            return empty_state("No transcript is kept." if self._path else "", width, height)
        self._first_shown = shown[0][0]
        return [line for _, line in shown[:height]]

    def move(self, steps: int) -> None:
        width, top = self.size.width, self._first_shown
        if abs(steps) == sys.maxsize:
            self._top = (0, 0) if steps < 0 else None
        elif steps < 0:
            self._top = [top, *(at for at, _ in islice(self._before(top, width), -steps))][-1]
        else:
            self._top = [top, *(at for at, _ in islice(self._from(top, width), steps + 1))][-1]
        self.redraw()

    def _from(self, top: Place, width: int) -> Iterator[tuple[Place, Line]]:
        for offset, entry in entries_from(self._path or "", top[0]):
            yield from (row for row in self._rows(offset, entry, width) if row[0] >= top)

    def _before(self, end: Place | None, width: int) -> Iterator[tuple[Place, Line]]:
        if end:
            for offset, entry in islice(entries_from(self._path or "", end[0]), 1):
                yield from self._rows(offset, entry, width)[: end[1]][::-1]
        for offset, entry in entries_before(self._path or "", end and end[0]):
            yield from self._rows(offset, entry, width)[::-1]

    def _rows(self, offset: int, entry: Entry, width: int) -> list[tuple[Place, Line]]:
        if entry.kind == "usage":
            return []
        room, tone = max(width - _ROLE_WIDTH - 1, 8), _KIND_TONES.get(entry.kind, "")
        text = f"$ {entry.text}" if entry.kind == "tool" else entry.text.strip("\n")
        if self._brief and entry.kind == "prompt":
            lines: list[Line] = [(("starts", tone),)]
        elif self._brief and entry.kind == "output":
            lines = [clip([(row, tone)], room) for row in text.splitlines()[-_BRIEF_OUTPUT_LINES:]]
        else:
            lines = wrap(text, room, tone)
        role = ((entry.role.ljust(_ROLE_WIDTH), _ROLE_TONES.get(entry.role, "")),)
        return [((offset, number), line) for number, line in enumerate(hanging(role, lines))]
