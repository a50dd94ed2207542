import hashlib
import json
import sqlite3
from contextlib import ExitStack, closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel import Refusal
from loopx_tui.exchange.loopx_state import connect_project
from loopx_tui.exchange.loopx_state.goal_file import read_goal_file
from loopx_tui.services.shell_remedies import hint
from tests.exchange.old_loopx import LEASE, NOW, TODOS, OldLoopx, goal_file, write
from tests.support.state import HOUR, Clock, refused

GATE = {"role": "user", "task_class": "user_gate", "todo_id": "todo_gate09", "text": "Go on?"}


@pytest.fixture
def clock():
    return Clock(NOW)


@pytest.fixture(params=["0.4.1", "2.1.1"])
def old(request, folder, home):
    return OldLoopx(folder, home, request.param)


only_0_4 = pytest.mark.parametrize("old", ["0.4.1"], indirect=True)
only_2_1 = pytest.mark.parametrize("old", ["2.1.1"], indirect=True)


@pytest.fixture
def connect(folder, clock):
    """The owner's session on the imported project, and what the import printed."""
    with ExitStack() as stack:

        def connect(**settings):
            project, report = connect_project(str(folder), clock=clock, **settings)
            return stack.enter_context(project).as_owner(), "\n".join(report.lines)

        yield connect


def files(*folders):
    return {path: path.read_bytes() for f in folders for path in f.rglob("*") if path.is_file()}


def edit(path, before, after):
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after))


def todo(name, **values):
    return {"todo_id": f"todo_{name}", "text": name, **values}


def test_a_goal_comes_over_with_its_ids_gates_claims_and_evidence(old, connect):
    old.add_goal(quota={"compute": 0.25, "window_hours": 12.0})
    owner, said = connect()
    goal, budget = owner.views.goal(), owner.views.decision().quota.budget
    assert (goal.id, goal.objective, goal.status) == ("shed", 'Build a "shed"', "active")
    assert (goal.write_scope, goal.next_action) == (
        ("src/**", "docs/**"),
        "Get the power answered.",
    )
    assert (budget.allowed_slots, budget.window_seconds) == (180, 12 * HOUR)
    assert [agent.id for agent in owner.views.agents() if agent.on_roster] == ["ann", "ben"]
    assert {t.id: (t.kind, t.status, t.priority, t.holder) for t in owner.views.todos()} == {
        "todo_aaa111": ("agent", "done", 0, None),
        "todo_bbb222": ("agent", "open", 1, "ben"),
        "todo_ccc333": ("agent", "open", 2, "ann"),
        "todo_ddd444": ("agent", "deferred", 2, None),
        "todo_eee555": ("agent", "blocked", 2, None),
        "todo_fff666": ("monitor", "open", 2, None),
        "todo_gate01": ("gate", "open", 0, None),
        "todo_gate02": ("gate", "done", 0, None),
        "todo_own001": ("owner", "open", 2, None),
    }
    footing = owner.views.detail("todo_aaa111")
    assert [(e.author, e.text) for e in footing.evidence] == [("ann", "50% sand, 水泥 a=b")]
    [review] = footing.successors
    assert footing.todo.closed_at == NOW - 1.5 * HOUR
    assert (review.title, review.label) == ("Inspect <!-- it --> twice", "review")
    assert (review.lease_key, review.lease_version, review.lease_expires) == ("ben-1", 3, NOW + 900)
    assert (review.excluded, review.lease_scope) == (("ann",), ("src/walls/**", "docs/**"))
    assert owner.views.todo("todo_ccc333").lease_expires == NOW + goal.lease_seconds
    assert owner.views.gate("todo_gate02").answer == "approved: Green"
    watch = owner.monitors.get("todo_fff666")
    assert (watch.target, watch.digest, watch.due_at) == ("sky", "dry", NOW + HOUR)
    assert watch.todo.assignee == "ben"
    assert "7 todos, 2 gates, 3 claims" in said and "Not imported: " in said


def test_the_work_goes_on_under_our_rules(old, connect):
    old.add_goal()
    owner, _ = connect()
    project = owner.project
    with refused(project, "gated"):
        project.as_agent("ann").completion.complete("todo_ccc333", "Wired")
    owner.gates.approve("todo_gate01")
    project.as_agent("ann").completion.complete("todo_ccc333", "Wired")
    project.as_agent("ben").completion.complete("todo_bbb222", "Sound")
    assert owner.views.todo("todo_ddd444").stage == "ready"
    assert owner.todos.add("New").id == "todo_010"


def test_spends_and_voids_count_in_the_window_as_they_did(old, connect):
    old.add_goal()
    old.add_spend("2027-02-27T12:00:00Z", 50)
    old.add_run("2027-03-01T08:00:00+00:00", "footing_poured")
    for hour, slots in (("09", 1), ("10", 2), ("11", 8)):
        old.add_spend(f"2027-03-01T{hour}:00:00+00:00", slots)
    old.add_void("2027-03-01T11:10:00Z", "2027-03-01T10:00:00Z", 2)
    old.add_void("2027-03-01T11:20:00Z", "2027-03-01T11:00:00Z", 4)
    old.add_void("2027-03-01T11:30:00Z", "2027-03-01T11:00:00Z", 4)
    owner, said = connect()
    quota = owner.views.decision().quota
    assert (quota.spent_slots, quota.unsettled_slots) == (5, 0)
    runs = [event for event in owner.views.history() if event.kind == "loopx_run"]
    assert (runs[1].text, runs[1].actor, runs[1].at) == ("footing_poured", "ann", NOW - 4 * HOUR)
    assert "8 runs, 4 spends, 3 voids" in said


def test_no_old_file_is_lost_and_connecting_again_imports_nothing(old, connect, folder, home):
    old.add_goal().add_spend("2027-03-01T09:00:00Z", 1)
    before, runtime = files(folder), files(home)
    connect()
    before[old.registry.with_name("registry.loopx.json")] = before.pop(old.registry)
    assert before.items() <= files(folder).items() and runtime.items() <= files(home).items()
    project, report = connect_project(str(folder))
    with project:
        assert (report, len(project.as_owner().views.todos())) == (None, len(TODOS))


def test_two_goals_may_use_one_id_and_no_later_todo_takes_an_imported_id(old, connect):
    old.add_goal("one", [todo("same"), todo("004")], ()).add_goal("two", [todo("same")], ())
    project = connect()[0].project
    assert [project.as_owner(g).views.todo("todo_same").goal_id for g in ("one", "two")] == [
        *("one", "two")
    ]
    assert project.as_owner("one").todos.add("New").id == "todo_006"


@pytest.mark.parametrize(
    ("cover", "expected"),
    [
        ({"global_gate": True, "unblocks_todo_id": "todo_dig"}, ("goal", None, [])),
        ({}, ("goal", None, [])),
        ({"blocks_agent": "ann", "status": "deferred"}, ("agent", "ann", [])),
        ({"blocks_agent": "ann", "unblocks_todo_id": "todo_dig"}, ("todos", None, ["todo_dig"])),
        ({"blocks_agent": "ann", "decision_scope": "other:lane:x"}, ("agent", "ann", [])),
    ],
)
def test_a_gate_covers_what_it_covered(old, connect, cover, expected):
    old.add_goal(todos=[todo("dig"), GATE | cover], leases=())
    owner, _ = connect()
    [gate] = owner.views.open_gates()
    assert (gate.covers, gate.agent, [t.id for t in owner.views.held_by(gate)]) == expected


def test_what_our_rules_forbid_comes_in_on_the_safe_side_and_is_reported(old, connect):
    scope = {"required_write_scopes": ["docs/a.md"]}
    todos = [
        todo("rival", claimed_by="ann", **scope),
        todo("bbb222", claimed_by="ben"),
        todo("outside", required_write_scopes=["secrets/**"]),
        todo("risky", required_decision_scopes=["production:goal:db"]),
        GATE
        | {"decision_scope": "production:goal:db", "status": "done"}
        | {"decision_outcome": "cancel"},
        todo("lost", status="deferred", resume_when="todo_done:todo_gone"),
        todo("checked", validation_command_argv='["test", "-f", "a b"]'),
    ]
    old.add_goal(todos=todos)
    owner, said = connect()
    got = {t.title: t for t in owner.views.todos()}
    assert (got["rival"].holder, got["rival"].assignee, got["bbb222"].holder) == (
        None,
        "ann",
        "ben",
    )
    assert (got["outside"].status, got["lost"].status) == ("blocked", "deferred")
    assert (got["risky"].risk, got["risky"].open_gates) == ("production", 1)
    assert (got["Go on?"].status, got["checked"].check_command) == ("dropped", "test -f 'a b'")
    assert all(f"todo_{name}" in said for name in ("rival", "outside", "risky", "lost", "checked"))


def test_a_lease_that_had_run_out_is_lapsed_and_a_superseded_todo_hands_on(old, connect):
    todos = [
        todo("old", status="done", superseded_by="todo_bbb222"),
        todo("bbb222", claimed_by="ben"),
        todo("later", status="deferred", resume_when="todo_done:todo_old"),
    ]
    old.add_goal(todos=todos, leases=[LEASE | {"expires_at": "2027-03-01T11:45:00Z"}])
    owner, _ = connect()
    assert owner.project.as_agent("ann").leases.claim().todo.id == "todo_bbb222"
    assert (owner.views.todo("todo_old").status, owner.views.todo("todo_old").superseded_by) == (
        *("dropped", 2),
    )
    assert owner.views.todo("todo_later").resume_when == "todo_done:todo_bbb222"


@pytest.mark.parametrize(
    "settings",
    [
        {"quota": {"compute": 0.004}},
        {"status": "paused"},
        {"activation": {"state": "stopped"}},
        {"waiting_on": "user_or_controller"},
        {
            "todos": [
                GATE
                | {"status": "done", "decision_outcome": "reject"}
                | {"completed_at": "2027-03-01T09:00:00Z"}
            ]
        },
    ],
)
def test_a_goal_that_was_stopped_stays_stopped(old, connect, settings):
    old.add_goal(**settings)
    owner, said = connect()
    assert owner.views.goal().status == "paused" and "The goal is paused" in said


@pytest.mark.parametrize(("hours_later", "holder"), [(0, "ben"), (1, None)])
def test_a_monitor_keeps_only_a_live_lease(old, connect, clock, hours_later, holder):
    old.add_goal(todos=[todo("bbb222", task_class="continuous_monitor")])
    clock.advance(hours_later * HOUR)
    [monitor] = connect()[0].views.todos()
    assert (monitor.holder, monitor.assignee) == (holder, "ben")


def test_a_deferred_operator_gate_pauses_the_goal(old, connect):
    old.add_goal()
    old.add_run(
        "2027-03-01T09:00:00Z", "operator_gate_deferred", operator_gate={"reason_summary": "Wait"}
    )
    assert connect()[0].views.goal().reason == "Its operator gate was deferred: Wait"


def test_the_tighter_of_two_registries_quotas_is_taken(old, connect):
    old.add_goal()
    entry = {"id": "shed", "quota": {"allowed_slots": 3}}
    write(old.runtime / "registry.global.json", {"goals": [entry]})
    assert connect()[0].views.decision().quota.budget.allowed_slots == 3


@only_0_4
def test_a_goal_file_edited_by_hand_is_read_as_loopx_reads_it(old, connect):
    old.add_goal()
    edit(old.goal_file, "## Agent Todo\n\n", "## AGENT TODOS\n* [X] Sweep\n\tthe floor\n### Soon\n")
    edit(old.goal_file, "- [ ] Glaze\n", "- [x] Glaze\n\n")
    edit(old.goal_file, "No%20glass", "No glass\n  yet")
    edit(old.goal_file, "- [ ] Read it\n", "")
    edit(old.goal_file, "- No cellar.", "- [ ] Stray\n```\n## Agent Todo\n- [ ] Example\n```")
    archive = "## Completed Work Archive\n- [-] Shelved\n- [x] Filed\n"
    text = old.goal_file.read_text() + archive
    old.goal_file.write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode())
    owner, said = connect()
    got = {t.title: t for t in owner.views.todos()}
    digest = hashlib.sha1(b"agent|AGENT TODOS|1|Sweep the floor").hexdigest()[:12]
    assert (got["Sweep the floor"].id, got["Sweep the floor"].status) == (f"todo_{digest}", "done")
    assert (got["Glaze"].status, got["Glaze"].reason) == ("blocked", "No glass yet")
    assert (got["Shelved"].status, got["Filed"].status) == ("deferred", "done")
    assert got["Green or red?"].id == "todo_gate02" and not {"Stray", "Example"} & got.keys()
    assert all(remark in said for remark in ("status=blocked", "todo was deleted", "Stray"))


@only_2_1
def test_a_2_x_goal_is_read_from_its_database_with_its_write_ahead_log(old, connect):
    old.add_goal()
    edit(old.goal_file, "Glaze", "Edited by hand")
    checked = todo("new", completion_validation_required=True)
    declared = {"declaration": {"validation_command": "make test"}}
    write(old.runs.parent / "todo-validation-declarations/todo_new.json", declared)
    with closing(sqlite3.connect(old.database)) as live:
        with live:
            live.execute("UPDATE head SET projection = ?", (json.dumps({"todos": [checked]}),))
        assert [(t.id, t.check_command) for t in connect()[0].views.todos()] == [
            ("todo_new", "make test")
        ]


@pytest.mark.parametrize(
    ("old", "damage", "complaint"),
    [
        (
            "0.4.1",
            lambda o: o.registry.write_text("{\n,"),
            "registry.json, line 2: .*not valid JSON",
        ),
        ("0.4.1", lambda o: o.registry.write_text(""), "registry.json: expected one JSON object"),
        ("0.4.1", lambda o: o.goal_file.unlink(), "STATE.md: No such file"),
        ("0.4.1", lambda o: o.goal_file.write_text(""), "STATE.md: .*no sections"),
        ("0.4.1", lambda o: o.goal_file.write_bytes(b"# G\n\xff"), "STATE.md, line 2: .*UTF-8"),
        (
            "0.4.1",
            lambda o: edit(o.goal_file, "=blocked", "=stuck"),
            r"md, line \d+: status should",
        ),
        ("0.4.1", lambda o: edit(o.goal_file, "eee555", "ddd444"), r"md, line \d+: .*two todos"),
        ("0.4.1", lambda o: edit(o.goal_file, "## Agent Todo", "## Work"), "outside the todo sec"),
        ("0.4.1", lambda o: o.add_spend("2027-03-01", 1).unlink(), "spent.json: No such file"),
        ("0.4.1", lambda o: o.add_spend("2027-03-01", "many"), "spent.json: slots should be"),
        ("0.4.1", lambda o: o.runtime.rename(o.runtime.with_name("x")), "--runtime-root"),
        ("2.1.1", lambda o: o.database.write_text("junk" * 99), "sqlite: .*not a sound"),
        (
            "0.4.1",
            lambda o: write(o.runs / "1-quota-slot-spent.json", {}),
            "index.jsonl: .*no runs",
        ),
        ("2.1.1", lambda o: o.database.unlink(), "sqlite: No such file"),
    ],
    indirect=["old"],
)
def test_state_that_cannot_be_read_is_named_and_nothing_is_imported(
    old, connect, damage, complaint
):
    old.add_goal("sound").add_goal("damaged")
    damage(old)
    before = files(old.folder)
    with pytest.raises(Refusal, match=complaint):
        connect()
    assert files(old.folder) == before


def test_a_runtime_root_can_be_named_and_an_empty_one_goes_without(old, connect, tmp_path):
    old.add_goal()
    with pytest.raises(Refusal, match="are not here"):
        connect(runtime_root=str(tmp_path))
    (tmp_path / "empty").mkdir()
    owner, said = connect(runtime_root=str(tmp_path / "empty"))
    assert len(owner.views.todos()) == len(TODOS) and "No runs, spends or leases" in said


def test_an_agent_cannot_import_budgets_and_answers(old, connect):
    old.add_goal()
    with pytest.raises(Refusal, match=r"Only the owner .* this is agent ann") as caught:
        connect(agent_id="ann")
    assert "The owner runs `loopx connect`" in hint(caught.value)
    assert len(connect()[0].views.todos()) == len(TODOS)


@only_0_4
def test_connect_prints_what_came_over(old, loopx, tmp_path):
    old.add_goal()
    moved = old.runtime.rename(tmp_path / "moved")
    assert "loopx connect" in loopx("status", code=1).stderr
    assert "Imported LoopX goal shed: 7 todos" in loopx("connect", "--runtime-root", moved).stdout
    assert "Pour the footing" in loopx("todo", "show", "todo_aaa111").stdout


WORDS = st.text(st.characters(exclude_categories=("C", "Z")), min_size=1, max_size=8)
TEXTS = st.lists(WORDS | st.sampled_from(["<!--", "-->", "a=b", "%20"]), min_size=1).map(" ".join)


@given(st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from(["user", "agent"])), max_size=4))
def test_any_text_and_evidence_read_back_from_a_goal_file(tmp_path, items):
    todos = [
        {"todo_id": f"todo_{n:03}", "text": text, "evidence": evidence, "role": role}
        for n, (text, evidence, role) in enumerate(items)
    ]
    read = read_goal_file(str(write(tmp_path / "goal.md", goal_file(todos)))).todos
    keys = ("todo_id", "text", "evidence", "role")
    assert sorted([t.text(key) for key in keys] for t in read) == [
        [t[key] for key in keys] for t in todos
    ]
