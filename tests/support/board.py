"""Drives the real board without a terminal: keys in, the screen's text out."""

import asyncio
from contextlib import asynccontextmanager

from textual import events

from loopx_tui.board.app import BoardApp


class Board:
    def __init__(self, app, pilot, toasts):
        self.app, self.pilot = app, pilot
        self.toasts = toasts
        """Every toast so far, however long ago."""

    async def settle(self):
        """Wait until every action, read and repaint that is under way has ended."""
        quiet = 0
        while quiet < 2 and self.app.is_running:
            quiet = 0 if self.app.pending else quiet + 1
            if self.app.pending:
                await asyncio.wait(self.app.pending)
            await self.draw()

    async def draw(self):
        """Like `settle`, but it does not wait for actions, such as a check that is running."""
        await self.pilot.pause(0)
        for screen in self.app.screen_stack:
            screen._on_timer_update()  # Pilot would sleep until the next frame.

    def send(self, *keys):
        """Queue keys at once, as a fast typist would. Each is a character or a key's name."""
        for key in keys:
            character = key if len(key) == 1 else {"space": " "}.get(key)
            self.app.post_message(events.Key("space" if key == " " else key, character))

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    async def type(self, text):
        self.send(*text)
        await self.settle()

    async def fill(self, **fields):
        """Put values in the open form's fields, by name, and save it."""
        for name, value in fields.items():
            control = self.app.screen._controls[name]
            setattr(control, "text" if hasattr(control, "text") else "value", value)
        await self.press("ctrl+s")

    async def perform(self, action):
        """For an action that has no key."""
        self.app.perform(action)
        await self.settle()

    async def go_to(self, todo):
        await self.app.board.kanban.go_to(todo.number)
        await self.settle()

    async def sync(self):
        """Show outside writes, and the time, without waiting for the watcher or the ticker."""
        self.app.tick()
        await self.settle()
        self.app.reload()
        await self.settle()

    async def until(self, holds, timeout=30):
        """Wait for what the board comes to by itself. `holds` may be text to be shown."""
        async with asyncio.timeout(timeout):
            while not (holds in self.text if isinstance(holds, str) else holds()):
                await asyncio.sleep(0.02)
                await self.draw()

    @property
    def strips(self):
        with self.app._context():
            return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        """The screen in front, without what shows through from behind a dialog."""
        return "\n".join(strip.text.rstrip() for strip in self.strips)

    @property
    def selected(self):
        """The number of the card under the cursor."""
        card = self.app.board.kanban.column.selected
        return card and card.todo.number

    def column(self, stage):
        """The numbers of the cards that a column has loaded."""
        return [card.todo.number for card in self.app.board.kanban.columns[stage].cards.cards]

    @property
    def has_dialog(self):
        return self.app.screen.is_modal


@asynccontextmanager
async def running_board(folder, clock, *, size=(120, 35), goal_id=None, toasts=False):
    app = BoardApp(str(folder), goal_id, clock)
    raised, notify = [], app.notify

    def note_down(message, *, title, **options):
        raised.append(f"{title}: {message}")
        notify(message, title=title, **options)

    app.notify = note_down
    async with app.run_test(size=size, notifications=toasts) as pilot:
        board = Board(app, pilot, raised)
        await board.settle()
        yield board
