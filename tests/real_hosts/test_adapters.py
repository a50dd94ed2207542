"""The installed adapters, inside the real Claude Code, Codex and OpenCode."""

import json
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest

from loopx_kernel import Project
from tests.real_hosts.mock_model import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.git_repository import commit, git
from tests.support.terminal import Terminal

pytestmark = pytest.mark.hosts

BOTH = pytest.mark.parametrize("host", ["claude-code", "codex"])
SAY = {"say": "That is my turn."}
REPLY = INPUT_TOKENS + OUTPUT_TOKENS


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
    return result.stdout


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
    report = {"run": "loopx turn finish --evidence 'Half done'"}  # Once it is reminded.
    machine.model.play({"run": ask}, {"run": answer}, SAY, report, SAY)

    prompt(machine, host, "loopx tick")

    assert "Only the owner may answer a gate" in seen(machine)
    assert owner.views.gate(2).decision is None
    assert owner.views.detail(1).evidence[0].text == "Half done"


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
    assert owner.views.decision().quota.budget.tokens > 0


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


@contextmanager
def opencode_conversation(machine):
    """A function that posts to one conversation of a running OpenCode."""
    with background(machine, "opencode", "serve", "--port", "0") as server:
        url = next(line for line in server.stdout if "http://" in line).split()[-1]

        def post(path, body):
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
            with urllib.request.urlopen(request, timeout=120) as response:
                return json.load(response)

        conversation = post("/session", {})["id"]
        yield lambda path, body: post(f"/session/{conversation}/{path}", body)


def test_the_goal_bridge_goes_on_waits_at_a_gate_and_wakes_after_the_answer(machine, owner):
    install(machine, "opencode", "--with-goal-bridge")
    owner.todos.add("Stream rows")
    gate = owner.gates.ask("May I?", todos=[owner.todos.add("Migrate").id])
    machine.model.play(*work("encoder"), *work("stream"))

    with opencode_conversation(machine) as post:
        post("command", {"command": "loopx", "arguments": "tick"})
        wait_until(lambda: not machine.model.steps)
        assert owner.views.todo(2).status == "done"

        time.sleep(3)  # The bridge must have met the gate for its timer to be what is tested.
        machine.model.play(*work("migration"))
        owner.gates.approve(gate.id)
        wait_until(lambda: not machine.model.steps)

    assert owner.views.todo(3).status == "done"
    assert owner.views.decision().quota.spent_slots == 3


def claude_terminal(machine, first_prompt):
    first_run = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [machine.env["ANTHROPIC_API_KEY"]]},
        "projects": {str(machine.project): {"hasTrustDialogAccepted": True}},
    }
    (machine.home / ".claude.json").write_text(json.dumps(first_run))
    argv = ["claude", first_prompt, "--permission-mode=acceptEdits", "--allowedTools=Bash"]
    return Terminal(argv, cwd=machine.project, env=machine.env)


def enter(terminal, text):
    for keys in (text, "enter"):
        terminal.drain(0.5)
        terminal.send(keys)


def test_claudes_own_loop_survives_a_blocked_tick_and_shows_the_status_line(machine, owner):
    install(machine, "claude-code")
    gate = owner.gates.ask("May I?", todos=[1])
    timer = {"cron": "* * * * *", "prompt": "/loopx tick", "recurring": True}
    machine.model.play({"tool": "CronCreate", "input": timer}, {"say": "Armed."})

    with claude_terminal(machine, "/loop 1m /loopx tick") as terminal:
        terminal.wait_for(r"LoopX ledger · gate #2 May I\? · gated · 0/100 turns", 120)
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


# Caps, metered from what the hosts themselves report.


@pytest.fixture
def backlog(owner):
    for title in ("Stream rows", "Document"):
        owner.todos.add(title)


def budget(owner):
    return owner.views.decision().quota.budget


def assert_capped_after_two_todos(owner):
    assert [owner.views.todo(number).status for number in (1, 2, 3)] == ["done", "done", "open"]
    assert (owner.views.decision().state, owner.views.open_gates()) == ("capped", [])


def subagent(**options):
    task = {"description": "Help", "prompt": "Help", "run_in_background": False}
    return {"tool": "Agent", "input": task | options}


def test_claude_is_charged_its_own_figures_with_its_subagents(machine, owner, backlog):
    install(machine, "claude-code")
    owner.goals.configure(max_tokens=6 * REPLY, max_cost=100)
    machine.model.play({"say": "Four."})
    prompt(machine, "claude-code", "What is two and two?")
    machine.model.play(*work("encoder"))
    prompt(machine, "claude-code", "loopx tick", "--continue")
    machine.model.play(subagent(), {"say": "Helped."}, *work("stream"))

    output = prompt(machine, "claude-code", "loopx tick", "--continue")

    assert_capped_after_two_todos(owner)
    all_nine = json.loads(output.splitlines()[-1])["total_cost_usd"]
    assert (budget(owner).tokens, budget(owner).cost) == (
        8 * REPLY,
        pytest.approx(all_nine * 8 / 9),
    )
    machine.model.play()
    prompt(machine, "claude-code", "loopx tick", "--continue")
    assert machine.model.requests == []


def test_claudes_status_line_binds_the_cost_cap_even_for_queued_ticks(machine, owner, backlog):
    install(machine, "claude-code")
    price = 0.0008  # What Claude Code's default model charges for one scripted reply.
    owner.goals.configure(max_cost=5.5 * price)
    first, *rest = work("encoder")
    machine.model.play({"say": "Four."}, first | {"delay": 5}, *rest, *work("stream"))

    with claude_terminal(machine, "What is two and two?") as terminal:
        terminal.wait_for("Four", 120)
        for _ in range(3):
            enter(terminal, "/loopx tick")
        terminal.wait_for("do not run. The cost cap is reached", 120)

    assert_capped_after_two_todos(owner)
    assert budget(owner).tokens == 6 * REPLY
    # Claude Code's own requests, as for a title, cost money too. The question is not charged.
    assert 6 <= round(budget(owner).cost / price) < len(machine.model.requests)


def test_codex_stops_at_the_token_cap_with_its_subagents_counted(machine, owner, backlog):
    install(machine, "codex")
    owner.goals.configure(max_tokens=8 * REPLY)
    spawn = {"tool": "spawn_agent", "namespace": "multi_agent_v1", "input": {"message": "Help"}}
    # Parent and subagent race for the next step. This one lets the subagent finish first.
    part = {"run": 'test "$CODEX_THREAD_ID" != "$CODEX_SESSION_ID" || sleep 4', "delay": 1}
    machine.model.play(*work("encoder"), work("stream")[1], spawn, part, part, SAY, SAY)

    prompt(machine, "codex", "loopx tick", "-c", "model=mock")

    assert_capped_after_two_todos(owner)
    assert budget(owner).tokens == 9 * REPLY


def test_codex_has_no_cost_so_a_cost_cap_is_one_gate_and_no_request(machine, owner):
    install(machine, "codex")
    owner.goals.configure(max_cost=1)

    for _ in range(2):
        prompt(machine, "codex", "loopx tick")

    assert machine.model.requests == []
    assert [gate.kind for gate in owner.views.open_gates()] == ["unmetered"]


@BOTH
def test_the_reply_that_makes_the_project_is_metered(machine, host):
    install(machine, host)
    plan = "loopx start-goal --goal-text 'Ship CSV export' --todo Encoder && loopx turn start"
    machine.model.play({"run": plan}, *work("encoder"))

    prompt(machine, host, "loopx Ship CSV export")

    with Project.open(machine.project) as project:
        assert 3 * REPLY <= budget(project.as_owner()).tokens <= 4 * REPLY


@pytest.fixture
def dollar_a_reply(machine):
    path = machine.home / ".config/opencode/opencode.json"
    settings = json.loads(path.read_text())
    per_million = {"input": 1_000_000 / INPUT_TOKENS, "output": 0}
    settings["provider"]["mock"]["models"]["m"] = {"cost": per_million}
    path.write_text(json.dumps(settings))


@pytest.mark.parametrize("cap", [{"max_tokens": 7 * REPLY}, {"max_cost": 7}], ids=str)
def test_opencode_stops_at_a_cap_with_its_subagents_counted(
    machine, owner, backlog, dollar_a_reply, cap
):
    install(machine, "opencode", "--with-goal-bridge")
    owner.goals.configure(**cap)
    task = {"description": "Help", "prompt": "Help", "subagent_type": "general"}
    helped = [{"tool": "task", "input": task}, {"say": "Helped."}]
    machine.model.play({"say": "Four."}, *work("encoder"), *helped, *work("stream"))

    with opencode_conversation(machine) as post:
        post("message", {"parts": [{"type": "text", "text": "What is two and two?"}]})
        post("command", {"command": "loopx", "arguments": "tick"})
        wait_until(lambda: budget(owner).tokens >= 8 * REPLY)
        time.sleep(3)  # Long enough for a third turn to begin, if one were let in.

    assert_capped_after_two_todos(owner)
    assert (budget(owner).tokens, budget(owner).cost) == (8 * REPLY, pytest.approx(8))


def test_opencode_run_is_charged_before_it_exits(machine, owner, dollar_a_reply):
    install(machine, "opencode", "--with-goal-bridge")
    machine.model.play(*work("encoder"))

    machine.run("opencode", "run", "--command", "loopx", "tick")

    assert (budget(owner).tokens, budget(owner).cost) == (3 * REPLY, pytest.approx(3))


def test_claudes_subagents_in_worktrees_get_different_todos(machine, owner, backlog):
    install(machine, "claude-code")
    commit(machine.project, "Start")
    sandbox = json.dumps({"sandbox": {"enabled": False}})
    claims = [subagent(isolation="worktree"), {"run": "touch x; loopx turn start"}, SAY]
    machine.model.play(*claims, *claims, SAY)

    prompt(machine, "claude-code", "Share out the work", "--settings", sandbox)

    claimed = [e for e in owner.project.events_after(0) if e.kind == "lease_claimed"]
    assert [event.todo for event in claimed] == [1, 2]


def test_claude_pays_for_no_tick_while_its_job_runs(machine, owner):
    install(machine, "claude-code")
    job = {
        "run": "until test -e .git/over; do sleep 0.2; done",
        "input": {"run_in_background": True},
    }
    report = {"run": "loopx turn finish --evidence 'The suite is running'"}
    machine.model.play(job, report, {"say": "Started."}, report, {"say": "Waiting."})

    with claude_terminal(machine, "/loopx tick") as terminal:
        for said in ("Started", "Waiting"):
            terminal.wait_for(said, 120)
            enter(terminal, "/loopx tick")
        terminal.wait_for("waits for a background job", 120)
        machine.model.play({"say": "It ended."}, *work("encoder"))
        (machine.project / ".git/over").touch()
        terminal.wait_for("It ended", 120)
        enter(terminal, "/loopx tick")
        terminal.wait_for("That is my turn", 120)

    assert owner.views.todo(1).status == "done"
