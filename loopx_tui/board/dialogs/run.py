"""The dialog for reading a run's transcripts."""

from collections.abc import Sequence

from textual.app import ComposeResult

from loopx_kernel import Session
from loopx_kernel.capabilities.runs.records import Cycle, Run
from loopx_tui.board.actions import DIALOG, MOVING
from loopx_tui.board.dialogs.base import Dialog
from loopx_tui.board.live import Hint
from loopx_tui.board.transcript import TranscriptPane
from loopx_tui.runner.transcripts import transcript_path
from loopx_tui.services import run_phrases


class RunReader(Dialog):
    """The whole transcript of each cycle of a run, or of those on one todo.

    It follows the latest until you turn back.
    """

    GROUPS = (DIALOG, MOVING)

    def __init__(self, run: Run, todo: int | None = None) -> None:
        super().__init__(run.name, classes="widest")
        self._run, self._todo = run, todo
        self._cycles: list[Cycle] = []
        self._chosen: int | None = None
        self.pane = TranscriptPane(id="body")
        self.pane.styles.height = "100vh"

    def body(self) -> ComposeResult:
        yield self.pane

    def on_mount(self) -> None:
        self.app.reload()

    def read(self, session: Session) -> list[Cycle]:
        cycles = session.run_views.detail(self._run.id, 200).cycles
        return [cycle for cycle in cycles if self._todo in (None, cycle.todo)]

    def show(self, cycles: list[Cycle]) -> None:
        self._cycles = cycles
        self._turn(0)

    def tick(self) -> None:
        self.pane.redraw()

    def _turn(self, step: int) -> None:
        if not self._cycles:
            return
        last = len(self._cycles) - 1
        place = next((n for n, c in enumerate(self._cycles) if c.id == self._chosen), last)
        cycle = self._cycles[max(0, min(place + step, last))]
        if step:
            self._chosen = None if cycle is self._cycles[-1] else cycle.id
        label = run_phrases.RESULTS[cycle.result].label
        self.retitle(f"{self._run.name} · #{cycle.todo} cycle {cycle.number} · {label}")
        self.pane.open(transcript_path(self.app.link.root, cycle.id))

    def do_left(self) -> None:
        self._turn(-1)

    def do_right(self) -> None:
        self._turn(1)

    def hints(self) -> Sequence[Hint]:
        return [Hint("down up", "scroll"), Hint("left right", "other cycles"), Hint("close")]

    def performers(self) -> Sequence[object]:
        return (self, self.pane)
