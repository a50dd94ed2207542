"""A digest of what is held up in a goal: open gates, stale claims and stuck todos."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from loopx_kernel.capabilities.lanes import store as lanes
from loopx_kernel.core.model.records import Gate, Goal, Todo
from loopx_kernel.core.model.text import plural, summary
from loopx_kernel.core.model.times import iso, span
from loopx_kernel.core.store import gates, todos
from loopx_kernel.core.store.database import Database

_COUNTED = 200
_SHOWN = 20
_Item = TypeVar("_Item")


def triage(db: Database, goal: Goal, now: float) -> tuple[str, str]:
    """One line, and Markdown. Both are empty when nothing is held up."""
    open_gates = gates.unanswered(db, goal.id, _COUNTED + 1)
    sections = [
        _section(
            "open gate",
            open_gates,
            lambda gate: f"{gate.id}, open {span(now - gate.asked_at)}: {summary(gate.question)}",
        ),
        _section(
            "stale claim",
            lanes.lapsed(db, goal.id, now, _COUNTED + 1),
            lambda todo: (
                f"{todo.id}, {todo.holder}'s lease lapsed "
                f"{span(now - (todo.lease_expires or now))} ago: {summary(todo.title)}"
            ),
        ),
        _section("stuck todo", _stuck(db, goal, open_gates), _why_stuck),
    ]
    counts = ", ".join(count for count, lines in sections if lines)
    parts = [f"### {count}\n{lines}" for count, lines in sections if lines]
    return counts, counts and "\n\n".join([*parts, f"As of {iso(now, 'minutes')}."])


def _stuck(db: Database, goal: Goal, open_gates: list[Gate]) -> list[Todo]:
    gated = [
        todo
        for gate in open_gates
        if gate.kind in ("stuck", "out_of_cycles", "sent_back")
        for todo in gates.held_todos(db, gate.number, 1)
        if not todo.is_closed
    ]
    blocked = todos.in_stage(db, goal.id, "waiting", _COUNTED + 1, status="blocked")
    return list(dict.fromkeys([*gated, *todos.stuck(db, goal.id), *blocked]))


def _why_stuck(todo: Todo) -> str:
    if todo.status != "blocked":
        return f"{todo.id}, no progress in its last turns: {summary(todo.title)}"
    reason = f" ({summary(todo.reason)})" if todo.reason else ""
    return f"{todo.id}, blocked by {todo.stopped_by}{reason}: {summary(todo.title)}"


def _section(noun: str, items: Sequence[_Item], line: Callable[[_Item], str]) -> tuple[str, str]:
    count = plural(len(items), noun) if len(items) <= _COUNTED else f"over {_COUNTED} {noun}s"
    lines = [f"- {line(item)}" for item in items[:_SHOWN]]
    return count, "\n".join(lines + ["- and more"] * (len(items) > _SHOWN))
