"""Closed todos that deserve a second look, for a reason that their status does not show."""

from collections.abc import Sequence

from loopx_kernel.capabilities.changes import store as changes
from loopx_kernel.capabilities.changes.cautions import is_an_agents, should_leave_a_trace
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.text import summary
from loopx_kernel.core.reading import Reading
from loopx_kernel.model.record import Record


class Doubt(Record):
    todo: Todo
    words: str


def about(read: Reading, closed: Sequence[Todo]) -> list[Doubt]:
    by_agents = list(filter(is_an_agents, closed))
    change_of = {c.todo: c for c in changes.among(read, (todo.number for todo in by_agents))}
    found = []
    for todo in by_agents:
        change = change_of.get(todo.number)
        if todo.status == "dropped":
            how = f"replaced with #{todo.superseded_by}" if todo.superseded_by else "dropped"
            why = summary(todo.reason, 160) or "no reason given"
            found.append(Doubt(todo, f"{how} by {todo.closed_by}: {why}"))
        elif change and change.is_empty and should_leave_a_trace(todo):
            found.append(Doubt(todo, "done with no file changed"))
        found += [Doubt(todo, warning) for warning in (change.warnings if change else ())]
    return found
