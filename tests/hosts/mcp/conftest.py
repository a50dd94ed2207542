import json

import pytest
from mcp import Client

from loopx_tui.hosts.mcp.backend import Backend
from loopx_tui.hosts.mcp.server import build_server

BOTH = ("worker", "planner")


@pytest.fixture
def server_in(folder):
    def build(directory=folder, goal_id=None, agent_id=None, is_shared=False, tools=BOTH):
        backend = Backend.serving(directory, goal_id, agent_id, is_shared=is_shared)
        return build_server(backend, tools)

    return build


@pytest.fixture
def call(server_in):
    """Call a tool through the SDK's client. A refusal comes back with its `error_code`."""
    default = server_in()

    async def call(tool, /, server=default, **arguments):
        async with Client(server) as client:
            result = await client.call_tool(tool, arguments)
        reply = json.loads(result.content[0].text)
        assert result.is_error == ("error_code" in reply)
        return reply

    return call
