"""The review packet, the ready score and the doctor's findings."""

from collections.abc import Callable, Sequence
from functools import partial

from loopx_kernel.core.model.times import parse_time
from loopx_tui import doctor
from loopx_tui.board.actions import ANYWHERE, CARD, DIALOG, GOAL, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.dialogs.form import Answers, Field, Form
from loopx_tui.board.link import in_background
from loopx_tui.board.live import Handler, Hint
from loopx_tui.board.remedies import advice, shortcut_for
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing.lines import Line, fit, hanging, width_of, wrap
from loopx_tui.services.drawing.markdown import markdown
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


def _checklist(items: Sequence[tuple[str, str, str, str]], width: int) -> list[Line]:
    """A mark, a name, a detail and a remedy for each. What needs mending comes first."""
    names = max(len(name) for _, name, _, _ in items) + 2 if width >= 60 else 0
    lines: list[Line] = []
    for level, name, detail, remedy in sorted(items, key=lambda item: list(_MARKS).index(item[0])):
        lead = (_MARKS[level], *fit([(name.replace("_", " "), "muted")], names))
        room = width - width_of(lead)
        lines += hanging(lead, wrap(detail, room) + wrap(remedy, room, "bold"))
    return lines


class ScoreDialog(Reader):
    """The ready score. A key that one of its remedies names works inside the dialog."""

    GROUPS = (DIALOG, MOVING, GOAL, ANYWHERE)

    def __init__(self, title: str, write: Callable[[int], list[Line]], remedies: set[str]) -> None:
        super().__init__(title, write)
        self._remedies = remedies

    def handler(self, action: str) -> Handler | None:
        is_remedy = action in self._remedies
        return partial(self._remedy, action) if is_remedy else super().handler(action)

    def _remedy(self, action: str) -> object:
        self.leave()
        remedy = self.app.board and self.app.board.handler(action)
        return remedy and remedy()


async def ready_score(app: BaseApp) -> None:
    score, decision = await app.link.apart(
        lambda session: (doctor.ready_score(session), for_owner(session, session.views.decision()))
    )
    items, remedies = [], set()
    for part in score.parts:
        is_loop = part.id == "may_run"
        cause = decision if is_loop and shortcut_for(decision) else part
        if shortcut := shortcut_for(cause):
            remedies.add(shortcut.action)
        detail, words = decision.reason if is_loop else part.detail, advice(cause, app.keymap)
        items.append(("ok" if part.is_met else "warning", part.id, detail, words))
    title = f"Ready score {score.score} of 100: {score.grade.replace('_', ' ')}"
    await app.push_screen(ScoreDialog(title, partial(_checklist, items), remedies))


async def examine(app: BaseApp, directory: str) -> None:
    app.say("Examining the project…")
    found = await in_background(partial(doctor.examine, directory))
    app.say("")
    items = [(each.level, each.id, each.detail, hint(each)) for each in found]
    await app.push_screen(Reader("Doctor", partial(_checklist, items), classes="wide"))
