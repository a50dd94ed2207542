"""Completing cards, with the output of their checks on show."""

import time
from collections.abc import Sequence
from functools import partial

from loopx_kernel import Refusal, Session, Successor, Todo
from loopx_tui.board.actions import CHECK, DIALOG, MOVING
from loopx_tui.board.card_actions import CardActions, named
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.live import Handler, Hint
from loopx_tui.runner.handing_on import have_them_landed
from loopx_tui.services.drawing.evidence_lines import plain_output
from loopx_tui.services.drawing.lines import BLANK, Line, Span, wrap

_KEPT_CHARS = 32_000
_REDRAW_SECONDS = 0.1


class _Cancelled(BaseException):
    """A BaseException, so that it ends the check's processes and is not taken for a
    failed check.
    """


async def show_running_check(actions: CardActions, numbers: Sequence[int]) -> bool:
    """Show a check that is already running on one of these cards, and return whether
    there is one.
    """
    if show := next(filter(None, map(actions.app.link.checks.get, numbers)), None):
        await show()
    return show is not None


async def complete(
    actions: CardActions,
    numbers: Sequence[int],
    evidence: str | None = None,
    successors: Sequence[Successor] = (),
) -> None:
    """Complete the cards in one write, or one by one if a check must run or files must be read."""

    def operate(session: Session, todo: Todo) -> None:
        session.completion.complete(todo.number, evidence, successors=successors)

    def takes_time(session: Session) -> bool:
        session.housekeeping.catch_up()  # Done here, since it may read files.
        return any(map(session.completion.takes_time, numbers))

    def rehearse(session: Session) -> bool:
        """Preview the completion, so that a refusal comes while the owner's form is still open.

        Returns whether there will be anything to watch: a check, or a step's judge.
        """
        details = [session.views.detail(number, 0) for number in numbers]
        for place, (number, detail) in enumerate(zip(numbers, details, strict=True)):
            # Skip a card that depends on an earlier one of these, which is not done yet.
            if not any(other.number in numbers[:place] for other in detail.dependencies):
                session.completion.complete(number, evidence, successors=successors, preview=True)
        return any(detail.check_command or detail.todo.step for detail in details)

    if await show_running_check(actions, numbers):
        return
    link = actions.app.link
    if not all(todo.is_handed_on and not todo.open_gates for todo in await actions.todos(numbers)):
        if not await link.write(takes_time):
            await actions.apply(numbers, "Completed", operate)
        elif await link.apart(rehearse):
            actions.app.start(Checking(actions, numbers, evidence, successors).run)
            return
        else:
            await actions.apply_in_turn(numbers, "Completed", operate)
    if await link.apart(partial(have_them_landed, numbers=numbers)):
        actions.app.say(f"Landing {named(numbers)}")


class Checking:
    """Checks keep running if their dialog is closed, and the outcome then comes as a toast."""

    def __init__(
        self,
        actions: CardActions,
        numbers: Sequence[int],
        evidence: str | None,
        successors: Sequence[Successor],
    ) -> None:
        self.numbers = numbers
        self.output = ""
        self.started = time.monotonic()
        self.outcome: Span | None = None
        self.is_cancelled = False
        self._actions, self._evidence, self._successors = actions, evidence, successors
        self._link = actions.app.link  # The owner may switch to another goal meanwhile.
        self._dialog: CheckDialog | None = None

    async def show(self) -> None:
        self._dialog = CheckDialog(self)
        await self._actions.app.push_screen(self._dialog)

    def _heard(self, text: str) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self.output = (self.output + text)[-_KEPT_CHARS:]

    def _complete(self, number: int, session: Session) -> None:
        command = session.views.detail(number, 0).check_command
        self._heard(f"$ {command}\n" if command else "")
        start = session.project.last_event_id()
        done = session.completion.complete(
            number, self._evidence, successors=self._successors, on_output=self._heard
        )
        self.output += f"\n{done.judgment}"
        touched = [number, *(todo.number for todo in done.successors)]
        self._link.moves.record_since(session, start, touched, f"Completed #{number}")

    @property
    def _is_shown(self) -> bool:
        return self._dialog in self._actions.app.screen_stack

    async def run(self) -> None:
        app, cards = self._actions.app, named(self.numbers)
        self._link.checks.update(dict.fromkeys(self.numbers, self.show))
        await self.show()
        try:
            for number in self.numbers:
                await self._link.apart(partial(self._complete, number))
                is_queued = await self._link.apart(partial(have_them_landed, numbers=[number]))
        except _Cancelled:
            self.outcome = (f"■ Cancelled: #{number} is not done.", "gate")
            app.say(f"Cancelled the check of #{number}")
        except Refusal as refusal:
            self.outcome = (f"✗ {refusal.message}", "bad")
            if not self._is_shown:
                app.complain(refusal, "Not completed")
        else:
            what = f"Landing {cards}" if is_queued else f"Completed {cards}"
            self.outcome = (f"✓ Passed, and {what.lower()}", "good")
            app.say(what)
            if self._is_shown:
                await self._actions.finished(self.numbers[0])
            else:
                app.toast(what, "✓ Passed", "information", 7)
        finally:
            for number in self.numbers:
                del self._link.checks[number]
        await app.refresh_from_store()


class CheckDialog(Reader):
    GROUPS = (DIALOG, MOVING, CHECK)

    def __init__(self, checking: Checking) -> None:
        title = f"Completing {named(checking.numbers)}"
        super().__init__(title, self._write, follow=True, classes="log")
        self._checking = checking

    def on_mount(self) -> None:
        self._redrawing = self.set_interval(_REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        self.document.rewrite()
        if self._checking.outcome:
            self._redrawing.stop()
            self.redraw_hints()

    def show(self, data: None) -> None:
        if self.is_mounted:
            self._redraw()

    def _write(self, width: int) -> list[Line]:
        output = plain_output(self._checking.output)
        running = (f"● Running for {time.monotonic() - self._checking.started:.0f}s", "running")
        if self._checking.is_cancelled:
            running = ("■ Cancelling…", "gate")
        words, tone = self._checking.outcome or running
        return [*wrap(output, width), BLANK, *wrap(words, width, f"bold {tone}")]

    def hints(self) -> Sequence[Hint]:
        if self._checking.outcome:
            return super().hints()
        return [Hint("cancel_check"), Hint("down up", "scroll"), Hint("close", "leave it running")]

    def special_key(self, key: str) -> Handler | None:
        return self.do_cancel_check if key == "ctrl+c" and not self._checking.outcome else None

    def do_cancel_check(self) -> None:
        self._checking.is_cancelled = True

    def do_close(self) -> None:
        self.leave()
        if not self._checking.outcome:
            key, cards = self.app.keymap.label("complete"), named(self._checking.numbers)
            self.app.say(f"The check goes on; {key} on {cards} shows it again")

    do_open = do_close
