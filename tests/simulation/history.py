"""What the product says happened, read from `loopx export`."""

import json
from collections import defaultdict, namedtuple

Moment = namedtuple("Moment", "event holders scopes gated done is_paused settings turns")
"""An event, and how things stood just before it."""


class Row(dict):
    """An export leaves out what is null."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get(name)


class History:
    def __init__(self, export):
        tables = defaultdict(list)
        for row in map(Row, map(json.loads, export.splitlines())):
            tables[row.table].append(row)
        self.events, self.turns, self.cycles = tables["events"], tables["turns"], tables["cycles"]
        self.evidence, self.dependencies = tables["evidence"], tables["dependencies"]
        self.notes = tables["notes"]
        self.todos = {todo.number: todo for todo in tables["todos"]}
        self.gates = {gate.number: gate for gate in tables["gates"]}
        self.holds = {gate: set() for gate in self.gates}
        for hold in tables["holds"]:
            self.holds[hold.gate].add(hold.todo)
        parents = {todo.parent for todo in self.todos.values()}
        self.parts = {
            number: todo.title[:4]
            for number, todo in self.todos.items()
            if todo.kind == "agent" and number not in parents
        }

    @classmethod
    def of(cls, world):
        return cls(world.text("export"))

    def find(self, kind, todo=None):
        return [e for e in self.events if e.kind == kind and todo in (None, e.todo)]

    def needs(self, number):
        """The todos that must be done before this one, through its parent and theirs too."""
        own = (number, self.todos[number].parent)
        before = {link.needs for link in self.dependencies if link.todo in own}
        return {n for n in self.parts if before & {n, self.todos[n].parent}}

    def replay(self):
        holders, scopes, gates, done, settings = {}, {}, set(), set(), {"review": True}
        is_paused, turns = False, 0
        for event in self.events:
            is_wide = any(self.gates[gate].covers == "goal" for gate in gates)
            gated = set(self.parts) if is_wide else {n for g in gates for n in self.holds[g]}
            stood = (dict(holders), dict(scopes), gated, set(done), is_paused, settings, turns)
            yield Moment(event, *stood)
            after = event.data.get("after", {})
            for field, state in (("holder", holders), ("lease_scope", scopes)):
                if field in after:
                    state[event.todo] = after[field]
            match event.kind:
                case "gate_asked":
                    gates.add(event.todo)
                case "gate_answered":
                    gates.discard(event.todo)
                case "todo_completed":
                    done.add(event.todo)
                case "todo_reopened":
                    done.discard(event.todo)
                case "goal_paused" | "goal_restored" | "goal_resumed":
                    is_paused = event.kind != "goal_resumed"
                case "goal_configured":
                    settings = settings | after
                case "lease_claimed":
                    turns += 1
                case "turn_voided":
                    turns -= 1

    def outcomes(self):
        found = {cycle.result for cycle in self.cycles} | {g.kind for g in self.gates.values()}
        for event in self.events:
            match event.kind:
                case "change_sent_back" if event.actor == "kernel":
                    found.add("conflict" if "conflict" in event.text else "red merge")
                case "change_delayed" if "parts/T" in event.text:
                    found.add("in the way")
                case "branch_caught_up":
                    found.add("took in commits")
                case "note_delivered":
                    found.add("note delivered")
                case "change_handed_on":
                    found.add(f"finished by {event.actor[:6]}")
        return found
