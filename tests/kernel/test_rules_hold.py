"""A state machine: any operator, by anyone, at any time, and the design's rules after each."""

import json
import shutil
import tempfile
from itertools import combinations

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from loopx_kernel import Project, Refusal, Successor, remedies
from loopx_tui.cli.layout import render
from tests.support.invariants import check_derived_state, tables
from tests.support.state import DAY, HOUR, MINUTE, Clock

pytestmark = pytest.mark.soak
TABLES = ("todos", "gates", "holds", "turns", "goals", "budgets", "evidence", "events")
# What may be recorded although the operator was refused.
RECORDS_A_REFUSAL = ("check_failed", "self_review")
HOSTILE = "[b]\x1b[2J'; DROP TABLE todos; --"
FILES = {"src/**": {"a", "b"}, "src/a.py": {"a"}, "src/b.py": {"b"}, "docs/**": {"d"}}

AGENTS = st.sampled_from(["alice", "bob"])
ANYONE = st.sampled_from(["alice", "bob", "owner"])
REFS = st.integers(1, 7)
OWN_OR_REF = st.none() | REFS
TEXTS = st.sampled_from(["one", "two", "three", HOSTILE])
SCOPES = st.lists(st.sampled_from(list(FILES)), max_size=1)
CONDITIONS = st.sampled_from([None, "resume_at:1h", "todo_done:1", "capacity_available:gpu"])


def call(area, name, *args, **kwargs):
    return st.tuples(st.just(area), st.just(name), st.tuples(*args), st.fixed_dictionaries(kwargs))


TURN_CALLS = st.one_of(
    call("turns", "start"),
    call("leases", "claim", OWN_OR_REF),
    call("evidence", "report", OWN_OR_REF, observation=st.none() | TEXTS),
    call("turns", "finish", TEXTS, done=st.booleans(), slots=st.integers(1, 2)),
    call("turns", "settle", tokens=st.integers(0, 50)),
    call("turns", "record_outcome"),
    call("turns", "should_run"),
)
WORK_CALLS = st.one_of(
    call("completion", "complete", OWN_OR_REF, st.none() | TEXTS),
    call("completion", "complete", REFS, TEXTS, successors=st.just([Successor("R", review=True)])),
    call("evidence", "verdict", REFS, st.booleans(), TEXTS),
    call("leases", "acquire", REFS, st.sampled_from(["k1", "k2"]), write_scope=SCOPES),
    call("leases", "renew", OWN_OR_REF),
    call("leases", "transfer", REFS, AGENTS),
    call("leases", "release", REFS),
)
GATE_CALLS = st.one_of(
    call("gates", "ask", TEXTS),
    call("gates", "ask", TEXTS, todos=st.lists(REFS, min_size=1, max_size=2)),
    call("gates", "ask", TEXTS, agent=AGENTS),
)
PLAN_CALLS = st.one_of(
    call("todos", "add", TEXTS, write_scope=SCOPES, after=st.lists(REFS, max_size=1)),
    call("todos", "add", TEXTS, risk=st.just("production")),
    call("todos", "edit", REFS, title=TEXTS),
    call("todos", "edit", REFS, write_scope=SCOPES),
    call("todos", "edit", REFS, check_command=st.sampled_from(["true", "false"])),
    call("todos", "reorder", REFS, st.sampled_from([-1, 1])),
    *(call("todos", name, REFS, REFS) for name in ("link", "unlink")),
    *(call("lifecycle", name, REFS) for name in ("block", "unblock", "drop", "reopen")),
    call("lifecycle", "defer", REFS, CONDITIONS),
    call("lifecycle", "supersede", REFS, TEXTS),
)
GOVERNING_CALLS = st.one_of(
    call("goals", "configure", slots=st.integers(0, 12)),
    call("goals", "configure", objective=TEXTS),
    call("goals", "configure", check_command=st.sampled_from([None, "true"])),
    *(call("goals", name) for name in ("pause", "resume", "resume", "finish", "archive", "reopen")),
    call("turns", "void", REFS),
    call("turns", "excuse", REFS, TEXTS),
    call("agents", "register", st.just(["alice", "bob"])),
    call("agents", "declare", st.just(["gpu"])),
)


class Snapshot:
    def __init__(self, project):
        self.rows = dict(zip(TABLES, tables(project, *TABLES), strict=True))
        vars(self).update(self.rows)
        self.todo = {todo.number: todo for todo in self.todos}
        (self.goal,), (self.budget,) = self.goals, self.budgets

    def is_gated(self, number, agent):
        held = {hold.gate for hold in self.holds if hold.todo == number}
        return any(
            gate.decision is None
            and (gate.number in held or gate.covers == "goal" or gate.agent == agent)
            for gate in self.gates
        )


class Kernel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.clock = Clock(1_800_000_000.0)
        self.project = Project.connect(self.folder, clock=self.clock)
        self.project.db.connection.execute("PRAGMA synchronous = OFF")

    def teardown(self):
        self.project.close()
        shutil.rmtree(self.folder)

    @initialize(slots=st.sampled_from([3, 30]))
    def start(self, slots):
        owner = self.project.as_owner()
        owner.goals.start("Ship", slots=slots)
        owner.todos.add("Wide", write_scope=["src/**"])
        owner.todos.add("Narrow", write_scope=["src/a.py"])
        owner.todos.add("Checked", check_command="false")

    @rule(seconds=st.sampled_from([MINUTE, HOUR, DAY, -HOUR]))
    def jump_the_clock(self, seconds):
        self.clock.advance(seconds)
        self.check_one_holder(Snapshot(self.project))

    @rule(who=AGENTS, operator=TURN_CALLS, times=st.integers(1, 4))
    def take_a_turn(self, who, operator, times):
        for _ in range(times):
            self.act(who, operator)

    @rule(ticks=st.lists(st.tuples(AGENTS, st.none() | TEXTS), min_size=2, max_size=5))
    def run_the_loop(self, ticks):
        for who, evidence in ticks:
            self.act(who, ("turns", "start", (), {}))
            if evidence:
                self.act(who, ("turns", "finish", (evidence,), {}))

    @rule(who=ANYONE, operator=WORK_CALLS)
    def work(self, who, operator):
        self.act(who, operator)

    @rule(who=ANYONE, operator=GATE_CALLS)
    def ask(self, who, operator):
        self.act(who, operator)

    @rule(who=ANYONE, decision=st.sampled_from(["approve", "reject"]))
    def answer(self, who, decision):
        for gate in self.project.as_owner("ship").views.open_gates(1):
            self.act(who, ("gates", "answer", (gate.number, decision), {}))

    @rule(who=ANYONE, operator=PLAN_CALLS)
    def plan(self, who, operator):
        self.act(who, operator)

    @rule(who=ANYONE, operator=GOVERNING_CALLS)
    def govern(self, who, operator):
        self.act(who, operator)

    def act(self, who, operator):
        area, name, args, kwargs = operator
        is_owner = who == "owner"
        session = self.project.as_owner("ship") if is_owner else self.project.as_agent(who, "ship")
        before, code = Snapshot(self.project), None
        try:
            getattr(getattr(session, area), name)(*args, **kwargs)
        except Refusal as refusal:
            # The report that follows a question is kept, though the todo cannot be done.
            is_kept = refusal.remedy == remedies.REPORT_KEPT
            code = None if is_kept else refusal.code
        after = Snapshot(self.project)
        check_derived_state(self.project)
        self.check_nothing_is_lost(code, before, after)
        self.check_one_holder(after)
        self.check_gates_bind(who, before, after)
        if not is_owner:
            self.check_judgment_is_the_owners(who, before, after)
        self.check_done_is_proven(who, before, after)
        self.check_budget(who, before, after)
        self.check_stuck_loops_stop(before, after)
        self.check_text_stays_text(after)

    def check_one_holder(self, after):
        live = [t for t in after.todos if t.holder and t.lease_expires > self.clock.now]
        files = [{f for glob in json.loads(t.lease_scope) for f in FILES[glob]} for t in live]
        assert not any(one & other for one, other in combinations(files, 2)), "rule 1"

    def check_gates_bind(self, who, before, after):
        claimed = {e.todo for e in after.events[len(before.events) :] if e.kind == "lease_claimed"}
        for number, old in before.todo.items():
            new = after.todo[number]
            was_claimed = new.holder not in (None, old.holder) or number in claimed
            was_completed = new.status == "done" != old.status and new.kind == "agent"
            if was_claimed or was_completed:
                assert not before.is_gated(number, new.holder or who), "rule 2"
            if new.kind == "gate" and new.status != "open":
                assert next(g for g in after.gates if g.number == number).decision, "rule 2"

    def check_judgment_is_the_owners(self, who, before, after):
        def reserved(state):
            goal, known = state.goal, len(before.todos)
            return (
                (goal.objective, goal.check_command, state.budget.slots, goal.roster_fixed),
                [gate.decision for gate in state.gates if gate.number <= known],
                [(todo.check_command, todo.write_scope) for todo in state.todos[:known]],
                [(turn.voided_at, turn.excused) for turn in state.turns[: len(before.turns)]],
            )

        assert reserved(before) == reserved(after), "rule 3"
        assert before.goal.status == "active" or after.goal.status == before.goal.status, "rule 3"
        for number, old in before.todo.items():
            new = after.todo[number]
            is_kernels = new.open_gates and old.stuck
            if old.holder not in (None, who) and old.lease_expires > self.clock.now:
                assert new.holder == old.holder or is_kernels, "rule 3"
            if new.status == "dropped" != old.status and not new.superseded_by:
                assert old.created_by == who, "rule 3"

    def check_done_is_proven(self, who, before, after):
        for number, old in before.todo.items():
            new = after.todo[number]
            if new.status != "done" or old.status == "done" or new.kind != "agent":
                continue
            evidence = [piece for piece in after.evidence if piece.todo == number]
            if who != "owner":
                assert any((e.kind, e.author) == ("observation", who) for e in evidence), "rule 4"
            if command := new.check_command or after.goal.check_command:
                checks = [(e.command, e.passed) for e in evidence if e.kind == "check"]
                assert checks[-1:] == [(command, 1)], "rule 4"
        for verdict in after.evidence[len(before.evidence) :]:
            if verdict.kind == "verdict":
                assert who not in {t.agent for t in before.turns if t.todo == verdict.todo}, (
                    "rule 4"
                )

    def check_budget(self, who, before, after):
        opened = after.turns[len(before.turns) :]
        start = self.clock.now - DAY
        spent = sum(t.slots for t in before.turns if t.started_at > start and not t.voided_at)
        if opened:
            assert len(opened) == 1 and spent < before.budget.slots, "rule 5"
        claims = [e for e in after.events[len(before.events) :] if e.kind == "lease_claimed"]
        if claims and who != "owner":
            assert len(opened) == len(claims) and before.goal.status == "active", "rule 5"
        else:  # Work that was done without a claim is only ever charged, never let in.
            assert all(turn.settled_at for turn in opened), "rule 5"
        for old, new in zip(before.turns, after.turns, strict=False):
            assert new.written_back or not new.settled_at, "rule 5"
            assert not old.settled_at or old.slots == new.slots, "rule 5"
            assert new.tokens >= old.tokens, "rule 5"

    def check_stuck_loops_stop(self, before, after):
        for turn in after.turns[len(before.turns) :]:
            since = after.todo[turn.todo].judged_after
            earlier = [t for t in before.turns if t.todo == turn.todo and t.id > since]
            last_three = [t for t in earlier if not t.excused][-3:]
            fruitless = [t for t in last_three if t.failed or not t.progressed]
            assert len(fruitless) < 3, "rule 6"

    def check_nothing_is_lost(self, code, before, after):
        for table in ("events", "evidence"):
            assert after.rows[table][: len(before.rows[table])] == before.rows[table], "rule 7"
        logged = after.events[len(before.events) :]
        assert logged or _without_renewals(before) == _without_renewals(after), "rule 7"
        if code and code not in RECORDS_A_REFUSAL:
            # The kernel may catch up on its own chores first; the caller leaves no trace.
            assert {event.actor for event in logged} <= {"kernel"}, "rule 7"
            assert logged or before.rows == after.rows, "rule 7"

    def check_text_stays_text(self, after):
        for text in {todo.title for todo in after.todos} | {e.text for e in after.evidence}:
            assert "\x1b" not in render(text, colour=False), "rule 8"
            assert "DROP" not in text or HOSTILE in text or "␛" in text, "rule 8"


def _without_renewals(state):
    todos = [vars(todo) | {"lease_expires": None} for todo in state.todos]
    return todos, state.gates, state.holds, state.goals, state.budgets, state.evidence


TestKernel = Kernel.TestCase
TestKernel.settings = settings(stateful_step_count=40)
