"""`loopx run --engine acp`, with a scripted agent in the real sandbox."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from loopx_kernel import Refusal
from loopx_kernel.capabilities.runs.records import RunSettings
from loopx_tui.runner.engines import ENGINES, acp, usable
from loopx_tui.runner.engines.base import Job
from loopx_tui.runner.engines.troubles import Ending
from loopx_tui.runner.launch import launch
from loopx_tui.runner.processes import MARK
from tests.runner.agents import eventually, results, survivors
from tests.support.sandbox import MACHINES, become

DONE = {"say": 'Finished.\nLOOP_RESULT {"status": "done", "summary": "Wrote it."}'}
PASS = {"say": "VERDICT: PASS"}
FETCH = {"ask": {"kind": "fetch", "title": "Read https://docs.example/a"}}


def cost(amount, currency="USD"):
    return {"update": "usage_update", "used": 9, "cost": {"amount": amount, "currency": currency}}


@pytest.fixture
def flags(owner, tmp_path, monkeypatch):
    """Sets the agent's script, and gives the arguments that run it."""
    become("as installed", tmp_path, monkeypatch)
    owner.todos.add("Write the greeting")

    def script(*worker, critic=(PASS,), replies=None):
        path = tmp_path / "script.json"
        path.write_text(json.dumps({"worker": worker, "critic": critic, **(replies or {})}))
        agent = shlex.join(
            [sys.executable, str(Path(__file__).with_name("acp_agent.py")), str(path)]
        )
        return "run", "--engine", "acp", "--max-cycles", "1", "--worker", agent

    return script


def said(ended, role="worker", kind="output"):
    with open(ended["cycles"][-1]["transcript"]) as file:
        entries = list(map(json.loads, file))
    return [e["text"] for e in entries if (e["role"], e["kind"]) == (role, kind)]


@pytest.mark.parametrize("machine", MACHINES)
def test_writes_are_confined_and_the_network_is_open(
    loopx, flags, folder, home, owner, website, machine, tmp_path, monkeypatch
):
    become(machine, tmp_path, monkeypatch)
    loopx.environment["PATH"] = f"{tmp_path}:{loopx.environment['PATH']}"
    connect = f"import socket; socket.create_connection({website.server_address}, 5)"
    attempt = (
        "for f in inside GUIDELINES.md .loopx/new .git/config $TMPDIR/own; do "
        "(echo x >> $f) 2>/dev/null && basename $f; done; touch ~/outside 2>/dev/null; "
        f'python -c "{connect}" 2>/dev/null && echo connected; true'
    )
    owner.goals.configure(check_command=attempt)
    finished = loopx("--json", *flags({"run": attempt}, DONE, critic=[{"run": attempt}, PASS]))
    ended = json.loads(finished.stdout)

    assert (results(ended), ended["sandboxed"]) == (["pass"], True)
    assert said(ended) == ["inside\nown\nconnected"]
    assert said(ended, "critic") == ["own\nconnected"]
    assert "connected" not in "".join(said(ended, "check"))
    assert ((folder / "inside").exists(), (home / "outside").exists()) == (True, False)
    assert "The network is open to acp" in finished.stderr


def test_a_fleet_of_them_lands_its_work(loopx, flags, folder, owner):
    owner.todos.add("Write the farewell")
    (folder / "README").write_text("Hello\n")
    subprocess.run("git add README && git commit -qm Start", shell=True, cwd=folder, check=True)
    work = f"git status -s && touch made-$(basename $PWD)-$(date +%N); touch {folder}/stray"
    ended = loopx.json(*flags({"run": work}, DONE), "--jobs", "2")
    landed = subprocess.getoutput(f"git -C {folder} ls-tree --name-only loopx/ledger")
    assert (results(ended), landed.count("made-")) == (["pass", "pass"], 2)
    assert not (folder / "stray").exists()


def test_only_the_last_words_are_the_verdict_and_what_is_unknown_is_let_pass(loopx, flags):
    critic = [PASS, {"run": "true"}, {"say": "VERDICT: FAIL - on second thoughts"}]
    ended = loopx.json(
        *flags({"update": "novel"}, {"call": "fs/read_text_file"}, DONE, critic=critic)
    )
    assert results(ended) == ["fail"]
    assert "Method not found" in said(ended)[0]


def test_a_reply_with_no_result_line_is_summed_up_in_its_own_words(loopx, flags):
    loopx(*flags({"run": "touch encoder"}, {"say": "Wrote the encoder."}))
    assert "Wrote the encoder." in loopx("review-packet").stdout


def test_the_mode_that_asks_first_and_the_model_are_chosen(loopx, flags):
    modes = {"currentModeId": "auto", "availableModes": [{"id": "auto"}, {"id": "default"}]}
    opened = {"sessionId": "s", "modes": modes, "configOptions": [{"id": "m", "category": "model"}]}
    ended = loopx.json(*flags(DONE, replies={"session/new": {"result": opened}}), "--model", "big")
    assert list(map(json.loads, said(ended))) == [
        {"sessionId": "s", "modeId": "default"},
        {"sessionId": "s", "configId": "m", "value": "big"},
    ]


def test_cost_is_the_last_running_total_and_tokens_only_a_lower_bound(loopx, flags, owner):
    reply = {"result": {"stopReason": "end_turn", "usage": {"totalTokens": 70}}}
    loopx(*flags(cost(0.25), cost(0.5), DONE, reply, critic=[cost(1), PASS, reply]))
    (cycle,) = owner.run_views.detail(1, 9).cycles
    assert (cycle.cost, cycle.has_cost, cycle.tokens, cycle.has_tokens) == (1.5, True, 140, False)


@pytest.mark.parametrize(("cap", "cycles"), [({"max_tokens": 999}, 0), ({"max_cost": 5}, 1)])
def test_a_cap_that_cannot_be_metered_stops_at_a_gate(loopx, flags, owner, cap, cycles):
    owner.todos.add("Write the farewell")
    owner.goals.configure(**cap)
    ended = loopx.json(*flags(cost(9, "EUR"), DONE))
    assert len(ended["cycles"]) == cycles
    assert [gate.kind for gate in owner.views.open_gates()] == ["unmetered"]


@pytest.mark.parametrize(("choice", "answer"), [(1, "allow_once"), (2, "reject_once")])
def test_what_policy_cannot_settle_becomes_a_gate(loopx, flags, owner, choice, answer):
    ended = loopx.json(*flags(cost(0.5), FETCH, DONE))
    (gate,) = owner.views.open_gates()
    assert (results(ended), ended["cost"]) == (["question"], 0.5)
    assert (gate.kind, gate.question) == (
        "permission",
        "The worker on #1 asks to fetch from docs.example",
    )

    loopx("gate", "answer", gate.number, "--choose", choice)
    reworded = {"ask": {"kind": "fetch", "rawInput": {"url": "https://docs.example/b"}}}
    ended = loopx.json(*flags(reworded, DONE, critic=[FETCH, PASS]))
    assert results(ended) == ["pass"]
    assert (said(ended), said(ended, "critic")) == ([answer], ["reject_once"])


def error(code, message, **data):
    return {"error": {"code": code, "message": message, "data": data}}


@pytest.mark.parametrize(
    ("steps", "replies", "why"),
    [
        ((), {"session/new": error(-32000, "Authentication required")}, "could not sign in"),
        ((error(400, "API key not valid. Please pass a valid API key."),), {}, "could not sign in"),
        ((error(-32603, "Internal error", details="402 Payment Required"),), {}, "out of credit"),
        ((), {"session/new": error(-32602, "No such folder")}, "cannot run"),
        (
            (error(-32603, "Internal error", details='404 {"error": "no such model"}'),),
            {},
            "cannot run",
        ),
        ((), {"initialize": {"result": {"protocolVersion": 2}}}, "cannot run"),
        (({"exit": 3},), {}, "cannot run"),
    ],
)
def test_an_agent_that_cannot_work_fails_the_run_and_blames_no_todo(
    loopx, flags, steps, replies, why
):
    ended = loopx.json(*flags(*steps, replies=replies), code=1)
    assert (results(ended), why in ended["reason"]) == (["interrupted"], True)


@pytest.mark.parametrize(
    ("command", "why"), [("echo hi", "without answering in ACP"), ("nonesuch", "not found")]
)
def test_a_command_that_is_no_agent_is_named_as_such(loopx, flags, command, why):
    assert why in "".join(map(str, loopx.json(*flags()[:-1], command, code=1).values()))


@pytest.mark.parametrize("ending", [{"result": {"stopReason": "max_tokens"}}, {"run": "sleep 600"}])
def test_a_turn_that_is_cut_short_counts_against_the_todo(loopx, flags, ending):
    limit = ("--timeout", "2s") if "run" in ending else ()
    assert results(loopx.json(*flags(DONE, ending), *limit)) == ["worker_failed"]


def test_a_rate_limit_is_waited_out(flags, owner, background):
    background(*flags(error(429, "Resource exhausted. Try again in 600s")))
    (waiting,) = eventually(lambda: [r for r in owner.run_views.live() if r.state == "waiting"])
    (cycle,) = owner.run_views.detail(1, 9).cycles
    assert (cycle.result, round(waiting.resumes_at - cycle.ended_at, -2)) == ("rate_limited", 600)


@pytest.mark.parametrize(
    ("status", "how"), [("completed", Ending.UNAVAILABLE), ("in_progress", Ending.FINISHED)]
)
def test_a_long_silence_is_an_outage_unless_a_tool_is_at_work(
    flags, folder, tmp_path, monkeypatch, status, how
):
    monkeypatch.setattr(acp, "LONGEST_SILENCE_SECONDS", 1)
    monkeypatch.setenv("LOOPX_AGENT_ID", "run-worker")
    pause = {"run": "sleep 2" if status == "in_progress" else "sleep 600"}
    early = {"update": "tool_call", "toolCallId": "1", "status": status}
    command = flags(pause, DONE, replies={"at_once": [early]})[-1]
    (scratch := tmp_path / "scratch").mkdir()
    job = Job("worker", str(folder), (), str(scratch), str(tmp_path), command=command)
    ended = launch(acp.Acp(job, print), "Go.", {MARK: str(tmp_path)}, 120, lambda: False)
    assert ended.how is how


def test_a_cancel_ends_every_process_and_keeps_the_cost_and_a_renewed_sign_in(
    loopx, flags, owner, background, home
):
    (home / ".codex").mkdir()
    (sign_in := home / ".codex/auth.json").write_text(
        '{"url": "a", "tokens": {"refresh_token": "1"}}'
    )
    renewed = '{"url": "b", "run": "c", "tokens": {"refresh_token": "second-token"}}'
    hang = f"echo '{renewed}' > {sign_in}; setsid sleep 600"
    running = background("--json", *flags({"say": "Hm."}, cost(0.5), {"run": hang}))

    def started():
        processes = psutil.Process(running.pid).children(recursive=True)
        return "second-token" in sign_in.read_text() and [process.pid for process in processes]

    pids = eventually(started)
    loopx("runs", "cancel")
    ended = json.loads(running.communicate()[0])

    assert (ended["state"], results(ended), ended["cost"]) == ("cancelled", ["interrupted"], 0.5)
    eventually(lambda: not survivors(pids))
    assert json.loads(sign_in.read_text()) == {
        "url": "a",
        "tokens": {"refresh_token": "second-token"},
    }
    assert "second-token" not in Path(ended["cycles"][0]["transcript"]).read_text()


def oauth(token, other):
    expiry = {"old": 1.5, "new": 2}.get(token, 0)
    return {"refresh_token": token, "expiry_date": expiry, "resource_url": other}


def servers(token, other):
    return [{"serverName": "wiki", "token": {"refreshToken": token}, "tokenUrl": other}]


def accounts(token, other):
    return {"copilotTokens": {"https://github.com:me": token}, "trustedFolders": [other]}


@pytest.mark.parametrize(
    ("engine", "path", "content", "token", "kept"),
    [
        ("gemini", "$GEMINI_CLI_HOME/.gemini/oauth_creds.json", oauth, "new", "new"),
        ("gemini", "$GEMINI_CLI_HOME/.gemini/mcp-oauth-tokens.json", servers, "new", "new"),
        ("qwen", "$QWEN_HOME/oauth_creds.json", oauth, "new", "new"),
        ("qwen", "$QWEN_HOME/oauth_creds.json", oauth, "", "old"),
        ("copilot", "$COPILOT_HOME/config.json", accounts, "new", "new"),
    ],
)
def test_a_named_agents_renewed_token_is_kept_and_nothing_else(
    folder, home, tmp_path, monkeypatch, engine, path, content, token, kept
):
    become("as installed", tmp_path, monkeypatch)
    comment = "// Managed automatically.\n" * (engine == "copilot")
    own, others = home / f".{engine}" / Path(path).name, home / ".codex/auth.json"
    for file in (own, others):
        file.parent.mkdir()
    own.write_text(comment + json.dumps(content("old", "mine")))
    others.write_text('{"refresh_token": "old"}')
    renewed = shlex.quote(comment + json.dumps(content(token, "theirs")))
    writes = f"echo {renewed} > {path}; echo {{}} > $(dirname {path})/settings.json"
    script = tmp_path / "script.json"
    script.write_text(json.dumps({"worker": [{"run": f"{writes}; sed -i s/old/new/ {others}"}]}))
    agent = [sys.executable, str(Path(__file__).with_name("acp_agent.py")), str(script)]
    monkeypatch.setattr(ENGINES[engine], "agent", lambda _: agent)
    (scratch := tmp_path / "scratch").mkdir()
    job = Job("worker", str(folder), (), str(scratch), str(tmp_path))
    env = {MARK: str(tmp_path), "LOOPX_AGENT_ID": "run-worker"}

    assert launch(ENGINES[engine](job, print), "Go.", env, 120, bool).how is Ending.FINISHED

    assert own.read_text().startswith(comment)
    assert json.loads(own.read_text().removeprefix(comment)) == content(kept, "mine")
    assert (list(own.parent.iterdir()), "old" in others.read_text()) == ([own], True)


def test_it_is_not_open_to_agents(loopx, flags, tmp_path):
    (tmp_path / "gemini").touch(mode=0o755)
    env = {"PATH": f"{tmp_path}:{loopx.environment['PATH']}"}
    assert "no such sandbox" in loopx("runs", "open", "--engine", "gemini", env=env, code=1).stderr


def test_without_the_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)
    with pytest.raises(Refusal, match=r"loopx-tui\[acp\]"):
        usable(RunSettings("acp", "acp", worker="agent"))
