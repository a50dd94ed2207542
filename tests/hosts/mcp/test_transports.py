"""The real `loopx mcp`, over stdio and over HTTP."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from loopx_kernel import Project
from loopx_tui.hosts.mcp.http import MAX_BODY_BYTES
from tests.support.cli import Cli

TUNNEL = "tunnel.example.invalid"
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@contextmanager
def serving(loopx):
    arguments = ["mcp", "--http", "--port", "0", "--allow-host", TUNNEL.title(), "--json"]
    with loopx.start(*arguments, stderr=subprocess.STDOUT) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            yield SimpleNamespace(
                url=url, loopx=loopx, process=process, **loopx.json("mcp", "token")
            )
        finally:
            process.kill()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with Project.connect(folder) as project:
        project.as_owner().goals.start("Ship CSV export")
    with serving(Cli(folder, tmp_path_factory.mktemp("home"))) as served:
        yield served


def post(served, token, *, path="", headers=(), **settings):
    headers = {"Accept": "application/json, text/event-stream", **dict(headers)}
    headers |= {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    settings.setdefault("content", json.dumps(LIST))
    return httpx2.post(served.url + path, headers=headers, trust_env=False, timeout=60, **settings)


async def take_a_turn(client, title):
    async def call(tool, **arguments):
        return json.loads((await client.call_tool(tool, arguments)).content[0].text)

    await call("add_todo", text=title)
    started = await call("start_turn")
    assert title in started["brief"]
    return await call("finish_turn", evidence="Done", done=True, agent_id=started["agent_id"])


def over_stdio(loopx, *arguments, **variables):
    command, *args = loopx.argv("mcp", *arguments)
    environment = loopx.environment | variables
    return Client(
        StdioServerParameters(command=command, args=args, env=environment, cwd=loopx.folder)
    )


async def test_a_turn_over_stdio_with_the_worker_tools_alone(loopx, owner):
    async with over_stdio(loopx, "--tools", "worker") as client:
        assert (await take_a_turn(client, "Write the encoder"))["done"] is True
        assert "dispatch_task" not in [tool.name for tool in (await client.list_tools()).tools]

    assert owner.views.todo(1).closed_by.startswith("mcp-")


async def test_inside_a_run_there_are_no_tools(loopx):
    async with over_stdio(loopx, LOOPX_RUN_ID="1") as client:
        assert (await client.list_tools()).tools == []


@pytest.mark.parametrize("way", ["bearer", "key"])
async def test_a_turn_over_http(served, way):
    headers = {"Authorization": f"Bearer {served.token}"} if way == "bearer" else {}
    url = served.url if way == "bearer" else f"{served.url}?key={served.token}"
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        assert (await take_a_turn(client, f"Sent by {way}"))["done"] is True


@pytest.mark.parametrize(
    ("token", "path"), [(None, ""), ("wrong", ""), (None, "?key="), (None, "?key=é"), (None, "/x")]
)
def test_a_wrong_token_is_refused(served, token, path):
    assert post(served, token, path=path).status_code == 401


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "other.example.invalid", 421),
        ("Host", f"sub.{TUNNEL}", 421),
        ("Origin", "https://other.example.invalid", 403),
        ("Origin", "http://localhost:1", 403),
        ("Origin", "null", 403),
        ("Host", TUNNEL, 200),
        ("Origin", f"https://{TUNNEL}", 200),
        ("Host", "localhost:9000", 200),  # The near end of `ssh -L`.
    ],
)
def test_only_loopback_and_the_named_tunnel_are_let_in(served, header, value, status):
    assert post(served, served.token, headers={header: value}).status_code == status


def test_the_body_is_capped(served):
    body = json.dumps(LIST).ljust(MAX_BODY_BYTES).encode()

    assert post(served, served.token, content=body).status_code == 200
    assert post(served, served.token, content=iter([body, b" "])).status_code == 413


def test_it_listens_on_loopback_and_the_token_is_private(served):
    assert served.url.startswith("http://127.0.0.1:")
    assert Path(served.path).stat().st_mode & 0o777 == 0o600


def test_a_replaced_token_stops_working_at_once_and_neither_is_logged(loopx, project):
    with serving(loopx) as served:
        assert post(served, None, path=f"?key={served.token}").status_code == 200
        new = loopx("mcp", "token", "--rotate").stdout.strip()
        assert post(served, None, path=f"?key={served.token}").status_code == 401
        assert post(served, None, path=f"?key={new}", content="{").status_code == 400

        Path(served.path).chmod(0o644)
        assert post(served, new).status_code == 401
        served.process.terminate()
        log = served.process.stdout.read()

    assert served.token not in log and new not in log
    assert loopx("mcp", "token").stdout.strip() != new


def test_an_agent_cannot_ask_for_the_token(loopx):
    assert loopx.json("mcp", "token", env={"CLAUDECODE": "1"}, code=1)["error_code"] == "owner_only"


def test_without_the_extra_it_says_what_to_install(loopx):
    hidden = "import sys; sys.modules['mcp'] = None; from loopx_tui.cli.main import run; run()"
    result = subprocess.run(
        [sys.executable, "-c", hidden, "mcp"], env=loopx.environment, capture_output=True, text=True
    )

    assert (result.returncode, "loopx-tui[mcp]" in result.stderr) == (1, True)


def test_a_port_in_use_is_one_clear_error(loopx):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        reply = loopx.json("mcp", "--http", "--port", taken.getsockname()[1], code=1)

    assert reply["error_code"] == "port_unavailable"


@pytest.mark.parametrize(
    "arguments", [["--port", "1"], ["--http", "--allow-host", "*"], ["--http", "--allow-host", ""]]
)
def test_bad_usage(loopx, arguments):
    assert "--allow-host" in loopx("mcp", *arguments, code=2).stderr
