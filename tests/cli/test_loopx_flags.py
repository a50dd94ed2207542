"""What the original LoopX's runners send, and the keys that they read."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_tui.cli.call import UsageError
from loopx_tui.cli.loopx import flags


@pytest.fixture
def send(loopx, project):
    return lambda line, **settings: loopx.json(*shlex.split(line), "--goal-id=ledger", **settings)


def test_the_tick_of_0_4_1_runs_again_and_again(send):
    send("register-agent --agent-id alice --agent-id bob --execute")
    send("todo add --role agent --text '[P1] Write the guide' --task-class advancement_task")
    for number in range(4):
        guard = send(
            "quota should-run --agent-id alice --runtime-profile generic_cli "
            f"--turn-instance-id turn-{number} --scan-path README.md"
        )
        assert (guard["decision"], guard["state"]) == ("run", "eligible")
        assert guard["interaction_contract"]["agent_channel"]["must_attempt"]
        todo = guard["selected_todo"]
        assert (todo["text"], todo["priority"]) == ("Write the guide", "P1")
        send(f"todo claim --todo-id {todo['todo_id']} --claimed-by alice --agent-id alice")
        send(f"todo update --todo-id {todo['todo_id']} --agent-id alice --evidence 'in {number}'")
        send(
            "refresh-state --agent-id alice --classification progress "
            "--delivery-batch-scale implementation --delivery-outcome outcome_progress"
        )
        spent = send("quota spend-slot --agent-id alice --slots 1 --source heartbeat --execute")
        assert (spent["appended"], spent["after"]["spent_slots"]) == (True, number + 1)
    assert send("quota should-run --agent-id carol", code=1)["should_run"] is False


def test_the_tick_of_2_1_1_runs_again_and_again_and_a_late_replay_is_harmless(send, owner):
    owner.todos.add("Write the guide")
    for number in range(4):
        bind = f"--agent-id alice --todo-id todo_001 --turn-instance-id turn-{number}"
        lease = (
            f"--agent-id alice --todo-id todo_001 --task-lease-idempotency-key key-{number // 2}"
        )
        assert send(f"quota should-run {bind} --runtime-profile generic_cli")["should_run"]
        version = send(f"todo claim {lease} --claimed-by alice")["lease"]["version"]
        send(
            f"todo update {lease} --evidence 'in {number}' --task-lease-expected-version {version}"
        )
        send(f"refresh-state {bind} --delivery-boundary in_flight_continuation")
        old_turn = "quota spend-slot --agent-id alice --turn-instance-id turn-0"
        assert number == 0 or send(old_turn)["idempotent_replay"]
        assert send(f"quota spend-slot {bind} --slots 1 --source heartbeat --execute")["appended"]
    stale = send(f"todo update {lease} --note x --task-lease-expected-version 1", code=1)
    assert stale["error_code"] == "version_mismatch"


def test_gates_are_made_and_answered_as_user_todos(send, owner):
    first, second = owner.todos.add("Migrate"), owner.todos.add("Document")
    gate = send(
        "todo add --role user --task-class user_gate --text '[P0] Freeze: may alice migrate?' "
        f"--blocks-agent alice --unblocks-todo-id {first.id} --decision-scope production:action:db"
    )["todo_id"]
    guard = send("quota should-run --agent-id alice")
    assert (guard["decision"], guard["state"]) == (
        "safe_bypass_user_gate_fallback",
        "operator_gate",
    )
    assert (guard["selected_todo"]["todo_id"], guard["gate_prompt"]) == (
        second.id,
        "Freeze: may alice migrate?",
    )
    answer = f"todo complete --todo-id {gate} --decision-outcome reject --evidence 'Not yet'"
    assert send(f"{answer} --agent-id alice", code=1)["error_code"] == "owner_only"
    assert send(answer)["completed"]
    assert [todo["todo_id"] for todo in send("todo list --status blocked")["todos"]] == [first.id]
    (listed,) = send("todo list --role user")["todos"]
    assert (listed["task_class"], listed["decision_outcome"]) == ("user_gate", "reject")


@pytest.mark.parametrize(("outcome", "stage"), [("approve", "ready"), ("reject", "waiting")])
def test_one_answer_decides_the_todos_that_require_its_scope(send, owner, outcome, stage):
    require = "--required-decision-scope production:action:deploy"
    shown = send(f"todo add --text Deploy {require}")["todo_id"]
    gate = send(
        "todo add --role user --task-class user_gate --text 'Deploy?' --blocks-agent alice "
        "--decision-scope production:action:deploy"
    )
    assert gate["holds"] == [shown]
    unseen = send(f"todo add --text 'Deploy everything' {require}")["todo_id"]
    send(f"todo complete --todo-id {gate['todo_id']} --decision-outcome {outcome}")
    assert (owner.views.todo(shown).stage, owner.views.todo(shown).open_gates) == (stage, 0)
    assert owner.views.todo(unseen).open_gates == 1


def test_a_due_monitor_is_an_obligation_with_the_command_that_meets_it(send, owner, clock):
    send(
        "todo add --task-class continuous_monitor --text CI --target-key ci --cadence 30m "
        "--next-due-at 2020-01-01T00:00:00Z --watch-only"
    )
    guard = send("quota should-run")
    assert guard["work_lane_contract"]["obligation"] == "attempt_due_monitor"
    assert "quota monitor-poll todo_001" in guard["reason"]
    send("quota monitor-poll todo_001 --result-hash green --execute")
    assert send("quota should-run")["work_lane_contract"]["obligation"].startswith("quiet")


def test_flags_that_restrict_are_honoured(send, owner):
    send(
        "todo add --text Deploy --claimed-by alice --excluded-agent bob --required-capability ssh "
        "--required-write-scope 'ops/**' --required-decision-scope production:action:deploy"
    )
    todo = owner.views.todo(1)
    assert (todo.assignee, todo.excluded, todo.capabilities) == ("alice", ("bob",), ("ssh",))
    assert (todo.write_scope, todo.risk, todo.open_gates) == (("ops/**",), "production", 1)
    owner.gates.approve(2)
    assert not send("quota should-run --agent-id alice")["should_run"]
    assert send("quota should-run --agent-id alice --available-capability ssh")["should_run"]
    send("todo claim --todo-id 1 --claimed-by alice")


@pytest.mark.parametrize(
    "line",
    [
        "configure-goal --agent-work-mode alice=monitor_only --execute",
        "configure-goal --waiting-on user_or_controller --execute",
        "todo claim --claimed-by alice --agent-id bob",
        "todo complete --todo-id 1 --next-continuation-policy review_handoff",
        "--registry /elsewhere/registry.json status",
    ],
)
def test_flags_that_we_cannot_honour_are_refused(send, line):
    assert send(line, code=2)["error_code"] == "bad_usage"


def test_handoff_update_and_supersede(send, owner):
    owner.todos.add("Encode")
    complete = (
        "todo complete --todo-id 1 --agent-id alice --evidence merged --next-agent-todo Review "
        "--next-action-kind review --next-claimed-by bob --next-excluded-agent alice "
        "--next-user-todo 'Read it' --next-user-task-class user_action"
    )
    review, reading = (todo["todo_id"] for todo in send(complete)["next_todos"])
    assert send(complete)["changed"] is False
    assert owner.views.todo(reading).kind == "owner"
    send(f"todo claim --todo-id {review} --claimed-by bob")
    send(f"todo update --todo-id {review} --agent-id bob --claimed-by carol")
    new = send(
        f"todo supersede --todo-id {review} --agent-id carol --reason No --next-agent-todo Skim"
    )
    send(f"todo update {new['todo_id']} --status deferred --resume-when todo_done:{reading}")
    assert owner.views.todo(new["todo_id"]).status == "deferred"
    assert send("todo list --status done")["todo_count"] == 2
    assert send("todo archive-completed --max-active-done 0 --execute")["changed"] is False


def test_task_leases(send, owner):
    owner.todos.add("One"), owner.todos.add("Two")
    acquire = (
        "task-lease acquire --todo-id 1 --owner alice --idempotency-key a --write-scope 'src/**'"
    )
    assert send(acquire)["acquired"]
    assert send(acquire)["idempotent"]
    rival = "task-lease acquire --todo-id 2 --owner bob --idempotency-key b --write-scope src/a.py"
    assert send(rival, code=1)["error_code"] == "write_scope_conflict"
    mine = "--todo-id 1 --owner alice --idempotency-key a"
    assert send(f"task-lease renew {mine} --expected-version 1")["lease"]["version"] == 2
    moved = send(f"task-lease transfer {mine} --new-owner bob --new-idempotency-key b")["lease"]
    assert (moved["owner"], moved["version"], moved["write_scopes"]) == ("bob", 3, ["src/**"])
    released = send("task-lease release --todo-id 1 --owner bob --idempotency-key b")
    assert (released["active"], released["lease"]["status"]) == (False, "released")


def test_a_spend_is_voided_by_its_time_and_the_ack_is_run_as_given(loopx, send, owner):
    owner.todos.add("Encode")
    send("turn start")
    spent_at = send("turn finish --evidence tried")["generated_at"]
    void = f"quota void-slot --void-generated-at {spent_at} --reason-summary crashed"
    assert not send(void)["appended"]
    assert send(f"{void} --execute")["after"]["spent_slots"] == 0
    timer = send("quota should-run --codex-app")["scheduler_hint"]["codex_app"]
    assert timer["stateful_backoff"]["apply_needed"]
    assert [loopx.json(*timer["ack_hint"]["cli_args"])["changed"] for _ in "12"] == [True, False]
    timer = send("quota should-run -A")["scheduler_hint"]["codex_app"]
    assert not timer["stateful_backoff"]["apply_needed"]


def test_the_registry_names_the_project(loopx, owner, folder, tmp_path):
    registry = folder / ".loopx/registry.json"
    assert loopx.json("--registry", registry, "status", cwd=tmp_path)["goal_id"] == "ledger"
    assert loopx.json("status", cwd=tmp_path, env={"LOOPX_REGISTRY": str(registry)})["ok"]
    assert loopx.json("--registry", tmp_path / "registry.global.json", "status")["ok"]


WORDS = st.sampled_from(
    ["--text", "--role", "user", "--task-class", "user_gate", "--claimed-by", "--text=", "[P", "x"]
)


@given(st.sampled_from(["todo add", "todo update", "todo complete"]), st.lists(WORDS, max_size=6))
def test_translating_never_loses_one_of_our_own_flags(name, args):
    try:
        _, translated = flags.translate(name, ["--dry-run", *args])
    except UsageError:
        return
    assert "--dry-run" in translated
