"""An agent that speaks ACP, and plays the steps that a file gives for its role.

Usage: python acp_agent.py SCRIPT.json
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
OPTIONS = [
    {"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"update": {"sessionUpdate": kind, **fields}})


def tool(title, output):
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    update("tool_call", toolCallId=title, title=title, status="completed", content=content)


def request(method, **params):
    send(id="mine", method=method, params=params)
    while (message := json.loads(input())).get("id") != "mine":
        pass
    return message


def play(steps):
    for step in steps:
        match step:
            case {"say": text}:
                for half in (text[:9], text[9:]):
                    update("agent_message_chunk", content={"type": "text", "text": half})
            case {"run": command}:
                tool(command, subprocess.getoutput(command))
            case {"ask": call}:
                call = {"toolCallId": "asked", **call}
                reply = request("session/request_permission", toolCall=call, options=OPTIONS)
                if not (chosen := reply["result"]["outcome"].get("optionId")):
                    return {"result": {"stopReason": "cancelled"}}
                tool("answer", chosen)
            case {"call": method}:
                tool(method, json.dumps(request(method)))
            case {"update": kind, **fields}:
                update(kind, **fields)
            case {"exit": code}:
                sys.exit(code)
            case _:
                return step
    return {"result": {"stopReason": "end_turn"}}


play(SCRIPT.get("at_once", ()))
print("A banner that is not JSON", flush=True)
for line in sys.stdin:
    match json.loads(line):
        case {"id": number, "method": "session/prompt"}:
            send(id=number, **play(SCRIPT[os.environ["LOOPX_AGENT_ID"].removeprefix("run-")]))
        case {"id": number, "method": method, "params": params}:
            if method.startswith("session/set_"):
                tool(method, json.dumps(params))
            usual = {"result": {"protocolVersion": 1, "sessionId": "s"}}
            send(id=number, **SCRIPT.get(method, usual))
