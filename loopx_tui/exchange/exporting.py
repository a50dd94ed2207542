"""`loopx export`: the project as JSON lines, a Markdown checklist or CSV, a line at a time."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from loopx_kernel import Session
from loopx_kernel.capabilities.transfer.export import Card
from loopx_kernel.core.model.text import printable
from loopx_kernel.core.model.times import iso

HEADER, ROW, END = "loopx_export", "table", "end_of_export"

_CSV_COLUMNS = (
    *("goal_id", "todo_id", "kind", "title", "status", "stage", "priority", "claimed_by", "after"),
    *("reason", "answer", "evidence", "created_at", "closed_at", "description"),
)
# Spreadsheets skip leading blanks, and some take the full-width signs for the plain ones.
_FORMULA = re.compile(r"[\s\u200b\ufeff]*+[=+\-@＝＋－＠]")


def records(session: Session) -> Iterator[dict[str, Any]]:
    """The last one counts the rows, so that a file which was cut short is never taken as whole."""
    with session.export.rows() as (store_format, rows):
        yield {HEADER: store_format}
        count = 0
        for table, row in rows:
            yield {ROW: table, **row}
            count += 1
        yield {END: count}


def csv_lines(session: Session) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)
    for cells in itertools.chain([_CSV_COLUMNS], map(_csv_cells, session.export.cards())):
        writer.writerow(cells)
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _csv_cells(card: Card) -> tuple[str, ...]:
    cells = (
        *(card.goal_id, card.id, card.kind, card.title, card.status, card.stage),
        *(f"P{card.priority}", card.holder or "", " ".join(card.after), card.reason, card.answer),
        *(card.evidence, iso(card.created_at), iso(card.closed_at) if card.closed_at else ""),
        card.description,
    )
    return tuple(cell and "'" * bool(_FORMULA.match(cell)) + printable(cell) for cell in cells)


def markdown_lines(session: Session) -> Iterator[str]:
    goals = [session.views.goal()] if session.goal_id else session.views.goals()
    cards = session.export.cards()
    card = next(cards, None)
    for position, goal in enumerate(sorted(goals, key=lambda goal: goal.id)):
        yield "\n" * bool(position) + f"# {goal.id}: {_one_line(goal.objective)}\n\n"
        while card and card.goal_id <= goal.id:
            if card.goal_id == goal.id:
                yield _markdown_item(card)
            card = next(cards, None)


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def _markdown_item(card: Card) -> str:
    if card.kind == "gate":  # No box: ticking one answers nothing.
        return f"- Gate {card.id} ({_one_line(card.answer) or 'open'}): {_one_line(card.title)}\n"
    mark = {"done": "x", "dropped": "-"}.get(card.status, "!" if card.stage == "waiting" else " ")
    facts = (
        card.id,
        card.holder and f"claimed by {card.holder}",
        card.after and f"after {', '.join(card.after)}",
        card.reason and _one_line(card.reason),
    )
    # Quoted, so that a list or a heading in a description stays part of it.
    description = "".join(f"  > {line}\n" for line in printable(card.description).splitlines())
    return (
        f"- [{mark}] [P{card.priority}] {_one_line(card.title)}\n"
        f"  {' · '.join(str(fact) for fact in facts if fact)}\n{description}"
    )
