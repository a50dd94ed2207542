"""Recomputing the data that triggers maintain, and finding other signs of trouble."""

from loopx_kernel.core.store.database import Database

_OPEN_AMONG = (
    "(SELECT count(*) FROM {links} l CROSS JOIN todos o ON o.number = l.{other} "
    "WHERE l.todo = {{}}.number AND o.closed_at IS NULL)"
)
_NEEDS = _OPEN_AMONG.format(links="dependencies", other="needs")
_GATES = _OPEN_AMONG.format(links="holds", other="gate")
_CHILDREN = "(SELECT count({}) FROM todos c WHERE c.parent = todos.number)"
_STOPS_ABOVE = (
    "iif(parent IS NULL, 0, (WITH RECURSIVE above(n) AS (SELECT todos.parent "
    "UNION SELECT a.parent FROM todos a JOIN above ON a.number = n) "
    "SELECT count(*) FROM above JOIN todos a ON a.number = n WHERE a.closed_at IS NULL "
    f"AND (a.status <> 'open' OR {_NEEDS.format('a')} OR {_GATES.format('a')})))"
)
_OF_TURNS = "(SELECT {} FROM turns WHERE budget_id = budgets.id)"
# Todos come first: their stages follow from these columns, and are then counted.
_DERIVED_COLUMNS = {
    "todos": {
        "unmet": f"({_NEEDS.format('todos')} + {_STOPS_ABOVE} + ({_CHILDREN.format('*')} > 0))",
        "open_gates": _GATES.format("todos"),
        "children": _CHILDREN.format("*"),
        "closed_children": _CHILDREN.format("c.closed_at"),
        "stops_above": _STOPS_ABOVE,
    },
    "budgets": {
        "turns": _OF_TURNS.format("total(voided_at IS NULL)"),
        "tokens": _OF_TURNS.format("total(tokens)"),
        "cost": _OF_TURNS.format("total(cost)"),
    },
}
# For each table: the column that is zero in a row that can be ignored, and the correct rows.
_DERIVED_TABLES = {
    "stage_counts": ("todos", "SELECT goal_id, stage, count(*) FROM todos GROUP BY 1, 2"),
    "ending_counts": (
        "todos",
        "SELECT goal_id, ending, count(*) FROM todos WHERE ending IS NOT NULL GROUP BY 1, 2",
    ),
    "spend": (
        "slots",
        "SELECT budget_id, CAST(started_at / 60 AS INTEGER), sum(charged), "
        "sum(charged * (settled_at IS NULL)) FROM turns WHERE charged GROUP BY 1, 2",
    ),
}


def _is_off(column: str, truth: str) -> str:
    return f"abs({column} - {truth}) > 0.001"


def miscounted(db: Database) -> list[str]:
    """The derived columns and tables that disagree with what they are derived from."""
    wrong = [
        f"{table}.{column}"
        for table, columns in _DERIVED_COLUMNS.items()
        for column, truth in columns.items()
        if db.value(f"SELECT 1 FROM {table} WHERE {_is_off(column, truth)} LIMIT 1")
    ]
    for table, (amount, truth) in _DERIVED_TABLES.items():
        kept = f"SELECT * FROM {table} WHERE {amount}"
        if any(
            db.value(f"SELECT 1 FROM ({a} EXCEPT {b})") for a, b in [(kept, truth), (truth, kept)]
        ):
            wrong.append(table)
    return wrong


def recount(db: Database) -> None:
    for table, columns in _DERIVED_COLUMNS.items():
        truths = ", ".join(f"{column} = {truth}" for column, truth in columns.items())
        is_off = " OR ".join(_is_off(column, truth) for column, truth in columns.items())
        # Twice, since repairing a parent fires the trigger that updates its children.
        for _ in range(2):
            db.execute(f"UPDATE {table} SET {truths} WHERE {is_off}")
    for table, (_, truth) in _DERIVED_TABLES.items():
        db.execute(f"DELETE FROM {table}")
        db.execute(f"INSERT INTO {table} {truth}")


def last_turn_at(db: Database) -> float | None:
    started_at: float | None = db.value("SELECT started_at FROM turns ORDER BY id DESC LIMIT 1")
    return started_at
