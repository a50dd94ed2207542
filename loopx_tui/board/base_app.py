"""What the application gives every part of the board: settings, the store and notifications.

It imports none of those parts. `BoardApp` adds the screens.
"""

import asyncio
import contextvars
import inspect
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

from textual.app import App
from textual.driver import Driver

from loopx_kernel import Clock, Refusal, Session
from loopx_kernel.capabilities.board.search import Search, parse_search
from loopx_kernel.capabilities.board.views import Overview
from loopx_styles import themes
from loopx_tui import settings
from loopx_tui.board import attention, remedies
from loopx_tui.board.actions import Keymap
from loopx_tui.board.content import content
from loopx_tui.board.ink import Ink
from loopx_tui.board.leftovers import Leftovers
from loopx_tui.board.link import Link
from loopx_tui.board.live import Handler, Live

Result = TypeVar("Result")

TALL = 30
_BUSY_SECONDS_UNMENTIONED = 3
_MOST_TOASTS = 4


class Board(Protocol):
    """The main screen, as its views and the dialogs over it may use it."""

    overview: Overview | None

    def say(self, message: str) -> None: ...
    def show_trouble(self, problem: str) -> None: ...
    def redraw_hints(self) -> None: ...
    def groups(self) -> Sequence[str]: ...
    def handler(self, action: str) -> Handler | None: ...
    async def show_view(self, name: str) -> Live: ...
    async def go_to(self, number: int) -> None: ...


def _raise(error: Exception) -> None:
    raise error


class BaseApp(App[None]):
    ink: Ink
    terminal: Driver | None = None

    def __init__(self, link: Link, clock: Clock) -> None:
        # By default, Textual answers NO_COLOR with shades of grey, which are colours too.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.link, self.now = link, clock
        self.filter = ""
        self.pending: set[asyncio.Task[None]] = set()
        """Actions and reads that are under way."""
        self._stamp: object = None
        self._is_stale = self._is_reloading = False
        self._busy_since: float | None = None
        self._window_title = ""
        self._toast_ends: list[float] = []
        self._last_toast = ""
        self.leftovers = Leftovers()
        for theme in themes.THEMES:
            self.register_theme(theme)
        self._load_settings()

    def get_driver_class(self) -> type[Driver]:
        """Textual's own driver for this system, exposed so that the board can send sequences."""

        class Terminal(super().get_driver_class()):  # type: ignore[misc]
            def __init__(self, app: BaseApp, **options: Any) -> None:
                super().__init__(app, **options)
                app.terminal = self

        return Terminal

    @property
    def board(self) -> Board | None:
        raise NotImplementedError

    async def open_goal(self, root: str, goal_id: str, workdir: str | None = None) -> None:
        """Show another goal, of this project or any other."""
        raise NotImplementedError

    async def go_to(self, number: int) -> None:
        """Put the board's cursor on a card."""
        if self.board:
            await self.board.go_to(number)

    @property
    def search(self) -> Search:
        return parse_search(self.filter)

    @property
    def is_tall(self) -> bool:
        """Computed here, since Textual tells a screen only after its first frame, which
        would jump.
        """
        return self.size.height >= TALL

    # Settings

    def _load_settings(self) -> None:
        """A mistake in the file is shown, and the board opens as if there were no file."""
        self.settings, self.keymap = settings.Settings(), Keymap()
        try:
            loaded = settings.load()
            if loaded.theme not in self.available_themes:
                known = ", ".join(sorted(self.available_themes))
                raise settings.SettingsMistake("theme", f"{loaded.theme!r} is none of {known}")
            self.settings, self.keymap = loaded, Keymap(loaded.keys)
        except settings.SettingsMistake as mistake:
            self.call_later(self.complain, str(mistake), "Settings ignored", 60)
        self.theme = self.settings.theme
        self.stylesheet.set_variables(self.get_css_variables())

    def change_setting(self, name: str, value: str) -> None:
        self.settings = self.settings._replace(**{name: value})  # type: ignore[arg-type]
        try:
            settings.save(**{name: value})
        except settings.SettingsMistake as mistake:
            self.complain(str(mistake), "Setting not saved")

    def get_css_variables(self) -> dict[str, str]:
        variables = super().get_css_variables()
        tones = themes.tones(self.current_theme, variables)
        if self.console.color_system != "truecolor":
            tones = themes.with_grey_surfaces(tones)
        self.ink = Ink(tones)
        variables |= {f"tone-{tone}": colour for tone, colour in tones.items()}
        return variables

    # Actions

    def on_load(self) -> None:
        # Textual finds the running app through context variables, which a handler must have too.
        self._handler_context = contextvars.copy_context()

    def perform(self, action: str) -> None:
        """Do what an action's key would do on the screen in front."""
        if isinstance(self.screen, Live) and (handler := self.screen.handler(action)):
            self.start(handler)

    def start(self, handler: Handler) -> "asyncio.Task[None]":
        """Run a handler without holding up the keys. A refusal becomes a toast."""

        async def run() -> None:
            try:
                if inspect.iscoroutine(outcome := handler()):
                    await outcome
            except Refusal as refusal:
                self.complain(refusal)
            except Exception as error:
                if self.is_running:
                    # Raise it where Textual restores the terminal first.
                    self.call_later(_raise, error)

        # Not create_task: from Python 3.12 Textual makes that start at once, so the handler's
        # dialog would open before its caller's had closed.
        task = asyncio.Task(run(), context=self._handler_context.copy())
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)
        return task

    # Telling the owner

    def say(self, message: str) -> None:
        """Put a passing remark on the line above the footer."""
        if self.board:
            self.board.say(message)

    def complain(self, problem: str | Refusal, title: str = "Refused", seconds: float = 7) -> None:
        self.toast(self.explain(problem), f"✗ {title}", "error", seconds)

    def explain(self, problem: str | Refusal) -> str:
        return problem if isinstance(problem, str) else remedies.explain(problem, self.keymap)

    def toast(self, message: str, title: str, severity: Any, seconds: float) -> None:
        message, title = content(message).plain, content(title).plain
        self.leftovers.sweep(self.screen_stack)
        # Limit the toasts, since more than fit on the screen only cost memory and time.
        now = time.monotonic()
        self._toast_ends = [end for end in self._toast_ends if end > now]
        # A new gate's toast replaces the last, since it counts the other gates too.
        is_next_gate = severity == self._last_toast == "warning"
        self._last_toast = severity
        if is_next_gate or len(self._toast_ends) >= _MOST_TOASTS:
            self.clear_notifications()
            self._toast_ends.clear()
        self._toast_ends.append(now + seconds)
        self.notify(message, title=title, severity=severity, timeout=seconds, markup=False)

    def ring(self, message: str) -> None:
        if self.settings.bell:
            self.bell()
            self.tell_terminal(attention.notification(message))

    def tell_terminal(self, sequence: str) -> None:
        if self.terminal:
            self.terminal.write(sequence)

    def set_window_title(self, title: str) -> None:
        if title != self._window_title:
            self._window_title = self.title = title
            self.tell_terminal(attention.window_title(title))

    # The store

    async def write(self, operate: Callable[[Session], Result], name: str = "") -> Result:
        """Run operators off the screen's thread, then show the outcome.

        With a `name`, such as "Blocked #4", they are one transaction and one move for undo.
        """
        if name:
            operate = self.link.moves.recording(operate, name)
        return await self.written(self.link.write(operate), name)

    async def written(self, write: Awaitable[Result], name: str = "") -> Result:
        """Wait for a write, saying so if it takes a while, and show the outcome."""
        waiting = self.set_timer(1, lambda: self.say("Waiting for the store…"))
        try:
            result = await write
        finally:
            waiting.stop()
        await self.refresh_from_store()
        if name:
            self.say(name)
        return result

    def reload(self) -> None:
        """Ask for a fresh read. A burst of calls causes only one."""
        self._is_stale = True
        if not self._is_reloading:
            self._is_reloading = True
            self.start(self._reload_while_stale)

    async def _reload_while_stale(self) -> None:
        try:
            while self._is_stale:
                self._is_stale = False
                await self.refresh_from_store()
        finally:
            self._is_reloading = False

    def _live_parts(self) -> list[Live]:
        screens = [screen for screen in self.screen_stack if isinstance(screen, Live)]
        return [part for screen in screens for part in screen.parts()]

    async def refresh_from_store(self) -> None:
        link, board, parts = self.link, self.board, self._live_parts()
        if board is None:
            return
        readers, self._stamp = [part.reader() for part in parts], link.stamp()

        def read(session: Session) -> list[Any]:
            with session.project.reading():  # So that no two parts of the screen disagree.
                return [reader(session) for reader in readers]

        try:
            results = await link.glance(read)
        except Refusal as refusal:
            self._could_not_read(board, refusal)
            return
        self._busy_since = None
        board.show_trouble(link.read_only())
        in_sight = self._live_parts()
        for part, data in zip(parts, results, strict=True):
            if part in in_sight:
                part.show(data)

    def _could_not_read(self, board: Board, refusal: Refusal) -> None:
        if refusal.code == "store_busy":
            self._busy_since = self._busy_since or time.monotonic()
            self.reload()
            if time.monotonic() - self._busy_since < _BUSY_SECONDS_UNMENTIONED:
                return
        shown = " This is the board as last read." if board.overview else ""
        board.show_trouble(f"{refusal.message}{shown} {remedies.advice(refusal, self.keymap)}")

    def tick(self) -> None:
        self.leftovers.sweep(self.screen_stack)
        if self.board and self.link.stamp() != self._stamp:
            self.reload()
        for part in self._live_parts():
            part.tick()
