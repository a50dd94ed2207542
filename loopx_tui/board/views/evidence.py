"""The live feed of evidence, latest first."""

from collections.abc import Callable, Sequence

from loopx_kernel import Evidence, Session
from loopx_kernel.core.model.text import summary
from loopx_tui.board.live import Hint
from loopx_tui.board.views.table import NAMES, Cell, TableView, symbol
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.cards import ago
from loopx_tui.services.drawing.evidence_lines import evidence_kind, gist, printed
from loopx_tui.services.drawing.lines import Line, wrap
from loopx_tui.services.event_phrases import clock_time, who

_PAGE = 200
_MOST_ROWS = 5_000
_EMPTY = (
    "No evidence yet.\n\nWhat agents report, and how each check ends, shows here as it happens."
)

Row = tuple[Evidence, str]


class EvidenceView(TableView[Row]):
    FILTERS = True

    def __init__(self) -> None:
        cells: list[Cell[Row]] = [
            Cell("WHEN", 8, self._when, shown_from=72),
            Cell("CARD", NAMES, lambda row: ((f"#{row[0].todo}", "ready"),)),
            Cell("BY", NAMES, lambda row: ((who(row[0].author), ""),), shown_from=56),
            Cell("KIND", NAMES, lambda row: (evidence_kind(row[0]),), shown_from=90),
            Cell("", 1, lambda row: symbol(evidence_kind(row[0])), shown_below=90),
            Cell("SAYS", 0, lambda row: ((summary(gist(row[0]), 400), ""),)),
        ]
        super().__init__(cells, lambda row: row[0].id, _EMPTY)
        self._limit = _PAGE

    def _when(self, row: Row) -> Line:
        return ((ago(row[0].at, self.app.now()), "muted"),)

    def describe(self, row: Row, width: int) -> list[Line]:
        piece, title = row
        by = f"  {who(piece.author)}, {clock_time(piece.at, self.app.now())}"
        head = ((f"#{piece.todo} ", "ready"), *titles.title(title, "bold"), (by, "muted"))
        return [head, *wrap(piece.text, width), *printed(piece.output, width)]

    def reader(self) -> Callable[[Session], list[Row]]:
        search, self._limit = self.app.search, min(self.rows.cursor + _PAGE, _MOST_ROWS)
        return lambda session: session.board.evidence_feed(search, self._limit)

    def show(self, rows: list[Row]) -> None:
        self.rows.empty = "No evidence matches the filter." if self.app.filter else _EMPTY
        self.rows.show(rows, follow_top=True)
        self.preview.display = bool(rows)
        self.preview.rewrite()

    def on_row_list_moved(self) -> None:
        self.preview.rewrite()
        if len(self.rows.items) == self._limit and self.rows.cursor + _PAGE // 2 > self._limit:
            self.app.reload()

    def chosen(self) -> list[int]:
        return [self.rows.selected[0].todo] if self.rows.selected else []

    def hints(self) -> Sequence[Hint]:
        return [Hint("open", "open its card")]
