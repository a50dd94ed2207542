"""The gate dialog: everything that a decision needs, then the next gate."""

import time
from collections.abc import Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Label

from loopx_kernel import GateDecision, Refusal, Session
from loopx_kernel.capabilities.board.views import Question
from loopx_tui.board.actions import DIALOG, GATE, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.line_input import LineInput
from loopx_tui.board.live import Handler, Hint, applicable
from loopx_tui.services.diffs import verdicts
from loopx_tui.services.drawing.cards import ago, reference
from loopx_tui.services.drawing.evidence_lines import evidence_entry, printed
from loopx_tui.services.drawing.lines import BLANK, Line, hanging, section, wrap
from loopx_tui.services.event_phrases import clock_time, who

# A key that is held down, or pressed twice, must not answer a gate that nobody has read.
READING_SECONDS = 0.4
_SHOWN_AS_DIFF = ("review", "trespass")


async def open_gate(app: BaseApp, preferred: Sequence[int], agent: str | None = None) -> None:
    """Open the preferred gate, or one on the preferred card, or the agent's, or the oldest."""

    def read(session: Session) -> Question | None:
        holding = [gate for n in preferred[:1] for gate in session.views.detail(n, 0).gates]
        theirs = (
            [g for g in session.views.open_gates() if agent in (g.asked_by, g.agent)]
            if agent
            else []
        )
        return session.board.next_question([*preferred, *(g.number for g in holding + theirs)])

    if question := await app.link.read(read):
        await _present(app, question)
    else:
        app.say("No gate is open.")


async def _present(app: BaseApp, question: Question, wait: float = 0) -> None:
    """A review or a trespass opens as its diff. For `wait` seconds it takes no answer."""
    app.clear_notifications()
    if question.gate.kind in _SHOWN_AS_DIFF:
        from loopx_tui.board.dialogs.diff.screen import open_diff

        try:
            return await open_diff(app, question.gate.number, partial(_go_on, app, question), wait)
        except Refusal as refusal:  # With no diff to show, the gate must still be answerable.
            if refusal.code not in ("no_repository", "no_change"):
                app.complain(refusal, "No diff")
    return await app.push_screen(GateDialog(question, wait))


async def _go_on(app: BaseApp, last: Question) -> None:
    following = await app.link.read(lambda session: session.board.next_question(_after(last)))
    if following and following.gate.number != last.gate.number:
        await _present(app, following, READING_SECONDS)


def _after(question: Question) -> list[int]:
    current, queue = question.gate.number, question.queue
    return queue[queue.index(current) + 1 :] if current in queue else []


def _held_back(question: Question) -> list[Line]:
    gate = question.gate
    if gate.covers == "todos":
        return [reference(todo) for todo in question.holds]
    return [((f"Everything that {gate.agent} does" if gate.agent else "The whole goal", "bold"),)]


class GateDialog(Reader):
    GROUPS = (DIALOG, MOVING, GATE)

    def __init__(self, question: Question, wait: float = 0) -> None:
        super().__init__("", self._write, classes="attention")
        self._question = question
        self._note = LineInput(placeholder="optional; sent word for word", compact=True)
        self._option_on_line: dict[int, int] = {}
        self._ignore_until = time.monotonic() + wait
        self._retitle()

    def foot(self) -> ComposeResult:
        yield Horizontal(Label("Note"), self._note, classes="field")

    def _retitle(self) -> None:
        number, queue = self._question.gate.number, self._question.queue
        place = f" · {queue.index(number) + 1} of {len(queue)}" if number in queue else ""
        self.retitle(f"◆ Gate #{number}{place if len(queue) > 1 else ''}")

    def _write(self, width: int) -> list[Line]:
        gate, now = self._question.gate, self.app.now()
        where = "" if gate.goal_id == self.app.link.goal_id else f" in goal {gate.goal_id}"
        when = f" asked{where} {ago(gate.asked_at, now)}, at {clock_time(gate.asked_at, now)}"
        lines: list[Line] = [((who(gate.asked_by), "running"), (when, "muted")), BLANK]
        lines += wrap(gate.question, width, "bold")
        lines += [BLANK] if gate.options else []
        self._option_on_line = {}
        for digit, option in enumerate(gate.options, 1):
            self._option_on_line[len(lines)] = digit
            lines += hanging(
                ((f" {digit} ", "bold reverse gate"), (" ", "")), wrap(option, width - 4)
            )
        if gate.decision:
            lines += [BLANK, *wrap(f"Answered meanwhile: {gate.answer}", width, "bold good")]
        evidence: list[Line] = []
        for piece in self._question.evidence:
            remark = (f"#{piece.todo}", "muted")
            evidence += evidence_entry(piece, now, width, remark=remark, most=3)
        return [
            *lines,
            *section("HOLDS BACK", _held_back(self._question), width),
            *section("OUTPUT", printed(gate.output, width), width),
            *section("CONTEXT", wrap(gate.context, width), width),
            *section("RECENT EVIDENCE", evidence, width),
        ]

    def read(self, session: Session) -> Question:
        return session.board.question(self._question.gate.number)

    def show(self, question: Question) -> None:
        if question.gate.number == self._question.gate.number and not self.is_busy:
            self._question = question
            self._retitle()
            self.rewrite()

    def hints(self) -> Sequence[Hint]:
        if self.focused:
            return [Hint("write_note", "then answer", "enter")]
        count = len(self._question.gate.options)
        return applicable(
            (Hint("choose", "choose", f"1-{count}" if count > 1 else "1"), count),
            (Hint("approve"), not count or self._note.value.strip()),
            (Hint("reject"), True),
            (Hint("write_note"), True),
            (Hint("gate_diff"), [bool(todo.last_turn) for todo in self._question.holds] == [True]),
            (Hint("skip"), len(self._question.queue) > 1),
            (Hint("close", "later"), True),
        )

    def groups(self) -> Sequence[str]:
        return () if self.focused else self.GROUPS

    def special_key(self, key: str) -> Handler | None:
        if self.focused:
            return self.do_write_note if key in ("enter", "tab", "escape") else None
        is_digit = len(key) == 1 and key in "123456789"
        return partial(self._answer, "approve", int(key)) if is_digit else None

    def on_click(self, event: events.Click) -> None:
        digit = self._option_on_line.get(
            self.document.line_at(event.screen_y - self.document.region.y)
        )
        if digit and self.document.region.contains_point(event.screen_offset):
            self.app.start(partial(self._answer, "approve", digit))

    def do_write_note(self) -> None:
        self.set_focus(None if self.focused else self._note)

    async def do_approve(self) -> None:
        await self._answer("approve")

    async def do_reject(self) -> None:
        await self._answer("reject")

    async def _answer(self, decision: GateDecision, option: int | None = None) -> None:
        if self.is_busy or time.monotonic() < self._ignore_until:
            self._ignore_until = time.monotonic() + READING_SECONDS
            return
        gate, note = self._question.gate, self._note.value

        def answer(session: Session) -> None:
            owner = session.project.as_owner(gate.goal_id)
            owner.gates.answer(gate.number, decision, option=option, note=note)

        async def go_ahead() -> None:
            verb = "Rejected" if decision == "reject" else "Answered" if option else "Approved"
            if decision == "approve":
                await self.app.link.write(lambda s: verdicts.require_approvable(s, gate))
            await self.app.write(answer, f"{verb} gate #{gate.number}")
            await self._offer(())
            self._ignore_until = time.monotonic() + READING_SECONDS

        await self.attempt(go_ahead)

    async def do_skip(self) -> None:
        await self._offer(_after(self._question))

    async def do_gate_diff(self) -> None:
        from loopx_tui.board.dialogs.diff.screen import open_diff

        await open_diff(self.app, self._question.gate.number)

    async def _offer(self, preferred: Sequence[int]) -> None:
        question = await self.app.link.read(lambda session: session.board.next_question(preferred))
        if question is None:
            return self.leave()
        if question.gate.kind in _SHOWN_AS_DIFF:
            self.leave()
            return await _present(self.app, question, READING_SECONDS)
        if question.gate.number != self._question.gate.number:
            self._note.value = ""
        self._question = question
        self.complain("")
        self._retitle()
        self.rewrite()
        return self.document.do_first()
