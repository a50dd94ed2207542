"""Jira's and Linear's CSV, as they export it and as spreadsheets save it again."""

import csv
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from loopx_kernel.capabilities.transfer.records import (
    Blocker,
    Document,
    ImportedStatus,
    ImportedTodo,
    Remnant,
    Unreadable,
)
from loopx_tui.exchange.plans import former
from loopx_tui.exchange.plans.outline import Node, Outline
from loopx_tui.exchange.reading import MAX_RECORD_CHARS, read_text_lines
from loopx_tui.exchange.vocabulary import (
    described,
    plain,
    priority_named,
    status_named,
    status_or_blocked,
)

_HEADER_WITHIN = 20
_TOTALS = ("total", "totals", "grand total", "sum")
_COLUMNS = {
    "title": ("summary", "title"),
    "key": ("issue key", "key", "id", "identifier", "work item key"),
    "number": ("issue id", "work item id", "uuid"),
    "type": ("issue type", "work type"),
    "status": ("status",),
    "category": ("status category",),
    "resolution": ("resolution",),
    "completed": ("completed",),
    "canceled": ("canceled", "cancelled"),
    "archived": ("archived",),
    "priority": ("priority",),
    "rank": ("custom field rank",),
    "description": ("description",),
    "criteria": ("acceptance criteria", "custom field acceptance criteria"),
    "labels": ("labels",),
    "comments": ("comment",),
    "epic": ("epic name", "custom field epic name"),
    "parent": (
        "parent key",
        "parent",
        "parent id",
        "parent issue",
        "epic link",
        "custom field epic link",
    ),
    "after": ("inward issue link blocks", "blocked by", "depends on"),
    "before": ("outward issue link blocks", "blocks", "blocking"),
}
_MEANINGS = {
    header.replace(" ", ""): name for name, headers in _COLUMNS.items() for header in headers
}
_DIGIT = re.compile(r"[1-9]")
_KEY = re.compile(r"\b[A-Za-z][A-Za-z0-9_]*-\d+\b")


class Layout(NamedTuple):
    delimiter: str
    header_line: int
    columns: dict[str, list[int]]
    """Jira repeats a column for each label, comment and link."""
    width: int


def _meaning(header: str) -> str | None:
    return _MEANINGS.get(plain(header[:100]).replace(" ", ""))


def layout_of(path: str) -> Layout | None:
    """None unless one of the first lines is the header of such a table."""
    for number, line in islice(read_text_lines(path, is_table=True), _HEADER_WITHIN):
        for delimiter in ",;\t|" if len(line) < 100_000 and line[:1] != "|" else "":
            with suppress(csv.Error):
                cells, columns = (
                    next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []),
                    defaultdict(list),
                )
                for place, cell in enumerate(cells):
                    if meaning := _meaning(cell):
                        columns[meaning].append(place)
                if "title" in columns and columns.keys() & {"key", "type", "number"}:
                    return Layout(delimiter, number, dict(columns), len(cells))
    return None


class _Row:
    def __init__(self, line: int, cells: list[str], layout: Layout) -> None:
        self.line = line
        self._values: dict[str, list[str]] = {}
        for name, places in layout.columns.items():
            for at in places:
                if at < len(cells) and (text := cells[at].strip()):
                    self._values.setdefault(name, []).append(text)
        self.ref = _ref(self["key"] or self["number"] or f"row {line}")

    def every(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def __getitem__(self, name: str) -> str:
        return self._values[name][0] if name in self._values else ""

    def named(self, name: str) -> list[str]:
        """The issues that a column of links names."""
        return [
            each
            for cell in self.every(name)
            for each in _KEY.findall(cell) or re.split(r"\s*[,;]\s*", cell)
        ]


def _ref(name: str) -> str:
    return f"issue/{name.upper().removesuffix('.0')}"


def _rows(path: str, layout: Layout) -> Iterator[_Row]:
    lines = (
        line for number, line in read_text_lines(path, is_table=True) if number > layout.header_line
    )
    csv.field_size_limit(MAX_RECORD_CHARS)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    start = layout.header_line + 1
    try:
        for cells in reader:
            row, start = _Row(start, cells, layout), layout.header_line + reader.line_num + 1
            if any(cell.strip() for cell in cells[layout.width :]):
                raise Unreadable(path, row.line, "this row has more cells than the header")
            is_header = row["title"].lower() in _COLUMNS["title"] and any(
                _meaning(row[name]) == name for name in ("key", "type", "number")
            )
            # One cell alone is a note under the table.
            is_total = not row["title"] and any(plain(cell) in _TOTALS for cell in cells[:2])
            if not (is_header or is_total) and sum(map(bool, map(str.strip, cells))) > 1:
                yield row
    except csv.Error as error:
        raise Unreadable(path, start, f"this is not valid CSV ({error})") from None


def read_table(path: str, layout: Layout) -> Document:
    doubts: list[str] = []

    def items() -> Iterator[ImportedTodo]:
        # A link may name a later row, by its number, its epic's name or its title.
        refs: dict[str, str] = {}
        blockers, with_live_children = defaultdict(list), set[str]()
        for row in _rows(path, layout) if layout.columns.keys() & {"parent", "before"} else ():
            names = [row["number"], row["epic"], row["title"] * (row["type"].lower() == "epic")]
            refs |= {_ref(name): row.ref for name in names if name}
            for later in row.named("before"):
                blockers[_ref(later)].append(row.ref)
            if "archived" in layout.columns and _status(row, [])[0] not in ("done", "dropped"):
                with_live_children.update(map(_ref, row.every("parent")))
        still_needed = {refs.get(name, name) for name in with_live_children}
        for row in _rows(path, layout):
            if not row["title"]:
                raise Unreadable(path, row.line, "this row has no summary or title")
            status, reason = _status(row, doubts, is_needed=row.ref in still_needed)
            origin, criteria = row["key"] or row["number"], row["criteria"]
            parts = [row["description"], criteria and f"## Acceptance criteria\n\n{criteria}"]
            parents = [refs.get(_ref(name), _ref(name)) for name in row.every("parent")]
            after = [refs.get(_ref(name), _ref(name)) for name in row.named("after")]
            yield ImportedTodo(
                line=row.line,
                ref=row.ref,
                # Use the title if the ids are plain row numbers, which repeat in every sheet.
                key=row.ref if _KEY.fullmatch(origin) else f"issue\n{former.folded(row['title'])}",
                title=row["title"],
                description=described(parts, origin or "a spreadsheet", row.every("labels")),
                is_described="description" in layout.columns,
                status=status,
                reason=reason,
                priority=priority_named(row["priority"].partition(" - ")[0]),
                after=tuple(map(Blocker, dict.fromkeys(after + blockers.get(row.ref, []))))
                if layout.columns.keys() & {"after", "before"}
                else None,
                parent=next(iter(parents), None),
                sort_key=row["rank"] or None,
                notes=tuple(row.every("comments")),
            )

    return Document(items(), doubts=doubts, remnants=_remnants(path, layout))


def _status(row: _Row, doubts: list[str], *, is_needed: bool = False) -> tuple[ImportedStatus, str]:
    """A row's status. Teams invent their own, so the tracker's standard columns are used too.

    An archived row `is_needed` by its live children, which would be dropped with it.
    """
    resolution = status_named(row["resolution"])
    if resolution == "dropped" or row["canceled"]:
        return "dropped", ""
    status = status_named(row["status"])
    if status is None:
        is_done = resolution == "done" or row["completed"]
        status = "done" if is_done else status_named(row["category"])
    # The cell has a date, and never just "No".
    if status != "done" and _DIGIT.search(row["archived"]) and not is_needed:
        return "dropped", ""
    if plain(row["status"]) == "triage":
        return "blocked", "It is in triage, so nobody has accepted it yet."
    if status and status != "blocked":
        return status, ""
    return status_or_blocked(row["key"] or f"Line {row.line}", row["status"], doubts)


def _remnants(path: str, layout: Layout) -> Iterator[Remnant]:
    """Format 1 read such a file as Markdown, if a cell had a checklist."""
    rows = [(row.line, row.ref) for row in _rows(path, layout)]

    def heirs_of(node: Node) -> tuple[Sequence[str], bool]:
        place = bisect_right(rows, node.line, key=lambda row: row[0])
        return [ref for _, ref in rows[max(place - 1, 0) : place]], False

    with suppress(Unreadable):
        yield from former.remnants(Outline(path), heirs_of)
