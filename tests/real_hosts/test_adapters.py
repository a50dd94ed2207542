"""The installed adapters, inside the real Claude Code, Codex and OpenCode."""

import json
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest

from loopx_kernel import Project
from tests.support.git_repository import commit, git
from tests.support.terminal import Terminal

pytestmark = pytest.mark.hosts

BOTH = pytest.mark.parametrize("host", ["claude-code", "codex"])
SAY = {"say": "That is my turn."}


def work(name):
    return [
        {"run": f"touch {name}"},
        {"run": f"loopx turn finish --evidence 'Made {name}' --done"},
        SAY,
    ]


@pytest.fixture(autouse=True)
def user_settings(machine):
    (machine.home / ".claude").mkdir()
    sandbox = {"enabled": True, "failIfUnavailable": True}
    (machine.home / ".claude/settings.json").write_text(json.dumps({"sandbox": sandbox}))
    # Codex's login shell would otherwise lose the PATH on which `loopx` is.
    (machine.home / ".profile").write_text(f"PATH={machine.env['PATH']}\n")


def install(machine, host, *options, cwd=None):
    result = machine.run("loopx", "install", host, "--execute", *options, cwd=cwd)
    assert result.returncode == 0, result.stderr


def prompt(machine, host, text, *options, cwd=None):
    """Type a prompt at a sandboxed host. `loopx ...` names the skill."""
    if host == "codex":
        argv = ["codex", "exec", "--json", "--trust", "--dangerously-bypass-hook-trust"]
        argv += ["-s", "workspace-write", "-c", "approval_policy=never", *options, "-"]
    else:
        argv = ["claude", "-p", "--verbose", "--output-format", "stream-json", *options]
        argv += ["--permission-mode", "acceptEdits", "--allowedTools", "Bash", "mcp__loopx"]
    sigil = ("$" if host == "codex" else "/") * text.startswith("loopx")
    result = machine.run(*argv, stdin=sigil + text, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    assert not machine.model.steps, result.stdout


def seen(machine):
    """All that the model was sent."""
    return json.dumps(machine.model.requests)


@pytest.fixture
def owner(machine):
    with Project.connect(machine.project) as project:
        project.as_owner().goals.start("Ship CSV export", "ledger")
        project.as_owner().todos.add("Write the encoder", check_command="test -e encoder")
        yield project.as_owner()


@BOTH
def test_a_task_is_planned_claimed_worked_and_reported(machine, host):
    install(machine, host)
    plan = "loopx start-goal --goal-text 'Ship CSV export' && loopx todo add --text 'Encoder'"
    machine.model.play({"run": plan}, {"run": "loopx turn start"}, *work("encoder"))

    prompt(machine, host, "loopx Ship CSV export")

    assert "Ask when stuck" in json.dumps(machine.model.requests[0])
    with Project.open(machine.project) as project:
        todo = project.as_owner().views.todo(1)
    assert (todo.status, todo.closed_by[:5]) == ("done", host[:5])


@BOTH
def test_a_tick_is_handed_its_brief_and_charged_once(machine, owner, host):
    install(machine, host)
    machine.model.play(*work("encoder"))

    prompt(machine, host, "loopx tick")

    assert "Todo todo_001 (P2): Write the encoder" in json.dumps(machine.model.requests[0])
    assert owner.views.todo(1).status == "done"
    quota = owner.views.decision().quota
    assert (quota.spent_slots, quota.unsettled_slots) == (1, 0)


@BOTH
@pytest.mark.parametrize("obstacle", ["gated", "throttled", "paused"])
def test_a_tick_that_should_not_run_makes_no_model_request(machine, owner, host, obstacle):
    """Failure case: Spinning on a human question."""
    install(machine, host)
    if obstacle == "gated":
        owner.gates.ask("May I?", todos=[1])
    elif obstacle == "throttled":
        owner.goals.configure(slots=1)
        owner.project.as_agent("alice").turns.start()
        owner.leases.release(1)
    else:
        owner.goals.pause()
    assert owner.views.decision().state == obstacle

    prompt(machine, host, "loopx tick")
    assert machine.model.requests == []

    machine.model.play({"say": "Four."})
    prompt(machine, host, "What is two and two?")
    assert "LoopX goal ledger" in seen(machine)


@BOTH
def test_an_agent_cannot_answer_its_own_gate(machine, owner, host):
    """Failure case: The agent answers its own question."""
    install(machine, host)
    ask, answer = "loopx gate ask --text 'May I?'", "loopx gate answer 2 --approve"
    machine.model.play({"run": ask}, {"run": answer}, SAY)

    prompt(machine, host, "loopx tick")

    assert "Only the owner may answer a gate" in seen(machine)
    assert owner.views.gate(2).decision is None


@BOTH
def test_a_turn_that_never_reports_is_reminded_once_and_let_go(machine, owner, host):
    """Failure case: A hook captures every session."""
    install(machine, host)
    machine.model.play(SAY, SAY)

    prompt(machine, host, "loopx tick")

    assert "has not reported" in seen(machine)
    assert owner.views.todo(1).holder is None


def test_codex_goes_from_todo_to_todo_until_the_budget_is_spent(machine, owner):
    install(machine, "codex")
    owner.goals.configure(slots=2)
    for title in ("Stream rows", "Document"):
        owner.todos.add(title)
    machine.model.play(*work("encoder"), *work("stream"))

    prompt(machine, "codex", "loopx tick")

    assert [owner.views.todo(number).status for number in (1, 2, 3)] == ["done", "done", "open"]


@pytest.fixture
def worktree(machine, owner):
    commit(machine.project, "Start")
    git(machine.project, "worktree", "add", path := machine.home / "feature")
    return path


@BOTH
def test_a_sandboxed_agent_in_a_worktree_reaches_the_shared_store(machine, owner, worktree, host):
    """Failure case: A worktree sees another board."""
    install(machine, host, cwd=worktree)
    options = []
    if host == "codex":  # As `install` says to.
        install(machine, host)
        options = ["--add-dir", owner.project.state_folder]
    machine.model.play(*work("encoder"))

    prompt(machine, host, "loopx tick", *options, cwd=worktree)

    assert owner.views.todo(1).status == "done"
    assert not (worktree / ".loopx").exists()


@BOTH
def test_a_sandbox_that_cannot_reach_the_store_is_told_what_to_allow(
    machine, owner, worktree, host
):
    """Failure case: The sandbox cannot reach the shared database."""
    install(machine, host, "--user")
    machine.model.play({"run": "loopx turn start"}, SAY)

    prompt(machine, host, "Take a turn", cwd=worktree)

    assert f"make {owner.project.state_folder} a writable root" in seen(machine)
    assert owner.views.todo(1).holder is None
    assert not (worktree / ".loopx").exists()


@contextmanager
def background(machine, *argv):
    settings = {"cwd": machine.project, "env": machine.env, "text": True}
    with subprocess.Popen(argv, stdout=subprocess.PIPE, **settings) as process:
        try:
            yield process
        finally:
            process.terminate()


def take_a_turn_over_mcp(machine, host, *options):
    def tool(name, **arguments):
        arguments |= {"agent_id": "remote"}
        if host == "codex":
            return {"tool": name, "namespace": "mcp__loopx", "input": arguments}
        return {"tool": f"mcp__loopx__{name}", "input": arguments}

    finish = tool("finish_turn", evidence="Made it", done=True)
    machine.model.play(tool("start_turn"), {"run": "touch encoder"}, finish, SAY)
    if host == "codex":  # For a model that it does not know, Codex offers tools directly.
        options = [*options, "-c", "model=mock", "-c", "mcp_servers.loopx.required=true"]
        with open(machine.home / ".codex/config.toml", "a") as config:
            config.write(f'[projects."{machine.project}"]\ntrust_level = "trusted"\n')
    prompt(machine, host, "Take a turn", *options)


@BOTH
def test_a_host_takes_a_turn_with_our_mcp_tools(machine, owner, host):
    install(machine, host, "--with-mcp")

    take_a_turn_over_mcp(machine, host)

    assert owner.views.todo(1).closed_by == "remote"


@BOTH
def test_a_host_takes_a_turn_over_http(machine, owner, host):
    with background(machine, "loopx", "mcp", "--http", "--port", "0", "--json") as server:
        url = json.loads(server.stdout.readline())["url"]
        token = machine.run("loopx", "mcp", "token").stdout.strip()
        entry = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
        options = {
            "codex": ["-c", f'mcp_servers.loopx.url="{url}?key={token}"'],
            "claude-code": ["--mcp-config", json.dumps({"mcpServers": {"loopx": entry}})],
        }
        take_a_turn_over_mcp(machine, host, *options[host])

    assert owner.views.todo(1).closed_by == "remote"


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_the_opencode_command_takes_a_turn(machine, owner):
    install(machine, "opencode")
    machine.model.play({"run": "loopx turn start"}, *work("encoder"))

    machine.run("opencode", "run", "--format", "json", "--command", "loopx", "tick")

    assert "Ask when stuck" in seen(machine)
    assert owner.views.todo(1).closed_by.startswith("opencode-")


def test_opencode_takes_a_turn_with_our_mcp_tools(machine, owner):
    install(machine, "opencode", "--with-mcp")
    finish = {"tool": "loopx_finish_turn", "input": {"evidence": "Made it", "done": True}}
    machine.model.play({"tool": "loopx_start_turn"}, {"run": "touch encoder"}, finish, SAY)

    machine.run("opencode", "run", "--format", "json", stdin="Take a turn")

    assert owner.views.todo(1).closed_by.startswith("mcp-")


def test_the_goal_bridge_blocks_a_gated_tick(machine, owner):
    install(machine, "opencode", "--with-goal-bridge")
    owner.gates.ask("May I?", todos=[1])

    result = machine.run("opencode", "run", "--print-logs", "--command", "loopx", "tick")

    assert "LoopX: do not run" in result.stderr
    assert machine.model.requests == []


def test_the_goal_bridge_goes_on_waits_at_a_gate_and_wakes_after_the_answer(machine, owner):
    install(machine, "opencode", "--with-goal-bridge")
    owner.todos.add("Stream rows")
    gate = owner.gates.ask("May I?", todos=[owner.todos.add("Migrate").id])
    machine.model.play(*work("encoder"), *work("stream"))

    with background(machine, "opencode", "serve", "--port", "0") as server:
        url = next(line for line in server.stdout if "http://" in line).split()[-1]

        def post(path, body):
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
            with urllib.request.urlopen(request, timeout=120) as response:
                return json.load(response)

        conversation = post("/session", {})["id"]
        post(f"/session/{conversation}/command", {"command": "loopx", "arguments": "tick"})
        wait_until(lambda: not machine.model.steps)
        assert owner.views.todo(2).status == "done"

        time.sleep(3)  # The bridge must have met the gate for its timer to be what is tested.
        machine.model.play(*work("migration"))
        owner.gates.approve(gate.id)
        wait_until(lambda: not machine.model.steps)

    assert owner.views.todo(3).status == "done"
    assert owner.views.decision().quota.spent_slots == 3


def test_claudes_own_loop_survives_a_blocked_tick_and_shows_the_status_line(machine, owner):
    install(machine, "claude-code")
    gate = owner.gates.ask("May I?", todos=[1])
    first_run = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [machine.env["ANTHROPIC_API_KEY"]]},
        "projects": {str(machine.project): {"hasTrustDialogAccepted": True}},
    }
    (machine.home / ".claude.json").write_text(json.dumps(first_run))
    timer = {"cron": "* * * * *", "prompt": "/loopx tick", "recurring": True}
    machine.model.play({"tool": "CronCreate", "input": timer}, {"say": "Armed."})
    argv = [
        "claude",
        "/loop 1m /loopx tick",
        "--permission-mode=acceptEdits",
        "--allowedTools=Bash",
    ]

    with Terminal(argv, cwd=machine.project, env=machine.env) as terminal:
        terminal.wait_for(r"LoopX ledger · gate #2 May I\? · gated · 0/100 slots", 120)
        terminal.wait_for("Armed", 120)
        machine.model.play(*work("encoder"))
        terminal.wait_for("LoopX: do not run", 180)
        assert len(machine.model.steps) == 3

        owner.gates.approve(gate.id)
        terminal.wait_for("That is my turn", 180)

    assert owner.views.todo(1).status == "done"


def test_doctor_follows_codexs_two_approvals_and_the_goal_body_takes_a_turn(machine, owner):
    def approvals():
        return next(check["level"] for check in doctor() if check["id"] == "codex_approvals")

    def doctor():
        return json.loads(machine.run("loopx", "doctor", "--json").stdout)["checks"]

    def choose(question, key):
        terminal.wait_for(question, 120)
        terminal.drain(1)  # Codex drops keys that are typed as a dialog opens.
        assert approvals() != "ok"
        terminal.send(key)
        terminal.drain(1)

    install(machine, "codex")
    body = machine.run("loopx", "heartbeat-prompt", "--visible-goal").stdout
    end = {"tool": "update_goal", "namespace": "goals", "input": {"status": "complete"}}
    machine.model.play({"run": "loopx turn start"}, *work("encoder"), end, {"say": "All done."})
    argv = ["codex", "--disable", "daemon_auto_start", "-c", "model=mock"]

    with Terminal(argv, cwd=machine.project, env=machine.env) as terminal:
        choose("Trust and continue", "enter")
        choose("Hooks need review", "2")
        terminal.send("enter")
        terminal.wait_for("Ask Codex", 120)
        wait_until(lambda: approvals() == "ok")

        for keys in ("/goal ", f"\x1b[200~{body}\x1b[201~", "enter"):
            terminal.send(keys)
            terminal.drain(1)
        terminal.wait_for("Goal achieved", 120)

    assert "Stop when told" in seen(machine)
    assert owner.views.todo(1).status == "done"
