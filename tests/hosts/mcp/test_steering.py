"""The owner's note comes with the next MCP call."""

import pytest

NOTE = "Do not use memoize"
GIVEN = [{"todo_id": "todo_001", "text": NOTE}]


@pytest.fixture
async def steered(call, owner):
    owner.todos.add("Write the encoder")
    await call("start_turn", agent_id="alice")
    owner.steering.send(1, NOTE)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("should_run", {}),
        ("list_todos", {}),
        ("read_todo", {"todo_id": 1}),
        ("read_todo", {"todo_id": 99}),
        ("add_todo", {"text": "More"}),
        ("finish_turn", {"evidence": "Halfway"}),
    ],
)
async def test_the_next_reply_has_it_once(call, steered, tool, arguments):
    assert "owner_notes" not in await call(tool, agent_id="bob", **arguments)
    assert (await call(tool, agent_id="alice", **arguments))["owner_notes"] == GIVEN
    assert "owner_notes" not in await call("should_run", agent_id="alice")


async def test_finishing_is_refused_with_it(call, owner, steered):
    refusal = await call("finish_turn", evidence="Written", done=True, agent_id="alice")
    assert (refusal["error_code"], refusal["owner_notes"]) == ("note_waiting", GIVEN)
    assert (await call("finish_turn", evidence="Rewritten", done=True, agent_id="alice"))["done"]


async def test_a_stdio_client_gets_it_from_a_planners_tool_too(call, owner):
    owner.todos.add("Write the encoder")
    await call("start_turn")
    owner.steering.send(1, NOTE)
    assert (await call("status"))["owner_notes"] == GIVEN
