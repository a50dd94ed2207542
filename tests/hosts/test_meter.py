"""Caps under hooks. The records here have the shapes that the real hosts write."""

import json
import os
import subprocess
import threading
import time
import uuid
from datetime import UTC, datetime

import pytest
from mcp import Client

from loopx_tui.hosts import host_named
from loopx_tui.hosts.mcp.backend import Backend
from loopx_tui.hosts.mcp.server import build_server
from tests.support.conversation import Conversation, context

ROOT, CHILD, STRANGER = (str(uuid.UUID(int=number)) for number in (1, 2, 3))
LONG_AGO = "2020-01-01T00:00:00.000Z"


def append(path, **record):
    path.parent.mkdir(parents=True, exist_ok=True)
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    with path.open("a") as file:
        print(json.dumps({"timestamp": now} | record), file=file)


def reply(path, tokens, name=None, **fields):
    usage = {"input_tokens": 1, "cache_read_input_tokens": tokens - 2, "output_tokens": 1}
    message = {"id": name or uuid.uuid4().hex, "usage": usage}
    append(path, type="assistant", message=message, **fields)


def total(path, tokens):
    usage = {"input_tokens": tokens - 10, "cached_input_tokens": 5, "output_tokens": 10}
    append(path, payload={"type": "token_count", "info": {"total_token_usage": usage}})


@pytest.fixture(autouse=True)
def todos(owner):
    for number in range(6):
        owner.todos.add(f"Step {number}")


@pytest.fixture
def transcript(tmp_path):
    return tmp_path / "one.jsonl"


@pytest.fixture
def claude(project, transcript):
    return Conversation(project, "claude-code", transcript_path=str(transcript))


@pytest.fixture
def rollout(tmp_path):
    def of(thread, root=ROOT):
        path = tmp_path / time.strftime("sessions/%Y/%m/%d") / f"rollout-{thread}.jsonl"
        if not path.exists():
            append(path, type="session_meta", payload={"id": thread, "session_id": root})
        return path

    return of


@pytest.fixture
def codex(project, rollout):
    return Conversation(project, "codex", ROOT, transcript_path=str(rollout(ROOT)))


def spent(owner):
    budget = owner.views.decision().quota.budget
    return budget.tokens, pytest.approx(budget.cost)


def gates(owner):
    return [gate.kind for gate in owner.views.open_gates()]


def finish(conversation, **fields):
    conversation.agent.turns.finish("Did it", done=True)
    return conversation.stop(**fields)


def test_a_turn_is_charged_in_full_though_git_clean_came_in_the_middle(claude, loopx, transcript):
    claude.prompt()
    reply(transcript, 600)
    claude.status_line(0.25)

    subprocess.run(["git", "clean", "-xfdq"], cwd=claude.root, check=True)
    loopx("restore")
    reply(transcript, 300)
    loopx("turn", "finish", "--evidence", "Did it", "--agent-id", claude.agent.actor.id)
    claude.stop()
    claude.status_line(0.75)

    quota = loopx.json("status")["quota"]
    assert (quota["tokens"], quota["cost_usd"]) == (900, 0.75)


def test_claudes_tokens_bind_the_cap(claude, owner, transcript):
    owner.goals.configure(max_tokens=1_000)
    for _ in range(2):
        assert context(claude.prompt())
        reply(transcript, 600)
        finish(claude)

    assert "token cap is reached (1,200 of 1,000)" in claude.prompt()["reason"]
    assert gates(owner) == []


def test_claudes_cost_binds_the_cap(claude, owner):
    owner.goals.configure(max_cost=5)
    for so_far in (3, 6):
        assert context(claude.prompt())
        finish(claude)
        claude.status_line(so_far)

    assert "cost cap is reached" in claude.prompt()["reason"]
    assert (spent(owner), gates(owner)) == ((0, 6), [])


def test_what_is_spent_outside_the_loop_is_not_charged(claude, owner, transcript):
    def chat(so_far):
        claude.prompt("Explain this function")
        reply(transcript, 5_000)
        claude.stop()
        claude.status_line(so_far)

    chat(10)
    claude.prompt()
    reply(transcript, 100)
    finish(claude)
    claude.status_line(11)
    chat(20)
    claude.fire("SessionEnd")

    assert spent(owner) == (100, 1)


@pytest.mark.parametrize(("jobs", "cost"), [([], 1), ([{"id": "a1", "type": "subagent"}], 5)])
def test_after_a_blocked_tick_only_a_job_that_the_turn_left_running_is_charged(
    claude, owner, jobs, cost
):
    claude.prompt()
    finish(claude, background_tasks=jobs)
    claude.status_line(1)
    owner.goals.pause()

    claude.prompt()
    claude.status_line(5)

    assert spent(owner) == (0, cost)


def test_a_reply_counts_once_however_often_it_is_written_read_or_reported(
    claude, owner, transcript
):
    claude.prompt(prompt_id="p")
    claude.prompt(prompt_id="p")
    reply(transcript, 90, "m1")
    claude.status_line(2)
    reply(transcript, 100, "m1")
    append(transcript, type="user", toolUseResult={"usage": {"input_tokens": 999}})
    claude.agent.turns.finish("Did it", done=True, tokens=100, cost=2)
    for _ in range(2):
        claude.stop()
        claude.status_line(2)

    assert spent(owner) == (100, 2)


def test_claudes_subagents_and_compactions_count(claude, owner, transcript, tmp_path):
    claude.prompt()
    reply(transcript, 100)
    reply(tmp_path / "one/subagents/agent-a.jsonl", 7_000, timestamp=LONG_AGO)
    reply(tmp_path / "one/subagents/agent-a.jsonl", 20)
    call = {"type": "model_call", "came": {"usage": {"input_tokens": 3}}}
    append(tmp_path / "one/subagents/model-calls/calls.jsonl.record", attachment=call, uuid="c")
    finish(claude)

    assert spent(owner) == (123, 0)


def test_the_history_that_a_fork_copies_is_not_charged(claude, owner, transcript):
    claude.fire("SessionStart", source="fork")
    claude.prompt()
    reply(transcript, 7_000, timestamp=LONG_AGO)
    reply(transcript, 100)
    finish(claude)

    assert spent(owner) == (100, 0)


def test_broken_lines_are_passed_over_and_a_half_written_one_is_read_later(
    claude, owner, transcript
):
    claude.prompt()
    reply(transcript, 100)
    line = transcript.read_bytes()
    rubbish = b'\xff"usage"\n["usage"]\n{"type": "assistant", "message": {"usage": 7}}\n'
    transcript.write_bytes(rubbish + line[:-5])
    finish(claude)
    transcript.write_bytes(rubbish + line)
    claude.prompt()

    assert spent(owner) == (100, 0)


def test_the_old_part_of_a_transcript_is_never_parsed(claude, owner, transcript, monkeypatch):
    reply(transcript, 100, timestamp=LONG_AGO)
    transcript.write_bytes(transcript.read_bytes() * 5_000)
    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: parsed.append(1) or loads(text))

    claude.prompt()
    reply(transcript, 7)
    finish(claude)

    assert spent(owner) == (7, 0)
    assert len(parsed) < 100


def test_a_turn_that_the_agent_opens_itself_is_charged_for_the_whole_reply(
    claude, owner, transcript
):
    claude.status_line(4)
    claude.prompt("Take a turn")
    reply(transcript, 100)
    claude.status_line(5)
    claude.agent.turns.start()
    reply(transcript, 20)
    finish(claude)
    claude.status_line(7)

    assert spent(owner) == (120, 3)


def test_a_turn_that_is_finished_after_an_interruption_is_charged_for_that(
    claude, owner, transcript
):
    claude.prompt()
    reply(transcript, 100)
    claude.prompt("Use tabs, and go on")
    reply(transcript, 20)
    finish(claude)

    assert spent(owner) == (120, 0)


def test_a_reply_is_charged_to_an_open_turn_if_it_works_on_it(claude, owner, transcript):
    claude.prompt()
    reply(transcript, 100)
    for step, tokens in (("Step one", 20), (None, 5_000), ("Step two", 3)):
        claude.prompt("Go on" if step else "Explain this function")
        reply(transcript, tokens)
        if step:
            claude.agent.evidence.report(None, observation=step)
        claude.stop()

    assert spent(owner) == (123, 0)


@pytest.mark.parametrize("host", ["claude", "codex"])
async def test_turns_over_mcp_are_charged_to_the_conversation_that_calls(
    request, host, owner, folder, transcript, rollout, monkeypatch
):
    monkeypatch.setenv("CLAUDE_PID", str(os.getppid()))
    conversation = request.getfixturevalue(host)
    meta = {
        "claude": {"claudecode/toolUseId": "toolu_1"},
        "codex": {"x-codex-turn-metadata": {"session_id": ROOT}},
    }[host]
    owner.goals.configure(max_tokens=1_000)
    conversation.prompt("Take some turns")
    server = build_server(Backend.serving(folder, None, None, is_shared=False), ["worker"])

    async with Client(server) as client:
        for so_far in (600, 1_200):
            await client.call_tool("start_turn", {}, meta=meta)
            await client.call_tool("finish_turn", {"evidence": "Did it", "done": True}, meta=meta)
            reply(transcript, 600)
            total(rollout(ROOT), so_far)
        refused = await client.call_tool("start_turn", {}, meta=meta)

    assert "token cap is reached (1,200 of 1,000)" in refused.content[0].text
    assert gates(owner) == []


def test_a_tick_waits_for_a_cost_that_is_on_its_way(claude, owner):
    owner.goals.configure(max_cost=1)
    claude.prompt()
    finish(claude)

    (late := threading.Timer(0.3, claude.status_line, [3])).start()
    reason = claude.prompt()["reason"]
    late.join()

    assert "cost cap is reached" in reason
    assert gates(owner) == []


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("loopx_tui.hosts.claude_code._LATE_COST_SECONDS", 0)


def test_a_cost_that_is_a_turn_late_counts_and_one_that_stops_coming_is_a_gate(
    claude, owner, impatient
):
    owner.goals.configure(max_cost=100)
    claude.status_line(0)
    claude.prompt()
    finish(claude)
    assert context(claude.prompt())
    claude.status_line(3)
    finish(claude)
    assert spent(owner) == (0, 3)

    while "decision" not in claude.prompt():
        finish(claude)
    assert gates(owner) == ["unmetered"]


def test_without_a_status_line_a_cost_cap_is_one_gate(claude, owner, transcript, impatient):
    owner.goals.configure(max_cost=1)
    for _ in range(2):
        claude.prompt(prompt_id="p")
    reply(transcript, 100)
    finish(claude)

    assert [claude.prompt()["decision"] for _ in range(3)] == ["block"] * 3
    assert gates(owner) == ["unmetered"]


def test_without_a_status_line_the_cost_comes_as_the_conversation_closes(claude, owner, transcript):
    def closing(cost, tokens):
        usage = {"a-model": {"inputTokens": tokens}}
        append(transcript, type="cost-state", totalCostUSD=cost, modelUsage=usage)

    closing(50, 1_000)
    claude.fire("SessionStart", source="resume")
    claude.prompt("Explain this function")
    reply(transcript, 300)
    claude.prompt()
    reply(transcript, 100)
    finish(claude)
    closing(54, 1_400)
    claude.fire("SessionEnd")

    assert spent(owner) == (100, 1)


def test_a_turn_whose_model_never_answered_is_not_unmetered(codex, owner):
    owner.goals.configure(max_tokens=1_000)
    codex.prompt()

    assert context(codex.prompt())


def test_a_transcript_that_cannot_be_understood_is_a_gate(claude, owner, transcript):
    owner.goals.configure(max_tokens=1_000)
    claude.prompt()
    append(transcript, type="assistant", consumed=100)
    finish(claude)

    assert claude.prompt()["decision"] == "block"
    assert gates(owner) == ["unmetered"]


def test_figures_that_a_busy_store_refused_are_not_lost(
    claude, project, owner, transcript, monkeypatch
):
    monkeypatch.setattr("loopx_tui.hosts.event.STORE_SECONDS", 0.05)
    claude.prompt()
    reply(transcript, 100)
    claude.agent.turns.finish("Did it", done=True)
    with project.writing():
        claude.stop()
        claude.prompt("Something else")
    reply(transcript, 5_000)
    claude.stop()

    assert spent(owner) == (100, 0)


def test_codex_stops_at_the_token_cap_and_its_subagents_count(codex, project, owner, rollout):
    owner.goals.configure(max_tokens=1_000)
    total(rollout(ROOT), 9_000)
    codex.prompt()
    total(rollout(ROOT), 9_400)
    assert finish(codex)["decision"] == "block"

    assert codex.prompt("Look into it", agent_id=CHILD, transcript_path=str(rollout(CHILD))) == {}
    child = project.as_agent(host_named("codex").agent_id(CHILD))
    child.turns.start()
    child.turns.finish("Looked", done=True)
    total(rollout(CHILD), 301)
    total(rollout(STRANGER, root=STRANGER), 5_000)
    total(rollout(ROOT), 9_800)

    assert "token cap is reached (1,101 of 1,000)" in finish(codex)["systemMessage"]
    assert child.views.turn().has_tokens


def test_a_turn_that_is_asked_for_within_a_reply_meets_the_cap(codex, loopx, owner, rollout):
    owner.goals.configure(max_tokens=1_000)
    codex.prompt()
    for tokens, may_run in ((600, True), (1_200, False)):
        codex.agent.turns.finish("Did it", done=True)
        total(rollout(ROOT), tokens)
        assert loopx.json("turn", "start", env={"CODEX_THREAD_ID": ROOT})["should_run"] is may_run

    assert (spent(owner), gates(owner)) == ((1_200, 0), [])


@pytest.mark.parametrize(
    "again",
    [
        ("turn", "start"),
        ("turn", "finish", "--evidence", "Mended it", "--done"),
        ("todo", "complete", "2", "--evidence", "Did the next one too"),
    ],
)
@pytest.mark.parametrize("first", [["--done"], []])
def test_a_second_turn_within_a_reply_does_not_wait_for_the_firsts_figures(
    claude, loopx, owner, transcript, folder, first, again
):
    shell = {"CLAUDE_CODE_SESSION_ID": "one"}
    owner.goals.configure(max_cost=100, max_tokens=10_000, check_command="test -e mended")
    claude.status_line(0)
    claude.prompt()
    loopx("turn", "finish", "--evidence", "Tried it", *first, env=shell, code=len(first))
    (folder / "mended").touch()

    loopx(*again, env=shell)
    assert gates(owner) == []

    reply(transcript, 100)
    claude.stop()
    claude.status_line(3)
    assert context(claude.prompt())
    assert (spent(owner), gates(owner)) == ((100, 3), [])


def test_a_figure_that_never_comes_stops_even_one_endless_reply(codex, loopx, owner):
    owner.goals.configure(max_tokens=1_000)
    codex.prompt()
    for _ in range(5):
        assert gates(owner) == []
        codex.agent.turns.finish("Did it", done=True)
        loopx("turn", "start", env={"CODEX_THREAD_ID": ROOT})

    assert gates(owner) == ["unmetered"]


@pytest.mark.parametrize(
    ("host", "cap"), [("codex", "max_cost"), ("cursor", "max_cost"), ("cursor", "max_tokens")]
)
def test_a_cap_that_the_host_has_no_figure_for_is_one_gate_before_any_turn(
    project, owner, host, cap
):
    conversation = Conversation(project, host)
    owner.goals.configure(**{cap: 10})
    owner.goals.pause()
    conversation.prompt()
    assert gates(owner) == []

    owner.goals.resume()
    for _ in range(3):
        assert "do not run" in str(conversation.prompt())
    assert (gates(owner), owner.views.decision().quota.spent_slots) == (["unmetered"], 0)

    owner.gates.answer(owner.views.open_gates()[0].id, "approve", option="10 more turns")
    assert "LoopX: do not run" not in str(conversation.prompt())


def test_opencodes_totals_are_charged_across_a_restart(project, owner):
    opencode = Conversation(project, "opencode")
    for tokens, cost in ((5_000, 9), (0, 0)):
        opencode.prompt(usage={"tokens": tokens, "cost": cost})
        opencode.agent.turns.finish("Did it", done=True)
        opencode.fire("Usage", agent_id="child", usage={"tokens": tokens + 100, "cost": cost + 1})

    assert spent(owner) == (200, 2)


def test_a_model_that_opencode_has_no_price_for_is_not_taken_to_be_free(project, owner):
    owner.goals.configure(max_cost=1)
    opencode = Conversation(project, "opencode")
    opencode.prompt(usage={"tokens": 0, "cost": 0})

    assert "decision" not in finish(opencode, usage={"tokens": 100, "cost": 0})
    assert gates(owner) == ["unmetered"]


@pytest.mark.parametrize("cost", [None, "3", -1, float("nan"), float("inf"), True])
def test_a_cost_that_is_no_amount_is_ignored(claude, owner, cost):
    claude.prompt()
    finish(claude)

    assert "1/100 turns" in claude.status_line(cost)
    assert not claude.agent.views.turn().has_cost


def test_the_meter_carries_on_when_compaction_changes_the_id(claude, project, owner, transcript):
    claude.prompt()
    reply(transcript, 100)
    claude.status_line(1)
    (copy := transcript.with_name("two.jsonl")).write_bytes(transcript.read_bytes())
    append(copy, type="user", message="The full transcript is at one.jsonl")
    renamed = Conversation(project, "claude-code", "two", transcript_path=str(copy))

    renamed.fire("SessionStart", source="compact")
    reply(copy, 20)
    claude.agent.turns.finish("Did it", done=True)
    renamed.stop()
    renamed.status_line(3)

    assert spent(owner) == (120, 3)
