"""Completing cards whose checks must run, with the output on show."""

import time
from collections.abc import Sequence
from functools import partial

from rich.ansi import re_ansi

from loopx_kernel import Refusal, Session, Successor
from loopx_tui.board.card_actions import CardActions, named
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.hints import Hint
from loopx_tui.board.link import explain
from loopx_tui.board.text import BLANK, Line, wrap

_KEPT_CHARS = 32_000
_REDRAW_SECONDS = 0.1


class CheckDialog(Reader):
    """Closing it leaves the checks running; the outcome then comes as a toast."""

    def __init__(
        self,
        actions: CardActions,
        numbers: Sequence[int],
        evidence: str | None,
        successors: Sequence[Successor],
    ) -> None:
        super().__init__(f"Completing {named(numbers)}", self._write, follow=True, classes="log")
        self._actions, self._numbers = actions, numbers
        self._evidence, self._successors = evidence, successors
        self._link = actions.app.link  # The owner may switch to another goal meanwhile.
        self._output = ""
        self._started = time.monotonic()
        self._outcome: tuple[str, str] | None = None

    def on_mount(self) -> None:
        self._redrawing = self.set_interval(_REDRAW_SECONDS, self.document.rewrite)

    def _write(self, width: int) -> list[Line]:
        # A progress bar rewrites its line, so only what follows the last return is left of it.
        rows = re_ansi.sub("", self._output).rstrip().split("\n")
        output = "\n".join(row.rstrip("\r").rpartition("\r")[2] for row in rows)
        running = (f"● Running for {time.monotonic() - self._started:.0f}s", "running")
        words, tone = self._outcome or running
        return [*wrap(output, width), BLANK, *wrap(words, width, f"bold {tone}")]

    def hints(self) -> Sequence[Hint]:
        closing = "close" if self._outcome else "leave it running"
        return [Hint("down up", "scroll"), Hint("close", closing)]

    def do_open(self) -> None:
        self.leave()

    def _heard(self, text: str) -> None:
        self._output = (self._output + text)[-_KEPT_CHARS:]

    def _complete(self, number: int, session: Session) -> None:
        if command := session.views.detail(number, 0).check_command:
            self._heard(f"$ {command}\n")
        start = session.project.last_event_id()
        done = session.completion.complete(
            number, self._evidence, successors=self._successors, on_output=self._heard
        )
        self._heard(f"\n{done.judgment}")
        touched = [number, *(todo.number for todo in done.successors)]
        self._link.moves.record_since(session, start, touched, f"Completed #{number}")

    async def run(self) -> None:
        app = self._actions.app
        await app.push_screen(self)
        try:
            for number in self._numbers:
                await self._link.apart(partial(self._complete, number))
        except Refusal as refusal:
            self._outcome = (f"✗ {refusal.message}", "bad")
            if not self.is_attached:
                app.complain(explain(refusal), "Not completed")
        else:
            self._outcome = (f"✓ Passed, and completed {named(self._numbers)}", "good")
            app.say(f"Completed {named(self._numbers)}")
            if self.is_attached:
                await self._actions.finished(self._numbers[0])
            else:
                app.toast(f"Completed {named(self._numbers)}", "✓ Passed", "information", 7)
        await app.refresh_from_store()
        if self.is_attached:
            self._redrawing.stop()
            self.document.rewrite()
            self.redraw_hints()
