"""The files of a change: beside the diff where there is room, and as a dialog to choose from."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Label

from loopx_kernel.core.model.text import plural
from loopx_tui.board.actions import DIALOG
from loopx_tui.board.canvas import Canvas, RowList
from loopx_tui.board.dialogs.base import Dialog
from loopx_tui.board.dialogs.diff import rows
from loopx_tui.board.dialogs.diff.pane import Pane
from loopx_tui.board.line_input import LineInput
from loopx_tui.board.live import Handler, Hint
from loopx_tui.services.diffs.files import File
from loopx_tui.services.diffs.review import Review
from loopx_tui.services.drawing.lines import BLANK, Line, fit, on, spread, width_of


def _entry(review: Review, file: File, name: str, width: int) -> Line:
    is_reviewed = review.is_reviewed(file)
    right: Line = (("▲ ", "gate"),) * (file.name in review.alerts)
    right += (("✎ ", "gate"),) * bool(review.comments_on(file))
    counted = (*right, *rows.counts(file.added, file.removed))
    # Show the counts only if the name still fits.
    if cell_len(name.rpartition("/")[2]) + width_of(counted) + 3 <= width:
        right = counted
    lead = ("✓", "bold good") if is_reviewed else rows.status(file)
    tone = "muted" if is_reviewed or review.is_dull(file) else ""
    shown = rows.ending(name, width - width_of(right) - 3)
    return spread([lead, (f" {shown}", tone)], right, width)


class Sidebar(Canvas):
    """The file list beside the diff. It follows the cursor, and a click goes to a file."""

    def __init__(self, pane: Pane) -> None:
        super().__init__(id="files")
        self._pane, self._top = pane, 0
        self._listed: Sequence[File] = ()
        self._rows: list[int | str] = []
        """A file's number, or the folder that the next files are in."""
        self._row_of: dict[int, int] = {}

    def _list(self, files: Sequence[File]) -> None:
        self._listed, self._rows, self._row_of, last = files, [], {}, ""
        for number, file in enumerate(files):
            if (folder := file.name.rpartition("/")[0]) != last:
                self._rows.append(folder and f"{folder}/")
            self._row_of[number], last = len(self._rows), folder
            self._rows.append(number)

    def paint(self, width: int, height: int) -> list[Line]:
        review, current = self._pane.rows.review, self._pane.cursor.file
        if review.files is not self._listed:
            self._list(review.files)
        at = self._row_of.get(current, 0)
        if not self._top + bool(self._top) <= at < self._top + height:
            self._top = max(0, min(at - height // 3, len(self._rows) - height))
        lines: list[Line] = []
        for row in self._rows[self._top : self._top + height]:
            if isinstance(row, str):
                line: Line = ((f" {rows.ending(row, width - 3)}", "muted"),)
            else:
                file = review.files[row]
                _, slash, name = file.name.rpartition("/")
                edge = ("▌" if row == current else " ") + " " * bool(slash)
                line = ((edge, "ready"), *_entry(review, file, name, width - 2 - len(edge)))
            lines.append(on("cursor", fit(line, width - 1)) if row == current else line)
        lines += [BLANK] * (height - len(lines))
        return [(*fit(line, width - 1), ("│", "rule")) for line in lines]

    def on_click(self, event: events.Click) -> None:
        for row in self._rows[self._top + event.y :][:1]:
            if isinstance(row, int):
                self._pane.go_to_file(row)


class FilePicker(Dialog):
    """A list of the files, which narrows as the owner types."""

    GROUPS = (DIALOG,)

    def __init__(self, review: Review, current: int, choose: Callable[[int], None]) -> None:
        super().__init__(plural(len(review.files), "file"), classes="picker")
        self._files, self._choose = review.files, choose
        self._typed = LineInput(placeholder="part of a path", compact=True)
        self._words: list[str] = []
        self._list = RowList[int](
            lambda n, width: _entry(review, review.files[n], review.files[n].name, width),
            lambda number: number,
            empty="No file's path has those words.",
            id="body",
        )
        self._list.show(range(len(review.files)))
        self._list.cursor = max(current, 0)

    def body(self) -> ComposeResult:
        yield self._list

    def foot(self) -> ComposeResult:
        yield Horizontal(Label("Find"), self._typed, classes="field")

    def on_mount(self) -> None:
        self.set_focus(self._typed)

    def on_input_changed(self) -> None:
        if (words := self._typed.value.lower().split()) == self._words:
            return
        self._words = words
        names = enumerate(file.name.lower() for file in self._files)
        self._list.show([number for number, name in names if all(word in name for word in words)])
        self._list.do_first()

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "go there", "enter"), Hint("down", "choose", "↑/↓"), Hint("close")]

    def special_key(self, key: str) -> Handler | None:
        rows = self._list
        keys = {"down": rows.do_down, "tab": rows.do_down, "up": rows.do_up, "enter": self.do_open}
        return (keys | {"pagedown": rows.do_page_down, "pageup": rows.do_page_up}).get(key)

    def do_open(self) -> None:
        self.on_input_changed()  # The last letter's message may still be queued.
        if (number := self._list.selected) is not None:
            self.leave()
            self._choose(number)

    on_row_list_chosen = do_open
