import io
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from loopx_tui.cli.main import main
from loopx_tui.hosts import host_named
from loopx_tui.hosts.codex import heartbeat_prompt
from loopx_tui.hosts.instructions import Recruit
from loopx_tui.hosts.status_line import status_line
from tests.support.conversation import Conversation, context
from tests.support.git_repository import commit, git
from tests.support.mounts import needs_mounts, read_only
from tests.support.state import dump


@pytest.fixture
def claude(project):
    return Conversation(project, "claude-code")


@pytest.fixture
def codex(project):
    return Conversation(project, "codex")


@pytest.fixture
def todos(owner):
    return [owner.todos.add(title) for title in ("Write the encoder", "Stream rows", "Document")]


def spent(owner):
    return owner.views.decision().quota.spent_slots


def test_a_tick_that_should_run_opens_a_turn_and_gets_the_brief(claude, owner, todos):
    brief = context(claude.prompt())

    assert "Write the encoder" in brief
    assert "Ship CSV export without breaking imports" in brief
    assert owner.views.todo(1).holder == claude.agent.actor.id
    assert spent(owner) == 1


def test_a_gated_tick_is_blocked_every_time_until_the_answer(claude, owner):
    """Failure case: Spinning on a human question."""
    gate = owner.gates.ask("May I migrate?", todos=[owner.todos.add("Migrate").id])

    for _ in range(100):
        reply = claude.prompt()
        assert reply["decision"] == "block"
        assert gate.name in reply["reason"]
    assert (spent(owner), len(owner.views.open_gates())) == (0, 1)

    owner.gates.approve(gate.id, "On staging")
    assert "On staging" in context(claude.prompt())


def test_a_pause_stops_old_wake_ups_and_the_stop_hook(codex, owner, todos):
    """Failure case: Stop did not stop."""
    codex.prompt(turn_id="t1")
    codex.agent.turns.finish("Encoder written", done=True)
    owner.goals.pause()

    assert "decision" not in codex.stop()
    for turn_id in ("t1", "t2"):
        assert "paused" in codex.prompt(turn_id=turn_id)["reason"]
    assert "paused" in status_line(codex.hook())

    owner.goals.resume()
    assert "Stream rows" in context(codex.prompt(turn_id="t3"))


def test_ticks_that_report_nothing_end_at_a_gate(claude, owner):
    """Failure case: Turns that report nothing."""
    owner.todos.add("Write the encoder")

    replies = [claude.prompt() for _ in range(5)]

    assert [reply.get("decision") for reply in replies] == [None] * 3 + ["block"] * 2
    assert (spent(owner), len(owner.views.open_gates())) == (3, 1)


def test_one_prompt_that_fires_the_hook_twice_is_charged_once(claude, owner, todos):
    assert claude.prompt(prompt_id="p") == claude.prompt(prompt_id="p")
    assert spent(owner) == 1


def test_other_prompts_pass_whatever_the_goal_says_and_write_nothing(claude, owner, project):
    owner.goals.pause()
    before = dump(project)

    assert claude.prompt("Explain this function") == {}
    assert claude.stop() == {}
    assert dump(project) == before
    assert claude.prompt("/loopx Add dark mode") == {}


def test_the_stop_hook_goes_on_while_the_kernel_says_run(codex, owner, todos):
    owner.goals.configure(slots=2)
    codex.prompt("$loopx tick")
    codex.agent.turns.finish("Encoder written", done=True)

    reply = codex.stop()
    assert reply["decision"] == "block"
    assert "Todo todo_002" in reply["reason"]

    codex.agent.turns.finish("Rows stream", done=True)
    assert list(codex.stop(stop_hook_active=True)) == ["systemMessage"]
    assert spent(owner) == 2


def test_a_repeat_stop_without_progress_ends_the_conversation(codex, todos):
    """Failure case: A hook captures every session."""
    codex.prompt()
    assert "has not reported" in codex.stop()["reason"]
    assert codex.stop(stop_hook_active=True) == {}

    codex.prompt()
    codex.agent.turns.finish("Tried the obvious")
    assert codex.stop()["decision"] == "block"
    codex.agent.turns.finish("Tried the obvious")
    assert codex.stop(stop_hook_active=True) == {}


@pytest.mark.parametrize("check", ["exit 0", "exit 1"])
def test_trying_the_check_is_no_report(codex, owner, todos, folder, check):
    owner.goals.configure(check_command=check)
    codex.prompt()
    (folder / "encoder.py").write_text("encodes = True")
    codex.agent.completion.check(1)

    assert "has not reported" in codex.stop()["reason"]
    codex.agent.turns.finish("Encoder written")
    assert spent(owner) == 1


def test_a_stop_looks_at_the_files_before_it_calls_a_peers_todo_stuck(
    codex, project, owner, todos, folder
):
    codex.prompt()
    codex.agent.turns.finish("Encoder written", done=True)
    silent = project.as_agent("silent", stuck_limit=1)
    silent.turns.start()
    time.sleep(0.02)  # Files keep a coarser clock.
    (folder / "rows.py").write_text("streams = True")
    silent.leases.release(2)

    assert "Stream rows" in codex.stop()["reason"]
    assert owner.views.open_gates() == []


def test_another_conversation_is_never_captured(codex, project, todos):
    """Failure case: A hook captures every session."""
    codex.prompt()

    assert Conversation(project, "codex", "other").stop() == {}


def test_conversations_that_share_an_agents_name_do_not_share_its_loop(project, todos):
    """Failure case: A hook captures every session."""
    working, other = (Conversation(project, "codex", name, "alice") for name in ("a", "b"))
    working.prompt()

    assert "turn finish" not in context(other.fire("SessionStart"))
    assert other.stop() == {}
    working.agent.turns.finish("Encoder written", done=True)
    assert other.stop() == other.prompt("Explain this function") == {}
    assert "Stream rows" in working.stop()["reason"]

    other.prompt()
    other.agent.turns.finish("Rows stream", done=True)
    assert working.stop() == {}
    assert "Document" in other.stop()["reason"]


def test_a_peers_work_does_not_turn_a_question_into_a_loop(codex, alice, todos):
    codex.prompt("$loopx How is it going?")
    alice.turns.start()

    assert codex.stop() == {}


def test_a_misspelt_tick_is_blocked_and_costs_nothing(claude, owner, todos):
    assert "--goal-id GOAL" in claude.prompt("/loopx tick --goal ledger")["reason"]
    assert spent(owner) == 0


def test_the_turn_that_took_the_last_slot_keeps_its_brief_and_its_reminder(codex, owner, todos):
    owner.goals.configure(slots=1)
    brief = context(codex.prompt())

    assert context(codex.fire("SessionStart", source="compact")) == brief
    assert "has not reported" in codex.stop()["reason"]


@pytest.mark.parametrize("loss", ["closed", "taken back", "gated", "paused"])
def test_a_turn_that_cannot_go_on_is_not_called_open(codex, owner, todos, loss):
    codex.prompt()
    match loss:
        case "closed":
            codex.fire("SessionEnd")
        case "taken back":
            owner.leases.release(1)
        case "gated":
            owner.gates.ask("Wait?", todos=[1])
        case "paused":
            owner.goals.pause()

    assert "turn is open" not in context(codex.fire("SessionStart", source="resume"))
    if loss != "closed":
        assert "decision" not in codex.stop()


def test_the_hooks_bookmark_is_no_part_of_the_goals_state(codex, project, owner, todos):
    codex.prompt()
    codex.agent.turns.finish("Encoder written", done=True)
    before = (owner.views.decision(), project.last_event_id())

    codex.prompt("$loopx How is it going?")
    codex.prompt("Something else")

    assert (owner.views.decision(), project.last_event_id()) == before


def test_after_an_interrupt_the_users_next_question_is_not_dragged_into_the_loop(codex, todos):
    codex.prompt()
    codex.agent.turns.finish("Encoder written", done=True)

    codex.prompt("Wait. What is in this file?")

    assert codex.stop() == {}


def test_a_turn_that_wrote_back_is_settled_at_the_stop(claude, owner, todos):
    claude.prompt()
    claude.agent.completion.complete(None, "Encoder written")

    assert "decision" not in claude.stop()
    assert owner.views.decision().quota.unsettled_slots == 0


@pytest.mark.parametrize("crons", [[], [{"prompt": "/loopx tick"}]])
def test_claude_leaves_the_next_turn_to_loop_and_says_if_none_is_armed(claude, owner, todos, crons):
    claude.prompt()
    claude.agent.turns.finish("Encoder written", done=True)

    assert ("/loop 5m" in str(claude.stop(session_crons=crons))) == (not crons)
    assert spent(owner) == 1


def test_a_task_starts_the_loop_on_its_own_goal_once_it_is_planned(codex, project, todos):
    codex.prompt("$loopx How is it going?")
    assert codex.stop() == {}

    codex.prompt("$loopx Add dark mode")
    goal = codex.agent.goals.start("Add dark mode")
    project.as_agent(codex.agent.actor.id, goal.id).todos.add("Pick the colours")
    assert "Pick the colours" in codex.stop()["reason"]


def test_a_tick_keeps_to_the_goal_that_its_conversation_planned(claude, project, todos):
    claude.prompt("/loopx Add dark mode")
    planner = claude.agent.in_goal(claude.agent.goals.start("Add dark mode").id)
    planner.todos.add("Pick the colours")

    assert "Pick the colours" in context(claude.prompt())


def test_a_conversation_whose_goal_closes_does_not_drift_to_another(codex, project, owner):
    owner.todos.add("Write the encoder")
    codex.prompt()
    codex.agent.turns.finish("Encoder written", done=True)
    owner.goals.finish()
    project.as_owner(owner.goals.start("Add dark mode").id).todos.add("Pick the colours")

    assert codex.stop() == {}


def test_among_several_goals_a_tick_names_one_or_is_blocked(claude, owner, todos):
    owner.goals.start("Add dark mode", "dark")

    assert "--goal-id" in claude.prompt()["reason"]
    assert "Write the encoder" in context(claude.prompt("/loopx tick --goal-id ledger"))
    assert "Write the encoder" in context(claude.prompt())


def test_a_new_conversation_gets_the_objective_and_a_compacted_one_its_brief(claude, todos):
    fresh = context(claude.fire("SessionStart", source="startup"))
    assert "Ship CSV export without breaking imports" in fresh
    assert "turn finish" not in fresh

    brief = context(claude.prompt())
    assert context(claude.fire("SessionStart", source="compact")) == brief


def test_a_conversation_that_closes_frees_its_todo_for_the_next(claude, project, owner):
    owner.todos.add("Write the encoder")
    claude.prompt()
    claude.agent.turns.finish("Half of it is written")

    claude.fire("SessionEnd")

    assert "Half of it" in context(Conversation(project, "claude-code", "next").prompt())


def test_cursor_opens_each_turn_at_the_stop_and_honours_an_abort(project, owner, todos):
    cursor = Conversation(project, "cursor")

    assert cursor.prompt() == {"continue": True}
    brief = cursor.stop(status="completed")["followup_message"]
    assert f"--agent-id {cursor.agent.actor.id}" in brief
    cursor.agent.turns.finish("Encoder written", done=True)
    assert cursor.stop(status="aborted") == cursor.stop(status="completed") == {}

    owner.goals.pause()
    assert cursor.prompt()["continue"] is False


def test_the_goal_bridge_is_told_when_to_ask_again_unless_the_goal_is_paused(project, owner):
    opencode = Conversation(project, "opencode")
    assert opencode.prompt()["wait_seconds"] > 0

    owner.goals.pause()
    assert "wait_seconds" not in opencode.prompt()


def test_a_busy_store_blocks_a_tick_and_says_why_the_loop_ends(codex, project, todos, monkeypatch):
    codex.prompt()
    monkeypatch.setattr("loopx_tui.hosts.event.STORE_SECONDS", 0.05)

    with project.writing():
        assert "busy" in codex.prompt()["reason"]
        assert "the loop has stopped" in codex.stop()["systemMessage"]
        assert codex.prompt("Something else") == codex.stop() == {}


def test_a_conversation_that_starts_is_told_of_a_store_that_cannot_be_read(
    claude, project, todos, monkeypatch
):
    monkeypatch.setattr("loopx_tui.hosts.event.STORE_SECONDS", 0.05)

    with closing(sqlite3.connect(project.db.path)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert "could not be read" in context(claude.fire("SessionStart", source="compact"))


def test_a_conversation_that_starts_waits_out_a_slow_commit(claude, project, todos):
    with closing(sqlite3.connect(project.db.path, check_same_thread=False)) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        (commit := threading.Timer(0.5, rival.commit)).start()
        reply = claude.fire("SessionStart", source="startup")
        commit.join()

    assert "Ship CSV export" in context(reply)


def test_a_heartbeat_of_the_codex_app_is_a_tick(codex, owner, todos):
    body = heartbeat_prompt(Recruit(owner.views.decision().goal, "loopx", None))
    wrapped = f"<heartbeat>\n  <instructions>\n{body}\n  </instructions>\n</heartbeat>\n"

    assert "Write the encoder" in context(codex.prompt(wrapped))
    owner.goals.pause()
    assert "paused" in codex.prompt(wrapped)["reason"]


def test_the_status_line_shows_gate_todo_and_budget_as_plain_text(claude, owner, todos):
    owner.gates.ask("Use \x1b[31mred\x1b[0m?\nOr not?", todos=[3])
    claude.prompt()

    assert status_line(claude.hook()) == (
        "LoopX ledger · gate #4 Use ␛[31mred␛[0m? Or not? · on #1 Write the encoder · 1/100 turns"
    )


def test_among_several_goals_the_status_line_shows_the_one_that_asks(claude, project, owner, clock):
    owner.gates.ask("Which format?")
    clock.advance(60)
    dark = project.as_owner(owner.goals.start("Add dark mode", "dark").id)

    assert status_line(claude.hook()).startswith("LoopX ledger (+1) · gate #1 Which format?")

    project.as_owner("ledger").goals.finish()
    dark.goals.finish()
    assert status_line(claude.hook()) == ""


# The rest run the real command.


def fire(loopx, event, host="codex", **settings):
    text = event if isinstance(event, str) else json.dumps(event)
    return json.loads(loopx("hook", host, input=text, **settings).stdout or "{}")


TICK = {"hook_event_name": "UserPromptSubmit", "prompt": "/loopx tick", "session_id": "s1"}
STOP = {"hook_event_name": "Stop", "session_id": "s1"}


@pytest.mark.parametrize(
    "event",
    ["", "{", "[]", STOP | {"session_id": ""}, STOP | {"session_id": 7}, STOP | {"cwd": "\0"}],
)
def test_bad_input_lets_the_conversation_end(loopx, todos, event):
    """Failure case: A hook captures every session."""
    fire(loopx, TICK)

    assert fire(loopx, event) == {}


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100)])
def test_with_a_broken_store_a_tick_is_blocked_and_a_stop_goes_ahead(loopx, project, todos, damage):
    """Failure case: A hook captures every session."""
    fire(loopx, TICK)
    damage(project.db.path)
    files = sorted(os.listdir(project.state_folder))

    assert project.db.path in fire(loopx, TICK)["reason"]
    assert fire(loopx, STOP) == fire(loopx, TICK | {"prompt": "Hello"}) == {}
    assert sorted(os.listdir(project.state_folder)) == files


def test_outside_a_project_only_a_tick_hears_from_us(loopx, folder):
    assert fire(loopx, TICK)["decision"] == "block"
    assert fire(loopx, STOP | {"hook_event_name": "SessionStart"}) == {}
    assert loopx("hook", "claude-code", "--status-line", input="{}").stdout == ""
    assert not (folder / ".loopx").exists()


def test_cursor_goes_from_nothing_to_its_first_turn(loopx, folder):
    cursor = {"conversation_id": "c1", "workspace_roots": [str(folder)]}
    task = cursor | {"hook_event_name": "beforeSubmitPrompt", "prompt": "/loopx Ship CSV export"}

    assert fire(loopx, task, "cursor") == {"continue": True}
    loopx("start-goal", "--goal-text", "Ship", "--todo", "Encode", env={"CURSOR_AGENT": "1"})

    stop = cursor | {"hook_event_name": "stop", "status": "completed"}
    assert "Encode" in fire(loopx, stop, "cursor")["followup_message"]

    git(folder, "clean", "-fdx")
    loopx("hook", "cursor", input=json.dumps(task), code=None)
    assert not (folder / ".loopx").exists()  # It would be free of the lost one's limits.


@pytest.mark.parametrize(
    ("host", "variable"), [("codex", "CODEX_THREAD_ID"), ("claude-code", "CLAUDE_CODE_SESSION_ID")]
)
def test_the_hook_and_the_agents_shell_are_one_agent_and_it_is_not_the_owner(
    loopx, owner, todos, host, variable
):
    """Failure case: The agent answers its own question."""
    fire(loopx, TICK, host)
    shell = {variable: "s1"}

    gate = loopx.json("gate", "ask", "--text", "May I?", env=shell)["todo_id"]
    refusal = loopx.json("gate", "answer", gate, "--approve", env=shell, code=1)

    assert refusal["error_code"] == "owner_only"
    assert [todo.number for todo in owner.views.held_by(owner.views.gate(gate))] == [1]


def test_a_hook_in_a_worktree_claims_in_the_shared_store(loopx, owner, todos, folder, tmp_path):
    """Failure case: A worktree sees another board."""
    commit(folder, "Start")
    git(folder, "worktree", "add", worktree := tmp_path / "feature")

    fire(loopx, TICK | {"cwd": str(worktree)}, cwd=tmp_path)

    assert owner.views.todo(1).holder == host_named("codex").agent_id("s1")
    assert not (worktree / ".loopx").exists()


@needs_mounts
def test_a_tick_that_cannot_write_the_store_says_what_to_allow(loopx, project, todos):
    """Failure case: The sandbox cannot reach the shared database."""
    argv = [*read_only(project.state_folder), *loopx.argv("hook", "codex")]
    settings = {"cwd": loopx.folder, "env": loopx.environment, "capture_output": True}

    reply = json.loads(subprocess.run(argv, input=json.dumps(TICK).encode(), **settings).stdout)

    assert reply["decision"] == "block"
    assert f"{project.state_folder} a writable root" in reply["reason"]


def test_a_named_agent_keeps_its_claim_when_one_conversation_closes(loopx, owner, todos):
    named = {"LOOPX_AGENT_ID": "alice"}

    fire(loopx, TICK, env=named)
    fire(loopx, STOP | {"hook_event_name": "SessionEnd"}, env=named)

    assert owner.views.todo(1).holder == "alice"


def test_hooks_stand_aside_in_a_run_and_when_cursor_fires_claudes(loopx, owner, todos):
    assert fire(loopx, TICK, env={"LOOPX_RUN_ID": "1"}) == {}
    assert fire(loopx, TICK | {"cursor_version": "3"}, "claude-code") == {}
    assert spent(owner) == 0


def test_a_tick_is_blocked_before_its_host_would_give_up_on_it(project, todos, monkeypatch, capfd):
    event = json.dumps(TICK | {"cwd": project.root}).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(event)))
    monkeypatch.setattr("loopx_tui.hosts.entry._DEADLINE_SECONDS", 1)

    with project.writing():
        main(["hook", "codex"])

    assert "too busy to answer in time" in json.loads(capfd.readouterr().out)["reason"]


def test_a_hook_imports_nothing_heavy(loopx, folder, todos):
    argv = [sys.executable, "-X", "importtime", "-m", "loopx_tui", "hook", "codex"]
    result = subprocess.run(
        argv,
        input=json.dumps(TICK),
        cwd=folder,
        env=loopx.environment,
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert "Write the encoder" in result.stdout
    assert "sqlite3" in imported
    assert not imported & {"dataclasses", "pathlib", "subprocess", "rich", "platformdirs", "mcp"}
    assert not imported & {"argparse", "signal", "loopx_tui.cli.call"}


@pytest.mark.parametrize("is_installed_form", [True, False])
def test_a_hook_takes_its_project_goal_and_agent_from_variables_or_options(
    loopx, owner, todos, folder, tmp_path, is_installed_form
):
    owner.goals.start("Add dark mode", "dark")
    variables = {"LOOPX_PROJECT": str(folder), "LOOPX_GOAL_ID": "ledger", "LOOPX_AGENT_ID": "al"}
    options = ["--project", str(folder), "--goal-id", "ledger", "--agent-id", "al"]
    options, variables = ([], variables) if is_installed_form else (options, {})

    loopx("hook", "codex", *options, input=json.dumps(TICK), env=variables, cwd=tmp_path)

    assert owner.views.todo(1).holder == "al"


@pytest.mark.parametrize(("cap", "shown"), [(2, "1/2"), (30, "1/30"), (500, "1/100")])
def test_the_status_line_shows_the_limit_that_binds_first(claude, owner, todos, cap, shown):
    owner.goals.configure(max_turns=cap)
    claude.prompt()

    assert status_line(claude.hook()).endswith(f" · {shown} turns")
