"""The owner's note reaches the model in mid-turn, in the real Claude Code, Codex and OpenCode."""

import json

import pytest

from loopx_kernel import Project
from tests.real_hosts.test_adapters import (  # noqa: F401
    SAY,
    install,
    opencode_conversation,
    owner,
    prompt,
    subagent,
    user_settings,
    wait_until,
)

pytestmark = pytest.mark.hosts

NOTE = "Do not use memoize"
EVERY_HOST = pytest.mark.parametrize("host", ["claude-code", "codex", "opencode"])
FINISH = {"run": "touch encoder; loopx turn finish --evidence 'Made it' --done"}


def tick_and_steer(machine, host, script, at_step):
    """Sends the note as the model gives that step. Returns the first step that was shown it."""
    model, shown = machine.model, []
    next_step = model.next_step

    def steering(request):
        left, step = len(model.steps), next_step(request)
        if len(model.steps) < left:
            shown.append(NOTE in json.dumps(request))
            if len(shown) == at_step + 1:
                with Project.open(machine.project) as project:
                    project.as_owner().steering.send(1, NOTE)
        return step

    model.next_step = steering
    model.play(*script)
    if host == "opencode":
        install(machine, host, "--with-goal-bridge")
        with opencode_conversation(machine) as post:
            post("command", {"command": "loopx", "arguments": "tick"})
            wait_until(lambda: not model.steps)
    else:
        install(machine, host)
        prompt(machine, host, "loopx tick")
    return shown.index(True)


@EVERY_HOST
def test_it_follows_a_tool_call_that_has_nothing_to_do_with_loopx(machine, owner, host):  # noqa: F811
    assert tick_and_steer(machine, host, [{"run": "ls"}, {"run": "ls -a"}, FINISH, SAY], 1) == 2
    todo = owner.views.todo(1)
    assert (todo.status, owner.steering.notes(1)[0].delivered_to) == ("done", todo.closed_by)
    assert owner.views.decision().quota.spent_slots == 1


@EVERY_HOST
def test_it_continues_a_reply_that_was_about_to_end(machine, owner, host):  # noqa: F811
    assert tick_and_steer(machine, host, [SAY, FINISH, SAY], 0) == 1
    assert owner.views.todo(1).status == "done"


def test_claude_hears_it_though_its_subagent_reports_first(machine, owner):  # noqa: F811
    helps = [subagent(), {"run": "loopx todo update --evidence Halfway"}, SAY]
    assert tick_and_steer(machine, "claude-code", [*helps, FINISH, SAY], 1) == 3
    assert owner.views.todo(1).status == "done"


@EVERY_HOST
def test_it_stops_a_completion_that_was_on_its_way(machine, owner, host):  # noqa: F811
    assert tick_and_steer(machine, host, [FINISH, FINISH, SAY], 0) == 1
    assert "is not done: the owner has sent a note" in json.dumps(machine.model.requests)
    assert owner.views.todo(1).status == "done"
    assert owner.views.decision().quota.spent_slots == 1
