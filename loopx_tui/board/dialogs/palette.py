"""The command palette: the actions that apply now, and any card by its words or id."""

from functools import partial

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.theme import ThemeProvider

import loopx_styles
from loopx_kernel import STAGES, Refusal, Todo
from loopx_kernel.capabilities.board.records import Window
from loopx_kernel.capabilities.board.search import parse_search
from loopx_kernel.core.model.text import summary
from loopx_tui.board.actions import ACTIONS, MOVING, Action
from loopx_tui.board.base_app import BaseApp, Board
from loopx_tui.board.content import content
from loopx_tui.services.drawing.cards import LOOKS
from loopx_tui.services.drawing.titles import plain

_CARDS_PER_COLUMN = 3
_KEYS_WIDTH = 9


class _Palette(CommandPalette):
    CSS_PATH = loopx_styles.sheet("dialogs")

    def dismiss(self, result: None = None) -> AwaitComplete:
        # Two quick keys can each ask for this, and the second would close the board itself.
        return super().dismiss(result) if self.is_active else AwaitComplete()


def theme_picker() -> CommandPalette:
    return _Palette([ThemeProvider], placeholder="Search themes")


def palette(app: BaseApp, board: Board) -> CommandPalette:
    titles = {
        action: f"Show {action.title}" if action.name.startswith("show_") else action.title
        for action in ACTIONS
        if action.group in board.groups()
        and action.group != MOVING
        and action.name != "palette"
        and board.handler(action.name)
    }

    def shown(action: Action, title: Content) -> Content:
        return Content.assemble(
            (app.keymap.label(action.name).ljust(_KEYS_WIDTH), "$primary"), title
        )

    async def show_card(number: int) -> None:
        from loopx_tui.board.dialogs.detail import open_card

        await board.show_view("board")
        await board.go_to(number)
        await open_card(app, number)

    async def cards(query: str) -> list[Todo]:
        windows = dict.fromkeys(STAGES, Window(size=_CARDS_PER_COLUMN))
        try:
            pages = await app.link.read(lambda s: s.board.pages(parse_search(query), windows))
        except Refusal:  # The board's banner says what is wrong with the store.
            return []
        return [card.todo for page in pages.values() for card in page.cards]

    class Commands(Provider):
        async def discover(self) -> Hits:
            for action, title in titles.items():
                run = partial(app.perform, action.name)
                yield DiscoveryHit(shown(action, Content(title)), run, title)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for action, title in titles.items():
                if all(word in title.lower() for word in query.lower().split()):
                    run = partial(app.perform, action.name)
                    score = 1 + matcher.match(title)
                    yield Hit(score, shown(action, matcher.highlight(title)), run, title)
            for todo in await cards(query):
                name = f"{LOOKS[todo.stage].symbol} #{todo.number}".ljust(_KEYS_WIDTH - 1) + " "
                line = Content.assemble(
                    (name, "$primary"), content(summary(plain(todo.title), 120))
                )
                yield Hit(
                    0.5, line, partial(app.start, partial(show_card, todo.number)), line.plain
                )

    return _Palette([Commands], placeholder="Search commands and cards")
