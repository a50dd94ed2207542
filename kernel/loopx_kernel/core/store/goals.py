"""Goals, their budgets and their agents."""

from loopx_kernel.core.model.records import Agent, Budget, Goal
from loopx_kernel.core.store.database import Database, Query

_goals = Query(Goal._make, Goal._fields, "goals")
_budgets = Query(Budget._make, Budget._fields, "budgets")
_IS_WHOLE = (
    "NOT EXISTS (SELECT 1 FROM turns t INDEXED BY unmetered_turns_by_agent WHERE agent = a.id "
    "AND t.goal_id = a.goal_id AND NOT (has_cost AND has_tokens) AND {})"
)
_FIGURES = map(_IS_WHOLE.format, ("has_cost IN (0, 1) AND has_tokens = 0", "has_cost = 0"))
select_agents = Query(
    lambda row: Agent._make([*row[:-2], *map(bool, row[-2:])]),
    (*Agent._fields[:-2], *_FIGURES),
    "agents a",
)


def get(db: Database, goal_id: str) -> Goal | None:
    return _goals.first(db, "WHERE id = ?", goal_id)


def every(db: Database) -> list[Goal]:
    return _goals(db, "ORDER BY created_at, id")


def budget(db: Database, budget_id: str) -> Budget:
    return _budgets(db, "WHERE id = ?", budget_id)[0]


def has_figures(db: Database, budget_id: str) -> tuple[bool, bool]:
    """Whether every turn charged to the budget reported its tokens, and its cost."""
    lacks_tokens, lacks_cost = db.execute(
        "SELECT EXISTS (SELECT 1 FROM turns INDEXED BY turns_without_tokens "
        "WHERE budget_id = ?1 AND NOT has_tokens), "
        "EXISTS (SELECT 1 FROM turns INDEXED BY turns_without_cost "
        "WHERE budget_id = ?1 AND NOT has_cost)",
        budget_id,
    ).fetchone()
    return not lacks_tokens, not lacks_cost


def ensure_budget(db: Database, budget_id: str) -> None:
    db.execute("INSERT OR IGNORE INTO budgets (id) VALUES (?)", budget_id)


def move_to_own_budget(db: Database, goal_id: str) -> None:
    """The goal takes its past turns along, so a new budget does not forget them."""
    ensure_budget(db, goal_id)
    update(db, goal_id, budget_id=goal_id)
    db.update("turns", {"goal_id": goal_id}, {"budget_id": goal_id})


def update(db: Database, goal_id: str, **fields: object) -> None:
    db.update("goals", {"id": goal_id}, fields)


def update_budget(db: Database, budget_id: str, **fields: object) -> None:
    db.update("budgets", {"id": budget_id}, fields)


def agent(db: Database, goal_id: str, agent_id: str) -> Agent | None:
    return select_agents.first(db, "WHERE goal_id = ? AND id = ?", goal_id, agent_id)


def agents(db: Database, goal_id: str) -> list[Agent]:
    return select_agents(db, "WHERE goal_id = ?", goal_id)


def save_agent(db: Database, goal_id: str, agent_id: str, **fields: object) -> None:
    db.execute("INSERT OR IGNORE INTO agents (goal_id, id) VALUES (?, ?)", goal_id, agent_id)
    db.update("agents", {"goal_id": goal_id, "id": agent_id}, fields)
