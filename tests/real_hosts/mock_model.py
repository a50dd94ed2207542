"""A scripted stand-in for a model, for testing real agent hosts offline.

Serves OpenAI's Responses API (POST .../responses), Anthropic's Messages API
(POST .../messages) and Gemini's (POST .../models/NAME:ACTION), on 127.0.0.1 only.
The script is a list, and each request that offers tools takes the next step:

    {"say": "text"}                   reply with text, which ends the turn
    {"run": "shell command"}          call the host's shell tool
    {"tool": "Name", "input": {...}}  call any other tool
    {"fail": 429, "error": {...}}     answer with this HTTP status from now on

A step may add "delay" (seconds before answering); a Responses "tool" step may
add "namespace"; a "fail" step may add "times", after which the script goes on,
and "retry_after", in seconds.
Requests that offer no tools (titles, summaries) get a fixed reply and take no
step. Running past the end of the script is an HTTP 400. When Claude Code asks
again for the structured output that a step left out, that step is repeated.
"""

from __future__ import annotations

import json
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
# Shell tool name -> the argument that carries the command line.
SHELL_TOOLS = {"exec_command": "cmd", "Bash": "command", "bash": "command"}
SHELL_TOOLS["run_shell_command"] = "command"
# For models it knows, Codex offers one JavaScript tool that wraps the others.
CODE_TOOL = "exec"


@dataclass(frozen=True)
class Step:
    """One scripted model reply."""

    say: str | None = None
    run: str | None = None
    tool: str | None = None
    fail: int | None = None
    input: Json = field(default_factory=dict)
    error: Json = field(default_factory=dict)
    namespace: str | None = None
    delay: float = 0.0
    times: int | None = None
    retry_after: int | None = None

    def __post_init__(self) -> None:
        if sum(kind is not None for kind in (self.say, self.run, self.tool, self.fail)) != 1:
            raise ValueError("a step needs exactly one of say, run, tool, fail")


def offered_tools(request: Json) -> set[str]:
    """Names of the tools on offer. Codex may list them in an input item, and in namespaces."""
    pending = list(request.get("tools") or [])
    pending += [item for item in request.get("input", []) if item.get("type") == "additional_tools"]
    names = set()
    while pending:
        tool = pending.pop()
        pending += tool.get("tools", []) + tool.get("functionDeclarations", [])
        if "name" in tool:
            names.add(tool["name"])
    return names


def resolve(step: Step, offered: set[str]) -> Step:
    """Turn a `run` step into a call of whichever shell tool the host offers."""
    if step.run is None:
        return step
    for name, argument in SHELL_TOOLS.items():
        if name in offered:
            return Step(tool=name, input={argument: step.run, **step.input}, delay=step.delay)
    if CODE_TOOL in offered:
        arguments = json.dumps({"cmd": step.run, **step.input})
        code = f"text(await tools.exec_command({arguments}))"
        return Step(tool=CODE_TOOL, input={"code": code}, delay=step.delay)
    return Step(fail=400, error={"message": "mock: the host offers no shell tool"})


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def responses_events(step: Step, model: str) -> Iterator[Json]:
    item: Json
    if step.tool is None:
        content = [{"type": "output_text", "text": step.say}]
        item = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    elif step.tool == CODE_TOOL:
        item = {"type": "custom_tool_call", "call_id": new_id("call"), "name": step.tool}
        item["input"] = step.input["code"]
    else:
        item = {"type": "function_call", "call_id": new_id("call"), "name": step.tool}
        item["arguments"] = json.dumps(step.input)
        if step.namespace:
            item["namespace"] = step.namespace
    response = {"id": new_id("resp"), "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def messages_events(step: Step, model: str) -> Iterator[Json]:
    block: Json
    if step.tool is None:
        block, stop_reason = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step.say}
    else:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}
        stop_reason = "tool_use"
    message: Json = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    message.update(content=[], usage={"input_tokens": INPUT_TOKENS, "output_tokens": 0})
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def gemini_events(step: Step, model: str) -> Iterator[Json]:
    call = {"functionCall": {"name": step.tool, "args": step.input}}
    content = {"role": "model", "parts": [{"text": step.say} if step.tool is None else call]}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


APIS = {"responses": responses_events, "messages": messages_events}
APIS |= dict.fromkeys(("generateContent", "streamGenerateContent"), gemini_events)
# Bedrock's. It frames a stream in its own way, so only a "fail" step is of use there.
APIS |= dict.fromkeys(("invoke", "invoke-with-response-stream"), messages_events)


class MockModel(ThreadingHTTPServer):
    """Plays a script in order, and keeps the body of each request in `requests`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests: list[Json] = []
        self.calls: list[Handler] = []
        self.steps: deque[Step] = deque()
        self._lock = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def play(self, *steps: Json) -> None:
        """Replace the script, and forget the requests so far."""
        with self._lock:
            self.steps = deque(Step(**step) for step in steps)
            self.requests.clear()

    def next_step(self, request: Json) -> Step:
        offered = offered_tools(request)
        if not offered:
            return Step(say="ok")
        if "[structured-output-enforce]" in json.dumps(request.get("messages", [])[-1:]):
            return self._latest
        with self._lock:
            if not self.steps:
                return Step(fail=400, error={"message": "mock: the script has no steps left"})
            step = self._latest = self.steps.popleft()
            # A failure stays at the head, so that the host's retries meet it too.
            if step.fail and step.times != 1:
                self.steps.appendleft(replace(step, times=step.times and step.times - 1))
        return resolve(step, offered)


class Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            return self._fail(400, {"message": "mock: the body is not JSON"})
        self.server.requests.append(request)
        self.server.calls.append(self)
        route = re.split("[/:]", urlsplit(self.path).path)[-1]
        render = APIS.get(route)
        if render is None:
            return self._fail(404, {"message": "mock: no such route"})
        step = self.server.next_step(request)
        time.sleep(step.delay)
        if step.fail:
            return self._fail(step.fail, step.error, step.retry_after)
        events = render(step, request.get("model", "mock"))
        if route == "generateContent":
            return self._send(200, "application/json", json.dumps(next(events)))
        stream = "".join(
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        )
        return self._send(200, "text/event-stream", stream)

    def _fail(self, status: int, error: Json, retry_after: int | None = None) -> None:
        body = {
            "type": "error",
            "error": {"type": "mock_error", "message": "mock failure", **error},
        }
        self._send(status, "application/json", json.dumps(body), retry_after)

    def _send(
        self, status: int, content_type: str, text: str, retry_after: int | None = None
    ) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: `requests` is the record."""
