"""From a planner's tool call to the real Codex's verdict, with our adapter installed."""

import asyncio
import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.hosts


async def test_a_plan_sent_over_mcp_is_built_graded_and_read_back(machine):
    for command in ("connect", "runs open --engine codex", "install codex --with-mcp --execute"):
        result = machine.run("loopx", *command.split())
        assert result.returncode == 0, result.stderr
    machine.model.play(
        {"run": "touch encoder"},
        {"say": 'LOOP_RESULT {"status": "done", "summary": "Wrote it"}'},
        {"say": "VERDICT: PASS"},
    )
    place = {"env": machine.env, "cwd": machine.project}

    async with Client(StdioServerParameters(command="loopx", args=["mcp"], **place)) as client:

        async def call(tool, **arguments):
            return json.loads((await client.call_tool(tool, arguments)).content[0].text)

        run = await call("start_loop", plan="# CSV export\n\n- [ ] Write the encoder\n")
        with subprocess.Popen(["loopx", "daemon"], **place) as daemon:
            try:
                async with asyncio.timeout(180):
                    while run["state"] in ("queued", "running"):
                        await asyncio.sleep(0.3)
                        run = await call("read_run", run_id=run["run_id"])
            finally:
                daemon.terminate()

    assert run["state"] == "finished", run
    assert [cycle["result"] for cycle in run["latest_cycles"]] == ["pass"]
    assert (machine.project / "encoder").exists()
