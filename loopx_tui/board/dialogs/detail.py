"""The dialog that shows one card in full, where the card keys work too."""

from collections.abc import Sequence

from loopx_kernel import Session
from loopx_kernel.capabilities.board.views import Story
from loopx_tui.board.actions import ANYWHERE, CARD, DIALOG, GOAL, MOVING
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.card_actions import CardActions
from loopx_tui.board.dialogs.base import Reader
from loopx_tui.board.dialogs.card_forms import CardForms
from loopx_tui.board.dialogs.gate import open_gate
from loopx_tui.board.dialogs.monitors import poll
from loopx_tui.board.live import Hint
from loopx_tui.services.decisions import for_owner
from loopx_tui.services.drawing.lines import (
    Line,
)
from loopx_tui.services.drawing.story_lines import story_lines


def _story(session: Session, number: int) -> Story:
    story = session.board.story(number)
    return story._replace(decision=for_owner(session, story.decision))


async def open_card(app: BaseApp, number: int) -> None:
    await app.push_screen(DetailDialog(await app.link.read(lambda s: _story(s, number))))


class DetailDialog(Reader):
    GROUPS = (DIALOG, MOVING, CARD, ANYWHERE, GOAL)

    def __init__(self, story: Story) -> None:
        self._story, self._number = story, story.detail.todo.number
        super().__init__(story.detail.todo.name, self._write, classes="wide")
        self._stale: set[int] = set()

    def on_mount(self) -> None:
        self.app.start(self._mark_stale_proof)

    async def _mark_stale_proof(self) -> None:
        """This reads the working tree, so the dialog does not wait for it."""
        evidence = self._story.detail.evidence
        self._stale = await self.app.link.apart(lambda session: session.views.stale(evidence))
        if self._stale and self.is_attached:
            self.document.rewrite()

    def read(self, session: Session) -> Story:
        return _story(session, self._number)

    def show(self, story: Story) -> None:
        before, self._story = self._story.detail.evidence[:1], story
        if (latest := story.detail.evidence[:1]) != before and latest[0].tree:
            self.app.start(self._mark_stale_proof)
        self.rewrite()

    def tick(self) -> None:
        if self._story.detail.todo.holder:
            self.document.rewrite()

    def _write(self, width: int) -> list[Line]:
        about, history = story_lines(self._story, self.app.now(), width, stale=self._stale)
        return about + history

    def performers(self) -> Sequence[object]:
        actions = CardActions(self.app, lambda: [self._number])
        return (self, self.document, actions, CardForms(actions))

    def hints(self) -> Sequence[Hint]:
        todo = self._story.detail.todo
        is_asking = self._story.card.gate or (todo.stage == "needs_you" and todo.kind == "gate")
        names = ["answer"] if is_asking else []
        names += ["diff"] if todo.last_turn else []
        if todo.is_handed_on:
            return [*map(Hint, names), Hint("reopen", "send back"), Hint("note"), Hint("close")]
        names += ["start_run"] if todo.stage == "ready" else []
        names += ["note", "take_back"] if todo.holder else []
        if todo.kind == "monitor" and not todo.is_closed:
            names += ["poll", "edit", "drop"]
        elif todo.kind != "gate":
            names += ["reopen"] if todo.is_closed else ["edit", "complete", "link", "block"]
        return [
            *map(Hint, dict.fromkeys((*names, "note", "copy_id"))),
            Hint("down up", "scroll"),
            Hint("close"),
        ]

    async def do_poll(self) -> None:
        await poll(self.app, [self._number])

    async def do_start_run(self) -> None:
        from loopx_tui.board.dialogs.run_form import start_run

        await start_run(self.app, [self._number])

    def do_open(self) -> None:
        self.leave()

    async def do_answer(self) -> None:
        await open_gate(self.app, [self._number])
