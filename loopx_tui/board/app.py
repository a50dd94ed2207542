"""The application: it opens a goal or the welcome, and routes keys to actions."""

import asyncio
import os
import time
from contextlib import suppress
from typing import Any

from textual import events
from textual.await_complete import AwaitComplete

import loopx_styles
from loopx_kernel import Clock, NotFound, Refusal
from loopx_tui.board import attention
from loopx_tui.board.base_app import TALL, BaseApp
from loopx_tui.board.canvas import Canvas
from loopx_tui.board.link import Link
from loopx_tui.board.live import Live
from loopx_tui.board.screen import BoardScreen
from loopx_tui.opening import ProjectLost, open_project
from loopx_tui.services import shell_remedies

_WAIT_FOR_MOVE_SECONDS = 0.15
_WAIT_FOR_SCREEN_SECONDS = 3
SETTLING_SECONDS = 0.1


def _find_goal(directory: str, goal_id: str | None, clock: Clock) -> tuple[Link, str]:
    """The goal to open, if any, and a message if the project was deleted and can be restored."""
    try:
        with open_project(directory, clock) as project:
            goal = project.as_owner(goal_id).board.first_goal()
            link = Link(project.root, project.workdir, goal.id if goal else None, clock)
    except NotFound as refusal:
        if refusal.code != "not_connected":
            raise
        folder = os.path.realpath(directory)
        link = Link(folder, folder, None, clock)
        if isinstance(refusal, ProjectLost):
            return link, shell_remedies.explain(refusal)
    return link, ""


class BoardApp(BaseApp):
    CSS_PATH = loopx_styles.sheet("board")
    ENABLE_COMMAND_PALETTE = False  # The action table opens it.
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]
    BINDINGS = [("ctrl+z", "suspend_process")]

    def __init__(self, directory: str, goal_id: str | None = None, clock: Clock = time.time):
        link, self._loss = _find_goal(directory, goal_id, clock)
        super().__init__(link, clock)

    def refresh_css(self, animate: bool = True) -> None:
        # Textual asks twice at start-up, when restyling everything would change nothing.
        if self.theme == self.settings.theme:
            return
        self.change_setting("theme", self.theme)
        super().refresh_css(animate)
        for screen in self.screen_stack:
            for canvas in screen.query(Canvas):
                canvas.refresh()

    def on_load(self) -> None:
        # Queue this ahead of any key. Textual would discard a frame drawn during `on_mount`, and
        # draw it again.
        self.call_later(self._open)

    async def _open(self) -> None:
        self.tell_terminal(attention.KEEP_TITLE)
        self.set_interval(1, self.tick)
        self.start(self._listen_elsewhere)
        if self.link.goal_id is None:
            from loopx_tui.board.welcome import Welcome

            await self.push_screen(welcome := Welcome(self._loss))
            if not self._loss:  # For a lost project, offer restoring first.
                await welcome.do_new_goal()
        else:
            await self._show_goal()

    async def _listen_elsewhere(self) -> None:
        await asyncio.sleep(SETTLING_SECONDS)
        from loopx_tui.board import doorbell

        self.set_interval(doorbell.LISTENING_SECONDS, doorbell.Listener(self).listen)

    async def open_goal(self, root: str, goal_id: str, workdir: str | None = None) -> None:
        workdir = workdir or (self.link.workdir if root == self.link.root else root)
        link = Link(root, workdir, goal_id, self.now)
        try:
            await link.read(lambda session: session.views.goal())
        except Refusal:
            link.close()
            raise
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        self.link.close()
        self.link = link
        self.filter = ""
        await self._show_goal()

    async def _show_goal(self) -> None:
        link, board = self.link, BoardScreen(self.link)

        async def settle_in() -> None:
            # Work on another thread would compete with the painting of the first frame.
            await asyncio.sleep(SETTLING_SECONDS)
            loop = asyncio.get_running_loop()
            link.watch(lambda: loop.call_soon_threadsafe(self.reload))
            board.settle_in()

        await self.push_screen(board)
        self.start(settle_in)

    def pop_screen(self) -> AwaitComplete:
        self.leftovers.sweep(self.screen_stack)
        return super().pop_screen()

    def on_unmount(self) -> None:
        for task in self.pending:
            task.cancel()
        self.link.close()

    def exit(self, *args: Any, **kwargs: Any) -> None:
        self.tell_terminal(attention.RESTORE_TITLE)
        super().exit(*args, **kwargs)

    @property
    def board(self) -> BoardScreen | None:
        return next((s for s in self.screen_stack if isinstance(s, BoardScreen)), None)

    # Keys and actions

    async def on_event(self, event: events.Event) -> None:
        screen = self.screen_stack[-1] if self.screen_stack else None
        if isinstance(event, events.Key) and not event.is_forwarded and isinstance(screen, Live):
            is_text = event.is_printable and not event.key.startswith(("alt+", "ctrl+"))
            key = event.character if is_text and event.character != " " else event.key
            is_typed = is_text and screen.focused is not None
            if not is_typed and await self._press(screen, key or ""):
                return
        await super().on_event(event)

    async def _press(self, screen: Live, key: str) -> bool:
        """Do what the key does, if anything. Keys typed ahead wait a moment for the outcome."""
        action = self.keymap.action(key, screen.groups())
        handler = screen.special_key(key) or (screen.handler(action.name) if action else None)
        if handler:
            await self._finish_typing()
            must_finish = action is not None and screen.redirects_keys(action.name)
            patience = _WAIT_FOR_SCREEN_SECONDS if must_finish else _WAIT_FOR_MOVE_SECONDS
            await asyncio.wait([self.start(handler)], timeout=patience)
        return handler is not None

    async def _finish_typing(self) -> None:
        """Wait for the focused field to take its queued text, so that an action does not overtake
        it.
        """
        typed = asyncio.Event()
        if self.focused and self.focused.call_later(typed.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(typed.wait(), 1)
