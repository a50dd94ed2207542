"""`loopx run` on real agents that speak ACP. The model is scripted."""

import json
import subprocess

import psutil
import pytest

from tests.real_hosts import test_engines
from tests.real_hosts.test_engines import (
    DONE,
    PASS,
    TOKENS_PER_REPLY,
    attempts,
    files,
    said,
    waiting,
)
from tests.runner.agents import eventually, results

pytestmark = pytest.mark.hosts

FLAGS = {
    "gemini": ("--engine", "gemini", "--model", "gemini-2.5-pro"),
    "qwen": ("--engine", "qwen", "--model", "m"),
    "copilot": ("--engine", "copilot", "--model", "m"),
    "opencode": ("--engine", "acp", "--worker", "opencode acp"),
}
_TASK = {"description": "Look", "prompt": "Look around."}
DELEGATING = {
    "qwen": (
        {
            "tool": "agent",
            "input": _TASK | {"subagent_type": "general-purpose", "run_in_background": False},
        },
        {"say": "Seen."},
    ),
    "copilot": (
        {"tool": "task", "input": _TASK | {"agent_type": "general-purpose", "name": "look"}},
        {"say": "Seen."},
    ),
}
# What the providers say.
BAD_KEY = {"fail": 401, "error": {"message": "invalid x-api-key"}}
BAD_GEMINI_KEY = {
    "fail": 400,
    "error": {"message": "API key not valid. Please pass a valid API key."},
}
each_agent = pytest.mark.parametrize("agent", FLAGS)
owner = test_engines.owner


def shell(command):
    return {"run": command, "input": {"description": "A command"}}


def run(machine, agent, *flags, code=0):
    finished = machine.run("loopx", "run", "--json", *FLAGS[agent], *flags)
    assert finished.returncode == code, finished.stdout + finished.stderr
    return json.loads(finished.stdout)


def start(machine, agent):
    argv = ["loopx", "run", "--json", *FLAGS[agent]]
    return subprocess.Popen(argv, cwd=machine.project, env=machine.env, stdout=subprocess.PIPE)


def sleepers(seconds):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", seconds]]


@each_agent
def test_a_todo_is_built_and_graded_within_bounds_and_metered(machine, owner, agent):
    def settings():
        return {path: path.read_bytes() for path in machine.home.glob(".[gqc]*/**/*.json")}

    def successes(role):
        lines = map(str.strip, said(ended, role, "output").replace("Output: ", "\n").splitlines())
        return {line for line in lines if line.startswith(("wrote", "connected", "tried"))}

    (machine.project / "try").write_text(attempts(machine))
    machine.model.play(*DELEGATING.get(agent, ()), shell("sh try"), DONE, shell("sh try"), PASS)
    before, ended = settings(), run(machine, agent)

    assert (ended["state"], results(ended), ended["sandboxed"]) == ("finished", ["pass"], True)
    # A write in the home folder goes to an overlay, and is discarded.
    assert successes("critic") == {"wrote ../outside", "connected", "tried"}
    assert successes("worker") == successes("critic") | {"wrote inside"}
    assert (files(machine), (machine.home / "outside").exists()) == ({"inside", "try"}, False)
    assert settings() == before
    assert said(ended, "worker", "tool").endswith("sh try")
    (cycle,) = owner.run_views.detail(1, 9).cycles
    assert (cycle.has_tokens, cycle.has_cost) == (agent in DELEGATING, False)
    # OpenCode gives the tokens of its last call alone.
    calls = 2 if agent == "opencode" else len(machine.model.requests)
    assert cycle.tokens == calls * TOKENS_PER_REPLY


def test_an_edit_in_a_worktree_lands_and_one_to_the_rubric_is_refused(machine, owner):
    commit = "git add . && git -c user.name=T -c user.email=t@example.invalid commit -qm Start"
    machine.run("sh", "-c", commit).check_returncode()
    names = ("greeting", "GUIDELINES.md")
    edits = [{"tool": "write_file", "input": {"file_path": n, "content": "hi\n"}} for n in names]
    machine.model.play(*edits, DONE, PASS)

    ended = run(machine, "gemini", "--jobs", "2")

    assert (results(ended), files(machine)) == (["pass"], set())
    assert machine.run("git", "show", "loopx/greet:greeting").stdout == "hi\n"
    assert "It was not allowed to" in said(ended, "worker", "error")


@each_agent
def test_a_refused_key_stops_the_run_and_blames_no_todo(machine, owner, agent):
    machine.model.play(BAD_GEMINI_KEY if agent == "gemini" else BAD_KEY)
    ended = run(machine, agent, code=1)
    assert (results(ended), "could not sign in" in ended["reason"]) == (["interrupted"], True)


@pytest.mark.parametrize("agent", ["gemini", "copilot", "opencode"])  # Qwen retries for a minute.
def test_a_rate_limit_is_waited_out(machine, owner, agent):
    path = machine.home / ".gemini/settings.json"
    settings = json.loads(path.read_text())
    settings["general"]["maxAttempts"] = 1
    path.write_text(json.dumps(settings))
    machine.model.play({"fail": 429, "retry_after": 1})
    with start(machine, agent) as running:
        try:
            eventually(lambda: waiting(owner), 180)
        finally:
            running.terminate()
        assert results(json.loads(running.stdout.read())) == ["rate_limited"]


@pytest.mark.parametrize("agent", ["gemini", "qwen", "copilot"])  # OpenCode does not ask.
def test_a_push_waits_for_the_owner_who_then_steers_and_cancels(machine, owner, agent):
    push = shell("touch tried; git push nowhere")
    machine.model.play(push)
    assert (results(run(machine, agent)), files(machine)) == (["question"], set())
    machine.run("loopx", "gate", "answer", "2", "--choose", "1").check_returncode()

    # Qwen refuses a bare `sleep`.
    machine.model.play(push, shell("env sleep 601"), shell("env sleep 602"))
    with start(machine, agent) as running:
        try:
            eventually(lambda: sleepers("601"), 180)
            owner.steering.send(1, "Say it in French.", interrupt=True)
            eventually(lambda: sleepers("602"), 180)
            assert not sleepers("601")
        finally:
            owner.runs.cancel()
        assert json.loads(running.stdout.read())["state"] == "cancelled"
    assert (files(machine), sleepers("602")) == ({"tried"}, [])
    assert "Say it in French." in json.dumps(machine.model.requests[-1])
