"""The application: it routes keys to actions, keeps what is in sight fresh, and makes writes."""

import asyncio
import contextvars
import inspect
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from textual import events
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.driver import Driver
from textual.drivers.linux_driver import LinuxDriver

import loopx_styles
from loopx_kernel import NotFound, Refusal, Session
from loopx_kernel.capabilities.board.search import EVERYTHING
from loopx_kernel.core.project import Clock
from loopx_styles import themes
from loopx_tui import settings
from loopx_tui.board import attention, remedies
from loopx_tui.board.actions import Keymap, KeymapMistake
from loopx_tui.board.canvas import Canvas, Ink
from loopx_tui.board.leftovers import Leftovers
from loopx_tui.board.link import Link
from loopx_tui.board.live import Handler, Live
from loopx_tui.board.screen import BoardScreen
from loopx_tui.board.text import content
from loopx_tui.opening import ProjectLost, open_project
from loopx_tui.services import shell_remedies

Result = TypeVar("Result")

_WAIT_FOR_MOVE_SECONDS = 0.15
_WAIT_FOR_SCREEN_SECONDS = 3
_BUSY_SECONDS_UNMENTIONED = 3
SETTLING_SECONDS = 0.1
_TALL = 30
_MOST_TOASTS = 4


def _find_goal(directory: str, goal_id: str | None, clock: Clock) -> tuple[Link, str]:
    """The goal to open, if any, and what to say of a project that was here and can be restored."""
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


def _raise(error: Exception) -> None:
    raise error


class _Terminal(LinuxDriver):
    """Textual's driver for Linux and macOS, made known to the board for its own sequences."""

    def __init__(self, app: "BoardApp", **options: Any) -> None:
        super().__init__(app, **options)
        app.terminal = self


class BoardApp(App[None]):
    CSS_PATH = loopx_styles.sheet("board")
    ENABLE_COMMAND_PALETTE = False  # The action table opens it.
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL, "-tall")]
    BINDINGS = [("ctrl+z", "suspend_process")]
    ink: Ink
    terminal: Driver | None = None

    def __init__(self, directory: str, goal_id: str | None = None, clock: Clock = time.time):
        self.link, self.loss = _find_goal(directory, goal_id, clock)
        # Left to itself, Textual would answer NO_COLOR with shades of grey, which are colours too.
        super().__init__(_Terminal, ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.now = clock
        self.filter, self.search = "", EVERYTHING
        self.pending: set[asyncio.Task[None]] = set()
        """Actions and reads that are under way."""
        self._stamp: object = None
        self._is_stale = self._is_reloading = False
        self._busy_since: float | None = None
        self._window_title = ""
        self._toast_ends: list[float] = []
        self._leftovers = Leftovers()
        for theme in themes.THEMES:
            self.register_theme(theme)
        self._load_settings()

    # Settings

    def _load_settings(self) -> None:
        """A mistake in the file is shown, and the board opens as if there were no file."""
        self.settings, self.keymap = settings.Settings(), Keymap()
        try:
            loaded = settings.load()
            if loaded.theme not in self.available_themes:
                known = ", ".join(sorted(self.available_themes))
                raise settings.SettingsMistake("theme", f"{loaded.theme!r} is none of {known}")
            try:
                self.settings, self.keymap = loaded, Keymap(loaded.keys)
            except KeymapMistake as mistake:
                raise settings.SettingsMistake(f"keys.{mistake.action}", str(mistake)) from None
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

    def refresh_css(self, animate: bool = True) -> None:
        # Textual asks twice at start-up, when restyling everything would change nothing.
        if self.theme == self.settings.theme:
            return
        self.change_setting("theme", self.theme)
        super().refresh_css(animate)
        for screen in self.screen_stack:
            for canvas in screen.query(Canvas):
                canvas.refresh()

    # Life cycle

    def on_load(self) -> None:
        # Textual finds the running app through context variables, which a handler must have too.
        self._handler_context = contextvars.copy_context()
        # First in the queue, and so ahead of any key. Textual would throw away a frame that was
        # drawn during `on_mount`, and draw it again.
        self.call_later(self._open)

    async def _open(self) -> None:
        self.tell_terminal(attention.KEEP_TITLE)
        self.set_interval(1, self.tick)
        if self.link.goal_id is None:
            from loopx_tui.board.welcome import Welcome

            await self.push_screen(welcome := Welcome())
            if not self.loss:  # Else restoring comes before starting afresh.
                await welcome.do_new_goal()
        else:
            await self._show_goal()

    async def open_goal(self, root: str, goal_id: str, workdir: str | None = None) -> None:
        """Show another goal, of this project or any other."""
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
        self.filter, self.search = "", EVERYTHING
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
        self._leftovers.sweep(self.screen_stack)
        return super().pop_screen()

    def on_unmount(self) -> None:
        for task in self.pending:
            task.cancel()
        self.link.close()

    def exit(self, *args: Any, **kwargs: Any) -> None:
        self.tell_terminal(attention.RESTORE_TITLE)
        super().exit(*args, **kwargs)

    @property
    def is_tall(self) -> bool:
        """Textual tells a screen only after its first frame, which would then jump."""
        return self.size.height >= _TALL

    @property
    def board(self) -> BoardScreen | None:
        return next((s for s in self.screen_stack if isinstance(s, BoardScreen)), None)

    async def go_to(self, number: int) -> None:
        """Put the board's cursor on a card."""
        if self.board:
            await self.board.kanban.go_to(number)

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
        """Text goes through the focused field's own queue, which an action must not overtake."""
        typed = asyncio.Event()
        if self.focused and self.focused.call_later(typed.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(typed.wait(), 1)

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
                self.complain(self.explain(refusal))
            except Exception as error:
                if self.is_running:
                    self.call_later(_raise, error)  # There Textual restores the terminal first.

        # Not create_task: from Python 3.12 Textual makes that start at once, so a dialog that
        # the handler opens would come before its caller had closed its own.
        task = asyncio.Task(run(), context=self._handler_context.copy())
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)
        return task

    # Telling the owner

    def say(self, message: str) -> None:
        """Put a passing remark on the line above the footer."""
        if self.board:
            self.board.say(message)

    def complain(self, problem: str, title: str = "Refused", seconds: float = 7) -> None:
        self.toast(problem, f"✗ {title}", "error", seconds)

    def explain(self, refusal: Refusal) -> str:
        return remedies.explain(refusal, self.keymap)

    def toast(self, message: str, title: str, severity: Any, seconds: float) -> None:
        message, title = content(message).plain, content(title).plain
        self._leftovers.sweep(self.screen_stack)
        # In a flood of them, more than fit on the screen would only cost memory and time.
        now = time.monotonic()
        self._toast_ends = [end for end in self._toast_ends if end > now]
        if len(self._toast_ends) >= _MOST_TOASTS:
            self.clear_notifications()
            self._toast_ends.clear()
        self._toast_ends.append(now + seconds)
        self.notify(message, title=title, severity=severity, timeout=seconds, markup=False)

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
        """Ask for a fresh read. A burst of these makes one."""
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
        for part in parts:
            part.prepare()
        self._stamp = link.stamp()

        def read(session: Session) -> list[Any]:
            with session.project.reading():  # So that no two parts of the screen disagree.
                return [part.read(session) for part in parts]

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

    def _could_not_read(self, board: BoardScreen, refusal: Refusal) -> None:
        if refusal.code == "store_busy":
            self._busy_since = self._busy_since or time.monotonic()
            self.reload()
            if time.monotonic() - self._busy_since < _BUSY_SECONDS_UNMENTIONED:
                return
        shown = " This is the board as last read." if board.overview else ""
        board.show_trouble(f"{refusal.message}{shown} {shell_remedies.hint(refusal)}")

    def tick(self) -> None:
        self._leftovers.sweep(self.screen_stack)
        if self.board and self.link.stamp() != self._stamp:
            self.reload()
        for part in self._live_parts():
            part.tick()
