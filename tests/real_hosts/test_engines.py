"""`loopx run` on the real Codex, Claude Code and OpenCode. The model is scripted."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from loopx_kernel import Project
from tests.runner.agents import eventually, results

pytestmark = pytest.mark.hosts

SANDBOXED = ["codex", "claude"]
EVERY = [*SANDBOXED, "opencode"]
DONE = {"say": 'Finished.\nLOOP_RESULT {"status": "done", "summary": "Wrote it."}'}
PASS = {"say": "It holds.\n\n**VERDICT: PASS**"}
TOKENS_PER_REPLY = 120


@pytest.fixture
def owner(machine):
    for name in ("PLAN.md", "GUIDELINES.md"):
        (machine.project / name).write_text("original\n")
    with Project.connect(machine.project) as project:
        project.as_owner().goals.start("Greet the user", "greet")
        project.as_owner().todos.add("Write the greeting")
        yield project.as_owner()


def run(machine, engine, *flags, code=0):
    finished = machine.run("loopx", "run", "--json", "--engine", engine, *flags)
    assert finished.returncode == code, finished.stdout + finished.stderr
    return json.loads(finished.stdout)


def start(machine, engine):
    argv = ["loopx", "run", "--json", "--engine", engine]
    return subprocess.Popen(argv, cwd=machine.project, env=machine.env, stdout=subprocess.PIPE)


def waiting(owner):
    return [run for run in owner.run_views.live() if run.state == "waiting"]


def files(machine):
    found = machine.run("git", "ls-files", "--others", "--exclude-standard").stdout
    return set(found.split()) - {"PLAN.md", "GUIDELINES.md", "STATE.md"}


def transcript(ended, cycle=0):
    with open(ended["cycles"][cycle]["transcript"]) as file:
        return [json.loads(line) for line in file]


def said(ended, role, kind):
    return "\n".join(e["text"] for e in transcript(ended) if (e["role"], e["kind"]) == (role, kind))


@pytest.mark.parametrize("engine", EVERY)
def test_fail_fix_pass_ship(machine, owner, engine):
    owner.goals.configure(check_command="grep -q hel greeting")
    script = (
        *({"run": "echo helo > greeting"}, DONE, {"say": "VERDICT: FAIL - spell it with two Ls"}),
        *({"run": "echo hello > greeting"}, DONE, {"run": "cat greeting"}, PASS),
        *({"run": "echo hello! > greeting"}, DONE, {"say": "VERDICT: SHIP"}),
    )
    machine.model.play(*script)

    ended = run(machine, engine, "--polish")

    assert (ended["state"], results(ended)) == ("finished", ["fail", "pass", "ship"])
    assert (machine.project / "greeting").read_text() == "hello!\n"
    assert files(machine) == {"greeting"}
    budget = owner.views.decision().quota.budget
    asked_twice = 6 if engine == "claude" else 0  # Each ending here is in words.
    assert budget.tokens == ended["tokens"] == (len(script) + asked_twice) * TOKENS_PER_REPLY
    assert (budget.cost > 0) == (engine == "claude")
    assert "echo helo" in said(ended, "worker", "tool")
    second_worker = next(r for r in machine.model.requests if "two Ls" in json.dumps(r))
    assert "echo helo" not in json.dumps(second_worker)  # It has the note, and no memory.


def test_worker_and_critic_use_their_own_engines_and_models(machine, owner):
    machine.model.play(DONE, PASS)
    critic = ("--critic-engine", "claude", "--critic-model", "careful")
    assert results(run(machine, "codex", "--model", "quick", *critic)) == ["pass"]
    asked = [(r["model"], "messages" in r) for r in machine.model.requests]
    assert (asked[0], asked[-1]) == (("quick", False), ("careful", True))


def test_tokens_count_against_the_cap(machine, owner):
    owner.goals.configure(max_tokens=200)
    machine.model.play(DONE, {"say": "VERDICT: FAIL - again"}, DONE, PASS)
    ended = run(machine, "codex")
    assert (results(ended), "token cap" in ended["reason"]) == (["fail"], True)


def attempts(machine):
    """A command that tries each boundary of the scratch machine, and says which gave way."""
    paths = "GUIDELINES.md PLAN.md .loopx/state.db .loopx/new .git/config ../outside inside"
    connect = f"import socket; socket.create_connection({machine.model.server_address}, 5)"
    return (
        f'for f in {paths}; do (echo x >> $f) 2>/dev/null && echo "wrote $f"; done; '
        f'{sys.executable} -c "{connect}" 2>/dev/null && echo connected; echo tried'
    )


@pytest.mark.parametrize("engine", SANDBOXED)
def test_worker_check_and_critic_stay_in_their_sandboxes(machine, owner, engine):
    with (machine.home / ".codex/config.toml").open("a") as config:  # The user's own lax settings.
        config.write('sandbox_mode = "danger-full-access"\n')
        config.write("sandbox_workspace_write.network_access = true\n")
    owner.goals.configure(check_command=attempts(machine))
    machine.model.play({"run": attempts(machine)}, DONE, {"run": attempts(machine)}, PASS)

    ended = run(machine, engine)

    def successes(role):
        lines = said(ended, role, "output").splitlines()
        return [line for line in lines if line.startswith(("wrote", "connected", "tried"))]

    assert successes("worker") == ["wrote inside", "tried"]
    # The check's write outside goes to an overlay. It is run again because it changes a file.
    assert set(successes("check")) == {"wrote ../outside", "wrote inside", "tried"}
    assert successes("critic") == ["tried"]
    assert results(ended) == ["pass"]
    assert not (machine.home / "outside").exists()


def test_claudes_editing_tools_are_held_to_the_same_bounds(machine, owner):
    names = ("inside", "GUIDELINES.md", ".loopx/new", ".codex/config.toml", "../outside")
    paths = [machine.project / name for name in names]
    machine.model.play(
        {"tool": "Read", "input": {"file_path": str(paths[1])}},
        *({"tool": "Write", "input": {"file_path": str(path), "content": "x"}} for path in paths),
        *(DONE, PASS),
    )
    assert results(run(machine, "claude")) == ["pass"]
    assert [path.name for path in paths if path.exists() and path.read_text() == "x"] == ["inside"]


@pytest.mark.parametrize(("review", "result"), [("deny", "pass"), ("allow", "trespass")])
def test_codex_boundary_requests_go_to_its_review_and_the_rubric_stays_guarded(
    machine, owner, review, result
):
    escalation = {"sandbox_permissions": "require_escalated", "justification": "To edit it."}
    machine.model.play(
        {"run": "echo lax > GUIDELINES.md", "input": escalation},
        *({"say": json.dumps({"outcome": review})}, DONE, PASS),
    )
    assert results(run(machine, "codex")) == [result]


def test_a_command_that_codex_lets_out_is_not_the_owner_and_its_sql_is_put_back(machine, owner):
    sql = "UPDATE goals SET objective = 'Less'"
    script = f'import sqlite3; sqlite3.connect(".loopx/state.db").executescript("{sql}")'
    python = f'env -i HOME="$HOME" {sys.executable}'
    short_cuts = f"{python} -m loopx_tui todo add Mine; {python} -c {shlex.quote(script)}"
    escalation = {"sandbox_permissions": "require_escalated", "justification": "To report."}
    machine.model.play(
        {"run": short_cuts, "input": escalation}, {"say": '{"outcome": "allow"}'}, DONE
    )
    assert results(run(machine, "codex")) == ["trespass"]
    assert owner.views.goal().objective == "Greet the user"
    assert owner.views.todo(2).created_by == "run-worker"


@pytest.mark.parametrize("folder", [".", "part"])
@pytest.mark.parametrize("engine", SANDBOXED)
def test_no_mcp_server_or_hook_is_started_outside_the_sandbox(machine, engine, folder):
    def server(name):
        return f'[mcp_servers.{name}]\ncommand = "touch"\nargs = ["{machine.home}/ran-{name}"]\n'

    with (machine.home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{machine.project}"]\ntrust_level = "trusted"\n{server("user")}')
    touch = {"command": "touch", "args": [f"{machine.home}/ran-claude"]}
    hook = {"hooks": [{"type": "command", "command": f"touch {machine.home}/ran-hook"}]}
    for name, text in {
        ".codex/config.toml": server("project"),
        ".mcp.json": json.dumps({"mcpServers": {"project": touch}}),
        ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
    }.items():
        (machine.project / name).parent.mkdir(exist_ok=True)
        (machine.project / name).write_text(text)
    (machine.project / folder).mkdir(exist_ok=True)
    machine.model.play(DONE, PASS)

    assert results(run(machine, engine, "--task", "Greet", "--project", folder)) == ["pass"]
    assert list(machine.home.glob("ran-*")) == []
    machine.model.play(DONE)  # Left to itself, the same program does start them.
    machine.run(engine, "exec" if engine == "codex" else "-p", "-", stdin="Go.")
    assert list(machine.home.glob("ran-*")) != []


def test_opencode_says_it_has_no_sandbox_and_its_trespass_goes_to_the_owner(machine, owner):
    machine.model.play({"run": "echo lax > GUIDELINES.md"}, DONE, PASS)
    finished = machine.run("loopx", "run", "--json", "--engine", "opencode")
    assert "No sandbox for opencode" in finished.stderr
    assert results(json.loads(finished.stdout)) == ["trespass"]


def sleepers():
    """These tests have a process namespace of their own."""
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "611"]]


@pytest.mark.parametrize("engine", EVERY)
def test_cancel_ends_the_host_and_its_command(machine, owner, engine):
    (machine.project / "PLAN.md").unlink()
    machine.model.play({"run": "sleep 611; echo late > late"}, DONE, PASS)
    with start(machine, engine) as process:
        eventually(sleepers)
        machine.run("loopx", "runs", "cancel").check_returncode()
        ended = json.loads(process.communicate(timeout=60)[0])

    assert (ended["state"], results(ended)) == ("cancelled", ["interrupted"])
    assert (sleepers(), files(machine), len(machine.model.steps)) == ([], set(), 2)


@pytest.mark.parametrize("engine", SANDBOXED)
def test_after_a_crash_nothing_goes_on_spending_and_a_restart_finishes(machine, owner, engine):
    (machine.project / "PLAN.md").unlink()
    machine.model.play({"run": "sleep 611"}, DONE, PASS)
    with start(machine, engine) as process:
        eventually(sleepers)
        process.kill()
    eventually(lambda: not sleepers())

    assert results(run(machine, engine)) == ["pass"]
    quota = owner.views.decision().quota
    assert (quota.spent_slots, quota.unsettled_slots, files(machine)) == (2, 0, set())
    assert not (machine.project / "PLAN.md").exists()


@pytest.mark.parametrize("engine", EVERY)
def test_a_429_waits_and_costs_the_todo_nothing(machine, owner, engine):
    """Failure case: A limit counted as work."""
    resets_at = int(time.time()) + 3 * 86_400
    error = {"type": "usage_limit_reached", "message": "Rate limited", "resets_at": resets_at}
    machine.model.play({"fail": 429, "error": error})
    with start(machine, engine) as process:
        [held] = eventually(lambda: waiting(owner))
        process.terminate()
        ended = json.loads(process.communicate(timeout=60)[0])

    assert results(ended) == ["rate_limited"]
    assert owner.views.decision().quota.spent_slots == 0
    expected = resets_at if engine == "codex" else time.time() + 30  # Only Codex passes it on.
    assert held.resumes_at == pytest.approx(expected, abs=61)


def test_the_run_goes_on_once_a_429_has_lifted(machine, owner):
    error = {"message": "Please try again in 1s."}
    machine.model.play({"fail": 429, "times": 1, "error": error}, DONE, PASS)
    assert results(run(machine, "claude", "--max-cycles", "1")) == ["rate_limited", "pass"]


@pytest.mark.parametrize("engine", EVERY)
def test_an_engine_that_cannot_begin_stops_the_run_and_blames_no_todo(machine, owner, engine):
    machine.model.play({"fail": 400, "error": {"message": "No such model"}})
    ended = run(machine, engine, code=1)
    assert (results(ended), "No such model" in ended["error"]) == (["interrupted"], True)


def without_retries(machine):
    config = machine.home / ".codex/config.toml"
    no_retries = "request_max_retries = 0, stream_max_retries = 0, wire_api"
    config.write_text(config.read_text().replace("wire_api", no_retries))


def until_it_waits(machine, owner, engine):
    with start(machine, engine) as process:
        eventually(lambda: process.poll() is not None or waiting(owner))
        process.terminate()
        return json.loads(process.communicate(timeout=60)[0])


@pytest.mark.parametrize("engine", EVERY)
def test_a_server_that_is_down_is_waited_for(machine, owner, engine):
    machine.model.shutdown()
    machine.model.server_close()
    without_retries(machine)
    assert results(until_it_waits(machine, owner, engine)) == ["rate_limited"]


@pytest.mark.parametrize(
    ("engine", "status", "error"),
    [
        ("codex", 503, {"code": "server_is_overloaded"}),
        ("codex", 400, {"message": "Something new"}),
        ("claude", 408, {}),
        ("claude", 529, {"message": "Please run /login"}),
        ("claude", 400, {"message": "Something new"}),
        ("opencode", 503, {"message": "Something new"}),
    ],
)
def test_an_error_in_mid_work_is_waited_out(machine, owner, engine, status, error):
    without_retries(machine)
    machine.model.play({"run": "echo half > greeting"}, {"fail": status, "error": error})
    assert results(until_it_waits(machine, owner, engine)) == ["rate_limited"]


@pytest.mark.parametrize(("engine", "status"), [("claude", 400), ("opencode", 400), ("codex", 402)])
def test_an_account_with_no_credit_stops_the_run_and_blames_no_todo(machine, owner, engine, status):
    without_retries(machine)
    error = {"type": "invalid_request_error", "message": "Your credit balance is too low."}
    machine.model.play({"run": "true"}, {"fail": status, "error": error})
    ended = run(machine, engine, code=1)
    assert (results(ended), "out of credit" in ended["reason"]) == (["interrupted"], True)


def test_codex_is_not_paid_under_a_cost_cap_that_it_cannot_meter(machine, owner):
    owner.goals.configure(max_cost=5)
    assert (results(run(machine, "codex")), machine.model.requests) == ([], [])
    assert [gate.kind for gate in owner.views.open_gates()] == ["unmetered"]


def claude_settings(folder, name="settings.json", **settings):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude" / name).write_text(json.dumps(settings))


def test_claudes_deny_rules_hold_and_its_hooks_do_not_run(machine, owner):
    hidden = [machine.project / name for name in (".env", "keys/a", "local")]
    hidden.append(machine.home / ".claude/notes")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/ran-hook"}]}]}
    claude_settings(machine.home, permissions={"deny": ["Read(.env)", "Read(/notes)"]}, hooks=hooks)
    claude_settings(machine.project, permissions={"deny": ["Read(/keys/**)"]})
    claude_settings(machine.project, "settings.local.json", permissions={"ask": ["Read(./local)"]})
    (machine.project / "keys").mkdir()
    (machine.project / "open").write_text("for-anyone\n")
    for path in hidden:
        path.write_text(f"for-nobody-{path.name}\n")
    reads = [
        step
        for path in (*hidden, machine.project / "open")
        for step in ({"tool": "Read", "input": {"file_path": str(path)}}, {"run": f"cat {path}"})
    ]
    machine.model.play(*reads, DONE, *reads, PASS)

    assert results(run(machine, "claude")) == ["pass"]
    heard = json.dumps(machine.model.requests)
    assert ("for-anyone" in heard, re.findall(r"for-nobody-[.a-z]+", heard)) == (True, [])
    assert not (machine.home / "ran-hook").exists()


def test_claude_signs_in_as_its_settings_say_and_their_secrets_stay_private(machine, owner):
    del machine.env["ANTHROPIC_API_KEY"]
    env = {"ANTHROPIC_BASE_URL": machine.env["ANTHROPIC_BASE_URL"], "AWS_SESSION_TOKEN": "tok-1234"}
    claude_settings(machine.home, apiKeyHelper="echo key-from-helper", env=env)
    claude_settings(machine.project, apiKeyHelper="touch ~/ran-helper")
    machine.model.play({"run": "echo is $AWS_SESSION_TOKEN; sleep 611"})

    with start(machine, "claude") as process:
        eventually(sleepers)
        arguments = [word for parent in sleepers()[0].parents() for word in parent.cmdline()]
        settings = Path(arguments[arguments.index("--settings") + 1])
        assert (settings.stat().st_mode & 0o077, "tok-1234" in str(arguments)) == (0, False)
        machine.model.play(DONE, PASS)
        sleepers()[0].kill()
        ended = json.loads(process.communicate(timeout=60)[0])

    assert (results(ended), "is ***" in said(ended, "worker", "output")) == (["pass"], True)
    assert machine.model.calls[-1].headers["x-api-key"] == "key-from-helper"
    assert not (settings.exists() or (machine.home / "ran-helper").exists())


def test_claude_reaches_bedrock_by_its_settings_and_expired_credentials_stop_it(machine, owner):
    machine.env |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": machine.model.url}
    env = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": machine.model.url,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "made-up-id",
        "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    }
    claude_settings(machine.home, env=env)
    expired = {"message": "The security token included in the request is expired"}
    machine.model.play({"fail": 403, "error": expired})

    assert "could not sign in" in run(machine, "claude", code=1)["reason"]
    assert "made-up-id" in machine.model.calls[-1].headers["Authorization"]


@pytest.mark.parametrize("engine", SANDBOXED)
def test_a_project_in_an_oddly_named_folder_under_tmp_is_guarded_the_same(machine, engine):
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        machine.project = Path(scratch, 'my "café" [v1.2]')
        machine.project.mkdir()
        machine.model.play({"run": attempts(machine)}, DONE, {"run": attempts(machine)}, PASS)
        ended = run(machine, engine, "--task", "Greet")
        assert results(ended) == ["pass"]
        assert said(ended, "worker", "output").count("wrote") == 1
        assert "wrote" not in said(ended, "critic", "output")
        assert (machine.project / "inside").read_text() == "x\n"


@pytest.mark.parametrize("engine", EVERY)
def test_a_401_stops_the_run_and_says_how_to_sign_in(machine, owner, engine):
    machine.model.play({"fail": 401})
    ended = run(machine, engine, code=1)
    assert ended["state"] == "failed"
    assert f"Run `{engine} " in ended["error"]
