"""The line of key hints at the foot of the board and of each dialog."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events

from loopx_tui.board.actions import BY_NAME
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.text import Line, width_of


class Hint(NamedTuple):
    """One or more actions under one word. `word` and `keys` default to the table's."""

    actions: str
    word: str = ""
    keys: str = ""


class Hints(Canvas):
    """Shows as many hints as fit, and always the last. A click on one performs it."""

    def __init__(self, hints: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self._hints = hints
        self._ends: list[tuple[int, str]] = []

    def paint(self, width: int, height: int) -> list[Line]:
        shown: list[tuple[str, Line]] = []
        for hint in self._hints():
            names = hint.actions.split()
            if keys := hint.keys or "/".join(filter(None, map(self.app.keymap.label, names))):
                word = hint.word or BY_NAME[names[0]].word
                shown.append((names[-1], ((keys, "bold ready"), (f" {word}  ", "muted"))))
        while len(shown) > 1 and sum(width_of(line) for _, line in shown) > width + 2:
            del shown[-2]
        whole: Line = ()
        self._ends = []
        for name, line in shown:
            whole += line
            self._ends.append((width_of(whole), name))
        return [(*whole[:-1], (whole[-1][0].rstrip(), "muted"))] if whole else []

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset_capture(self).x
        if name := next((name for end, name in self._ends if place < end), None):
            self.app.perform(name)
