"""Notifies the owner of gates in other projects. The open project's own screen watches that one."""

from asyncio import Task

from loopx_kernel.core.model.text import summary
from loopx_tui.board.base_app import BaseApp
from loopx_tui.board.link import in_background
from loopx_tui.services.event_phrases import who
from loopx_tui.services.inbox import Doorbell

LISTENING_SECONDS = 2


class Listener:
    def __init__(self, app: BaseApp) -> None:
        self._app, self._doorbell = app, Doorbell(app.now)
        self._listening: Task[None] | None = None

    def listen(self) -> None:
        if self._listening is None or self._listening.done():
            self._listening = self._app.start(self._announce)

    async def _announce(self) -> None:
        app, own = self._app, self._app.link.root
        heard = await in_background(self._doorbell.listen)
        if gates := [found for found in heard if found.place.root != own]:
            (place, gate), key = gates[0], app.keymap.label("show_inbox")
            more = f" (and {len(gates) - 1:,} more)" if gates[1:] else ""
            title = f"◆ Gate {gate.name} from {who(gate.asked_by)} in {place.name}{more}"
            how = f"\nPress {key} for the inbox." if key and app.board else ""
            app.toast(summary(gate.question) + how, title, "warning", 8)
            app.ring(f"{place.name}: {gate.question}")
