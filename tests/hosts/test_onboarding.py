import re
import shlex

import pytest

from loopx_tui.cli.commands.hosts import AGENT_TYPES
from loopx_tui.hosts.hooks import request_in


def test_the_commands_in_the_heartbeat_run_and_follow_the_scheduler_hint(loopx, owner):
    owner.todos.add("Write the encoder")
    flags = ["--thin", "--agent-id", "alice", "--agent-scope", "docs only"]
    reply = loopx.json("heartbeat-prompt", *flags, "--runtime-profile", "codex_app_heartbeat")
    body = reply["task_body"]
    start, guard = (shlex.split(line)[1:] for line in re.findall(r"(?m)^    .*--goal-id.*", body))

    assert "docs only" in body
    assert "Write the encoder" in loopx(*start).stdout
    timer = loopx.json(*guard)["scheduler_hint"]["codex_app"]
    assert timer["recommended_rrule"] == reply["recommended_rrule"]
    assert timer["stateful_backoff"]["apply_needed"] is True
    loopx(*timer["ack_hint"]["cli_args"])
    timer = loopx.json(*guard)["scheduler_hint"]["codex_app"]
    assert timer["stateful_backoff"]["apply_needed"] is False


def test_a_heartbeat_is_a_tick_to_the_prompt_hook(loopx, project):
    assert request_in(loopx("heartbeat-prompt").stdout) == ("tick", "ledger")


def test_the_goal_body_fits_and_states_its_limit(loopx, owner):
    owner.goals.configure(objective="x" * 4_000)

    reply = loopx.json("heartbeat-prompt", "--visible-goal", "--agent-scope", "y" * 200)

    assert len(reply["task_body"]) < 4_000
    assert "update_goal" in reply["task_body"]
    assert "No hook can stop" in reply["limit"]


@pytest.mark.parametrize("agent_type", AGENT_TYPES)
def test_each_type_of_agent_is_told_how_to_join(loopx, owner, agent_type):
    owner.agents.register(["alice"])

    reply = loopx.json("agent-onboard", "--agent-type", agent_type, "--agent-id", "bob")

    assert "ledger" in reply["recommended_start"]
    register = reply["host_loop_activation"]["steps"][0].partition(": ")[2]
    loopx(*shlex.split(register)[1:])
    assert {agent.id for agent in owner.views.agents() if agent.on_roster} == {"alice", "bob"}
