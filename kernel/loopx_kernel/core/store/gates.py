"""Gates, and the todos that they hold back."""

from loopx_kernel.core.model.records import Gate, GateKind, Todo
from loopx_kernel.core.rules.claims import principal
from loopx_kernel.core.store import todos
from loopx_kernel.core.store.database import Database, Query

_COLUMNS = (
    "number, t.id, g.goal_id, t.title, t.description, t.created_by, t.created_at",
    "options, covers, agent, topic, decision, choice, note, answered_at, g.kind, output, verdict",
)
# CROSS JOIN keeps SQLite on the gates' indexes, rather than walking a goal's todos.
_select = Query(Gate._make, _COLUMNS, "gates g CROSS JOIN todos t USING (number)")


def get(db: Database, number: int) -> Gate:
    return _select(db, "WHERE number = ?", number)[0]


def unanswered(db: Database, goal_id: str, limit: int = -1) -> list[Gate]:
    """Oldest first."""
    where = "WHERE g.goal_id = ? AND answered_at IS NULL"
    return _select(db, f"{where} ORDER BY g.number LIMIT ?", goal_id, limit)


def answered(db: Database, goal_id: str, limit: int = -1) -> list[Gate]:
    """Latest first."""
    where = "WHERE g.goal_id = ? AND answered_at IS NOT NULL"
    return _select(db, f"{where} ORDER BY answered_at DESC, g.number DESC LIMIT ?", goal_id, limit)


def answered_widely(db: Database, goal_id: str, agent: str, limit: int) -> list[Gate]:
    """The answered gates over the goal or over this agent. Latest first."""
    where = "g.goal_id = ? AND covers <> 'todos' AND coalesce(agent = ?, 1) AND answered_at > 0"
    order = "ORDER BY answered_at DESC, g.number DESC"
    return _select(db, f"WHERE {where} {order} LIMIT ?", goal_id, principal(agent), limit)


def oldest_for(db: Database, goal_id: str, agent: str | None) -> Gate | None:
    """The oldest open gate, leaving out those that concern only other agents."""
    where = "WHERE g.goal_id = ? AND answered_at IS NULL AND coalesce(agent = ?, 1)"
    return _select.first(db, f"{where} ORDER BY g.number", goal_id, agent)


def stopping(db: Database, goal_id: str, agent: str | None) -> Gate | None:
    """The gate that stops all of this agent's work: one over the goal, or one over the agent."""
    where = "WHERE g.goal_id = ? AND binding AND covers = ? AND agent IS ?"
    over_goal = _select.first(db, where, goal_id, "goal", None)
    return over_goal or _select.first(db, where, goal_id, "agent", agent)


def risks_on(db: Database, goal_id: str, topic: str | None) -> list[Gate]:
    """The open gates of the risky todos that require this decision."""
    where = "WHERE g.goal_id = ? AND answered_at IS NULL AND topic = ? AND g.kind = 'risk'"
    return _select(db, where, goal_id, topic) if topic else []


def is_review_open(db: Database, goal_id: str) -> bool:
    where = "WHERE g.goal_id = ? AND answered_at IS NULL AND g.kind = 'review'"
    return _select.first(db, where, goal_id) is not None


def is_approved(db: Database, goal_id: str, kind: GateKind, topic: str) -> bool:
    where = "WHERE g.goal_id = ? AND g.kind = ? AND topic = ? AND decision = 'approve'"
    return _select.first(db, where, goal_id, kind, topic) is not None


def rejected_over_agents(db: Database, goal_id: str) -> list[Gate]:
    where = "WHERE g.goal_id = ? AND binding AND covers = 'agent' AND decision = 'reject'"
    return _select(db, where, goal_id)


def on_todo(db: Database, number: int) -> list[Gate]:
    """Every gate that holds, or once held, the todo. Latest first."""
    where = "WHERE g.number IN (SELECT gate FROM holds WHERE todo = ?)"
    return _select(db, f"{where} ORDER BY g.number DESC", number)


def has_open_review(db: Database, number: int) -> bool:
    return any(gate.kind == "review" and gate.decision is None for gate in on_todo(db, number))


def held_todos(db: Database, gate: int, limit: int = -1) -> list[Todo]:
    where = "WHERE number IN (SELECT todo FROM holds WHERE gate = ?)"
    return todos.select(db, f"{where} LIMIT ?", gate, limit)


def hold(db: Database, gate: int, todo: int) -> bool:
    return db.execute("INSERT OR IGNORE INTO holds VALUES (?, ?)", todo, gate).rowcount > 0


def update(db: Database, number: int, **fields: object) -> Gate:
    db.update("gates", {"number": number}, fields)
    return get(db, number)
