"""The owner's note comes with the next hook that can carry it."""

import json
import subprocess

import pytest

from tests.support.conversation import Conversation, context

NOTE = "Do not use memoize"
WITH_TOOL_HOOK = pytest.mark.parametrize("host", ["claude-code", "codex", "opencode"])


@pytest.fixture
def clock():
    import time

    return time.time  # Hooks open the project for themselves.


def in_a_turn(project, host):
    conversation = Conversation(project, host)
    project.as_owner().todos.add("Write the encoder")
    conversation.agent.turns.start()
    project.as_owner().steering.send(1, NOTE)
    return conversation


def is_delivered(owner):
    return owner.steering.notes(1)[-1].delivered_to is not None


@WITH_TOOL_HOOK
def test_it_follows_the_next_tool_call_once(project, owner, host):
    conversation = in_a_turn(project, host)
    assert Conversation(project, host, "other").fire("PostToolUse") == {}
    assert conversation.fire("PostToolUse", agent_id="helper") == {}
    conversation.status_line(0.1)
    assert not is_delivered(owner)

    assert NOTE in context(conversation.fire("PostToolUse"))
    assert is_delivered(owner)
    assert conversation.fire("PostToolUse") == {}


@pytest.mark.parametrize("host", ["claude-code", "codex", "opencode", "cursor"])
def test_a_reply_that_ends_in_mid_turn_goes_on_with_it(project, owner, host):
    conversation = in_a_turn(project, host)
    reply = conversation.stop()
    assert NOTE in reply.get("reason", reply.get("followup_message"))
    assert is_delivered(owner)
    assert "has not reported" in json.dumps(conversation.stop())


def test_after_the_turn_it_waits_for_the_next_tick(project, owner):
    conversation = in_a_turn(project, "claude-code")
    conversation.agent.turns.finish("Halfway")
    assert "decision" not in conversation.stop()
    assert not is_delivered(owner)
    assert context(conversation.prompt()).count(NOTE) == 1
    assert is_delivered(owner)


def test_a_paused_goal_is_not_worked_on_for_a_note(project, owner):
    conversation = in_a_turn(project, "codex")
    owner.goals.pause()
    assert "decision" not in conversation.stop()


@pytest.mark.parametrize(
    ("host", "carries"),
    [("claude-code", True), ("codex", True), ("opencode", False), ("cursor", False)],
)
def test_a_prompt_delivers_it_only_where_the_model_would_see_it(project, owner, host, carries):
    reply = in_a_turn(project, host).prompt("Go on")
    assert (NOTE in json.dumps(reply), is_delivered(owner)) == (carries, carries)


def in_claudes_shell(loopx, *words, **options):
    env = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "one"}
    ran = loopx(*words, env=env, **options)
    return ran.stdout + ran.stderr


@pytest.mark.parametrize(
    "command",
    [
        "todo update --evidence Halfway",
        "todo claim",
        "turn start",
        "turn finish --done --evidence X",
    ],
)
def test_claude_hears_a_note_whatever_its_subagent_runs(project, owner, loopx, folder, command):
    conversation = in_a_turn(project, "claude-code")
    conversation.fire("SessionStart")

    in_claudes_shell(loopx, *command.split(), code=None)
    assert conversation.fire("PostToolUse", agent_id="helper") == {}

    assert (folder / ".loopx/notes-waiting").exists()
    assert NOTE in context(conversation.fire("PostToolUse"))
    assert owner.steering.notes(1)[0].delivered_to == conversation.agent.actor.id


def test_whoever_was_refused_with_the_note_in_claudes_shell_may_then_finish(project, owner, loopx):
    in_a_turn(project, "claude-code").fire("SessionStart")
    in_claudes_shell(loopx, "todo", "update", "--evidence", "Halfway")
    finish = ("turn", "finish", "--done", "--evidence")
    assert NOTE in in_claudes_shell(loopx, *finish, "Written", code=1)
    in_claudes_shell(loopx, *finish, "Rewritten")
    assert (owner.views.todo(1).status, owner.views.decision().quota.spent_slots) == ("done", 1)


def test_without_hooks_claudes_next_command_has_the_note(project, loopx):
    in_a_turn(project, "claude-code")
    assert NOTE in in_claudes_shell(loopx, "todo", "update", "--evidence", "Halfway")


def test_the_installed_hook_starts_nothing_unless_a_note_is_waiting(project, owner, loopx, folder):
    def after_a_tool_call(cwd=folder):
        event = {"hook_event_name": "PostToolUse", "session_id": "one", "cwd": str(cwd)}
        ran = subprocess.run(
            ["sh", "-xc", command],
            input=json.dumps(event),
            cwd=cwd,
            env=loopx.environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return "hook codex" in ran.stderr, NOTE in ran.stdout

    loopx("install", "codex", "--execute")
    hooks = json.loads((folder / ".codex/hooks.json").read_text())["hooks"]
    command = hooks["PostToolUse"][0]["hooks"][0]["command"]
    assert after_a_tool_call() == (False, False)
    in_a_turn(project, "codex")
    assert after_a_tool_call() == (True, True)
    assert after_a_tool_call() == (False, False)

    owner.steering.send(1, NOTE)
    (folder / "src").mkdir()
    assert after_a_tool_call(folder / "src") == (True, True)
