import json
import subprocess
import sys

import pytest

from loopx_tui.cli import parsing, table
from loopx_tui.cli.call import Call
from loopx_tui.cli.identity import ambient_agent_id
from tests.support.cli import BIN
from tests.support.state import dump

TICK = (
    ("quota", "should-run"),
    ("todo", "claim"),
    ("todo", "update"),
    ("refresh-state",),
    ("quota", "spend-slot"),
)


def test_the_five_commands_work_bare(loopx):
    loopx("start-goal", "--goal-text", "Ship CSV export", "--todo", "Write the encoder")
    decision, claim, _, refreshed, spent = (loopx.json(*words) for words in TICK)
    assert decision["selected_todo"]["todo_id"] == claim["todo_id"] == "todo_001"
    assert claim["claimed_by"] == "local"
    assert "Ship CSV export" in refreshed["brief"]
    assert (spent["appended"], spent["after"]["spent_slots"]) == (True, 1)
    assert loopx.json("quota", "spend-slot")["idempotent_replay"]
    assert loopx("todo", "complete", code=1).stderr.count("\n") == 1
    assert loopx.json("todo", "complete", "--evidence", "It works")["completed"]


def test_a_bare_ticks_question_covers_its_claim_and_the_owner_answers(loopx, owner):
    owner.todos.add("Migrate")
    loopx("todo", "claim")
    gate = loopx.json("gate", "ask", "--text", "Which host?", "--option", "staging")
    assert gate["holds"] == ["todo_001"]
    loopx("quota", "spend-slot")
    decision = loopx.json("quota", "should-run", "--exit-code", code=1)
    assert (decision["state"], decision["gate_prompt"]) == ("operator_gate", "Which host?")
    loopx("gate", "answer", "#2", "--choose", "staging", "--text", "Snapshot first")
    assert "staging: Snapshot first" in loopx.json("turn", "start")["brief"]


def test_the_command_in_the_brief_reports_back(loopx, owner, folder):
    owner.todos.add("Encode")
    brief = loopx.json("turn", "start", "--agent-id", "alice")["brief"]
    command = brief.partition("Report back: ")[2].partition(" (add")[0]
    subprocess.run(["sh", "-c", f"{command} --done"], cwd=folder, env=loopx.environment, check=True)
    assert owner.views.todo(1).closed_by == "alice"


def test_a_failed_check_settles_the_turn_and_shows_its_output(loopx, owner):
    owner.todos.add("Encode", check_command="echo 'row 7 is split'; exit 3")
    loopx("turn", "start")
    reply = loopx.json("turn", "finish", "--evidence", "Tried", "--done", code=1)
    assert (reply["error_code"], reply["check_output"]) == ("check_failed", "row 7 is split")
    assert loopx.json("status")["quota"]["unsettled_slots"] == 0


def test_a_dry_run_changes_nothing(loopx, owner, project):
    owner.todos.add("Encode")
    loopx("todo", "claim")
    loopx("todo", "update", "--evidence", "Wrote it")
    before = project.last_event_id()
    for words in (*TICK[1:], ("todo", "complete"), ("todo", "add", "X"), ("todo", "release")):
        assert loopx.json(*words, "--dry-run")["dry_run"]
    assert project.last_event_id() == before


def test_common_options_work_anywhere_and_from_the_environment(loopx, owner, folder, tmp_path):
    owner.todos.add("Encode")
    common = ["--format", "json", "--project", folder, "--goal-id=ledger", "--agent-id", "alice"]
    for line in (
        [*common, "quota", "should-run"],
        ["quota", *common, "should-run"],
        ["quota", "should-run", *common],
    ):
        assert json.loads(loopx(*line, cwd=tmp_path).stdout)["should_run"]
    env = {"LOOPX_PROJECT": str(folder), "LOOPX_GOAL_ID": "ledger", "LOOPX_AGENT_ID": "bob"}
    assert loopx.json("todo", "claim", cwd=tmp_path, env=env)["claimed_by"] == "bob"


@pytest.mark.parametrize(
    "env",
    [
        {"LOOPX_AGENT_ID": "alice"},
        {"CLAUDECODE": "1"},
        {"CODEX_THREAD_ID": "0193"},
        {"OPENCODE": "1", "OPENCODE_PID": "7"},
        {"CURSOR_AGENT": "1"},
    ],
    ids=lambda env: next(iter(env)),
)
def test_a_caller_in_an_agents_shell_is_not_the_owner(loopx, owner, env):
    gate = owner.gates.ask("May I?")
    reply = loopx.json("gate", "answer", gate.id, "--approve", env=env, code=1)
    assert (reply["ok"], reply["error_code"], reply["hint"]) == (False, "owner_only", "")
    assert loopx.json("register-agent", "--agent-id", "me", "--execute", env=env, code=1)


def test_two_conversations_of_one_host_are_two_agents(loopx, owner):
    owner.todos.add("Encode")
    first, second = ({"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": f"0193-{n}"} for n in "ab")
    assert loopx.json("todo", "claim", "1", env=first)["claimed_by"] == ambient_agent_id(first)
    assert (
        loopx.json("todo", "claim", "1", env=second, code=1)["error_code"] == "todo_lease_conflict"
    )


def test_an_empty_agent_id_does_not_make_the_caller_the_owner(loopx, owner):
    loopx("gate", "answer", owner.gates.ask("May I?").id, "--approve", "--agent-id", "", code=1)
    assert owner.views.open_gates()


def test_a_waiting_tick_wakes_on_the_answer(loopx, owner):
    gate = owner.gates.ask("May I?", todos=[owner.todos.add("Migrate").id])
    assert not loopx.json("quota", "should-run", "--wait", "--timeout", "0.05")["should_run"]
    with loopx.start("--json", "quota", "should-run", "--wait", "--timeout", "100") as waiter:
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(0.5)
        owner.gates.approve(gate.id)
        assert json.loads(waiter.communicate(timeout=30)[0])["should_run"]


@pytest.mark.parametrize("letter", ["x", "語", "\x1b"])
def test_replies_stay_small_at_any_size_of_project(loopx, project, letter):
    """Failure case: Output too big for the agent."""
    goal, agent = "g" * 80, "a" * 80
    owner = project.as_owner(goal)
    with project.writing():
        owner.goals.start(letter * 4_000, goal, max_cost=9, max_tokens=10**9, max_turns=999)
        for number in range(20):
            todo = owner.todos.add(f"{number}{letter * 3_990}")
            owner.evidence.report(todo.id, observation=f"{number}{letter * 20_000}")
        owner.gates.ask(letter * 4_000, todos=[todo.id])
    for words in (*TICK, ("turn", "start")):
        output = loopx("--json", "--goal-id", goal, "--agent-id", agent, *words).stdout
        assert len(output.encode()) < (8_000 if "brief" in json.loads(output) else 2_000), words
        if words == TICK[0]:
            assert output.startswith('{"ok":true,"should_run":true')
            assert "loopx todo show" in json.loads(output)["left_out"]


def imported_by(loopx, folder, *words):
    argv = [sys.executable, "-X", "importtime", BIN / "loopx", "--agent-id=alice", *words]
    result = subprocess.run(
        argv, cwd=folder, env=loopx.environment, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "loopx_kernel" in imported
    return imported


def test_a_turn_that_changes_no_file_hashes_nothing_and_looks_for_no_tests(loopx, owner, folder):
    loopx("todo", "add", "--text", "Encode")  # The first write also sets backups up.
    unwanted = {f"loopx_kernel.capabilities.{name}" for name in ("weakening", "reports.packet")}
    for words in (("turn", "start"), ("turn", "finish", "--evidence=x", "--done"), ("status",)):
        assert not imported_by(loopx, folder, *words) & {"hashlib", *unwanted}, words
    assert owner.changes.of(1).is_empty


def test_a_tick_imports_nothing_heavy_and_never_prompts(loopx, owner, folder):
    """Failure case: Seconds per command."""
    owner.todos.add("Encode")
    heavy = {"textual", "rich", "platformdirs", "watchfiles", "dataclasses", "subprocess", "psutil"}
    for words in (
        *TICK,
        ("turn", "start"),
        ("turn", "finish", "--evidence=x", "--done"),
        ("status",),
    ):
        assert not imported_by(loopx, folder, *words) & heavy, words
    for words in ((), ("board",), ("demo",)):
        assert "an interactive terminal" in loopx(*words, code=1).stderr
    assert loopx.json("start-goal", "--goal-text", "Another", "--guided")["created"]


def test_a_bare_tick_stays_one_agent_when_it_names_its_todo(loopx, owner):
    owner.todos.add("Encode")
    loopx("todo", "claim")
    loopx("todo", "complete", "1", code=1)
    loopx("todo", "complete", "1", "--evidence", "It works", "--next-agent-todo", "[P0] Fix it")
    assert loopx.json("quota", "spend-slot")["appended"]
    assert (owner.views.todo(2).title, owner.views.todo(2).priority) == ("Fix it", 0)


def run_in_this_process(name, project, *args):
    """So that the suite sees a program that is started under the write lock."""
    command = table.find(name.split())
    line = [*args, "--project", project.root, "--agent-id", "alice"]
    call = Call(parsing.parser_for(command).parse_args(line))
    with call.project:
        return command.handler(call).data


def test_a_previewed_completion_keeps_nothing_and_reads_files_unlocked(project, owner, alice, bob):
    alice.leases.claim(owner.todos.add("Encode"))
    alice.evidence.report(observation="15 tests pass")
    bob.evidence.verdict(1, True, "It reads well")
    before = dump(project)

    assert run_in_this_process("todo complete", project, "1", "--dry-run")["completed"]
    assert dump(project) == before


def test_a_previewed_claim_counts_a_capability_without_keeping_it(project, owner):
    owner.todos.add("Train", capabilities=["gpu"])
    before = dump(project)

    claim = run_in_this_process("todo claim", project, "--capability", "gpu", "--dry-run")
    assert claim["claimed_by"] == "alice"
    assert dump(project) == before
