"""The review packet, the ready score and the doctor's findings."""

from collections.abc import Sequence
from functools import partial

from loopx_kernel import Decision, Session
from loopx_kernel.capabilities.health.finding import Finding
from loopx_kernel.capabilities.reports.views import ReadyScore
from loopx_kernel.core.model.times import parse_time
from loopx_tui import doctor as examination
from loopx_tui.board.actions import ANYWHERE, CARD, DIALOG, GOAL, MOVING, Keymap
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.board.lines import Line, fit, hanging, width_of, wrap
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Handler, Hint
from loopx_tui.board.markdown import markdown
from loopx_tui.board.remedies import advice, for_owner, shortcut_for
from loopx_tui.services.shell_remedies import hint

_MOST_CHARS_SHOWN = 40_000
_MARKS = {"error": ("✗ ", "bold bad"), "warning": ("! ", "bold gate"), "ok": ("✓ ", "good")}


class PacketDialog(Reader):
    GROUPS = (DIALOG, MOVING, CARD)

    def __init__(self, text: str) -> None:
        shown = text
        if len(text) > _MOST_CHARS_SHOWN:
            shown = f"{text[:_MOST_CHARS_SHOWN]}\n\n*The copy has the rest.*"
        super().__init__("Review packet", partial(markdown, shown), classes="wide")
        self._text = text

    def hints(self) -> Sequence[Hint]:
        return [Hint("copy_id", "copy the Markdown"), Hint("edit", "since…"), *super().hints()]

    def do_copy_id(self) -> None:
        self.app.copy_to_clipboard(self._text)
        self.app.say("Copied the review packet")
        self.leave()

    async def do_edit(self) -> None:
        app = self.app

        async def save(answers: Answers) -> PacketDialog:
            typed = answers["since"]
            return await _packet(app, parse_time(typed, app.now(), past=True) if typed else None)

        self.leave()
        field = Field("since", "Since", hint="the start of the goal; or 8h, 2027-03-01")
        await app.push_screen(Form("Review packet", [field], save, verb="show"))


async def _packet(app: BaseApp, since: float | None) -> PacketDialog:
    packet = await app.link.apart(lambda session: session.reports.review_packet(since))
    return PacketDialog(packet.markdown)


async def review_packet(app: BaseApp) -> None:
    await app.push_screen(await _packet(app, None))


def _findings(findings: Sequence[Finding], width: int) -> list[Line]:
    """What needs mending comes first."""
    names = max(len(finding.id) for finding in findings) + 2 if width >= 60 else 0
    lines: list[Line] = []
    for finding in sorted(findings, key=lambda finding: list(_MARKS).index(finding.level)):
        lead = (_MARKS[finding.level], *fit([(finding.id.replace("_", " "), "muted")], names))
        room = width - width_of(lead)
        lines += hanging(lead, wrap(finding.detail, room) + wrap(hint(finding), room, "bold"))
    return lines


class ScoreDialog(Reader):
    """The key that a remedy names works from here."""

    GROUPS = (DIALOG, MOVING, GOAL, ANYWHERE)

    def __init__(self, score: ReadyScore, decision: Decision, keymap: Keymap) -> None:
        self._remedies: set[str] = set()
        findings = []
        for part in score.parts:
            is_loop = part.id == "may_run"
            cause = decision if is_loop and shortcut_for(decision) else part
            if shortcut := shortcut_for(cause):
                self._remedies.add(shortcut.action)
            detail, words = decision.reason if is_loop else part.detail, advice(cause, keymap)
            findings.append(Finding(part.id, "ok" if part.is_met else "warning", detail, words))
        title = f"Ready score {score.score} of 100: {score.grade.replace('_', ' ')}"
        super().__init__(title, partial(_findings, findings))

    def handler(self, action: str) -> Handler | None:
        is_remedy = action in self._remedies
        return partial(self._remedy, action) if is_remedy else super().handler(action)

    def _remedy(self, action: str) -> object:
        self.leave()
        remedy = self.app.board and self.app.board.handler(action)
        return remedy and remedy()


async def ready_score(app: BaseApp) -> None:
    def read(session: Session) -> tuple[ReadyScore, Decision]:
        return examination.ready_score(session), for_owner(session, session.views.decision())

    await app.push_screen(ScoreDialog(*await app.link.apart(read), app.keymap))


async def doctor(app: BaseApp, directory: str) -> None:
    app.say("Examining the project…")
    found = await in_background(partial(examination.examine, directory))
    app.say("")
    await app.push_screen(Reader("Doctor", partial(_findings, found), classes="wide"))
