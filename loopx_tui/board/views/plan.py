"""The goal's todos as a tree, each with what it comes after."""

from collections.abc import Callable, Sequence

from loopx_kernel import Session
from loopx_kernel.core.views.tree import Branch, Tree
from loopx_tui.board.actions import CARD, MOVING
from loopx_tui.board.live import Hint, applicable
from loopx_tui.board.views.table import Cell, TableView
from loopx_tui.services import plans
from loopx_tui.services.drawing import cards, plan_lines, titles
from loopx_tui.services.drawing.lines import BLANK, Line, wrap
from loopx_tui.services.drawing.markdown import markdown

_PAGE = 300
_MOST_ROWS = 10_000
_PREVIEW_CHARS = 1_200
_STANDING_WIDTH = 24


class PlanView(TableView[Branch]):
    GROUPS = (MOVING, CARD)

    def __init__(self) -> None:
        cells: list[Cell[Branch]] = [
            Cell("PLAN", 0, self._title),
            Cell("DONE", 14, _progress, shown_from=100),
            Cell("DONE", 5, lambda row: _progress(row, 5), shown_from=60, shown_below=100),
            Cell("STANDS", _STANDING_WIDTH, _standing, shown_from=60),
            Cell("AFTER", 9, _after, shown_below=60),
        ]
        super().__init__(cells, lambda row: row.todo.number)
        self._limit, self._folded = _PAGE, frozenset[int]()

    def _title(self, row: Branch) -> Line:
        todo, look = row.todo, cards.LOOKS[row.todo.stage]
        mark = "✗" if todo.status == "dropped" else look.symbol
        if todo.children:
            mark = "▸" if todo.number in self._folded else "▾"
        tone = "muted" if todo.is_closed else "bold" if todo.children else ""
        lead = (("  " * row.depth + f"{mark} ", look.tone), (f"{todo.name} ", "muted"))
        return (*lead, *titles.title(todo.title, tone))

    def describe(self, row: Branch, width: int) -> list[Line]:
        todo = row.todo
        return [
            *titles.wrapped(todo.title, width, "bold", most=2),
            *wrap(" · ".join(filter(None, [plans.standing(row), todo.reason])), width, "muted"),
            *markdown(todo.description[:_PREVIEW_CHARS], width),
        ]

    def reader(self) -> Callable[[Session], Tree]:
        self._limit, folded = min(self.rows.cursor + _PAGE, _MOST_ROWS), self._folded
        return lambda session: session.views.tree(limit=self._limit, folded=folded)

    def show(self, tree: Tree) -> None:
        key = self.app.keymap.label("import_plan")
        self.rows.empty = f"No todos yet.\n\n{key} imports a plan."
        self.rows.show(tree.branches)
        self.preview.display = bool(tree.branches)
        self.preview.rewrite()

    def on_row_list_moved(self) -> None:
        self.preview.rewrite()
        self.redraw_hints()
        if len(self.rows.items) == self._limit and self.rows.cursor + _PAGE // 2 > self._limit:
            self.app.reload()

    def chosen(self) -> list[int]:
        return [self.rows.selected.todo.number] if self.rows.selected else []

    async def do_left(self) -> None:
        """Fold a parent, or else go to the one above."""
        if (row := self.rows.selected) is None:
            return
        if row.todo.children and row.todo.number not in self._folded:
            self._folded |= {row.todo.number}
            await self.app.refresh_from_store()
        elif row.todo.parent:
            numbers = [each.todo.number for each in self.rows.items]
            self.rows.move(numbers.index(row.todo.parent) - self.rows.cursor)

    async def do_right(self) -> None:
        self._folded -= set(self.chosen())
        await self.app.refresh_from_store()

    def hints(self) -> Sequence[Hint]:
        todo = self.rows.selected.todo if self.rows.selected else None
        return applicable(
            (Hint("open"), todo),
            (Hint("left right", "fold"), todo and todo.children),
            (Hint("only_family"), todo and (todo.children or todo.parent)),
            (Hint("import_plan"), True),
        )


def _progress(row: Branch, width: int = 14) -> Line:
    return plan_lines.progress(row.todo, width) if row.todo.children else BLANK


def _standing(row: Branch) -> Line:
    tone = "muted" if row.todo.is_closed else cards.LOOKS[row.todo.stage].tone
    return (
        (plans.standing(row, with_progress=False), "bad" if row.todo.status == "blocked" else tone),
    )


def _after(row: Branch) -> Line:
    return ((" ".join(f"#{number}" for number in row.after[:3]), "waiting"),)
