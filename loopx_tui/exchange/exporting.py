"""`loopx export`: the project as JSON lines, a Markdown checklist or CSV, a line at a time."""

import csv
import itertools
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from loopx_kernel import Session
from loopx_kernel.capabilities.transfer.records import ListedTodo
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
    """The export's records. The last counts the rows, so that a truncated file is detected."""
    with session.export.rows() as (store_format, rows):
        yield {HEADER: store_format}
        count = 0
        for table, row in rows:
            yield {ROW: table, **row}
            count += 1
        yield {END: count}


def csv_lines(session: Session) -> Iterator[str]:
    # `writerow` returns what its file's `write` does, which here is the line.
    line = csv.writer(SimpleNamespace(write=str), quoting=csv.QUOTE_ALL).writerow
    return map(line, itertools.chain([_CSV_COLUMNS], map(_csv_cells, session.export.todos())))


def _csv_cells(todo: ListedTodo) -> tuple[str, ...]:
    cells = (
        *(todo.goal_id, todo.id, todo.kind, todo.title, todo.status, todo.stage),
        *(f"P{todo.priority}", todo.holder or "", " ".join(todo.after), todo.reason, todo.answer),
        *(todo.evidence, iso(todo.created_at), iso(todo.closed_at) if todo.closed_at else ""),
        todo.description,
    )
    return tuple(cell and printable(f"'{cell}" if _FORMULA.match(cell) else cell) for cell in cells)


def markdown_lines(session: Session) -> Iterator[str]:
    goals = [session.views.goal()] if session.goal_id else session.views.goals()
    todos = session.export.todos()
    todo = next(todos, None)
    for position, goal in enumerate(sorted(goals, key=lambda goal: goal.id)):
        gap = "\n" if position else ""
        yield f"{gap}# {goal.id}: {_one_line(goal.objective)}\n\n"
        while todo and todo.goal_id <= goal.id:
            if todo.goal_id == goal.id:
                yield _markdown_item(todo)
            todo = next(todos, None)


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def _markdown_item(todo: ListedTodo) -> str:
    if todo.kind == "gate":  # No box: ticking one answers nothing.
        return f"- Gate {todo.id} ({_one_line(todo.answer) or 'open'}): {_one_line(todo.title)}\n"
    mark = {"done": "x", "dropped": "-"}.get(todo.status, "!" if todo.stage == "waiting" else " ")
    facts = (
        todo.id,
        todo.holder and f"claimed by {todo.holder}",
        todo.after and f"after {', '.join(todo.after)}",
        todo.reason and _one_line(todo.reason),
    )
    # Quoted, so that a list or a heading in a description stays part of it.
    description = "".join(f"  > {line}\n" for line in printable(todo.description).splitlines())
    return (
        f"- [{mark}] [P{todo.priority}] {_one_line(todo.title)}\n"
        f"  {' · '.join(str(fact) for fact in facts if fact)}\n{description}"
    )
