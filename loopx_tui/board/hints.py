"""The line of key hints at the foot of the board and of each dialog."""

from collections.abc import Callable, Sequence

from loopx_tui.board.actions import BY_NAME
from loopx_tui.board.canvas import Buttons
from loopx_tui.board.lines import Line, width_of
from loopx_tui.board.live import Hint


class Hints(Buttons):
    """Shows as many hints as fit, and always the last. A click on one performs it."""

    def __init__(self, hints: Callable[[], Sequence[Hint]]) -> None:
        super().__init__()
        self._hints = hints

    def paint(self, width: int, height: int) -> list[Line]:
        shown: list[tuple[str, Line]] = []
        for hint in self._hints():
            names = hint.actions.split()
            if keys := hint.keys or "/".join(filter(None, map(self.app.keymap.label, names))):
                word = hint.word or BY_NAME[names[0]].word
                shown.append((names[-1], ((keys, "bold ready"), (f" {word}  ", "muted"))))
        while len(shown) > 1 and sum(width_of(line) for _, line in shown) > width + 2:
            del shown[-2]
        whole = self.side_by_side(shown)
        return [(*whole[:-1], (whole[-1][0].rstrip(), "muted"))] if whole else []
