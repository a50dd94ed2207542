"""What the store keeps for speed, worked out again the plain way."""

import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace


def tables(project, *names):
    with closing(sqlite3.connect(project.db.path)) as db:
        db.row_factory = lambda cursor, row: SimpleNamespace(
            **{column[0]: value for column, value in zip(cursor.description, row, strict=True)}
        )
        return [db.execute(f"SELECT * FROM {name}").fetchall() for name in names]


def check_derived_state(project):
    todos, dependencies, holds, counts, turns, budgets, spend, (integrity,) = tables(
        project,
        *("todos", "dependencies", "holds", "stage_counts", "turns", "budgets", "spend"),
        "pragma_integrity_check",
    )
    assert integrity.integrity_check == "ok"
    is_open = {todo.number: todo.status not in ("done", "dropped") for todo in todos}
    unmet = Counter(link.todo for link in dependencies if is_open[link.needs])
    gated = Counter(hold.todo for hold in holds if is_open[hold.gate])
    by_number, parents = {todo.number: todo for todo in todos}, {todo.parent for todo in todos}

    def stops_from(number):
        """How many of this todo and its ancestors are stopped on their own account."""
        if (todo := by_number.get(number)) is None:
            return 0
        is_held = todo.status != "open" or unmet[number] > 0 or gated[number] > 0
        return (is_open[number] and is_held) + stops_from(todo.parent)

    for todo in todos:
        waits = unmet[todo.number] + stops_from(todo.parent) + (todo.number in parents)
        assert (todo.unmet, todo.open_gates) == (waits, gated[todo.number])
        is_free = todo.status == "open" and not (waits or gated[todo.number])
        assert (todo.stage == "ready") == (is_free and todo.kind == "agent" and not todo.holder)
    stored = {(row.goal_id, row.stage): row.todos for row in counts if row.todos}
    assert stored == Counter((todo.goal_id, todo.stage) for todo in todos)
    for budget in budgets:
        own = [turn for turn in turns if turn.budget_id == budget.id]
        charged = [turn for turn in own if turn.voided_at is None]
        minutes = [row for row in spend if row.budget_id == budget.id]
        assert (budget.turns, budget.tokens) == (len(charged), sum(turn.tokens for turn in own))
        assert sum(row.slots for row in minutes) == sum(turn.slots for turn in charged)
        unsettled = sum(turn.slots for turn in charged if turn.settled_at is None)
        assert sum(row.unsettled for row in minutes) == unsettled
