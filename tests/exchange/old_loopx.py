"""Writes small projects in the layouts of LoopX 0.4.1 and 2.1.1."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import datetime
from urllib.parse import quote

NOW = datetime.fromisoformat("2027-03-01T12:00:00Z").timestamp()
TODOS = [
    {
        "todo_id": "todo_aaa111",
        "text": "[P0] Pour the footing",
        "status": "done",
        "claimed_by": "ann",
        "evidence": "50% sand, 水泥 a=b",
        "successor_todo_ids": ["todo_bbb222"],
        "completed_at": "2027-03-01T12:30:00+02:00",
    },
    {
        "todo_id": "todo_bbb222",
        "text": "[P1] Inspect <!-- it --> twice",
        "action_kind": "review",
        "claimed_by": "ben",
        "excluded_agents": ["ann"],
        "required_write_scopes": ["src/walls/**"],
    },
    {
        "todo_id": "todo_ccc333",
        "text": "Connect the mains",
        "claimed_by": "ann",
        "required_decision_scopes": ["production:action:mains"],
    },
    {"todo_id": "todo_ddd444", "text": "Paint", "status": "deferred"}
    | {"resume_when": "todo_done:todo_bbb222"},
    {"todo_id": "todo_eee555", "text": "Glaze", "status": "blocked", "reason": "No glass"},
    {
        "todo_id": "todo_fff666",
        "text": "Watch the weather",
        "task_class": "continuous_monitor",
        "target_key": "sky",
        "claimed_by": "ben",
        "cadence": "2h",
        "result_hash": "dry",
        "next_due_at": "2027-03-01T13:00:00Z",
    },
    {
        "todo_id": "todo_gate01",
        "role": "user",
        "text": "May the power go on?",
        "task_class": "user_gate",
        "blocks_agent": "ann",
        "decision_scope": "production:goal:*",
    },
    {
        "todo_id": "todo_gate02",
        "role": "user",
        "text": "Green or red?",
        "task_class": "user_gate",
        "status": "done",
        "blocks_agent": "ben",
        "decision_outcome": "approve",
        "evidence": "Green",
    },
    {"todo_id": "todo_own001", "role": "user", "text": "Read it", "task_class": "user_action"},
]
LEASE = {
    "todo_id": "todo_bbb222",
    "owner": "ben",
    "status": "active",
    "version": 3,
    "idempotency_key": "ben-1",
    "write_scopes": ["docs/**"],
    "acquired_at": "2027-03-01T11:30:00Z",
    "expires_at": "2027-03-01T12:15:00Z",
}


def comment(todo):
    values = {k: ",".join(v) if isinstance(v, list) else str(v) for k, v in todo.items()}
    pairs = (f"{k}={quote(v, safe=':')}" for k, v in values.items() if k not in ("text", "role"))
    return f"<!-- loopx:todo {' '.join(pairs)} -->"


def goal_file(todos):
    def section(role):
        box = {"done": "x", "deferred": "-"}
        return "".join(
            f"- [{box.get(todo.get('status'), ' ')}] {todo['text']}\n  {comment(todo)}\n"
            for todo in todos
            if todo.get("role", "agent") == role
        )

    return (
        '---\nstatus: active\nobjective: "Build a \\"shed\\""\n---\n\n# Active Goal State\n\n'
        '## Objective\n\n> Build a "shed"\n\n## Non-Goals\n\n- No cellar.\n\n'
        f"## User Todo / Owner Review Reading Queue\n\n{section('user')}\n"
        f"## Agent Todo\n\n{section('agent')}\n## Next Action\n\n- Get the power answered.\n"
    )


def _as_record(todo):
    """The database spells a decision scope as an object."""

    def scope(text):
        return dict(zip(("kind", "granularity", "scope_key"), text.split(":"), strict=True))

    record = {"role": "agent", "status": "open", **todo}
    if "decision_scope" in todo:
        record["decision_scope"] = scope(todo["decision_scope"])
    required = [scope(text) for text in todo.get("required_decision_scopes", ())]
    return record | {"required_decision_scopes": required}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


class OldLoopx:
    def __init__(self, folder, home, version):
        self.folder, self.is_2 = folder, version == "2.1.1"
        self.runtime = home / (".loopx" if self.is_2 else ".codex/loopx")
        self.entries = []

    def add_goal(self, goal_id="shed", todos=TODOS, leases=(LEASE,), **settings):
        state_file = f"{'.loopx' if self.is_2 else '.codex'}/goals/{goal_id}/ACTIVE_GOAL_STATE.md"
        self.goal_file = write(self.folder / state_file, goal_file(todos))
        self.runs = self.runtime / "goals" / goal_id / "runs"
        self.runs.mkdir(parents=True)
        coordination = {"registered_agents": ["ann", "ben"], "write_scope": ["src/**", "docs/**"]}
        if self.is_2:
            coordination["storage_target"] = {"provider": "sqlite"}
            self._write_database(goal_id, {"todos": [*map(_as_record, todos)], "leases": leases})
        for lease in () if self.is_2 else leases:
            write(self.runs.parent / "task-leases" / f"{lease['todo_id']}.json", lease)
        entry = {"id": goal_id, "status": "active", "state_file": state_file}
        self.entries.append({**entry, "coordination": coordination, **settings})
        # The home has moved since, as it does in a container or on a new machine.
        registry = {"common_runtime_root": str(self.folder / "old-home"), "goals": self.entries}
        self.registry = write(self.folder / ".loopx/registry.json", registry)
        return self

    def _write_database(self, goal_id, head):
        digest = hashlib.sha256(goal_id.encode()).hexdigest()
        self.database = write(self.runtime / f"authority/sqlite-v0/authority-{digest}.sqlite", "")
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE head (projection TEXT)")
            database.execute("INSERT INTO head VALUES (?)", (json.dumps(head),))

    def add_run(self, time, classification, agent="ann", **detail):
        name = f"{time.replace(':', '-')}-{classification}.json"
        row = {"generated_at": time, "classification": classification, "agent_id": agent}
        with open(self.runs / "index.jsonl", "a") as index:
            print(json.dumps(row | {"json_path": f"/old/home/runs/{name}"}), file=index)
        return write(self.runs / name, row | detail)

    def add_spend(self, time, slots):
        return self.add_run(time, "quota_slot_spent", quota_event={"slots": slots})

    def add_void(self, time, spent_at, slots):
        event = {"slots": slots, "voided_run_generated_at": spent_at}
        return self.add_run(time, "quota_slot_voided", quota_event=event)
