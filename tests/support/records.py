"""Records as plain values, for testing the rules with no store."""

from loopx_kernel import Gate, Goal, Refusal, Todo, Turn


def _record(record, /, **fields):
    return record(**dict.fromkeys(record._fields) | fields)


def a_goal(**fields):
    return _record(Goal, **{"id": "ledger", "status": "active", "reason": ""} | fields)


def a_todo(**fields):
    plain = {"number": 1, "id": "todo_001", "kind": "agent", "status": "open", "reason": ""}
    plain |= {"created_by": "owner", "excluded": (), "capabilities": (), "lease_scope": ()}
    is_closed = fields.get("status") in ("done", "dropped")
    return _record(Todo, **plain | {"closed_at": 1 if is_closed else None} | fields)


def a_gate(**fields):
    return _record(Gate, **{"id": "todo_009", "goal_id": "ledger", "question": "May I?"} | fields)


def a_turn(**fields):
    return _record(Turn, **fields)


def code_of(rule, *arguments):
    """The code that the rule refuses with, or None."""
    try:
        rule(*arguments)
    except Refusal as refusal:
        return refusal.code
    return None
