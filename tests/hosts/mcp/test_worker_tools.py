import json
import shutil
import sys

import pytest
from mcp import Client

from loopx_kernel import Project
from loopx_tui.runner.bubblewrap import SandboxMissing, require_sandbox
from tests.support.state import dump


async def test_a_worker_adds_claims_and_finishes_a_todo(call, owner):
    first = await call("add_todo", text="Write the encoder", priority=1)
    assert (await call("add_todo", text="Document", after=[1]))["stage"] == "waiting"
    assert (await call("should_run"))["todo_id"] == first["todo_id"]

    started = await call("start_turn")
    assert "Write the encoder" in started["brief"]
    assert owner.views.todo(1).holder == started["agent_id"]

    assert (await call("finish_turn", evidence="15 tests pass", done=True))["done"] is True
    assert (await call("read_todo", todo_id=1))["evidence"][0]["text"] == "15 tests pass"
    assert owner.views.decision().quota.spent_slots == 1


async def test_a_question_stops_the_work_until_the_owner_answers(call, owner):
    """Failure case: Spinning on a human question."""
    owner.todos.add("Migrate")
    await call("start_turn")
    gate = (await call("ask_gate", question="Where?", options=["staging", "later"]))["gate_id"]
    await call("finish_turn", evidence="Asked where to migrate")

    stopped = await call("start_turn")
    assert (stopped["should_run"], stopped["gate_id"]) == (False, gate)
    assert (await call("read_answer", gate_id=gate))["answered"] is False

    owner.gates.choose(gate, "staging", "after five")
    answer = await call("read_answer", gate_id=gate)
    assert (answer["choice"], answer["note"]) == ("staging", "after five")
    assert (await call("start_turn"))["should_run"] is True


async def test_lists_come_in_pages_that_neither_skip_nor_repeat(call, owner):
    with owner.project.writing():
        added = [owner.todos.add(f"Todo {number}").id for number in range(45)]
    listed, offset = [], 0
    while offset is not None:
        page = await call("list_todos", offset=offset)
        listed += [todo["todo_id"] for todo in page["todos"]]
        offset = page["next_offset"]

    assert listed == added
    assert (await call("list_todos", offset=99))["todos"] == []
    assert (await call("list_todos", offset=-1))["error_code"] == "invalid_number"


async def test_nameless_callers_of_a_shared_server_never_share_a_claim(call, server_in, owner):
    """Failure case: Two winners."""
    owner.todos.add("The only todo")
    shared = server_in(is_shared=True)

    first = await call("start_turn", server=shared)
    assert (await call("start_turn", server=shared))["should_run"] is False
    assert (await call("finish_turn", server=shared, evidence="x"))["error_code"] == "no_agent_id"
    mine = {"agent_id": first["agent_id"], "evidence": "Done", "done": True}
    assert (await call("finish_turn", server=shared, **mine))["done"] is True


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("start_turn", {"agent_id": "owner"}, "invalid_id"),
        ("start_turn", {"agent_id": "runner"}, "reserved_agent"),
        ("add_todo", {"text": "Ship", "check": "true"}, "unknown_argument"),
        ("add_todo", {}, "invalid_argument"),
        ("list_todos", {"stage": "later"}, "invalid_argument"),
        ("add_todo", {"text": "x" * 4_001}, "too_long"),
        ("finish_turn", {"evidence": "Done", "done": True}, "no_claim"),
        ("read_answer", {"gate_id": "1"}, "not_a_gate"),
    ],
)
async def test_a_refusal_has_a_code_and_changes_nothing(call, owner, tool, arguments, code):
    owner.todos.add("Write the encoder")
    before = dump(owner.project)

    assert (await call(tool, **arguments))["error_code"] == code
    assert dump(owner.project) == before


async def test_a_server_fixed_to_an_agent_and_a_goal_serves_no_other(call, server_in, owner):
    other = owner.goals.start("Add dark mode", "dark")
    owner.project.as_owner(other.id).todos.add("Pick the colours")
    fixed = server_in(goal_id="ledger", agent_id="alice")

    for arguments, code in [
        ({"agent_id": "bob"}, "wrong_agent"),
        ({"goal_id": "dark"}, "wrong_goal"),
        ({"todo_id": 1}, "unknown_todo"),
    ]:
        assert (await call("start_turn", server=fixed, **arguments))["error_code"] == code


async def test_the_check_runs_in_the_sandbox(call, owner, folder):
    try:
        require_sandbox()
    except SandboxMissing as missing:
        pytest.skip(missing.message)
    owner.todos.add("Ship", check_command="touch built; touch .loopx/escaped")
    await call("start_turn")

    reply = await call("finish_turn", evidence="Shipped", done=True)

    assert ".loopx/escaped" in reply["check_output"]
    assert "check failed with exit 1 (it ran sandboxed: no network" in str(reply)
    assert (folder / "built").exists()
    assert not (folder / ".loopx/escaped").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="macOS always has its sandbox")
async def test_without_a_sandbox_the_check_does_not_run(call, owner, folder, monkeypatch):
    owner.todos.add("Ship", check_command=": > built")
    await call("start_turn")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    before = dump(owner.project)

    assert (await call("finish_turn", evidence="Shipped", done=True))["error_code"] == "no_sandbox"
    assert not (folder / "built").exists()
    assert dump(owner.project) == before


async def test_the_tools_are_small_annotated_and_take_no_command_or_path(server_in):
    """Failure case: The agent answers its own question."""
    async with Client(server_in()) as client:
        tools = (await client.list_tools()).tools
    listed = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]

    assert len(json.dumps(listed)) < 10_000
    assert {tool.name for tool in tools} == {
        *("should_run", "start_turn", "finish_turn", "add_todo", "ask_gate", "read_answer"),
        *("list_todos", "read_todo", "status", "dispatch_task", "start_loop", "read_run"),
        *("cancel_run", "send_message", "try_check", "propose_check", "add_correction"),
    }
    for tool in listed:
        assert set(tool["annotations"]) == {"readOnlyHint", "destructiveHint", "openWorldHint"}
        assert not {"command", "check", "cwd", "path", "engine"} & set(
            tool["inputSchema"]["properties"]
        )


async def test_tools_marked_read_only_write_nothing(call, server_in, owner, folder):
    owner.todos.add("Write the encoder")
    with Project.open(folder, clock=lambda: 1e9) as long_ago:  # So that it is due to wake.
        long_ago.as_owner().lifecycle.defer(1, "resume_at:2002-01-01T00:00:00Z")
    gate = owner.gates.ask("May I?", agent="bob")
    arguments = {"read_todo": {"todo_id": 1}, "read_answer": {"gate_id": gate.id}}
    arguments["read_run"] = {"run_id": 1}
    readers = [t.name for t in await server_in().list_tools() if t.annotations.read_only_hint]
    before = dump(owner.project)

    for tool in readers:
        await call(tool, **arguments.get(tool, {}))

    assert len(readers) == 5
    assert dump(owner.project) == before


async def test_a_remedy_names_a_tool_that_this_server_has(call, server_in, project):
    reply = await call("read_todo", todo_id=9)
    assert (reply["remedy"], reply["hint"]) == ("list_todos", "See `list_todos`.")

    assert "`status`" in (await call("list_todos", goal_id="nope"))["hint"]
    reply = await call("list_todos", server=server_in(tools=["worker"]), goal_id="nope")
    assert "loopx goal list" in reply["hint"]


async def test_turns_that_changed_files_are_not_taken_for_stuck(call, folder, owner):
    owner.goals.configure(stuck_limit=1)
    owner.todos.add("Write the encoder")
    await call("start_turn")
    (folder / "encoder.py").write_text("def encode(): ...\n")

    assert (await call("start_turn"))["should_run"]


async def test_a_worker_proposes_tries_teaches_and_corrects(call, owner):
    me = {"agent_id": "ann"}
    owner.todos.add("Write the encoder")
    owner.gates.approve((await call("propose_check", proposal="echo 3 rows", **me))["gate_id"])
    await call("start_turn", **me)
    assert (await call("try_check", **me))["output"].strip() == "3 rows"

    finished = await call("finish_turn", evidence="4 rows", done=True, lesson="Use tabs", **me)
    await call("add_correction", todo_id=1, text="It is 3", **me)

    assert finished["warnings"] == ["No file changed."]
    owner.todos.add("Stream rows")
    brief = (await call("start_turn", **me))["brief"]
    assert all(words in brief for words in ("Use tabs", "Corrected by ann: It is 3"))
