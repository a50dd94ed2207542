"""Goals, their budgets and their agents."""

from loopx_kernel.core.model.records import Agent, Budget, Goal
from loopx_kernel.core.store.database import Database

_GOALS = f"SELECT {', '.join(Goal._fields)} FROM goals"
_IS_WHOLE = (
    "NOT EXISTS (SELECT 1 FROM turns t INDEXED BY unmetered_turns_by_agent WHERE agent = a.id "
    "AND t.goal_id = a.goal_id AND NOT (has_cost AND has_tokens) AND {})"
)
_AGENTS = (
    f"SELECT {', '.join(Agent._fields[:-2])}, "
    f"{_IS_WHOLE.format('has_cost IN (0, 1) AND has_tokens = 0')}, "
    f"{_IS_WHOLE.format('has_cost = 0')} FROM agents a"
)


def get(db: Database, goal_id: str) -> Goal | None:
    row = db.execute(f"{_GOALS} WHERE id = ?", goal_id).fetchone()
    return Goal._make(row) if row else None


def every(db: Database) -> list[Goal]:
    return [Goal._make(row) for row in db.execute(f"{_GOALS} ORDER BY created_at, id")]


def budget(db: Database, budget_id: str) -> Budget:
    sql = f"SELECT {', '.join(Budget._fields)} FROM budgets WHERE id = ?"
    return Budget._make(db.execute(sql, budget_id).fetchone())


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


def select_agents(db: Database, where: str, *parameters: object) -> list[Agent]:
    rows = db.execute(f"{_AGENTS} {where}", *parameters)
    return [Agent._make([*row, bool(tokens), bool(cost)]) for *row, tokens, cost in rows]


def agent(db: Database, goal_id: str, agent_id: str) -> Agent | None:
    return next(iter(select_agents(db, "WHERE goal_id = ? AND id = ?", goal_id, agent_id)), None)


def agents(db: Database, goal_id: str) -> list[Agent]:
    return select_agents(db, "WHERE goal_id = ?", goal_id)


def save_agent(db: Database, goal_id: str, agent_id: str, **fields: object) -> None:
    db.execute("INSERT OR IGNORE INTO agents (goal_id, id) VALUES (?, ?)", goal_id, agent_id)
    db.update("agents", {"goal_id": goal_id, "id": agent_id}, fields)
