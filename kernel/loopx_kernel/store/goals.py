"""Goals, their budgets and their agents."""

from loopx_kernel.model.records import Agent, Budget, Goal
from loopx_kernel.store.database import Database

_GOALS = f"SELECT {', '.join(Goal._fields)} FROM goals"
_AGENTS = f"SELECT {', '.join(Agent._fields)} FROM agents"


def get(db: Database, goal_id: str) -> Goal | None:
    row = db.execute(f"{_GOALS} WHERE id = ?", goal_id).fetchone()
    return Goal._make(row) if row else None


def every(db: Database) -> list[Goal]:
    return [Goal._make(row) for row in db.execute(f"{_GOALS} ORDER BY created_at, id")]


def budget(db: Database, budget_id: str) -> Budget:
    sql = f"SELECT {', '.join(Budget._fields)} FROM budgets WHERE id = ?"
    return Budget._make(db.execute(sql, budget_id).fetchone())


def ensure_budget(db: Database, budget_id: str) -> None:
    db.execute("INSERT OR IGNORE INTO budgets (id) VALUES (?)", budget_id)


def move_to_budget(db: Database, goal_id: str, budget_id: str) -> None:
    """The goal takes its past turns along, so a new budget does not forget them."""
    db.update("goals", {"id": goal_id}, {"budget_id": budget_id})
    db.update("turns", {"goal_id": goal_id}, {"budget_id": budget_id})


def agent(db: Database, goal_id: str, agent_id: str) -> Agent | None:
    row = db.execute(f"{_AGENTS} WHERE goal_id = ? AND id = ?", goal_id, agent_id).fetchone()
    return Agent._make(row) if row else None


def agents(db: Database, goal_id: str) -> list[Agent]:
    return [Agent._make(row) for row in db.execute(f"{_AGENTS} WHERE goal_id = ?", goal_id)]


def save_agent(db: Database, goal_id: str, agent_id: str, **fields: object) -> None:
    db.execute("INSERT OR IGNORE INTO agents (goal_id, id) VALUES (?, ?)", goal_id, agent_id)
    db.update("agents", {"goal_id": goal_id, "id": agent_id}, fields)
